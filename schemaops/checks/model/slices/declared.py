"""Compute metrics for each declared slice, and report those that are significantly worse."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from schemaops.checks.limits import describe_breach, limits_of
from schemaops.checks.model.evaluation import MIN_SUPPORT, Evaluation, critical_z
from schemaops.checks.model.metrics.definitions import Metric, Outcomes, estimate_all
from schemaops.checks.slices import Partition, Slice, declared_columns, partitions
from schemaops.core.text import counted, figure, listing, quote
from schemaops.engine.stats.arrays import Integers, Mask
from schemaops.engine.stats.estimate import Estimate
from schemaops.findings import Severity

MAX_SLICES = 200
# A slice with no more than this share of the rows hardly moves the metric of the whole.
SMALL_SHARE = 0.1

_Estimates = dict[Metric, Estimate]


class Weakness(NamedTuple):
    size: float
    slice: Slice
    metric: Metric
    inside: Estimate
    outside: Estimate


def check_declared_slices(evaluation: Evaluation) -> Mask:
    """Report the declared slices where the model is weak, and return a mask of their rows."""
    outcomes, roles = evaluation.outcomes, evaluation.roles
    reported = np.zeros(outcomes.rows, bool)
    whole = estimate_all(roles.slice_metrics, outcomes) if evaluation.dataset.schema.slices else {}
    slices = list(_declared_slices(evaluation)) if whole else []
    z = critical_z(len(slices) * len(whole))
    weaknesses, too_small = [], []
    for slice_, rows in slices:
        found = estimate_all(roles.subset_metrics, outcomes.take(rows))
        evaluation.record(found, len(rows), slice=slice_.labels)
        found = {m: e for m, e in found.items() if m in whole or m in roles.monitored}
        if not (found := {m: e for m, e in found.items() if e.support >= MIN_SUPPORT}):
            too_small.append(slice_)
        if _check_limits(evaluation, slice_, found, z):
            reported[rows] = True
        # Measuring the other rows is slow, so first screen a small slice against the whole.
        elif suspect := {
            m: e
            for m, e in found.items()
            if m in whole
            and (
                e.support > SMALL_SHARE * whole[m].support or significant_gap(m, e, whole[m], z / 2)
            )
        }:
            rest = outcomes.take(np.delete(np.arange(outcomes.rows), rows))
            if weakness := weakness_in(evaluation, slice_, suspect, rest, z):
                reported[rows] = True
                weaknesses.append(weakness)
    for weakness in sorted(weaknesses, key=lambda weakness: -weakness.size):
        report_weakness(evaluation, weakness, "warning")
    if too_small:
        others = f", nor in {counted(len(too_small) - 1, 'other slice')}" if too_small[1:] else ""
        lacking = "labelled rows, or too few of one class" if roles.classifies else "rows"
        advice = " Raising `sample_rows` may help." if evaluation.is_sampled else ""
        message = f"The model was not judged where {too_small[0]}{others}: too few {lacking}."
        evaluation.skipped(message + advice)
    return reported


def significant_gap(metric: Metric, part: Estimate, rest: Estimate | None, z: float) -> float:
    """Return how much worse a subset's metric is than the rest's, or 0 if not significant."""
    if not rest or min(part.support, rest.support) < MIN_SUPPORT:
        return 0.0
    gap = metric.sign * (rest.value - part.value)
    # Use the larger per-row variance for both, since a small sample's can be low by chance.
    row_variance = max(side.error**2 * side.support for side in (part, rest))
    error = (row_variance / part.support + row_variance / rest.support) ** 0.5
    return metric.effect_size(gap, rest.value) if gap > z * error else 0.0


def weakness_in(
    evaluation: Evaluation, slice_: Slice, found: _Estimates, rest: Outcomes, z: float
) -> Weakness | None:
    """Return the slice's largest significant metric gap to the rest, if it reaches `min_gap`."""
    weaknesses = [
        Weakness(size, slice_, metric, found[metric], outside)
        for metric, outside in estimate_all(found, rest).items()
        if (size := significant_gap(metric, found[metric], outside, z))
        and size >= evaluation.model.min_gap
    ]
    return max(weaknesses, key=lambda weakness: weakness.size, default=None)


def report_weakness(
    evaluation: Evaluation, weakness: Weakness, severity: Severity, remark: str = ""
) -> None:
    size, slice_, metric, inside, outside = weakness
    low, high = metric.interval(inside)
    evaluation.report(
        "weak-slice",
        severity,
        f"{quote(metric.name)} is {figure(inside.value)} ({figure(low)} to {figure(high)}) in the "
        f"{evaluation.counted_rows(slice_.rows)} where {slice_}, against {figure(outside.value)} "
        f"in the rest of {quote(evaluation.snapshot.name)}.{remark}",
        metric,
        hint="Look at these rows' inputs and labels, and at how many like them training has.",
        columns=list(slice_.labels),
        slice=slice_.labels,
        subject=None,
        size=size,
    )


def _declared_slices(evaluation: Evaluation) -> Iterator[tuple[Slice, Integers]]:
    dataset, table, skipped = evaluation.dataset, evaluation.table, evaluation.skipped
    if absent := [name for name in declared_columns(dataset) if name not in table.column_names]:
        skipped(f"Metrics were not sliced by {listing(absent)}, which the files lack.")
    for partition in partitions(dataset, table, [evaluation.snapshot], min_rows=1):
        by = listing(partition.columns)
        if _splits_queries(evaluation.outcomes, partition):
            skipped(f"Metrics were not sliced by {by}: that would split a query's ranking.")
            continue
        ends = np.cumsum([slice_.rows for slice_ in partition.slices])
        rows = np.split(np.argsort(partition.codes, kind="stable"), ends)
        parts = list(zip(partition.slices, rows, strict=False))
        if len(parts) > MAX_SLICES:
            parts = sorted(parts, key=lambda part: -part[0].rows)[:MAX_SLICES]
            skipped(f"Metrics cover only the {MAX_SLICES} largest slices by {by}.")
        yield from parts


def _splits_queries(outcomes: Outcomes, partition: Partition) -> bool:
    """Whether slicing would split a query's rows, which makes ranking metrics meaningless."""
    if outcomes.query is None:
        return False
    ranked = outcomes.has_outputs()
    query, codes = outcomes.query[ranked], partition.codes[ranked]
    return len(np.unique(query * (len(partition.slices) + 1) + codes)) > len(np.unique(query))


def _check_limits(evaluation: Evaluation, slice_: Slice, found: _Estimates, z: float) -> bool:
    """Report limits broken by the slice's entire confidence interval; return whether any is."""
    any_broken = False
    for metric, estimate in found.items():
        limits = evaluation.limits_on(metric)
        for limit in limits_of(limits) if limits.in_slices else ():
            if all(map(limit.is_broken_by, estimate.interval(metric.is_share, z))):
                any_broken = True
                evaluation.report(
                    "weak-slice",
                    "error",
                    f"In the {evaluation.counted_rows(slice_.rows)} where {slice_}, "
                    f"{quote(metric.name)} is {describe_breach(limit, estimate.value, limits)}.",
                    metric,
                    columns=list(slice_.labels),
                    slice=slice_.labels,
                    size=limit.excess(estimate.value),
                )
    return any_broken
