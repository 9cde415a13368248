"""Count the test rows that equal a training row, and judge whether chance explains them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.leakage.copies.evaluation import Evaluation
from schemaops.checks.leakage.copies.search import NO_ROWS, Pairs, find_rows
from schemaops.checks.leakage.overlap import id_columns
from schemaops.checks.sample import sample_of
from schemaops.data.readers.kernels import whole
from schemaops.engine.measures import Rows
from schemaops.engine.stats.arrays import Integers
from schemaops.engine.stats.hashing import hash_rows
from schemaops.engine.stats.tally import Tally
from schemaops.engine.tasks import both, gather

# A count is significant if it exceeds this multiple of the expected count by this z-score.
_CHANCE_MARGIN, _MIN_Z_SCORE = 1.1, 4
# Matches are not chance if enough rows are distinct, and half of the columns tell those apart.
_MIN_DISTINCT_SHARE, _MIN_DISTINCT_ROWS, _MIN_SHARE_SEPARATED = 0.2, 20, 0.995
_SAMPLE_ROWS = 10_000


class Counted(NamedTuple):
    """A count of matching test rows, with a few example pairs of test and training rows."""

    examples: Pairs = Pairs()
    rows: int = 0
    # Those of all the test rows, if the dataset lists rows.
    positions: Integers = NO_ROWS


class EqualRows(NamedTuple):
    features: list[str] = []
    labels: list[str] = []
    # Beyond chance: those equal in features and labels, and those equal in features alone.
    identical: Counted = Counted()
    conflicting: Counted = Counted()
    by_chance: Counted = Counted()
    # Whether there are more identical rows than training's own duplicate rate predicts.
    exceeds_repeats: bool = False
    # The test rows counted here that the search for copied content also found.
    certain: Integers = NO_ROWS


async def equal_in(training: Snapshot, test: Snapshot, columns: Sequence[str]) -> Tally:
    """Count the test rows that match a training row in these columns."""
    if not columns:
        return Tally()
    return (await test.table.matches(columns, training.table, columns, nulls=True)).found


async def samples_of(dataset: Dataset, training: Snapshot, evaluation: Evaluation) -> list[Rows]:
    """Sample training and test features, except those that the contamination search compares."""
    sides, features = (training, evaluation.snapshot), dataset.schema.with_role("feature")
    plain = [name for name in features if not any(name in c for c in evaluation.columns.values())]
    if len(plain) < 2:
        return []
    # The shared sample has every feature, and long texts would make it large.
    asked = (
        sample_of(dataset, side) if plain == features else side.table.sample(plain, _SAMPLE_ROWS)
        for side in sides
    )
    samples, layouts = await both(gather(*asked), gather(*(s.table.layout() for s in sides)))
    on_both = [name for name in plain if all(name in layout.columns for layout in layouts)]
    if not on_both or not all(layout.rows for layout in layouts):
        return []
    return [sample._replace(table=sample.table.select(on_both)) for sample in samples]


async def compare_rows(
    dataset: Dataset,
    training: Snapshot,
    evaluation: Evaluation,
    certain: Pairs,
    without_shared_ids: bool = False,
) -> EqualRows:
    """Classify test rows that equal a training row as duplicates, label conflicts or chance.

    `certain` holds the rows already known to be copies, which are never put down to chance.
    """
    test = evaluation.snapshot
    ours, theirs = await gather(test.table.layout(), training.table.layout())
    features, labels = (
        [n for n in dataset.schema.with_role(role) if n in ours.columns and n in theirs.columns]
        for role in ("feature", "label")
    )
    if not ours.rows or not theirs.rows or not (await equal_in(training, test, features)).rows:
        return EqualRows()

    async def tally(columns: list[str]) -> tuple[Tally, Pairs]:
        """Return the matching test rows: those not in `certain`, and those in it."""
        key = [*dict.fromkeys([*id_columns(dataset), *columns])] if without_shared_ids else []
        (rows, with_id), pairs = await both(
            gather(equal_in(training, test, columns), equal_in(training, test, key)),
            find_rows(training, test, certain.evaluation, columns),
        )
        return _subtract(_subtract(rows, with_id), Tally.of(pairs.evaluation, pack=True)), pairs

    async def expected(columns: list[str]) -> float:
        """The number of test rows expected to match by chance, from training's duplicate rate."""
        repeats = await training.table.repeats(columns, nulls=True)
        # Each repeat accounts for at most two rows with a match.
        return ours.rows * min(2 * repeats.rows / theirs.rows, 1)

    async def counted(rows: Tally, pairs: Pairs, columns: list[str]) -> Counted:
        examples = await find_rows(training, test, rows.positions, columns)
        positions = np.append(rows.unpacked(), pairs.evaluation)
        return Counted(Pairs.joined([examples, pairs]).firsts(), rows.rows + pairs.size, positions)

    (alike, certain_alike), (same, certain_same) = await gather(
        tally(features), tally(features + labels)
    )
    conflicts, samples = _subtract(alike, same), await samples_of(dataset, training, evaluation)
    # Unless most test rows match too, duplicates in training come from oversampling.
    is_oversampled = alike.rows < ours.rows / 2
    is_varied = bool(samples) and _is_high_cardinality(samples[0].table, is_oversampled)
    # If all features are text, the remaining matches are common phrases.
    has_others = not set(features) <= set(evaluation.columns.get("text", ()))
    exceeds_repeats, is_conflict = False, is_varied
    if same.rows and has_others:
        # Among few distinct rows, training may have escaped a repeat by luck.
        luck = 0 if is_varied else ours.rows / theirs.rows
        exceeds_repeats = exceeds_chance(same.rows, await expected(features + labels) + luck)
    if conflicts.rows and has_others and not is_varied:
        is_conflict = exceeds_chance(conflicts.rows, await expected(features) + 1)
    # Where features repeat by chance, different labels are ordinary label noise.
    same = same if is_varied or exceeds_repeats else Tally()
    conflicts = conflicts if is_conflict else Tally()
    identical, conflicting, by_chance = await gather(
        counted(same, certain_same, features + labels),
        counted(conflicts, certain_alike.without(certain_same.evaluation), features),
        counted(_subtract(_subtract(alike, same), conflicts), Pairs(), features),
    )
    return EqualRows(
        features,
        labels,
        identical,
        conflicting,
        by_chance,
        exceeds_repeats,
        certain_alike.evaluation,
    )


def exceeds_chance(found: int, expected: float) -> bool:
    return found > _CHANCE_MARGIN * expected + _MIN_Z_SCORE * math.sqrt(expected) + 1


def _count_distinct(columns: list[pa.Array]) -> int:
    return len(set(hash_rows(columns, len(columns[0])).tolist()))


def _is_high_cardinality(sample: pa.Table, is_oversampled: bool) -> bool:
    """Whether half of the columns identify a row, so that equal rows are no coincidence."""
    columns = [
        column for column in map(whole, sample.columns) if np.ptp(hash_rows([column], len(column)))
    ]
    if len(columns) < 2:
        return False
    distinct, middle = _count_distinct(columns), (len(columns) + 1) // 2
    if distinct < max(_MIN_DISTINCT_SHARE * len(sample) * (not is_oversampled), _MIN_DISTINCT_ROWS):
        return False
    return (
        max(_count_distinct(columns[:middle]), _count_distinct(columns[middle:]))
        >= _MIN_SHARE_SEPARATED * distinct
    )


def _subtract(rows: Tally, some: Tally) -> Tally:
    """Remove the rows of `some` from `rows`, keeping only the positions known to remain."""
    if rows.packed:
        return Tally.of(np.setdiff1d(rows.unpacked(), some.unpacked()), pack=True)
    known = some.positions[-1] if some.rows > len(some.positions) > 0 else math.inf
    positions = tuple(p for p in rows.positions if p < known and p not in some.positions)
    return Tally(rows.rows - some.rows, positions)
