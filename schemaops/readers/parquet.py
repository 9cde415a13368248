"""Parquet: a part is a row group, or a run of small ones."""

from collections.abc import Collection, Iterator
from functools import cached_property, partial
from itertools import accumulate, groupby

import pyarrow as pa

# `pyarrow.parquet` also imports every file system, which takes longer than a small check.
from pyarrow._parquet import FileMetaData
from pyarrow._parquet import ParquetReader as ArrowReader

from schemaops.errors import SchemaopsError
from schemaops.findings import Location
from schemaops.readers.batches import BLOCK_BYTES, BLOCK_ROWS, block_of, names_of, rows_per_block
from schemaops.readers.block import Block, Original
from schemaops.readers.reader import Part, Reader

_BUFFER_BYTES = 2**20
_FEW_COLUMNS = 100


class ParquetReader(Reader):
    @cached_property
    def _footer(self) -> tuple[FileMetaData, pa.Schema, list[str]]:
        """Return the metadata, the schema, and the column that each stored leaf belongs to."""
        with self.file.open() as file:
            reader = ArrowReader()
            reader.open(file)
            return reader.metadata, reader.schema_arrow, [path[0] for path in reader.column_paths]

    @cached_property
    def _names(self) -> list[str]:
        return names_of(self._footer[1], self.file.path, self.declared)

    @cached_property
    def _runs(self) -> list[tuple[list[int], int, int]]:
        """Return each part's row groups, rows and bytes when read."""
        metadata, _, leaves = self._footer
        runs: list[tuple[list[int], int, int]] = [([], 0, 0)]
        for number in range(metadata.num_row_groups):
            group = metadata.row_group(number)
            groups, rows, size = runs[-1]
            if 4 * rows >= BLOCK_ROWS or 4 * size >= BLOCK_BYTES:
                runs.append(([], 0, 0))
                groups, rows, size = runs[-1]
            groups.append(number)
            size += max(group.total_byte_size, 8 * len(leaves) * group.num_rows)
            runs[-1] = groups, rows + group.num_rows, size
        return runs

    @property
    def size(self) -> int:
        return sum(size for _, _, size in self._runs)

    def parts(self) -> Iterator[Part]:
        return (partial(self._read, *run) for run in self._runs)

    def _read(
        self, groups: list[int], rows: int, size: int, columns: Collection[str] | None
    ) -> Iterator[Block]:
        metadata, schema, leaves = self._footer
        path, declared, names = self.file.path, self.declared, self._names
        wanted = {name for name in names if columns is None or name in columns}
        indices = [i for i, name in enumerate(leaves) if name in wanted or self.verbatim]
        if not rows or not indices:
            block = Block({}, rows, names, path, declared)
            if self.verbatim:
                block.original = Original(b"", pa.RecordBatch.from_pylist([], schema))
            yield block
            return
        categories = [
            i
            for i in indices
            if leaves[i] in declared
            and declared[leaves[i]].enum
            and declared[leaves[i]].type == "string"
            and not pa.types.is_nested(schema.field(leaves[i]).type)
            # Arrow cannot read delta-encoded text as a dictionary.
            and not any(
                "DELTA" in e for g in groups for e in metadata.row_group(g).column(i).encodings
            )
        ]
        with self.file.open() as file:
            reader = ArrowReader()
            reader.open(
                file,
                metadata=metadata,
                read_dictionary=None if self.verbatim else categories,
                # Otherwise each column of a huge row group is held whole.
                buffer_size=_BUFFER_BYTES if size > 4 * BLOCK_BYTES else 0,
                page_checksum_verification=True,
                # Spark's timestamps overflow as nanoseconds after the year 2262.
                coerce_int96_timestamp_unit="us",
            )
            step = rows_per_block(rows, size * len(indices) // len(leaves))
            if rows <= 2 * step and len(indices) <= _FEW_COLUMNS:
                batches = _column_by_column(reader, groups, indices, leaves).to_batches(step)
            else:
                batches = reader.iter_batches(step, groups, indices, use_threads=False)
            for batch in batches:
                block = block_of(batch, declared, path, names=names)
                block.original = Original(b"", batch) if self.verbatim else None
                rows -= len(batch)
                yield block
        if rows:
            raise SchemaopsError(
                "The file has fewer rows than its footer says. Export it again.", path
            )

    def locate(self, part: int, rows: list[int]) -> list[Location]:
        before = [0, *accumulate(count for _, count, _ in self._runs)][part]
        return [Location(self.file.path, row=before + row + 1) for row in rows]


def _column_by_column(
    reader: ArrowReader, groups: list[int], indices: list[int], leaves: list[str]
) -> pa.Table:
    """Each column reuses the decoding buffers of the last, which spares memory and page faults."""
    pieces = [
        reader.read_row_groups(groups, list(own), use_threads=False)
        for _, own in groupby(indices, leaves.__getitem__)
    ]
    schema = pa.schema([f for piece in pieces for f in piece.schema], pieces[0].schema.metadata)
    return pa.table([c for piece in pieces for c in piece.columns], schema=schema)
