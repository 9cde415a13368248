"""A column whose order gives the label: a threshold, bands or a monotone transform."""

from itertools import pairwise

import numpy as np

from schemaops.checks.leakage.claims import Bands, Follows
from schemaops.checks.leakage.rule import ENOUGH, EXACT, FEWEST, NEAR, Rule
from schemaops.checks.leakage.search import Search
from schemaops.checks.leakage.values import as_numbers
from schemaops.checks.leakage.variables import MOST_CLASSES, Codes, Variable, correlation
from schemaops.core.text import quote
from schemaops.engine.stats.arrays import Integers

# Most columns explain less than this, and are spared the work. A threshold for a rare class
# explains little more, since the bins blur it.
_LEAST_SCORE = 0.02
# No honest feature gives this many cuts without a gap at them.
_MANY_CUTS = 3
# A gap is this share of the column's deviation, or so many times the steps on either side of it.
_GAP_DEVIATIONS, _GAP_STEPS, _STEPS_BESIDE = 0.2, 5, 10
_CURVE_POINTS = 2000
# Rank correlations with the label: that of a transform with gaps, and of sorted rows' places.
_LEAST_CORRELATION, _SORTED = 0.5, 0.999


def threshold(search: Search, feature: Variable) -> Rule | None:
    """The label is a band of the feature or, for a quantity, the feature a band of the label."""
    label = search.label
    if search.has_classes and search.scores[feature.name] < _LEAST_SCORE:
        return None
    quantity, banded = (feature, label) if search.has_classes else (label, feature)
    if quantity.is_text or not banded.has_classes or not 2 <= banded.distinct <= MOST_CLASSES:
        return None
    usable = ~np.isnan(quantity.numbers) & banded.filled
    if usable.mean() < 0.5 or quantity.distinct <= banded.distinct:
        return None
    codes, classes = quantity.codes[usable], banded.codes[usable]
    sizes = np.bincount(classes)
    present = np.flatnonzero(sizes)
    order = present[np.argsort(np.bincount(classes, codes)[present] / sizes[present])]
    support = len(codes) - int(sizes.max())
    cuts = _cuts(codes, classes, order, allowed_mistakes=NEAR * support)
    if not cuts or cuts[-1] + 1 >= quantity.distinct:
        return None
    levels = as_numbers(quantity.levels)
    edges = tuple((float(levels[cut]), float(levels[cut + 1])) for cut in cuts)
    values = tuple(map(banded.value, order))
    claim = Bands(label.name, (feature.name,), quantity.name, banded.name, edges, values)
    ours, theirs = quote(banded.name), quote(quantity.name)
    if len(cuts) == 1:
        cut = search.spelt(quantity, cuts[0]) or "one value"
        sentence = f"{ours} is a threshold on {theirs}: whether that is above {cut} gives it"
    else:
        sentence = f"{ours} is a band of {theirs}: {len(cuts)} cuts give it"
    gapped = _has_gaps(quantity, cuts)
    never_honest = len(cuts) >= _MANY_CUTS and not gapped
    return Rule(claim, sentence, support / len(codes), support, never_honest, may_be_honest=gapped)


def _cuts(codes: Codes, classes: Codes, order: Integers, allowed_mistakes: float) -> list[int]:
    """Return the last code of each class but the highest, or nothing if the classes overlap."""
    cuts: list[int] = []
    size = int(codes.max()) + 1
    for pair in pairwise(order):
        lower, upper = (np.bincount(codes[classes == side], minlength=size) for side in pair)
        mistakes = lower.sum() - np.cumsum(lower) + np.cumsum(upper)
        cut = int(mistakes.argmin())
        allowed_mistakes -= int(mistakes[cut])
        if allowed_mistakes < 0 or (cuts and cut <= cuts[-1]):
            return []
        cuts.append(cut)
    return cuts


def _has_gaps(quantity: Variable, cuts: list[int]) -> bool:
    """A cut made by a rule runs through the thick of the rows. Natural kinds leave a gap."""
    if quantity.distinct <= MOST_CLASSES:
        return False
    with np.errstate(all="ignore"):
        steps = np.diff(as_numbers(quantity.levels))
        usual = [np.median(steps[max(c - _STEPS_BESIDE, 0) : c + _STEPS_BESIDE + 1]) for c in cuts]
        is_wide = np.median(steps[cuts]) > _GAP_DEVIATIONS * np.nanstd(quantity.numbers)
        return bool(is_wide or (len(cuts) > 1 and np.median(steps[cuts] / usual) > _GAP_STEPS))


def transform(search: Search, feature: Variable) -> Rule | None:
    label = search.label
    if search.has_classes or feature.has_classes or search.scores[feature.name] < _LEAST_SCORE:
        return None
    usable = ~np.isnan(feature.numbers) & ~np.isnan(label.numbers)
    x, y = feature.numbers[usable], label.numbers[usable]
    if len(x) < 2 * FEWEST or abs(correlation(feature.ranks, label.ranks)) < _LEAST_CORRELATION:
        return None
    sign = 1 if correlation(feature.ranks[usable], label.ranks[usable]) > 0 else -1
    # The curve is drawn through half of the rows at most, so that the rest can refute it.
    points = min(len(x) // 2, _CURVE_POINTS)
    order = np.lexsort((y[:points] * sign, x[:points]))
    xs, ys = x[:points][order], (y[:points] * sign)[order]
    if (np.diff(ys) < 0).sum() > EXACT * points:
        return None
    # A point off the curve would spoil every stretch after it.
    on_curve = (np.diff(ys, prepend=-np.inf) >= 0) & (np.diff(ys, append=np.inf) >= 0)
    curve = tuple(xs[on_curve].tolist()), tuple(ys[on_curve].tolist())
    ours, theirs = quote(feature.name), quote(label.name)
    if is_copy := np.array_equal(x, y):
        sentence = f"{ours} is a copy of {theirs}: they agree"
    else:
        way = "rises" if sign > 0 else "falls"
        sentence = f"{ours} is a transform of {theirs}: it {way} in step with the label"
    support = min(search.support, len(x))
    return Rule(
        Follows(label.name, (feature.name,), *curve, sign),
        sentence,
        baseline=search.support / label.rows,
        support=support,
        never_honest=support >= ENOUGH,
        warning_only=not is_copy and _may_share_a_trend(search, feature),
    )


def _may_share_a_trend(search: Search, feature: Variable) -> bool:
    """A label that only grows keeps step with its own past, and with all else that only grows."""
    if search.trend >= _SORTED:
        return True
    # The label rounded resembles it too, but has fewer values.
    return search.resembles_label(feature) and feature.distinct > search.label.distinct / 2
