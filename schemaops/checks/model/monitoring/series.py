"""Compute metrics chunk by chunk: from labels where there are some, and else from the scores.

Without labels, calibrated scores serve as soft labels (confidence-based performance estimation).
"""

import numpy as np

from schemaops.checks.model.evaluation import MIN_SUPPORT, Evaluation
from schemaops.checks.model.metrics.definitions import Metric, Outcomes, estimate_all, finite
from schemaops.checks.model.metrics.soft_labels import SoftLabels
from schemaops.checks.model.monitoring.chunks import Chunk, chunk_ranges
from schemaops.checks.model.monitoring.decline import Series, check_decline
from schemaops.core.text import quote
from schemaops.engine.stats.calibration import Calibration
from schemaops.engine.stats.estimate import Estimate
from schemaops.engine.stats.hashing import subsample

# Estimated metrics have no label noise, so this many rows of a chunk are enough.
MAX_ESTIMATED_ROWS = 50_000
MIN_CALIBRATION_ROWS = 200


def check_series(evaluation: Evaluation, chunks: list[Chunk], reference: Evaluation | None) -> None:
    roles = evaluation.roles
    model_metrics = [metric for metric in roles.subset_metrics if not metric.is_tracked]
    estimable = model_metrics if roles.classifies else []
    calibrations = _calibrations(reference.outcomes) if reference and estimable else []
    measured: Series = []
    estimated: Series = []
    if reference:
        monitored = [metric for metric in roles.monitored if not metric.is_tracked]
        measured.append((None, estimate_all(monitored, reference.outcomes)))
        estimated.append((None, _from_scores(monitored, reference.outcomes, calibrations)))
    unlabelled, has_estimates = [], False
    for chunk in chunks:
        outcomes = evaluation.outcomes.take(chunk.rows)
        labels = int(finite(outcomes.label).sum())
        realised = estimate_all(roles.subset_metrics, outcomes)
        expected = _from_scores(estimable, outcomes, calibrations)
        evaluation.record(realised, labels, chunk=chunk.number)
        evaluation.record(expected, outcomes.rows, "estimated.", chunk=chunk.number)
        measured.append((chunk, realised))
        estimated.append((chunk, expected))
        if labels < MIN_SUPPORT and model_metrics and roles.outputs:
            unlabelled.append(chunk.number)
            has_estimates |= bool(expected) and outcomes.rows >= MIN_SUPPORT
    has_declined = check_decline(evaluation, measured, is_estimated=False)
    if not unlabelled:
        return
    if not has_declined:
        check_decline(evaluation, estimated, is_estimated=True)
    where = f"{chunk_ranges(unlabelled)} of {quote(evaluation.snapshot.name)}"
    if has_estimates:
        basis = "calibrated on the test snapshot" if calibrations else "taken as calibrated"
        evaluation.report(
            "estimated-metrics",
            "note",
            f"With too few labels in {where}, metrics are estimated from the scores, {basis}. "
            "This assumes no concept drift.",
            hint="When labels arrive, name their file under `labels`.",
        )
    # Serving data usually has no labels at all, and the test snapshot then speaks for the model.
    elif evaluation.outcomes.has_labels or not (reference and reference.outcomes.has_labels):
        evaluation.skipped(f"There are too few labels to judge the model in {where}.")


def _calibrations(reference: Outcomes) -> list[Calibration]:
    """Return an isotonic regression for each score column; none without enough labelled rows."""
    known = reference.take(reference.is_complete() & (reference.weight > 0))
    if known.score is None or known.rows < MIN_CALIBRATION_ROWS:
        return []
    by_class = {1: known.score} if known.score.ndim == 1 else dict(enumerate(known.score.T))
    return [
        Calibration.fit(score, (known.label == code).astype(float), known.weight)
        for code, score in by_class.items()
    ]


def _from_scores(
    metrics: list[Metric], outcomes: Outcomes, calibrations: list[Calibration]
) -> dict[Metric, Estimate]:
    rows = subsample(np.flatnonzero(outcomes.has_outputs()), MAX_ESTIMATED_ROWS)
    is_usable = metrics and len(rows) and (calibrations or outcomes.scores_are_probabilities)
    if outcomes.score is None or not is_usable:
        return {}
    scores, outcomes = outcomes.score[rows].reshape(len(rows), -1), outcomes.take(rows)
    if calibrations:
        scores = np.column_stack([f(s) for f, s in zip(calibrations, scores.T, strict=True)])
    labels = SoftLabels.binary(scores[:, 0]) if scores.shape[1] == 1 else SoftLabels.of(scores)
    return {m: found.estimate() for m in metrics if (found := labels.linearise(m, outcomes))}
