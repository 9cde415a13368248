"""Find test rows that are a training row but for rounding, noise, case or an edited cell."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.leakage.variables import flat, numbers_of
from schemaops.readers.kernels import from_numpy
from schemaops.stats.arrays import Floats, Hashes, Integers, Mask
from schemaops.stats.hashing import GOLDEN, hash_rows, mix

# Of the first columns, the most varied are compared; variety is judged on the first rows.
_FEWEST_COLUMNS, _MOST_COLUMNS, _FIRST_COLUMNS, _FIRST_ROWS = 4, 48, 192, 2000
# One column in so many may differ, and one from this many columns.
_COLUMNS_A_DIFFERENCE, _COLUMNS_FOR_ONE = 8, 6
# Scaled numbers stay within this, so that null can stand far from all.
_FAR = 1e12
# Numbers are close within this share of their column's interquartile range.
_CLOSE = 0.03
# Each round buckets rows by a few columns, on a grid this many times coarser than "close".
_ROUNDS, _KEY_COLUMNS, _GRID = 8, 6, 12
# Rows do not come close by chance in this many columns of measurements.
_UNMISTAKABLE = 6


class Near(NamedTuple):
    # Test rows, by number, that are near a training row and identical to none.
    rows: Integers
    # The share that chance would give: that of training rows near another one.
    chance: float


def count_near(training: pa.Table, test: pa.Table) -> Near:
    names = training.column_names[:_FIRST_COLUMNS]
    both = pa.concat_tables(
        [training.select(names), test.select(names)], promote_options="permissive"
    )
    columns = [flat(column.combine_chunks()) for column in both.columns]
    # Identical rows are counted elsewhere, exactly. Training comes first, so its rows stay.
    _, kept = np.unique(hash_rows(columns, len(both)), return_index=True)
    kept.sort()
    scaled = [_scaled(column.take(from_numpy(kept))) for column in columns]
    variety = np.array([len(set(values[:_FIRST_ROWS].tolist())) for values in scaled])
    chosen = [i for i in np.argsort(-variety, kind="stable")[:_MOST_COLUMNS] if variety[i] > 1]
    in_training = kept < len(training)
    if len(chosen) < _FEWEST_COLUMNS or in_training.all():
        return Near(kept[:0], 0.0)
    near = _has_neighbour(np.column_stack([scaled[i] for i in chosen]), in_training)
    measured = sum(
        pa.types.is_floating(columns[i].type) and variety[i] > min(len(kept), _FIRST_ROWS) / 2
        for i in chosen
    )
    # Versions made before the split are as common within training, yet they are no chance.
    chance = 0.0 if measured >= _UNMISTAKABLE else float(near[in_training].mean())
    return Near(kept[near & ~in_training] - len(training), chance)


def _scaled(values: pa.Array) -> Floats:
    """Return numbers that differ by 1 at most where the cells are close."""
    if pa.types.is_string(values.type) or pa.types.is_binary(values.type):
        if pa.types.is_string(values.type):
            values = pc.utf8_lower(pc.utf8_trim_whitespace(values))
        codes: Integers = values.dictionary_encode("encode").indices.to_numpy()
        return codes.astype(np.float64) * 2 * _GRID
    numbers = numbers_of(values)
    present = np.sort(numbers[~np.isnan(numbers)])
    if not len(present):
        return np.zeros(len(numbers))
    # `np.quantile` and a plain `np.unique` import `numpy.ma`, which takes longer than this search.
    low, middle, high = (present[round(share * (len(present) - 1))] for share in (0.25, 0.5, 0.75))
    with np.errstate(all="ignore"):
        unit = _CLOSE * (high - low or present.std() or 1)
        scaled: Floats = np.clip((numbers - middle) / unit, -_FAR, _FAR)
    return np.nan_to_num(scaled, nan=-2 * _FAR)


def _has_neighbour(cells: Floats, in_training: Mask) -> Mask:
    """Compare each row with the training rows next to it in its bucket, in several bucketings."""
    rows, width = cells.shape
    may_differ = width // _COLUMNS_A_DIFFERENCE or int(width >= _COLUMNS_FOR_ONE)
    near, place = np.zeros(rows, np.bool_), np.arange(rows)
    for turn in range(_ROUNDS):
        order, keys = _bucketed(cells, turn)
        trained = np.flatnonzero(in_training[order])
        for beside in (trained.searchsorted(place) - 1, trained.searchsorted(place, "right")):
            other = order[trained.take(beside, mode="clip")]
            pairs = (keys[order] == keys[other]) & (order != other) & ~near[order]
            ours, theirs = order[pairs], other[pairs]
            differing = (np.abs(cells[ours] - cells[theirs]) > 1).sum(axis=1)
            near[ours[differing <= may_differ]] = True
    return near


def _bucketed(cells: Floats, turn: int) -> tuple[Integers, Hashes]:
    """Return the rows in the order of their buckets and of one more column, and their buckets."""
    rows, width = cells.shape
    # Shuffled by a hash, which unlike numpy's generators is the same in every version.
    shuffled = np.argsort(mix((np.arange(width, dtype=np.uint64) + turn * width + 1) * GOLDEN))
    keys = np.zeros(rows, np.uint64)
    for column in shuffled[1 : 1 + min(_KEY_COLUMNS, width // 2)]:
        # Each turn shifts the grid, so that no border parts two close rows every time.
        grid = np.floor(cells[:, column] / _GRID + (turn + 0.5) / _ROUNDS)
        keys = mix((keys + GOLDEN) ^ grid.astype(np.int64).view(np.uint64))
    return np.lexsort((cells[:, shuffled[0]], keys)), keys
