"""Failures that the user can act on. Anything else that is raised is a bug in schemaops."""


class SchemaopsError(Exception):
    """Something could not be checked or done. The message says why, and what to do next."""

    def __init__(self, message: str, path: str | None = None, line: int | None = None) -> None:
        super().__init__(message, path, line)
        self.message, self.path, self.line = message, path, line

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part)
        return f"{place}: {self.message}" if place else self.message


class AbsentError(SchemaopsError):
    """A snapshot's files are not on this machine."""


class NotPulledError(AbsentError):
    """LFS, DVC or other data has not been downloaded. Only a local hook passes despite it."""


class UnanswerableError(Exception):
    """An engine cannot answer a request, as when a profile is asked for rows."""
