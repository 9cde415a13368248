"""Metrics against labels that are only known as chances."""

from typing import NamedTuple, Self

import numpy as np

from schemaops.checks.model.metrics import Metric
from schemaops.checks.model.outcomes import Outcomes
from schemaops.engine.stats.arrays import Floats
from schemaops.engine.stats.estimate import Derived

# How many labels stand in for a row's whole distribution.
DRAWS = 8
# Its multiples, modulo 1, are spread more evenly than those of any other number.
_GOLDEN_RATIO = 0.6180339887498949


class FractionalLabels(NamedTuple):
    """A few possible labels for each row, and the chance of each: (possibilities, rows)."""

    labels: Floats
    chances: Floats

    @classmethod
    def binary(cls, chance: Floats) -> Self:
        return cls(np.repeat([[0.0], [1.0]], len(chance), 1), np.array([1 - chance, chance]))

    @classmethod
    def drawn(cls, labels: Floats) -> Self:
        return cls(labels, np.full(labels.shape, 1 / len(labels)))

    @classmethod
    def of_classes(cls, chances: Floats) -> Self:
        """`chances` has a column for each class. Many classes are stood in for by draws."""
        rows, classes = chances.shape
        if classes <= DRAWS:
            return cls(np.repeat(np.arange(float(classes))[:, None], rows, 1), chances.T)
        boundaries = chances.cumsum(1)[:, :-1]
        drawn = [(boundaries < level[:, None]).sum(1) for level in staggered_levels(rows)]
        return cls.drawn(np.array(drawn, float))

    def derive(self, metric: Metric, outcomes: Outcomes) -> Derived | None:
        """Count each row once for each possible label, weighted by its chance."""
        copies = outcomes.take(np.tile(np.arange(outcomes.rows), len(self.labels)))
        weight = copies.weight * self.chances.ravel()
        derived = metric.derive(copies._replace(label=self.labels.ravel(), weight=weight))
        if derived is None:
            return None
        influence = derived.influence.reshape(self.labels.shape).sum(0)
        return Derived(derived.value, influence, min(derived.support, outcomes.rows))


def staggered_levels(rows: int) -> Floats:
    """Evenly spaced levels for each row, staggered so that together they fill 0 to 1."""
    offsets = (np.arange(1, rows + 1) * _GOLDEN_RATIO) % 1
    return (np.arange(DRAWS)[:, None] + offsets) / DRAWS
