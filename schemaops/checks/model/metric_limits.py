"""Hold the metrics of whole snapshots to their limits, and say which could not be measured."""

import math

from schemaops.checks.context import Dataset
from schemaops.checks.limits import check_limits
from schemaops.checks.model.metrics import Metric
from schemaops.checks.model.outcomes import Outcomes
from schemaops.checks.model.overall import Overall
from schemaops.checks.model.roles import Roles
from schemaops.checks.model.scored import Scored
from schemaops.core.text import counted, quote


def check_metric_limits(scored: Scored, overall: Overall, at_base: Overall | None) -> None:
    for metric, estimate in overall.estimates.items():
        bounds = scored.limits_on(metric)
        measurement = scored.measurement(metric, estimate)
        margin = change_margin = overall.margins.get(metric, 0.0)
        if bounds.needs_base and at_base and metric in at_base.estimates:
            measurement.before = at_base.estimates[metric].value
            # Unchanged files give the same sample.
            is_unchanged = measurement.before == measurement.value
            base_margin = at_base.margins.get(metric, 0.0)
            change_margin = 0.0 if is_unchanged else math.hypot(margin, base_margin)
        check_limits(
            scored.dataset,
            "metric-out-of-bounds",
            measurement,
            bounds,
            scored.roles.keys_of(metric),
            what=f"{quote(metric.name)} on {quote(scored.snapshot.name)}",
            hint="Improve the model or, if this level is acceptable, change the limit.",
            margin=margin,
            change_margin=change_margin,
            snapshot=scored.snapshot,
            columns=scored.roles.columns_of(metric),
        )
    _tell_of_gaps(scored, overall)


def _tell_of_gaps(scored: Scored, overall: Overall) -> None:
    name = quote(scored.snapshot.name)
    if left_out := overall.totals.unanswered:
        scored.skipped(
            f"Metrics on {name} leave out {counted(left_out, 'labelled row')} with no usable "
            "prediction, score or weight."
        )
    for metric in scored.roles.watched:
        if metric not in overall.estimates and _is_expected(scored, metric):
            why = _why_undefined(metric, scored.outcomes)
            scored.skipped(f"{quote(metric.name)} was not measured on {name}: {why}.")


def _is_expected(scored: Scored, metric: Metric) -> bool:
    """Serving data usually has no labels, which is news only to a limit that names the snapshot."""
    if scored.outcomes.has_labels:
        return True
    limits = scored.limits_on(metric)
    may_lack_labels = scored.snapshot.kind == "serving" and not limits.snapshots
    return limits.is_set and (metric.is_tracked or not may_lack_labels)


def require_limits_measured(
    dataset: Dataset, roles: Roles, snapshots: list[tuple[Scored, Overall]]
) -> None:
    """A limit that no snapshot could be held to must not look like one that was met."""
    if not dataset.snapshots or any(item.cause != "skipped" for item in dataset.result.unchecked):
        return
    for metric in roles.watched:
        limited = [pair for pair in snapshots if pair[0].limits_on(metric).is_set]
        is_measured = any(metric in overall.estimates for _, overall in limited)
        if roles.bounds_of(metric).is_set and not is_measured:
            reasons = (_why_undefined(metric, scored.outcomes) for scored, _ in limited)
            why = next(reasons, "none has the columns")
            message = f"{quote(metric.name)} has a limit, but was measured on no snapshot: {why}."
            dataset.failed(dataset.file.error(message, *roles.keys_of(metric)))


def _why_undefined(metric: Metric, outcomes: Outcomes) -> str:
    if metric.is_tracked:
        return "the column has no values"
    if not outcomes.has_labels:
        return "there are no labels"
    if metric.uses_scores and outcomes.score is None:
        return "it needs scores"
    if metric.name == "log_loss" and not outcomes.scores_are_probabilities:
        return "the scores are not between 0 and 1"
    if outcomes.prediction is None and not metric.uses_scores:
        return "it needs predictions, or scores and a `threshold`"
    return "it is not defined for these rows"
