"""One cause is one finding: group what the tests found, and pick what to lead with."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from schemaops.checks.skew.rows import Change, Rows
from schemaops.checks.skew.signals import LEAST_EFFECT, QUIET, Signal, effect_of
from schemaops.stats.arrays import Floats, Mask
from schemaops.stats.contrast import Contrast
from schemaops.stats.tails import share_scores

# Each further cause is tried against every later column.
_MOST_EXPLAINING = 20


@dataclass
class Cause:
    column: str
    # Of the column as a whole, strongest first.
    signals: list[Signal] = field(default_factory=list)
    # The slice to which the change is confined, or the relation that changed.
    part: Signal | None = None
    # Columns that could as well be the cause.
    rivals: list[str] = field(default_factory=list)
    # Columns that changed only as much as this one makes them.
    dragged: list[str] = field(default_factory=list)
    is_relation: bool = False
    # The column whose values it now holds.
    swapped: str | None = None


def find_causes(
    whole: Mapping[str, list[Signal]],
    parts: Sequence[Signal],
    excused: Mapping[str, list[Signal]],
    contrasts: Mapping[str, Contrast],
    rows: Rows | None,
) -> list[Cause]:
    """`whole` and `excused` hold the columns that changed, with and without that being a fault."""
    causes: list[Cause] = []
    for name in sorted(whole, key=lambda name: -whole[name][0].surprise):
        twins = (c for c in causes[:_MOST_EXPLAINING] if not c.swapped)
        if twin := next((c for c in twins if _are_swapped(contrasts, c.column, name)), None):
            twin.swapped, twin.part = name, None
            continue
        cause = Cause(name, whole[name])
        if rows:
            cause.part = _confining(rows, cause.signals[0], parts, {*whole, *excused})
        causes.append(cause)
    if not rows:
        return causes
    for name, signals in excused.items():
        if part := _confining(rows, signals[0], parts, {*whole, *excused}):
            causes.append(Cause(name, part=part))
    causes = _without_dragged(rows, causes)
    changed = [*whole, *excused]
    loose = [
        signal
        for signal in parts
        if {signal.column, *signal.others}.isdisjoint(changed)
        and not any(
            _left_over(rows, name, signal).is_explained for name in changed[:_MOST_EXPLAINING]
        )
    ]
    return causes + _among_parts(rows, loose)


def _are_swapped(contrasts: Mapping[str, Contrast], name: str, other: str) -> bool:
    """Whether each column is far more like what the other was."""
    one, two = contrasts.get(name), contrasts.get(other)
    if not one or not two:
        return False
    crossed = Contrast(one.before, two.after), Contrast(two.before, one.after)
    return all(c.apart < 0.3 * min(one.apart, two.apart) for c in crossed)


def _confining(
    rows: Rows, whole: Signal, parts: Sequence[Signal], changed: set[str]
) -> Signal | None:
    """Return the slice outside which the column did not change, though it could have."""
    own = (part for part in parts if part.column == whole.column)
    for part in sorted(own, key=lambda part: (not part.declared, -part.z)):
        if part.within is None or not whole.score:
            continue
        if not part.declared and (part.within.mean() > 0.7 or changed.intersection(part.others)):
            continue
        scores = whole.score(rows)
        inside, outside = (
            Change.of(np.where(side, scores, np.nan), rows.is_after)
            for side in (part.within, ~part.within)
        )
        is_sharper = inside.z > 0.9 * Change.of(scores, rows.is_after).z
        is_quiet = abs(outside.gap) < abs(inside.gap) * (0.3 if outside.z < QUIET else 0.1)
        if is_sharper and is_quiet and _spares_the_rest(rows, whole, part.within):
            return part
    return None


def _spares_the_rest(rows: Rows, whole: Signal, within: Mask) -> bool:
    """Whether the column's whole mix of values stayed put outside the slice."""
    strata = rows.strata(whole.column)
    (old, new), (rest_old, rest_new) = (
        [np.bincount(strata[part & s], minlength=strata.max() + 1) for s in rows.sides]
        for part in (within, ~within)
    )
    if not rest_old.any() or not rest_new.any():
        return False
    lost = np.maximum(old / old.sum() - new / new.sum(), 0)
    # Values that only ever occur in the slice, and were respelled or capped wherever they occur.
    if not _is_stuck(rows, whole) and lost[rest_old > 0.1 * old].sum() < 0.5 * lost.sum():
        return False
    z = share_scores(rest_new, rest_new.sum(), rest_old, rest_old.sum())
    effects = effect_of(rest_old / rest_old.sum(), rest_new / rest_new.sum())
    return not ((np.abs(z) > QUIET + 1) & (effects > LEAST_EFFECT)).any()


def _is_stuck(rows: Rows, signal: Signal) -> bool:
    """Whether rows turned null, or a number turned into one value that is no cap."""
    if signal.kind not in ("value", "unseen") or not rows.is_numeric(signal.column):
        return signal.kind == "null"
    return bool((rows.floats(signal.column)[rows.is_after] > float(signal.value) * 1.000001).any())


def _without_dragged(rows: Rows, causes: list[Cause]) -> list[Cause]:
    kept: list[Cause] = []
    for cause in causes:
        for place, leader in enumerate(
            kept[:_MOST_EXPLAINING] if cause.signals and not cause.swapped else []
        ):
            left = _left_over(rows, leader.column, cause.signals[0])
            if not left.is_explained:
                continue
            back = _left_over(rows, cause.column, leader.signals[0]) if leader.signals else _ALL
            if not back.is_explained or back.share > 0.5:
                leader.dragged.append(cause.column)
            elif back.share < left.share - 0.05 and not leader.part and not leader.swapped:
                cause.rivals, cause.dragged = [leader.column, *leader.rivals], leader.dragged
                kept[place] = cause
            else:
                leader.rivals.append(cause.column)
            break
        else:
            kept.append(cause)
    return kept


class _LeftOver(NamedTuple):
    """What remains of a change once another column's is allowed for."""

    share: float
    z: float

    @property
    def is_explained(self) -> bool:
        return self.share < (0.75 if self.z < QUIET + 0.5 else 0.25)


_ALL = _LeftOver(1, np.inf)


def _left_over(rows: Rows, name: str, signal: Signal) -> _LeftOver:
    """Hold each row against the baseline's rows that are like it in the named column."""
    if not signal.score or not rows.has_flat(name) or not rows.has_flat(signal.column):
        return _ALL
    scores = signal.score(rows)
    known = ~np.isnan(scores) & (True if signal.within is None else signal.within)
    scores, strata, is_after = scores[known], rows.strata(name)[known], rows.is_after[known]
    raw = Change.of(scores, is_after)
    if not raw.gap:
        return _ALL
    size = int(strata.max()) + 1
    counts = np.bincount(strata[~is_after], minlength=size)
    sums = np.bincount(strata[~is_after], scores[~is_after], size)
    expected: Floats = np.where(counts, sums / np.maximum(counts, 1), scores[~is_after].mean())
    left = Change.of(scores - expected[strata], is_after)
    return _LeftOver(abs(left.gap / raw.gap), left.z)


def _among_parts(rows: Rows, signals: list[Signal]) -> list[Cause]:
    """Blame the column that takes part in the most, until all are accounted for."""
    causes = []
    while signals:
        strongest: dict[tuple[str, frozenset[str]], float] = {}
        for signal in reversed(signals):
            members = frozenset([signal.column, *signal.others])
            for name in members:
                # A column whose own values changed in a slice is likelier than the slice's.
                weight = 1 if name == signal.column or not signal.slice else 0.7
                strongest[name, members] = max(
                    strongest.get((name, members), 0), weight * signal.z**2
                )
        blame: dict[str, float] = defaultdict(float)
        for (name, _), weight in strongest.items():
            blame[name] += weight
        declared = next((s for s in signals if s.declared and s.z > 0.7 * signals[0].z), None)
        name = declared.column if declared else min(blame, key=lambda name: (-blame[name], name))
        own = [s for s in signals if name in (s.column, *s.others)]
        signals = [s for s in signals if name not in (s.column, *s.others)]
        in_slices = [s for s in own if s.column == name and s.slice and s.z > 0.7 * own[0].z]
        lead = declared or (in_slices[0] if in_slices else own[0])
        cause = Cause(name, part=lead)
        if not declared and (not in_slices or _came_loose(rows, lead)):
            cause.is_relation, cause.part = True, next((s for s in own if not s.slice), lead)
            named = (other for s in (cause.part, *own) for other in (s.column, *s.others))
            partners = {other: None for other in named if other != name}
            cause.rivals, cause.dragged = list(partners)[:1], list(partners)[1:]
        causes.append(cause)
    return causes


def _came_loose(rows: Rows, signal: Signal) -> bool:
    """Whether the slice used to differ from the other rows, and is now like them."""
    assert signal.score and signal.within is not None
    scores = signal.score(rows)
    before, after = (
        Change.of(np.where(side, scores, np.nan), signal.within)
        for side in (~rows.is_after, rows.is_after)
    )
    outside = Change.of(np.where(signal.within, np.nan, scores), rows.is_after)
    return outside.z > 2 and abs(after.gap) < 0.5 * abs(before.gap)
