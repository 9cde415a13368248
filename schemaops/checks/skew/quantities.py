"""Compare a number that is derived from each cell, such as its length."""

from collections.abc import Iterator

import numpy as np

from schemaops.checks.skew.columns import column_shifts
from schemaops.checks.skew.rows import Variable, within
from schemaops.checks.skew.shifts import ShareTest, Shift, Sides
from schemaops.core.text import times_larger
from schemaops.engine.stats.arrays import to_floats

# Report the median if it changed by this fraction, or else the mean.
_MIN_MOVES = ("median", np.median, 0.05), ("mean", np.mean, 0.01)


def quantity_shifts(
    name: str, kind: str, template: str, variable: Variable, sides: Sides, test: ShareTest
) -> Iterator[Shift]:
    """Test a derived number for shifts.

    `template` formats the statistic's name, its old value and its new one, or their `ratio`.
    """
    sides = within(sides, variable.filled)
    contrast = variable.contrast(sides)
    shifts = column_shifts(name, contrast, "quantity", test.indirect(), variable)
    for statistic, average, min_move in _MIN_MOVES if shifts else ():
        old, new = (float(average(to_floats(variable.values)[side])) for side in sides)
        if abs(new - old) > min_move * abs(old):
            ratio = times_larger(new / old) if old * new > 0 else "different"
            for shift in shifts:
                shift.kind, shift.distance = f"{kind} {shift.kind}", contrast.displacement()
                shift.words = template.format(statistic, f"{old:.4g}", f"{new:.4g}", ratio=ratio)
                yield shift
            return
