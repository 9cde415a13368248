"""What the tests of text and of vectors share."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from schemaops.checks.skew.columns import order_signals
from schemaops.checks.skew.rows import Rows, contrast_of
from schemaops.checks.skew.signals import LEAST_EFFECT, Signal
from schemaops.data.readers.kernels import from_numpy
from schemaops.engine.stats.arrays import Floats, Mask

# The tests of one text or vector column, among which its part of the budget is divided.
TESTS = 5
# Twice a column's, since what is measured here is a step removed from what the model sees.
LEAST_CONTENT_EFFECT = 2 * LEAST_EFFECT
# Rows a side whose words or items are looked at.
_MOST_ROWS = 4000
# Relative changes: the median is told if it moved this much, and else the mean if that did.
_LEAST_MEDIAN_CHANGE, _LEAST_MEAN_CHANGE = 0.05, 0.01


def filled_cells(rows: Rows, name: str) -> tuple[pa.Array, Mask]:
    """Return some cells of each side that are not null, and which are from the later one."""
    filled = ~rows.nulls(name)
    chosen = np.concatenate([np.flatnonzero(filled & side)[:_MOST_ROWS] for side in rows.sides])
    return rows.values(name).take(from_numpy(chosen)), rows.is_after[chosen]


def quantity_signals(
    name: str, kind: str, values: Floats, is_after: Mask, template: str
) -> Iterator[Signal]:
    """Compare a number that is worked out from each cell.

    `template` has places for the name of a statistic, and for its value before and after.
    """
    contrast = contrast_of(from_numpy(values), is_after)
    signals = order_signals(name, contrast.bins) if contrast.bins else ()
    real = [signal for signal in signals if signal.effect >= LEAST_CONTENT_EFFECT]
    if not real or not (words := _describe(values[~is_after], values[is_after], template)):
        return
    for signal in real:
        signal.kind, signal.tests = f"content:{kind}", 2 * TESTS * signal.tests
        signal.row_scores, signal.words, signal.distance = None, words, contrast.displacement()
        yield signal


def _describe(before: Floats, after: Floats, template: str) -> str | None:
    for statistic, old, new, least_change in (
        ("median", np.median(before), np.median(after), _LEAST_MEDIAN_CHANGE),
        ("mean", before.mean(), after.mean(), _LEAST_MEAN_CHANGE),
    ):
        if abs(new - old) > least_change * abs(old):
            return template.format(statistic, f"{old:.4g}", f"{new:.4g}")
    return None
