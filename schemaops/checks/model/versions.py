"""Metrics by version of the model, and whether a canary is worse than the current one."""

from typing import NamedTuple

import numpy as np

from schemaops.checks.model.metrics import estimates
from schemaops.checks.model.scored import Scored, critical_z
from schemaops.checks.model.slicing import MOST_SLICES, shortfall
from schemaops.checks.slices import HIDDEN
from schemaops.core.privacy import to_cell
from schemaops.core.text import figure, quote
from schemaops.engine.stats.arrays import Integers
from schemaops.findings import Cell

# A version that served nothing in this last share of the rows has been retired.
RECENT = 0.1
# A version with this many times the rows of every other is the current one.
DOMINANCE = 1.5


class _Version(NamedTuple):
    name: Cell
    # Where its rows stand in the order of time, ascending.
    positions: Integers

    @property
    def rows(self) -> int:
        return len(self.positions)

    def since(self, position: int) -> "_Version":
        return self._replace(positions=self.positions[self.positions >= position])


def check_versions(scored: Scored, column: str, order: Integers) -> None:
    """`order` lists the rows in the order of time."""
    roles, present = scored.roles, scored.rows.table.column_names
    if column not in present:
        if scored.snapshot.kind == "serving":
            scored.skipped(f"Versions were not compared: {quote(column)} is absent.")
        return
    versions = _versions(scored, column, order)
    for version in sorted(versions, key=lambda version: version.positions[0]):
        found = estimates(roles.detailed, scored.outcomes.take(order[version.positions]))
        scored.measure_part(found, version.rows, slice={column: version.name})
    z = critical_z((len(versions) - 1) * len(roles.watched))
    for version in versions:
        others = [other for other in versions if other is not version]
        if others and (pair := _pair(version, others, len(order), roles.time in present)):
            _compare(scored, column, order, *pair, z)


def _versions(scored: Scored, column: str, order: Integers) -> list[_Version]:
    """Return the most used first."""
    encoded = scored.rows.table[column].combine_chunks().take(order).dictionary_encode()
    codes, values = encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist()
    counts = np.bincount(codes[codes >= 0])
    rows = dict(zip(values, counts.tolist(), strict=True))
    shown = scored.dataset.shown(column, rows, scored.snapshot)
    names = [to_cell(value) if value in shown else HIDDEN for value in values]
    most_used = np.argsort(-counts, kind="stable")[:MOST_SLICES]
    return [_Version(names[code], np.flatnonzero(codes == code)) for code in most_used]


def _pair(
    version: _Version, others: list[_Version], rows: int, is_timed: bool
) -> tuple[_Version, _Version] | None:
    """Return its rows and those of the version that it is to replace; None if it is no canary."""
    # Files may be sorted by version, so only a time column can show that a minority was retired.
    if not is_timed and version.rows <= DOMINANCE * others[0].rows:
        return version, others[0]
    first, last = version.positions[[0, -1]]
    if last < (1 - RECENT) * rows - 1:
        return None
    busiest = max(others, key=lambda other: other.since(first).rows)
    alongside = busiest.since(first)
    if not alongside.rows:
        return version, max(others, key=lambda other: other.positions[-1])
    their_first = busiest.positions[0]
    if abs(first - their_first) > RECENT * rows:
        is_canary = first > their_first
    else:
        is_canary = version.rows <= DOMINANCE * alongside.rows
    # Over the same period, so that a bad week is not blamed on a version.
    return (version.since(their_first), alongside) if is_canary else None


def _compare(
    scored: Scored, column: str, order: Integers, canary: _Version, current: _Version, z: float
) -> None:
    ours, theirs = (
        estimates(scored.roles.watched, scored.outcomes.take(order[version.positions]))
        for version in (canary, current)
    )
    for metric, estimate in ours.items():
        size = shortfall(metric, estimate, theirs.get(metric), z)
        if size and size >= scored.roles.model.min_decline:
            scored.report(
                "worse-version",
                "warning",
                f"{quote(metric.name)} is {figure(estimate.value)} for version "
                f"{quote(canary.name)} and {figure(theirs[metric].value)} for "
                f"{quote(current.name)}.",
                metric,
                hint="Check that both versions got the same kind of traffic before rolling on.",
                slice={column: canary.name},
                size=size,
            )
