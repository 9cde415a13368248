"""Sums over all rows, which give most metrics exactly when only a sample is in memory."""

import math
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from schemaops.checks.model.metrics.definitions import TRACKED, Metric, Outcomes, finite
from schemaops.checks.model.predictions.classes import Encoder
from schemaops.data.readers.block import Block
from schemaops.engine.measures import Measure
from schemaops.engine.stats.arrays import Floats
from schemaops.engine.stats.classification import log_losses


class Confusion(NamedTuple):
    """A sparse confusion matrix: the row count and total weight of each non-empty cell."""

    actual: Floats
    predicted: Floats
    rows: Floats
    weight: Floats

    @classmethod
    def of(cls, actual: Floats, predicted: Floats, rows: Floats, weight: Floats) -> Self:
        classes = predicted.max(initial=0) + 1
        cells = actual * classes + predicted
        distinct = np.unique(cells)
        cell = distinct.searchsorted(cells)
        sums = (np.bincount(cell, values).astype(float) for values in (rows, weight))
        return cls(distinct // classes, distinct % classes, *sums)

    def merge(self, other: Self) -> Self:
        return self.of(*map(np.concatenate, zip(self, other, strict=True)))


class Totals(NamedTuple):
    # Labelled rows that lack a prediction, a score or a weight.
    incomplete_rows: int
    confusion: Confusion | None
    # For each quantity of `_row_terms`: its weighted sum, and the sum of the weights.
    sums: dict[str, Floats]

    @classmethod
    def of(cls, outcomes: Outcomes, classifies: bool, label_centre: float = 0.0) -> Self:
        """Sum the outcomes. Labels are centred on `label_centre` to keep R² numerically stable."""
        weight, label, prediction = outcomes.weight, outcomes.label, outcomes.prediction
        confusion, sums = None, {}
        if classifies and prediction is not None:
            used = finite(weight, label, prediction)
            confusion = Confusion.of(
                label[used], prediction[used], np.ones(used.sum()), weight[used]
            )
        with np.errstate(over="ignore", invalid="ignore"):
            for name, terms in _row_terms(outcomes, classifies, label_centre).items():
                used = finite(weight) & ~np.isnan(terms)
                sums[name] = np.array([(terms[used] * weight[used]).sum(), weight[used].sum()])
        return cls(int((finite(label) & ~outcomes.has_outputs()).sum()), confusion, sums)

    def merge(self, other: Self) -> Self:
        return type(self)(
            self.incomplete_rows + other.incomplete_rows,
            self.confusion and other.confusion and self.confusion.merge(other.confusion),
            {name: sums + other.sums[name] for name, sums in self.sums.items()},
        )

    def value(self, metric: Metric) -> float | None:
        """Return the metric's exact value, or None if sums cannot give it (as for ROC AUC)."""
        means = {name: float(sum_ / weight) for name, (sum_, weight) in self.sums.items() if weight}
        if "mse" in means:
            means["rmse"] = math.sqrt(means["mse"])
            if (variance := means["squared_offset"] - means["offset"] ** 2) > 0:
                means["r2"] = 1 - means["mse"] / variance
        cells = self.confusion
        if cells and (found := metric.estimate(Outcomes(cells.weight, *cells[:2]))):
            return found.value
        return means.get(metric.name)


def _row_terms(outcomes: Outcomes, classifies: bool, label_centre: float) -> dict[str, Floats]:
    """Return the per-row terms, such as squared error, whose means give metrics; NaN if missing."""
    terms = {TRACKED + name: np.where(finite(v), v, np.nan) for name, v in outcomes.tracked.items()}
    label, prediction, score = outcomes.label, outcomes.prediction, outcomes.score
    if score is not None and outcomes.scores_are_probabilities:
        used = finite(label, score)
        terms["log_loss"] = np.where(used, log_losses(np.where(used, label, 0), score), np.nan)
    if prediction is not None and not classifies:
        label = np.where(finite(label, prediction), label, np.nan)
        error, offset = label - prediction, label - label_centre
        terms |= {"mae": np.abs(error), "mse": error**2}
        terms |= {"offset": offset, "squared_offset": offset**2}
    return terms


class SumRows(Measure[Totals], frozen=True):
    columns: tuple[str, ...]
    encoder: Encoder
    scores_are_probabilities: bool
    label_centre: float

    def reads(self) -> tuple[str, ...]:
        return self.columns

    def scan(self, block: Block) -> Totals:
        table = pa.table({name: block.column(name) for name in self.columns})
        outcomes = self.encoder.encode(table, self.scores_are_probabilities)
        return Totals.of(outcomes, self.encoder.roles.classifies, self.label_centre)
