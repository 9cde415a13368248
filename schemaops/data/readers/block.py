"""A block: consecutive rows of a snapshot, as Arrow columns. Checks scan one at a time."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Self

import pyarrow as pa

from schemaops.data.readers.cells import UNDECLARED, Cells, read_cells
from schemaops.data.readers.kernels import Offsets
from schemaops.data.readers.nested import containers
from schemaops.data.readers.numbers import DecimalMark
from schemaops.findings import MAX_EXAMPLES, Location
from schemaops.schema.column import Column

# A row's position is `part << PART_SHIFT | row within the part`. Positions follow the order of
# the files, and a thread knows them without waiting for the rows before to be counted.
PART_SHIFT = 32
# Skipped lines, rows that lack their last cells, and a skipped first column that has no name:
# an "index" of row numbers, or an "unnamed" one of anything else.
Irregularity = Literal["blank", "title", "footer", "short", "index", "unnamed"]
SKIPPED_LINES: dict[Irregularity, str] = {
    "blank": "blank row",
    "title": "title row",
    "footer": "footer",
}


class LineSample(NamedTuple):
    """A count of the irregular lines of one kind, such as blank ones, with example locations."""

    size: int
    locations: tuple[Location, ...]

    def merge(self, other: Self) -> Self:
        locations = (self.locations + other.locations)[:MAX_EXAMPLES]
        return type(self)(self.size + other.size, locations)


class Original(NamedTuple):
    """A block as it is stored in its file, for copying rows unchanged."""

    # What precedes the first row of a text file. Like the rows, it is in UTF-8.
    head: bytes
    # Each row's text with its line ending, or all the stored columns of a typed file.
    rows: pa.Array | pa.RecordBatch


class Malformed(NamedTuple):
    """A record of a text file that cannot be read as a row."""

    line: int
    message: str
    text: str


class Block:
    # Whether a tally of these rows keeps every position, and not just examples.
    lists_rows = False
    # The records left out by a `Source` that `skips_malformed`.
    malformed: Sequence[Malformed] = ()

    def __init__(
        self,
        raw: Mapping[str, pa.Array],
        rows: int,
        names: list[str],
        path: str,
        declared: Mapping[str, Column],
        first_position: int = 0,
    ) -> None:
        self.raw, self.rows = raw, rows
        # Every column that the file has here, whether or not it was read.
        self.names = names
        self.path, self.declared, self.first_position = path, declared, first_position
        # Small files with the same columns share a block, whose `path` is the first one's.
        self.paths = [path]
        # Whether the format distinguishes text from numbers, which CSV does not.
        self.typed = True
        self.mark = DecimalMark.UNKNOWN
        self.irregularities: dict[Irregularity, LineSample] = {}
        # If only some rows of a part were read, which ones.
        self.selection: Offsets | None = None
        # Set only by a `Source` that is `verbatim`.
        self.original: Original | None = None
        self._cells: dict[str, Cells] = {}
        self._containers: dict[str, Cells] = {}
        self._decoded: dict[str, pa.Array] = {}

    def stored(self, name: str) -> pa.Array:
        """Return a column before conversion to its type. One that the file lacks is all null."""
        return self.raw[name] if name in self.raw else pa.nulls(self.rows)

    def cells(self, name: str) -> Cells:
        if name not in self._cells:
            column = self.declared.get(name, UNDECLARED)
            if column.type in ("list", "struct"):
                values, type_errors = self.containers(name)
                self._cells[name] = Cells(read_cells(values, column).values, type_errors)
            else:
                self._cells[name] = read_cells(self.stored(name), column, self.mark)
        return self._cells[name]

    def containers(self, name: str) -> Cells:
        """Return a list or struct column, parsed if it is text, with its contents as stored."""
        if name not in self._containers:
            self._containers[name] = Cells(*containers(self.stored(name), self.declared[name]))
        return self._containers[name]

    def column(self, name: str) -> pa.Array:
        """Return the column in its declared type, never dictionary-encoded."""
        values = self.cells(name).values
        if not pa.types.is_dictionary(values.type):
            return values
        if name not in self._decoded:
            self._decoded[name] = values.dictionary_decode()
        return self._decoded[name]
