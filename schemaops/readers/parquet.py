"""Parquet: a part is a row group."""

from collections.abc import Collection, Iterator
from functools import cached_property, partial

import pyarrow.parquet as pq

from schemaops.findings import Location
from schemaops.readers.block import Block
from schemaops.readers.reader import Part, Reader

BLOCK_ROWS = 128 * 1024


class ParquetReader(Reader):
    @cached_property
    def _metadata(self) -> pq.FileMetaData:
        return pq.read_metadata(self.file.local)

    @cached_property
    def _names(self) -> list[str]:
        return list(self._metadata.schema.to_arrow_schema().names)

    def parts(self) -> Iterator[Part]:
        for group in range(max(1, self._metadata.num_row_groups)):
            yield partial(self._read, group)

    def _read(self, group: int, columns: Collection[str] | None) -> Iterator[Block]:
        names = [name for name in self._names if columns is None or name in columns]
        if not self._metadata.num_rows:
            yield Block({}, 0, self._names, self.file.path, self.declared)
            return
        categories = [n for n in names if n in self.declared and self.declared[n].enum]
        with pq.ParquetFile(
            self.file.local, metadata=self._metadata, read_dictionary=categories
        ) as file:
            for batch in file.iter_batches(BLOCK_ROWS, [group], names, use_threads=False):
                raw = dict(zip(batch.schema.names, batch.columns, strict=True))
                yield Block(raw, len(batch), self._names, self.file.path, self.declared)

    def locate(self, part: int, rows: list[int]) -> list[Location]:
        before = sum(self._metadata.row_group(group).num_rows for group in range(part))
        return [Location(self.file.path, row=before + row + 1) for row in rows]
