"""Copies of a row are one piece of evidence: retries, oversampling, a file written twice."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from schemaops.checks.skew.rows import Rows
from schemaops.checks.skew.signals import VALUE_KINDS, Signal, chi_squared_z, noise_variance
from schemaops.engine.stats.arrays import Integers, Mask
from schemaops.engine.stats.hashing import hash_rows, mix
from schemaops.engine.stats.tails import share_scores

Sizes = tuple[float, float]

# With more than this share of rows distinct, the copies make no difference.
_NEARLY_ALL = 0.99
# Expected chance twins of a row, below which equal rows are taken for copies.
_MOST_CHANCE = 0.01
# The commonest rows are left out: a default that fills whole rows is a fault, not a copy.
_MOST_DEFAULTS = 3
# A baseline worth less than this share of its rows lacks more values than they suggest.
_LEAST_FOR_NOVELTY = 0.95


def discount(signals: Iterable[Signal], sizes: Sizes, effective: Sizes) -> None:
    """Lower each z-score to what it would be with the `effective` sizes."""
    if effective == sizes:
        return
    before, after = effective
    inflation = noise_variance(effective) / noise_variance(sizes)
    for signal in (s for s in signals if s.counts_copies):
        signal.z /= inflation**0.5
        if signal.chi_squared:
            statistic, freedom = signal.chi_squared
            signal.z = chi_squared_z(statistic / inflation, freedom)
        elif signal.kind in (*VALUE_KINDS, "outlier"):
            # Near a share of 0, z does not go with the root of the rows.
            exact = share_scores(signal.after * after, after, signal.before * before, before)
            signal.z = min(signal.z, abs(float(exact)))
        elif signal.kind in ("novelty", "content:unseen words"):
            signal.z *= before >= _LEAST_FOR_NOVELTY * sizes[0]


def effective_sizes(rows: Rows | None, sizes: Sizes) -> Sizes:
    """How many independent rows each side amounts to, by Kish's design effect."""
    if not rows:
        return sizes
    columns, hashes = [], np.zeros(len(rows.table), np.uint64)
    # Flat columns go first. They are cheaper, and a few usually tell all rows apart.
    for number, name in enumerate(sorted(rows.types, key=lambda name: not rows.has_flat(name)), 1):
        columns.append(_codes(rows, name))
        hashes = mix(hashes) + columns[-1].astype(np.uint64)
        if number.bit_count() == 1 or number == len(rows.types):
            distinct, codes = np.unique(hashes, return_inverse=True)
            if len(distinct) > _NEARLY_ALL * len(codes):
                return sizes
    before, after = (np.bincount(codes[side], minlength=len(distinct)) for side in rows.sides)
    return (
        sizes[0] / _design_effect(before, after, _chance_twins(columns, rows.is_before)),
        sizes[1] / _design_effect(after, before, _chance_twins(columns, rows.is_after)),
    )


def _codes(rows: Rows, name: str) -> NDArray[Any]:
    if rows.has_flat(name):
        return rows.levels(name).codes
    return np.unique(hash_rows([rows.values(name)], len(rows.table)), return_inverse=True)[1]


def _chance_twins(columns: list[NDArray[Any]], side: Mask) -> float:
    """How many rows would equal a given one if the columns were independent."""
    size = int(side.sum())
    matches = (float(np.square(np.bincount(codes[side]) / size).sum()) for codes in columns)
    return size * math.prod(matches)


def _design_effect(ours: Integers, theirs: Integers, chance_twins: float) -> float:
    """`ours` and `theirs` count each different row on the two sides."""
    # A row that both sides hold may simply be a common one.
    counts = np.sort(np.where(theirs, 1, ours)[ours > 0])[:-_MOST_DEFAULTS]
    if chance_twins > _MOST_CHANCE or not len(counts):
        return 1.0
    return float(np.square(counts).sum() / counts.sum())
