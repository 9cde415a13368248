"""Keep one comment on the pull request up to date."""

from contextlib import suppress
from functools import cache

from schemaops.findings import Result
from schemaops.integrations.github.client import Client, NoResponseError
from schemaops.reports.metrics import is_of_the_model

_DEFAULT_LOGIN = "github-actions[bot]"


def needs_comment(result: Result) -> bool:
    """Whether the result has anything new to report on the pull request."""
    return bool(
        result.changes
        or result.exit_code() == 2
        or any(f.severity != "note" and f.status != "old" for f in result.findings)
        or result.diffs
        or any(m.before not in (None, m.value) and is_of_the_model(m) for m in result.measurements)
    )


def upsert_comment(
    client: Client, repository: str, number: int, key: str, report: str, create: bool
) -> str | None:
    """Update the comment that has this key or, with `create`, add it. Return its URL."""
    marker = f"<!-- schemaops {key} -->\n"
    body, comments = marker + report, f"/repos/{repository}/issues/{number}/comments"
    login = cache(client.login)

    def is_ours(author: str | None) -> bool:
        return author is not None and (author == _DEFAULT_LOGIN or author == login())

    def update_or_create() -> str | None:
        for comment in client.pages(comments):
            text = (comment.get("body") or "").replace("\r\n", "\n")
            author = (comment.get("user") or {}).get("login")
            # Anyone can paste a marker.
            if text.startswith(marker) and is_ours(author):
                if text.strip() != body.strip():
                    path = f"/repos/{repository}/issues/comments/{comment['id']}"
                    client.call("PATCH", path, {"body": body})
                return str(comment["html_url"])
        return str(client.call("POST", comments, {"body": body})["html_url"]) if create else None

    # A post that got no response may have succeeded, so list the comments again before retrying.
    with suppress(NoResponseError):
        return update_or_create()
    return update_or_create()
