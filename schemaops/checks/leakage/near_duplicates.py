"""Find test rows that equal a training row apart from rounding, noise, case or an edited cell."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.leakage.equal_rows import exceeds_chance
from schemaops.core.text import counted, percent, quote
from schemaops.data.readers.kernels import from_numpy
from schemaops.engine.measures import Rows
from schemaops.engine.stats.arrays import (
    Floats,
    Hashes,
    Integers,
    Mask,
    as_numbers,
    as_scalars,
    first_occurrences,
)
from schemaops.engine.stats.hashing import GOLDEN, hash_rows, mix, shuffled
from schemaops.findings import MAX_EXAMPLES

# The columns with the most distinct values in the first rows are compared.
_MIN_COLUMNS, _MAX_COLUMNS, _MAX_CANDIDATES, _CARDINALITY_ROWS = 4, 48, 192, 2000
# One mismatch is allowed per this many columns, and at least one from this many columns up.
_COLUMNS_PER_MISMATCH, _MIN_COLUMNS_FOR_MISMATCH = 8, 6
# Scaled numbers are clipped to this, so that null can be encoded far from all of them.
_MAX_SCALED = 1e12
# Numbers are close within this share of their column's interquartile range.
_TOLERANCE = 0.03
# Each round buckets rows by a few columns, on a grid this many times coarser than the tolerance.
_ROUNDS, _KEY_COLUMNS, _GRID = 8, 6, 12
# Rows do not come close by chance in this many continuous columns.
_MIN_CONTINUOUS_COLUMNS = 6
_MIN_NEAR_ROWS, _MIN_NEAR_SHARE = 5, 0.005


class NearDuplicates(NamedTuple):
    # The indices of test rows that are near a training row but identical to none.
    rows: Integers
    # The rate expected by chance: the share of training rows that are near another one.
    chance: float


def check_near_duplicates(
    dataset: Dataset, training: Snapshot, test: Snapshot, samples: list[Rows], reported: Integers
) -> None:
    """Report test rows that nearly equal a training row, except those already `reported`."""
    near = find_near_duplicates(samples[0].table, samples[1].table)
    positions = np.sort(samples[1].positions[near.rows])
    positions = positions[~np.isin(positions, reported)]
    found, searched = len(positions), len(samples[1].positions)
    is_common = found >= max(_MIN_NEAR_ROWS, _MIN_NEAR_SHARE * searched)
    # Twice chance, since that is itself only an estimate.
    if not is_common or not exceeds_chance(found, 2 * near.chance * searched):
        return
    dataset.report(
        "near-duplicates",
        "warning",
        f"{found:,} of {counted(searched, 'row')} searched in {quote(test.name)} "
        f"({percent(found / searched)}) are nearly the same as a row of {quote(training.name)}, "
        f"where chance gives {percent(near.chance) if near.chance else 'next to none'}.",
        snapshot=test,
        count=found,
        size=round(found / searched, 3),
        locations=test.table.locate(positions[:MAX_EXAMPLES].tolist()),
        subject=training.name,
        hint="Augment or resample after the split, and keep versions of one record together with "
        "`role: group`.",
    )


def find_near_duplicates(training: pa.Table, test: pa.Table) -> NearDuplicates:
    names = training.column_names[:_MAX_CANDIDATES]
    both = pa.concat_tables(
        [training.select(names), test.select(names)], promote_options="permissive"
    )
    columns = [as_scalars(column.combine_chunks()) for column in both.columns]
    # Identical rows are counted elsewhere, exactly. Training comes first, so its rows stay.
    kept = np.sort(first_occurrences(hash_rows(columns, len(both))))
    scaled = [_scaled(column.take(from_numpy(kept))) for column in columns]
    cardinality = np.array([len(set(values[:_CARDINALITY_ROWS].tolist())) for values in scaled])
    chosen = [
        i for i in np.argsort(-cardinality, kind="stable")[:_MAX_COLUMNS] if cardinality[i] > 1
    ]
    in_training = kept < len(training)
    if len(chosen) < _MIN_COLUMNS or in_training.all():
        return NearDuplicates(kept[:0], 0.0)
    near = _has_neighbour(np.column_stack([scaled[i] for i in chosen]), in_training)
    continuous = sum(
        pa.types.is_floating(columns[i].type)
        and cardinality[i] > min(len(kept), _CARDINALITY_ROWS) / 2
        for i in chosen
    )
    # Rows augmented before the split are as common within training, but are not chance.
    chance = 0.0 if continuous >= _MIN_CONTINUOUS_COLUMNS else float(near[in_training].mean())
    return NearDuplicates(kept[near & ~in_training] - len(training), chance)


def _scaled(values: pa.Array) -> Floats:
    """Encode a column as floats, scaled so that similar values differ by at most 1."""
    if pa.types.is_string(values.type) or pa.types.is_binary(values.type):
        if pa.types.is_string(values.type):
            values = pc.utf8_lower(pc.utf8_trim_whitespace(values))
        codes: Integers = values.dictionary_encode("encode").indices.to_numpy()
        return codes.astype(np.float64) * 2 * _GRID
    numbers = as_numbers(values)
    present = np.sort(numbers[~np.isnan(numbers)])
    if not len(present):
        return np.zeros(len(numbers))
    # `np.quantile` and a plain `np.unique` import `numpy.ma`, which takes longer than this search.
    low, middle, high = (present[round(share * (len(present) - 1))] for share in (0.25, 0.5, 0.75))
    with np.errstate(all="ignore"):
        unit = _TOLERANCE * (high - low or present.std() or 1)
        scaled: Floats = np.clip((numbers - middle) / unit, -_MAX_SCALED, _MAX_SCALED)
    return np.nan_to_num(scaled, nan=-2 * _MAX_SCALED)


def _has_neighbour(cells: Floats, in_training: Mask) -> Mask:
    """Flag the rows that are near another training row, using locality-sensitive hashing."""
    rows, width = cells.shape
    max_mismatches = width // _COLUMNS_PER_MISMATCH or int(width >= _MIN_COLUMNS_FOR_MISMATCH)
    near, positions = np.zeros(rows, np.bool_), np.arange(rows)
    for round_number in range(_ROUNDS):
        order, keys = _bucketed(cells, round_number)
        training_rows = np.flatnonzero(in_training[order])
        for adjacent in (
            training_rows.searchsorted(positions) - 1,
            training_rows.searchsorted(positions, "right"),
        ):
            other = order[training_rows.take(adjacent, mode="clip")]
            pairs = (keys[order] == keys[other]) & (order != other) & ~near[order]
            ours, theirs = order[pairs], other[pairs]
            differing = (np.abs(cells[ours] - cells[theirs]) > 1).sum(axis=1)
            near[ours[differing <= max_mismatches]] = True
    return near


def _bucketed(cells: Floats, round_number: int) -> tuple[Integers, Hashes]:
    """Hash rows into buckets. Return the row order that sorts by bucket, and each row's bucket."""
    rows, width = cells.shape
    columns = shuffled(width, round_number)
    keys = np.zeros(rows, np.uint64)
    for column in columns[1 : 1 + min(_KEY_COLUMNS, width // 2)]:
        # Each round shifts the grid, so that no boundary separates two close rows every time.
        grid = np.floor(cells[:, column] / _GRID + (round_number + 0.5) / _ROUNDS)
        keys = mix((keys + GOLDEN) ^ grid.astype(np.int64).view(np.uint64))
    return np.lexsort((cells[:, columns[0]], keys)), keys
