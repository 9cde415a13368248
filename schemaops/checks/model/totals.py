"""Sums over rows that merge, which give most metrics exactly however many rows there are."""

import math
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from schemaops.checks.model.encoding import Encoding
from schemaops.checks.model.metrics import TRACKED, Metric
from schemaops.checks.model.outcomes import Outcomes, filled, probability_of
from schemaops.data.readers.block import Block
from schemaops.engine.measures import Measure
from schemaops.engine.stats.arrays import Floats, Integers
from schemaops.engine.stats.classification import log_losses

# A cell of the confusion matrix is numbered `actual * _CELL_BASE + predicted`.
_CELL_BASE = 2**31


class Confusion(NamedTuple):
    """The cells of the confusion matrix that have rows."""

    cells: Integers
    rows: Floats
    weight: Floats
    squared_weight: Floats

    @classmethod
    def of(cls, outcomes: Outcomes) -> Self | None:
        if outcomes.prediction is None:
            return None
        usable = filled(outcomes.weight, outcomes.label, outcomes.prediction)
        actual, predicted = outcomes.label[usable], outcomes.prediction[usable]
        cells = actual.astype(np.int64) * _CELL_BASE + predicted.astype(np.int64)
        weight = outcomes.weight[usable]
        return cls(cells, np.ones(len(cells)), weight, np.square(weight))._summed()

    def merge(self, other: Self) -> Self:
        return type(self)._make(map(np.concatenate, zip(self, other, strict=True)))._summed()

    def _summed(self) -> Self:
        cells, positions = np.unique(self.cells, return_inverse=True)
        return type(self)._make([cells, *(np.bincount(positions, values) for values in self[1:])])

    @property
    def actual(self) -> Integers:
        return self.cells // _CELL_BASE

    @property
    def predicted(self) -> Integers:
        return self.cells % _CELL_BASE


class Totals(NamedTuple):
    # Labelled rows that lack a prediction, a score or a weight.
    unanswered: int
    confusion: Confusion | None
    # For each quantity of `_row_terms`: its weighted sum, and the sum of the weights.
    sums: dict[str, Floats]

    @classmethod
    def of(cls, outcomes: Outcomes, classifies: bool, label_centre: float = 0.0) -> Self:
        """Labels are squared as distances from `label_centre`, which keeps R² precise."""
        unanswered = int((filled(outcomes.label) & ~outcomes.answered()).sum())
        sums = {}
        with np.errstate(over="ignore", invalid="ignore"):
            for name, terms in _row_terms(outcomes, classifies, label_centre).items():
                usable = filled(outcomes.weight) & ~np.isnan(terms)
                weight = outcomes.weight[usable]
                sums[name] = np.array([(terms[usable] * weight).sum(), weight.sum()])
        return cls(unanswered, Confusion.of(outcomes) if classifies else None, sums)

    def merge(self, other: Self) -> Self:
        return type(self)(
            self.unanswered + other.unanswered,
            self.confusion and other.confusion and self.confusion.merge(other.confusion),
            {name: sums + other.sums[name] for name, sums in self.sums.items()},
        )

    def value(self, metric: Metric) -> float | None:
        """None for a metric that no sums give, such as an area under a curve."""
        means = {name: float(sum_ / weight) for name, (sum_, weight) in self.sums.items() if weight}
        if metric.name in means:
            return means[metric.name]
        if metric.name == "rmse" and "mse" in means:
            return math.sqrt(means["mse"])
        if metric.name == "r2" and "mse" in means:
            variance = means["squared_offset"] - means["offset"] ** 2
            return 1 - means["mse"] / variance if variance > 0 else None
        if cells := self.confusion:
            actual, predicted = cells.actual.astype(float), cells.predicted.astype(float)
            one_row_a_cell = Outcomes(cells.weight, actual, predicted)
            if estimate := metric.of(one_row_a_cell):
                return estimate.value
        return None


def _row_terms(outcomes: Outcomes, classifies: bool, label_centre: float) -> dict[str, Floats]:
    """Return the quantities whose means make up metrics. A row without one has NaN."""
    terms = {
        TRACKED + name: np.where(filled(values), values, np.nan)
        for name, values in outcomes.tracked.items()
    }
    label, prediction, score = outcomes.label, outcomes.prediction, outcomes.score
    if score is not None and outcomes.scores_are_probabilities:
        usable = filled(label, score)
        losses = log_losses(probability_of(np.where(usable, label, 0).astype(np.int64), score))
        terms["log_loss"] = np.where(usable, losses, np.nan)
    if prediction is not None and not classifies:
        label = np.where(filled(label, prediction), label, np.nan)
        error, offset = label - prediction, label - label_centre
        terms |= {"mae": np.abs(error), "mse": error**2}
        terms |= {"offset": offset, "squared_offset": offset**2}
    return terms


class AddUp(Measure[Totals], frozen=True):
    columns: tuple[str, ...]
    encoding: Encoding
    scores_are_probabilities: bool
    label_centre: float

    def reads(self) -> tuple[str, ...]:
        return self.columns

    def scan(self, block: Block) -> Totals:
        table = pa.table({name: block.column(name) for name in self.columns})
        outcomes = self.encoding.outcomes(table, self.scores_are_probabilities)
        return Totals.of(outcomes, self.encoding.roles.classifies, self.label_centre)
