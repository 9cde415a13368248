"""Which changes are in a column's nature: ids and times do not skew by being new."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.engine.stats.arrays import Mask, to_floats
from schemaops.engine.stats.contrast import Contrast
from schemaops.engine.stats.summary import MOST_VALUES, Summary
from schemaops.schema.column import NUMERIC, Column

Nature = Literal[
    "number",
    "category",
    # Text or keys with many values, of which new ones are expected.
    "open",
    # Moves on with time: only values that cannot be real count.
    "advancing",
    # Only its nulls are compared.
    "opaque",
]

_MANY_VALUES = 50
# Text is open if its values have fewer rows each, or a sketch leaves out this share of its rows.
_ROWS_PER_CATEGORY, _MOST_UNLISTED = 8, 0.2
_STRETCH_ROWS, _MOST_STRETCHES_PER_VALUE = 20, 4
_FEWEST_SERIALS = 30
_YEAR_SECONDS, _DAYS_IN_LEAP_YEAR = 365.25 * 86_400, 366
# Since 1970: the years in which a number may be a time, and how far a snapshot may be ahead.
_EPOCH_YEARS, _MOST_YEARS_ON = (25, 80), 10
# Since 1970: outside 1971 to 2200 lies what a failed parse or a default leaves behind.
_REAL_DAYS = 365, 84_000


def comes_in_stretches(in_order: pa.Table, name: str) -> bool:
    """Whether each value holds for a long while and then gives way, like a season or a release."""
    values = in_order.column(name).combine_chunks().drop_null()
    counts = pc.value_counts(values).field("counts").to_numpy()
    # A rare flag also changes seldom, but goes back at once.
    if (counts >= _STRETCH_ROWS).sum() < 2:
        return False
    changes: int = pc.not_equal(values[1:], values[:-1]).true_count
    return changes <= min(_MOST_STRETCHES_PER_VALUE * len(counts), len(values) / _STRETCH_ROWS)


def nature_of(column: Column, contrast: Contrast) -> Nature:
    before = contrast.before
    if column.role in ("id", "group") or not all(contrast.sizes):
        return "opaque"
    if column.advances or column.role == "time" or column.type in ("date", "timestamp"):
        return "advancing"
    if column.open_ended:
        return "open"
    listed = before.frequent.counts
    if column.type in NUMERIC:
        return "advancing" if _is_epoch_time(contrast) or _is_serial(contrast) else "number"
    if column.enum is not None or column.type == "boolean":
        return "category"
    if before.filled - listed.sum() > _MOST_UNLISTED * before.filled:
        return "open"
    seldom_repeats = len(listed) * _ROWS_PER_CATEGORY >= before.filled
    return "open" if len(listed) >= _MANY_VALUES and seldom_repeats else "category"


def _is_epoch_time(contrast: Contrast) -> bool:
    """Whether the numbers are times since 1970, in some unit, that go on from the baseline's."""
    if not contrast.histograms:
        return False
    low, high = float(contrast.before.minimum), float(contrast.before.maximum)
    for year in (_YEAR_SECONDS * per_second for per_second in (1, 1e3, 1e6, 1e9)):
        if _EPOCH_YEARS[0] < low / year and high / year < _EPOCH_YEARS[1]:
            before, after = contrast.histograms
            is_later = before.quantiles(0.6) < (median := after.quantiles(0.5))
            return bool(is_later and median < high + _MOST_YEARS_ON * year)
    return False


def _is_serial(contrast: Contrast) -> bool:
    """Whether the numbers are whole, all differ, and fill their range."""
    before, (_, counts, error) = contrast.before, contrast.before.frequent
    if not contrast.histograms or before.filled < _FEWEST_SERIALS or counts.max(initial=1) > 1:
        return False
    # A profile lists no rare numbers, so its sketch alone does not show that all differ.
    if error > 1 + 2 * before.filled / MOST_VALUES:
        return False
    low, high = float(before.minimum), float(before.maximum)
    if not all(end.is_integer() for end in (low, high, float(contrast.after.maximum))):
        return False
    return 0.9 * before.filled <= high - low + 1 <= 1.1 * before.filled


def is_default_value(values: pa.Array, baseline: Summary) -> Mask:
    """Of an advancing column: the values that moving on with time cannot have brought."""
    if baseline.minimum is None:
        return np.zeros(len(values), np.bool_)
    floats = to_floats(values)
    if pa.types.is_temporal(values.type):
        days = floats if pa.types.is_date32(values.type) else floats / 86_400e6
        return (days < _REAL_DAYS[0]) | (days > _REAL_DAYS[1])
    low, high = float(baseline.minimum), float(baseline.maximum)
    # A part of the calendar, such as the month or the day of the year.
    if high <= _DAYS_IN_LEAP_YEAR:
        return ((floats < 0) & (low >= 0)) | (floats > _DAYS_IN_LEAP_YEAR)
    return (floats <= 0) & (floats < low)
