"""Read Parquet, one row group at a time, or several small ones together."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property, partial
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa
from pyarrow.parquet import FileMetaData
from pyarrow.parquet import ParquetReader as ArrowReader

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers.arrow_types import UNTYPED, is_text
from schemaops.data.readers.batches import block_of, is_large_enough, names_of, rows_per_block
from schemaops.data.readers.block import Block, Original
from schemaops.data.readers.class_labels import with_class_names
from schemaops.data.readers.reader import Part, Reader
from schemaops.findings import Location

_BUFFER_BYTES = 2**18
_MAX_COLUMNS_READ_SINGLY = 100
_TINY_GROUP_ROWS = 8192
# What a value takes in memory. An item of a list is also copied, and given the number of its row.
_VALUE_BYTES, _ITEM_BYTES = 8, 32
# Text that is stored in fewer bytes a row than this consists of a few values, which may be long.
_REPEATED_TEXT_BYTES = 8


class _Footer(NamedTuple):
    metadata: FileMetaData
    schema: pa.Schema
    # A nested column is stored as several leaves. This is the column that each belongs to.
    leaves: list[str]
    # The leaves that lie in a list.
    repeated: list[int]


class _GroupRange(NamedTuple):
    groups: range
    rows_before: int
    rows: int = 0
    # Roughly the bytes in memory: of a value for each leaf, and of the items of lists.
    value_bytes: int = 0
    item_bytes: int = 0

    @property
    def size(self) -> int:
        return self.value_bytes + self.item_bytes


class ParquetReader(Reader):
    @cached_property
    def _footer(self) -> _Footer:
        with self.file.open() as file:
            reader = ArrowReader()
            reader.open(file)
        metadata, leaves = reader.metadata, [path[0] for path in reader.column_paths]
        repeated = [i for i, leaf in enumerate(metadata.schema) if leaf.max_repetition_level]
        return _Footer(metadata, reader.schema_arrow, leaves, repeated)

    @cached_property
    def _names(self) -> list[str]:
        return names_of(self._footer.schema, self.file.path, self.declared)

    @cached_property
    def _ranges(self) -> list[_GroupRange]:
        metadata, _, leaves, repeated = self._footer
        runs = [_GroupRange(range(0), 0)]
        for number in range(metadata.num_row_groups):
            run, group = runs[-1], metadata.row_group(number)
            if is_large_enough(run.rows, run.size):
                runs.append(run := _GroupRange(range(number, number), run.rows_before + run.rows))
            value_bytes = max(group.total_byte_size, _VALUE_BYTES * len(leaves) * group.num_rows)
            items = sum(group.column(leaf).num_values for leaf in repeated)
            runs[-1] = run._replace(
                groups=range(run.groups.start, number + 1),
                rows=run.rows + group.num_rows,
                value_bytes=run.value_bytes + value_bytes,
                item_bytes=run.item_bytes + _ITEM_BYTES * items,
            )
        return runs

    @property
    def size(self) -> int:
        return sum(run.size for run in self._ranges)

    def parts(self) -> Iterator[Part]:
        return (partial(self._read, run) for run in self._ranges)

    def locate(self, part: int, rows: list[int]) -> list[Location]:
        before = self._ranges[part].rows_before
        return [Location(self.file.path, row=before + row + 1) for row in rows]

    def _read(self, run: _GroupRange, columns: Collection[str] | None) -> Iterator[Block]:
        path, declared, names = self.file.path, self.declared, self._names
        wanted = {name for name in names if columns is None or name in columns}
        leaves = [i for i, n in enumerate(self._footer.leaves) if n in wanted or self.verbatim]
        if not run.rows or not leaves:
            block = Block({}, run.rows, names, path, declared)
            if self.verbatim:
                block.original = Original(b"", pa.RecordBatch.from_pylist([], self._footer.schema))
            yield block
            return
        rows = 0
        with self.file.open() as file:
            for stored in self._batches(file, run, leaves):
                batch = with_class_names(stored, declared, self.verbatim)
                block = block_of(batch, declared, path, names=names)
                block.original = Original(b"", batch) if self.verbatim else None
                rows += len(batch)
                yield block
        if rows != run.rows:
            message = "The file has fewer rows than its footer says. Export it again."
            raise SchemaopsError(message, path)

    def _batches(
        self, file: pa.NativeFile, run: _GroupRange, leaves: list[int]
    ) -> Iterable[pa.RecordBatch]:
        footer, reader, groups = self._footer, ArrowReader(), list(run.groups)
        size = run.value_bytes * len(leaves) // len(footer.leaves)
        size += 0 if set(leaves).isdisjoint(footer.repeated) else run.item_bytes
        step = rows_per_block(run.rows, size)
        streamed = run.rows > 2 * step
        # Each row group has dictionaries of its own, and so would end a block.
        tiny_groups = len(groups) > max(1, run.rows // _TINY_GROUP_ROWS)
        reader.open(
            file,
            metadata=footer.metadata,
            read_dictionary=None
            if tiny_groups or self.verbatim
            else self._dictionary_columns(run, leaves),
            # Buffering or pre-buffering a whole row group would hold too much of a huge one.
            buffer_size=_BUFFER_BYTES if streamed else 0,
            pre_buffer=bool(self.file.store) and not streamed,
            page_checksum_verification=True,
            # Spark's timestamps overflow as nanoseconds after the year 2262.
            coerce_int96_timestamp_unit="us",
        )
        batches: Iterable[pa.RecordBatch]
        if streamed or len(leaves) > _MAX_COLUMNS_READ_SINGLY:
            batches = reader.iter_batches(step, groups, leaves, use_threads=False)
        else:
            batches = _column_by_column(reader, groups, leaves, footer.leaves).to_batches(step)
        return batches

    def _dictionary_columns(self, run: _GroupRange, leaves: list[int]) -> list[int]:
        """Return the text columns that are smaller and quicker to check as dictionaries."""
        footer, found = self._footer, []
        for leaf in leaves:
            name = footer.leaves[leaf]
            stored = footer.schema.field(name).type
            if not is_text(stored) and stored != UNTYPED:
                continue
            chunks = [footer.metadata.row_group(group).column(leaf) for group in run.groups]
            size, column = sum(c.total_uncompressed_size for c in chunks), self.declared.get(name)
            repeats = size < _REPEATED_TEXT_BYTES * run.rows
            # Arrow cannot read delta-encoded text as a dictionary.
            possible = not any("DELTA" in encoding for c in chunks for encoding in c.encodings)
            if possible and (repeats or (column and column.enum)):
                found.append(leaf)
        return found


def _column_by_column(
    reader: ArrowReader, groups: list[int], leaves: list[int], names: list[str]
) -> pa.Table:
    """Read row groups one column at a time, which reuses decoding buffers and saves memory."""
    pieces = [
        reader.read_row_groups(groups, list(own), use_threads=False)
        for _, own in groupby(leaves, names.__getitem__)
    ]
    schema = pa.schema([f for piece in pieces for f in piece.schema], pieces[0].schema.metadata)
    return pa.table([c for piece in pieces for c in piece.columns], schema=schema)
