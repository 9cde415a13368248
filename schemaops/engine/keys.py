"""Hash each row's key, to find duplicates and matches in 8 bytes of memory a row."""

from collections.abc import Collection
from typing import NamedTuple, Self, TypeVar

import numpy as np

from schemaops.data.readers.block import Block
from schemaops.engine.measures import Measure
from schemaops.engine.stats.arrays import Hashes, Integers, Mask, to_mask
from schemaops.engine.stats.hashing import GOLDEN, hash_rows, mix

# Up to this many, comparing with each is quicker than searching.
_FEW_HASHES = 16
# With this many spare rows, the chance of drawing too few for a sample is under 1e-36.
_SAMPLE_MARGIN = 100
_Array = TypeVar("_Array", Hashes, Integers)


class _Run(NamedTuple):
    """The key hashes of one block of rows, and the rows that they came from."""

    first_position: int
    hashes: Hashes
    # The block's rows that have a hash; None for all.
    rows: Integers | None

    def positions(self) -> Integers:
        rows = np.arange(len(self.hashes)) if self.rows is None else self.rows
        return rows + self.first_position

    def where(self, mask: Mask) -> Self:
        return self._take(np.flatnonzero(mask))

    def at(self, positions: Integers) -> Self:
        rows = positions - self.first_position
        return self._take(rows) if self.rows is None else self.where(np.isin(self.rows, rows))

    def _take(self, chosen: Integers) -> Self:
        rows = chosen if self.rows is None else self.rows[chosen]
        return self._replace(hashes=self.hashes[chosen], rows=rows)


class KeyHashes(NamedTuple):
    runs: list[_Run]

    def merge(self, other: Self) -> Self:
        self.runs.extend(other.runs)
        return self

    def hashes(self) -> Hashes:
        """Return all the hashes as a new array, in file order."""
        return np.concatenate([run.hashes for run in self.runs])

    def sorted_hashes(self) -> Hashes:
        hashes = self.hashes()
        hashes.sort()
        return hashes

    def among(self, wanted: Hashes, invert: bool = False) -> Self:
        """Keep the rows whose hash is in the sorted array `wanted` or, with `invert`, is not."""
        return type(self)([run.where(is_among(run.hashes, wanted) != invert) for run in self.runs])

    def at(self, positions: Integers) -> Self:
        """Keep the rows at some ascending positions."""
        starts = positions.searchsorted([run.first_position for run in self.runs[1:]])
        return type(self)(list(map(_Run.at, self.runs, np.split(positions, starts))))

    def positions(self) -> Integers:
        return np.concatenate([run.positions() for run in self.runs])

    def sample(self, size: int) -> Integers:
        """Return the row positions of a deterministic random sample (bottom-k by hash)."""
        repeats = repeated(self.sorted_hashes())
        # Priorities are uniform, so the least lie under this limit, and the rest need no memory.
        share = (2 * size + _SAMPLE_MARGIN) / max(sum(len(run.hashes) for run in self.runs), 1)
        limit = np.uint64(min(int(share * 2**64), 2**64 - 1))
        least = type(self)([run.where(mix(run.hashes + GOLDEN) <= limit) for run in self.runs])
        single = least.among(repeats, invert=True)
        drawn = [(mix(single.hashes() + GOLDEN), single.positions())]
        if len(repeats):
            drawn.append(self.among(repeats)._numbered_priorities(limit))
        priorities, positions = map(np.concatenate, zip(*drawn, strict=True))
        chosen: Integers = positions[np.argsort(priorities)[:size]]
        return chosen

    def _numbered_priorities(self, limit: np.uint64) -> tuple[Hashes, Integers]:
        """Return the priorities up to a limit, and their rows. Equal rows are numbered in order."""
        hashes = self.hashes()
        order = np.argsort(hashes, kind="stable")
        hashes = hashes[order]
        priorities = sample_priority(hashes, np.arange(len(hashes)) - hashes.searchsorted(hashes))
        kept = priorities <= limit
        return priorities[kept], self.positions()[order[kept]]


def is_among(hashes: _Array, wanted: _Array) -> Mask:
    """Return a mask of the hashes, or integer keys, that occur in the sorted array `wanted`."""
    if len(wanted) <= _FEW_HASHES:
        return np.isin(hashes, wanted)
    # Searching in ascending order stays within the processor's cache.
    order, found = np.argsort(hashes), np.empty(len(hashes), np.bool_)
    found[order] = ascending_among(hashes[order], wanted)
    return found


def ascending_among(ascending: _Array, wanted: _Array) -> Mask:
    if not len(wanted):
        return np.zeros(len(ascending), np.bool_)
    found: Mask = wanted.take(wanted.searchsorted(ascending), mode="clip") == ascending
    return found


def repeated(ascending: _Array) -> _Array:
    later = ascending[1:]
    again: _Array = later[later == ascending[:-1]]
    return again


def sample_priority(hashes: Hashes, occurrence: Integers) -> Hashes:
    """Return each row's pseudo-random sampling rank. `occurrence` sets identical rows apart."""
    return mix(hashes + (occurrence.astype(np.uint64) + np.uint64(1)) * GOLDEN)


class HashKeys(Measure[KeyHashes], frozen=True):
    columns: tuple[str, ...]
    nulls: bool
    # Even with `nulls`, rows that are null in this one of the columns are left out.
    filled: str | None = None

    def reads(self) -> Collection[str]:
        return self.columns

    def hashes(self, block: Block) -> Hashes:
        return hash_rows((block.cells(name).values for name in self.columns), block.rows)

    def scan(self, block: Block) -> KeyHashes:
        columns = [block.cells(name).values for name in self.columns]
        hashes, rows = self.hashes(block), None
        gaps = [
            to_mask(values.is_valid())
            for name, values in zip(self.columns, columns, strict=True)
            if values.null_count and (not self.nulls or name == self.filled)
        ]
        if gaps:
            rows = np.flatnonzero(np.logical_and.reduce(gaps))
            hashes = hashes[rows]
        return KeyHashes([_Run(block.first_position, hashes, rows)])
