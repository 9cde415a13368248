"""Metrics chunk by chunk: measured where there are labels, and estimated from the scores."""

from collections import defaultdict

import numpy as np

from schemaops.checks.model.chunks import Chunk, span
from schemaops.checks.model.decline import Series, check_decline
from schemaops.checks.model.fractional import Truth
from schemaops.checks.model.metrics import Metric, Outcomes, estimates
from schemaops.checks.model.scored import LEAST_SUPPORT, Scored, thinned
from schemaops.stats.calibration import Calibration
from schemaops.stats.estimate import Estimate
from schemaops.text import quote

# An estimate has no label noise, so this many rows of a chunk settle it.
MOST_ESTIMATED_ROWS = 50_000
LEAST_CALIBRATION_ROWS = 200


def check_live(scored: Scored, chunks: list[Chunk], reference: Scored | None) -> None:
    roles = scored.roles
    known = reference.outcomes if reference else None
    own = [metric for metric in roles.detailed if not metric.is_tracked]
    measured: defaultdict[Metric, Series] = defaultdict(list)
    estimated: defaultdict[Metric, Series] = defaultdict(list)
    estimator = _Estimator(known) if roles.classifies else None
    if known:
        watched = [metric for metric in roles.watched if metric in own]
        for metric, estimate in estimates(watched, known).items():
            measured[metric].append((None, estimate))
        for metric, estimate in (estimator.estimates(watched, known) if estimator else {}).items():
            estimated[metric].append((None, estimate))
    unlabelled, has_estimates = [], False
    for chunk in chunks:
        outcomes = scored.outcomes.take(chunk.rows)
        found = estimates(roles.detailed, outcomes)
        guessed = estimator.estimates(own, outcomes) if estimator else {}
        labels = int(np.isfinite(outcomes.label).sum())
        scored.measure_part(found, labels, chunk=chunk.number)
        scored.measure_part(guessed, outcomes.rows, "estimated.", chunk=chunk.number)
        for series, results in ((measured, found), (estimated, guessed)):
            for metric, estimate in results.items():
                series[metric].append((chunk, estimate))
        if labels < LEAST_SUPPORT and own and roles.outputs:
            unlabelled.append(chunk)
            has_estimates |= bool(guessed) and outcomes.rows >= LEAST_SUPPORT
    has_declined = check_decline(scored, measured, estimated=False)
    if unlabelled:
        if not has_declined:
            check_decline(scored, estimated, estimated=True)
        _tell_of_missing_labels(scored, unlabelled, estimator if has_estimates else None)


def _tell_of_missing_labels(
    scored: Scored, chunks: list[Chunk], estimator: "_Estimator | None"
) -> None:
    where = f"{span([chunk.number for chunk in chunks])} of {quote(scored.snapshot.name)}"
    if estimator is None:
        scored.skipped(f"There are too few labels to judge the model in {where}.")
        return
    basis = "calibrated on the test snapshot" if estimator.curves else "taken as calibrated"
    scored.report(
        "estimated-metrics",
        "note",
        f"With too few labels in {where}, metrics are estimated from the scores, {basis}. "
        "This assumes no concept drift.",
        None,
        hint="When labels arrive, name their file under `labels`.",
    )


class _Estimator:
    """Takes calibrated scores as fractional labels."""

    def __init__(self, reference: Outcomes | None) -> None:
        # One for each score column; none without labelled reference rows.
        self.curves: list[Calibration] = []
        known = (
            reference.take(reference.judgeable() & (reference.weight > 0)) if reference else None
        )
        if known and known.score is not None and known.rows >= LEAST_CALIBRATION_ROWS:
            by_class = {1: known.score} if known.score.ndim == 1 else dict(enumerate(known.score.T))
            self.curves = [
                Calibration.fit(score, (known.label == code).astype(float), known.weight)
                for code, score in by_class.items()
            ]

    def estimates(self, metrics: list[Metric], outcomes: Outcomes) -> dict[Metric, Estimate]:
        outcomes = outcomes.take(thinned(np.flatnonzero(outcomes.answered()), MOST_ESTIMATED_ROWS))
        score = outcomes.score
        if score is None or not outcomes.rows or not (self.curves or outcomes.scores_are_chances):
            return {}
        if score.ndim == 1:
            truth = Truth.binary(self.curves[0](score) if self.curves else score)
        else:
            if self.curves:
                score = np.column_stack([f(s) for f, s in zip(self.curves, score.T, strict=True)])
            truth = Truth.of_classes((score + 1e-12) / (score + 1e-12).sum(1, keepdims=True))
        return {m: found.estimate() for m in metrics if (found := truth.derive(m, outcomes))}
