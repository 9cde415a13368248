"""What the formats that are read line by line share."""

from abc import abstractmethod
from collections.abc import Collection, Iterator
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from schemaops.findings import MOST_EXAMPLES, Location
from schemaops.readers.block import Block, Lines
from schemaops.readers.chunks import Chunk, TextFile
from schemaops.readers.kernels import Offsets
from schemaops.readers.reader import Part, Reader


class LineReader(Reader):
    @cached_property
    def text(self) -> TextFile:
        return TextFile(self.file, self.spec.encoding)

    @cached_property
    def _lines(self) -> dict[int, tuple[Offsets, Offsets]]:
        """For each part, the rows that do not stand on the line after the last, and their lines."""
        return {}

    @abstractmethod
    def cut(self, data: bytearray) -> int:
        """Return the length of the whole records."""

    @abstractmethod
    def parse(
        self, data: bytearray, first_line: int, columns: Collection[str] | None
    ) -> tuple[Block, Offsets]:
        """Return the rows, and the line that each starts on."""

    def parts(self) -> Iterator[Part]:
        for number, chunk in enumerate(self.text.chunks(self.cut)):
            yield partial(self._read, number, chunk)

    def _read(self, number: int, chunk: Chunk, columns: Collection[str] | None) -> Iterator[Block]:
        block, lines = self.parse(chunk.read(), chunk.first_line, columns)
        jumps = np.flatnonzero(np.diff(lines, prepend=-1) != 1)
        self._lines[number] = jumps, lines[jumps]
        yield block

    def locate(self, part: int, rows: list[int]) -> list[Location]:
        if part not in self._lines:
            list(next(p for number, p in enumerate(self.parts()) if number == part)(()))
        jumps, lines = self._lines[part]
        last = jumps.searchsorted(rows, "right") - 1
        return [Location(self.file.path, n) for n in (lines[last] + rows - jumps[last]).tolist()]

    def noted(self, lines: Offsets | list[int]) -> Lines:
        examples = (Location(self.file.path, int(line)) for line in lines[:MOST_EXAMPLES])
        return Lines(len(lines), tuple(examples))


def slices(data: bytes | bytearray, starts: Offsets) -> pa.Array:
    """Cut the text at the positions."""
    offsets = pa.py_buffer(np.append(starts, len(data)).astype(np.int32))
    return pa.Array.from_buffers(pa.binary(), len(starts), [None, offsets, pa.py_buffer(data)])
