"""Rows of a source, kept as they were written."""

from typing import Literal, NamedTuple, Self

import pyarrow as pa

from schemaops.readers.block import Block, Original
from schemaops.readers.formats import suffixes
from schemaops.readers.reader import DataFile
from schemaops.readers.stored import from_typed_file, plain
from schemaops.stats.arrays import Mask

Kind = Literal["csv", "tsv", "json", "typed"]


class Piece(NamedTuple):
    """Some rows as they stand in their file."""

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
        return (
            "tsv" if suffixes(self.file.path)[0] == ".tsv" or b"\t" in self.original.head else "csv"
        )

    @property
    def layout(self) -> object:
        """Pieces with equal layouts can follow each other in a file."""
        head, rows = self.original
        return self.kind, self.file.partition, rows.schema if self.kind == "typed" else head

    def where(self, mask: Mask) -> Self:
        head, rows = self.original
        return self._replace(original=Original(head, rows.filter(pa.array(mask))))

    @classmethod
    def of(cls, file: DataFile, block: Block) -> Self:
        assert block.original
        head, rows = block.original
        for number, field in enumerate(rows.schema) if isinstance(rows, pa.RecordBatch) else ():
            # Arrow cannot filter the view types that polars writes.
            if "_view" in str(field.type):
                cells = plain(from_typed_file(rows.column(number)))
                rows = rows.set_column(number, field.with_type(cells.type), cells)
        return cls(file, block.names, Original(head, rows), block.typed)
