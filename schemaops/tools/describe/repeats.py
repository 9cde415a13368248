"""Count repeated rows in bounded memory, and compare the count with what chance would give."""

import math
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from schemaops.core.text import counted
from schemaops.data.readers.block import Block
from schemaops.engine.measures import Measure
from schemaops.engine.stats.arrays import Hashes, Integers
from schemaops.engine.stats.hashing import hash_rows
from schemaops.engine.stats.summary import Summary
from schemaops.tools.describe import Anomaly

MAX_HASHES = 2**20
# Chance is worked out for independent columns. Real ones are correlated, and agree more often.
_MIN_TIMES_CHANCE = 100
# Free text of this many bytes is not written twice by chance.
_LONG_TEXT = 40


class RowCounts(NamedTuple):
    """The rows of each of the least MAX_HASHES row hashes: a sample of the distinct rows."""

    hashes: Hashes
    counts: Integers

    def merge(self, other: Self) -> Self:
        hashes = np.concatenate([self.hashes, other.hashes])
        order = np.argsort(hashes, kind="stable")
        hashes, counts = hashes[order], np.concatenate([self.counts, other.counts])[order]
        starts = np.flatnonzero(np.diff(hashes, prepend=~hashes[:1]))
        return type(self)(hashes[starts[:MAX_HASHES]], np.add.reduceat(counts, starts)[:MAX_HASHES])


class CountRows(Measure[RowCounts], frozen=True):
    columns: tuple[str, ...]

    def reads(self) -> Collection[str]:
        return self.columns

    def scan(self, block: Block) -> RowCounts:
        hashes = hash_rows((block.cells(name).values for name in self.columns), block.rows)
        distinct, counts = np.unique(hashes, return_counts=True)
        return RowCounts(distinct[:MAX_HASHES], counts[:MAX_HASHES])


def repeated_rows(seen: RowCounts, rows: int, summaries: Iterable[Summary]) -> Iterator[Anomaly]:
    sampled = int(seen.counts.sum())
    repeats = round((sampled - len(seen.counts)) * rows / max(sampled, 1))
    if repeats and repeats > _MIN_TIMES_CHANCE * rows**2 / 2 * math.prod(map(_chance, summaries)):
        count = f"{'About ' * (sampled < rows)}{counted(repeats, 'row')}"
        message = f"{count} {'repeats' if repeats == 1 else 'repeat'} an earlier row exactly."
        yield Anomaly("repeated-rows", None, repeats, message)


def _chance(summary: Summary) -> float:
    """Return an upper bound on the chance that two rows agree in this column."""
    values, counts, error = summary.frequent
    if summary.is_varied and values.nbytes > _LONG_TEXT * len(values) > 0:
        return (summary.nulls / summary.rows) ** 2
    # No value has more rows than its count plus the sketch's error.
    pairs = float(np.square(counts + float(error)).sum()) + summary.nulls**2
    return min(1.0, (pairs + error * summary.filled) / summary.rows**2)
