"""Find the repeats of an integer key without hashing it.

Ids mostly ascend. They then take few bytes, and a block that overlaps no other needs no sorting.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from schemaops.data.readers.block import Block
from schemaops.data.readers.kernels import from_numpy
from schemaops.engine.keys import is_among, repeated
from schemaops.engine.measures import ColumnMeasure, Rows
from schemaops.engine.stats.arrays import Integers, to_mask


class _Run(NamedTuple):
    """The non-null keys of one block, stored as offsets from their minimum."""

    first_position: int
    # The block's rows that have a key; None for all.
    rows: Integers | None
    minimum: int
    maximum: int
    offsets: NDArray[Any]
    ascends: bool

    def keys(self) -> Integers:
        # An offset beyond int64 wraps around, and so does the sum.
        keys: Integers = self.offsets.astype(np.int64) + self.minimum
        return keys

    def positions(self, chosen: Integers) -> Integers:
        return (chosen if self.rows is None else self.rows[chosen]) + self.first_position


# None stands for a block that has integers beyond 64 bits.
Runs = list[_Run | None]


class ReadIntegerKeys(ColumnMeasure[Runs], frozen=True):
    def scan(self, block: Block) -> Runs:
        values = block.cells(self.column).values
        if values.null_count == len(values):
            return []
        if values.type != pa.int64():
            return [None]
        rows = np.flatnonzero(to_mask(values.is_valid())) if values.null_count else None
        keys = values.drop_null().to_numpy()
        low, high = int(keys.min()), int(keys.max())
        offsets = (keys - low).astype(np.min_scalar_type(high - low))
        ascends = bool((keys[1:] > keys[:-1]).all())
        return [_Run(block.first_position, rows, low, high, offsets, ascends)]

    def merge(self, left: Runs, right: Runs) -> Runs:
        left += right
        return left


def repeated_keys(runs: list[_Run], name: str) -> Rows:
    """Return the rows whose key occurs more than once, in file order."""
    runs = _may_hold_repeats(runs)
    keys, start = np.empty(sum(len(run.offsets) for run in runs), np.int64), 0
    for run in runs:
        keys[start : (start := start + len(run.offsets))] = run.keys()
    keys.sort()
    repeats, none = repeated(keys), np.zeros(0, np.int64)
    found, positions = [none], [none]
    for run in runs if len(repeats) else ():
        chosen = np.flatnonzero(is_among(keys := run.keys(), repeats))
        found.append(keys[chosen])
        positions.append(run.positions(chosen))
    return Rows(pa.table({name: from_numpy(np.concatenate(found))}), np.concatenate(positions))


def _may_hold_repeats(runs: list[_Run]) -> list[_Run]:
    """Leave out the runs that ascend, and whose range of keys overlaps that of no other."""
    lows, highs = np.sort([run.minimum for run in runs]), np.sort([run.maximum for run in runs])
    return [
        run
        for run in runs
        if not run.ascends
        or lows.searchsorted(run.maximum, "right") - highs.searchsorted(run.minimum) > 1
    ]
