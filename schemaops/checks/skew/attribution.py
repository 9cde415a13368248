"""Whether one thing accounts for a change: a swap, a slice, or another column."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from schemaops.checks.skew.rows import Change, Rows
from schemaops.checks.skew.signals import LEAST_EFFECT, NOTABLE_Z, VALUE_KINDS, Signal, cohens_h
from schemaops.engine.stats.arrays import Mask
from schemaops.engine.stats.contrast import Contrast
from schemaops.engine.stats.tails import share_scores

# Swapping two columns back leaves at most this share of the lesser one's change.
_MOST_AFTER_SWAP = 0.3
# A searched slice with more of the rows than this confines nothing.
_LARGEST_SLICE = 0.7
# Within the slice, the z-score is at least this share of the whole column's.
_LEAST_SHARPNESS = 0.9
# The change outside the slice, as a share of that inside: if it could be chance, and if not.
_MOST_OUTSIDE_BY_CHANCE, _MOST_OUTSIDE = 0.3, 0.1
# The share of a change that another column leaves unexplained: if it could be chance, and if not.
_MOST_LEFT_BY_CHANCE, _MOST_LEFT = 0.75, 0.25
# A value also lives outside the slice if it has this many rows there for each one inside.
_LEAST_ROWS_OUTSIDE = 0.1
# A relation is lost if the other rows moved by this z-score, and this share of the gap is left.
_LEAST_OUTSIDE_Z, _MOST_GAP_LEFT = 2, 0.5


def are_swapped(one: Contrast, other: Contrast) -> bool:
    """Whether each column is far more like what the other was."""
    most = _MOST_AFTER_SWAP * min(one.separation, other.separation)
    crossed = Contrast(one.before, other.after), Contrast(other.before, one.after)
    return all(contrast.separation < most for contrast in crossed)


def confining_slice(
    rows: Rows, whole: Signal, joint: Iterable[Signal], changed: Collection[str]
) -> Signal | None:
    """Return the slice outside which the column did not change, though it could have."""
    for signal in sorted(joint, key=lambda signal: (not signal.declared, -signal.z)):
        in_slice = signal.in_slice
        if in_slice is None or not whole.row_scores:
            continue
        is_doubtful = in_slice.mean() > _LARGEST_SLICE or any(n in changed for n in signal.others)
        if is_doubtful and not signal.declared:
            continue
        scores = whole.row_scores(rows)
        inside, outside = (Change.of(scores, rows.is_after, side) for side in (in_slice, ~in_slice))
        is_sharp = inside.z > _LEAST_SHARPNESS * Change.of(scores, rows.is_after).z
        most = _MOST_OUTSIDE_BY_CHANCE if outside.z < NOTABLE_Z else _MOST_OUTSIDE
        is_confined = abs(outside.gap) < most * abs(inside.gap)
        if is_sharp and is_confined and _spares_the_rest(rows, whole, in_slice):
            return signal
    return None


def _spares_the_rest(rows: Rows, whole: Signal, in_slice: Mask) -> bool:
    """Whether the column's whole mix of values stayed put outside the slice."""
    strata = rows.strata(whole.column)
    (old, new), (rest_old, rest_new) = (
        [np.bincount(strata[part & side], minlength=strata.max() + 1) for side in rows.sides]
        for part in (in_slice, ~in_slice)
    )
    if not rest_old.any() or not rest_new.any():
        return False
    lost = np.maximum(old / old.sum() - new / new.sum(), 0)
    lost_in_shared_values = lost[rest_old > _LEAST_ROWS_OUTSIDE * old].sum()
    # Values that only ever occur in the slice were respelled or capped wherever they occur.
    if lost_in_shared_values < lost.sum() / 2 and not _is_stuck(rows, whole):
        return False
    z = share_scores(rest_new, rest_new.sum(), rest_old, rest_old.sum())
    effects = cohens_h(rest_old / rest_old.sum(), rest_new / rest_new.sum())
    # One more than is notable, since there are many strata.
    return not ((np.abs(z) > NOTABLE_Z + 1) & (effects > LEAST_EFFECT)).any()


def _is_stuck(rows: Rows, signal: Signal) -> bool:
    """Whether rows turned null, or a number turned into one value that is no cap."""
    if signal.kind not in VALUE_KINDS or not rows.is_numeric(signal.column):
        return signal.kind == "null"
    greatest, value = np.nanmax(rows.floats(signal.column)[rows.is_after]), float(signal.value)
    return bool(greatest > value and not np.isclose(greatest, value, rtol=1e-6, atol=0))


class Residual(NamedTuple):
    """What remains of a change once another column's is allowed for."""

    share: float
    z: float

    @property
    def is_explained(self) -> bool:
        could_be_chance = self.z < NOTABLE_Z + 0.5
        return self.share < (_MOST_LEFT_BY_CHANCE if could_be_chance else _MOST_LEFT)


UNEXPLAINED = Residual(1, np.inf)


def residuals(rows: Rows, signal: Signal, names: Sequence[str]) -> Iterator[Residual]:
    """For each named column, hold every row against the baseline's rows that are like it there."""
    if not names or not signal.row_scores or not rows.has_flat(signal.column):
        yield from [UNEXPLAINED] * len(names)
        return
    scores = signal.row_scores(rows)
    known = ~np.isnan(scores) & (True if signal.in_slice is None else signal.in_slice)
    gap = Change.of(scores, rows.is_after, known).gap
    sides = [np.flatnonzero(known & side) for side in rows.sides]
    old, new = scores[sides[0]], scores[sides[1]]
    for name in names:
        if not gap or not rows.has_flat(name):
            yield UNEXPLAINED
            continue
        strata = rows.strata(name)
        old_strata, new_strata, size = strata[sides[0]], strata[sides[1]], int(strata.max()) + 1
        counts, sums = np.bincount(old_strata, None, size), np.bincount(old_strata, old, size)
        expected = np.where(counts, sums / np.maximum(counts, 1), old.mean())
        left = Change.between(old - expected[old_strata], new - expected[new_strata])
        yield Residual(abs(left.gap / gap), left.z)


def has_lost_its_relation(rows: Rows, signal: Signal) -> bool:
    """Whether the slice used to differ from the other rows, and is now like them."""
    assert signal.row_scores and signal.in_slice is not None
    scores = signal.row_scores(rows)
    before, after = (Change.of(scores, signal.in_slice, side) for side in rows.sides)
    outside = Change.of(scores, rows.is_after, ~signal.in_slice)
    return outside.z > _LEAST_OUTSIDE_Z and abs(after.gap) < _MOST_GAP_LEFT * abs(before.gap)
