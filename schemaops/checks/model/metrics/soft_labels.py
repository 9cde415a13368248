"""Metrics against soft labels: a probability for each label that a row may have."""

from typing import NamedTuple, Self

import numpy as np

from schemaops.checks.model.metrics.definitions import Metric, Outcomes
from schemaops.engine.stats.arrays import Floats
from schemaops.engine.stats.estimate import Linearised

# How many sampled labels approximate each row's label distribution.
DRAWS = 8
# Its multiples, modulo 1, are spread more evenly than those of any other number.
_GOLDEN_RATIO = 0.6180339887498949


class SoftLabels(NamedTuple):
    """Possible labels for each row and their probabilities, both shaped (possibilities, rows)."""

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
        """Build soft labels from one score column per class, sampling if there are many classes."""
        # The addend keeps a row of zeros from being divided by zero.
        probabilities = (scores + 1e-12) / (scores + 1e-12).sum(1, keepdims=True)
        rows, classes = probabilities.shape
        if classes <= DRAWS:
            return cls(np.repeat(np.arange(float(classes))[:, None], rows, 1), probabilities.T)
        boundaries = probabilities.cumsum(1)[:, :-1]
        drawn = [(boundaries < level[:, None]).sum(1) for level in quantile_levels(rows)]
        return cls.drawn(np.array(drawn, float))

    def linearise(self, metric: Metric, outcomes: Outcomes) -> Linearised | None:
        """Compute the metric with each row repeated per possible label, weighted by probability."""
        copies = outcomes.take(np.tile(np.arange(outcomes.rows), len(self.labels)))
        weight = copies.weight * self.probabilities.ravel()
        linearised = metric.linearise(copies._replace(label=self.labels.ravel(), weight=weight))
        if linearised is None:
            return None
        influence = linearised.influence.reshape(self.labels.shape).sum(0)
        return Linearised(linearised.value, influence, min(linearised.support, outcomes.rows))


def quantile_levels(rows: int) -> Floats:
    """Return `DRAWS` evenly spaced quantile levels per row, offset differently in each row."""
    offsets = (np.arange(1, rows + 1) * _GOLDEN_RATIO) % 1
    return (np.arange(DRAWS)[:, None] + offsets) / DRAWS
