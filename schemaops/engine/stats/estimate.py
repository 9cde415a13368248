"""A metric with its standard error, from influence functions, and its confidence interval."""

import math
from typing import NamedTuple, Self

import numpy as np

from schemaops.engine.stats.arrays import Floats

# A 95% interval reaches this many standard errors to each side.
Z_95 = 1.959963984540054
_ROUNDING = 1e-12


class Linearised(NamedTuple):
    """A metric with each row's influence: the first-order change that the row makes to it.

    Squared and summed, the influences give the variance of any smooth metric without resampling.
    """

    value: float
    influence: Floats
    # The effective sample size, such as the number of positives for recall.
    support: float

    @classmethod
    def mean(cls, values: Floats, weights: Floats) -> Self:
        total = weights.sum()
        value = (values * weights).sum() / total
        return cls(float(value), weights * (values - value) / total, effective_rows(weights))

    def estimate(self) -> "Estimate":
        return Estimate(self.value, math.sqrt(np.square(self.influence).sum()), self.support)


class Estimate(NamedTuple):
    value: float
    error: float
    support: float

    def interval(self, is_share: bool, z: float = Z_95) -> tuple[float, float]:
        """Return the confidence interval: Wilson's for proportions, or else the normal one."""
        value = self.value
        if not is_share:
            return value - z * self.error, value + z * self.error
        spread = max(value * (1 - value), 0)
        # The number of trials at which a plain proportion would have this error.
        rows = spread / self.error**2 if min(spread, self.error) > _ROUNDING else self.support
        if not rows:
            return 0.0, 1.0
        centre, scale = value + z * z / (2 * rows), 1 + z * z / rows
        half_width = z * math.sqrt(spread / rows + z * z / (4 * rows * rows))
        low, high = (centre - half_width) / scale, (centre + half_width) / scale
        return min(max(low, 0.0), value), max(min(high, 1.0), value)

    def shrunk(self) -> float:
        """Return the value shrunk towards zero, which lowers the error if it is often truly zero.

        This is the non-negative garrote: zero within one standard error, and little changed beyond
        three.
        """
        return self.value - self.error**2 / self.value if abs(self.value) > self.error else 0.0


def effective_rows(weights: Floats) -> float:
    squares = np.square(weights).sum()
    return float(weights.sum() ** 2 / squares) if squares else 0.0
