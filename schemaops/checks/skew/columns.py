"""Tests of one column as a whole. They need only its summaries."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.skew.nature import Nature
from schemaops.checks.skew.rows import Rows
from schemaops.checks.skew.signals import (
    FEWEST_ROWS,
    LEAST_EFFECT,
    Signal,
    chi_squared_z,
    effect_of,
)
from schemaops.stats.arrays import Floats, Integers, Mask, to_floats, to_mask
from schemaops.stats.contrast import Contrast, Counts, leveled
from schemaops.stats.tails import share_scores

_TAILS = np.array([0.003, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4])
_CUTS = np.concatenate([_TAILS, [0.5], 1 - _TAILS])
# In text with many values, a smaller change in one of them is the usual coming and going.
_LEAST_OPEN_CHANGE = 0.02
_MOST_KEY_SHARE = 0.1
# Times before 1971 or after 2200, in days: what a failed parse or a default leaves behind.
_REAL_DAYS = 365, 84_000


def column_signals(name: str, contrast: Contrast, nature: Nature) -> list[Signal]:
    before, after = contrast.before, contrast.after
    if not before.rows or not after.rows:
        return []
    found = share_signal(name, "null", (before.nulls, after.nulls), (before.rows, after.rows))
    found.score = lambda rows: rows.nulls(name).astype(np.float64)
    signals = [found]
    if before.filled and after.filled and nature != "opaque":
        signals += _values(name, contrast, nature)
        if nature in ("number", "category") and not contrast.error:
            signals += _novelty(name, contrast.counts, nature == "number")
        if nature == "category" and not contrast.error:
            signals += _mix(name, contrast.counts)
        if nature == "number" and contrast.bins:
            signals += _outliers(name, contrast, contrast.bins)
            signals += order_signals(name, contrast.bins)
    return [signal for signal in signals if signal.effect >= LEAST_EFFECT]


def share_signal(
    name: str, kind: str, hits: tuple[int, int], sizes: tuple[int, int], tests: float = 1
) -> Signal:
    z = abs(float(share_scores(hits[1], sizes[1], hits[0], sizes[0])))
    before, after = hits[0] / sizes[0], hits[1] / sizes[1]
    return Signal(
        name, kind, z, tests, float(effect_of(before, after)), before, after, rows=max(hits)
    )


def strongest(
    name: str,
    kind: str,
    hits: tuple[Integers, Integers],
    sizes: tuple[int, int],
    tests: Floats | float,
    among: Mask | bool = True,
) -> Iterator[tuple[int, Signal]]:
    """Of many shares, yield the one whose real change is least likely to be chance, if any."""
    effects = effect_of(hits[0] / sizes[0], hits[1] / sizes[1])
    candidates = np.flatnonzero((effects >= LEAST_EFFECT) & among)
    if len(candidates):
        tests = np.broadcast_to(tests, effects.shape)
        z = share_scores(hits[1][candidates], sizes[1], hits[0][candidates], sizes[0])
        # Of two that mirror each other, the one that rose.
        best = int(candidates[np.argmax(z**2 / 2 - np.log(tests[candidates]) + 1e-6 * (z > 0))])
        pair = int(hits[0][best]), int(hits[1][best])
        yield best, share_signal(name, kind, pair, sizes, float(tests[best]))


def _values(name: str, contrast: Contrast, nature: Nature) -> Iterator[Signal]:
    counts, sizes = contrast.counts, (contrast.before.filled, contrast.after.filled)
    hits = contrast.least_changes()
    pooled = hits[0] + hits[1]
    # A value with fewer rows could not be significant even if all were on one side.
    testable = pooled >= np.log(1e-4) / np.log(min(sizes) / sum(sizes))
    # Half of the budget is spread evenly and half by rows, which favours the common values.
    tests = 2 / (1 / max(testable.sum(), 1) + pooled / sum(sizes))
    if nature == "open":
        testable &= np.abs(hits[1] / sizes[1] - hits[0] / sizes[0]) >= _LEAST_OPEN_CHANGE
        if counts.after[counts.before > 0].sum() < sizes[1] / 2:
            # Keys that come and go, such as sessions: only one far commoner than any before,
            # or one that was too common to be such a key.
            usual = int(counts.before.max(initial=0)) + contrast.before.frequent.error
            is_flood = hits[1] > 3 * usual * max(1, sizes[1] / sizes[0])
            testable &= is_flood | (hits[0] >= _MOST_KEY_SHARE * sizes[0])
    elif nature == "advancing":
        testable &= _unreal(counts.values, contrast) & (hits[1] * sizes[0] > hits[0] * sizes[1])
    unseen = counts.before == 0
    # A value can be absent from the baseline by chance only if it is rare, so those share a part.
    rare = testable & (pooled <= np.log(1e-7) / np.log(sizes[1] / sum(sizes)))
    for kind, among, own_tests in (
        ("value", ~unseen, tests),
        ("unseen", unseen, np.minimum(tests, rare.sum() + 1.0)),
    ):
        for at, signal in strongest(name, kind, hits, sizes, own_tests, among & testable):
            signal.value = counts.values[at].as_py()
            signal.before, signal.after = counts.before[at] / sizes[0], counts.after[at] / sizes[1]
            signal.rows = int(max(counts.before[at], counts.after[at]))
            signal.score = _is_among(name, counts.values[at : at + 1])
            yield signal


def _unreal(values: pa.Array, contrast: Contrast) -> Mask:
    """The values that moving on with time cannot have brought."""
    if contrast.before.minimum is None:
        return np.zeros(len(values), np.bool_)
    floats = to_floats(values)
    if pa.types.is_temporal(values.type):
        days = floats if pa.types.is_date32(values.type) else floats / 86_400e6
        return (days < _REAL_DAYS[0]) | (days > _REAL_DAYS[1])
    low, high = float(contrast.before.minimum), float(contrast.before.maximum)
    if high <= 366:
        return ((floats < 0) & (low >= 0)) | (floats > 366)
    return (floats <= 0) & (floats < low)


def _is_among(name: str, values: pa.Array) -> Callable[[Rows], Floats]:
    def score(rows: Rows) -> Floats:
        if rows.is_numeric(name):
            return rows.scores(name, np.isin(rows.floats(name), leveled(to_floats(values))))
        return rows.scores(name, to_mask(pc.is_in(rows.values(name), values)))

    return score


def _novelty(name: str, counts: Counts, ordered: bool) -> Iterator[Signal]:
    """More values that the baseline lacks than chance would bring, each perhaps rare."""
    before, after = counts.before, counts.after
    sizes = int(before.sum()), int(after.sum())
    new, inside = before == 0, np.ones(len(before), np.bool_)
    if ordered:
        # Values beyond the baseline's range are a matter for the other tests.
        inside = (before.cumsum() > 0) & (before[::-1].cumsum()[::-1] > 0)
    chances = np.where(inside, (sizes[1] / sum(sizes)) ** (before + after), 0)
    seen, expected = int((new & inside).sum()), float(chances.sum())
    if seen > expected > 0:
        # Poisson's tail, which is wider than the true one.
        z = (2 * ((seen - 0.5) * np.log((seen - 0.5) / expected) - seen + 0.5 + expected)) ** 0.5
        usual = float((chances * (before + after)).sum() / sizes[1])
        share = float(after[new & inside].sum() / sizes[1])
        if share - usual >= 0.02 and seen - 0.5 > expected:
            signal = Signal(name, "novelty", z, 1, float(effect_of(usual, share)), usual, share)
            signal.score = _is_among(name, counts.values.filter(new & inside))
            yield signal


def _mix(name: str, counts: Counts) -> Iterator[Signal]:
    """Many shares that each moved a little: Pearson's test."""
    sizes = int(counts.before.sum()), int(counts.after.sum())
    common = (counts.before + counts.after) * min(sizes) >= 10 * sum(sizes)
    if common.sum() > 3:
        old, new = counts.before[common] / sizes[0], counts.after[common] / sizes[1]
        noise = 1 / sizes[0] + 1 / sizes[1]
        pooled = (counts.before + counts.after)[common] / sum(sizes)
        statistic = float(((new - old) ** 2 / pooled).sum() / noise)
        z = chi_squared_z(statistic, len(old))
        effect = (max(statistic - len(old), 0) * noise) ** 0.5 / 2
        rose = new > old
        signal = Signal(name, "mix", z, 1, effect, float(old[rose].sum()), float(new[rose].sum()))
        signal.chi_squared = statistic, len(old)
        signal.score = _is_among(name, counts.values.filter(common).filter(rose))
        yield signal


def _outliers(name: str, contrast: Contrast, bins: Counts) -> Iterator[Signal]:
    """Values of the other sign, or further outside the baseline's range than it is wide."""
    values, known = to_floats(bins.values), np.flatnonzero(bins.before)
    low, high = float(values[known[0]]), float(values[known[-1]])
    floor, ceiling = low - (high - low), high + (high - low)
    floor = max(floor, 0) if contrast.before.minimum >= 0 else floor
    sizes = int(bins.before.sum()), int(bins.after.sum())
    outside = [int(bins.after[beyond].sum()) for beyond in (values < floor, values > ceiling)]
    if any(outside):
        is_above = outside[1] > outside[0]
        signal = share_signal(name, "outlier", (0, outside[is_above]), sizes)
        signal.value = is_above, contrast.before.maximum if is_above else contrast.before.minimum
        signal.score = lambda rows: rows.scores(
            name, rows.floats(name) > ceiling if is_above else rows.floats(name) < floor
        )
        yield signal


def order_signals(name: str, bins: Counts) -> Iterator[Signal]:
    """Gaps between cumulative shares, and a shift or a spreading of the ranks."""
    sizes = int(bins.before.sum()), int(bins.after.sum())
    values, cuts = to_floats(bins.values), bins.cuts(_CUTS)
    below = bins.before.cumsum()[cuts], bins.after.cumsum()[cuts]
    for at, signal in strongest(name, "cut", below, sizes, max(1, 0.7 * len(cuts))):
        signal.value = cut = float(values[cuts[at] + 1])
        signal.score = _is_below(name, cut)
        yield signal
        if min(sizes) >= FEWEST_ROWS:
            yield from _ranks(signal, bins, sizes)


def _is_below(name: str, cut: float) -> Callable[[Rows], Floats]:
    return lambda rows: rows.scores(name, rows.floats(name) < leveled(np.array([cut])))


def _ranks(cut: Signal, bins: Counts, sizes: tuple[int, int]) -> Iterator[Signal]:
    """The tests of Mann and Whitney, and of Mood. They are worded by the strongest cut."""
    shares = (bins.before + bins.after) / sum(sizes)
    # Where nearly all rows tie, a mean of ranks is far from normal.
    if (1 - shares.max()) * min(sizes) < FEWEST_ROWS:
        return
    ranks = shares.cumsum() - shares / 2
    for scores in (ranks, (ranks - 0.5) ** 2):
        variance = float((shares * (scores - (shares * scores).sum()) ** 2).sum())
        if variance > 1e-9:
            gap = float((scores * (bins.after / sizes[1] - bins.before / sizes[0])).sum())
            effect = abs(gap) / variance**0.5
            z = effect / (1 / sizes[0] + 1 / sizes[1]) ** 0.5
            fields: dict[str, Any] = {"value": cut.value, "score": cut.score}
            yield Signal(cut.column, "rank", z, 2, effect, cut.before, cut.after, **fields)
