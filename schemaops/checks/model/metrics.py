"""The metrics by name, and how each is derived from outcomes."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from schemaops.checks.model.outcomes import Outcomes, filled, probability_of
from schemaops.engine.stats import classification, regression
from schemaops.engine.stats.arrays import Floats
from schemaops.engine.stats.estimate import Derived, Estimate
from schemaops.engine.stats.ranking import Ranking

# What the name of a tracked column's metric starts with.
TRACKED = "mean."
_CURVES = {"roc_auc": classification.roc_auc, "pr_auc": classification.pr_auc}
_REGRESSION = {"mae": regression.mae, "rmse": regression.rmse, "r2": regression.r2}
_RANKING = {"ndcg": Ranking.ndcg, "map": Ranking.map, "mrr": Ranking.mrr}


class Metric(NamedTuple):
    name: str
    # 1 if more is better, -1 if less is.
    sign: int = 1

    @classmethod
    def named(cls, name: str) -> Self:
        is_loss = name.startswith(("false_positive_rate", "log_loss", "mae", "rmse"))
        return cls(name, -1 if is_loss else 1)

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

    def size_of(self, change: float, usual: float) -> float:
        """Put a change on the scale of the settings: a share of `usual` where there is a unit."""
        if not self.has_unit:
            return float(change)
        return float(change / abs(usual) if usual else np.sign(change))

    def of(self, outcomes: Outcomes) -> Estimate | None:
        derived = self.derive(outcomes)
        return derived.estimate() if derived else None

    def derive(self, outcomes: Outcomes) -> Derived | None:
        """Use the rows that have what it needs. None where the metric is not defined."""
        if self.is_tracked:
            output = actual = outcomes.tracked.get(self.name.removeprefix(TRACKED))
        else:
            output = outcomes.score if self.uses_scores else outcomes.prediction
            actual = outcomes.label
        if actual is None or output is None:
            return None
        usable = filled(outcomes.weight, actual, output)
        if not usable.all():
            return self.derive(outcomes.take(usable))
        if not outcomes.weight.any():
            return None
        with np.errstate(over="ignore", invalid="ignore"):
            derived = self._derive(outcomes, output)
        return derived if derived and math.isfinite(derived.value) else None

    def _derive(self, outcomes: Outcomes, output: Floats) -> Derived | None:
        name, label, weight = self.name, outcomes.label, outcomes.weight
        if self.is_tracked:
            return Derived.mean(output, weight)
        if name in _REGRESSION:
            return _REGRESSION[name](label, output, weight)
        if outcomes.query is not None:
            return _RANKING[name](Ranking(outcomes.query, label, output, weight, outcomes.top_k))
        if name == "accuracy":
            return Derived.mean((label == output).astype(float), weight)
        actual = label.astype(np.int64)
        if name == "log_loss":
            if not outcomes.scores_are_probabilities:
                return None
            return Derived.mean(classification.log_losses(probability_of(actual, output)), weight)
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


def estimates(metrics: Iterable[Metric], outcomes: Outcomes) -> dict[Metric, Estimate]:
    return {metric: found for metric in metrics if (found := metric.of(outcomes))}
