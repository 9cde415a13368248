"""The expected calibration error of scores, and their calibration by isotonic regression."""

import math
from typing import NamedTuple, Self

import numpy as np

from schemaops.engine.stats.arrays import Floats, Integers
from schemaops.engine.stats.ranks import quantile_bins

_ERROR_BINS = 10
_CURVE_BINS = 500


def _bins(scores: Floats, count: int) -> Integers:
    # Searching a few edges is much quicker than ranking every row.
    values, rows = np.unique(scores, return_counts=True)
    return values[:-1][np.diff(quantile_bins(rows, count)) > 0].searchsorted(scores)


def calibration_error(
    scores: Floats, labels: Floats, weights: Floats
) -> tuple[float, float, float]:
    """Return the expected calibration error, and its mean and SD under perfect calibration.

    It uses quantile bins. With a column of scores for each class, it is that of the top score.
    """
    if scores.ndim == 2:
        scores, labels = scores.max(1), (scores.argmax(1) == labels) * 1.0
    bins, shares = _bins(scores, _ERROR_BINS), weights / weights.sum()
    gaps = np.bincount(bins, shares * (scores - labels))
    variances = np.bincount(bins, np.square(shares) * scores * (1 - scores))
    # By chance, each bin's absolute gap is half-normal.
    mean = float(np.sqrt(2 / math.pi * variances).sum())
    return float(np.abs(gaps).sum()), mean, math.sqrt((1 - 2 / math.pi) * variances.sum())


class Calibration(NamedTuple):
    """An isotonic regression from predicted score to observed positive rate."""

    scores: Floats
    rates: Floats

    @classmethod
    def fit(cls, scores: Floats, labels: Floats, weights: Floats) -> Self:
        bins = _bins(scores, _CURVE_BINS)
        sums = np.array([np.bincount(bins, weights * values) for values in (1, scores, labels)])
        bin_weights, score_sums, bin_positives = sums[:, sums[0] > 0]
        # Pool adjacent violators until the rates rise. A pool is (bins, weight, positives).
        pools: list[tuple[int, float, float]] = []
        for weight, positives in zip(bin_weights.tolist(), bin_positives.tolist(), strict=True):
            size = 1
            while pools and pools[-1][2] * weight >= positives * pools[-1][1]:
                last = pools.pop()
                size, weight, positives = size + last[0], weight + last[1], positives + last[2]
            pools.append((size, weight, positives))
        sizes, totals, hits = np.array(pools).T
        return cls(score_sums / bin_weights, np.repeat(hits / totals, sizes.astype(int)))

    def __call__(self, scores: Floats) -> Floats:
        rates: Floats = np.interp(scores, self.scores, self.rates)
        return rates
