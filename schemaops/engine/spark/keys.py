"""Repeats, matches, joins and samples, each worked out one bucket of keys at a time."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from schemaops.engine.keys import sample_priority
from schemaops.engine.spark.fold import Batches
from schemaops.engine.spark.shuffle import Bucket, BucketMeasure, KeyReader, rows_before
from schemaops.engine.table import Matches
from schemaops.readers.kernels import from_numpy
from schemaops.stats.arrays import Hashes, Integers, Mask
from schemaops.stats.tally import Tally

# A few entries may stand for very many rows, so about this many are ranked at a time.
_RANKED_ROWS = 2**20


class FindRepeats(BucketMeasure[Tally], frozen=True):
    def scan(self, bucket: Bucket) -> Tally:
        return _tally(bucket, bucket.codes != np.arange(len(bucket.codes)))


class FindMatches(BucketMeasure[Matches], frozen=True):
    list_missing: bool

    def scan(self, bucket: Bucket) -> Matches:
        known = _rows_by_code(bucket, ~bucket.ours)[bucket.codes] > 0
        found, missing = bucket.ours & known, bucket.ours & ~known
        return Matches(_tally(bucket, found), _tally(bucket, missing, self.list_missing))

    def merge(self, left: Matches, right: Matches) -> Matches:
        return Matches(*map(Tally.merge, left, right))


class Least(NamedTuple):
    """The `most` pairs of least rank, in order."""

    most: int
    ranks: Hashes
    pairs: Integers

    @classmethod
    def of(cls, most: int, ranks: Hashes, pairs: Integers) -> Self:
        if most < len(ranks):
            in_reach = ranks <= np.partition(ranks, most)[most]
            ranks, pairs = ranks[in_reach], pairs[in_reach]
        order = np.lexsort((pairs[:, 0], ranks))[:most]
        return cls(most, ranks[order], pairs[order])

    def merge(self, other: Self) -> Self:
        ranks = np.concatenate([self.ranks, other.ranks])
        return self.of(self.most, ranks, np.concatenate([self.pairs, other.pairs]))


class Paired(NamedTuple):
    pairs: int
    # The rows whose key both sides have.
    ours_shared: int
    theirs_shared: int
    # Our place and theirs.
    chosen: Least

    def merge(self, other: Self) -> Self:
        return type(self)(
            self.pairs + other.pairs,
            self.ours_shared + other.ours_shared,
            self.theirs_shared + other.theirs_shared,
            self.chosen.merge(other.chosen),
        )


class FindPairs(BucketMeasure[Paired], frozen=True):
    most: int

    def scan(self, bucket: Bucket) -> Paired:
        our_rows, their_rows = (_rows_by_code(bucket, side) for side in (bucket.ours, ~bucket.ours))
        once_each = (our_rows == 1) & (their_rows == 1)
        theirs = np.flatnonzero(once_each[bucket.codes] & ~bucket.ours)
        # Our entries come first, so the code of theirs is the position of ours.
        places = bucket.places[np.column_stack([bucket.codes[theirs], theirs])]
        return Paired(
            len(theirs),
            int(our_rows[their_rows > 0].sum()),
            int(their_rows[our_rows > 0].sum()),
            Least.of(self.most, bucket.hashes[theirs], places),
        )


class DrawSample(BucketMeasure[Least], frozen=True):
    """Gives each chosen row as its entry's place and its number among that entry's rows."""

    most: int

    def scan(self, bucket: Bucket) -> Least:
        before = rows_before(bucket.codes, bucket.rows)

        def least(entries: Integers) -> Least:
            rows = bucket.rows[entries]
            entry = np.repeat(entries, rows)
            within = np.arange(len(entry)) - np.repeat(rows.cumsum() - rows, rows)
            ranks = sample_priority(bucket.hashes[entry], before[entry] + within)
            return Least.of(self.most, ranks, np.column_stack([bucket.places[entry], within]))

        cuts = np.flatnonzero(np.diff(bucket.rows.cumsum() // _RANKED_ROWS)) + 1
        return reduce(Least.merge, map(least, np.split(np.arange(len(before)), cuts)))


def sampled_places(reader: KeyReader, chosen: Integers, batches: Batches) -> Iterator[Integers]:
    """Yield for each run the places of the rows that `DrawSample` chose, with 0 for the others."""
    entry_places, within = chosen.T
    for run in reader.runs(batches):
        places = run["place"].to_numpy()
        here = (places[0] <= entry_places) & (entry_places <= places[-1])
        # In this order, an entry's rows follow each other.
        order = np.argsort(run["hash"].to_numpy(), kind="stable")
        positions = np.argsort(order)[places.searchsorted(entry_places[here])]
        found = np.zeros(len(chosen), np.int64)
        found[here] = places[order[positions + within[here]]]
        yield found


def _rows_by_code(bucket: Bucket, among: Mask) -> Integers:
    return np.bincount(bucket.codes[among], bucket.rows[among], len(among)).astype(np.int64)


def _tally(bucket: Bucket, among: Mask, with_values: bool = True) -> Tally:
    """Only a key of one column lists its values."""
    entries = np.flatnonzero(among)
    places, values = bucket.places[entries], None
    if with_values and bucket.keys.num_columns == 1:
        values = bucket.keys.column(0).take(from_numpy(entries)).combine_chunks()
    tally = Tally.of(places, values)
    # It has counted entries, and some stand for several rows.
    rows = _rows_by_code(bucket, among)[bucket.codes[entries]]
    counted = {
        value: first._replace(rows=int(rows[places.searchsorted(first.first_place)]))
        for value, first in tally.values.items()
    }
    return tally._replace(rows=int(bucket.rows[entries].sum()), values=counted)
