"""The `minimum` and `maximum` constraints on numbers, dates and timestamps."""

from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.validation.constraints.base import (
    Breach,
    Change,
    Constraint,
    Evidence,
    bound_changes,
)
from schemaops.core.privacy import to_cell
from schemaops.core.text import quote
from schemaops.data.readers.kernels import stored_as
from schemaops.engine.stats.summary import Summary
from schemaops.engine.stats.tally import Tally
from schemaops.findings import Edit
from schemaops.schema.column import NUMERIC, Column

# Fewer values than this share a sign by chance too often.
MIN_ROWS_FOR_SIGN = 10
# Wide enough for ratings, hours, days of the month and minutes; years are left out.
SMALL_INTEGERS = range(-10, 101)
# A maximum or minimum is inferred if the trend of the last two values predicts this many rows of
# the next value, and there are none.
EXPECTED_BEYOND_EDGE = 8
USUAL_SCALES = (
    (0, 1),
    (1, 5),
    (1, 7),
    (0, 6),
    (0, 10),
    (1, 10),
    (1, 12),
    (0, 23),
    (1, 31),
    (0, 59),
    (0, 100),
)
_NUMPY_TYPES = {pa.float64(): np.float64, pa.int64(): np.int64}


class Range(Constraint, frozen=True):
    rule: ClassVar[str] = "out-of-range"
    keys: ClassVar[tuple[str, ...]] = ("minimum", "maximum")
    minimum: Any
    maximum: Any

    @classmethod
    def of(cls, column: Column) -> Self | None:
        bounds = column.minimum, column.maximum
        return None if bounds == (None, None) else cls(*bounds)

    def breaks(self, values: pa.Array) -> pa.Array | None:
        if values.type in _NUMPY_TYPES and len(values):
            # numpy is several times faster. Garbage in null slots at worst skips this fast path.
            stored = stored_as(values, _NUMPY_TYPES[values.type])
            low, high = stored.min().item(), stored.max().item()
            if low <= high and not self._is_below(low) and not self._is_above(high):
                return None
        seen = pc.min_max(values)
        low, high, mask = seen["min"].as_py(), seen["max"].as_py(), None
        if low is not None and self._is_below(low):
            mask = _beyond(values, self.minimum, high < self.minimum, "less")
        if high is not None and self._is_above(high):
            above = _beyond(values, self.maximum, low > self.maximum, "greater")
            mask = above if mask is None else pc.or_(mask, above)
        if mask is not None and pa.types.is_floating(values.type):
            # Infinity has a rule of its own.
            return pc.and_(mask, pc.is_finite(values))
        return mask

    def _is_below(self, value: Any) -> bool:
        return self.minimum is not None and value < self.minimum

    def _is_above(self, value: Any) -> bool:
        return self.maximum is not None and value > self.maximum

    def expectation(self) -> str:
        if self.maximum is None:
            return f"be at least {quote(self.minimum)}"
        if self.minimum is None:
            return f"be at most {quote(self.maximum)}"
        return f"be from {quote(self.minimum)} to {quote(self.maximum)}"

    def broken_key(self, tally: Tally) -> str:
        return "minimum" if self._is_below(min(tally.values)) else "maximum"

    def distance(self, tally: Tally) -> float:
        low, high = min(tally.values), tally.greatest
        below = _gap(low, self.minimum) if self._is_below(low) else 0
        above = _gap(self.maximum, high) if self._is_above(high) else 0
        return max(below, above)

    def repair(self, breach: Breach) -> Iterator[Edit]:
        low, high = min(breach.tally.values), breach.tally.greatest
        for key, seen, broken in (
            ("minimum", low, self._is_below(low)),
            ("maximum", high, self._is_above(high)),
        ):
            if broken and breach.disclosure.allows(seen, breach.shown.get(seen, 1)):
                yield Edit(
                    "set",
                    (*breach.keys, key),
                    to_cell(seen),
                    f"Move the {key} of {quote(breach.name)} to {quote(seen)}",
                    f"{quote(seen)} may be an error code or another unit",
                )

    @classmethod
    def infer(cls, evidence: Evidence) -> dict[str, Any]:
        column, summary = evidence.column, evidence.summary
        if column.type not in NUMERIC or column.enum or summary.moments.size < MIN_ROWS_FOR_SIGN:
            return {}
        found: dict[str, Any] = {}
        if summary.minimum >= 0:
            found["minimum"] = 0
        elif summary.maximum <= 0 and summary.minimum != summary.maximum:
            found["maximum"] = 0
        if column.sensitive or column.role in ("id", "group", "time"):
            return found
        if column.type == "integer":
            return found | filled_edges(summary)
        return found | {"maximum": 1} if _is_unit_interval(summary) else found

    @classmethod
    def changes(cls, old: Column, new: Column) -> Iterator[Change]:
        return bound_changes(old, new, *cls.keys)


def _gap(low: Any, high: Any) -> float:
    """Return `high - low` as a float, in days for dates and timestamps."""
    if isinstance(low, date):
        return float((high - low) / timedelta(days=1))
    return float(high) - float(low)


def _beyond(values: pa.Array, bound: Any, all_beyond: bool, comparison: str) -> pa.Array:
    # A bound that lies among the values is sure to fit their Arrow type.
    if all_beyond:
        return values.is_valid()
    scalar = (
        pa.scalar(Decimal(bound))
        if pa.types.is_decimal(values.type)
        else pa.scalar(bound, values.type)
    )
    return pc.call_function(comparison, [values, scalar])


def filled_edges(summary: Summary) -> dict[str, Any]:
    """Infer the bounds of a small integer scale, such as ratings, whose counts stop abruptly."""
    low, high = summary.minimum, summary.maximum
    if low not in SMALL_INTEGERS or high not in SMALL_INTEGERS or low == high:
        return {}
    rows = summary.frequent.as_dict()
    if len(rows) <= high - low:
        return {}

    def is_edge(last: int, before: int) -> bool:
        trend = min(1, rows[last] / rows[before])
        # Counts taper off, while rating scales stop abruptly. A usual scale may do either.
        is_scale = trend >= 0.5 or (low, high) in USUAL_SCALES
        return is_scale and rows[last] * trend >= EXPECTED_BEYOND_EDGE

    # A run such as ages 18 to 64 ends where this sample's selection did, not where values can.
    if low > 1:
        return {}
    edges = {"minimum": low} if is_edge(low, low + 1) else {}
    # Any other run is more often a count, of children or of months so far, and will grow.
    if (low, high) not in USUAL_SCALES and not (low != 0 and high <= 10):
        return edges
    return edges | {"maximum": high} if is_edge(high, high - 1) else edges


def _is_unit_interval(summary: Summary) -> bool:
    if summary.minimum < 0 or not 0.25 <= summary.maximum <= 1 or not summary.histogram:
        return False
    values, counts = summary.histogram.edges()[0][::-1], summary.histogram.counts[::-1]
    if counts[values > 0.9].sum() >= max(5, 0.01 * summary.filled) or summary.maximum == 1:
        return True
    # Otherwise the tail must be too thin to reach 1 in fresh rows.
    tenth_largest = values[min(int(counts.cumsum().searchsorted(10)), len(values) - 1)]
    return bool(summary.filled >= 100 and values[0] + 2 * (values[0] - tenth_largest) <= 1)
