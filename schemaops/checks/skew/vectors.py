"""Tests of lists and embeddings: their length, their norm and where they lie."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from schemaops.checks.skew.cells import TESTS, filled_cells, quantity_signals
from schemaops.checks.skew.rows import Rows, count_by_side
from schemaops.checks.skew.signals import (
    FEWEST_ROWS,
    Signal,
    chi_squared_z,
    noise_variance,
    share_signal,
)
from schemaops.checks.skew.wording import moved
from schemaops.engine.stats.arrays import Floats, Mask, to_floats
from schemaops.engine.stats.vectors import numbers_in

_MOST_DIRECTIONS = 128
# A shift of this many deviations, over all directions together.
_LEAST_SHIFT = 0.25
# Rows are clipped at this many deviations, so that no single one can make a direction look shifted.
_MOST_DEVIATIONS = 3
# Its square is still finite.
_LARGEST_ITEM = 1e100


def vector_signals(rows: Rows, name: str, has_copies: bool) -> Iterator[Signal]:
    lists, is_after = filled_cells(rows, name)
    sizes = int((~is_after).sum()), int(is_after.sum())
    if min(sizes) < FEWEST_ROWS:
        return
    lengths = to_floats(pc.list_value_length(lists))
    template = "the {} length went from {} to {} items"
    yield from quantity_signals(name, "length", lengths, is_after, template)
    items = numbers_in(lists.flatten())
    if lengths.min() != lengths.max() or items.null_count >= len(items) / 2:
        return
    vectors = np.clip(to_floats(items), -_LARGEST_ITEM, _LARGEST_ITEM).reshape(len(lists), -1)
    vectors[np.isnan(vectors)] = 0
    norms = np.linalg.norm(vectors, axis=1)
    zeros = count_by_side(norms == 0, is_after)
    if signal := share_signal(name, "content:zeros", zeros, sizes, TESTS):
        signal.words = f"all-zero vectors {moved(signal.before, signal.after)} of rows"
        yield signal
    yield from quantity_signals(name, "norm", norms, is_after, "the {} norm went from {} to {}")
    if has_copies:
        # Copies would draw the main directions towards their own side.
        _, first = np.unique(np.column_stack([is_after, vectors]), return_index=True, axis=0)
        vectors, is_after = vectors[first], is_after[first]
    yield from _hotelling_signals(name, vectors, is_after)


def _hotelling_signals(name: str, vectors: Floats, is_after: Mask) -> Iterator[Signal]:
    """Hotelling's test, in the form that needs only the pooled covariance."""
    sizes = int((~is_after).sum()), int(is_after.sum())
    if min(sizes) < FEWEST_ROWS:
        return
    scores = _whitened(vectors, min(_MOST_DIRECTIONS, min(sizes) // 2))
    scores = np.clip(scores, -_MOST_DEVIATIONS, _MOST_DEVIATIONS)
    for verb, features in (("moved", scores), ("changed their spread", np.abs(scores))):
        white = _whitened(features, _MOST_DIRECTIONS)
        shift = float(((white[is_after].mean(0) - white[~is_after].mean(0)) ** 2).sum())
        noise, directions = noise_variance(sizes), white.shape[1]
        # Rounded, since the order in which a matrix product adds depends on the machine.
        z = round(chi_squared_z(shift / noise, directions), 6)
        effect = round(max(shift - directions * noise, 0) ** 0.5, 4)
        if effect >= _LEAST_SHIFT:
            signal = Signal(name, f"content:{verb}", z, TESTS, effect, 0, effect)
            signal.words = f"the vectors {verb} by {effect:.2g} deviations"
            signal.counts_copies = False
            yield signal


def _whitened(points: Floats, most: int) -> Floats:
    """Project on the main directions of both sides together, each scaled to deviation 1."""
    centred = points - points.mean(0)
    variances, directions = np.linalg.eigh(centred.T @ centred / len(points))
    kept = np.flatnonzero(variances > 1e-9 * variances.max(initial=0))[-most:]
    white: Floats = centred @ (directions[:, kept] / np.sqrt(variances[kept]))
    return white
