"""A batch of source rows in their original bytes or Arrow types."""

from typing import Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa

from schemaops.data.readers.arrow_types import from_typed_file, plain
from schemaops.data.readers.block import Block, Original
from schemaops.data.readers.formats import suffixes
from schemaops.data.readers.reader import DataFile
from schemaops.engine.stats.arrays import Mask

Kind = Literal["csv", "tsv", "json", "typed"]


class RawBatch(NamedTuple):
    """Rows exactly as their file stores them."""

    file: DataFile
    names: list[str]
    original: Original
    typed: bool

    @property
    def kind(self) -> Kind:
        if isinstance(self.original.rows, pa.RecordBatch):
            return "typed"
        if self.typed:
            return "json"
        has_tabs = suffixes(self.file.path)[0] == ".tsv" or b"\t" in self.original.head
        return "tsv" if has_tabs else "csv"

    @property
    def layout(self) -> object:
        """The format and header or schema. Batches can be concatenated if these are equal."""
        head, rows = self.original
        return self.kind, self.file.partition, rows.schema if self.kind == "typed" else head

    def emptied(self) -> Self:
        """Return a copy with no rows. An empty slice would keep them in memory."""
        return self.where(np.zeros(len(self.original.rows), np.bool_))

    def where(self, mask: Mask) -> Self:
        head, rows = self.original
        return self._replace(original=Original(head, rows.filter(pa.array(mask))))

    @classmethod
    def of(cls, file: DataFile, block: Block) -> Self:
        assert block.original
        head, rows = block.original
        if isinstance(rows, pa.RecordBatch):
            rows = _without_views(rows)
        return cls(file, block.names, Original(head, rows), block.typed)


def _without_views(rows: pa.RecordBatch) -> pa.RecordBatch:
    """Convert the view types that polars writes to plain ones, which Arrow can filter."""
    for number, field in enumerate(rows.schema):
        if "_view" in str(field.type):
            cells = plain(from_typed_file(rows.column(number)))
            rows = rows.set_column(number, field.with_type(cells.type), cells)
    return rows
