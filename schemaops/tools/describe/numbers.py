"""Find stand-ins and far outliers in the histogram of a column of numbers or times."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from schemaops.checks.validation.wording import far_outliers
from schemaops.core.privacy import Disclosure
from schemaops.core.text import counted, quote, spell
from schemaops.engine.stats.arrays import Floats, Integers
from schemaops.engine.stats.summary import Histogram, Summary
from schemaops.tools.describe import Anomaly

# With fewer rows or values, a gap is ordinary.
_MIN_ROWS, _MIN_VALUES = 30, 5
# Runs of nines, the limits of 16-bit and 32-bit integers, and the ends of calendars.
_STAND_IN = re.compile(
    r"-1|-9|-?9{2,}(\.9+)?|-32768|32767|65535|-2147483648|2147483647"
    r"|(0001|1900|1970)-01-01.*|9999-12-31.*"
)
# A spike has this many times the rows of any value near it.
_SPIKE = 3
# A gap is wide if it exceeds this share of the range of the values before it.
_WIDE_GAP = 1 / 3
# More rows than this share are a second population, not outliers.
_MAX_OUTLIER_SHARE = 0.01
# The tail's weight is estimated from at least this many rows.
_TAIL_ROWS = 40
# A light tail ends within this many interdecile ranges of the upper decile. Among few rows, a
# heavy tail may do so too.
_LIGHT_TAIL, _MIN_ROWS_FOR_LIGHT = 1.5, 200
# The chance allowed for one false outlier in a table.
_FALSE_ALARMS = 0.02


def bin_values(histogram: Histogram) -> Floats:
    """Return each bin's edge nearer to zero, which is exact for small whole numbers."""
    low, high = histogram.edges()
    return np.where(low < 0, high, low)


@np.errstate(all="ignore")
def odd_numbers(
    name: str, summary: Summary, disclosure: Disclosure, columns: int
) -> Iterator[Anomaly]:
    if summary.histogram is None or summary.moments.size < _MIN_ROWS:
        return
    values, counts = bin_values(summary.histogram), summary.histogram.counts
    ends = {-1: summary.minimum, 1: summary.maximum}
    for sign, end in list(ends.items()):
        # Each end in turn is made the top, with the values in descending order.
        top, rows = sign * values[::-sign], counts[::-sign]
        if len(top) > _MIN_VALUES and _is_stand_in(end, top, rows):
            yield stand_in(name, end, int(rows[0]), disclosure)
            values, counts = values[::-sign][1:][::-sign], counts[::-sign][1:][::-sign]
            del ends[sign]
    for sign in (1, -1):
        top, rows = sign * values[::-sign], counts[::-sign]
        if beyond := _outliers(top, rows, columns):
            total, farthest = int(rows[:beyond].sum()), _typed(sign * top[0], summary)
            pair = ends.get(sign, farthest), _typed(sign * top[beyond], summary)
            shown = pair if all(disclosure.allows(end, 1) for end in pair) else ()
            yield Anomaly("far-outlier", name, total, far_outliers(name, sign, total, shown))


def stand_in(name: str, value: object, rows: int, disclosure: Disclosure) -> Anomaly:
    what = f"{quote(value)}, which" if disclosure.allows(value, rows) else "what"
    message = f"{quote(name)} has {what} looks like a stand-in for a missing value"
    return Anomaly("stand-in", name, rows, f"{message}, in {counted(rows, 'row')}.")


def _is_stand_in(value: Any, top: Floats, rows: Integers) -> bool:
    """Whether the top value is a usual code or a negative spike, and stands apart from the rest."""
    gap, is_spike = top[0] - top[1], rows[0] > _SPIKE * rows[1:_MIN_VALUES].max()
    is_apart = gap > _WIDE_GAP * (top[1] - top[-1]) and gap > 2 * (top[1] - top[2])
    text = spell(value)
    if text.startswith("-") and is_spike:
        return bool(is_apart or top[0] > 0 >= top[1])
    return bool(is_apart and _STAND_IN.fullmatch(text))


def _outliers(top: Floats, rows: Integers, columns: int) -> int:
    """Return how many of the top values lie beyond a gap that their tail would not leave.

    In an exponential tail, each gap times its rank has the same exponential distribution, so the
    gaps that follow give the scale of this one. A power-law tail is exponential in its logarithms.
    """
    ranks, gaps = rows.cumsum(), -np.diff(top)
    # Among small counts, a step or two is a large share of the range and still no gap.
    is_wide = (gaps > _WIDE_GAP * (top[1:] - top[-1])) & (gaps > 2 * gaps.min(initial=np.inf))
    is_few = ranks[:-1] <= max(1, _MAX_OUTLIER_SHARE * ranks[-1])
    for gap in np.flatnonzero(is_wide & is_few)[::-1]:
        upper, median, lower = top[ranks.searchsorted(np.array([0.1, 0.5, 0.9]) * ranks[-1])]
        last = ranks.searchsorted(ranks[gap] + min(_TAIL_ROWS, ranks[-1] / 4))
        tail = top[gap : max(last + 1, gap + _MIN_VALUES) + 1]
        is_short = tail[1] - upper <= _LIGHT_TAIL * (upper - lower)
        if not is_short or ranks[-1] < _MIN_ROWS_FOR_LIGHT:
            tail = np.log(tail[tail > median] - median)
        if len(tail) > 2:
            spacings = ranks[gap:][: len(tail) - 1] * -np.diff(tail)
            size = ranks[gap + len(tail) - 2] - ranks[gap]
            log_chance = -size * np.log1p(spacings[0] / spacings[1:].sum())
            if log_chance < math.log(_FALSE_ALARMS / columns):
                return int(gap) + 1
    return 0


def _typed(number: float, summary: Summary) -> Any:
    """Convert a bin's edge to a value like the column's own."""
    kind = summary.frequent.values.type
    if pa.types.is_temporal(kind):
        # As a float, the last moment of the year 9999 rounds up to one that Python lacks.
        moment = pa.scalar(min(int(number), pa.scalar(summary.maximum, kind).value), kind).as_py()
        return moment.replace(microsecond=0) if pa.types.is_timestamp(kind) else moment
    return round(number) if abs(number) >= 1000 else float(f"{number:.4g}")
