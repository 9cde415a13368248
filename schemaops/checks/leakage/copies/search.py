"""Shared types and helpers for finding evaluation content that is duplicated in training."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.context import Snapshot
from schemaops.data.readers.block import Block
from schemaops.data.readers.kernels import from_numpy, whole
from schemaops.data.readers.nested import leaves
from schemaops.engine.measures import Measure
from schemaops.engine.stats.arrays import Hashes, Integers, Mask, ranges, to_mask
from schemaops.engine.stats.hashing import GOLDEN, hash_rows

NO_ROWS: Integers = np.zeros(0, np.int64)
_FILTER_SLOTS_PER_SHINGLE, _MAX_FILTER_BITS = 8, 26


class Pairs(NamedTuple):
    """Matched rows, as parallel arrays of positions in the evaluation and training sets."""

    evaluation: Integers = NO_ROWS
    training: Integers = NO_ROWS

    @classmethod
    def joined(cls, pieces: Collection[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))

    @property
    def size(self) -> int:
        return len(self.evaluation)

    def where(self, chosen: Mask | Integers | slice) -> Self:
        return type(self)(self.evaluation[chosen], self.training[chosen])

    def without(self, evaluation: Integers) -> Self:
        return self.where(~np.isin(self.evaluation, evaluation))

    def later_first(self) -> Self:
        """Pair each duplicate within one snapshot with its earliest match, the later row first."""
        ordered = type(self)(np.maximum(*self), np.minimum(*self))
        return ordered.where(self.evaluation != self.training).firsts()

    def firsts(self) -> Self:
        """Keep each evaluation row once, in order, with its earliest copy."""
        ordered = self.where(np.lexsort((self.training, self.evaluation)))
        return ordered.where(np.diff(ordered.evaluation, prepend=-1) != 0)


Match = Callable[[Block, tuple[str, ...]], Pairs]


class Search(Measure[Pairs], frozen=True):
    """Scans training for matches in an index, keeping only each row's first unless `every_copy`."""

    columns: tuple[str, ...]
    match: Match
    every_copy: bool = False

    def reads(self) -> Collection[str]:
        return self.columns

    def scan(self, block: Block) -> Pairs:
        return merge_pairs([self.match(block, self.columns)], self.every_copy)

    def merge(self, left: Pairs, right: Pairs) -> Pairs:
        return merge_pairs([left, right], self.every_copy)


def merge_pairs(pieces: Collection[Pairs], every_copy: bool) -> Pairs:
    pairs = Pairs.joined(pieces)
    return pairs if every_copy else pairs.firsts()


class HashIndex:
    """A lookup from a content hash to the evaluation rows that have it."""

    def __init__(self, hashes: Hashes, positions: Integers) -> None:
        order = np.argsort(hashes)
        self.hashes, self.positions = hashes[order], positions[order]

    def match(self, hashes: Hashes, positions: Integers) -> Pairs:
        firsts = self.hashes.searchsorted(hashes)
        counts = self.hashes.searchsorted(hashes, "right") - firsts
        return Pairs(self.positions[ranges(firsts, counts)], positions.repeat(counts))

    def match_rows(self, block: Block, columns: tuple[str, ...]) -> Pairs:
        hashes = hash_rows((block.cells(name).values for name in columns), block.rows)
        return self.match(hashes, np.arange(block.rows) + block.first_position)


class BloomFilter:
    """A small Bloom filter that rules out most shingles before the slower binary search."""

    def __init__(self, hashes: Hashes) -> None:
        bits = min((len(hashes) * _FILTER_SLOTS_PER_SHINGLE).bit_length() + 1, _MAX_FILTER_BITS)
        self._shift, self._slots = np.uint64(64 - bits), np.zeros(2**bits, np.uint8)
        for piece in np.array_split(hashes, len(hashes) // 2**20 + 1):
            self._slots[piece >> self._shift] |= 1
            self._slots[piece * GOLDEN >> self._shift] |= 2

    def candidates(self, hashes: Hashes) -> Integers:
        first = self._slots.take((hashes >> self._shift).view(np.int64))
        found = np.flatnonzero((first & 1).view(np.bool_))
        return found[self._slots[hashes[found] * GOLDEN >> self._shift] >= 2]


def values_in(block: Block, name: str, kind: pa.DataType) -> Iterator[tuple[pa.Array, Integers]]:
    """Yield a column's values of one type, however deeply nested, with their rows' positions."""
    rows = np.arange(block.rows) + block.first_position
    for leaf, positions in leaves(stored(block, name), rows):
        if _holds(leaf.type, kind):
            values = leaf.cast(kind)
            yield select(values, positions, to_mask(pc.greater(pc.binary_length(values), 0)))


def stored(block: Block, name: str) -> pa.Array:
    """Read a column from a block, including any values or fields that the schema omits."""
    column = block.declared.get(name)
    if column is None or column.type == "any":
        return block.stored(name)
    is_nested = column.type in ("list", "struct")
    return (block.containers(name) if is_nested else block.cells(name)).values


def _holds(actual: pa.DataType, kind: pa.DataType) -> bool:
    is_string = pa.types.is_dictionary(actual) or pa.types.is_large_string(actual)
    return bool(kind == (pa.string() if is_string else actual))


def select(values: pa.Array, positions: Integers, chosen: Mask) -> tuple[pa.Array, Integers]:
    if chosen.all():
        return values, positions
    return values.take(from_numpy(np.flatnonzero(chosen))), positions[chosen]


async def find_rows(
    training: Snapshot,
    test: Snapshot,
    positions: Sequence[int] | Integers,
    columns: Sequence[str],
    nulls: bool = True,
) -> Pairs:
    """Pair each given test row with the first training row that equals it in these columns."""
    if not len(positions):
        return Pairs()
    rows = await test.table.rows(positions, columns)
    cells = list(map(whole, rows.table.columns))
    kept = np.logical_and.reduce([to_mask(values.is_valid()) for values in cells]) | nulls
    index = HashIndex(hash_rows(cells, len(positions))[kept], rows.positions[kept])
    return await training.table.measure(Search(tuple(columns), index.match_rows))
