"""How much the baseline differs from itself, where its rows are not independent.

Months differ from each other, and so do patients. The baseline is cut into periods, or into sets
of whole groups, and each is tested against the rest like a snapshot.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

import numpy as np

from schemaops.checks.skew.rows import Rows
from schemaops.checks.skew.signals import FEWEST_ROWS, NOTABLE_Z, Signal, strongest_first
from schemaops.engine.stats.arrays import Integers
from schemaops.engine.stats.hashing import hash_rows

_FEWEST_PIECES, _MOST_PIECES = 4, 16
# The next period may well differ more than any of the few that were seen.
_MARGIN = 1.5
# Lenient, since a change that is missed within the baseline makes a false alarm.
_LEAST_Z = NOTABLE_Z - 1
# Kinds that measure one thing: how far shares moved.
_ALIKE = {"rank": "cut", "mix": "value", "slice-cut": "slice-value"}


def periods(rows: Rows, time: str) -> Iterator[Rows]:
    """Yield each period against all before it, and against all the others."""
    ranks = rows.ranks(time)
    if np.isnan(ranks[rows.is_after]).all() or np.isnan(ranks[rows.is_before]).all():
        return
    moments = ranks if rows.types[time] == "string" else rows.floats(time)
    spans = [np.ptp(np.nanquantile(moments[side], [0.01, 0.99])) for side in rows.sides]
    baseline = rows.where(rows.is_before & ~np.isnan(ranks))
    count = _piece_count(spans[0] / spans[1] if spans[1] else _MOST_PIECES, baseline)
    piece = (baseline.ranks(time) * count).astype(np.int64)
    yield from _each_against_the_rest(baseline, piece)
    for number in np.unique(piece)[1:-1]:
        yield baseline.where(piece <= number, piece == number)


def has_groups(rows: Rows, name: str) -> bool:
    """Whether the baseline has at least two rows for each of the column's values, on average."""
    codes = rows.levels(name).codes[rows.is_before & ~rows.nulls(name)]
    return 0 < 2 * len(np.unique(codes)) <= len(codes)


def group_sets(rows: Rows, group: str) -> Iterator[Rows]:
    """Yield sets of whole groups, each about as large as the snapshot, against the others."""
    baseline = rows.where(rows.is_before)
    if baseline.levels(group).counts[:-1].max(initial=0) > 1:
        count = _piece_count(1 + rows.sizes[0] / max(rows.sizes[1], 1), baseline)
        hashes = hash_rows([baseline.values(group)], baseline.sizes[0])
        # Few sets show little, so the groups are dealt again, by other bits of their hash.
        for deal in range(math.ceil(_MOST_PIECES / count)):
            piece = (hashes >> np.uint64(8 * deal)) % np.uint64(count)
            yield from _each_against_the_rest(baseline, piece.astype(np.int64))


def _piece_count(wanted: float, baseline: Rows) -> int:
    most = min(_MOST_PIECES, baseline.sizes[0] // FEWEST_ROWS)
    return max(2, min(max(round(wanted), _FEWEST_PIECES), most))


def _each_against_the_rest(baseline: Rows, piece: Integers) -> Iterator[Rows]:
    numbers = np.unique(piece)
    for number in numbers if len(numbers) > 1 else ():
        yield Rows(baseline.table, piece == number)


def split_off_usual(
    signals: Sequence[Signal],
    pieces: Iterable[Rows],
    test: Callable[[Rows, Collection[str]], Iterable[Signal]],
) -> tuple[list[Signal], list[Signal]]:
    """Return the signals that go beyond what `test` finds within the baseline, and the others."""
    beyond, usual = list(signals), []
    for piece in pieces if signals else ():
        seen: dict[tuple[str, str], float] = {}
        names = {name for signal in beyond for name, _ in _keys(signal)}
        for signal in test(piece, names):
            if signal.z > _LEAST_Z:
                for key in _keys(signal):
                    seen[key] = max(seen.get(key, 0), signal.effect)
        still = [s.effect > _MARGIN * max(seen.get(key, 0) for key in _keys(s)) for s in beyond]
        usual += [signal for signal, kept in zip(beyond, still, strict=True) if not kept]
        beyond = [signal for signal, kept in zip(beyond, still, strict=True) if kept]
        if not beyond:
            break
    return beyond, strongest_first(usual)


def _keys(signal: Signal) -> list[tuple[str, str]]:
    """The columns that changed, each with the kind of change. A slice's own did not."""
    names = [signal.column] if signal.slice else signal.columns
    return [(name, _ALIKE.get(signal.kind, signal.kind)) for name in names]
