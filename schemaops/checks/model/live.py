"""Metrics chunk by chunk: measured where there are labels, and estimated from the scores."""

from collections import defaultdict

from schemaops.checks.model.chunks import Chunk, span
from schemaops.checks.model.decline import Series, check_decline
from schemaops.checks.model.estimator import Estimator
from schemaops.checks.model.metrics import Metric, estimates
from schemaops.checks.model.outcomes import filled
from schemaops.checks.model.scored import LEAST_SUPPORT, Scored
from schemaops.core.text import quote
from schemaops.engine.stats.estimate import Estimate


def check_live(scored: Scored, chunks: list[Chunk], reference: Scored | None) -> None:
    roles = scored.roles
    of_the_model = [metric for metric in roles.detailed if not metric.is_tracked]
    estimable = of_the_model if roles.classifies else []
    estimator = Estimator(reference.outcomes if reference and estimable else None)
    measured: defaultdict[Metric, Series] = defaultdict(list)
    estimated: defaultdict[Metric, Series] = defaultdict(list)
    if reference:
        watched = [metric for metric in roles.watched if not metric.is_tracked]
        _extend(measured, None, estimates(watched, reference.outcomes))
        if estimable:
            _extend(estimated, None, estimator.estimates(watched, reference.outcomes))
    unlabelled, has_estimates = [], False
    for chunk in chunks:
        outcomes = scored.outcomes.take(chunk.rows)
        labels = int(filled(outcomes.label).sum())
        found = estimates(roles.detailed, outcomes)
        guessed = estimator.estimates(estimable, outcomes) if estimable else {}
        scored.measure_part(found, labels, chunk=chunk.number)
        scored.measure_part(guessed, outcomes.rows, "estimated.", chunk=chunk.number)
        _extend(measured, chunk, found)
        _extend(estimated, chunk, guessed)
        if labels < LEAST_SUPPORT and of_the_model and roles.outputs:
            unlabelled.append(chunk.number)
            has_estimates |= bool(guessed) and outcomes.rows >= LEAST_SUPPORT
    has_declined = check_decline(scored, measured, is_estimated=False)
    if not unlabelled:
        return
    if not has_declined:
        check_decline(scored, estimated, is_estimated=True)
    where = f"{span(unlabelled)} of {quote(scored.snapshot.name)}"
    # Serving data usually has no labels at all, and the test snapshot then speaks for the model.
    is_usual = not scored.outcomes.has_labels and reference and reference.outcomes.has_labels
    if has_estimates:
        _tell_of_estimates(scored, where, estimator.is_calibrated)
    elif not is_usual:
        scored.skipped(f"There are too few labels to judge the model in {where}.")


def _extend(
    series: defaultdict[Metric, Series], chunk: Chunk | None, found: dict[Metric, Estimate]
) -> None:
    for metric, estimate in found.items():
        series[metric].append((chunk, estimate))


def _tell_of_estimates(scored: Scored, where: str, is_calibrated: bool) -> None:
    basis = "calibrated on the test snapshot" if is_calibrated else "taken as calibrated"
    scored.report(
        "estimated-metrics",
        "note",
        f"With too few labels in {where}, metrics are estimated from the scores, {basis}. "
        "This assumes no concept drift.",
        None,
        hint="When labels arrive, name their file under `labels`.",
    )
