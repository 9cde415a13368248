"""Duplicates, key matches, joins and samples, computed one hash bucket at a time."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from schemaops.data.readers.kernels import from_numpy
from schemaops.engine.keys import sample_priority
from schemaops.engine.spark.fold import Batches
from schemaops.engine.spark.shuffle import Bucket, BucketMeasure, KeyReader, rows_before
from schemaops.engine.stats.arrays import Hashes, Integers, Mask
from schemaops.engine.stats.tally import Tally
from schemaops.engine.table import Matches

# A few entries may stand for very many rows, so about this many are ranked at a time.
_RANKING_BATCH_ROWS = 2**20


class FindRepeats(BucketMeasure[Tally], frozen=True):
    pack: bool = False

    def scan(self, bucket: Bucket) -> Tally:
        return _tally(bucket, bucket.codes != np.arange(len(bucket.codes)), self.pack)


class FindMatches(BucketMeasure[Matches], frozen=True):
    list_missing: bool
    pack: bool = False

    def scan(self, bucket: Bucket) -> Matches:
        known = _rows_by_code(bucket, ~bucket.ours)[bucket.codes] > 0
        found, missing = bucket.ours & known, bucket.ours & ~known
        lacking = _tally(bucket, missing, self.pack, self.list_missing)
        return Matches(_tally(bucket, found, self.pack), lacking)

    def merge(self, left: Matches, right: Matches) -> Matches:
        return Matches(*map(Tally.merge, left, right))


class BottomK(NamedTuple):
    """A bottom-k sample: the `k` pairs with the lowest ranks, in order."""

    k: int
    ranks: Hashes
    pairs: Integers

    @classmethod
    def of(cls, k: int, ranks: Hashes, pairs: Integers) -> Self:
        if k < len(ranks):
            candidates = ranks <= np.partition(ranks, k)[k]
            ranks, pairs = ranks[candidates], pairs[candidates]
        order = np.lexsort((pairs[:, 0], ranks))[:k]
        return cls(k, ranks[order], pairs[order])

    def merge(self, other: Self) -> Self:
        ranks = np.concatenate([self.ranks, other.ranks])
        return self.of(self.k, ranks, np.concatenate([self.pairs, other.pairs]))


class JoinState(NamedTuple):
    pairs: int
    # The rows whose key both sides have.
    ours_shared: int
    theirs_shared: int
    # The row positions of each sampled pair.
    chosen: BottomK

    def merge(self, other: Self) -> Self:
        return type(self)(
            self.pairs + other.pairs,
            self.ours_shared + other.ours_shared,
            self.theirs_shared + other.theirs_shared,
            self.chosen.merge(other.chosen),
        )


class FindPairs(BucketMeasure[JoinState], frozen=True):
    k: int

    def scan(self, bucket: Bucket) -> JoinState:
        our_rows, their_rows = (_rows_by_code(bucket, side) for side in (bucket.ours, ~bucket.ours))
        one_to_one = (our_rows == 1) & (their_rows == 1)
        theirs = np.flatnonzero(one_to_one[bucket.codes] & ~bucket.ours)
        # Our entries come first, so the code of theirs is the position of ours.
        positions = bucket.positions[np.column_stack([bucket.codes[theirs], theirs])]
        return JoinState(
            len(theirs),
            int(our_rows[their_rows > 0].sum()),
            int(their_rows[our_rows > 0].sum()),
            BottomK.of(self.k, bucket.hashes[theirs], positions),
        )


class DrawSample(BucketMeasure[BottomK], frozen=True):
    """Draws a bottom-k sample, as pairs of an entry's position and an offset among its rows."""

    k: int

    def scan(self, bucket: Bucket) -> BottomK:
        before = rows_before(bucket.codes, bucket.rows)

        def bottom_k(entries: Integers) -> BottomK:
            rows = bucket.rows[entries]
            entry = np.repeat(entries, rows)
            within = np.arange(len(entry)) - np.repeat(rows.cumsum() - rows, rows)
            ranks = sample_priority(bucket.hashes[entry], before[entry] + within)
            return BottomK.of(self.k, ranks, np.column_stack([bucket.positions[entry], within]))

        cuts = np.flatnonzero(np.diff(bucket.rows.cumsum() // _RANKING_BATCH_ROWS)) + 1
        return reduce(BottomK.merge, map(bottom_k, np.split(np.arange(len(before)), cuts)))


def sampled_positions(reader: KeyReader, chosen: Integers, batches: Batches) -> Iterator[Integers]:
    """Yield for each chunk the positions of the sampled rows, with 0 for those in other chunks."""
    entry_positions, within = chosen.T
    for chunk in reader.chunks(batches):
        positions = chunk["position"].to_numpy()
        here = (positions[0] <= entry_positions) & (entry_positions <= positions[-1])
        # In this order, an entry's rows follow each other.
        order = np.argsort(chunk["hash"].to_numpy(), kind="stable")
        ranks = np.argsort(order)[positions.searchsorted(entry_positions[here])]
        found = np.zeros(len(chosen), np.int64)
        found[here] = positions[order[ranks + within[here]]]
        yield found


def _rows_by_code(bucket: Bucket, among: Mask) -> Integers:
    return np.bincount(bucket.codes[among], bucket.rows[among], len(among)).astype(np.int64)


def _tally(bucket: Bucket, among: Mask, pack: bool, with_values: bool = True) -> Tally:
    """Tally the selected entries of a bucket. Values are listed only for a one-column key."""
    entries = np.flatnonzero(among)
    positions, values = bucket.positions[entries], None
    if with_values and bucket.keys.num_columns == 1:
        values = bucket.keys.column(0).take(from_numpy(entries)).combine_chunks()
    tally = Tally.of(positions, values, pack)
    # The tally counted entries, but an entry may stand for several rows.
    rows = _rows_by_code(bucket, among)[bucket.codes[entries]]
    counted = {
        value: first._replace(rows=int(rows[positions.searchsorted(first.first_position)]))
        for value, first in tally.values.items()
    }
    return tally._replace(rows=int(bucket.rows[entries].sum()), values=counted)
