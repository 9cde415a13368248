"""The base class of text readers: it reads chunks in parallel and tracks line numbers."""

import zlib
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers.block import Block, Irregularity, LineSample, Malformed
from schemaops.data.readers.chunks import TextFile
from schemaops.data.readers.kernels import Offsets
from schemaops.data.readers.line_breaks import Fault, blanked, line_ends, refuse_conflict
from schemaops.data.readers.reader import DataFile, Part, Reader
from schemaops.findings import MAX_EXAMPLES, Location
from schemaops.schema.column import Column
from schemaops.schema.snapshot import SnapshotSpec


class Parsed(NamedTuple):
    """A parsed chunk of text. Line numbers, also in errors, count from 1 within the chunk."""

    block: Block
    # The line that each row starts on; None if every line is one row.
    lines: Offsets | None
    irregularities: dict[Irregularity, Offsets]


_Parse = Callable[[bytes, Collection[str] | None], Parsed]


class TextReader(Reader):
    # What precedes the first row, and the lines of it where something is skipped.
    head = b""
    head_irregularities: Mapping[Irregularity, Sequence[int]] = {}
    # A typical row's size, leaving out long texts, where a header gives the columns.
    row_bytes = 0

    def __init__(
        self,
        file: DataFile,
        spec: SnapshotSpec,
        declared: Mapping[str, Column],
        verbatim: bool = False,
    ) -> None:
        super().__init__(file, spec, declared, verbatim)
        # The compressed `Parsed.lines` of each part that has been read.
        self._row_lines: dict[int, bytes | None] = {}
        self._faults: dict[int, list[Fault]] = {}

    @cached_property
    def text(self) -> TextFile:
        return TextFile(self.file, self.spec.encoding)

    @cached_property
    def size(self) -> int:
        return self.text.size

    @abstractmethod
    def cut(self, data: bytes, whole: bool) -> int:
        """Return where the last full record ends, or 0. `whole` means `data` starts a record."""

    @abstractmethod
    def parse(self, data: bytes, columns: Collection[str] | None) -> Parsed:
        """Read the named columns of a chunk; None stands for all."""

    def faults(self, data: bytes) -> Iterable[Fault]:
        """Find the malformed records of a chunk, if the format shows where each one ends."""
        return ()

    def parts(self) -> Iterator[Part]:
        for number, read in enumerate(self.text.chunks(self.cut, self.head, self.row_bytes)):
            yield partial(self.read_chunk, number, read, self.parse)

    def read_chunk(
        self,
        number: int,
        read: Callable[[], bytes],
        parse: _Parse,
        columns: Collection[str] | None,
    ) -> Iterator[Block]:
        data = read()
        try:
            block, lines, irregularities = self._parse_chunk(number, data, parse, columns)
        except SchemaopsError as error:
            error.line = error.line and error.line + self.text.lines_before(number)
            raise
        self.text.note_lines(number, data, block.rows if lines is None else None)
        # It would otherwise be held for as long as the block is scanned.
        del data
        self._row_lines[number] = None if lines is None else _packed(lines)
        for kind, odd in irregularities.items():
            if len(odd):
                block.irregularities[kind] = self._line_sample(odd + self.text.lines_before(number))
        for kind, skipped in self.head_irregularities.items():
            if skipped and not number:
                block.irregularities[kind] = self._line_sample(np.array(skipped))
        yield block

    def _parse_chunk(
        self, number: int, data: bytes, parse: _Parse, columns: Collection[str] | None
    ) -> Parsed:
        if number not in self._faults:
            try:
                return parse(data, columns)
            except SchemaopsError:
                if not self.skips_malformed:
                    raise
            refuse_conflict(data, self.file.path)
            self._faults[number] = sorted(self.faults(data))
        faults, ends = self._faults[number], line_ends(data)
        parsed, first_line = (
            parse(blanked(data, faults), columns),
            self.text.lines_before(number) + 1,
        )
        parsed.block.malformed = [
            Malformed(first_line + int(ends.searchsorted(start)), why, data[start:stop].decode())
            for start, stop, why in faults
        ]
        return parsed

    def locate(self, part: int, rows: list[int]) -> list[Location]:
        if part not in self._row_lines:
            # Spark's executors read it, not this process.
            list(next(islice(self.parts(), part, None))(()))
        packed = self._row_lines[part]
        lines = np.array(rows) + 1 if packed is None else _unpacked(packed)[rows]
        before = self.text.lines_before(part)
        return [self.location(before + line) for line in lines.tolist()]

    def location(self, line: int) -> Location:
        return Location(self.file.path, line)

    def _line_sample(self, lines: Offsets) -> LineSample:
        examples = map(self.location, lines[:MAX_EXAMPLES].tolist())
        return LineSample(len(lines), tuple(examples))


def slices(data: bytes, starts: Offsets) -> pa.Array:
    """Split bytes at the given offsets into an Arrow binary array."""
    offsets = pa.py_buffer(np.append(starts, len(data)).astype(np.int32))
    return pa.Array.from_buffers(pa.binary(), len(starts), [None, offsets, pa.py_buffer(data)])


def positions_within(starts: Offsets, stops: Offsets) -> Offsets:
    """Return the concatenation of `range(start, stop)` for each span."""
    sizes = stops - starts
    found: Offsets = np.repeat(stops - sizes.cumsum(), sizes) + np.arange(sizes.sum())
    return found


def _packed(lines: Offsets) -> bytes:
    """Delta-encode and compress line numbers, whose steps mostly repeat."""
    return zlib.compress(np.diff(lines, prepend=0).astype(np.int32).tobytes(), 1)


def _unpacked(packed: bytes) -> Offsets:
    return np.frombuffer(zlib.decompress(packed), np.int32).cumsum(dtype=np.int64)
