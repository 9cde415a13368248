"""Detect a label that one feature determines, by a lookup table or a monotone function."""

from bisect import bisect_right
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.leakage.label.columns import MAX_CLASSES, SampledColumn, correlation
from schemaops.checks.leakage.label.rule import Rule, index_in
from schemaops.checks.leakage.label.search import Kind, Leak, Search
from schemaops.core.text import quote
from schemaops.data.readers.block import Block
from schemaops.data.readers.kernels import from_numpy
from schemaops.engine.stats.arrays import Floats, Integers, Mask, as_numbers, as_scalars, to_mask
from schemaops.engine.tasks import gather

# A rule's mistakes as a share of the majority baseline's: for an error, for a warning, and for a
# warning where a legitimate feature could come as close.
_MAX_MISTAKES_IF_EXACT, _MAX_MISTAKES, _MAX_MISTAKES_IN_DOUBT = 0.005, 0.06, 0.015
# Supporting rows needed: for a warning, for an error, and for an error where a legitimate
# feature could match perfectly by luck.
_MIN_SUPPORT, _MIN_SUPPORT_FOR_ERROR, _MIN_SUPPORT_IN_DOUBT = 10, 25, 200
# The share of rows that a rule must apply to.
_MIN_COVERAGE = 0.2
_MIN_ROWS_PER_VALUE = 4
# A gap is a step between values that is this many times the median of this many nearby steps.
_MIN_GAP, _GAP_WINDOW = 10, 10
# The rank correlation with the row order from which a label only rises or falls.
_MIN_SORTED_CORRELATION = 0.999
# How far the steps of a counter may vary: months differ in length.
_MAX_STEP_RATIO = 1.2


class Lookup(Rule, frozen=True):
    """The rule that each of a feature's `values` maps to the corresponding label in `outcomes`."""

    values: tuple[Any, ...]
    outcomes: tuple[Any, ...]

    def evaluate(self, block: Block) -> tuple[Mask, Mask]:
        index = index_in(block, self.features[0], self.values)
        labels = as_scalars(block.column(self.label))
        expected = pa.array(self.outcomes, labels.type).take(from_numpy(np.maximum(index, 0)))
        return index >= 0, to_mask(pc.equal(labels, expected))


class Monotone(Rule, frozen=True):
    """The rule that column `y` is a non-decreasing function of `x`, through (`xs`, `ys`)."""

    x: str
    y: str
    xs: tuple[float, ...]
    ys: tuple[float, ...]
    # `y` is taken as its index among these classes or, without any, as a number times `sign`.
    classes: tuple[Any, ...]
    sign: int

    def evaluate(self, block: Block) -> tuple[Mask, Mask]:
        x, cells = as_numbers(block.column(self.x)), block.column(self.y)
        y = index_in(block, self.y, self.classes) if self.classes else as_numbers(cells) * self.sign
        xs, ys = np.array(self.xs), np.array([0 if self.classes else -np.inf, *self.ys, np.inf])
        low, high = ys[xs.searchsorted(x, "right")], ys[xs.searchsorted(x, "left") + 1]
        return ~np.isnan(x) & to_mask(cells.is_valid()), (low <= y) & (y <= high)


class _Candidate(NamedTuple):
    rule: Lookup | Monotone
    # The rule in words, to be followed by a count such as "in all 100 rows".
    sentence: str
    # The sampled rows that it applies to, and those of them that are evidence for it.
    rows: int
    support: int
    # A legitimate feature never matches the label one to one, however easy the problem.
    is_one_to_one: bool = False
    # Well separated classes, or entities that keep their label, look the same.
    may_be_honest: bool = False
    warning_only: bool = False


async def find_single_feature_rules(search: Search) -> list[Leak]:
    candidates = {}
    for name, feature in search.features.items():
        found = _monotone(search, feature) or _lookup(search, feature)
        if found and found.support >= _MIN_SUPPORT:
            candidates[name] = found
    is_easy, leaks = search.is_easy_without(candidates), []
    verified = await gather(*(search.verify(found.rule) for found in candidates.values()))
    for (name, found), counts in zip(candidates.items(), verified, strict=True):
        mistakes = (1 - counts.share) * found.rows / found.support
        is_exact = mistakes <= _MAX_MISTAKES_IF_EXACT
        if found.is_one_to_one:
            is_leak, is_certain = mistakes <= _MAX_MISTAKES, is_exact
        elif is_easy or found.may_be_honest:
            has_support = found.support >= _MIN_SUPPORT_IN_DOUBT
            is_leak = is_exact or (has_support and mistakes <= _MAX_MISTAKES_IN_DOUBT)
            is_certain = is_exact and has_support and not (is_easy and found.may_be_honest)
        else:
            is_leak = mistakes <= _MAX_MISTAKES
            is_certain = is_exact and found.support >= _MIN_SUPPORT_FOR_ERROR
        if is_leak:
            is_doubtful = found.warning_only or _is_counter(search.features[name], search.label)
            kind: Kind = "recoding" if isinstance(found.rule, Lookup) else "monotone"
            message = f"{found.sentence} in {counts.describe()}."
            leaks.append(Leak(kind, [name], message, counts.share, is_certain and not is_doubtful))
    return leaks


def _is_counter(feature: SampledColumn, label: SampledColumn) -> bool:
    """Whether a feature is evenly spaced and evenly filled, like a year or a subject number."""
    if feature.is_text or feature.distinct <= MAX_CLASSES or feature.values.equals(label.values):
        return False
    rows, steps = feature.counts[:-1], np.diff(as_numbers(feature.levels))
    # Random draws would give counts with a variance as large as their mean.
    return bool(rows.var() < rows.mean() / 2 and steps.max() <= _MAX_STEP_RATIO * steps.min())


def _lookup(search: Search, feature: SampledColumn) -> _Candidate | None:
    """Map each of the feature's values to the label that it most often has."""
    label = search.label
    max_values = label.rows // _MIN_ROWS_PER_VALUE
    if not feature.is_text:
        max_values = min(max_values, max(MAX_CLASSES, label.distinct))
    if not 2 <= feature.distinct <= max_values:
        return None
    pairs = feature.codes.astype(np.int64) * label.distinct + label.codes
    pairs, counts = np.unique(pairs, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    codes, first = np.unique(pairs[order] // label.distinct, return_index=True)
    outcomes, right = pairs[order][first] % label.distinct, counts[order][first]
    wrong, condition = feature.counts[codes] - right, ""
    if len(codes) == label.distinct + 1 and wrong.sum() > _MAX_MISTAKES * search.support:
        # One value, such as null or "pending", may be uninformative while the rest give the label.
        mixed = int(wrong.argmax())
        spelt = search.quoted_value(feature, codes[mixed]) or "one odd value"
        condition = (
            f"Where it is {f'not {spelt}' if codes[mixed] < feature.distinct else 'filled'}, "
        )
        codes, outcomes, right, wrong = (
            np.delete(a, mixed) for a in (codes, outcomes, right, wrong)
        )
    is_one_to_one = len(codes) == label.distinct == len(set(outcomes.tolist()))
    rows = int(feature.counts[codes].sum())
    # A value's first row only defines the rule; the others test it.
    support = int((right - 1)[outcomes != np.bincount(outcomes, right).argmax()].sum())
    if wrong.sum() > _MAX_MISTAKES * support or rows < _MIN_COVERAGE * label.rows:
        return None
    if condition and not is_one_to_one:
        return None
    values, labels = tuple(map(feature.value, codes)), tuple(map(label.value, outcomes))
    relation = f"a finer-grained {quote(label.name)}: its value gives the label"
    if is_one_to_one:
        kind = "a copy" if values == labels else "a recoding"
        relation = f"{kind} of {quote(label.name)}: the one gives the other"
    return _Candidate(
        Lookup(label.name, (feature.name,), values, labels),
        f"{condition}{quote(feature.name)} is {relation}",
        rows,
        support,
        is_one_to_one=is_one_to_one and not condition,
        may_be_honest=len(codes) > MAX_CLASSES and not is_one_to_one,
        # The two ends of a legitimate three-point scale can each have a single label too.
        warning_only=bool(condition),
    )


def _monotone(search: Search, feature: SampledColumn) -> _Candidate | None:
    """Fit the column with fewer values as a monotone function of the other."""
    label = search.label
    x, y = (feature, label) if feature.distinct >= label.distinct else (label, feature)
    is_banded = y.is_categorical
    if x.is_text or (is_banded and (y.distinct > MAX_CLASSES or x.distinct == y.distinct)):
        return None
    if label.is_categorical and y is feature:
        return None
    usable = ~np.isnan(x.numbers) & (y.filled if is_banded else ~np.isnan(y.numbers))
    if usable.mean() < _MIN_COVERAGE:
        return None
    x_codes, y_codes = x.codes[usable].astype(np.int64), y.codes[usable]
    sizes, sign = np.bincount(y_codes), 1
    classes: tuple[object, ...] = ()
    if is_banded:
        order = np.argsort(np.bincount(y_codes, x_codes) / np.maximum(sizes, 1), kind="stable")
        classes, heights = tuple(map(y.value, order)), np.argsort(order)[y_codes].astype(np.float64)
    else:
        sign = 1 if correlation(x.percentiles[usable], y.percentiles[usable]) > 0 else -1
        heights = y.numbers[usable] * sign
    rows = len(heights)
    support = rows - int(sizes.max())
    curve = _longest_rising_curve(x_codes, heights, max_dropped=_MAX_MISTAKES * support)
    if curve is None or support < _MIN_SUPPORT:
        return None
    xs, ys = x.numbers[usable][curve], heights[curve]
    # The last point of each step, and then the first of the next, define the function.
    steps = np.flatnonzero(np.diff(ys))
    corners = np.column_stack([steps, steps + 1]).ravel()
    points = tuple(xs[corners].tolist()), tuple(ys[corners].tolist())
    rule = Monotone(label.name, (feature.name,), x.name, y.name, *points, classes, sign)
    if is_banded:
        cuts = x_codes[curve][steps]
        sentence = _describe_bands(search, x, y, cuts)
        return _Candidate(rule, sentence, rows, support, may_be_honest=_has_gaps(x, cuts))
    is_copy = np.array_equal(xs, ys * sign)
    relation = f"a copy of {quote(label.name)}: they agree"
    if not is_copy:
        direction = "rises" if sign > 0 else "falls"
        relation = f"a transform of {quote(label.name)}: it {direction} in step with the label"
    return _Candidate(
        rule,
        f"{quote(feature.name)} is {relation}",
        rows,
        support,
        is_one_to_one=support >= _MIN_SUPPORT_FOR_ERROR,
        warning_only=not is_copy and _may_share_a_trend(search, feature),
    )


def _longest_rising_curve(x: Integers, y: Floats, max_dropped: float) -> Integers | None:
    """Return the rows in the longest non-decreasing subsequence of y by x; None if too few."""
    # Equal x come with y descending, so that a non-decreasing subsequence takes just one y.
    order = np.lexsort((-y, x))
    # Exit early, as most features do: each decrease means dropping at least one row.
    if np.count_nonzero(np.diff(y[order]) < 0) > max_dropped:
        return None
    tails: list[float] = []
    lengths = []
    for height in y[order].tolist():
        length = bisect_right(tails, height)
        tails[length : length + 1] = [height]
        lengths.append(length)
    if len(y) - len(tails) > max_dropped:
        return None
    kept: list[int] = []
    for index in reversed(range(len(y))):
        if lengths[index] == len(tails) - len(kept) - 1:
            kept.append(index)
    return order[kept[::-1]]


def _describe_bands(search: Search, x: SampledColumn, y: SampledColumn, cuts: Integers) -> str:
    if len(cuts) > 1:
        return f"{quote(y.name)} is a band of {quote(x.name)}: {len(cuts)} cuts give it"
    cut = search.quoted_value(x, cuts[0]) or "one value"
    return (
        f"{quote(y.name)} is a threshold on {quote(x.name)}: whether that is above {cut} gives it"
    )


def _has_gaps(x: SampledColumn, cuts: Integers) -> bool:
    """Whether the cut points fall in gaps in the data, which suggests natural clusters."""
    with np.errstate(all="ignore"):
        steps = np.diff(as_numbers(x.levels))
        usual = [np.median(steps[max(c - _GAP_WINDOW, 0) : c + _GAP_WINDOW + 1]) for c in cuts]
        return bool(np.median(steps[cuts] / usual) > _MIN_GAP)


def _may_share_a_trend(search: Search, feature: SampledColumn) -> bool:
    """Whether a feature may track the label only through a shared time trend, or as its lag."""
    label = search.label
    if abs(correlation(search.row_order.percentiles, label.percentiles)) >= _MIN_SORTED_CORRELATION:
        return True
    # The rounded label resembles it too, but has fewer values.
    return search.resembles_label(feature) and feature.distinct > label.distinct / 2
