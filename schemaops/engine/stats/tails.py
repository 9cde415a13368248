"""Tail probabilities (p-values) and critical values for statistical tests."""

import math
from statistics import NormalDist

import numpy as np

from schemaops.engine.stats.arrays import Floats, Integers

_MAX_TERMS = 100_000
# Stands for an empty cell, whose logarithm is needed.
_TINY = 1e-12

Quantity = float | Floats | Integers


def normal_threshold(tail: float) -> float:
    """Return the z for which P(Z > z) equals `tail`, for a standard normal Z."""
    return -NormalDist().inv_cdf(min(max(tail, 1e-300), 1 - 1e-16))


def chi_squared_tail(statistic: float, freedom: float) -> float:
    """P(X > statistic) for a chi-squared X."""
    shape, x = freedom / 2, statistic / 2
    if x <= 0 or shape <= 0:
        return 1.0
    if x > shape + 1:
        # Legendre's continued fraction for the upper incomplete gamma function, from the bottom.
        fraction = 0.0
        for k in range(100 + int(4 * math.sqrt(shape)), 0, -1):
            fraction = k * (shape - k) / (x + 2 * k + 1 - shape + fraction)
        return math.exp(shape * math.log(x) - x - math.lgamma(shape)) / (x + 1 - shape + fraction)
    terms = np.cumprod(x / (shape + np.arange(1, 100 + 10 * math.sqrt(shape))))
    return 1 - math.exp(shape * math.log(x) - x - math.lgamma(shape + 1)) * float(1 + terms.sum())


def fisher_tail(hits: int, rows: int, other_hits: int, other_rows: int) -> float:
    """Return the p-value of Fisher's one-sided exact test that the first proportion is greater."""
    total = hits + other_hits
    if not hits or other_hits == other_rows:
        return 1.0
    if hits * other_rows <= other_hits * rows:
        return 1 - fisher_tail(other_hits + 1, other_rows, hits - 1, rows)
    first = _log_choose(rows, hits) + _log_choose(other_rows, other_hits)
    first -= _log_choose(rows + other_rows, total)
    k = np.arange(hits, min(rows, total, hits + _MAX_TERMS), dtype=np.float64)
    ratios = (rows - k) * (total - k) / ((k + 1) * (other_rows - total + k + 1))
    return math.exp(first) * float(1 + np.cumprod(ratios).sum())


def share_scores(
    hits: Quantity, rows: Quantity, other_hits: Quantity, other_rows: Quantity
) -> Floats:
    """Return z-scores comparing pairs of proportions, positive where the first is greater.

    The signed root of the likelihood ratio, corrected for continuity: unlike the usual z-test it
    stays close to Fisher's exact test far out in the tails and for counts near zero.
    """
    total = np.maximum(np.add(rows, other_rows, dtype=np.float64), 1)
    share = np.add(hits, other_hits) / total
    # The four cells of the two-by-two table, if both groups had the same share.
    expected = np.array([size * s for size in (rows, other_rows) for s in (share, 1 - share)])
    excess = hits - expected[0]
    excess = np.sign(excess) * np.maximum(np.abs(excess) - 0.5, 0)
    seen = np.maximum(expected + np.array([excess, -excess, -excess, excess]), _TINY)
    log_ratio = (seen * np.log(seen / np.maximum(expected, _TINY))).sum(0)
    scores: Floats = np.sign(excess) * np.sqrt(2 * np.maximum(log_ratio, 0))
    return scores


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
