"""The statistics tracked across a snapshot's versions, and the thresholds on their changes.

A change in a share is a difference. A change in a size is the logarithm of a ratio.
"""

import math
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from schemaops.checks.history.estimates import Estimate, Values
from schemaops.engine.stats.arrays import Floats, Mask
from schemaops.schema.column import Column

# A value is an outlier if it lies this many range widths outside the earlier range.
OUTLIER_RANGES = 4
NEVER = math.inf
# The chance, at worst, that a few honest new rows are taken for outliers.
FALSE_ALARM_RATE = 0.002


class Limits(NamedTuple):
    # The least change that can be an error: in all rows, and in the new rows alone.
    floor: float
    floor_in_new_rows: float
    # The change that is an error even where there is too little history to say what is usual.
    gross: float
    # A fall in nulls or repeats mends the data, so only a rise counts.
    direction: Literal["rise", "either"] = "rise"


_SCALE = Limits(math.log(1.5), math.log(3), math.log(4), "either")
# In order of precedence: where several changed in one column, the first names the cause best.
LIMITS = {
    "repeats": Limits(0.05, 0.2, 0.25),
    "rows-lost": Limits(math.log(10 / 9), NEVER, math.log(4 / 3)),
    # A smaller loss counts only where earlier versions kept their rows, as in a log.
    "rows-removed": Limits(0.02, NEVER, NEVER),
    "rows-gained": Limits(math.log(1.9), NEVER, NEVER),
    "nulls": Limits(0.05, 0.2, 0.25),
    "zeros": Limits(0.1, 0.2, 0.25),
    "garbled": Limits(0.005, 0.05, 0.02),
    "spelling": Limits(0.05, 0.1, 0.1, "either"),
    "notation": Limits(0.05, 0.2, 0.25),
    "median": _SCALE,
    "outliers": Limits(0.02, 0.1, 0.1),
    "upper-decile": _SCALE,
    "mode": Limits(0.25, 0.5, 0.5),
    "negatives": Limits(0.25, NEVER, 0.75, "either"),
    "length": _SCALE,
    "offset": Limits(0.5, NEVER, 0.5, "either"),
    "edits": Limits(0.5, NEVER, NEVER),
}
Statistic = Callable[[Values], Estimate | None]


def column_statistics(
    column: Column, earlier: Values, later: Values
) -> Iterator[tuple[str, Statistic]]:
    """Yield the statistics that mean something for a column with these values."""
    yield "nulls", Values.null_share
    # A month or a year has one value for as long as it lasts.
    if not column.advances and column.role != "time":
        yield "mode", Values.mode_share
    if earlier.lengths:
        yield "garbled", Values.garbled_share
    if not _is_identifier(column):
        yield "length", lambda values: values.lengths.log_quantile(0.5) if values.lengths else None
    if pa.types.is_string(later.summary.frequent.values.type):
        respelled = _respelled(earlier, later)
        yield "spelling", lambda values: _spelling_share(values, respelled)
    if earlier.has_amounts:
        yield "notation", Values.non_amount_share
    if not earlier.is_measurement:
        return
    yield "negatives", lambda values: values.share_where(lambda x: x < 0)
    # Where most values are 0, as with rainfall, a run of zeros is ordinary.
    if not earlier.is_mostly_zero:
        yield "zeros", lambda values: values.share_where(lambda x: x == 0)
    if _is_identifier(column):
        return
    low, high = earlier.extremes()
    margin = OUTLIER_RANGES * (high - low)
    yield "outliers", lambda v: v.share_where(lambda x: (x < low - margin) | (x > high + margin))
    # One value for a whole batch, such as the day of the month, says nothing of the unit.
    if later.distinct > 1:
        yield "median", lambda values: values.log_quantile(0.5)
        yield "upper-decile", lambda values: values.log_quantile(0.9)


def _is_identifier(column: Column) -> bool:
    """Whether the column's values name things, so that their size means nothing."""
    return column.role in ("id", "group") or column.references is not None


def few_row_shares(
    column: Column, earlier: Values, later: Values, cells: int
) -> Iterator[tuple[str, float]]:
    """Yield the shares of a few new values that are too far from all earlier ones to be chance.

    Even with a tail as heavy as Zipf's, a value exceeds the largest of n others by a factor r with
    a probability of about 1 / (n r). The same holds towards 0. `cells` is the number of tests.
    """
    if not earlier.is_measurement:
        return
    low, high = earlier.extremes()
    least_factor = cells / (FALSE_ALARM_RATE * earlier.summary.filled)
    factor = max(least_factor, OUTLIER_RANGES + 1)
    largest, smallest = max(-low, high), max(low, -high, 0)

    def is_far(values: Floats) -> Mask:
        sizes = np.abs(values)
        return (sizes > largest * factor) | ((sizes > 0) & (sizes < smallest / factor))

    if not _is_identifier(column) and (share := later.share_where(is_far)):
        yield "outliers", share.value
    if smallest and (share := later.share_where(lambda x: x == 0)):
        # A first 0 has a probability of about 1 / n, and each further one is as unlikely.
        is_chance = least_factor > earlier.summary.filled ** (
            share.value * later.summary.filled - 1
        )
        yield "zeros", 0 if is_chance else share.value


def _respelled(earlier: Values, later: Values) -> dict[str, str]:
    """Map each new text to the earlier one from which it differs only in case or spacing."""
    unseen = later.counts.keys() - earlier.counts.keys()
    known = {_folded(value): value for value in earlier.counts} if unseen else {}
    return {value: known[_folded(value)] for value in unseen if _folded(value) in known}


def _folded(text: str) -> str:
    return "".join(text.casefold().split())


def _spelling_share(values: Values, respelled: dict[str, str]) -> Estimate | None:
    """Estimate the share of respelled values, signed so that a revert has the opposite sign."""
    share = values.share_among(respelled)
    first = min(respelled, key=_folded, default="")
    if share is None or first >= respelled.get(first, ""):
        return share
    return Estimate(-share.high, -share.value, -share.low)
