"""Test rows that training has too, beyond what chance gives."""

import math
from collections.abc import Awaitable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.leakage.near import count_near
from schemaops.checks.leakage.overlap import check_ids, rows_of
from schemaops.checks.sample import sample_of
from schemaops.engine.measures import Rows
from schemaops.engine.tasks import gather
from schemaops.findings import MOST_EXAMPLES, Severity
from schemaops.readers.kernels import whole
from schemaops.stats.hashing import hash_rows
from schemaops.stats.tally import Tally
from schemaops.text import counted, percent, quote

# Repeats that were there before the split matter once they are this share of the test rows,
# and are an error from this many.
_SIZEABLE, _CERTAIN_ROWS = 0.01, 10
# A count is beyond chance if it exceeds this many times the expected one by so many deviations.
_MARGIN, _DEVIATIONS = 1.1, 4
# Rows are individual if at least these are distinct, and half of the columns tell nearly all apart.
_DISTINCT_SHARE, _DISTINCT_ROWS, _NEARLY_ALL = 0.2, 20, 0.995
# The fewest near duplicates that are of note, in rows and as a share.
_NEAR_ROWS, _NEAR_SHARE = 5, 0.005


class _Pair(NamedTuple):
    dataset: Dataset
    training: Snapshot
    test: Snapshot

    async def shared(self, columns: list[str]) -> Tally:
        """The test rows that training has too, in these columns."""
        if not columns:
            return Tally()
        matches = await self.test.table.matches(columns, self.training.table, columns, nulls=True)
        return matches.found

    async def repeats(self, columns: list[str]) -> int:
        return (await self.training.table.repeats(columns, nulls=True)).rows

    async def rows(self) -> list[int]:
        layouts = await gather(self.training.table.layout(), self.test.table.layout())
        return [layout.rows for layout in layouts]

    async def by_chance(self, repeats: int) -> float:
        """A fresh row has a twin in training as often as a training row has."""
        trained, tested = await self.rows()
        # Each repeat gives a twin to two rows at most.
        return tested * min(2 * repeats / trained, 1)


async def check_copies(dataset: Dataset, training: Snapshot, test: Snapshot) -> None:
    pair, declared = _Pair(dataset, training, test), dataset.schema.with_role("feature")
    # Asked before it is known which columns the files have, so that it shares the first scans.
    asked: list[Awaitable[Any]] = [
        check_ids(dataset, training, test),
        pair.shared(declared),
        gather(training.table.layout(), test.table.layout()),
        gather(*(sample_of(dataset, side) for side in (training, test) if declared)),
    ]
    told, alike, layouts, samples = await gather(*asked)
    on_both = layouts[0].columns.keys() & layouts[1].columns.keys()
    features = [name for name in declared if name in on_both]
    labels = [name for name in dataset.schema.with_role("label") if name in on_both]
    if not features or not all(layout.rows for layout in layouts):
        return
    if features != declared:
        alike = await pair.shared(features)
    if alike.rows:
        same = await pair.shared(features + labels)
        individual = _rows_are_individual(samples[0].table.select(features))
        if same.rows > told:
            await _check_identical(pair, same, features, labels, individual)
        await _check_conflicts(pair, _without(alike, same), features, labels, individual)
    if not told:
        _check_near(pair, features, *samples)


def _beyond(found: int, expected: float) -> bool:
    return found > _MARGIN * expected + _DEVIATIONS * math.sqrt(expected) + 1


def _distinct(columns: list[pa.Array]) -> int:
    return len(set(hash_rows(columns, len(columns[0])).tolist()))


def _rows_are_individual(sample: pa.Table) -> bool:
    """Whether half of the columns tell rows apart, so that equal rows are no coincidence."""
    columns = [
        column for column in map(whole, sample.columns) if np.ptp(hash_rows([column], len(column)))
    ]
    if len(columns) < 2:
        return False
    distinct, middle = _distinct(columns), (len(columns) + 1) // 2
    if distinct < max(_DISTINCT_SHARE * len(sample), _DISTINCT_ROWS):
        return False
    return max(_distinct(columns[:middle]), _distinct(columns[middle:])) >= _NEARLY_ALL * distinct


async def _check_identical(
    pair: _Pair, same: Tally, features: list[str], labels: list[str], individual: bool
) -> None:
    repeats = await pair.repeats(features + labels)
    trained, tested = await pair.rows()
    # Among few distinct rows, training may have escaped a repeat by luck.
    expected = await pair.by_chance(repeats) + (0 if individual else tested / trained)
    severity: Severity
    if _beyond(same.rows, expected):
        severity = "error"
    elif not individual:
        return
    elif same.rows >= _SIZEABLE * tested:
        severity = "error" if same.rows >= _CERTAIN_ROWS else "warning"
    else:
        severity = "note" if repeats else "warning"
    training = quote(pair.training.name)
    cause = f"No row repeats within {training}"
    if repeats:
        cause = f"{training} repeats {counted(repeats, 'row')} of its own"
        cause += ", and rows are too varied to be equal by chance" if individual else ""
    pair.dataset.report(
        "split-overlap",
        severity,
        f"{training} also holds {await rows_of(pair.test, same.rows)}, equal in every "
        f"feature{' and label' if labels else ''}. {cause}.",
        snapshot=pair.test,
        tally=same,
        subject=f"rows of {pair.training.name}",
        hint="Drop repeated rows before the split, and oversample only after it.",
    )


async def _check_conflicts(
    pair: _Pair, conflicts: Tally, features: list[str], labels: list[str], individual: bool
) -> None:
    if not conflicts.rows:
        return
    alike, same = await gather(pair.repeats(features), pair.repeats(features + labels))
    # Where features repeat by chance, different labels are only what the model cannot know.
    if not individual and not _beyond(conflicts.rows, await pair.by_chance(alike) + 1):
        return
    _, tested = await pair.rows()
    # Training has such conflicts within itself too.
    is_stray = conflicts.rows < _SIZEABLE * tested and alike > same
    pair.dataset.report(
        "conflicting-labels",
        "note" if is_stray else "warning",
        f"{quote(pair.training.name)} has the features of "
        f"{await rows_of(pair.test, conflicts.rows)}, but with another label.",
        snapshot=pair.test,
        columns=labels,
        tally=conflicts,
        subject=pair.training.name,
        hint="Find which label is right, and keep the row on one side only.",
    )


def _without(alike: Tally, same: Tally) -> Tally:
    """Tallies hold their first places only, so later ones cannot be told apart."""
    known = same.places[-1] if same.rows > MOST_EXAMPLES else math.inf
    places = tuple(place for place in alike.places if place < known and place not in same.places)
    return Tally(alike.rows - same.rows, places)


def _check_near(pair: _Pair, features: list[str], ours: Rows, theirs: Rows) -> None:
    dataset, training, test = pair
    near = count_near(ours.table.select(features), theirs.table.select(features))
    found, searched = len(near.rows), len(theirs.places)
    is_sizeable = found >= max(_NEAR_ROWS, _NEAR_SHARE * searched)
    # Twice chance, since that is itself only an estimate.
    if not is_sizeable or not _beyond(found, 2 * near.chance * searched):
        return
    places = np.sort(theirs.places[near.rows])[:MOST_EXAMPLES]
    dataset.report(
        "near-duplicates",
        "warning",
        f"{found:,} of {counted(searched, 'row')} searched in {quote(test.name)} "
        f"({percent(found / searched)}) are nearly the same as a row of {quote(training.name)}, "
        f"where chance gives {percent(near.chance) if near.chance else 'next to none'}.",
        snapshot=test,
        size=round(found / searched, 3),
        locations=test.table.locate(places.tolist()),
        subject=training.name,
        hint="Augment or resample after the split, and keep versions of one record together with "
        "`role: group`.",
    )
