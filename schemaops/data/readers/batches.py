"""Read Arrow IPC, ORC and in-memory tables, and turn any Arrow record batch into a block."""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property, partial
from math import ceil

import numpy as np
import pyarrow as pa

from schemaops.data.readers.arrow_types import UNTYPED_MARK, from_typed_file
from schemaops.data.readers.block import Block, Original
from schemaops.data.readers.class_labels import with_class_names
from schemaops.data.readers.kernels import stored_as
from schemaops.data.readers.reader import DataFile, Part, Reader, check_names
from schemaops.findings import Location
from schemaops.schema.column import Column
from schemaops.schema.snapshot import SnapshotSpec

BLOCK_ROWS = 128 * 1024
BLOCK_BYTES = 24 * 2**20
_LIKELY_COMPRESSION = 4
_VIEW_TYPES = (pa.string_view(), pa.binary_view())
_VIEW = np.dtype([("length", np.uint32), ("text_or_address", "V12")])
# A batch, and the bytes that it takes in memory.
_Sized = tuple[pa.RecordBatch, int]
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


def names_of(schema: pa.Schema, path: str, declared: Collection[str]) -> list[str]:
    """Return the column names, leaving out a stored pandas index."""
    check_names(schema.names, path)
    return [
        field.name
        for field in schema
        if field.name in declared
        or not _PANDAS_INDEX.fullmatch(field.name)
        # As in CSV, any other index is data unless a schema leaves it out.
        or not (declared or pa.types.is_integer(field.type))
    ]


def block_of(
    batch: pa.RecordBatch,
    declared: Mapping[str, Column],
    path: str = "data",
    first_position: int = 0,
    names: list[str] | None = None,
) -> Block:
    """Convert a record batch to a block. `names` lists the file's columns if it has only some."""
    names = names_of(batch.schema, path, declared) if names is None else names
    stored = {
        field.name: _stored(field, values, declared.get(field.name))
        for field, values in zip(batch.schema, batch.columns, strict=True)
    }
    raw = {name: _unsliced(stored[name]) for name in names if name in stored}
    return Block(raw, len(batch), names, path, declared, first_position)


def _stored(field: pa.Field, values: pa.Array, column: Column | None) -> pa.Array:
    if field.metadata == UNTYPED_MARK:
        return values
    # Few kernels take polars' string views, and categories are quicker to encode than to copy.
    is_category = column and column.enum and field.type == pa.string_view()
    return from_typed_file(values.dictionary_encode() if is_category else values)


def _unsliced(values: pa.Array) -> pa.Array:
    """Copy a sliced text array to offset 0, since `if_else` in pyarrow 21 garbles it otherwise."""
    may_hold_text = not pa.types.is_primitive(values.type) and not pa.types.is_dictionary(
        values.type
    )
    return pa.concat_arrays([values]) if values.offset and may_hold_text else values


def rows_per_block(rows: int, size: int) -> int:
    return max(1, min(BLOCK_ROWS, BLOCK_BYTES * rows // max(size, 1)))


def is_large_enough(rows: int, size: int) -> bool:
    """Whether a batch is at least a quarter of a block, and so need not be combined."""
    return rows >= BLOCK_ROWS // 4 or size >= BLOCK_BYTES // 4


class BatchReader(Reader):
    """Base class for readers of Arrow record batches, which it combines or splits into blocks."""

    @cached_property
    def _rows_before(self) -> dict[int, int]:
        """The number of rows before each part."""
        return {}

    @abstractmethod
    def batches(self) -> tuple[pa.Schema, Iterable[_Sized]]: ...

    def parts(self) -> Iterator[Part]:
        schema, batches = self.batches()
        names = names_of(schema, self.file.path, self.declared)
        rows = 0
        for number, batch in enumerate(_rebatched(schema, batches)):
            self._rows_before[number] = rows
            rows += len(batch)
            yield partial(self._read, batch, names)

    def _read(
        self, batch: pa.RecordBatch, names: list[str], columns: Collection[str] | None
    ) -> Iterator[Block]:
        batch = with_class_names(batch, self.declared, self.verbatim)
        wanted = batch if columns is None else batch.select([n for n in names if n in columns])
        block = block_of(wanted, self.declared, self.file.path, names=names)
        block.rows = len(batch)
        block.original = Original(b"", batch) if self.verbatim else None
        yield block

    def locate(self, part: int, rows: list[int]) -> list[Location]:
        return [Location(self.file.path, row=self._rows_before[part] + row + 1) for row in rows]


def _bytes_of(values: pa.Array) -> int:
    if values.type in _VIEW_TYPES and len(values):
        # `nbytes` would count all the text of the frame that these rows were sliced from.
        views = stored_as(values, _VIEW)
        return views.nbytes + int(views["length"].sum(dtype=np.int64))
    try:
        return int(values.nbytes)
    except pa.ArrowTypeError:
        # pyarrow 21 cannot measure anything that has views inside.
        return int(values.get_total_buffer_size())


def _with_size(batch: pa.RecordBatch) -> _Sized:
    return batch, sum(map(_bytes_of, batch.columns))


def _rebatched(schema: pa.Schema, batches: Iterable[_Sized]) -> Iterator[pa.RecordBatch]:
    """Combine and split batches to about the size of a block. Yield at least one."""
    held: list[pa.RecordBatch] = []
    rows = size = 0
    any_given = False
    for batch, batch_size in batches:
        # In equal pieces, since a small remainder would be copied together with the next batch.
        pieces = ceil(len(batch) / rows_per_block(len(batch), batch_size))
        step = ceil(len(batch) / pieces) if pieces else 1
        for start in range(0, len(batch), step):
            piece = batch.slice(start, step)
            held.append(piece)
            rows, size = rows + len(piece), size + batch_size * len(piece) // len(batch)
            if is_large_enough(rows, size):
                yield held[0] if len(held) == 1 else pa.concat_batches(held)
                held, rows, size, any_given = [], 0, 0, True
    if held or not any_given:
        yield pa.concat_batches(held) if held else pa.RecordBatch.from_pylist([], schema)


class MemoryReader(BatchReader):
    def __init__(self, table: pa.Table, path: str, declared: Mapping[str, Column]) -> None:
        super().__init__(DataFile(path, ""), SnapshotSpec(path=path), declared)
        self._schema, self._batches = table.schema, list(map(_with_size, table.to_batches()))

    @property
    def size(self) -> int:
        return sum(size for _, size in self._batches)

    def batches(self) -> tuple[pa.Schema, Iterable[_Sized]]:
        return self._schema, self._batches


class IpcReader(BatchReader):
    """Reads the Arrow IPC file (Feather) and stream formats."""

    @cached_property
    def arrow_file(self) -> DataFile:
        """The Arrow IPC file to read. Subclasses convert their input to a temporary one."""
        return self.file

    @property
    def size(self) -> int:
        # Its buffers may be compressed, which is known only after reading them.
        return _LIKELY_COMPRESSION * self.arrow_file.size

    def batches(self) -> tuple[pa.Schema, Iterable[_Sized]]:
        file = self.arrow_file.open()
        is_stream = file.read(6) != b"ARROW1"
        file.seek(0)
        reader = (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(file)

        def read() -> Iterator[pa.RecordBatch]:
            with file:
                stored = (
                    reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))
                )
                for batch in stored:
                    # Arrow trusts the offsets in these files, and would crash on damaged ones.
                    batch.validate(full=True)
                    yield batch

        return reader.schema, map(_with_size, read())


class OrcReader(IpcReader):
    """Reads an ORC file, one stripe at a time."""

    def batches(self) -> tuple[pa.Schema, Iterable[_Sized]]:
        from pyarrow.orc import ORCFile

        orc = ORCFile(self.file.open())
        return orc.schema, map(_with_size, map(orc.read_stripe, range(orc.nstripes)))
