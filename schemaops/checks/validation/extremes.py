"""Report empty columns and extreme outliers, which a schema allows but seldom intends."""

from typing import NamedTuple, Self

import numpy as np

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.validation.wording import far_outliers
from schemaops.core.text import counted, quote
from schemaops.data.readers.block import Block
from schemaops.engine.measures import ColumnMeasure
from schemaops.engine.stats.arrays import Floats, to_floats
from schemaops.schema.column import NUMERIC

# The values kept at each end. At most half of them can be outliers.
_TAIL = 20
# With fewer rows, a blank column or a gap is ordinary.
_MIN_ROWS = 50
# An outlier's gap from the other values exceeds these multiples of their range and of their tail's
# length, so that a heavy tail is not flagged.
_MIN_RANGES, _MIN_TAILS = 5, 50
_SAMPLE_STEP = 32


class Extremes(NamedTuple):
    filled: int
    # The largest values, and the negatives of the smallest, in descending order.
    high: Floats = np.empty(0)
    low: Floats = np.empty(0)

    def merge(self, other: Self) -> Self:
        high, low = np.append(self.high, other.high), np.append(self.low, other.low)
        return type(self)(self.filled + other.filled, _largest(high), _largest(low))


def _largest(values: Floats) -> Floats:
    return np.sort(values)[::-1][:_TAIL].copy()


def _candidates(values: Floats) -> Floats:
    """Prefilter: only the values beyond a subsample's extremes can be extremes."""
    sample = np.sort(values[::_SAMPLE_STEP])
    sample = sample[np.isfinite(sample)]
    if len(sample) >= 2 * _TAIL:
        low, high = sample[_TAIL - 1], sample[-_TAIL]
        values = np.append(values[(values < low) | (values > high)], np.repeat([low, high], _TAIL))
    return values[np.isfinite(values)]


class FindExtremes(ColumnMeasure[Extremes], frozen=True):
    # Otherwise it only counts the filled cells.
    with_tails: bool

    def scan(self, block: Block) -> Extremes:
        values, type_errors = block.cells(self.column)
        filled = len(values) - values.null_count + (type_errors is not None)
        if not self.with_tails:
            return Extremes(filled)
        numbers = _candidates(to_floats(values))
        return Extremes(filled, _largest(numbers), _largest(-numbers))


async def check_extremes(dataset: Dataset, snapshot: Snapshot, name: str) -> None:
    column = dataset.schema.columns[name]
    may_be_empty = column.nullable and not dataset.schema.may_lack(snapshot.name, name)
    is_measure = column.type in NUMERIC and column.role in ("feature", "label") and not column.enum
    is_unbounded = is_measure and None in (column.minimum, column.maximum)
    if not (may_be_empty or is_unbounded):
        return
    asked = snapshot.table.measure(FindExtremes(name, is_unbounded))
    layout = await snapshot.table.layout()
    filled, high, low = await asked
    if may_be_empty and not filled and name in layout.columns and layout.rows >= _MIN_ROWS:
        message = f"{quote(name)} is missing in all {counted(layout.rows, 'row')}."
        hint = "Find where its values were lost, or declare it `deprecated`."
        dataset.report(
            "empty-column", "note", message, snapshot=snapshot, columns=[name], hint=hint
        )
    if is_unbounded and filled >= _MIN_ROWS and len(high) == _TAIL:
        for key, sign, tail, other in (("maximum", 1, high, low), ("minimum", -1, low, high)):
            if getattr(column, key) is None and (count := _outliers(tail, other)):
                ends = [int(v) if v.is_integer() else v for v in (sign * tail[[0, count]]).tolist()]
                is_shown = len(dataset.shown(name, dict.fromkeys(ends, 1), snapshot)) == len(ends)
                dataset.report(
                    "far-outlier",
                    "note",
                    far_outliers(name, sign, count, ends if is_shown else ()),
                    snapshot=snapshot,
                    columns=[name],
                    count=count,
                    subject="above" if sign > 0 else "below",
                    hint=f"Look for an error code or another unit. A `{key}` makes it an error.",
                )


@np.errstate(over="ignore")
def _outliers(tail: Floats, other_tail: Floats) -> int:
    """Return how many of the largest values lie beyond a wide gap."""
    rest = tail[1 : _TAIL // 2 + 1]
    gaps, ranges = tail[: len(rest)] - rest, rest + other_tail[len(rest)]
    is_wide = (ranges > 0) & (gaps > _MIN_RANGES * ranges) & (gaps > _MIN_TAILS * (rest - tail[-1]))
    return int(np.flatnonzero(is_wide)[-1]) + 1 if is_wide.any() else 0
