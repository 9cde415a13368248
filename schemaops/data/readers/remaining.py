"""Read a source without some of its rows."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from schemaops.data.readers.block import PART_SHIFT, Block
from schemaops.data.readers.kernels import Offsets
from schemaops.data.readers.reader import Part, Reader
from schemaops.data.readers.source import Source
from schemaops.findings import Location


class RemainingRows(Source):
    """The rows of `whole` that are not at the ascending positions `removed`, renumbered."""

    lists_rows = True

    def __init__(self, whole: Source, removed: Offsets) -> None:
        super().__init__(whole.files, whole.spec, whole.declared)
        self._whole, self._removed = whole, removed
        # The rows of each part that has been read, including the removed ones.
        self.part_rows: dict[int, int] = {}

    def _reader(self, index: int) -> Reader:
        return self._whole._reader(index)

    def parts(self, first: int = 0) -> Iterator[Part]:
        numbered = enumerate(self._whole.parts(first), first)
        return (partial(self._without, number, part) for number, part in numbered)

    def _without(self, number: int, part: Part, columns: Collection[str] | None) -> Iterator[Block]:
        position, rows = number << PART_SHIFT, 0
        for block in part(columns):
            start, rows = block.first_position, rows + block.rows
            if len(removed := between(self._removed, start, block.rows)):
                kept = pa.array(np.bincount(removed, minlength=block.rows) == 0)
                block.raw = {name: _filter(cells, kept) for name, cells in block.raw.items()}
                block.rows -= len(removed)
            block.first_position, block.lists_rows = position, True
            position += block.rows
            yield block
        self.part_rows[number] = rows

    def select(self, number: int, rows: Offsets, columns: Collection[str] | None) -> list[Block]:
        return []

    def locate(self, positions: Sequence[int]) -> list[Location]:
        return self._whole.locate(self.former(np.array(positions, np.int64)).tolist())

    def former(self, positions: Offsets) -> Offsets:
        """Return the positions that remaining rows have in the whole source."""

        def in_earlier_parts(these: Offsets) -> Offsets:
            return self._removed.searchsorted(these >> PART_SHIFT << PART_SHIFT)

        # The position that the row after each removed one has now.
        gaps = self._removed - np.arange(len(self._removed)) + in_earlier_parts(self._removed)
        return positions + gaps.searchsorted(positions, "right") - in_earlier_parts(positions)


def between(ascending: Offsets, start: int, size: int) -> Offsets:
    """Return the numbers that lie in `range(start, start + size)`, counted from `start`."""
    return ascending[slice(*ascending.searchsorted([start, start + size]))] - start


def _filter(cells: pa.Array, mask: pa.Array) -> pa.Array:
    # Arrow cannot filter the views that polars writes.
    return (cells.cast(pa.binary()) if cells.type == pa.binary_view() else cells).filter(mask)
