"""Compute each metric over a whole snapshot, and check it against its limits."""

import math
from typing import NamedTuple

from schemaops.checks.context import Dataset
from schemaops.checks.limits import check_limits
from schemaops.checks.model.evaluation import Evaluation, critical_z
from schemaops.checks.model.metrics.definitions import Metric, Outcomes, finite
from schemaops.checks.model.metrics.totals import SumRows, Totals
from schemaops.checks.model.predictions.roles import Roles
from schemaops.core.text import counted, quote
from schemaops.engine.stats.estimate import Estimate


class Overall(NamedTuple):
    evaluation: Evaluation
    estimates: dict[Metric, Estimate]
    # The sampling error of each metric that comes from a sample.
    margins: dict[Metric, float]
    totals: Totals


async def measure_overall(evaluation: Evaluation, metrics: list[Metric]) -> Overall:
    """Compute a snapshot's metrics: exactly where sums suffice, and otherwise from the sample."""
    outcomes, predictions = evaluation.outcomes, evaluation.predictions
    all_rows = await _sum_all_rows(evaluation) if evaluation.is_sampled else None
    # Late labels are joined only to the rows in memory, so a scan does not see them.
    all_labels = None if predictions.has_late_labels else all_rows
    totals = all_labels or Totals.of(outcomes, evaluation.roles.classifies)
    overall = Overall(evaluation, {}, {}, totals)
    for metric in metrics:
        sums = all_rows if metric.is_tracked else all_labels
        exact, estimate = sums.value(metric) if sums else None, metric.estimate(outcomes)
        weights = predictions.sampling_weights[metric.is_tracked | finite(outcomes.label)]
        share = float(1 / weights.mean()) if len(weights) else 1.0
        if exact is not None and math.isfinite(exact):
            _, error, support = estimate or Estimate(exact, math.inf, 0)
            overall.estimates[metric] = Estimate(exact, error * math.sqrt(share), support / share)
        elif estimate:
            overall.estimates[metric] = estimate
            if share < 1:
                low, high = estimate.interval(metric.is_share, critical_z(1))
                half_width = max(estimate.value - low, high - estimate.value)
                overall.margins[metric] = half_width * math.sqrt(1 - share)
    return overall


async def _sum_all_rows(evaluation: Evaluation) -> Totals:
    outcomes, present = evaluation.outcomes, evaluation.table.column_names
    columns = tuple(name for name in evaluation.roles.metric_columns if name in present)
    centre = float(outcomes.label[finite(outcomes.label)].mean()) if outcomes.has_labels else 0.0
    measure = SumRows(columns, evaluation.encoder, outcomes.scores_are_probabilities, centre)
    return await evaluation.snapshot.table.measure(measure)


def check_metric_limits(overall: Overall, at_base: Overall | None) -> None:
    evaluation = overall.evaluation
    name = quote(evaluation.snapshot.name)
    for metric, estimate in overall.estimates.items():
        limits, measurement = evaluation.limits_on(metric), evaluation.measurement(metric, estimate)
        margin = change_margin = overall.margins.get(metric, 0.0)
        if limits.needs_base and at_base and metric in at_base.estimates:
            measurement.before = at_base.estimates[metric].value
            # Unchanged files give the same sample.
            has_changed = measurement.before != measurement.value
            change_margin = math.hypot(margin, at_base.margins.get(metric, 0.0)) * has_changed
        check_limits(
            evaluation.dataset,
            "metric-out-of-bounds",
            measurement,
            limits,
            evaluation.roles.keys_of(metric),
            what=f"{quote(metric.name)} on {name}",
            hint="Improve the model or, if this level is acceptable, change the limit.",
            margin=margin,
            change_margin=change_margin,
            snapshot=evaluation.snapshot,
            columns=measurement.columns,
        )
    if left_out := overall.totals.incomplete_rows:
        evaluation.skipped(
            f"Metrics on {name} leave out {counted(left_out, 'labelled row')} with no usable "
            "prediction, score or weight."
        )
    for metric in evaluation.roles.monitored:
        if metric not in overall.estimates and _is_expected(evaluation, metric):
            why = _why_undefined(metric, evaluation.outcomes)
            evaluation.skipped(f"{quote(metric.name)} was not measured on {name}: {why}.")


def _is_expected(evaluation: Evaluation, metric: Metric) -> bool:
    """Whether the metric should be measurable on this snapshot, so its absence is reported."""
    limits = evaluation.limits_on(metric)
    needs_labels = evaluation.snapshot.kind != "serving" or bool(limits.snapshots)
    return evaluation.outcomes.has_labels or (limits.is_set and (metric.is_tracked or needs_labels))


def require_limits_measured(dataset: Dataset, roles: Roles, snapshots: list[Overall]) -> None:
    """Fail for each limited metric that was measured on no snapshot, or not on a test snapshot."""
    if not dataset.snapshots or any(item.cause != "skipped" for item in dataset.result.unchecked):
        return
    profiles = [each for each in dataset.snapshots.values() if not each.table.has_rows]
    for metric in roles.monitored:
        limited = [each for each in snapshots if each.evaluation.limits_on(metric).is_set]
        lacking = [each.evaluation for each in limited if metric not in each.estimates]
        tests = [each for each in lacking if each.snapshot.kind == "test"]
        if roles.limits_of(metric).is_set and len(lacking) == len(limited):
            reasons = (_why_undefined(metric, each.outcomes) for each in lacking)
            why = next(reasons, "a profile has no rows" if profiles else "none has the columns")
            where = f"was measured on no snapshot: {why}"
        elif tests:
            why = _why_undefined(metric, tests[0].outcomes)
            where = f"was not measured on {quote(tests[0].snapshot.name)}: {why}"
        else:
            continue
        message = f"{quote(metric.name)} has a limit, but {where}."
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
