"""GitHub's REST API, with paging, retries and time-outs. Errors never show the token."""

import json
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from email.message import Message
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from schemaops import __version__
from schemaops.core.errors import SchemaopsError
from schemaops.core.text import quote

TIMEOUT_SECONDS = 30
MAX_ATTEMPTS = 4
# The total over all requests. A comment is not worth waiting for the hourly rate limit.
MAX_WAIT_SECONDS = 180
MAX_PAGES = 100
_HEADERS = {
    "Accept": "application/vnd.github+json",
    "Content-Type": "application/json",
    "User-Agent": f"schemaops/{__version__}",
    "X-GitHub-Api-Version": "2022-11-28",
}


class ForbiddenError(SchemaopsError):
    """HTTP 403: the token lacks permission, as on a pull request from a fork."""


class NoResponseError(SchemaopsError):
    """A network or server error, after which the request may or may not have taken effect."""


class Client:
    def __init__(
        self, api_url: str, token: str, sleep: Callable[[float], None] = time.sleep
    ) -> None:
        self._api_url, self._token, self._sleep = api_url, token.strip(), sleep
        self._waited = 0.0

    def call(self, method: str, path: str, body: object = None) -> Any:
        return self._send(method, self._api_url + path, body)[0]

    def pages(self, path: str) -> Iterator[Any]:
        url = f"{self._api_url}{path}?per_page=100"
        for _ in range(MAX_PAGES):
            items, headers = self._send("GET", url, None)
            yield from items
            link = re.search(r'<([^>]+)>;\s*rel="next"', headers.get("Link", ""))
            if not link:
                return
            url = link[1]
            if not url.startswith(f"{self._api_url}/"):
                raise SchemaopsError("The next page is on another server, so it was not read.")

    def login(self) -> str | None:
        """Return the token's user name. The REST API refuses this to an app's token."""
        url = f"{self._api_url.removesuffix('/v3')}/graphql"
        with suppress(SchemaopsError, KeyError, TypeError):
            response, _ = self._send("POST", url, {"query": "{ viewer { login } }"})
            return str(response["data"]["viewer"]["login"])
        return None

    def _send(self, method: str, url: str, body: object) -> tuple[Any, Message]:
        content = None if body is None else json.dumps(body).encode()
        request = Request(url, content, _HEADERS, method=method)
        # The token must not follow a redirect.
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        for attempt in range(1, MAX_ATTEMPTS + 1):
            pause: float | None = None
            failure: SchemaopsError
            try:
                with urlopen(request, timeout=TIMEOUT_SECONDS) as response:
                    return json.load(response), response.headers
            except HTTPError as error:
                reason = self._reason(error)
                message = f"GitHub answered {error.code}: {quote(reason, 200)}."
                pause = _rate_limit_pause(error, reason, attempt)
                if pause is None and error.code < 500:
                    kind = ForbiddenError if error.code == 403 else SchemaopsError
                    raise kind(message) from None
                failure = NoResponseError(message) if pause is None else SchemaopsError(message)
            except (OSError, HTTPException, ValueError) as error:
                failure = NoResponseError(f"GitHub gave no answer ({type(error).__name__}).")
            # Posting again could post twice.
            if pause is None and method == "POST":
                break
            pause = 2.0 ** (attempt - 1) if pause is None else pause
            if attempt == MAX_ATTEMPTS or self._waited + pause > MAX_WAIT_SECONDS:
                break
            self._waited += pause
            self._sleep(pause)
        raise failure

    def _reason(self, error: HTTPError) -> str:
        with error, suppress(OSError, HTTPException, ValueError, KeyError, TypeError):
            reason = str(json.load(error)["message"])
            return reason.replace(self._token, "***") if self._token else reason
        return "no reason given"


def _rate_limit_pause(error: HTTPError, reason: str, attempt: int) -> float | None:
    """Return how long to wait, or None if the error is not a rate limit."""
    if error.code not in (403, 429):
        return None
    after, reset = (error.headers.get(name, "") for name in ("retry-after", "x-ratelimit-reset"))
    if after.isdecimal():
        return float(after)
    if error.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(1.0, int(reset) - time.time())
    return 60.0 * attempt if error.code == 429 or "rate limit" in reason.lower() else None
