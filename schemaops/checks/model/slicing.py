"""Metrics slice by slice, and the slices in which the model is weak beyond noise."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from schemaops.checks.limits import describe_breach, limits_of
from schemaops.checks.model.metrics import Metric, estimates
from schemaops.checks.model.scored import LEAST_SUPPORT, Scored, critical_z
from schemaops.checks.slices import Partition, Slice, declared_columns, partitions
from schemaops.core.text import counted, figure, listing, quote
from schemaops.engine.stats.arrays import Integers, Mask
from schemaops.engine.stats.estimate import Estimate, is_beyond_noise
from schemaops.findings import Severity

MOST_SLICES = 200
# A slice with no more than this share of the rows hardly moves the metric of the whole.
SMALL_SHARE = 0.1


class Weakness(NamedTuple):
    size: float
    slice: Slice
    metric: Metric
    inside: Estimate
    outside: Estimate


def _members(partition: Partition) -> Iterator[tuple[Slice, Integers]]:
    order = np.argsort(partition.codes, kind="stable")
    ends = np.cumsum([slice_.rows for slice_ in partition.slices])
    return zip(partition.slices, np.split(order, ends), strict=False)


def shortfall(metric: Metric, part: Estimate | None, rest: Estimate | None, z: float) -> float:
    """How much worse the part is than the rest; 0 if chance could explain it."""
    if not part or not rest or min(part.support, rest.support) < LEAST_SUPPORT:
        return 0.0
    gap = metric.sign * (rest.value - part.value)
    is_real = is_beyond_noise(gap, part.variance_beside(rest) + rest.variance_beside(part), z)
    return metric.size_of(gap, rest.value) if is_real else 0.0


def weakness_in(
    scored: Scored, slice_: Slice, rows: Integers, found: dict[Metric, Estimate], z: float
) -> Weakness | None:
    """Return the watched metric by which the slice is weakest, if it is weak by any."""
    others = np.ones(scored.outcomes.rows, bool)
    others[rows] = False
    rest = estimates(found, scored.outcomes.take(others))
    weaknesses = [
        Weakness(size, slice_, metric, found[metric], outside)
        for metric, outside in rest.items()
        if (size := shortfall(metric, found[metric], outside, z))
        and size >= scored.roles.model.min_gap
    ]
    return max(weaknesses, key=lambda weakness: weakness.size, default=None)


def report_weakness(scored: Scored, weakness: Weakness, severity: Severity, remark: str) -> None:
    size, slice_, metric, inside, outside = weakness
    low, high = scored.measurement(metric, inside).interval or (inside.value, inside.value)
    scored.report(
        "weak-slice",
        severity,
        f"{quote(metric.name)} is {figure(inside.value)} ({figure(low)} to {figure(high)}) in the "
        f"{scored.counted_rows(slice_.rows)} where {slice_}, against {figure(outside.value)} "
        f"in the rest of {quote(scored.snapshot.name)}.{remark}",
        metric,
        hint="Look at these rows' inputs and labels, and at how many like them training has.",
        columns=list(slice_.labels),
        slice=slice_.labels,
        subject=None,
        size=size,
    )


def check_declared_slices(scored: Scored) -> Mask:
    """Return the rows of the slices that were reported."""
    outcomes, roles = scored.outcomes, scored.roles
    reported = np.zeros(outcomes.rows, bool)
    whole = estimates(roles.compared, outcomes) if scored.dataset.schema.slices else {}
    slices = _declared(scored) if whole else []
    z = critical_z(len(slices) * len(whole))
    weaknesses, too_small = [], []
    for slice_, rows in slices:
        found = estimates(roles.detailed, outcomes.take(rows))
        scored.measure_part(found, len(rows), slice=slice_.labels)
        supported = {m: e for m, e in found.items() if e.support >= LEAST_SUPPORT}
        watched = {m: e for m, e in supported.items() if m in whole}
        if not watched:
            too_small.append(slice_)
        if _report_broken_limits(scored, slice_, supported, z):
            reported[rows] = True
            continue
        # The rest is costly to measure, and beside a small slice it is much like the whole.
        suspect = {
            metric: estimate
            for metric, estimate in watched.items()
            if estimate.support > SMALL_SHARE * whole[metric].support
            or shortfall(metric, estimate, whole[metric], z / 2)
        }
        if suspect and (weakness := weakness_in(scored, slice_, rows, suspect, z)):
            reported[rows] = True
            weaknesses.append(weakness)
    for weakness in sorted(weaknesses, key=lambda weakness: -weakness.size):
        report_weakness(scored, weakness, "warning", "")
    if too_small:
        _tell_of_small_slices(scored, *too_small)
    return reported


def _tell_of_small_slices(scored: Scored, first: Slice, *others: Slice) -> None:
    elsewhere = f", nor in {counted(len(others), 'other slice')}" if others else ""
    lacking = "labelled rows, or too few of one class" if scored.roles.classifies else "rows"
    advice = " Raising `sample_rows` may help." if scored.is_sampled else ""
    scored.skipped(f"The model was not judged where {first}{elsewhere}: too few {lacking}.{advice}")


def _declared(scored: Scored) -> list[tuple[Slice, Integers]]:
    dataset, table = scored.dataset, scored.rows.table
    if absent := [name for name in declared_columns(dataset) if name not in table.column_names]:
        scored.skipped(f"Metrics were not sliced by {listing(absent)}, which the files lack.")
    slices = []
    for partition in partitions(dataset, table, [scored.snapshot], least_rows=1):
        by = listing(partition.columns)
        if _cuts_queries(scored, partition):
            scored.skipped(f"Metrics were not sliced by {by}: that would split a query's ranking.")
            continue
        parts = list(_members(partition))
        if len(parts) > MOST_SLICES:
            parts = sorted(parts, key=lambda part: -part[0].rows)[:MOST_SLICES]
            scored.skipped(f"Metrics cover only the {MOST_SLICES} largest slices by {by}.")
        slices += parts
    return slices


def _cuts_queries(scored: Scored, partition: Partition) -> bool:
    """Part of a query is a shorter ranking, whose metrics say nothing of the model."""
    if (query := scored.outcomes.query) is None:
        return False
    ranked = scored.outcomes.answered()
    query, codes = query[ranked], partition.codes[ranked]
    _, first_rows, query_of = np.unique(query, return_index=True, return_inverse=True)
    return bool((codes != codes[first_rows][query_of]).any())


def _report_broken_limits(
    scored: Scored, slice_: Slice, found: dict[Metric, Estimate], z: float
) -> bool:
    """Report the limits that the slice breaks beyond noise, and say if there were any."""
    any_broken = False
    for metric, estimate in found.items():
        bounds = scored.limits_on(metric)
        low, high = estimate.interval(metric.is_share, z)
        for limit in limits_of(bounds):
            if bounds.in_slices and limit.is_broken_by(low) and limit.is_broken_by(high):
                any_broken = True
                scored.report(
                    "weak-slice",
                    "error",
                    f"In the {scored.counted_rows(slice_.rows)} where {slice_}, "
                    f"{quote(metric.name)} is {describe_breach(limit, estimate.value, bounds)}.",
                    metric,
                    columns=list(slice_.labels),
                    slice=slice_.labels,
                    size=limit.excess(estimate.value),
                )
    return any_broken
