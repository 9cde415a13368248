"""Solve the equations in assertions by Newton's method, separately for each row."""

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
from schemaops.tools.synth.ranges import OrderedRange

_MAX_STEPS = 6
_TOLERANCE = 1e-12
# The finite-difference step, relative to the value.
_RELATIVE_STEP = 1e-4
_SIGNIFICANT_DIGITS = 13


class Equation(NamedTuple):
    expression: Expression
    left: ast.expr
    right: ast.expr

    def gap(self, block: Block) -> Floats:
        left, right = (self.expression.part(side, block) for side in (self.left, self.right))
        return positions_of(left) - positions_of(right)


def solve_equations(
    equations: Sequence[Equation],
    ranges: Mapping[str, OrderedRange],
    rows: Columns,
    block_of: Callable[[Columns], Block],
) -> Floats:
    """Return for each row, and each column in `ranges`, the least-squares solution."""

    def residuals(points: Floats) -> Floats:
        moved = {name: ranges[name].values(at) for name, at in zip(ranges, points.T, strict=True)}
        block = block_of(rows | moved)
        return zero_unless_finite(np.column_stack([e.gap(block) for e in equations]))

    points = np.column_stack([each.positions(rows[name]) for name, each in ranges.items()])
    traits = [(r.minimum, r.maximum, r.resolution, r.is_discrete) for r in ranges.values()]
    minimum, maximum, resolution, is_discrete = np.array(traits, np.float64).T
    with np.errstate(all="ignore"):
        for _ in range(_MAX_STEPS):
            gap = residuals(points)
            if np.abs(gap).max() <= _TOLERANCE:
                break
            step = np.where(
                is_discrete, resolution, np.maximum(np.abs(points) * _RELATIVE_STEP, resolution)
            )
            step = np.where(points + step > maximum, -step, step)
            slopes = [
                (residuals(points + step * unit) - gap) / step[:, [number]]
                for number, unit in enumerate(np.eye(len(ranges)))
            ]
            better = (points - _least_squares(np.stack(slopes, axis=2), gap)).clip(minimum, maximum)
            better = np.where(np.isfinite(better), better, points)
            better = np.where(is_discrete, better.round(), _without_last_digits(better))
            if np.array_equal(better, points):
                break
            points = better
    return points


def _least_squares(slopes: Floats, residuals: Floats) -> Floats:
    """Return each row's Newton step: the minimum-norm solution of the linearised equations."""
    slopes = zero_unless_finite(slopes)
    if slopes.shape[1:] == (1, 1):
        return zero_unless_finite(residuals / slopes[:, 0])
    changes: Floats = (np.linalg.pinv(slopes) @ residuals[:, :, None])[:, :, 0]
    return changes


def zero_unless_finite(numbers: Floats) -> Floats:
    return np.where(np.isfinite(numbers), numbers, 0)


def _without_last_digits(numbers: Floats) -> Floats:
    """Round off the last digits, which vary with the machine's linear algebra library."""
    magnitudes = np.ceil(np.frexp(numbers.ravel())[1] * math.log10(2))
    # Arrow refuses powers of ten that a float cannot hold.
    decimals = (_SIGNIFICANT_DIGITS - magnitudes).clip(-300, 300).astype(np.int32)
    return to_floats(pc.round_binary(numbers.ravel(), decimals)).reshape(numbers.shape)


def positions_of(values: pa.Array) -> Floats:
    """Return floats: seconds for dates, timestamps and durations, and NaN for other text."""
    try:
        if pa.types.is_duration(values.type):
            return to_floats(values.cast(pa.duration("us")).cast(pa.int64())) / 1e6
        if pa.types.is_temporal(values.type) or pa.types.is_string(values.type):
            return to_floats(values.cast(pa.timestamp("us"))) / 1e6
        return to_floats(values)
    except pa.ArrowException:
        return np.full(len(values), np.nan)
