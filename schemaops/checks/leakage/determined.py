"""One column that settles the label: a recoding, a threshold or a monotone transform."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from schemaops.checks.leakage.claims import Bands, Claim, Follows, Recodes
from schemaops.checks.leakage.search import Search, extent
from schemaops.checks.leakage.target import MOST_CLASSES, has_classes
from schemaops.checks.leakage.variables import Variable, correlation, numbers_of
from schemaops.engine.tasks import gather
from schemaops.stats.arrays import Integers
from schemaops.text import quote

# A rule's mistakes, as a share of those made by guessing the commonest value.
_EXACT, _NEAR, _NEAR_COPY = 0.005, 0.015, 0.06
# Rows of evidence. A strong honest feature can be flawless on a hundred or so by luck.
_FEWEST, _ENOUGH, _PLENTY = 10, 25, 200
_CURVE_POINTS = 2000


class Rule(NamedTuple):
    claim: Claim
    # What holds, in words that "in all 100 rows" can follow.
    sentence: str
    # The share of rows that guessing gets wrong, and the rows that bear the rule out.
    baseline: float
    support: int
    # No honest feature has this shape, however easy the problem.
    telling: bool = False
    # An honest feature can have it, however many rows there are.
    natural: bool = False
    allowed: float = _NEAR
    # Never more than a warning.
    doubtful: bool = False


async def find_determined(search: Search) -> None:
    shapes: list[Callable[[Search, Variable], Rule | None]] = [
        _transform,
        _threshold,
        _recoding,
        _partial_recoding,
    ]
    rules = {}
    for name, feature in search.features.items():
        found = (shape(search, feature) for shape in shapes)
        if rule := next((rule for rule in found if rule and rule.support >= _FEWEST), None):
            rules[name] = rule
    easy = search.is_easy(rules)
    tallies = await gather(*(search.count(rule.claim) for rule in rules.values()))
    for (name, rule), counts in zip(rules.items(), tallies, strict=True):
        mistakes = (1 - counts.share) / rule.baseline
        lucky = easy and rule.support < (_PLENTY if mistakes else _ENOUGH) and not rule.telling
        if mistakes > rule.allowed or lucky:
            continue
        needed = _PLENTY if easy or rule.natural else _ENOUGH
        certain = rule.telling or (rule.support >= needed and not (easy and rule.natural))
        certain &= not rule.doubtful and not _is_counter(search.features[name], search.label)
        search.report(
            "error" if certain and mistakes <= _EXACT else "warning",
            [name],
            f"{rule.sentence} in {extent(counts)}.",
            counts.share,
        )


def _is_counter(feature: Variable, label: Variable) -> bool:
    """Years or subjects' numbers: a trend follows the one, and groups are dealt by the other."""
    if feature.is_text or feature.distinct <= MOST_CLASSES:
        return False
    counts, steps = feature.counts[:-1], np.diff(numbers_of(feature.levels))
    # Months differ in length.
    is_even = counts.max() <= 1.1 * counts.mean() and steps.max() <= 1.2 * steps.min()
    return bool(is_even) and not feature.values.equals(label.values)


def commonest_outcomes(feature: Variable, label: Variable) -> tuple[Integers, Integers, Integers]:
    """Return the feature's codes, the label that each goes with most, and in how many rows."""
    pairs, rows = np.unique(feature.codes * label.distinct + label.codes, return_counts=True)
    order = np.argsort(-rows, kind="stable")
    codes, first = np.unique(pairs[order] // label.distinct, return_index=True)
    return codes, pairs[order][first] % label.distinct, rows[order][first]


def _recoding(search: Search, feature: Variable) -> Rule | None:
    label = search.label
    if feature.distinct > max(label.rows // 4, 2) or feature.distinct + 1 < label.distinct / 2:
        return None
    # Numbers finer than the label are judged as thresholds, which say more.
    if not feature.is_text and feature.distinct > max(MOST_CLASSES, label.distinct):
        return None
    codes, outcomes, rows = commonest_outcomes(feature, label)
    # Null may be a value's partner, but missingness alone is told better as such.
    if feature.distinct < 2:
        return None
    one_to_one = len(codes) == label.distinct == len(set(outcomes.tolist()))
    allowed = _NEAR_COPY if one_to_one else _NEAR
    if label.rows - rows.sum() > allowed * search.support:
        return None
    # A value's first row only teaches the rule; the others test it.
    support = int((rows - 1)[outcomes != label.counts.argmax()].sum())
    if support < search.support / 2:
        return None
    values = tuple(map(feature.value, codes))
    claim = Recodes(label.name, (feature.name,), values, tuple(map(label.value, outcomes)))
    ours, theirs = quote(feature.name), quote(label.name)
    if one_to_one:
        kind = "a copy" if values == claim.outcomes else "a recoding"
        sentence = f"{ours} is {kind} of {theirs}: the one gives the other"
    else:
        sentence = f"{ours} is a finer-grained {theirs}: its value gives the label"
    # Many values may be entities, each of which keeps its label.
    natural = len(codes) > max(MOST_CLASSES, 5 * label.distinct)
    baseline = search.support / label.rows
    return Rule(claim, sentence, baseline, support, one_to_one, natural, allowed)


def _partial_recoding(search: Search, feature: Variable) -> Rule | None:
    """One value for each class, and one more, such as null or `pending`, that says nothing."""
    label = search.label
    if not search.has_classes or np.count_nonzero(feature.counts) != label.distinct + 1:
        return None
    codes, outcomes, rows = commonest_outcomes(feature, label)
    mistakes = feature.counts[codes] - rows
    silent = int(mistakes.argmax())
    unknown = int(codes[silent])
    codes, outcomes, rows = (np.delete(cells, silent) for cells in (codes, outcomes, rows))
    if len(set(outcomes.tolist())) < label.distinct or rows.sum() < label.rows / 5:
        return None
    values = tuple(map(feature.value, codes))
    claim = Recodes(label.name, (feature.name,), values, tuple(map(label.value, outcomes)))
    state = "filled"
    if unknown < feature.distinct:
        size = int(feature.counts[unknown])
        state = f"not {search.spelt(feature.name, feature.value(unknown), size, 'one odd value')}"
    sentence = (
        f"Where it is {state}, {quote(feature.name)} is a recoding of {quote(label.name)}: the "
        "one gives the other"
    )
    support = int(rows.sum() - rows.max())
    # The two ends of an honest scale of three steps can be pure too.
    return Rule(claim, sentence, support / rows.sum(), support, doubtful=True)


def _threshold(search: Search, feature: Variable) -> Rule | None:
    """The label is a band of the feature or, for a quantity, the feature a band of the label."""
    label = search.label
    quantity, banded = (feature, label) if search.has_classes else (label, feature)
    if quantity.is_text or not has_classes(banded) or not 2 <= banded.distinct <= MOST_CLASSES:
        return None
    usable = ~np.isnan(quantity.numbers) & banded.filled
    if usable.mean() < 0.5 or quantity.distinct <= banded.distinct:
        return None
    codes, classes = quantity.codes[usable], banded.codes[usable]
    sizes = np.bincount(classes)
    present = np.flatnonzero(sizes)
    order = present[np.argsort(np.bincount(classes, codes)[present] / sizes[present])]
    support = len(codes) - int(sizes.max())
    cuts, mistakes = [], 0
    for lower, upper in pairwise(order):
        below, above = (
            np.bincount(codes[classes == side], minlength=quantity.distinct)
            for side in (lower, upper)
        )
        wrong = below.sum() - np.cumsum(below) + np.cumsum(above)
        cuts.append(int(wrong.argmin()))
        mistakes += int(wrong.min())
        if mistakes > _NEAR * support:
            return None
    if not cuts or sorted(set(cuts)) != cuts or cuts[-1] + 1 >= quantity.distinct:
        return None
    levels = np.empty(quantity.distinct + 1)
    levels[quantity.codes] = quantity.numbers
    edges = tuple((float(levels[cut]), float(levels[cut + 1])) for cut in cuts)
    values = tuple(map(banded.value, order))
    claim = Bands(label.name, (feature.name,), quantity.name, banded.name, edges, values)
    ours, theirs = quote(banded.name), quote(quantity.name)
    if len(cuts) == 1:
        cut = search.spelt(quantity.name, quantity.value(cuts[0]), 1, "one value")
        sentence = f"{ours} is a threshold on {theirs}: whether that is above {cut} gives it"
    else:
        sentence = f"{ours} is a band of {theirs}: {len(cuts)} cuts give it"
    # A cut made by a rule runs through the thick of the rows. Natural kinds leave a gap.
    gap = np.median([high - low for low, high in edges])
    gapped = quantity.distinct > MOST_CLASSES and bool(gap > np.nanstd(quantity.numbers) / 5)
    telling = len(cuts) >= 3 and not gapped
    return Rule(claim, sentence, support / len(codes), support, telling, gapped)


def _transform(search: Search, feature: Variable) -> Rule | None:
    label = search.label
    if search.has_classes or feature.is_text or has_classes(feature):
        return None
    if abs(correlation(feature.ranks, label.ranks)) < 0.5:
        return None
    usable = ~np.isnan(feature.numbers) & ~np.isnan(label.numbers)
    x, y = feature.numbers[usable], label.numbers[usable]
    if len(x) < 2 * _FEWEST:
        return None
    sign = 1 if correlation(feature.ranks[usable], label.ranks[usable]) > 0 else -1
    # The curve is drawn through half of the rows at most, so that the rest can refute it.
    points = min(len(x) // 2, _CURVE_POINTS)
    order = np.lexsort((y[:points] * sign, x[:points]))
    xs, ys = x[:points][order], (y[:points] * sign)[order]
    if (np.diff(ys) < 0).sum() > _EXACT * points:
        return None
    # A point off the curve would spoil every stretch after it.
    on_curve = (np.diff(ys, prepend=-np.inf) >= 0) & (np.diff(ys, append=np.inf) >= 0)
    curve = tuple(xs[on_curve].tolist()), tuple(ys[on_curve].tolist())
    ours, theirs = quote(feature.name), quote(label.name)
    if np.array_equal(x, y):
        sentence = f"{ours} is a copy of {theirs}: they agree"
    else:
        way = "rises" if sign > 0 else "falls"
        sentence = f"{ours} is a transform of {theirs}: it {way} in step with the label"
    claim = Follows(label.name, (feature.name,), *curve, sign)
    support = min(search.support, len(x))
    return Rule(claim, sentence, search.support / label.rows, support, support >= _ENOUGH)
