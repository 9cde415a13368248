"""A difference between two versions of an output. It never quotes a value."""

from typing import NamedTuple

from schemaops.findings import Severity


class Difference(NamedTuple):
    rule: str
    severity: Severity
    # The rest of a sentence that starts with the file's name.
    words: str
    columns: tuple[str, ...] = ()
    rows: int | None = None

    @property
    def is_fault(self) -> bool:
        return self.severity != "note"
