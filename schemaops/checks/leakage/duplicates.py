"""Find test rows that duplicate training rows more often than chance would explain."""

import math
from collections.abc import Awaitable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.leakage.near_duplicates import find_near_duplicates
from schemaops.checks.leakage.overlap import check_ids, describe_rows
from schemaops.checks.sample import sample_of
from schemaops.core.text import counted, percent, quote
from schemaops.data.readers.kernels import whole
from schemaops.engine.measures import Rows
from schemaops.engine.stats.hashing import hash_rows
from schemaops.engine.stats.tally import Tally
from schemaops.engine.tasks import gather
from schemaops.findings import MOST_EXAMPLES, Severity

# Duplicates that existed before the split are reported from this share of the test rows,
# and are an error from this many rows.
_MIN_SHARE, _MIN_ROWS_FOR_ERROR = 0.01, 10
# A count is beyond chance if it exceeds this many times the expected one by this z-score.
_CHANCE_MARGIN, _MIN_Z_SCORE = 1.1, 4
# Equal rows are no coincidence if this many are distinct, and half of the columns separate them.
_MIN_DISTINCT_SHARE, _MIN_DISTINCT_ROWS, _MIN_SHARE_SEPARATED = 0.2, 20, 0.995
_MIN_NEAR_ROWS, _MIN_NEAR_SHARE = 5, 0.005


class _TrainTest(NamedTuple):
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

    async def expected_matches(self, repeats: int) -> float:
        """A new row matches a training row as often as training rows match each other."""
        trained, tested = await self.rows()
        # Each repeat accounts for at most two rows with a match.
        return tested * min(2 * repeats / trained, 1)


async def check_duplicates(dataset: Dataset, training: Snapshot, test: Snapshot) -> None:
    pair, declared = _TrainTest(dataset, training, test), dataset.schema.with_role("feature")
    # Asked before it is known which columns the files have, so that it shares the first scans.
    asked: list[Awaitable[Any]] = [
        check_ids(dataset, training, test),
        pair.shared(declared),
        gather(training.table.layout(), test.table.layout()),
        gather(*(sample_of(dataset, side) for side in (training, test) if declared)),
    ]
    shared_ids, same_features, layouts, samples = await gather(*asked)
    on_both = layouts[0].columns.keys() & layouts[1].columns.keys()
    features = [name for name in declared if name in on_both]
    labels = [name for name in dataset.schema.with_role("label") if name in on_both]
    if not features or not all(layout.rows for layout in layouts):
        return
    if features != declared:
        same_features = await pair.shared(features)
    if same_features.rows:
        same = await pair.shared(features + labels)
        high_cardinality = _is_high_cardinality(samples[0].table.select(features))
        if same.rows > shared_ids:
            await _check_identical(pair, same, features, labels, high_cardinality)
        await _check_conflicts(
            pair, _subtract(same_features, same), features, labels, high_cardinality
        )
    if not shared_ids:
        _check_near(pair, features, *samples)


def _exceeds_chance(found: int, expected: float) -> bool:
    return found > _CHANCE_MARGIN * expected + _MIN_Z_SCORE * math.sqrt(expected) + 1


def _count_distinct(columns: list[pa.Array]) -> int:
    return len(set(hash_rows(columns, len(columns[0])).tolist()))


def _is_high_cardinality(sample: pa.Table) -> bool:
    """Whether half of the columns identify a row, so that equal rows are no coincidence."""
    columns = [
        column for column in map(whole, sample.columns) if np.ptp(hash_rows([column], len(column)))
    ]
    if len(columns) < 2:
        return False
    distinct, middle = _count_distinct(columns), (len(columns) + 1) // 2
    if distinct < max(_MIN_DISTINCT_SHARE * len(sample), _MIN_DISTINCT_ROWS):
        return False
    return (
        max(_count_distinct(columns[:middle]), _count_distinct(columns[middle:]))
        >= _MIN_SHARE_SEPARATED * distinct
    )


async def _check_identical(
    pair: _TrainTest, same: Tally, features: list[str], labels: list[str], high_cardinality: bool
) -> None:
    repeats = await pair.repeats(features + labels)
    trained, tested = await pair.rows()
    # Among few distinct rows, training may have escaped a repeat by luck.
    expected = await pair.expected_matches(repeats) + (0 if high_cardinality else tested / trained)
    severity: Severity
    if _exceeds_chance(same.rows, expected):
        severity = "error"
    elif not high_cardinality:
        return
    elif same.rows >= _MIN_SHARE * tested:
        severity = "error" if same.rows >= _MIN_ROWS_FOR_ERROR else "warning"
    else:
        severity = "note" if repeats else "warning"
    training = quote(pair.training.name)
    cause = f"No row repeats within {training}"
    if repeats:
        cause = f"{training} repeats {counted(repeats, 'row')} of its own"
        cause += ", and rows are too varied to be equal by chance" if high_cardinality else ""
    pair.dataset.report(
        "split-overlap",
        severity,
        f"{training} also holds {await describe_rows(pair.test, same.rows)}, equal in every "
        f"feature{' and label' if labels else ''}. {cause}.",
        snapshot=pair.test,
        tally=same,
        subject=f"rows of {pair.training.name}",
        hint="Drop repeated rows before the split, and oversample only after it.",
    )


async def _check_conflicts(
    pair: _TrainTest,
    conflicts: Tally,
    features: list[str],
    labels: list[str],
    high_cardinality: bool,
) -> None:
    if not conflicts.rows:
        return
    same_features, same = await gather(pair.repeats(features), pair.repeats(features + labels))
    # Where features repeat by chance, different labels are ordinary label noise.
    if not high_cardinality and not _exceeds_chance(
        conflicts.rows, await pair.expected_matches(same_features) + 1
    ):
        return
    _, tested = await pair.rows()
    # Training has such conflicts within itself too.
    is_rare = conflicts.rows < _MIN_SHARE * tested and same_features > same
    pair.dataset.report(
        "conflicting-labels",
        "note" if is_rare else "warning",
        f"{quote(pair.training.name)} has the features of "
        f"{await describe_rows(pair.test, conflicts.rows)}, but with another label.",
        snapshot=pair.test,
        columns=labels,
        tally=conflicts,
        subject=pair.training.name,
        hint="Find which label is right, and keep the row on one side only.",
    )


def _subtract(same_features: Tally, same: Tally) -> Tally:
    """A tally keeps only its first row positions, so later ones cannot be subtracted."""
    known = same.places[-1] if same.rows > MOST_EXAMPLES else math.inf
    places = tuple(
        place for place in same_features.places if place < known and place not in same.places
    )
    return Tally(same_features.rows - same.rows, places)


def _check_near(
    pair: _TrainTest, features: list[str], training_sample: Rows, test_sample: Rows
) -> None:
    dataset, training, test = pair
    near = find_near_duplicates(
        training_sample.table.select(features), test_sample.table.select(features)
    )
    found, searched = len(near.rows), len(test_sample.places)
    is_common = found >= max(_MIN_NEAR_ROWS, _MIN_NEAR_SHARE * searched)
    # Twice chance, since that is itself only an estimate.
    if not is_common or not _exceeds_chance(found, 2 * near.chance * searched):
        return
    places = np.sort(test_sample.places[near.rows])[:MOST_EXAMPLES]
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
