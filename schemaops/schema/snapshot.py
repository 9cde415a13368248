"""A snapshot's entry in the schema: the path of its data and the options for reading it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from schemaops.schema.section import Count, InvalidError, Section, doc

Kind = Literal["training", "test", "serving", "held_out"]
# A `held_out` snapshot has columns of its own, so the schema's do not apply to it.
VALIDATED_KINDS: tuple[Kind, ...] = ("training", "test", "serving")
KINDS: tuple[Kind, ...] = (*VALIDATED_KINDS, "held_out")
TABLE_KEYS = ("sheet", "table", "query")
Quote = Literal['"', "'", "none"]
Escape = Literal["\\"]


class SnapshotSpec(Section):
    """A file, folder or glob of rows."""

    path: Annotated[str, doc("A file, folder or glob, relative to the schema file.")]
    kind: Annotated[
        Kind | None,
        doc(
            "Needed unless the snapshot is named after its kind. `held_out` is a benchmark with "
            "columns of its own, which is only searched for in training."
        ),
    ] = None
    encoding: Annotated[str, doc("The encoding of text files: any Python codec.")] = "utf-8"
    header: Annotated[
        bool, doc("If false, columns are in the schema's order, and the label may be absent.")
    ] = True
    delimiter: Annotated[
        str | None, doc("What separates cells, if not a comma, semicolon, tab or pipe.")
    ] = None
    quote: Annotated[
        Quote | None,
        doc('What encloses cells. Unset, it is `"`, and a file that reads two ways is refused.'),
    ] = None
    escape: Annotated[
        Escape | None,
        doc(
            "What stands before a quote or delimiter that is part of a cell. `\\N` and `\\t` stay "
            "as written."
        ),
    ] = None
    decimal_mark: Annotated[
        Literal[".", ","] | None,
        doc(
            "The decimal separator, if the file's first megabyte does not show it. Until then "
            "`1,234` is no `number`, nor is `1.234` between semicolons. In an `integer` both are "
            "thousands."
        ),
    ] = None
    sheet: Annotated[str | None, doc("The sheet to read, if a workbook has several.")] = None
    table: Annotated[
        str | None, doc("The table or view to read, if an SQLite or DuckDB file has several.")
    ] = None
    query: Annotated[
        str | None,
        doc(
            "A SELECT statement to read in place of a `table`. It gets 30 seconds and 2 GB, and "
            "as much again for each 64 MB of the file. Findings are cached, so it should not "
            "depend on the clock. A schema may come from a stranger, so the query cannot write, or "
            "reach another file, an extension or the network."
        ),
    ] = None
    min_rows: Annotated[Count | None, doc("The minimum number of rows.")] = None
    max_rows: Annotated[Count | None, doc("The maximum number of rows.")] = None

    @property
    def quote_char(self) -> str:
        """The CSV quote character, or an empty string if cells are never quoted."""
        return "" if self.quote == "none" else self.quote or '"'

    @property
    def chosen(self) -> dict[str, str]:
        """The `sheet`, `table` or `query` key, if one is set, with its value."""
        return {key: value for key in TABLE_KEYS if (value := getattr(self, key))}

    def choosing(self, chosen: Mapping[str, str]) -> Self:
        keys: dict[str, Any] = {key: chosen.get(key) for key in TABLE_KEYS}
        return replace(self, **keys)

    def __post_init__(self) -> None:
        if len(self.chosen) > 1:
            raise InvalidError("Give only one of `sheet`, `table` and `query`.", [*self.chosen][1])
        if self.delimiter == "\\t":
            self.delimiter = "\t"
        mark = self.delimiter
        if mark is not None and (
            len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0' or mark.isalnum()
        ):
            raise InvalidError("`delimiter` is one ASCII character, such as `;`.", "delimiter")
        if mark is not None and mark in (self.quote, self.escape):
            raise InvalidError("`delimiter` must differ from `quote` and `escape`.", "delimiter")
