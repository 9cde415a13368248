"""Newton's method for assertions, with every row as a problem of its own."""

import ast
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.data.readers.block import Block
from schemaops.engine.expressions import Expression
from schemaops.engine.stats.arrays import Floats, to_floats
from schemaops.tools.synth.arrays import Columns
from schemaops.tools.synth.scales import Scale

_MOST_STEPS = 6
_CLOSED_GAP = 1e-12
# Slopes are measured over this share of a value.
_RELATIVE_STEP = 1e-4
_SIGNIFICANT_DIGITS = 13


class Equation(NamedTuple):
    expression: Expression
    left: ast.expr
    right: ast.expr

    def gap(self, block: Block) -> Floats:
        left, right = (self.expression.part(side, block) for side in (self.left, self.right))
        return positions_of(left) - positions_of(right)


def meeting_points(
    equations: Sequence[Equation],
    scales: Mapping[str, Scale],
    rows: Columns,
    block_of: Callable[[Columns], Block],
) -> Floats:
    """Return for each row, and each column in `scales`, the position that best closes the gaps."""

    def gaps(points: Floats) -> Floats:
        moved = {name: scales[name].values(at) for name, at in zip(scales, points.T, strict=True)}
        block = block_of(rows | moved)
        return _zero_unless_finite(np.column_stack([e.gap(block) for e in equations]))

    points = np.column_stack([scale.positions(rows[name]) for name, scale in scales.items()])
    traits = [(scale.least, scale.most, scale.nudge, scale.whole) for scale in scales.values()]
    least, most, nudge, whole = np.array(traits, np.float64).T
    with np.errstate(all="ignore"):
        for _ in range(_MOST_STEPS):
            gap = gaps(points)
            if np.abs(gap).max() <= _CLOSED_GAP:
                break
            step = np.where(whole, nudge, np.maximum(np.abs(points) * _RELATIVE_STEP, nudge))
            step = np.where(points + step > most, -step, step)
            slopes = [
                (gaps(points + step * unit) - gap) / step[:, [number]]
                for number, unit in enumerate(np.eye(len(scales)))
            ]
            better = (points - _least_squares(np.stack(slopes, axis=2), gap)).clip(least, most)
            better = np.where(np.isfinite(better), better, points)
            better = np.where(whole, better.round(), _without_last_digits(better))
            if np.array_equal(better, points):
                break
            points = better
    return points


def _least_squares(slopes: Floats, gaps: Floats) -> Floats:
    """For each row, the smallest change that would close its gaps if the slopes held."""
    slopes = _zero_unless_finite(slopes)
    if slopes.shape[1:] == (1, 1):
        return _zero_unless_finite(gaps / slopes[:, 0])
    changes: Floats = (np.linalg.pinv(slopes) @ gaps[:, :, None])[:, :, 0]
    return changes


def _zero_unless_finite(numbers: Floats) -> Floats:
    return np.where(np.isfinite(numbers), numbers, 0)


def _without_last_digits(numbers: Floats) -> Floats:
    """They depend on the machine's linear algebra, and must not reach the rows."""
    magnitudes = np.ceil(np.frexp(numbers.ravel())[1] * math.log10(2))
    # Arrow refuses powers of ten that a float cannot hold.
    decimals = (_SIGNIFICANT_DIGITS - magnitudes).clip(-300, 300).astype(np.int32)
    return to_floats(pc.round_binary(numbers.ravel(), decimals)).reshape(numbers.shape)


def positions_of(values: pa.Array) -> Floats:
    """Any moment counts seconds, so that dates compare with timestamps; NaN if it is no number."""
    try:
        if pa.types.is_duration(values.type):
            return to_floats(values.cast(pa.duration("us")).cast(pa.int64())) / 1e6
        if pa.types.is_temporal(values.type) or pa.types.is_string(values.type):
            return to_floats(values.cast(pa.timestamp("us"))) / 1e6
        return to_floats(values)
    except pa.ArrowException:
        return np.full(len(values), np.nan)
