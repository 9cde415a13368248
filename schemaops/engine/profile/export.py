"""Convert a column's summary to a stored profile, leaving out private values."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from schemaops.core.privacy import COMMON_ROWS, Disclosure, to_cell
from schemaops.core.text import significant
from schemaops.data.readers.block import Block
from schemaops.engine.measures import ColumnMeasure
from schemaops.engine.profile.model import ColumnProfile
from schemaops.engine.profile.shape import StoredType
from schemaops.engine.stats.summary import Histogram, Summary
from schemaops.schema.column import ORDERED, SCALAR

MAX_VALUES = 256
MAX_BINS = 256
# In a column with a histogram, list only the values that fill this share of the rows.
SPIKE_SHARE = 0.01
# At this width a bin runs from one power of two to the next.
MAX_DROPPED_BITS = 52
# The rows are taken to be outside git, wherever they are.
_DISCLOSURE = Disclosure(sensitive=False, free_text=True, in_git=False)


class Oddities(NamedTuple):
    wrong_type: int = 0
    infinite: int = 0

    def merge(self, other: Self) -> Self:
        return type(self)(self.wrong_type + other.wrong_type, self.infinite + other.infinite)


class CountOddities(ColumnMeasure[Oddities], frozen=True):
    def scan(self, block: Block) -> Oddities:
        cells = block.cells(self.column)
        values, type_errors = cells.values, cells.type_errors
        return Oddities(
            0 if type_errors is None else len(type_errors) - type_errors.null_count,
            pc.is_inf(values).true_count if pa.types.is_floating(values.type) else 0,
        )


def export(shape: StoredType, summary: Summary, oddities: Oddities) -> ColumnProfile:
    counts = ColumnProfile(
        **{key: getattr(shape, key) for key in StoredType.__struct_fields__ if key != "nullable"},
        missing=summary.nulls - oddities.wrong_type,
        wrong_type=oddities.wrong_type,
        infinite=oddities.infinite,
        values_error=summary.filled,
    )
    # The bounds and mean of a handful of cells would reveal their values.
    if shape.sensitive or summary.filled < COMMON_ROWS or shape.type not in (*SCALAR, "any"):
        return counts
    listed, error = _listed(summary, shape.type in ORDERED)
    profile = replace(counts, values=listed, values_error=error)
    profile.listed_exactly = bool(listed and error and not summary.frequent.error)
    if summary.histogram is None or summary.moments.size < COMMON_ROWS:
        return profile
    profile = replace(
        profile,
        minimum=to_cell(summary.minimum),
        maximum=to_cell(summary.maximum),
        mean=_rounded(summary.moments.mean),
        deviation=_rounded(summary.moments.deviation),
    )
    return _with_bins(profile, summary.histogram) if error else profile


def _listed(summary: Summary, ordered: bool) -> tuple[list[tuple[Any, int]], int]:
    """Return the frequent values that may be stored, with counts, and a bound on count error."""
    rows, error = summary.frequent.as_dict(), summary.frequent.error
    fewest = 1.0
    # Listing numbers that seldom repeat would copy the column.
    if ordered and (error or len(rows) > min(MAX_VALUES, summary.filled / COMMON_ROWS)):
        fewest = max(COMMON_ROWS, SPIKE_SHARE * summary.filled)
    allowed = [v for v, count in rows.items() if count >= fewest and _DISCLOSURE.allows(v, count)]
    kept = sorted(allowed, key=lambda value: (-rows[value], value))[:MAX_VALUES]
    listed = [(to_cell(value), rows.pop(value)) for value in sorted(kept)]
    unlisted = summary.filled - sum(count for _, count in listed)
    return listed, min(unlisted, error + max(rows.values(), default=0))


def _with_bins(profile: ColumnProfile, histogram: Histogram) -> ColumnProfile:
    most = min(MAX_BINS, int(histogram.counts.sum()) // COMMON_ROWS)
    while len(histogram.keys) > most and histogram.shift < MAX_DROPPED_BITS:
        histogram = histogram.coarsened(histogram.shift + 1)
    low, high = histogram.edges()
    # The edge nearer zero has the fewer digits.
    edges = np.where(low < 0, high, low)
    bins = list(zip(edges.tolist(), histogram.counts.tolist(), strict=True))
    return replace(profile, bins=bins, bins_dropped_bits=histogram.shift)


def _rounded(number: float) -> float | None:
    """Round to 12 digits, so that the result does not depend on the order of summation."""
    return significant(number, 12) if math.isfinite(number) else None
