"""From what is stored of a column back to a summary, and merging by way of it."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa

from schemaops.engine.profile.export import Oddities, export
from schemaops.engine.profile.model import ColumnProfile, Profile
from schemaops.errors import SchemaopsError
from schemaops.readers.cells import ARROW_TYPES, read_cells
from schemaops.schema.column import ORDERED, Column, ColumnType
from schemaops.schema.values import typed_value
from schemaops.stats.arrays import Floats, Integers, to_floats
from schemaops.stats.summary import Frequent, Histogram, Moments, Summary
from schemaops.text import listing, quote


def converts(stored: ColumnType, wanted: ColumnType) -> bool:
    """Whether cells that were read as one type would have been the same values as the other."""
    return stored == wanted or (stored == "integer" and wanted in ("number", "decimal"))


def as_array(values: list[Any], type_: ColumnType) -> pa.Array:
    typed = [typed_value(value, type_) for value in values]
    if type_ == "integer":
        # The reader knows which width they need.
        return read_cells(pa.array(map(str, typed), pa.string()), Column(type=type_)).values
    return pa.array(typed, ARROW_TYPES.get(type_, pa.string()))


def restore(stored: ColumnProfile, rows: int, type_: ColumnType) -> Summary:
    """Of a column that does not convert to `type_`, only the counts of rows and nulls are left."""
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
    distinct, positions = np.unique(floats + 0.0, return_inverse=True)
    totals = np.bincount(positions, counts, len(distinct)).astype(np.int64)
    return Histogram.of(distinct)._replace(counts=totals)


def merge_profiles(profiles: Iterable[Profile]) -> Profile:
    """Return the profile of all the rows. A column that some lack is missing in their rows."""
    # Floats are added in an order that does not depend on the files' names.
    ordered = sorted(profiles, key=Profile.encode)
    names = dict.fromkeys(name for profile in ordered for name in profile.columns)
    columns = {}
    for name in names:
        parts = [
            (p.columns.get(name) or ColumnProfile(type="any", missing=p.rows), p.rows)
            for p in ordered
        ]
        columns[name] = _merge_column(name, parts)
    return Profile(rows=sum(profile.rows for profile in ordered), columns=columns)


def _merge_column(name: str, parts: list[tuple[ColumnProfile, int]]) -> ColumnProfile:
    shapes = [stored for stored, rows in parts if stored.missing < rows] or [parts[0][0]]
    widest = next((s for s in shapes if all(converts(o.type, s.type) for o in shapes)), None)
    if widest is None:
        raise SchemaopsError(
            f"The profiles read {quote(name)} as {listing(sorted({s.type for s in shapes}))}. "
            "Make them again with one `--schema`."
        )
    summaries = [restore(stored, rows, widest.type) for stored, rows in parts]
    if widest.type in ORDERED:
        # A part with too few cells to describe does not undo what is known of the others.
        nothing = Histogram.of(np.zeros(0))
        summaries = [s._replace(histogram=s.histogram or nothing) for s in summaries]
    merged = export(
        widest,
        reduce(Summary.merge, summaries),
        reduce(Oddities.merge, (Oddities(s.wrong_type, s.infinite) for s, _ in parts)),
        any(stored.sensitive for stored, _ in parts),
    )
    merged.missing_values = sorted({text for stored, _ in parts for text in stored.missing_values})
    if merged.values and merged.values_error:
        merged.listed_exactly = all(
            not stored.values_error
            or (stored.listed_exactly and dict(merged.values).keys() <= dict(stored.values).keys())
            for stored, _ in parts
        )
    return merged
