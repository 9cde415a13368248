"""Metrics against soft labels: a probability for each label that a row may have."""

from typing import NamedTuple, Self

import numpy as np

from schemaops.checks.model.metrics.definitions import Metric, Outcomes
from schemaops.engine.stats.arrays import Floats
from schemaops.engine.stats.estimate import Linearised

# How many labels stand in for a row's whole distribution.
DRAWS = 8
# Its multiples, modulo 1, are spread more evenly than those of any other number.
_GOLDEN_RATIO = 0.6180339887498949


class SoftLabels(NamedTuple):
    """A few possible labels for each row, and the probability of each: (possibilities, rows)."""

    labels: Floats
    probabilities: Floats

    @classmethod
    def binary(cls, probability: Floats) -> Self:
        return cls(
            np.repeat([[0.0], [1.0]], len(probability), 1), np.array([1 - probability, probability])
        )

    @classmethod
    def drawn(cls, labels: Floats) -> Self:
        return cls(labels, np.full(labels.shape, 1 / len(labels)))

    @classmethod
    def of(cls, scores: Floats) -> Self:
        """`scores` has a column for each class. Of many classes, a few are drawn."""
        # The addend keeps a row of zeros from being divided by zero.
        probabilities = (scores + 1e-12) / (scores + 1e-12).sum(1, keepdims=True)
        rows, classes = probabilities.shape
        if classes <= DRAWS:
            return cls(np.repeat(np.arange(float(classes))[:, None], rows, 1), probabilities.T)
        boundaries = probabilities.cumsum(1)[:, :-1]
        drawn = [(boundaries < level[:, None]).sum(1) for level in quantile_levels(rows)]
        return cls.drawn(np.array(drawn, float))

    def linearise(self, metric: Metric, outcomes: Outcomes) -> Linearised | None:
        """Count each row once for each possible label, weighted by its probability."""
        copies = outcomes.take(np.tile(np.arange(outcomes.rows), len(self.labels)))
        weight = copies.weight * self.probabilities.ravel()
        linearised = metric.linearise(copies._replace(label=self.labels.ravel(), weight=weight))
        if linearised is None:
            return None
        influence = linearised.influence.reshape(self.labels.shape).sum(0)
        return Linearised(linearised.value, influence, min(linearised.support, outcomes.rows))


def quantile_levels(rows: int) -> Floats:
    """Evenly spaced levels for each row, staggered so that together they fill 0 to 1."""
    offsets = (np.arange(1, rows + 1) * _GOLDEN_RATIO) % 1
    return (np.arange(DRAWS)[:, None] + offsets) / DRAWS
