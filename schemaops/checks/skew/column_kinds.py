"""Choose how to compare a column between snapshots, from its declaration and its data."""

from typing import Literal

import numpy as np
import pyarrow as pa

from schemaops.engine.stats.arrays import Mask, to_floats
from schemaops.engine.stats.contrast import Contrast
from schemaops.engine.stats.summary import MAX_VALUES, Summary
from schemaops.schema.column import NUMERIC, Column

ColumnKind = Literal[
    "number",
    "category",
    # Derived from each cell, such as a length: only its ranges are compared.
    "quantity",
    # Text or keys, of which new values are expected.
    "open",
    # It grows with time, like a date or a serial number, so only implausible values count.
    "advancing",
    # Only its nulls are compared.
    "opaque",
]

# Text is "open" if it has many values with few rows each, or its frequent values cover few rows.
_MANY_VALUES, _ROWS_PER_CATEGORY, _MIN_LISTED = 50, 8, 0.8
_YEAR_SECONDS, _DAYS_IN_LEAP_YEAR = 365.25 * 86_400, 366
# In years since 1970: the range in which a number may be a Unix timestamp.
_EPOCH_YEARS, _MAX_YEARS_AHEAD = (25, 80), 10
# In days since 1970: a date outside 1971 to 2200 is probably a default or a parsing failure.
_REAL_DAYS = 365, 84_000
# A serial number above this multiple of the baseline's maximum is implausible.
_MAX_GROWTH = 20


def kind_of(column: Column, contrast: Contrast) -> ColumnKind:
    before = contrast.before
    if column.role in ("id", "group") or not all(contrast.sizes):
        return "opaque"
    if column.advances or column.role == "time" or column.type in ("date", "timestamp"):
        return "advancing"
    if column.open_ended:
        return "open"
    if column.type in NUMERIC and not (column.role == "label" and column.enum):
        return "advancing" if _is_epoch_time(contrast) or _is_serial(contrast) else "number"
    if column.enum is not None or column.type == "boolean":
        return "category"
    listed = before.frequent.counts
    seldom_repeats = len(listed) >= max(_MANY_VALUES, before.filled / _ROWS_PER_CATEGORY)
    return "open" if seldom_repeats or listed.sum() < _MIN_LISTED * before.filled else "category"


def _is_epoch_time(contrast: Contrast) -> bool:
    """Whether the numbers look like Unix timestamps, in any unit, later than the baseline's."""
    if not contrast.histograms:
        return False
    low, high = float(contrast.before.minimum), float(contrast.before.maximum)
    before, after = contrast.histograms
    median = after.quantiles(0.5)
    return bool(before.quantiles(0.6) < median) and any(
        _EPOCH_YEARS[0] < low / year
        and high / year < _EPOCH_YEARS[1]
        and median < high + _MAX_YEARS_AHEAD * year
        for year in _YEAR_SECONDS * np.array([1, 1e3, 1e6, 1e9])
    )


def _is_serial(contrast: Contrast) -> bool:
    """Whether the numbers look like serial numbers: distinct integers with few gaps."""
    before, (_, counts, error) = contrast.before, contrast.before.frequent
    if not contrast.histograms or before.filled < _MANY_VALUES or counts.max(initial=1) > 1:
        return False
    # A profile lists no rare numbers, so its sketch alone does not show that all differ.
    if error > 1 + 2 * before.filled / MAX_VALUES:
        return False
    low, high = float(before.minimum), float(before.maximum)
    are_whole = all(end.is_integer() for end in (low, high, float(contrast.after.maximum)))
    return are_whole and abs((high - low + 1) / before.filled - 1) < 0.1


def is_implausible(values: pa.Array, baseline: Summary) -> Mask:
    """Flag the values of a date or counter column that the passing of time cannot explain."""
    if baseline.minimum is None:
        return np.zeros(len(values), np.bool_)
    floats = to_floats(values)
    if pa.types.is_temporal(values.type):
        days = floats if pa.types.is_date32(values.type) else floats / 86_400e6
        return (days < _REAL_DAYS[0]) | (days > _REAL_DAYS[1])
    low, high = float(baseline.minimum), float(baseline.maximum)
    # A part of the calendar, such as the month, starts again. A year does not.
    least = low / 2 if low > max(high / 2, _DAYS_IN_LEAP_YEAR) else min(low, 0)
    is_zeroed = (floats == 0) & (low > 0) & (high > _DAYS_IN_LEAP_YEAR)
    too_low = is_zeroed | ((floats < least) & (low >= 0))
    implausible: Mask = too_low | (floats > max(_DAYS_IN_LEAP_YEAR, _MAX_GROWTH * high))
    return implausible
