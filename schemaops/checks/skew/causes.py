"""Group distribution shifts by cause, such as swapped columns or a change in one slice."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from schemaops.checks.skew.columns import OUTLIER_KINDS
from schemaops.checks.skew.rows import Rows, within
from schemaops.checks.skew.shifts import NOTABLE_Z, Shift, Sides
from schemaops.engine.stats.arrays import Floats, Integers
from schemaops.engine.stats.contrast import Contrast

# Only the strongest causes are tried as swaps, and as the explanation of other changes.
_MAX_EXPLAINING = 20
# The fraction of a shift that may stay unexplained: if the remainder is significant, and if not.
_MAX_LEFT, _MAX_LEFT_BY_CHANCE = 0.25, 0.75
# A shift with this fraction of the highest z-score counts as equally strong.
_NEARLY_AS_STRONG = 0.7


@dataclass
class Cause:
    column: str
    # Shifts in the column's overall distribution, strongest first.
    shifts: list[Shift] = field(default_factory=list)
    # The slice to which the change is confined, or the relation that changed.
    joint: Shift | None = None
    is_relation: bool = False
    # Columns that could as well be the cause.
    alternatives: list[str] = field(default_factory=list)
    # Columns whose shifts this column's shift fully explains.
    consequences: list[str] = field(default_factory=list)
    # The column whose values it now holds.
    swapped_with: str | None = None

    @property
    def columns(self) -> list[str]:
        swapped = [self.swapped_with] if self.swapped_with else []
        return [self.column, *self.alternatives, *self.consequences, *swapped]


class _Gap(NamedTuple):
    """The absolute difference between two means, and its z-score."""

    size: float
    z: float

    @classmethod
    def of(cls, scores: Floats, sides: Sides) -> "_Gap":
        old, new = (scores[side] for side in within(sides, ~np.isnan(scores)))
        if not len(old) or not len(new):
            return cls(0.0, 0.0)
        size = abs(float(new.mean() - old.mean()))
        variance = float(np.concatenate([old, new]).var()) * (1 / len(old) + 1 / len(new))
        return cls(size, size / variance**0.5 if variance > 1e-18 else 0.0)

    def is_small_beside(self, whole: "_Gap") -> bool:
        return self.size < whole.size * (_MAX_LEFT_BY_CHANCE if self.z < NOTABLE_Z else _MAX_LEFT)


def find_causes(
    faulty: Mapping[str, list[Shift]],
    excused: Mapping[str, list[Shift]],
    joint: Sequence[Shift],
    contrasts: Mapping[str, Contrast],
    rows: Rows | None,
    labels: Collection[str],
) -> list[Cause]:
    """Group shifts by root cause.

    `faulty` holds each column's shifts to report, and `excused` those that are tolerated.
    """
    # Labels go first: sampling by label shifts the features, and seldom the other way round.
    order = sorted(faulty, key=lambda name: (name not in labels, -faulty[name][0].z))
    causes = _with_swaps_paired([Cause(name, faulty[name]) for name in order], contrasts)
    if not rows:
        return _with_nulls_apart(causes)
    changed, by_column = {**faulty, **excused}, defaultdict(list)
    for shift in joint:
        if shift.slice and (shift.declared or changed.keys().isdisjoint(shift.others)):
            by_column[shift.column].append(shift)
    for cause in causes:
        if not cause.swapped_with:
            cause.joint = _confining_slice(rows, cause.shifts[0], by_column[cause.column])
    for name, shifts in excused.items():
        if confined := _confining_slice(rows, shifts[0], by_column[name]):
            causes.append(Cause(name, joint=confined))
    names = [name for name in (*order, *excused) if rows.has_flat(name)][:_MAX_EXPLAINING]
    strata = {name: rows[name].strata() for name in names}
    unexplained = [
        shift
        for shift in joint
        if changed.keys().isdisjoint(shift.columns)
        and all(_left(rows, [shift], own) is None for own in strata.values())
    ]
    leaders = _without_consequences(rows, causes, strata, labels)
    return _with_nulls_apart(leaders) + _joint_causes(rows, unexplained)


def _with_swaps_paired(causes: list[Cause], contrasts: Mapping[str, Contrast]) -> list[Cause]:
    kept: list[Cause] = []
    for cause in causes:
        own = contrasts.get(cause.column)
        for earlier in kept if own and len(kept) <= _MAX_EXPLAINING else ():
            other = contrasts.get(earlier.column)
            if own and other and not earlier.swapped_with and _are_swapped(own, other):
                earlier.swapped_with = cause.column
                break
        else:
            kept.append(cause)
    return kept


def _are_swapped(one: Contrast, other: Contrast) -> bool:
    """Whether each column's new distribution matches the other's old one."""
    limit = _MAX_LEFT * min(one.separation, other.separation)
    crossed = Contrast(one.before, other.after), Contrast(other.before, one.after)
    return all(contrast.separation < limit for contrast in crossed)


def _with_nulls_apart(causes: list[Cause]) -> list[Cause]:
    """Report a column's change in null rate separately, unless it explains its other changes."""
    apart = []
    for cause in causes:
        apart.append(cause)
        nulls = next((s for s in cause.shifts if s.kind == "null" and not s.path), None)
        if not nulls or cause.joint or cause.swapped_with:
            continue
        others = [shift for shift in cause.shifts if shift is not nulls]
        # Losing rows moves a share by at most lost / (1 - lost). Twice that allows for chance.
        lost = max(nulls.before, nulls.after)
        if any(
            s.kind in ("unseen", *OUTLIER_KINDS) or s.size * (1 - lost) > 2 * lost for s in others
        ):
            cause.shifts = others
            apart.append(Cause(cause.column, [nulls]))
        else:
            cause.shifts = [nulls, *others]
    return apart


def _confining_slice(rows: Rows, whole: Shift, shifts: Iterable[Shift]) -> Shift | None:
    """Return the shift in a slice that accounts for the whole column's shift, if there is one."""
    for shift in sorted(shifts, key=lambda shift: (not shift.declared, -shift.z)):
        if shift.in_slice is None or not whole.indicator:
            continue
        scores, strata = whole.indicator(), rows[whole.column].strata()
        inside, outside = (within(rows.sides, part) for part in (shift.in_slice, ~shift.in_slice))
        gap, rest = _Gap.of(scores, inside), _Gap.of(scores, outside)
        is_sharp = gap.z > 0.9 * _Gap.of(scores, rows.sides).z and shift.in_slice.mean() < 0.7
        if (
            rest.z > NOTABLE_Z
            or rest.size > _MAX_LEFT * gap.size
            or not (is_sharp or shift.declared)
        ):
            continue
        old, new, elsewhere = (
            np.bincount(strata[side], minlength=strata.max() + 1) for side in (*inside, outside[0])
        )
        # Values that occur only in this slice changed everywhere, so the slice is not the cause.
        lost = np.maximum(old / old.sum() - new / new.sum(), 0)
        if whole.kind == "null" or lost[elsewhere > old / 10].sum() >= lost.sum() / 2:
            return shift
    return None


def _left(rows: Rows, shifts: Iterable[Shift], strata: Integers) -> float | None:
    """The fraction of a shift left after controlling for `strata`; None if too much is left."""
    shares = []
    for shift in shifts:
        if not shift.indicator:
            return None
        scores = shift.indicator()
        known = ~np.isnan(scores) & (True if shift.in_slice is None else shift.in_slice)
        sides, size = within(rows.sides, known), int(strata.max()) + 1
        counts, sums = (np.bincount(strata[sides[0]], w, size) for w in (None, scores[sides[0]]))
        expected = np.where(counts, sums / np.maximum(counts, 1), sums.sum() / max(counts.sum(), 1))
        whole, left = _Gap.of(scores, sides), _Gap.of(scores - expected[strata], sides)
        if not left.is_small_beside(whole):
            return None
        shares.append(left.size / whole.size)
    return shares[0] if shares else None


def _without_consequences(
    rows: Rows, causes: list[Cause], strata: Mapping[str, Integers], labels: Collection[str]
) -> list[Cause]:
    """Merge causes where one column's shift explains another's, keeping the root cause."""
    leaders: list[Cause] = []
    for cause in causes:
        for place, leader in enumerate([] if cause.swapped_with else leaders[:_MAX_EXPLAINING]):
            own = strata.get(leader.column)
            if own is None or (ours := _left(rows, cause.shifts, own)) is None:
                continue
            other = strata.get(cause.column)
            theirs = None if other is None else _left(rows, leader.shifts[:1], other)
            if theirs is None or theirs > 0.5:
                leader.consequences.append(cause.column)
            elif theirs < ours - 0.05 and not (leader.joint or leader.swapped_with):
                cause.alternatives = [leader.column, *leader.alternatives]
                cause.consequences, leaders[place] = leader.consequences, cause
            else:
                leader.alternatives.append(cause.column)
            break
        else:
            leaders.append(cause)
    # A label's shift may itself be explained by a feature's.
    for label in [c for c in leaders if c.column in labels and c.shifts and not c.consequences]:
        for leader in leaders:
            own = strata.get(leader.column) if leader is not label else None
            if own is not None and _left(rows, label.shifts, own) is not None:
                leader.consequences += label.columns
                leaders.remove(label)
                break
    return leaders


def _joint_causes(rows: Rows, shifts: list[Shift]) -> list[Cause]:
    """Greedily attribute slice and correlation shifts to the columns most involved in them."""
    causes = []
    while shifts:
        declared = next((shift for shift in _nearly_strongest(shifts) if shift.declared), None)
        name = declared.column if declared else _most_involved(shifts)
        own = [shift for shift in shifts if name in shift.columns]
        shifts = [shift for shift in shifts if name not in shift.columns]
        in_slice = next((s for s in _nearly_strongest(own) if s.column == name and s.slice), None)
        if declared or (in_slice and not _has_lost_its_relation(rows, in_slice)):
            causes.append(Cause(name, joint=declared or in_slice))
            continue
        lead = next((shift for shift in own if not shift.slice), in_slice or own[0])
        named = dict.fromkeys(other for shift in (lead, *own) for other in shift.columns)
        partner, *others = (other for other in named if other != name)
        causes.append(Cause(name, [], lead, True, [partner], others))
    return causes


def _nearly_strongest(shifts: list[Shift]) -> Iterable[Shift]:
    return (shift for shift in shifts if shift.z > _NEARLY_AS_STRONG * shifts[0].z)


def _most_involved(shifts: list[Shift]) -> str:
    """Return the column with the highest sum of squared z-scores over these shifts."""
    strongest: dict[tuple[str, frozenset[str]], float] = defaultdict(float)
    for shift in shifts:
        for name in shift.columns:
            # A column whose values changed is a likelier cause than the one that defines the slice.
            weight = _NEARLY_AS_STRONG if shift.slice and name != shift.column else 1
            key = name, frozenset(shift.columns)
            strongest[key] = max(strongest[key], weight * shift.z**2)
    blame: dict[str, float] = defaultdict(float)
    for (name, _), weight in strongest.items():
        blame[name] += weight
    return min(blame, key=lambda name: (-blame[name], name))


def _has_lost_its_relation(rows: Rows, shift: Shift) -> bool:
    """Whether the slice used to differ from the other rows, and is now like them."""
    assert shift.indicator and shift.in_slice is not None
    scores, parts = shift.indicator(), (shift.in_slice, ~shift.in_slice)
    before, after = (_Gap.of(scores, within(parts, side)) for side in rows.sides)
    outside = _Gap.of(scores, within(rows.sides, parts[1]))
    return outside.z > NOTABLE_Z - 1 and after.size < before.size / 2
