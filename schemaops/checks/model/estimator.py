"""Estimate a classifier's metrics without labels, taking calibrated scores as fractional ones."""

import numpy as np

from schemaops.checks.model.fractional import FractionalLabels
from schemaops.checks.model.metrics import Metric
from schemaops.checks.model.outcomes import Outcomes
from schemaops.checks.model.scored import subsample
from schemaops.engine.stats.arrays import Floats
from schemaops.engine.stats.calibration import Calibration
from schemaops.engine.stats.estimate import Estimate

# An estimate has no label noise, so this many rows of a chunk settle it.
MOST_ESTIMATED_ROWS = 50_000
LEAST_CALIBRATION_ROWS = 200
# Keeps a row whose scores are all zero from being divided by zero.
_TINY = 1e-12


class Estimator:
    def __init__(self, reference: Outcomes | None) -> None:
        # One for each score column; none without labelled reference rows.
        self._calibrations = _calibrations(reference) if reference else []

    @property
    def is_calibrated(self) -> bool:
        return bool(self._calibrations)

    def estimates(self, metrics: list[Metric], outcomes: Outcomes) -> dict[Metric, Estimate]:
        if outcomes.score is None or not (self.is_calibrated or outcomes.scores_are_probabilities):
            return {}
        rows = subsample(np.flatnonzero(outcomes.answered()), MOST_ESTIMATED_ROWS)
        if not len(rows):
            return {}
        labels, outcomes = self._labels(outcomes.score[rows]), outcomes.take(rows)
        derived = {metric: labels.derive(metric, outcomes) for metric in metrics}
        return {metric: found.estimate() for metric, found in derived.items() if found}

    def _labels(self, score: Floats) -> FractionalLabels:
        if score.ndim == 1:
            rates = self._calibrations[0](score) if self.is_calibrated else score
            return FractionalLabels.binary(rates)
        if self.is_calibrated:
            pairs = zip(self._calibrations, score.T, strict=True)
            score = np.column_stack([calibration(column) for calibration, column in pairs])
        score = score + _TINY
        return FractionalLabels.of_classes(score / score.sum(1, keepdims=True))


def _calibrations(reference: Outcomes) -> list[Calibration]:
    known = reference.take(reference.judgeable() & (reference.weight > 0))
    if known.score is None or known.rows < LEAST_CALIBRATION_ROWS:
        return []
    by_class = {1: known.score} if known.score.ndim == 1 else dict(enumerate(known.score.T))
    return [
        Calibration.fit(score, (known.label == code).astype(float), known.weight)
        for code, score in by_class.items()
    ]
