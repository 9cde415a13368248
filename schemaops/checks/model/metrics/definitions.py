"""Define `Outcomes` (encoded labels and predictions) and the metrics computed from them."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from schemaops.engine.stats import classification, regression
from schemaops.engine.stats.arrays import Floats, Integers, Mask
from schemaops.engine.stats.estimate import Estimate, Linearised
from schemaops.engine.stats.ranking import Ranking

# What the name of a tracked column's metric starts with.
TRACKED = "mean."
_CURVES = {"roc_auc": classification.roc_auc, "pr_auc": classification.pr_auc}
_REGRESSION = {"mae": regression.mae, "rmse": regression.rmse, "r2": regression.r2}
_RANKING = {"ndcg": Ranking.ndcg, "map": Ranking.map, "mrr": Ranking.mrr}


class Outcomes(NamedTuple):
    """Per-row labels, predictions, scores and weights. NaN is missing; classes count from 0."""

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
        return bool(finite(self.label).any())

    @property
    def predicted(self) -> Floats:
        """The predictions as a non-optional array, for callers that know that they exist."""
        return np.asarray(self.prediction)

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

    def concatenate(self, other: Self) -> "Outcomes":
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

    def has_outputs(self) -> Mask:
        """Return a mask of the rows that have a weight and all of the model's outputs."""
        outputs = [output for output in (self.prediction, self.score) if output is not None]
        return finite(self.weight, *outputs)

    def is_complete(self) -> Mask:
        """Return a mask of the rows that have a label and all of the model's outputs."""
        return self.has_outputs() & finite(self.label)

    def complete(self) -> Self:
        return self.take(self.is_complete())


def finite(*columns: Floats) -> Mask:
    """Return a mask of the rows that are finite in every column."""
    rows = np.ones(len(columns[0]), bool)
    for values in columns:
        rows &= np.isfinite(values) if values.ndim == 1 else np.isfinite(values).all(1)
    return rows


class Metric(NamedTuple):
    name: str
    # 1 if more is better, -1 if less is.
    sign: int = 1

    @classmethod
    def named(cls, name: str) -> Self:
        is_loss = name.startswith(("false_positive_rate", "log_loss", "mae", "rmse"))
        return cls(name, -1 if is_loss else 1)

    @property
    def key(self) -> str:
        """The metric's key in the schema, under `metrics` or `track`."""
        return self.name.removeprefix(TRACKED)

    @property
    def is_tracked(self) -> bool:
        return self.name.startswith(TRACKED)

    @property
    def has_unit(self) -> bool:
        return self.is_tracked or self.name in ("mae", "rmse")

    @property
    def is_share(self) -> bool:
        return not self.has_unit and self.name not in ("log_loss", "r2")

    @property
    def uses_scores(self) -> bool:
        return self.name.startswith((*_CURVES, "log_loss", *_RANKING)) and not self.is_tracked

    def effect_size(self, change: float, usual: float) -> float:
        """Return a change relative to `usual` if the metric has a unit, and otherwise as is."""
        if not self.has_unit:
            return float(change)
        return float(change / abs(usual) if usual else np.sign(change))

    def interval(self, estimate: Estimate) -> tuple[float, float]:
        """The 95% confidence interval, cut to the values that the metric can take."""
        low, high = estimate.interval(self.is_share)
        is_loss = self.sign < 0 and not self.is_tracked
        return max(low, 0.0) if is_loss else low, min(high, 1.0) if self.name == "r2" else high

    def estimate(self, outcomes: Outcomes) -> Estimate | None:
        linearised = self.linearise(outcomes)
        return linearised.estimate() if linearised else None

    def linearise(self, outcomes: Outcomes) -> Linearised | None:
        """Return the metric's value and per-row influence values, or None if it is undefined."""
        if self.is_tracked:
            output = actual = outcomes.tracked.get(self.key)
        else:
            output = outcomes.score if self.uses_scores else outcomes.prediction
            actual = outcomes.label
        if actual is None or output is None:
            return None
        usable = finite(outcomes.weight, actual, output)
        if not usable.all():
            return self.linearise(outcomes.take(usable))
        if not outcomes.weight.any():
            return None
        with np.errstate(over="ignore", invalid="ignore"):
            linearised = self._linearise(outcomes, output)
        return linearised if linearised and math.isfinite(linearised.value) else None

    def _linearise(self, outcomes: Outcomes, output: Floats) -> Linearised | None:
        name, label, weight = self.name, outcomes.label, outcomes.weight
        if self.is_tracked:
            return Linearised.mean(output, weight)
        if name in _REGRESSION:
            return _REGRESSION[name](label, output, weight)
        if outcomes.query is not None:
            return _RANKING[name](Ranking(outcomes.query, label, output, weight, outcomes.top_k))
        if name == "accuracy":
            return Linearised.mean((label == output).astype(float), weight)
        actual = label.astype(np.int64)
        if name == "log_loss":
            if not outcomes.scores_are_probabilities:
                return None
            return Linearised.mean(classification.log_losses(actual, output), weight)
        stem, _, average = name.rpartition("_")
        if average not in ("macro", "weighted"):
            stem, average = name, ""
        if stem in classification.RATIOS:
            return classification.ratio(stem, average, actual, output.astype(np.int64), weight)
        # With two classes, each has the same area under its ROC curve.
        if not average or (stem == "roc_auc" and output.ndim == 1):
            return _CURVES[stem](actual == 1, output, weight)
        by_class = output if output.ndim == 2 else np.column_stack([-output, output])
        return classification.one_against_rest(_CURVES[stem], average, actual, by_class, weight)


def estimate_all(metrics: Iterable[Metric], outcomes: Outcomes) -> dict[Metric, Estimate]:
    return {metric: found for metric in metrics if (found := metric.estimate(outcomes))}
