"""Estimate the normal variation in proportions when rows are not independent.

Duplicate rows shrink the effective sample size. Periods and groups are handled by a backtest: each
part of the baseline is compared with the rest, and shifts of that size count as normal variation.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from schemaops.checks.skew.column_kinds import ColumnKind
from schemaops.checks.skew.columns import OUTLIER_KINDS
from schemaops.checks.skew.pair import Pair
from schemaops.checks.skew.rows import Rows, count
from schemaops.checks.skew.shifts import MIN_ROWS, ShareTest, Shift, Sides
from schemaops.data.readers.kernels import whole
from schemaops.engine.stats.arrays import Integers, crossed_ranks, to_floats
from schemaops.engine.stats.hashing import hash_rows, mix

_MIN_PIECES, _MAX_PIECES, _MIN_PIECE_ROWS = 4, 32, 100
# A shift must be this many times the largest in the backtest, which sees only a few periods.
_MARGIN = 2
# In time-ordered data, a smaller effect size than this is only a warning.
MIN_BLOCKING_EFFECT = 0.6
# Between periods, a change of scale by a smaller factor than this may be natural.
_MIN_JUMP = 4
# The backtest is lenient, since a change that it misses becomes a false alarm.
_BACKTEST = ShareTest(level=0.3)
# The most duplicated rows are ignored, since they may be defaults written by a bug.
_MAX_DEFAULT_ROWS = 3

# Searches two sets of rows for shifts in the same columns as the given ones.
Search = Callable[[Sides, ShareTest, Collection[Shift]], Iterable[Shift]]


def row_weights(rows: Rows) -> tuple[float, float]:
    """Return each snapshot's effective sample size per row, given its duplicates (Kish)."""
    hashes, log_twins = np.zeros(len(rows.table), np.uint64), np.log(count(rows.sides))
    # Flat columns go first. They are cheaper, and a few usually tell all rows apart.
    for number, name in enumerate(sorted(rows.types, key=lambda name: not rows.has_flat(name)), 1):
        codes = rows[name].codes if rows.has_flat(name) else _nested_codes(rows, name)
        hashes = mix(hashes) + codes.astype(np.uint64)
        # How many rows would equal a given one if the columns were independent.
        log_twins += [np.log(np.square(np.bincount(codes[s]) / s.sum()).sum()) for s in rows.sides]
        if number.bit_count() == 1 or number == len(rows.types):
            distinct, row_codes = np.unique(hashes, return_inverse=True)
            if len(distinct) > 0.99 * len(hashes):
                return 1, 1
    old, new = (np.bincount(row_codes[side], minlength=len(distinct)) for side in rows.sides)
    return _weight(old, new, log_twins[0]), _weight(new, old, log_twins[1])


def _nested_codes(rows: Rows, name: str) -> Integers:
    hashes = hash_rows([whole(rows.table.column(name))], len(rows.table))
    return np.unique(hashes, return_inverse=True)[1]


def _weight(ours: Integers, theirs: Integers, log_twins: float) -> float:
    # A row that both sides hold may simply be a common one.
    copies = np.sort(np.where(theirs, 1, ours)[ours > 0])[:-_MAX_DEFAULT_ROWS]
    if log_twins > math.log(0.01) or not len(copies):
        return 1.0
    return float(copies.sum() / np.square(copies).sum())


def periods(pair: Pair, rows: Rows, ratio: float) -> list[Sides]:
    """Split the baseline into periods to backtest. `ratio` is its size over the snapshot's."""
    order = [name for name in pair.dataset.schema.time_order if rows.has_flat(name)]
    if not order:
        return []
    moments = np.zeros(len(rows.table), np.int64)
    for name in order:
        moments = crossed_ranks(moments, rows[name].codes)
    baseline, after = rows.sides[0] & rows[order[0]].filled, rows.sides[1]
    earlier = np.sort(moments[baseline])
    # A snapshot that is drawn from the baseline's own span holds a mix of its periods.
    is_later = earlier.searchsorted(np.median(moments[after])) >= 0.75 * len(earlier)
    if not len(earlier) or not (pair.by_time or is_later):
        return []
    # A period is as short as the snapshot, going by its rows or by its distinct times.
    ratio = max(ratio, len(np.unique(earlier)) / len(np.unique(moments[after])))
    middles = (earlier.searchsorted(moments) + earlier.searchsorted(moments, "right")) / 2
    piece = (middles / len(earlier) * _piece_count(ratio, rows.sides)).astype(np.int64)
    numbers = np.unique(piece[baseline])[::-1]
    if len(numbers) < 2:
        return []
    numbers = numbers[:: math.ceil(len(numbers) / _MAX_PIECES)]
    others = [(baseline & (piece != n), baseline & (piece == n)) for n in numbers]
    # Also compare each later period with only the earlier ones, to capture a trend.
    later = numbers[1 : len(numbers) // 2]
    return others + [(baseline & (piece < n), baseline & (piece == n)) for n in later]


def group_sets(pair: Pair, rows: Rows, ratio: float) -> Iterator[Sides]:
    """Yield backtest folds of the baseline that keep groups whole, sized like the snapshot."""
    schema, baseline = pair.dataset.schema, rows.sides[0]
    groups = [name for name in schema.with_role("group") if rows.has_flat(name)]
    for name in groups or [n for n in rows.types if schema.columns[n].open_ended]:
        old, new = (rows[name].codes[side & rows[name].filled] for side in rows.sides)
        # Skip groups that are mostly single rows, or (unless declared) shared by both snapshots.
        if len(np.unique(old)) > 0.75 * len(old) or not (
            groups or np.isin(new, old).sum() < len(new) / 2
        ):
            continue
        pieces = min(_piece_count(1 + ratio, rows.sides), _MAX_PIECES)
        hashes = hash_rows([rows[name].values], len(baseline))
        # To get enough folds, repeat the split with other bits of each group's hash.
        for deal in range(_MAX_PIECES // pieces):
            piece = (hashes >> np.uint64(8 * deal)) % np.uint64(pieces)
            for number in np.unique(piece[baseline]):
                yield baseline & (piece != number), baseline & (piece == number)
        return


def _piece_count(wanted: float, sides: Sides) -> int:
    before, after = count(sides)
    limit = before / min(max(after, MIN_ROWS), _MIN_PIECE_ROWS)
    return max(2, round(min(max(wanted, _MIN_PIECES), limit)))


def backtest(
    shifts: Sequence[Shift], pieces: Sequence[Sides], search: Search
) -> tuple[list[Shift], list[Shift]]:
    """Split shifts into those that exceed the baseline's own variation, and those that do not."""
    beyond, usual = list(shifts), []
    for sides in pieces:
        if not beyond:
            break
        largest: dict[tuple[str, ...], float] = {}
        for found in search(sides, _BACKTEST, beyond):
            largest[_key(found)] = max(largest.get(_key(found), 0), found.effect)
        usual += [s for s in beyond if s.effect <= _MARGIN * largest.get(_key(s), 0)]
        beyond = [s for s in beyond if s.effect > _MARGIN * largest.get(_key(s), 0)]
    return beyond, usual


def mark_mild(shifts: Iterable[Shift], kinds: Mapping[str, ColumnKind]) -> None:
    """Mark small shifts as warnings only, since they may be natural drift over time."""
    for shift in shifts:
        # Even in few rows, a far outlier or a new category is more likely a bug.
        is_new = shift.kind == "unseen" and kinds[shift.column] in ("category", "advancing")
        is_sudden = is_new or shift.kind in OUTLIER_KINDS
        shift.is_mild = shift.effect < MIN_BLOCKING_EFFECT and not is_sudden


def is_jump(shift: Shift, rows: Rows, order: Sequence[str], pieces: Sequence[Sides]) -> bool:
    """Whether a column's scale changed since the latest period far more than between earlier ones.

    A column with seasons or a trend can change its unit and still lie within its old range.
    """
    if shift.kind != "scale" or shift.path or not rows.has_flat(shift.column):
        return False
    clock = rows[order[0]].values
    if len(order) > 1 or not (rows[order[0]].is_numeric or pa.types.is_temporal(clock.type)):
        return False
    moments, sizes = to_floats(clock), np.abs(to_floats(rows[shift.column].values))
    known = np.isfinite(moments) & np.isfinite(sizes)
    parts = [known & after for _, after in (rows.sides, *pieces)]
    figures = [(np.median(moments[p]), np.quantile(sizes[p], 0.9)) for p in parts if p.any()]
    times, scales = np.array(figures).reshape(-1, 2).T
    if not parts[0].any() or len(scales) < _MIN_PIECES or not scales.all():
        return False
    gaps, steps = (np.abs(x[:, None] - x) for x in (times, np.log(scales)))
    reach = 1.5 * max(gaps[0, 1], gaps[1, 2])
    usual = steps[1:, 1:][gaps[1:, 1:] <= reach].max()
    return bool(steps[0, 1] > max(math.log(_MIN_JUMP), 1.5 * usual))


def _key(shift: Shift) -> tuple[str, ...]:
    return shift.column, shift.path, shift.kind
