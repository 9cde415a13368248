"""Number the periods of a calendar, and find the runs of periods in which each group has rows."""

from collections.abc import Collection
from datetime import date, datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from schemaops.data.readers.block import Block
from schemaops.data.readers.kernels import from_numpy
from schemaops.data.readers.times import DAY, EARLIEST, LATEST, TIMESTAMP
from schemaops.engine.measures import Measure
from schemaops.engine.stats.arrays import Integers, group_codes
from schemaops.schema.period import Period

# 1970 began on a Thursday.
_MONDAY = np.datetime64("1969-12-29")
# Times that cluster this tightly within their period (mean resultant length) follow a schedule.
MIN_REGULARITY = 0.9


def microseconds(times: pa.Array) -> Integers:
    """Convert non-null dates or timestamps to microseconds since 1970."""
    counted: Integers = times.cast(TIMESTAMP).view(pa.int64()).to_numpy()
    return counted


def moment(time: int, type_: str) -> date | datetime:
    found: datetime = np.datetime64(min(max(int(time), EARLIEST), LATEST), "us").item()
    return found.date() if type_ == "date" else found


class Calendar(NamedTuple):
    period: Period
    # Microseconds from the usual start of a period, such as midnight in UTC, to its start here.
    offset: int = 0

    @classmethod
    def fitted(cls, period: Period, sample: Integers) -> "Calendar":
        """Centre the periods on the usual times, so that jitter and DST cross no boundary."""
        is_uneven = period.months or period.unit == "business day"
        cycle = DAY if is_uneven else period.seconds * 10**6
        mean = np.exp(2j * np.pi * ((sample + 3 * DAY) % cycle) / cycle).mean()
        if abs(mean) < MIN_REGULARITY:
            return cls(period)
        offset = round(float(np.angle(mean)) / (2 * np.pi) * cycle) - cycle // 2
        if period.unit != "business day":
            return cls(period, offset)
        # 15:00 in UTC is a Friday's close in London, or a Monday's midnight in Tokyo.
        offset = max(offset, offset + DAY, key=lambda o: np.is_busday(_days(sample - o)).sum())
        return cls(period, offset)

    def number(self, times: Integers) -> Integers:
        """Return each time's period. A weekend belongs to the Friday before it."""
        period, times = self.period, times - self.offset
        if period.months:
            return _days(times).astype("datetime64[M]").astype(np.int64) // period.months
        if period.unit == "business day":
            weeks, weekdays = np.divmod((_days(times) - _MONDAY).astype(np.int64), 7)
            days: Integers = 5 * weeks + np.minimum(weekdays, 4)
            return days // period.number
        return (times + 3 * DAY) // (period.seconds * 10**6)


def _days(times: Integers) -> NDArray[np.datetime64]:
    return (times // DAY).astype("datetime64[D]")


class Runs(NamedTuple):
    """Runs of consecutive periods that have rows, in order of group and time."""

    groups: pa.Table
    # Equal for the runs of one group.
    codes: Integers
    # The numbers of each run's first and last period, and its earliest and latest time.
    first: Integers
    last: Integers
    earliest: Integers
    latest: Integers
    # The position of each run's earliest row.
    positions: Integers
    rows: Integers

    @classmethod
    def joined(cls, groups: pa.Table, *fields: Integers) -> "Runs":
        """Sort the runs and merge adjacent ones. `fields` are the arrays `first` to `rows`."""
        codes = group_codes(groups) if groups.num_columns else np.zeros_like(fields[0])
        if not len(codes):
            return cls(groups, codes, *fields)
        order = np.lexsort((fields[2], codes))
        codes, first, last, earliest, latest, positions, rows = (a[order] for a in (codes, *fields))
        # Offsetting each group lets one cumulative maximum cover all the groups.
        apart = codes * (last.max() - first.min() + 2)
        reached = np.maximum.accumulate(last + apart)
        starts = np.flatnonzero(np.concatenate([[True], (first + apart)[1:] > reached[:-1] + 1]))
        last, latest = (np.maximum.reduceat(a, starts) for a in (last, latest))
        groups = groups.take(from_numpy(order[starts])) if groups.num_columns else groups
        codes, first, earliest, positions = (a[starts] for a in (codes, first, earliest, positions))
        rows = np.add.reduceat(rows, starts)
        return cls(groups, codes, first, last, earliest, latest, positions, rows)

    @classmethod
    def merged(cls, pieces: list["Runs"]) -> "Runs":
        groups, _, *fields = zip(*pieces, strict=True)
        table = pa.concat_tables(groups, promote_options="permissive")
        return cls.joined(table, *map(np.concatenate, fields))


class FindRuns(Measure[list[Runs]], frozen=True):
    """Finds each group's runs of consecutive periods that have rows.

    Memory grows with the groups and gaps, and with the rows only if those are out of order.
    """

    column: str
    groups: tuple[str, ...]
    # Without one, each group is a single run.
    calendar: Calendar | None = None
    # Later times are left out.
    until: int = LATEST

    def reads(self) -> Collection[str]:
        return [self.column, *self.groups]

    def scan(self, block: Block) -> list[Runs]:
        column = block.column(self.column)
        times = microseconds(column.drop_null())
        rows = np.flatnonzero(column.is_valid().to_numpy(False))[times <= self.until]
        times = times[times <= self.until]
        groups = pa.table({name: block.column(name).take(from_numpy(rows)) for name in self.groups})
        numbers = self.calendar.number(times) if self.calendar else np.zeros_like(times)
        positions = rows + block.first_position
        return [Runs.joined(groups, numbers, numbers, times, times, positions, np.ones_like(rows))]

    def merge(self, left: list[Runs], right: list[Runs]) -> list[Runs]:
        # Joining only once the pieces have doubled keeps the work near linear.
        first, *others = pieces = left + right
        has_doubled = sum(len(piece.codes) for piece in others) >= len(first.codes)
        return [Runs.merged(pieces)] if has_doubled else pieces
