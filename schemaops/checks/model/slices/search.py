"""Search single columns, and pairs of them, for weak slices that the schema does not declare."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from schemaops.checks.model.evaluation import MIN_SUPPORT, Evaluation, critical_z
from schemaops.checks.model.metrics.definitions import estimate_all
from schemaops.checks.model.slices.declared import MAX_SLICES, report_weakness, weakness_in
from schemaops.checks.model.slices.difficulty import losses_of, severity_of, z_scores
from schemaops.checks.slices import Partition, Slice, partitions
from schemaops.engine.stats.arrays import Floats, Integers, Mask
from schemaops.engine.stats.hashing import subsample

MIN_ROWS, MAX_ROWS = 4 * MIN_SUPPORT, 50_000
# Pairs are made among this many columns: those along which the errors vary most.
MAX_PAIRED_COLUMNS = 12
MAX_REPORTED = 3


class _Candidate(NamedTuple):
    z: float
    columns: tuple[Partition, ...]
    # Which slice of each column is meant.
    codes: tuple[int, ...]


async def search_slices(evaluation: Evaluation, reported_rows: Mask) -> None:
    """Find and report undeclared slices with high error, beyond those in `reported_rows`."""
    dataset, roles = evaluation.dataset, evaluation.roles
    names = await evaluation.inputs("feature", "metadata")
    names = [name for name in names if not dataset.schema.columns[name].sensitive]
    usable = np.flatnonzero(evaluation.outcomes.is_complete())
    if not names or evaluation.outcomes.prediction is None or len(usable) < MIN_ROWS:
        return
    rows = subsample(usable, MAX_ROWS)
    source = "" if len(rows) == len(usable) else f" in a sample of {len(rows):,} rows"
    table, outcomes = await evaluation.fetch(rows, names), evaluation.outcomes.take(rows)
    found = partitions(dataset, table, [evaluation.snapshot], names, search_ranges=True)
    losses = losses_of(outcomes, roles.classifies)
    candidates, comparisons = _candidates([p for p in found if len(p.columns) == 1], losses)
    metrics = [metric for metric in roles.slice_metrics if not metric.is_tracked]
    z, rest, reported = critical_z(comparisons * len(metrics)), ~reported_rows[rows], 0
    for _, columns, codes in candidates[:MAX_SLICES]:
        cells = _cells(columns)
        inside = cells == np.ravel_multi_index(codes, _shape(columns))
        # Skip slices that mostly repeat a reported one, as correlated columns produce.
        if rest[inside].mean() < 0.5 or z_scores(losses[rest], inside[rest] * 1, 2)[1] < z:
            continue
        severity = severity_of(outcomes.take(rest), roles.classifies, inside[rest], cells[rest], z)
        parts = (column.slices[code].labels for column, code in zip(columns, codes, strict=True))
        slice_ = Slice({k: v for labels in parts for k, v in labels.items()}, int(inside.sum()))
        estimates = estimate_all(metrics, outcomes.take(inside)) if severity else {}
        weakness = weakness_in(evaluation, slice_, estimates, outcomes.take(~inside), z)
        if severity and weakness:
            evaluation.record(estimates, slice_.rows, slice=slice_.labels)
            report_weakness(evaluation, weakness, severity, f" Found by search{source}.")
            rest, reported = rest & ~inside, reported + 1
            if reported == MAX_REPORTED:
                return


def _candidates(columns: list[Partition], losses: Floats) -> tuple[list[_Candidate], int]:
    """Return the slices of unusually high loss, highest z first, and how many were tested."""
    singles = [_slice_z_scores(losses, column) for column in columns]
    tests: list[tuple[tuple[Partition, ...], Floats, Floats | float]] = [
        ((column,), scores, 0) for column, scores in zip(columns, singles, strict=True)
    ]
    strongest = sorted(range(len(columns)), key=lambda i: -singles[i].max())[:MAX_PAIRED_COLUMNS]
    for i, j in combinations(sorted(strongest), 2):
        if (pair := (columns[i], columns[j]))[0].columns != pair[1].columns:
            # A pair must say clearly more than either of its columns does alone.
            floor = np.maximum.outer(singles[i], singles[j]) + 1
            tests.append((pair, _slice_z_scores(losses, *pair), floor))
    found = [
        _Candidate(float(scores[tuple(codes)]), crossed, tuple(codes))
        for crossed, scores, floor in tests
        for codes in np.argwhere(scores > np.maximum(floor, critical_z(1)))
    ]
    comparisons = sum(int(np.count_nonzero(scores)) for _, scores, _ in tests)
    return sorted(found, key=lambda candidate: -candidate.z), comparisons


def _slice_z_scores(losses: Floats, *columns: Partition) -> Floats:
    """Return the z-score of the mean loss in each slice, as an array with one axis per column."""
    shape = _shape(columns)
    scores = z_scores(losses, _cells(columns), int(np.prod(shape))).reshape(shape)
    return scores[tuple(slice(len(column.slices)) for column in columns)]


def _cells(columns: tuple[Partition, ...]) -> Integers:
    return np.ravel_multi_index([column.codes for column in columns], _shape(columns))


def _shape(columns: tuple[Partition, ...]) -> list[int]:
    """Return the shape of the columns' cross-tabulation, with a level for rows in no slice."""
    return [len(column.slices) + 1 for column in columns]
