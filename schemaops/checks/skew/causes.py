"""One cause is one finding: group what the tests found, and pick what to lead with."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from schemaops.checks.skew.attribution import (
    UNEXPLAINED,
    are_swapped,
    confining_slice,
    has_lost_its_relation,
    residuals,
)
from schemaops.checks.skew.rows import Rows
from schemaops.checks.skew.signals import Signal, goes_beyond_nulls
from schemaops.engine.stats.contrast import Contrast

# Only the strongest causes are tried as swaps, and as the explanation of every other change.
_MOST_EXPLAINING = 20
# Two columns explain each other if at most this share of the leader's change is left.
_MOST_MUTUAL = 0.5
# The later one then leads if it leaves less of the other's change by this much.
_CLEARLY_LESS = 0.05
# A signal with this share of the strongest one's z-score may lead in its place.
_NEARLY_AS_STRONG = 0.7
# A column whose own values changed in a slice is a likelier cause than the one that it is cut by.
_SLICING_COLUMN_BLAME = 0.7


@dataclass
class Cause:
    column: str
    # Of the column as a whole, strongest first.
    signals: list[Signal] = field(default_factory=list)
    # The slice to which the change is confined, or the relation that changed.
    joint: Signal | None = None
    is_relation: bool = False
    # Columns that could as well be the cause.
    alternatives: list[str] = field(default_factory=list)
    # Columns that changed only as much as this one makes them.
    consequences: list[str] = field(default_factory=list)
    # The column whose values it now holds.
    swapped_with: str | None = None

    @property
    def columns(self) -> list[str]:
        swapped = [self.swapped_with] if self.swapped_with else []
        return [self.column, *self.alternatives, *self.consequences, *swapped]


def find_causes(
    faulty: Mapping[str, list[Signal]],
    excused: Mapping[str, list[Signal]],
    joint: Sequence[Signal],
    contrasts: Mapping[str, Contrast],
    rows: Rows | None,
) -> list[Cause]:
    """`faulty` and `excused` hold the columns that changed as a whole, with and without blame."""
    causes = _with_swaps_paired(faulty, contrasts)
    if not rows:
        return _with_nulls_apart(causes)
    changed = {**faulty, **excused}
    by_column = defaultdict(list)
    for signal in joint:
        by_column[signal.column].append(signal)
    for cause in causes:
        if not cause.swapped_with:
            cause.joint = confining_slice(rows, cause.signals[0], by_column[cause.column], changed)
    for name, signals in excused.items():
        if confined := confining_slice(rows, signals[0], by_column[name], changed):
            causes.append(Cause(name, joint=confined))
    explaining = list(changed)[:_MOST_EXPLAINING]
    unexplained = [
        signal
        for signal in joint
        if changed.keys().isdisjoint(signal.columns)
        and not any(left.is_explained for left in residuals(rows, signal, explaining))
    ]
    return _with_nulls_apart(_without_consequences(rows, causes)) + _joint_causes(rows, unexplained)


def _with_swaps_paired(
    faulty: Mapping[str, list[Signal]], contrasts: Mapping[str, Contrast]
) -> list[Cause]:
    causes: list[Cause] = []
    for name in sorted(faulty, key=lambda name: -faulty[name][0].strength):
        for cause in causes if name in contrasts and len(causes) <= _MOST_EXPLAINING else ():
            other = contrasts.get(cause.column)
            if other and not cause.swapped_with and are_swapped(other, contrasts[name]):
                cause.swapped_with = name
                break
        else:
            causes.append(Cause(name, faulty[name]))
    return causes


def _with_nulls_apart(causes: list[Cause]) -> list[Cause]:
    """Lost values and wrong values in one column are two causes."""
    apart = []
    for cause in causes:
        apart.append(cause)
        nulls = next((s for s in cause.signals if s.kind == "null" and s.rose), None)
        is_plain = not cause.joint and not cause.swapped_with
        if nulls and is_plain and goes_beyond_nulls(nulls, cause.signals):
            cause.signals = [signal for signal in cause.signals if signal is not nulls]
            apart.append(Cause(cause.column, [nulls]))
    return apart


def _without_consequences(rows: Rows, causes: list[Cause]) -> list[Cause]:
    leaders: list[Cause] = []
    for cause in causes:
        may_follow = cause.signals and not cause.swapped_with
        if not may_follow or not _join_a_leader(rows, cause, leaders):
            leaders.append(cause)
    return leaders


def _join_a_leader(rows: Rows, cause: Cause, leaders: list[Cause]) -> bool:
    """Put the cause under the first leader that explains it, or in its place. Say if one did."""
    names = [leader.column for leader in leaders[:_MOST_EXPLAINING]]
    for place, ours in enumerate(residuals(rows, cause.signals[0], names)):
        if not ours.is_explained:
            continue
        leader, theirs = leaders[place], UNEXPLAINED
        if leader.signals:
            (theirs,) = residuals(rows, leader.signals[0], [cause.column])
        can_yield = not leader.joint and not leader.swapped_with
        if not theirs.is_explained or theirs.share > _MOST_MUTUAL:
            leader.consequences.append(cause.column)
        elif can_yield and theirs.share < ours.share - _CLEARLY_LESS:
            cause.alternatives = [leader.column, *leader.alternatives]
            cause.consequences = leader.consequences
            leaders[place] = cause
        else:
            leader.alternatives.append(cause.column)
        return True
    return False


def _joint_causes(rows: Rows, signals: list[Signal]) -> list[Cause]:
    """Blame the column that takes part in the most, until all are accounted for."""
    causes = []
    while signals:
        strong = (s for s in signals if s.z > _NEARLY_AS_STRONG * signals[0].z)
        declared = next((signal for signal in strong if signal.declared), None)
        name = declared.column if declared else _most_involved(signals)
        own = [signal for signal in signals if name in signal.columns]
        signals = [signal for signal in signals if name not in signal.columns]
        causes.append(
            Cause(name, joint=declared) if declared else _slice_or_relation(rows, name, own)
        )
    return causes


def _most_involved(signals: list[Signal]) -> str:
    """Each set of columns counts once, by its strongest signal."""
    strongest: dict[tuple[str, frozenset[str]], float] = defaultdict(float)
    for signal in reversed(signals):
        for name in signal.columns:
            weight = _SLICING_COLUMN_BLAME if signal.slice and name != signal.column else 1
            key = name, frozenset(signal.columns)
            strongest[key] = max(strongest[key], weight * signal.z**2)
    blame: dict[str, float] = defaultdict(float)
    for (name, _), weight in strongest.items():
        blame[name] += weight
    return min(blame, key=lambda name: (-blame[name], name))


def _slice_or_relation(rows: Rows, name: str, signals: list[Signal]) -> Cause:
    """`signals` are all that the column takes part in, strongest first."""
    strong = (s for s in signals if s.z > _NEARLY_AS_STRONG * signals[0].z)
    in_slice = next((signal for signal in strong if signal.column == name and signal.slice), None)
    if in_slice and not has_lost_its_relation(rows, in_slice):
        return Cause(name, joint=in_slice)
    lead = next((signal for signal in signals if not signal.slice), in_slice or signals[0])
    named = dict.fromkeys(other for signal in (lead, *signals) for other in signal.columns)
    partner, *others = (other for other in named if other != name)
    return Cause(name, joint=lead, is_relation=True, alternatives=[partner], consequences=others)
