"""Numbers that have lost digits."""

import math

import numpy as np

from schemaops.checks.skew.rows import Rows, count_by_side
from schemaops.checks.skew.signals import FEWEST_ROWS, Signal, strongest_share
from schemaops.engine.stats.arrays import Floats, Mask

# Powers of ten, down from the column's spread. Finer steps make no difference to a model.
_STEPS = 4
_LEAST_RISE = 0.1
# Beyond these spreads, floats are too coarse to tell multiples.
_LEAST_SPREAD, _MOST_SPREAD = 1e-9, 1e15
# What storing as float32, and `round_fractions`, can do to a number.
_RELATIVE_ERROR = 4e-7


def rounding_signal(rows: Rows, name: str) -> Signal | None:
    """A rise in the share of numbers that are multiples of a power of ten."""
    floats = rows.floats(name)
    known = np.isfinite(floats) & (floats != 0)
    sizes = count_by_side(known, rows.is_after)
    if min(sizes) < FEWEST_ROWS:
        return None
    sides = floats[known & rows.is_before], floats[known & rows.is_after]
    baseline = np.sort(sides[0])
    tenth = len(baseline) // 10
    spread = float(baseline[-1 - tenth] - baseline[tenth])
    if not _LEAST_SPREAD < spread < _MOST_SPREAD:
        return None
    steps = np.array([10.0 ** (math.floor(math.log10(spread)) - finer) for finer in range(_STEPS)])
    before, after = (_is_multiple(side, steps[:, None]).sum(1) for side in sides)
    rose = after / sizes[1] - before / sizes[0] >= _LEAST_RISE
    found = rose.any() and strongest_share(name, "rounding", (before, after), sizes, _STEPS, rose)
    if not found:
        return None
    at, signal = found
    signal.value = float(steps[at])
    return signal


def _is_multiple(values: Floats, steps: Floats) -> Mask:
    error = np.abs(values - np.rint(values / steps) * steps)
    return error <= np.minimum(_RELATIVE_ERROR * np.abs(values), steps / 100)
