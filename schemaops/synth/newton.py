"""Newton's method for assertions, with every row as a problem of its own."""

import ast
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from schemaops.expressions import Expression
from schemaops.readers.block import Block
from schemaops.stats.arrays import Floats, to_floats
from schemaops.synth.domains import Row
from schemaops.synth.scales import Scale

_STEPS = 6


class Equation(NamedTuple):
    expression: Expression
    left: ast.expr
    right: ast.expr

    def gap(self, block: Block) -> Floats:
        left, right = (
            positions_of(self.expression.part(s, block)) for s in (self.left, self.right)
        )
        return left - right


def meeting_points(
    equations: Sequence[Equation],
    scales: Mapping[str, Scale],
    rows: list[Row],
    block_of: Callable[[Expression, list[Row]], Block],
) -> Floats:
    """Return for each row, and each column in `scales`, the position that best closes the gaps."""

    def gaps(points: Floats) -> Floats:
        moved = [
            row
            | {name: scale.value(p) for (name, scale), p in zip(scales.items(), point, strict=True)}
            for row, point in zip(rows, points.tolist(), strict=True)
        ]
        found = np.column_stack([e.gap(block_of(e.expression, moved)) for e in equations])
        return np.nan_to_num(found, nan=0, posinf=0, neginf=0)

    at = np.array([[s.position(row[n]) for n, s in scales.items()] for row in rows], np.float64)
    least, most, nudge, whole = np.array(
        [(scale.least, scale.most, scale.nudge, scale.whole) for scale in scales.values()],
        np.float64,
    ).T
    with np.errstate(all="ignore"):
        for _ in range(_STEPS):
            gap = gaps(at)
            if np.abs(gap).max() <= 1e-12:
                break
            step = np.where(whole, nudge, np.maximum(np.abs(at) * 1e-4, nudge))
            step = np.where(at + step > most, -step, step)
            slopes = [
                (gaps(at + step * unit) - gap) / step[:, [n]]
                for n, unit in enumerate(np.eye(len(scales)))
            ]
            inverse = np.linalg.pinv(np.nan_to_num(np.stack(slopes, axis=2)))
            better = (at - (inverse @ gap[:, :, None])[:, :, 0]).clip(least, most)
            # The last digits depend on the machine's linear algebra, and must not reach the rows.
            better = np.array([[float(f"{p:.12g}") for p in point] for point in better.tolist()])
            better = np.where(np.isfinite(better), np.where(whole, better.round(), better), at)
            if np.array_equal(better, at):
                break
            at = better
    return at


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
