"""A run of rows, which is all that a measure ever sees of a snapshot."""

from collections.abc import Mapping

import pyarrow as pa

from schemaops.readers.cells import Cells, read_cells
from schemaops.schema.column import Column

# A record's place is `part << PART_SHIFT | row within the part`. Places follow the order of the
# files, and a thread knows them without waiting for the rows before to be counted.
PART_SHIFT = 32
_UNDECLARED = Column(type="any")


class Block:
    def __init__(
        self,
        raw: Mapping[str, pa.Array],
        rows: int,
        names: list[str],
        path: str,
        declared: Mapping[str, Column],
        first_place: int = 0,
    ) -> None:
        self.raw, self.rows = raw, rows
        # Every column that the file has here, whether or not it was read.
        self.names = names
        self.path, self.declared, self.first_place = path, declared, first_place
        self._cells: dict[str, Cells] = {}
        self._decoded: dict[str, pa.Array] = {}

    def cells(self, name: str) -> Cells:
        """A column that the file lacks is all null here; `Layout` tells the two apart."""
        if name not in self._cells:
            raw = self.raw[name] if name in self.raw else pa.nulls(self.rows)
            self._cells[name] = read_cells(raw, self.declared.get(name, _UNDECLARED))
        return self._cells[name]

    def column(self, name: str) -> pa.Array:
        """Return the column in its declared type, never dictionary-encoded."""
        values = self.cells(name).values
        if not pa.types.is_dictionary(values.type):
            return values
        if name not in self._decoded:
            self._decoded[name] = values.dictionary_decode()
        return self._decoded[name]
