"""Do scores keep their promises, and what do they really promise?"""

import math
from typing import NamedTuple, Self

import numpy as np

from schemaops.engine.stats.arrays import Floats, Integers

_ERROR_BINS = 10
_CURVE_BINS = 500


class Miscalibration(NamedTuple):
    # The expected calibration error, over bins of equal size.
    error: float
    # The mean and deviation of what chance alone would give to scores that were true.
    noise: float
    noise_deviation: float


def _bins(scores: Floats, count: int) -> Integers:
    """Number bins of about equal size from 0, keeping equal scores together."""
    edges = np.quantile(scores, np.arange(1, count) / count, method="lower")
    codes = edges.searchsorted(scores)
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]


def miscalibration(chances: Floats, happened: Floats, weights: Floats) -> Miscalibration:
    bins, shares = _bins(chances, _ERROR_BINS), weights / weights.sum()
    gaps = np.bincount(bins, shares * (chances - happened))
    variances = np.bincount(bins, np.square(shares) * chances * (1 - chances))
    # By chance, each bin's absolute gap is half-normal.
    return Miscalibration(
        float(np.abs(gaps).sum()),
        float(np.sqrt(2 / math.pi * variances).sum()),
        math.sqrt((1 - 2 / math.pi) * variances.sum()),
    )


class Calibration(NamedTuple):
    """An isotonic map from a score to the rate at which such rows were positive."""

    scores: Floats
    rates: Floats

    @classmethod
    def fit(cls, scores: Floats, happened: Floats, weights: Floats) -> Self:
        bins = _bins(scores, _CURVE_BINS)
        sums = np.array([np.bincount(bins, weights * values) for values in (1, scores, happened)])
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
