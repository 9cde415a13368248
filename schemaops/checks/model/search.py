"""Look for weak slices that the schema does not declare: single columns, and pairs of them."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from schemaops.checks.model.hardness import losses_of, severity_of, z_scores
from schemaops.checks.model.metrics import estimates
from schemaops.checks.model.scored import LEAST_SUPPORT, Scored, critical_z, subsample
from schemaops.checks.model.slicing import report_weakness, weakness_in
from schemaops.checks.slices import Partition, Slice, partitions
from schemaops.engine.stats.arrays import Floats, Integers, Mask
from schemaops.schema.column import SCALAR

LEAST_ROWS = 4 * LEAST_SUPPORT
MOST_ROWS = 50_000
# Pairs are made among this many columns: those along which the errors vary most.
MOST_PAIRED = 12
MOST_TRIED = 200
MOST_REPORTED = 3


class _Candidate(NamedTuple):
    z: float
    # For each of its columns, how that divides the rows and which part is meant.
    conditions: tuple[tuple[Partition, int], ...]

    def rows(self) -> Mask:
        inside: Mask = np.all([column.codes == code for column, code in self.conditions], axis=0)
        return inside

    def cells(self) -> Integers:
        return _crossed(*(column for column, _ in self.conditions))

    def slice(self, rows: int) -> Slice:
        labels = (column.slices[code].labels for column, code in self.conditions)
        return Slice({name: label for part in labels for name, label in part.items()}, rows)


async def search_slices(scored: Scored, reported_rows: Mask) -> None:
    """Slices that overlap `reported_rows`, those of slices already reported, are no news."""
    names = await _searchable_columns(scored)
    usable = np.flatnonzero(scored.outcomes.judgeable())
    if not names or scored.outcomes.prediction is None or len(usable) < LEAST_ROWS:
        return
    rows = subsample(usable, MOST_ROWS)
    table = await scored.fetch(rows, names)
    found = partitions(scored.dataset, table, [scored.snapshot], names, search_ranges=True)
    columns = [partition for partition in found if len(partition.columns) == 1]
    source = "" if len(rows) == len(usable) else f" in a sample of {len(rows):,} rows"
    sample = scored._replace(outcomes=scored.outcomes.take(rows))
    _report_weakest(sample, columns, reported_rows[rows], f" Found by search{source}.")


async def _searchable_columns(scored: Scored) -> list[str]:
    schema, model = scored.dataset.schema, scored.roles.model
    present = (await scored.snapshot.table.layout()).columns
    return [
        name
        for name in schema.with_role("feature", "metadata")
        if name in present
        and schema.columns[name].type in SCALAR
        and not schema.columns[name].sensitive
        and name not in (*model.track, model.version_column)
    ]


def _report_weakest(
    scored: Scored, columns: list[Partition], reported_rows: Mask, remark: str
) -> None:
    outcomes, classifies = scored.outcomes, scored.roles.classifies
    losses = losses_of(outcomes, classifies)
    candidates, comparisons = _candidates(columns, losses)
    metrics = [metric for metric in scored.roles.compared if not metric.is_tracked]
    z = critical_z(comparisons * len(metrics))
    reported = 0
    for candidate in candidates[:MOST_TRIED]:
        inside, rest = candidate.rows(), ~reported_rows
        # Columns that go together, such as length and width, give one slice under many names.
        if reported_rows[inside].mean() > 0.5:
            continue
        if z_scores(losses[rest], inside[rest].astype(np.int64), 2)[1] < z:
            continue
        cells = candidate.cells()
        severity = severity_of(outcomes.take(rest), classifies, inside[rest], cells[rest], z)
        if severity is None:
            continue
        slice_, rows = candidate.slice(int(inside.sum())), np.flatnonzero(inside)
        found = estimates(metrics, outcomes.take(rows))
        if weakness := weakness_in(scored, slice_, rows, found, z):
            scored.measure_part(found, len(rows), slice=slice_.labels)
            report_weakness(scored, weakness, severity, remark)
            reported_rows, reported = reported_rows | inside, reported + 1
            if reported == MOST_REPORTED:
                return


def _candidates(columns: list[Partition], losses: Floats) -> tuple[list[_Candidate], int]:
    """Return the likeliest weak slices first, and how many slices were looked at."""
    least = critical_z(1)
    singles = [_slice_z_scores(losses, column) for column in columns]
    found = [
        _Candidate(float(scores[code]), ((column, int(code)),))
        for column, scores in zip(columns, singles, strict=True)
        for code in np.flatnonzero(scores > least)
    ]
    comparisons = sum(map(len, singles))
    strongest = sorted(range(len(columns)), key=lambda i: -singles[i].max())[:MOST_PAIRED]
    for one, other in combinations(sorted(strongest), 2):
        first, second = columns[one], columns[other]
        if first.columns == second.columns:
            continue
        scores = _slice_z_scores(losses, first, second)
        comparisons += int(np.count_nonzero(scores))
        # A pair must say clearly more than either of its columns does alone.
        alone = np.maximum.outer(singles[one], singles[other])
        found += [
            _Candidate(float(scores[i, j]), ((first, int(i)), (second, int(j))))
            for i, j in np.argwhere(scores > np.maximum(alone + 1, least))
        ]
    return sorted(found, key=lambda candidate: -candidate.z), comparisons


def _slice_z_scores(losses: Floats, *columns: Partition) -> Floats:
    """Return an array with an axis for each column, and a z-score for each of their slices."""
    shape = _shape(columns)
    scores = z_scores(losses, _crossed(*columns), int(np.prod(shape))).reshape(shape)
    return scores[tuple(slice(len(column.slices)) for column in columns)]


def _crossed(*columns: Partition) -> Integers:
    return np.ravel_multi_index([column.codes for column in columns], _shape(columns))


def _shape(columns: tuple[Partition, ...]) -> list[int]:
    """A partition has one more code than slices, for the rows that are in none."""
    return [len(column.slices) + 1 for column in columns]
