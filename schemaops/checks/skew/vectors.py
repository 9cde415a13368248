"""The events of lists of numbers: their norm, and for embeddings where they lie."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from schemaops.checks.skew.quantities import quantity_shifts
from schemaops.checks.skew.rows import Variable, count, flag_shifts, within
from schemaops.checks.skew.shifts import MIN_ROWS, Detector, ShareTest, Shift, Sides
from schemaops.checks.skew.wording import moved
from schemaops.engine.stats.arrays import Mask, to_mask

_MAX_COMPONENTS = 64
# Its square, summed over many rows, still fits a float32.
_MAX_ITEM = 1e15


def vector_detectors(name: str, lists: pa.Array, sides: Sides) -> list[Detector]:
    known, lengths = to_mask(lists.is_valid()), pc.list_value_length(lists).drop_null().to_numpy()
    if min(count(within(sides, known))) < MIN_ROWS:
        return []
    items = lists.flatten().fill_null(0).to_numpy().clip(-_MAX_ITEM, _MAX_ITEM).astype(np.float32)
    items[np.isnan(items)] = 0
    norms = np.zeros(len(known))
    starts = (lengths.cumsum() - lengths)[lengths > 0]
    norms[np.flatnonzero(known)[lengths > 0]] = np.add.reduceat(items**2, starts) ** 0.5
    template = "the {} norm went from {} to {}"
    zeros = (norms == 0)[None]
    found: list[Detector] = [
        partial(quantity_shifts, name, "norm", template, Variable(pa.array(norms, mask=~known))),
        partial(_shifts, name, "all-zero vectors {} of rows", zeros, known),
    ]
    if lengths.min() == lengths.max():
        flags = _positions(items.reshape(len(lengths), -1), known)
        words = "the vectors moved: the share of rows in one region {}"
        found.append(partial(_shifts, name, words, flags, known))
    return found


def _shifts(
    name: str, words: str, flags: Mask, known: Mask, sides: Sides, test: ShareTest
) -> Iterator[Shift]:
    own = test.indirect() if len(flags) > 1 else test
    for _, shift in flag_shifts(name, words, flags, known, sides, own):
        shift.words = words.format(moved(shift.before, shift.after))
        yield shift


def _positions(vectors: NDArray[np.float32], known: Mask) -> Mask:
    """Flag the rows that are low, high or central on each coordinate and principal component."""
    centred = vectors - vectors.mean(0)
    variances, directions = np.linalg.eigh(centred.T @ centred)
    # Below this, a direction is only rounding error.
    kept = np.flatnonzero(variances > 1e-5 * variances[-1])[-_MAX_COMPONENTS:]
    scores = np.concatenate([centred.T, (centred @ directions[:, kept]).T])
    scores /= np.maximum(scores.std(1, keepdims=True), 1e-30)
    flags = np.zeros((4, len(scores), len(known)), np.bool_)
    flags[:, :, known] = scores < -1, scores < 0, scores > 1, np.abs(scores) < 1
    return flags.reshape(-1, len(known))
