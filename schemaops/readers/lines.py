"""What the formats that are read line by line share."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from schemaops.errors import SchemaopsError
from schemaops.findings import MOST_EXAMPLES, Location
from schemaops.readers.block import Block, Lines, Oddity
from schemaops.readers.chunks import TextFile
from schemaops.readers.kernels import Offsets
from schemaops.readers.reader import Part, Reader


class Parsed(NamedTuple):
    """Lines count from 1 within the chunk, as do those of the errors that parsing raises."""

    block: Block
    # The line that each row starts on; None if there is a row on each.
    lines: Offsets | None
    oddities: dict[Oddity, Offsets]


class LineReader(Reader):
    # What precedes the first row, and the lines of it that are a title.
    head = b""
    title_lines: Sequence[int] = ()
    # The number of columns, where a header tells it.
    width = 0

    @cached_property
    def text(self) -> TextFile:
        return TextFile(self.file, self.spec.encoding)

    @property
    def size(self) -> int:
        return self.text.size

    @cached_property
    def _jumps(self) -> dict[int, tuple[Offsets, Offsets]]:
        """For each part, the rows that do not stand on the line after the last, and their lines."""
        return {}

    @abstractmethod
    def cut(self, data: bytes, whole: bool) -> int:
        """See `chunks.Cut`."""

    @abstractmethod
    def parse(self, data: bytes, breaks: int, columns: Collection[str] | None) -> Parsed:
        """`breaks` is the number of line breaks in the data."""

    def parts(self) -> Iterator[Part]:
        # Threads must not each make their own.
        text, jumps = self.text, self._jumps
        for number, read in enumerate(text.chunks(self.cut, self.head, self.width)):
            yield partial(self._read, number, read, jumps)

    def _read(
        self,
        number: int,
        read: Callable[[], bytes],
        jumps: dict[int, tuple[Offsets, Offsets]],
        columns: Collection[str] | None,
    ) -> Iterator[Block]:
        data = read()
        try:
            block, lines, oddities = self.parse(data, self.text.lines_in(number), columns)
        except SchemaopsError as error:
            error.line = error.line and error.line + self.text.lines_before(number)
            raise
        del data
        lines = np.ones(1, np.int64) if lines is None else lines
        rows = np.flatnonzero(np.diff(lines, prepend=-1) != 1)
        jumps[number] = rows, lines[rows]
        for kind, odd in oddities.items():
            if len(odd):
                block.oddities[kind] = self._noted(odd + self.text.lines_before(number))
        if self.title_lines and not number:
            block.oddities["title"] = self._noted(np.array(self.title_lines))
        yield block

    def locate(self, part: int, rows: list[int]) -> list[Location]:
        if part not in self._jumps:
            list(next(p for number, p in enumerate(self.parts()) if number == part)(()))
        jumps, lines = self._jumps[part]
        last = jumps.searchsorted(rows, "right") - 1
        found = lines[last] + rows - jumps[last] + self.text.lines_before(part)
        return [Location(self.file.path, line) for line in found.tolist()]

    def _noted(self, lines: Offsets) -> Lines:
        examples = (Location(self.file.path, line) for line in lines[:MOST_EXAMPLES].tolist())
        return Lines(len(lines), tuple(examples))


def slices(data: bytes, starts: Offsets) -> pa.Array:
    """Cut the text at the positions."""
    offsets = pa.py_buffer(np.append(starts, len(data)).astype(np.int32))
    return pa.Array.from_buffers(pa.binary(), len(starts), [None, offsets, pa.py_buffer(data)])
