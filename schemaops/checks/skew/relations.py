"""Changes in how two numbers go together, which neither shows alone."""

from collections.abc import Iterator, Sequence

import numpy as np

from schemaops.checks.skew.rows import Rows
from schemaops.checks.skew.signals import FEWEST_ROWS, NOTABLE_Z, RowScores, Signal
from schemaops.engine.stats.arrays import Floats, Mask

# In Fisher's z: from 0 to 0.15, from 0.8 to 0.74, from 0.99 to 0.986.
_LEAST_EFFECT = 0.15
_LEAST_CHANGE = 0.03
# Pairs grow with the square of the columns, so a wide table is taken in runs of this many.
_MOST_TOGETHER = 500
# Enough to tell which column is to blame, even where every pair changed.
_MOST_PARTNERS = 5


def relation_signals(rows: Rows, names: Sequence[str]) -> Iterator[Signal]:
    for start in range(0, len(names), _MOST_TOGETHER):
        yield from _among(rows, names[start : start + _MOST_TOGETHER])


def _among(rows: Rows, names: Sequence[str]) -> Iterator[Signal]:
    """Compare the mean squared distance between two columns' ranks, which is Spearman's rho.

    Unlike a product of ranks, it hardly varies where the two agree closely, so a few rows that
    break a tight relation stand out.
    """
    names = [name for name in names if _varies_enough(rows, name)]
    if len(names) < 2:
        return
    ranks = np.column_stack([_standard_ranks(rows, name) for name in names])
    sides = ranks[rows.is_before], ranks[rows.is_after]
    products = [side.T @ side / len(side) for side in sides]
    sign = np.where(products[0] * rows.sizes[0] + products[1] * rows.sizes[1] < 0, -1, 1)
    (old, old_square), (new, new_square) = (
        _distance_moments(side, product, sign)
        for side, product in zip(sides, products, strict=True)
    )
    n, m = rows.sizes
    pooled = (n * old_square + m * new_square) / (n + m) - ((n * old + m * new) / (n + m)) ** 2
    # Distances are skewed, so either estimate of the noise alone would fail in one direction.
    noise = np.maximum(
        pooled * (1 / n + 1 / m), (old_square - old**2) / n + (new_square - new**2) / m
    )
    z = np.abs(new - old) / np.sqrt(np.maximum(noise, 1e-12))
    before, after = (_correlations(side, p) for side, p in zip(sides, products, strict=True))
    # Short of 1, where Fisher's z is infinite.
    effect = np.abs(np.arctanh(0.999 * after) - np.arctanh(0.999 * before))
    real = (z > NOTABLE_Z) & (effect >= _LEAST_EFFECT) & (np.abs(after - before) >= _LEAST_CHANGE)
    for i, j in zip(*np.nonzero(np.triu(_strongest_pairs(z, real), 1)), strict=True):
        # Rounded, since the order in which a matrix product adds depends on the machine.
        score, size, was, now = (round(float(x[i, j]), 6) for x in (z, effect, before, after))
        signal = Signal(names[i], "relation", score, len(names) / 2, size, was, now)
        signal.others, signal.row_scores = (names[j],), _distance(names[i], names[j], sign[i, j])
        yield signal


def _strongest_pairs(z: Floats, real: Mask) -> Mask:
    """Keep the pairs that are among the strongest of either column."""
    scores = np.where(real, z.round(6), 0)
    least = np.sort(scores)[:, -_MOST_PARTNERS:][:, 0]
    kept: Mask = real & (scores >= np.minimum.outer(least, least))
    return kept


def _varies_enough(rows: Rows, name: str) -> bool:
    """Where nearly all rows tie, a mean of ranks is far from normal."""
    counts = rows.levels(name).counts[:-1]
    untied_share = (counts.sum() - counts.max(initial=0)) / len(rows.table)
    return bool(untied_share * min(rows.sizes) >= FEWEST_ROWS)


def _standard_ranks(rows: Rows, name: str) -> Floats:
    ranks = rows.ranks(name) - 0.5
    ranks[np.isnan(ranks)] = 0
    standard: Floats = ranks / ranks.std()
    return standard


def _distance(name: str, other: str, sign: int) -> RowScores:
    return lambda rows: (_standard_ranks(rows, name) - sign * _standard_ranks(rows, other)) ** 2


def _distance_moments(ranks: Floats, product: Floats, sign: Floats) -> tuple[Floats, Floats]:
    """For each pair, the means of (a - b)² and (a - b)⁴, with b negated where `sign` says."""
    squares = ranks * ranks
    cubed, both = ((squares * ranks).T @ ranks / len(ranks), squares.T @ squares / len(ranks))
    second, fourth = np.diag(product), np.diag(both)
    return (
        second[:, None] + second - 2 * sign * product,
        fourth[:, None] + fourth - 4 * sign * (cubed + cubed.T) + 6 * both,
    )


def _correlations(ranks: Floats, product: Floats) -> Floats:
    means = ranks.mean(0)
    covariance = product - np.outer(means, means)
    deviations = np.sqrt(np.maximum(np.diag(covariance), 1e-12))
    correlations: Floats = np.clip(covariance / np.outer(deviations, deviations), -1, 1)
    return correlations
