"""Test rows that training has too, beyond what chance gives."""

import math

import numpy as np
import pyarrow as pa

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.leakage.near import count_near
from schemaops.checks.leakage.overlap import check_ids, rows_of
from schemaops.checks.sample import sample_of
from schemaops.engine.tasks import gather
from schemaops.findings import MOST_EXAMPLES, Severity
from schemaops.stats.hashing import hash_rows
from schemaops.stats.tally import Tally
from schemaops.text import counted, percent, quote

# Repeats that were there before the split matter once they are this share of the test rows.
_SIZEABLE = 0.01


async def check_copies(dataset: Dataset, training: Snapshot, test: Snapshot) -> None:
    layouts = await gather(training.table.layout(), test.table.layout())
    if not all(layout.rows for layout in layouts):
        return
    on_both = layouts[0].columns.keys() & layouts[1].columns.keys()
    features, labels = (
        [name for name in dataset.schema.with_role(role) if name in on_both]
        for role in ("feature", "label")
    )
    told = await check_ids(dataset, training, test)
    if features:
        await _check_identical(dataset, training, test, features, labels, told)
        if not told:
            await _check_near(dataset, training, test, features)


def _beyond(found: int, expected: float) -> bool:
    return found > 1.1 * expected + 4 * math.sqrt(expected) + 1


def _distinct(columns: list[pa.Array]) -> int:
    return len(np.unique(hash_rows(columns, len(columns[0]))))


def _rows_are_individual(sample: pa.Table) -> bool:
    """Whether half of the columns tell rows apart, so that equal rows are no coincidence."""
    columns = [column.combine_chunks() for column in sample.columns]
    columns = [column for column in columns if _distinct([column]) > 1]
    if not columns or (distinct := _distinct(columns)) < max(len(sample) / 5, 20):
        return False
    middle = (len(columns) + 1) // 2
    halves = [half for half in (columns[:middle], columns[middle:]) if half]
    return len(columns) > 1 and max(map(_distinct, halves)) >= 0.995 * distinct


async def _check_identical(
    dataset: Dataset,
    training: Snapshot,
    test: Snapshot,
    features: list[str],
    labels: list[str],
    told: int,
) -> None:
    alike = (await test.table.matches(features, training.table, features, nulls=True)).found
    if not alike.rows:
        return
    whole = features + labels
    same = (await test.table.matches(whole, training.table, whole, nulls=True)).found
    trained, tested = (await training.table.layout()).rows, (await test.table.layout()).rows
    individual = _rows_are_individual((await sample_of(dataset, training)).table.select(features))

    async def chance(columns: list[str]) -> tuple[int, float]:
        """A fresh row has a twin in training as often as a training row has."""
        repeats = (await training.table.repeats(columns, nulls=True)).rows
        # Each repeat gives a twin to two rows at most.
        return repeats, tested * min(2 * repeats / trained, 1)

    repeats, expected = await chance(whole)
    severity: Severity | None = None
    if _beyond(same.rows, expected + (not individual) * tested / trained):
        severity = "error"
    elif individual and same.rows >= _SIZEABLE * tested:
        severity = "error" if same.rows >= 10 else "warning"
    elif individual:
        severity = "note" if repeats else "warning"
    if severity and same.rows > told:
        cause = (
            f"{quote(training.name)} repeats {counted(repeats, 'row')} of its own"
            if repeats
            else f"No row repeats within {quote(training.name)}"
        )
        dataset.report(
            "split-overlap",
            severity,
            f"{quote(training.name)} also holds {await rows_of(test, same.rows)}, equal in every "
            f"feature{' and label' * bool(labels)}. {cause}"
            f"{', and rows are too varied to be equal by chance' * (individual and repeats > 0)}.",
            snapshot=test,
            tally=same,
            subject=f"rows of {training.name}",
            hint="Drop repeated rows before the split, and oversample only after it.",
        )
    conflicts = _without(alike, same)
    # Where features repeat by chance, different labels are only what the model cannot know.
    if conflicts.rows and (individual or _beyond(conflicts.rows, (await chance(features))[1] + 1)):
        stray = conflicts.rows < _SIZEABLE * tested and (await chance(features))[0] > repeats
        dataset.report(
            "conflicting-labels",
            "note" if stray else "warning",
            f"{quote(training.name)} has the features of {await rows_of(test, conflicts.rows)}, "
            "but with another label.",
            snapshot=test,
            columns=labels,
            tally=conflicts,
            subject=training.name,
            hint="Find which label is right, and keep the row on one side only.",
        )


def _without(alike: Tally, same: Tally) -> Tally:
    """Tallies hold their first places only, so later ones cannot be told apart."""
    known = same.places[-1] if same.rows > MOST_EXAMPLES else math.inf
    places = tuple(place for place in alike.places if place < known and place not in same.places)
    return Tally(alike.rows - same.rows, places)


async def _check_near(
    dataset: Dataset, training: Snapshot, test: Snapshot, features: list[str]
) -> None:
    ours, theirs = await gather(sample_of(dataset, training), sample_of(dataset, test))
    near = count_near(ours.table.select(features), theirs.table.select(features))
    found, searched = len(near.rows), len(theirs.places)
    if found < max(5, searched / 200) or not _beyond(found, 2 * near.chance * searched):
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
