"""The time of day within timestamps: it shifts with a wrong time zone, and is lost in a date."""

from datetime import timedelta

import numpy as np
import pyarrow as pa

from schemaops.checks.skew.signals import (
    FEWEST_ROWS,
    LEAST_EFFECT,
    Signal,
    noise_variance,
    share_signal,
    two_sided_z,
)
from schemaops.checks.skew.wording import moved
from schemaops.data.readers.block import Block
from schemaops.engine.measures import ColumnMeasure
from schemaops.engine.stats.arrays import Floats, Integers
from schemaops.engine.stats.contrast import Contrast
from schemaops.engine.stats.summary import Summary
from schemaops.engine.stats.tails import kuiper_tail

SHIFT_KIND = "content:time shift"
# Half hours, since some time zones are offset by one.
_SLOTS = 48
_SLOT = timedelta(days=1) / _SLOTS
_SLOT_MICROSECONDS = _SLOT // timedelta(microseconds=1)
# A shorter snapshot shows when it was taken, and not how a day goes.
_SHORTEST_SPAN = timedelta(days=2)
# Undoing a shift must leave at most this share of the gap, or half of it if that could be chance.
_MOST_LEFT = 0.25
# Kuiper's statistic stays below this many standard errors 19 times in 20.
_USUAL_KUIPER = 1.75
# Few zones are offset by half an hour, so such a shift has to fit this many times better.
_HALF_HOUR_HANDICAP = 1.5


class CountTimesOfDay(ColumnMeasure[Integers], frozen=True):
    """Rows by half hour of the day, in UTC."""

    def scan(self, block: Block) -> Integers:
        microseconds = block.column(self.column).drop_null().view(pa.int64()).to_numpy()
        return np.bincount(microseconds // _SLOT_MICROSECONDS % _SLOTS, minlength=_SLOTS)

    def merge(self, left: Integers, right: Integers) -> Integers:
        return left + right


def clock_signal(name: str, contrast: Contrast, before: Integers, after: Integers) -> Signal | None:
    """Any other change in the time of day is taken for one in the traffic."""
    sides = contrast.before, contrast.after
    if min(contrast.sizes) < FEWEST_ROWS:
        return None
    if any(side.maximum - side.minimum < _SHORTEST_SPAN for side in sides):
        return None
    old, new = _shares_of_a_day(before, contrast.before), _shares_of_a_day(after, contrast.after)
    if old.max() < 0.5 and after[0] == after.sum():
        hits = int(before[0]), int(after[0])
        if signal := share_signal(name, "content:midnight", hits, contrast.sizes):
            signal.words = f"times at midnight {moved(signal.before, signal.after)} of rows"
        return signal
    return _shift_signal(name, old, new, noise_variance(contrast.sizes) ** 0.5)


def _shares_of_a_day(counts: Integers, summary: Summary) -> Floats:
    """A snapshot that starts and ends at odd hours covers some of them once more than others."""
    start = (summary.minimum.hour * 60 + summary.minimum.minute) * timedelta(minutes=1) // _SLOT
    days, extra = divmod((summary.maximum - summary.minimum) // _SLOT + 1, _SLOTS)
    per_day = counts / (days + ((np.arange(_SLOTS) - start) % _SLOTS < extra))
    shares: Floats = per_day / per_day.sum()
    return shares


def _shift_signal(name: str, old: Floats, new: Floats, standard_error: float) -> Signal | None:
    """Kuiper's test, which does not depend on where the day is taken to begin."""
    gaps = np.array([np.ptp((new - np.roll(old, slots)).cumsum()) for slots in range(_SLOTS)])
    handicaps = np.tile([1, _HALF_HOUR_HANDICAP], _SLOTS // 2)
    slots = int((gaps * handicaps).argmin())
    gap, left = float(gaps[0]), float(gaps[slots])
    fits = left <= max(_MOST_LEFT * gap, min(_USUAL_KUIPER * standard_error, gap / 2))
    # Near a share of a half, Cohen's h is twice the change.
    if not fits or 2 * gap < LEAST_EFFECT:
        return None
    hours = (slots if slots <= _SLOTS // 2 else slots - _SLOTS) / 2
    z = two_sided_z(kuiper_tail(gap / standard_error))
    signal = Signal(name, SHIFT_KIND, z, 1, 2 * gap, 0, gap, distance=abs(hours))
    signal.words = (
        f"times of day are about {abs(hours):g} h {'later' if hours > 0 else 'earlier'}, "
        "as in another time zone"
    )
    return signal
