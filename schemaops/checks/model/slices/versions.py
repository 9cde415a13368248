"""Compute metrics by version of the model, and compare a canary with the version before it."""

from typing import NamedTuple

import numpy as np

from schemaops.checks.model.evaluation import Evaluation, critical_z
from schemaops.checks.model.metrics.definitions import estimate_all
from schemaops.checks.model.slices.declared import MAX_SLICES, significant_gap
from schemaops.checks.slices import HIDDEN
from schemaops.core.privacy import to_cell
from schemaops.core.text import figure, quote
from schemaops.engine.stats.arrays import Integers
from schemaops.engine.stats.ranks import Ranked
from schemaops.findings import Cell

# Two moments count as the same time if no more than this share of the rows lies between them.
SAME_TIME = 0.1
# Of two versions that began together, one with over this many times the rows is no canary.
MAX_CANARY_RATIO = 1.5


class _Version(NamedTuple):
    name: Cell
    # The ranks of its rows in time order, ascending.
    times: Integers

    def since(self, other: "_Version") -> "_Version":
        return self._replace(times=self.times[self.times >= other.times[0]])


def check_versions(evaluation: Evaluation, column: str, order: Integers) -> None:
    """Report canary versions that do worse than the one they replace. `order` is time order."""
    roles, present = evaluation.roles, evaluation.table.column_names
    if column not in present:
        if evaluation.snapshot.kind == "serving":
            evaluation.skipped(f"Versions were not compared: {quote(column)} is absent.")
        return
    versions = _versions(evaluation, column, order)
    z = critical_z((len(versions) - 1) * len(roles.monitored))
    for version in versions:
        found = estimate_all(roles.subset_metrics, evaluation.outcomes.take(order[version.times]))
        evaluation.record(found, len(version.times), slice={column: version.name})
        if not (pair := _pair(version, versions, len(order), roles.time in present)):
            continue
        ours, theirs = (
            estimate_all(roles.monitored, evaluation.outcomes.take(order[v.times])) for v in pair
        )
        for metric, estimate in ours.items():
            size = significant_gap(metric, estimate, theirs.get(metric), z)
            if size and size >= roles.model.min_decline:
                evaluation.report(
                    "worse-version",
                    "warning",
                    f"{quote(metric.name)} is {figure(estimate.value)} for version "
                    f"{quote(version.name)} and {figure(theirs[metric].value)} for "
                    f"{quote(pair[1].name)}.",
                    metric,
                    hint="Check that both versions got the same kind of traffic before rolling on.",
                    slice={column: version.name},
                    size=size,
                )


def _versions(evaluation: Evaluation, column: str, order: Integers) -> list[_Version]:
    """Return the model versions with the most rows, in order of first appearance."""
    ranked = Ranked(evaluation.table[column].take(order))
    values, counts = ranked.levels.to_pylist(), ranked.counts[:-1]
    rows = dict(zip(values, counts.tolist(), strict=True))
    shown = evaluation.dataset.shown(column, rows, evaluation.snapshot)
    names = [to_cell(value) if value in shown else HIDDEN for value in values]
    most_used = np.argsort(-counts, kind="stable")[:MAX_SLICES]
    versions = (_Version(names[code], np.flatnonzero(ranked.codes == code)) for code in most_used)
    return sorted(versions, key=lambda version: version.times[0])


def _pair(
    version: _Version, versions: list[_Version], rows: int, has_time: bool
) -> tuple[_Version, _Version] | None:
    """Return a canary version and the one it replaces, or None if `version` is not a canary.

    Files may be sorted by version, so without a time column all versions count as concurrent.
    """

    def is_older(other: _Version) -> bool:
        lead = version.times[0] - other.times[0]
        if has_time and abs(lead) > SAME_TIME * rows:
            return bool(lead > 0)
        return len(version.times) <= MAX_CANARY_RATIO * len(other.times)

    older = [other for other in versions if other is not version and is_older(other)]
    if not older or (has_time and version.times[-1] < (1 - SAME_TIME) * rows - 1):
        return None
    if not has_time:
        return version, max(older, key=lambda other: len(other.times))
    current = max(older, key=lambda other: (len(other.since(version).times), other.times[-1]))
    # Over the same period if there is one, so that a bad week is not blamed on a version.
    overlaps = current.times[-1] > version.times[0]
    return (version.since(current), current.since(version)) if overlaps else (version, current)
