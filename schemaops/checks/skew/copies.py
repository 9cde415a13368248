"""Copies of a row are one piece of evidence: retries, oversampling, a file written twice."""

import math
from collections.abc import Iterable

import numpy as np

from schemaops.checks.skew.rows import Rows
from schemaops.checks.skew.signals import Signal, chi_squared_z
from schemaops.stats.arrays import Integers
from schemaops.stats.hashing import hash_rows, mix
from schemaops.stats.tails import share_scores

Sizes = tuple[float, float]

# Expected chance twins of a row, below which equal rows are taken for copies.
_MOST_CHANCE = 0.01
# The commonest rows are left out: a default that fills whole rows is a fault, not a copy.
_MOST_DEFAULTS = 3


def discount(signals: Iterable[Signal], sizes: Sizes, worth: Sizes) -> None:
    """Lower each z-score to what it would be with `worth` rows in place of `sizes`."""
    if worth == sizes:
        return
    n, m = worth
    noise = ((1 / n + 1 / m) / (1 / sizes[0] + 1 / sizes[1])) ** 0.5
    for signal in (s for s in signals if s.counts_copies):
        signal.z /= noise
        if signal.chi_squared:
            statistic, freedom = signal.chi_squared
            signal.z = chi_squared_z(statistic / noise**2, freedom)
        elif signal.kind in ("value", "unseen", "outlier"):
            # Near a share of 0, z does not go with the root of the rows.
            exact = share_scores(signal.after * m, m, signal.before * n, n)
            signal.z = min(signal.z, abs(float(exact)))
        elif signal.kind in ("novelty", "content:unseen words") and n < 0.95 * sizes[0]:
            # A baseline of copies lacks more values than its rows suggest.
            signal.z = 0


def independent_rows(rows: Rows | None, sizes: Sizes) -> Sizes:
    """How many independent rows each side amounts to, by Kish's design effect."""
    if not rows:
        return sizes
    columns = [_codes(rows, name) for name in rows.table.column_names]
    hashes = np.zeros(len(rows.table), np.uint64)
    for column in columns:
        hashes = mix(hashes) + column.astype(np.uint64)
    distinct, codes = np.unique(hashes, return_inverse=True)
    if len(distinct) > 0.99 * len(codes):
        return sizes
    before, after = (np.bincount(codes[side], minlength=len(distinct)) for side in rows.sides)
    return (
        sizes[0] / _copies(before, after, [column[rows.sides[0]] for column in columns]),
        sizes[1] / _copies(after, before, [column[rows.sides[1]] for column in columns]),
    )


def _codes(rows: Rows, name: str) -> Integers:
    if rows.has_flat(name):
        return rows.levels(name).codes
    return np.unique(hash_rows([rows.values(name)], len(rows.table)), return_inverse=True)[1]


def _copies(ours: Integers, theirs: Integers, columns: list[Integers]) -> float:
    """`ours` and `theirs` count each different row on the two sides."""
    size = int(ours.sum())
    chance = size * math.prod(float(np.square(np.bincount(c) / size).sum()) for c in columns)
    # A row that both sides hold may simply be a common one.
    counts = np.sort(np.where(theirs, 1, ours)[ours > 0])[:-_MOST_DEFAULTS]
    if chance > _MOST_CHANCE or not len(counts):
        return 1.0
    return float(np.square(counts).sum() / counts.sum())
