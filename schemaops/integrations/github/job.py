"""Read the GitHub Actions environment, and write step outputs."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any, NamedTuple, Self

from schemaops.core.errors import SchemaopsError


class Job(NamedTuple):
    event_name: str
    event: dict[str, Any]
    repository: str
    server_url: str
    api_url: str

    @classmethod
    def from_environment(cls) -> Self:
        try:
            return cls(
                os.environ["GITHUB_EVENT_NAME"],
                json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes()),
                os.environ["GITHUB_REPOSITORY"],
                os.environ["GITHUB_SERVER_URL"].rstrip("/"),
                os.environ["GITHUB_API_URL"].rstrip("/"),
            )
        except KeyError as error:
            message = f"{error.args[0]} is not set: this command is for GitHub Actions."
            raise SchemaopsError(message) from None

    def field(self, *keys: str) -> Any:
        """Return a field of the event, or None."""
        value: Any = self.event
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value


def comment_key(name: str) -> str:
    """Return an id that gives each job its own comment."""
    names = [os.environ.get("GITHUB_WORKFLOW"), os.environ.get("GITHUB_JOB"), name]
    return hashlib.sha256(ascii(names).encode()).hexdigest()[:12]


def append_to(variable: str, text: str) -> None:
    """Append to the file that a variable such as GITHUB_OUTPUT names."""
    if path := os.environ.get(variable):
        with open(path, "ab") as file:
            file.write(text.encode(errors="replace"))
