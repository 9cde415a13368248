"""Match the rows of two versions of a table, by 64-bit hashes of their cells and of their keys.

It is built on measures alone, so every engine runs it. Only the hashes grow with the rows.
"""

from collections.abc import AsyncIterator, Collection, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from schemaops.data.readers.block import Block
from schemaops.data.readers.kernels import from_numpy
from schemaops.engine.keys import HashKeys, KeyHashes
from schemaops.engine.measures import Fetch
from schemaops.engine.scan import map_in_order
from schemaops.engine.stats.arrays import Hashes, Integers, Mask, to_mask
from schemaops.engine.stats.hashing import hash_rows, mix
from schemaops.engine.table import Table
from schemaops.engine.tasks import gather

# Cells are compared in batches of columns, with at most this many hashes of a version at a time.
MAX_CELL_HASHES = 2**22
# Row positions in the earlier version, and in the later.
Positions = tuple[Integers, Integers]


class HashRows(HashKeys, frozen=True):
    """Hashes whole rows. Unlike in `HashKeys`, a cell with a type error is hashed by its text."""

    def hashes(self, block: Block) -> Hashes:
        return _with_type_errors(super().hashes(block), block, self.columns)


class FetchHashes(Fetch, frozen=True):
    def cells(self, block: Block, name: str) -> pa.Array:
        hashes = hash_rows([block.cells(name).values], block.rows)
        return from_numpy(_with_type_errors(hashes, block, [name]))


class _Checksums(FetchHashes, frozen=True):
    """Computes a checksum per column and block: the sum of cell hashes mixed with row keys."""

    key: tuple[str, ...]

    def reads(self) -> Collection[str]:
        return *self.columns, *self.key

    def cells(self, block: Block, name: str) -> pa.Array:
        columns = [super().cells(block, name), *(block.cells(part).values for part in self.key)]
        return from_numpy(hash_rows(columns, block.rows))

    def scan(self, block: Block) -> list[pa.Table]:
        (hashes,) = super().scan(block)
        sums = [from_numpy(column.to_numpy().sum(keepdims=True)) for column in hashes.columns]
        return [pa.table(sums, names=self.columns)]


def _with_type_errors(hashes: Hashes, block: Block, columns: Sequence[str]) -> Hashes:
    for number, name in enumerate(columns):
        if (errors := block.cells(name).type_errors) is not None:
            rows, texts = to_mask(errors.is_valid()), errors.drop_null()
            hashes[rows] = mix(hashes[rows] + np.uint64(number)) ^ hash_rows([texts], len(texts))
    return hashes


class SortedRows(NamedTuple):
    """Rows sorted by hash, so that equal rows are adjacent."""

    hashes: Hashes
    # Each one's index in file order, and how many equal rows come before it there.
    order: Integers
    occurrence: Integers
    # In file order, as are all masks.
    positions: Integers

    @classmethod
    def of(cls, keys: KeyHashes) -> Self:
        unsorted = keys.hashes()
        order = np.argsort(unsorted)
        hashes, occurrence = unsorted[order], np.zeros(len(order), np.int64)
        if (hashes[1:] == hashes[:-1]).any():
            # A stable sort is several times slower, and only ties need it.
            order = np.argsort(unsorted, kind="stable")
            occurrence = np.arange(len(hashes)) - hashes.searchsorted(hashes)
        return cls(hashes, order, occurrence, keys.positions())

    def unmatched(self, other: Self) -> tuple[Mask, Mask]:
        """Return a mask of each version's rows that the other lacks, counting duplicates."""
        counterparts, theirs = self._counterparts(other), np.ones(len(other.hashes) + 1, np.bool_)
        theirs[counterparts] = False
        return self._in_file_order(counterparts < 0), other._in_file_order(theirs[:-1])

    def repeats(self) -> Mask:
        return self._in_file_order(self.occurrence > 0)

    def sample(self, chosen: Mask, size: int) -> Integers:
        """Return the positions of the chosen rows with the least hashes."""
        return self.positions[self.order[chosen[self.order]][:size]]

    def pairs(self, other: Self) -> tuple[Integers, Integers]:
        """Return the positions, in both versions, of the hashes that occur exactly once in each."""
        theirs = self._counterparts(other)
        ours = np.flatnonzero((theirs >= 0) & self._is_single())
        ours = ours[other._is_single()[theirs[ours]]]
        return self.positions[self.order[ours]], other.positions[other.order[theirs[ours]]]

    def _counterparts(self, other: Self) -> Integers:
        """Return the index of each row's match in the other version, or -1."""
        at = other.hashes.searchsorted(self.hashes) + self.occurrence
        found = at < len(other.hashes)
        if found.any():
            found &= other.hashes.take(at, mode="clip") == self.hashes
        at[~found] = -1
        return at

    def _is_single(self) -> Mask:
        is_first: Mask = self.occurrence == 0
        return is_first & np.roll(is_first, -1)

    def _in_file_order(self, by_hash: Mask) -> Mask:
        mask = np.zeros_like(by_hash)
        mask[self.order[by_hash]] = True
        return mask


class RowMatch(NamedTuple):
    """The rows removed and added between two versions. An edited row counts as both."""

    old: SortedRows
    new: SortedRows
    removed: Mask
    added: Mask


async def match_rows(earlier: Table, later: Table, columns: Sequence[str]) -> RowMatch:
    """Find the rows removed and added between two versions. The result is cached."""
    hashing = HashRows(tuple(columns), nulls=True)
    hashes = await gather(earlier.measure(hashing), later.measure(hashing))
    if (earlier, hashing) not in later.derived:
        old, new = map_in_order(SortedRows.of, iter(hashes))
        later.derived[earlier, hashing] = RowMatch(old, new, *old.unmatched(new))
    match: RowMatch = later.derived[earlier, hashing]
    return match


async def pair_by_key(
    earlier: Table, later: Table, key: Sequence[str], among: RowMatch | None = None
) -> Positions:
    """Pair the rows whose key occurs exactly once in each version, and return their positions.

    With `among`, only its removed and added rows count. A key with a null pairs with nothing.
    """
    hashing = HashKeys(tuple(key), nulls=False)
    old, new = await gather(earlier.measure(hashing), later.measure(hashing))
    if among:
        old = old.at(among.old.positions[among.removed])
        new = new.at(among.new.positions[among.added])
    return SortedRows.of(old).pairs(SortedRows.of(new))


async def differing_columns(
    earlier: Table, later: Table, rows: Positions, columns: Sequence[str], key: Sequence[str] = ()
) -> list[str]:
    """Return the columns whose values in these rows differ between versions, by checksum."""
    sides = await gather(
        *(
            table.measure(_Checksums(np.sort(positions).tobytes(), tuple(columns), tuple(key)))
            for table, positions in zip((earlier, later), rows, strict=True)
        )
    )
    old, new = map(pa.concat_tables, sides)
    return [name for name in columns if old[name].to_numpy().sum() != new[name].to_numpy().sum()]


async def changed_cells(
    earlier: Table, later: Table, pairs: Positions, columns: Sequence[str], key: Sequence[str]
) -> AsyncIterator[tuple[str, Integers]]:
    """Yield each column that changed, with the indices of the pairs of rows in which it did."""
    old, new = pairs
    width = max(1, MAX_CELL_HASHES // len(new))
    if len(columns) > width:
        # Each batch is a pass over the files, so first rule out the columns that need none.
        columns = await differing_columns(earlier, later, pairs, columns, key)
    for start in range(0, len(columns), width):
        batch = columns[start : start + width]
        before, after = await gather(
            earlier.rows(old, batch, FetchHashes, remember=False),
            later.rows(new, batch, FetchHashes, remember=False),
        )
        for name in batch:
            differs = before.table[name].to_numpy() != after.table[name].to_numpy()
            if differs.any():
                yield name, np.flatnonzero(differs)
