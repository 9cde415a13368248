"""Random draws and row replacement on Arrow arrays."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from schemaops.engine.stats.arrays import Floats, Integers, to_floats
from schemaops.engine.stats.vectors import numbers_in

Columns = dict[str, pa.Array]
# numpy's older generator, because it alone promises the same numbers in every version.
Random = np.random.RandomState


def seeded(text: str) -> Random:
    return Random(list(text.encode(errors="replace")))


def random_integers(random: Random, count: int, low: ArrayLike, high: ArrayLike) -> Integers:
    """Draw integers from `low` to `high` inclusive. Either bound may be an array."""
    choices = np.subtract(high, low) + 1
    drawn: Integers = np.add(low, (random.random_sample(count) * choices).astype(np.int64))
    return drawn


def random_choice(random: Random, count: int, values: pa.Array) -> pa.Array:
    return values.take(random_integers(random, count, 0, len(values) - 1))


def to_array(values: Sequence[Any], type_: pa.DataType) -> pa.Array:
    """Convert values to an Arrow array, with null for any that the type cannot hold."""
    try:
        return pa.array(values, type_)
    except (pa.ArrowException, OverflowError):
        if len(values) == 1:
            return pa.nulls(1, type_)
        return pa.concat_arrays([to_array([value], type_) for value in values])


def to_lists(items: pa.Array, lengths: Integers) -> pa.Array:
    return pa.ListArray.from_arrays(pa.array(np.append(0, lengths.cumsum()), pa.int32()), items)


def interleaved(choices: Integers, makers: Sequence[Callable[[Integers], pa.Array]]) -> pa.Array:
    """Build an array in which row `i` comes from `makers[choices[i]]`, called with row indices."""
    groups = [np.flatnonzero(choices == number) for number in range(len(makers))]
    parts = [make(rows) for make, rows in zip(makers, groups, strict=True) if len(rows)]
    sources = np.empty(len(choices), np.int64)
    sources[np.concatenate(groups)] = np.arange(len(choices))
    return pa.concat_arrays(parts or [makers[0](groups[0])]).take(sources)


def replaced(values: pa.Array, rows: Integers, new: pa.Array) -> pa.Array:
    sources = np.arange(len(values))
    sources[rows] = len(values) + np.arange(len(rows))
    return pa.concat_arrays([values, new]).take(sources)


def with_rows(columns: Columns, rows: Integers, new: Mapping[str, pa.Array]) -> Columns:
    """Return the columns with the cells at `rows` replaced by those in `new`."""
    return columns | {name: replaced(columns[name], rows, cells) for name, cells in new.items()}


def take_rows(columns: Mapping[str, pa.Array], rows: Integers) -> Columns:
    indices = pa.array(rows)
    return {name: cells.take(indices) for name, cells in columns.items()}


def stacked_floats(columns: Columns, names: Sequence[str]) -> Floats:
    """Return the named columns as floats, shaped (columns, rows)."""
    return np.array([to_floats(numbers_in(columns[name])) for name in names])


def row_count(columns: Mapping[str, pa.Array]) -> int:
    return len(next(iter(columns.values())))
