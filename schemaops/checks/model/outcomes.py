"""A model's outputs beside what really happened, as numbers."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from schemaops.engine.stats.arrays import Floats, Integers, Mask


class Outcomes(NamedTuple):
    """Row by row. NaN is missing, and classes are numbered from 0."""

    weight: Floats
    label: Floats
    prediction: Floats | None = None
    # The positive class's score or, for a multiclass task, a column for each class.
    score: Floats | None = None
    query: Integers | None = None
    tracked: dict[str, Floats] = {}
    scores_are_probabilities: bool = False
    top_k: int | None = None

    @property
    def rows(self) -> int:
        return len(self.weight)

    @property
    def has_labels(self) -> bool:
        return bool(filled(self.label).any())

    def take(self, rows: Integers | Mask) -> Self:
        def taken(values: NDArray[Any] | None) -> Any:
            return None if values is None else values[rows]

        return self._replace(
            weight=self.weight[rows],
            label=self.label[rows],
            prediction=taken(self.prediction),
            score=taken(self.score),
            query=taken(self.query),
            tracked={name: values[rows] for name, values in self.tracked.items()},
        )

    def followed_by(self, other: Self) -> "Outcomes":
        """Put two sets of rows together, keeping the outputs that both have."""

        def joined(ours: Floats | None, theirs: Floats | None) -> Floats | None:
            return None if ours is None or theirs is None else np.concatenate([ours, theirs])

        return Outcomes(
            np.concatenate([self.weight, other.weight]),
            np.concatenate([self.label, other.label]),
            joined(self.prediction, other.prediction),
            joined(self.score, other.score),
            scores_are_probabilities=self.scores_are_probabilities
            and other.scores_are_probabilities,
        )

    def answered(self) -> Mask:
        """The rows that have each of the model's outputs."""
        outputs = [output for output in (self.prediction, self.score) if output is not None]
        return filled(self.weight, *outputs)

    def judgeable(self) -> Mask:
        """The rows that have a label too."""
        return self.answered() & filled(self.label)


def probability_of(classes: Integers, score: Floats) -> Floats:
    """Return the probability that the model gave to each row's class."""
    if score.ndim == 1:
        return np.where(classes == 1, score, 1 - score)
    return score[np.arange(len(classes)), classes]


def filled(*columns: Floats) -> Mask:
    """Return the rows that are finite in all of the columns."""
    rows = np.ones(len(columns[0]), bool)
    for values in columns:
        rows &= np.isfinite(values) if values.ndim == 1 else np.isfinite(values).all(1)
    return rows
