"""A snapshot's entry in the schema: the path of its data and the options for reading it."""

from typing import Annotated, Literal

from schemaops.schema.section import Count, InvalidError, Section, doc

Kind = Literal["training", "test", "serving", "held_out"]
KINDS: tuple[Kind, ...] = ("training", "test", "serving", "held_out")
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
    encoding: Annotated[str, doc("The encoding of text files.")] = "utf-8"
    header: Annotated[bool, doc("If false, columns are in the schema's order.")] = True
    delimiter: Annotated[
        str | None, doc("What separates cells, if not a comma, semicolon, tab or pipe.")
    ] = None
    quote: Annotated[
        Quote | None,
        doc('What encloses cells. Unset, it is `"`, and a file that reads two ways is refused.'),
    ] = None
    escape: Annotated[
        Escape | None, doc("What stands before a quote or delimiter that is part of a cell.")
    ] = None
    decimal_mark: Annotated[
        Literal[".", ","] | None,
        doc("The decimal separator, if the file's own numbers do not show it."),
    ] = None
    min_rows: Annotated[Count | None, doc("The minimum number of rows.")] = None
    max_rows: Annotated[Count | None, doc("The maximum number of rows.")] = None

    @property
    def quote_char(self) -> str:
        """Empty if cells are never quoted."""
        return "" if self.quote == "none" else self.quote or '"'

    def __post_init__(self) -> None:
        if self.delimiter == "\\t":
            self.delimiter = "\t"
        mark = self.delimiter
        if mark is not None and (
            len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0' or mark.isalnum()
        ):
            raise InvalidError("`delimiter` is one ASCII character, such as `;`.", "delimiter")
        if mark is not None and mark in (self.quote, self.escape):
            raise InvalidError("`delimiter` must differ from `quote` and `escape`.", "delimiter")
