"""What a conversion could not carry over, or had to change."""

from schemaops.text import listing, printable


class Losses:
    def __init__(self) -> None:
        # (what, why) -> the columns that it concerns
        self._columns: dict[tuple[str, str], dict[str, None]] = {}

    def add(self, what: str, column: str | None = None, why: str = "") -> None:
        columns = self._columns.setdefault((what, why), {})
        if column is not None:
            columns[column] = None

    def lines(self) -> list[str]:
        return [
            printable(
                f"{what}{f' of {listing(list(names), len(names))}' if names else ''}"
                f"{f': {why}' if why else ''}"
            )
            for (what, why), names in self._columns.items()
        ]

    def listed(self, prefix: str = "") -> str:
        lines = self.lines()
        heading = ["Not carried over as it stands:"] if lines else []
        return "".join(f"{prefix}{line}\n" for line in [*heading, *(f"- {x}" for x in lines)])
