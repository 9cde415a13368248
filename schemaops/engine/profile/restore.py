"""Rebuild a column's summary from a stored profile."""

from typing import Any

import numpy as np
import pyarrow as pa

from schemaops.data.readers.cells import ARROW_TYPES, read_cells
from schemaops.engine.profile.model import ColumnProfile
from schemaops.engine.profile.shape import converts
from schemaops.engine.stats.arrays import Floats, Integers, to_floats
from schemaops.engine.stats.summary import Frequent, Histogram, Moments, Summary
from schemaops.schema.column import ORDERED, Column, ColumnType
from schemaops.schema.values import typed_value


def as_array(values: list[Any], type_: ColumnType) -> pa.Array:
    typed = [typed_value(value, type_) for value in values]
    if type_ == "integer":
        # The reader knows which width they need.
        return read_cells(pa.array(map(str, typed), pa.string()), Column(type=type_)).values
    return pa.array(typed, ARROW_TYPES.get(type_, pa.string()))


def restore(stored: ColumnProfile, rows: int, type_: ColumnType) -> Summary:
    """Rebuild a column's summary. If it cannot be read as `type_`, keep only its counts."""
    filled = stored.filled(rows)
    if not converts(stored.type, type_):
        stored = ColumnProfile(type=type_, values_error=filled)
    values = as_array([value for value, _ in stored.values], type_)
    counts = np.array([count for _, count in stored.values], np.int64)
    summary = Summary(rows, rows - filled, Frequent(values, counts, stored.values_error))
    if type_ not in ORDERED or (filled and stored.minimum is None):
        return summary
    if stored.bins:
        edges, weights = (np.array(side) for side in zip(*stored.bins, strict=True))
        histogram = _histogram(edges, weights).coarsened(stored.bins_dropped_bits)
    else:
        floats = to_floats(values)
        histogram = _histogram(floats[np.isfinite(floats)], counts[np.isfinite(floats)])
    if not filled:
        return summary._replace(histogram=histogram)
    size = int(histogram.counts.sum())
    mean, deviation = (np.nan if x is None else x for x in (stored.mean, stored.deviation))
    return summary._replace(
        minimum=typed_value(stored.minimum, type_),
        maximum=typed_value(stored.maximum, type_),
        histogram=histogram,
        moments=Moments(size, mean, deviation * deviation * size),
    )


def _histogram(floats: Floats, counts: Integers) -> Histogram:
    # Adding zero turns -0.0 into 0.0.
    order = np.argsort(floats)
    return Histogram.of(floats[order] + 0.0, counts[order])
