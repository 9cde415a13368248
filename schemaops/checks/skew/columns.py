"""Detect shifts in one column's nulls, values and ranges, from its summary statistics."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.skew.column_kinds import ColumnKind, is_implausible
from schemaops.checks.skew.rows import Variable, normalised
from schemaops.checks.skew.shifts import MIN_CHANGE, ShareTest, Shift
from schemaops.engine.stats.arrays import Floats, Integers, Mask, to_floats, to_mask
from schemaops.engine.stats.contrast import HEAVY_SHARE, Contrast, Counts, round_fractions
from schemaops.engine.stats.ranks import quantile_cuts
from schemaops.engine.stats.tails import chi_squared_tail, normal_threshold

# Shifts in one value's frequency: a known value, a new value, or zero. Zero is a common
# default, so its normal variation is estimated separately.
VALUE_KINDS = ("value", "unseen", "zero")
# Outliers: far above the baseline's range, negative or far below it, and much nearer to zero.
OUTLIER_KINDS = ("far above", "negative", "far below")
_LOWER_CUTS = np.array([0.003, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4])
_CUTS = np.concatenate([_LOWER_CUTS, [0.5], 1 - _LOWER_CUTS])
# Limits on a short-lived key: its share of rows, and its count over the baseline's top count.
_MAX_KEY_SHARE, _MAX_KEY_GROWTH = 0.1, 3
# The G-test over all categories includes only those with this expected count in both snapshots.
_MIN_EXPECTED = 10

# A shift, and a function that flags the values it is about.
_Event = tuple[Shift, Callable[[pa.Array], Mask]]


def column_shifts(
    name: str,
    contrast: Contrast,
    kind: ColumnKind,
    test: ShareTest,
    sampled: Variable | None = None,
) -> list[Shift]:
    """Test one column for shifts. With `sampled`, each shift can also flag its sampled rows."""
    before, after = contrast.before, contrast.after
    nulls = test.best(name, "null", (before.nulls, after.nulls), (before.rows, after.rows))
    events: list[_Event] = [(shift, lambda values: to_mask(values.is_null())) for _, shift in nulls]
    if kind == "quantity":
        events += _ranges(name, contrast.bins, test) if contrast.bins else ()
    elif all(contrast.sizes) and kind != "opaque":
        events += _values(name, contrast, kind, test)
        if kind == "advancing":
            events += _implausible(name, contrast, test)
        if kind in ("number", "category") and not contrast.error:
            events += _new_values(name, contrast.counts, test, ordered=kind == "number")
        if kind == "category" and not contrast.error:
            events += _all_shares(name, contrast.counts, test)
        # A binary column needs no quantile tests.
        if kind == "number" and contrast.bins and len(contrast.bins.values) > 2:
            events += _ranges(name, contrast.bins, test)
    for shift, holds in events:
        if sampled:
            shift.indicator = partial(_indicator, sampled, holds, shift.kind == "null")
    return [shift for shift, _ in events]


def _indicator(sampled: Variable, holds: Callable[[pa.Array], Mask], of_null: bool) -> Floats:
    hits = holds(sampled.values)
    return hits.astype(np.float64) if of_null else sampled.indicator(hits)


def _is_among(wanted: pa.Array, values: pa.Array) -> Mask:
    if pa.types.is_integer(values.type) and values.type != wanted.type:
        return np.isin(to_floats(values), to_floats(wanted))
    return to_mask(pc.is_in(normalised(values), normalised(wanted)))


def _is_outside(low: float, high: float, values: pa.Array) -> Mask:
    floats, ends = round_fractions(to_floats(values)), round_fractions(np.array([low, high]))
    outside: Mask = (floats < ends[0]) | (floats > ends[1])
    return outside


def _values(name: str, contrast: Contrast, kind: ColumnKind, test: ShareTest) -> Iterator[_Event]:
    counts, sizes, hits = contrast.counts, contrast.sizes, np.array(contrast.least_changes())
    among = np.ones(len(counts.values), np.bool_)
    if kind == "open":
        among = _is_more_than_turnover(contrast, hits)
    elif kind == "advancing":
        rose = hits[1] * sizes[0] > hits[0] * sizes[1]
        among = rose & is_implausible(counts.values, contrast.before)
    is_zero = to_floats(counts.values) == 0 if kind == "number" else np.False_
    for event, own in zip(
        VALUE_KINDS, (counts.before > 0, counts.before == 0, is_zero), strict=True
    ):
        for code, shift in test.best(name, event, hits, sizes, own & among) if own.any() else ():
            shift.value = counts.values[code].as_py()
            shift.before, shift.after = (
                counts.before[code] / sizes[0],
                counts.after[code] / sizes[1],
            )
            shift.rows = int(max(counts.before[code], counts.after[code]))
            yield shift, partial(_is_among, counts.values[code : code + 1])


def _is_more_than_turnover(contrast: Contrast, hits: Integers) -> Mask:
    """Flag the values whose frequency changed by more than a high-cardinality column's churn."""
    counts, sizes = contrast.counts, contrast.sizes
    moved: Mask = np.abs(hits[1] / sizes[1] - hits[0] / sizes[0]) >= MIN_CHANGE
    if counts.after[counts.before > 0].sum() >= sizes[1] / 2:
        return moved
    # Most rows hold new values, so these are short-lived keys, such as sessions.
    commonest = int(counts.before.max(initial=0)) + contrast.before.frequent.error
    is_flood = hits[1] > _MAX_KEY_GROWTH * commonest * max(1, sizes[1] / sizes[0])
    was_no_key: Mask = hits[0] >= _MAX_KEY_SHARE * sizes[0]
    moved &= is_flood | was_no_key
    return moved


def _implausible(name: str, contrast: Contrast, test: ShareTest) -> Iterator[_Event]:
    """Test for implausible numbers in a column that grows with time. `_values` covers dates."""
    bins, baseline = contrast.bins, contrast.before
    if not bins or pa.types.is_temporal(baseline.frequent.values.type):
        return
    wrong = is_implausible(bins.values, baseline) & (bins.before == 0)
    is_above = wrong[-1]
    kind = "far above" if is_above else "negative"
    for _, shift in test.best(name, kind, (0, bins.after[wrong].sum()), bins.sizes):
        shift.value = baseline.maximum if is_above else baseline.minimum
        yield shift, lambda values: is_implausible(values, baseline)


def _new_values(name: str, counts: Counts, test: ShareTest, ordered: bool) -> Iterator[_Event]:
    """Test whether unseen values are more common than the Good-Turing estimate predicts."""
    is_new = counts.before == 0
    if ordered:
        # `_ranges` tests the values outside the baseline's range.
        known = np.flatnonzero(counts.before)
        is_new[: known[0]] = is_new[known[-1] :] = False
    is_single = counts.before <= np.ceil(1 / test.weights[0] - MIN_CHANGE)
    hits = counts.before[is_single].sum(), counts.after[is_new].sum()
    # The estimate varies up to twice as much as a count of independent rows.
    halved = test._replace(weights=(test.weights[0] / 2, test.weights[1]))
    for _, shift in halved.best(name, "novelty", hits, counts.sizes):
        if shift.after - shift.before >= MIN_CHANGE:
            yield shift, partial(_is_among, counts.values.filter(is_new))


def _all_shares(name: str, counts: Counts, test: ShareTest) -> Iterator[_Event]:
    """Run a G-test over all categories, to detect many small changes in frequency."""
    table = np.array([counts.before, counts.after]) * np.array(test.weights)[:, None]
    expected = np.outer(table.sum(1), table.sum(0)) / table.sum()
    common = expected.min(0) >= _MIN_EXPECTED
    if (freedom := int(common.sum())) <= 3:
        return
    seen, expected = table[:, common], expected[:, common]
    statistic = 2 * float(
        (seen * np.log(np.maximum(seen, 1e-9) / expected) - seen + expected).sum()
    )
    p_value = chi_squared_tail(statistic, freedom)
    effect = (max(statistic - freedom, 0) * float((1 / table.sum(1)).sum())) ** 0.5 / 2
    if p_value < test.level and effect >= test.min_effect:
        old, new = counts.before / counts.sizes[0], counts.after / counts.sizes[1]
        rose = common & (new > old)
        z, rows = normal_threshold(p_value / 2), int(counts.after[rose].sum())
        shift = Shift(name, "mix", z, effect, float(old[rose].sum()), float(new[rose].sum()), rows)
        yield shift, partial(_is_among, counts.values.filter(rose))


def _ranges(name: str, bins: Counts, test: ShareTest) -> Iterator[_Event]:
    """Test the share of rows below each quantile, and of outliers from the baseline's range."""
    values, below = to_floats(bins.values), np.array([bins.before, bins.after]).cumsum(1)
    cuts = quantile_cuts(bins.before + bins.after, _CUTS, HEAVY_SHARE)
    # Neighbouring cuts move together, so each counts as half a test.
    for at, shift in test.divided(0.5).best(name, "cut", below[:, cuts], bins.sizes):
        shift.value = float(values[cuts[at] + 1])
        holds = partial(_is_outside, shift.value, np.inf)
        yield shift, holds
        # Proportions saturate once the distributions barely overlap, so measure the scale too.
        old, new = (_magnitude(values, rows) for rows in (bins.before, bins.after))
        if 0 < min(old, new) < max(old, new) < np.inf:
            yield replace(shift, kind="scale", effect=float(abs(np.log(new) - np.log(old)))), holds
    low, high = values[bins.before > 0][[0, -1]].tolist()
    edges = (-np.inf, 2 * high - low), (0 if low >= 0 else 2 * low - high, np.inf)
    floor = max(2 * low - high, low / 2) if low > 0 else -np.inf
    for kind, (start, end) in zip(OUTLIER_KINDS, (*edges, (floor, np.inf)), strict=True):
        if rows := int(bins.after[(values < start) | (values > end)].sum()):
            for _, shift in test.divided(2).best(name, kind, (0, rows), bins.sizes):
                shift.value = high if kind == "far above" else low
                yield shift, partial(_is_outside, start, end)


def _magnitude(values: Floats, rows: Integers) -> float:
    """The winsorised mean absolute value. A quantile of small counts would move in jumps."""
    low, high = values[rows.cumsum().searchsorted(np.array([0.02, 0.98]) * rows.sum())]
    return float(np.abs(values.clip(low, high)) @ (rows / rows.sum()))
