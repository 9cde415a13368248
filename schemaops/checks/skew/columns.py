"""Tests of one column as a whole. They need only its summaries."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.skew.nature import Nature, is_default_value
from schemaops.checks.skew.rows import Rows
from schemaops.checks.skew.signals import (
    FEWEST_ROWS,
    LEAST_EFFECT,
    RowScores,
    Signal,
    chi_squared_z,
    cohens_h,
    noise_variance,
    share_signal,
    strongest_share,
)
from schemaops.engine.stats.arrays import Floats, Integers, Mask, to_floats, to_mask
from schemaops.engine.stats.contrast import Contrast, Counts, cuts_near, round_fractions

_TAILS = np.array([0.003, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4])
_CUTS = np.concatenate([_TAILS, [0.5], 1 - _TAILS])
# Neighbouring cuts move together, so each counts as this much of a test.
_TESTS_PER_CUT = 0.7
# A value is tested if chance would put all its rows on one side less often than this.
_TESTABLE_CHANCE = 1e-4
# A value is rare if chance would keep all its rows out of the baseline more often than this.
_RARE_CHANCE = 1e-7
# Among many values, a smaller change in a share is the usual coming and going.
_LEAST_OPEN_CHANGE = 0.02
# No short-lived key holds this share of the rows, or this many times the commonest one's rows.
_MOST_KEY_SHARE, _MOST_KEY_GROWTH = 0.1, 3
# Pearson's test takes the values that are expected in this many rows a side, if there are enough.
_FEWEST_EXPECTED, _FEWEST_MIXED = 10, 4


def column_signals(name: str, contrast: Contrast, nature: Nature) -> list[Signal]:
    before, after = contrast.before, contrast.after
    if not before.rows or not after.rows:
        return []
    found = [null_signal(name, (before.nulls, after.nulls), (before.rows, after.rows))]
    if before.filled and after.filled and nature != "opaque":
        found += _value_signals(name, contrast, nature)
        if nature in ("number", "category") and not contrast.error:
            found.append(_novelty_signal(name, contrast.counts, ordered=nature == "number"))
        if nature == "category" and not contrast.error:
            found.append(_mix_signal(name, contrast.counts))
        if nature == "number" and contrast.bins:
            found.append(_outlier_signal(name, contrast, contrast.bins))
            found += order_signals(name, contrast.bins)
    return [signal for signal in found if signal and signal.effect >= LEAST_EFFECT]


def null_signal(name: str, nulls: tuple[int, int], sizes: tuple[int, int]) -> Signal | None:
    if signal := share_signal(name, "null", nulls, sizes):
        signal.row_scores = lambda rows: rows.nulls(name).astype(np.float64)
    return signal


def _value_signals(name: str, contrast: Contrast, nature: Nature) -> Iterator[Signal]:
    """The strongest change in the share of a value that the baseline has, and of one it lacks."""
    counts, sizes, hits = contrast.counts, contrast.sizes, contrast.least_changes()
    pooled = hits[0] + hits[1]
    testable = pooled >= math.log(_TESTABLE_CHANCE, min(sizes) / sum(sizes))
    if not testable.any():
        return
    # Half of the budget is spread evenly and half by rows, which favours the common values.
    tests = 2 / (1 / testable.sum() + pooled / sum(sizes))
    if nature == "open":
        testable &= _is_more_than_turnover(contrast, hits)
    elif nature == "advancing":
        rose = hits[1] * sizes[0] > hits[0] * sizes[1]
        testable &= rose & is_default_value(counts.values, contrast.before)
    unseen = counts.before == 0
    # A value can be absent from the baseline by chance only if it is rare, so those share a part.
    rare = testable & (pooled <= math.log(_RARE_CHANCE, sizes[1] / sum(sizes)))
    for kind, among, own_tests in (
        ("value", testable & ~unseen, tests),
        ("unseen", testable & unseen, np.minimum(tests, rare.sum() + 1.0)),
    ):
        if among.any() and (found := strongest_share(name, kind, hits, sizes, own_tests, among)):
            at, signal = found
            signal.value = counts.values[at].as_py()
            signal.before, signal.after = counts.before[at] / sizes[0], counts.after[at] / sizes[1]
            signal.rows = int(max(counts.before[at], counts.after[at]))
            signal.row_scores = _is_among(name, counts.values[at : at + 1])
            yield signal


def _is_more_than_turnover(contrast: Contrast, hits: tuple[Integers, Integers]) -> Mask:
    """Which values moved further than is usual in a column whose values come and go."""
    counts, sizes = contrast.counts, contrast.sizes
    moved: Mask = np.abs(hits[1] / sizes[1] - hits[0] / sizes[0]) >= _LEAST_OPEN_CHANGE
    if counts.after[counts.before > 0].sum() >= sizes[1] / 2:
        return moved
    # Most rows hold new values, so these are short-lived keys, such as sessions.
    commonest = int(counts.before.max(initial=0)) + contrast.before.frequent.error
    is_flood = hits[1] > _MOST_KEY_GROWTH * commonest * max(1, sizes[1] / sizes[0])
    was_no_key: Mask = hits[0] >= _MOST_KEY_SHARE * sizes[0]
    return moved & (is_flood | was_no_key)


def _is_among(name: str, values: pa.Array) -> RowScores:
    def row_scores(rows: Rows) -> Floats:
        if rows.is_numeric(name):
            return rows.scores(name, np.isin(rows.floats(name), round_fractions(to_floats(values))))
        return rows.scores(name, to_mask(pc.is_in(rows.values(name), values)))

    return row_scores


def _novelty_signal(name: str, counts: Counts, ordered: bool) -> Signal | None:
    """More values that the baseline lacks than chance would bring, each perhaps rare."""
    sizes, start, end = counts.sizes, 0, len(counts.values)
    if ordered:
        # Values beyond the baseline's range are a matter for the other tests.
        known = np.flatnonzero(counts.before)
        start, end = int(known[0]), int(known[-1]) + 1
    before, after = counts.before[start:end], counts.after[start:end]
    is_new, pooled = before == 0, before + after
    # For each value, the chance that all its rows fall outside the baseline.
    chances = np.exp(math.log(sizes[1] / sum(sizes)) * pooled)
    share, usual = float(after[is_new].sum() / sizes[1]), float((chances * pooled).sum() / sizes[1])
    # Less a half, for continuity.
    seen, expected = int(is_new.sum()) - 0.5, float(chances.sum())
    if share - usual < _LEAST_OPEN_CHANGE or not seen > expected > 0:
        return None
    # Poisson's tail, which is wider than the true one.
    z = max(2 * (seen * math.log(seen / expected) - seen + expected), 0) ** 0.5
    signal = Signal(name, "novelty", z, 1, float(cohens_h(usual, share)), usual, share)
    signal.row_scores = _is_among(name, counts.values[start:end].filter(is_new))
    return signal


def _mix_signal(name: str, counts: Counts) -> Signal | None:
    """Many shares that each moved a little: Pearson's test."""
    sizes = counts.sizes
    common = (counts.before + counts.after) * min(sizes) >= _FEWEST_EXPECTED * sum(sizes)
    if common.sum() < _FEWEST_MIXED:
        return None
    old, new = counts.before[common] / sizes[0], counts.after[common] / sizes[1]
    pooled, noise = (counts.before + counts.after)[common] / sum(sizes), noise_variance(sizes)
    statistic, freedom = float(((new - old) ** 2 / pooled).sum() / noise), len(old)
    effect = (max(statistic - freedom, 0) * noise) ** 0.5 / 2
    rose = new > old
    return Signal(
        name,
        "mix",
        chi_squared_z(statistic, freedom),
        1,
        effect,
        float(old[rose].sum()),
        float(new[rose].sum()),
        row_scores=_is_among(name, counts.values.filter(common).filter(rose)),
        chi_squared=(statistic, freedom),
    )


def _outlier_signal(name: str, contrast: Contrast, bins: Counts) -> Signal | None:
    """Values of the other sign, or further outside the baseline's range than it is wide."""
    values, known = to_floats(bins.values), np.flatnonzero(bins.before)
    low, high = float(values[known[0]]), float(values[known[-1]])
    floor, ceiling = low - (high - low), high + (high - low)
    if contrast.before.minimum >= 0:
        floor = max(floor, 0)
    if floor <= values[0] and values[-1] <= ceiling:
        return None
    below, above = int(bins.after[values < floor].sum()), int(bins.after[values > ceiling].sum())
    is_above = above > below
    if signal := share_signal(name, "outlier", (0, max(below, above)), bins.sizes):
        signal.value = is_above, contrast.before.maximum if is_above else contrast.before.minimum
        signal.row_scores = lambda rows: rows.scores(
            name, rows.floats(name) > ceiling if is_above else rows.floats(name) < floor
        )
    return signal


def order_signals(name: str, bins: Counts) -> Iterator[Signal]:
    """Gaps between cumulative shares, and a shift or a spreading of the ranks."""
    sizes, cuts = bins.sizes, cuts_near(bins.before + bins.after, _CUTS)
    below = bins.before.cumsum()[cuts], bins.after.cumsum()[cuts]
    if found := strongest_share(name, "cut", below, sizes, max(1, _TESTS_PER_CUT * len(cuts))):
        at, signal = found
        signal.value = float(to_floats(bins.values)[cuts[at] + 1])
        signal.row_scores = _is_below(name, signal.value)
        yield signal
        yield from _rank_signals(signal, bins)


def _is_below(name: str, cut: float) -> RowScores:
    return lambda rows: rows.scores(name, rows.floats(name) < round_fractions(np.array([cut])))


def _rank_signals(cut: Signal, bins: Counts) -> Iterator[Signal]:
    """The tests of Mann and Whitney, and of Mood. They are worded by the strongest cut."""
    sizes = bins.sizes
    shares = (bins.before + bins.after) / sum(sizes)
    # Where nearly all rows tie, a mean of ranks is far from normal.
    if (1 - shares.max()) * min(sizes) < FEWEST_ROWS:
        return
    ranks, changes = shares.cumsum() - shares / 2, bins.after / sizes[1] - bins.before / sizes[0]
    for scores in (ranks, (ranks - 0.5) ** 2):
        variance = float((shares * (scores - (shares * scores).sum()) ** 2).sum())
        if variance > 1e-9:
            effect = abs(float((scores * changes).sum())) / variance**0.5
            z = effect / noise_variance(sizes) ** 0.5
            signal = Signal(cut.column, "rank", z, 2, effect, cut.before, cut.after)
            signal.value, signal.row_scores = cut.value, cut.row_scores
            yield signal
