"""Detect shifts in the time of day of timestamps, as from a wrong time zone or truncation."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from schemaops.checks.skew.rows import count, within
from schemaops.checks.skew.shifts import MIN_ROWS, ShareTest, Shift, Sides
from schemaops.checks.skew.wording import moved
from schemaops.engine.stats.arrays import Floats, Integers, to_mask

TIME_SHIFT = "time shift"
# Half hours, since some time zones are offset by one.
_SLOTS, _SLOT_MICROSECONDS = 48, 1_800_000_000
# A shorter snapshot does not show the daily pattern.
_MIN_DAYS = 2
# Undoing a time shift may leave this fraction of the difference, or half if that could be noise.
_MAX_LEFT = 0.25
# The 5% critical value of Kuiper's statistic, in standard errors.
_USUAL_KUIPER = 1.75
# Few zones are offset by half an hour, so such a shift has to fit this many times better.
_HALF_HOUR_PENALTY = 1.5


def time_of_day_shifts(
    name: str, times: pa.Array, sides: Sides, test: ShareTest
) -> Iterator[Shift]:
    """Detect a time zone offset or truncation to midnight. Other changes count as traffic."""
    sides = within(sides, to_mask(times.is_valid()))
    slots = times.view(pa.int64()).fill_null(0).to_numpy() // _SLOT_MICROSECONDS
    sizes = np.array(count(sides))
    if sizes.min() < MIN_ROWS or min(np.ptp(slots[side]) for side in sides) < _MIN_DAYS * _SLOTS:
        return
    old, new = (_shares_of_a_day(slots[side]) for side in sides)
    if old.max() < 0.5 and new[0] == 1:
        for _, shift in test.best(name, "midnight", [old[0], 1] * sizes, sizes):
            shift.words = f"times at midnight {moved(shift.before, shift.after)} of rows"
            yield shift
        return
    # Kuiper's statistic: the largest change in the share of any stretch of the day.
    gaps = np.array([np.ptp((new - np.roll(old, step)).cumsum()) for step in range(_SLOTS)])
    step = int((gaps * np.tile([1, _HALF_HOUR_PENALTY], _SLOTS // 2)).argmin())
    noise = _USUAL_KUIPER * float((1 / sizes).sum()) ** 0.5
    if not step or gaps[step] > max(_MAX_LEFT * gaps[0], min(noise, gaps[0] / 2)):
        return
    difference = (new - old).cumsum()
    start, end = sorted([int(difference.argmin()) + 1, int(difference.argmax()) + 1])
    hits = [old[start:end].sum(), new[start:end].sum()] * sizes
    hours = (step if step <= _SLOTS // 2 else step - _SLOTS) / 2
    for _, shift in test.divided(_SLOTS).best(name, TIME_SHIFT, hits, sizes):
        shift.distance = abs(hours)
        shift.words = (
            f"times of day are about {abs(hours):g} h {'later' if hours > 0 else 'earlier'}, "
            "as in another time zone"
        )
        yield shift


def _shares_of_a_day(slots: Integers) -> Floats:
    """The share of rows in each half hour of the day, corrected for partly covered days."""
    days, extra = divmod(int(np.ptp(slots)) + 1, _SLOTS)
    covered = days + ((np.arange(_SLOTS) - slots.min()) % _SLOTS < extra)
    per_day = np.bincount(slots % _SLOTS, minlength=_SLOTS) / covered
    shares: Floats = per_day / per_day.sum()
    return shares
