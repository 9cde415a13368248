"""Decide from a statistic's earlier changes how large a change is usual."""

from collections.abc import Sequence
from typing import NamedTuple

from schemaops.checks.history.changes import Change
from schemaops.checks.history.statistics import LIMITS

# With fewer earlier changes than this, only a gross change is an error.
MIN_HISTORY = 3
# A change is unusual at this many times the largest usual one.
MARGIN = 2.0


class Usual(NamedTuple):
    # The number of earlier changes, outliers apart, and the largest of them.
    changes: int
    largest: float
    outliers: int = 0


def size_of(change: Change) -> float:
    either_way = LIMITS[change.statistic].direction == "either"
    return abs(change.amount) if either_way else max(change.amount, 0)


def floor_of(change: Change) -> float:
    limits = LIMITS[change.statistic]
    return limits.floor if change.scope == "all" else limits.floor_in_new_rows


def is_suspect(change: Change) -> bool:
    """Whether a change is significant and large enough to be worth comparing with history."""
    return change.is_significant and size_of(change) > floor_of(change)


def outliers(sizes: Sequence[float], floor: float, at_most: int) -> list[int]:
    """Return the positions of the few sizes that stand far above all the others."""
    order = sorted(range(len(sizes)), key=lambda position: -sizes[position])
    descending = [*(sizes[position] for position in order), 0]
    for count in range(min(at_most, len(sizes)), 0, -1):
        if descending[count - 1] > max(floor, MARGIN * descending[count]):
            return sorted(order[:count])
    return []


def usual_for(change: Change, earlier: Sequence[Change]) -> Usual:
    """Summarise a statistic's earlier changes, ignoring the jumps of one bad version."""
    sizes = list(map(size_of, earlier))
    jumps = 2 if LIMITS[change.statistic].direction == "either" else 1
    dropped = outliers(sizes, floor_of(change), jumps)
    kept = [size for position, size in enumerate(sizes) if position not in dropped]
    return Usual(len(kept), max(kept, default=0), len(dropped))


def limit_for(change: Change, usual: Usual) -> float:
    limit = floor_of(change) + MARGIN * usual.largest
    return max(limit, LIMITS[change.statistic].gross) if usual.changes < MIN_HISTORY else limit
