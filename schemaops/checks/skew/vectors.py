"""Detect shifts in vectors: in their norm and, for embeddings, their position."""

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
# Values are clipped to this, so that their sum of squares fits a float32.
_MAX_ITEM = 1e15


def vector_detectors(name: str, lists: pa.Array, sides: Sides) -> list[Detector]:
    known, lengths = to_mask(lists.is_valid()), pc.list_value_length(lists).drop_null().to_numpy()
    if min(count(within(sides, known))) < MIN_ROWS:
        return []
    items = lists.flatten().to_numpy(zero_copy_only=False).astype(np.float32)
    np.nan_to_num(items, copy=False).clip(-_MAX_ITEM, _MAX_ITEM, out=items)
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
    vectors -= vectors.mean(0)
    variances, directions = np.linalg.eigh(vectors.T @ vectors)
    # Below this, a direction is only rounding error.
    kept = np.flatnonzero(variances > 1e-5 * variances[-1])[-_MAX_COMPONENTS:]
    scores = [*vectors.T, *(vectors @ directions[:, kept]).T]
    flags = np.zeros((len(scores), 4, len(known)), np.bool_)
    for own, score in zip(flags, scores, strict=True):
        z = score / max(float(score.std()), 1e-30)
        own[:, known] = z < -1, z < 0, z > 1, np.abs(z) < 1
    return flags.reshape(-1, len(known))
