"""Collect what an import or export had to drop or change, to report it."""

from schemaops.core.text import listing, printable


class Losses:
    def __init__(self) -> None:
        # (what, why) -> the columns that it concerns
        self._columns: dict[tuple[str, str], dict[str, None]] = {}

    def add(self, what: str, column: str | None = None, why: str = "") -> None:
        columns = self._columns.setdefault((what, why), {})
        if column is not None:
            columns[column] = None

    def lines(self) -> list[str]:
        lines = []
        for (what, why), names in self._columns.items():
            subject = f"{what} of {listing(list(names), len(names))}" if names else what
            lines.append(printable(f"{subject}: {why}" if why else subject))
        return lines

    def listed(self, prefix: str = "") -> str:
        items = [f"- {line}" for line in self.lines()]
        heading = ["Not carried over as it stands:"] if items else []
        return "".join(f"{prefix}{line}\n" for line in heading + items)
