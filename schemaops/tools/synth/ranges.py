"""Map a column's numbers, dates or timestamps to floats, for sampling, solving and bisection."""

import math
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from schemaops.data.readers.cells import ARROW_TYPES
from schemaops.data.readers.numbers import WIDE_INTEGER
from schemaops.data.readers.times import parse_times
from schemaops.data.writers.text import written_as
from schemaops.engine.stats.arrays import Floats, to_floats
from schemaops.schema.column import Column
from schemaops.tools.synth.arrays import Random, to_array

_EPOCH = datetime(1970, 1, 1)
_DAY = 86_400
# Below this, a float tells all whole numbers apart.
_EXACT_FLOATS = 2**53


def _days(year: int, month: int = 1, day: int = 1) -> int:
    return (date(year, month, day) - _EPOCH.date()).days


# What a value of each type can be at all, and how far one is drawn when the schema sets no bound.
# The default is modest on purpose: every product overflows at 1e308.
_LIMITS: dict[str, tuple[float, float]] = {
    "number": (-1e300, 1e300),
    "decimal": (-1e19, 1e19),
    "date": (_days(1), _days(9999, 12, 31)),
    "timestamp": (_days(1) * _DAY, (_days(9999, 12, 31) + 1) * _DAY - 1),
}
_INTEGER_LIMITS = {
    pa.int64(): (-(2**63), 2**63 - 1),
    pa.uint64(): (0, 2**64 - 1),
    WIDE_INTEGER: (1 - 10**38, 10**38 - 1),
}
_DEFAULT_RANGE = {"date": (0, _days(2037, 12, 31)), "timestamp": (0, _days(2037, 12, 31) * _DAY)}
_DEFAULT_NUMBER_RANGE = (-(10**6), 10**6)
_STANDARDISED_RANGE = (-6, 6)
_USUAL: dict[str, tuple[float, float]] = {
    "date": (_days(2020), _days(2024, 12, 31)),
    "timestamp": (_days(2020) * _DAY, _days(2024, 12, 31) * _DAY),
}
# A leap day, a day of ISO week 53, the ends of a year, and an hour that Europe's clocks skip.
_EDGE_TIMES = ("2024-02-29", "2021-01-01", "2023-12-31T23:59:59", "2024-03-31T02:30")


def _integer_type(column: Column) -> pa.DataType:
    """Return the narrowest Arrow integer type that holds the column's bounds and `enum`."""
    named = [n for n in (column.minimum, column.maximum, *(column.enum or ())) if n is not None]
    fitting = (
        type_
        for type_, (minimum, maximum) in _INTEGER_LIMITS.items()
        if all(minimum <= n <= maximum for n in named)
    )
    return next(fitting, WIDE_INTEGER)


class OrderedRange:
    """The values that a numeric, date or timestamp column allows, as a range of numbers.

    A value's position is the number itself, or the days (dates) or seconds (timestamps) since 1970.
    """

    def __init__(self, column: Column) -> None:
        self._column = column
        self.type = _integer_type(column) if column.type == "integer" else ARROW_TYPES[column.type]
        default = _DEFAULT_RANGE.get(column.type, _DEFAULT_NUMBER_RANGE)
        default = _STANDARDISED_RANGE if column.standardised else default
        span = default[1] - default[0]
        minimum, maximum = _LIMITS.get(column.type) or _INTEGER_LIMITS[self.type]
        low, high = (b if b is None else self.position(b) for b in (column.minimum, column.maximum))
        # What the schema allows.
        self.minimum = minimum if low is None else min(maximum, max(minimum, low))
        self.maximum = maximum if high is None else max(minimum, min(maximum, high))
        # The range that values are drawn from.
        self.low = self.minimum
        if low is None or low < minimum:
            self.low = (
                default[0] if self.maximum > default[0] else max(minimum, self.maximum - span)
            )
        self.high = self.maximum
        if high is None or high > maximum:
            self.high = default[1] if self.low < default[1] else min(maximum, self.low + span)
        self.is_discrete = column.type not in ("number", "decimal")
        width = self.high - self.low
        self.digits = max(6, 3 - math.floor(math.log10(width))) if width else 6
        # The smallest difference that is worth telling apart.
        self.step = 1 if self.is_discrete else 10.0**-self.digits
        # The smallest change that is not lost when written in the column's format.
        self.resolution = _DAY if column.type == "timestamp" and column.format else self.step

    def position(self, value: Any) -> float:
        if isinstance(value, datetime):
            return (value - _EPOCH).total_seconds()
        if isinstance(value, date):
            return (value - _EPOCH.date()).days
        return int(value) if self._column.type == "integer" else float(value)

    def positions(self, values: pa.Array) -> Floats:
        floats = to_floats(values)
        return floats / 1e6 if self._column.type == "timestamp" else floats

    def value(self, position: float) -> Any:
        """Return the allowed value that is nearest to the position."""
        column = self._column
        position = min(self.maximum, max(self.minimum, position))
        match column.type:
            case "integer":
                return round(position)
            case "number":
                return float(position) + 0.0
            case "decimal":
                value: Any = Decimal(f"{position:.{min(18, self.digits + 3)}f}") + 0
            case "date":
                value = _EPOCH.date() + timedelta(round(position))
            case _:
                value = _EPOCH + timedelta(seconds=round(position))
        if column.minimum is not None and value < column.minimum:
            value = column.minimum
        if column.maximum is not None and value > column.maximum:
            value = column.maximum
        return _as_written(value, column.format, column.type) if column.format else value

    def values(self, positions: Floats) -> pa.Array:
        """Convert positions to the nearest allowed values: a vectorised `value`."""
        kind, inside = self._column.type, positions.clip(float(self.minimum), float(self.maximum))
        if kind == "number":
            return pa.array(inside + 0.0)
        is_plain = (
            self.is_discrete
            and not self._column.format
            and self.minimum % 1 == self.maximum % 1 == 0
        )
        if not is_plain or np.abs(inside).max(initial=0) >= _EXACT_FLOATS:
            return to_array([self.value(position) for position in positions.tolist()], self.type)
        unit = {"date": "datetime64[D]", "timestamp": "datetime64[s]"}.get(kind, "int64")
        return pa.array(inside.round().astype(np.int64).view(unit)).cast(self.type)

    def between(self, random: Random, count: int, low: float, high: float) -> pa.Array:
        """Draw values uniformly between two positions."""
        shares = random.random_sample(count)
        if not self.is_discrete:
            digits = 2 if high - low > 10 else self.digits
            return self.values((low + shares * (high - low)).round(digits))
        low, high = round(low), round(high)
        offsets = np.floor(shares * float(high - low + 1))
        if max(abs(low), abs(high)) < _EXACT_FLOATS:
            return self.values(low + offsets)
        return to_array([self.value(low + int(offset)) for offset in offsets], self.type)

    def usual(self) -> tuple[float, float]:
        """Return the range of ordinary values: inside the bounds, and positive if possible."""
        low, high = _USUAL.get(self._column.type, (0, 2) if self._column.standardised else (2, 100))
        if self._column.minimum is not None and self._column.maximum is not None:
            low, high = (max(self.low, 0) if self.high > 0 else self.low), self.high
        elif high <= self.low:
            low, high = self.low, self.low + high - low
        elif low >= self.high:
            low, high = self.high - high + low, self.high
        low, high = max(low, self.low), min(high, self.high)
        # Whole, since a float cannot tell large integers apart.
        margin = (high - low) // 20 if self.is_discrete else (high - low) / 20
        margin = max(margin, self.step if high - low > 2 * self.step else 0)
        return low + margin, high - margin

    def edges(self) -> list[Any]:
        positions = [self.low, self.high, self.low + self.step, self.high - self.step]
        if self._column.type in _DEFAULT_RANGE:
            moments = [self.position(datetime.fromisoformat(m)) for m in _EDGE_TIMES]
            positions += (
                moments if self._column.type == "timestamp" else [m // _DAY for m in moments]
            )
        else:
            positions += [0, 1, -1, self.step, -self.step]
        inside = (p for p in positions if self.low <= p <= self.high)
        return list(dict.fromkeys(map(self.value, inside)))


def _as_written(value: date, format_: str, type_: str) -> date:
    """Truncate a date or time to the precision of its format."""
    text = written_as(value, format_)
    try:
        moment = datetime.strptime(text, format_).replace(tzinfo=None)
    except ValueError:
        # Far slower for one cell, but it knows every directive that a schema may use.
        read: date | None = parse_times(pa.array([text]), type_, format_)[0].as_py()
        return read or value
    return moment if type_ == "timestamp" else moment.date()
