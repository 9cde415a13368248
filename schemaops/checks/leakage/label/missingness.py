"""Detect missingness leaks: a feature that is non-null, or non-default, for only one class."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from schemaops.checks.leakage.label.columns import MAX_CLASSES, SampledColumn
from schemaops.checks.leakage.label.rule import Counts, Rule, index_in
from schemaops.checks.leakage.label.search import Leak, Search
from schemaops.core.text import listing, percent, quote
from schemaops.data.readers.block import Block
from schemaops.engine.stats.arrays import Mask
from schemaops.engine.stats.tails import fisher_tail
from schemaops.engine.tasks import gather

# An indicator fully predicts a class with this recall, false positive rate and precision.
_MIN_FULL_RECALL, _MAX_FALSE_POSITIVE_RATE, _MIN_PRECISION = 0.9, 0.02, 0.83
# It partly predicts one from this recall, if recall times the likelihood ratio is this high.
# The bar is higher for values than for nulls, since legitimate values often go with one class.
_MIN_RECALL, _MIN_NULL_STRENGTH, _MIN_VALUE_STRENGTH = 0.05, 3.5, 12
# For Fisher's exact test, before a Bonferroni correction for the number of features.
_MAX_P_VALUE = 1e-5
# The most common value counts as a default if it has this share of the rows.
_MIN_DEFAULT_SHARE = 0.2
_MIN_ROWS_FOR_ERROR = 50
_MAX_FLAGS_IN_OR = 16
# Two flags are one-hot if they are never set together, where chance would give this many rows.
_MIN_EXPECTED_TOGETHER = 5


class Present(Rule, frozen=True):
    """The rule that some feature has a non-default value where the label is `outcome`."""

    outcome: Any
    defaults: tuple[tuple[Any, ...], ...]
    negated: bool

    def evaluate(self, block: Block) -> tuple[Mask, Mask]:
        features = zip(self.features, self.defaults, strict=True)
        present = np.any([index_in(block, name, values) < 0 for name, values in features], axis=0)
        return index_in(block, self.label, (self.outcome,)) == 0, present != self.negated


class _Indicator(NamedTuple):
    """A candidate leak: whether a feature is non-null and non-default (or, if `negated`, not)."""

    feature: SampledColumn
    # The default's code. With None, only null counts.
    default: int | None
    negated: bool
    outcome: int
    is_full: bool

    @property
    def is_amount(self) -> bool:
        return not self.feature.is_text and self.feature.distinct > MAX_CLASSES


async def find_missingness_leaks(search: Search) -> list[Leak]:
    found = (next(_indicators(search, feature), None) for feature in search.features.values())
    indicators = [indicator for indicator in found if indicator]
    is_easy = search.is_easy_without({indicator.feature.name for indicator in indicators})
    nulls = [each for each in indicators if each.default is None]
    values = [each for each in indicators if each.default is not None]
    if len(values) <= _MAX_FLAGS_IN_OR:
        values = [each for each in values if not _is_one_hot(search, each)]
    partial = [each for each in nulls + values if not each.is_full and not each.negated]
    by_outcome = [
        [e for e in partial if e.outcome == code] for code in {e.outcome for e in partial}
    ]
    groups = [group for group in by_outcome if 2 <= len(group) <= _MAX_FLAGS_IN_OR]
    # With well separated classes, a legitimate flag or category may occur in only one.
    groups += [[each] for each in nulls + values if each in nulls or each.is_amount or not is_easy]
    leaks = await gather(*(_verify(search, group, is_easy) for group in groups))
    return [leak for leak in leaks if leak]


def _is_full(counts: Counts) -> bool:
    return (
        counts.share >= _MIN_FULL_RECALL
        and counts.other_share <= _MAX_FALSE_POSITIVE_RATE
        and counts.holds >= _MIN_PRECISION * (counts.holds + counts.other_holds)
    )


def _is_partial(counts: Counts, by_null: bool) -> bool:
    strength, precision = (
        (_MIN_NULL_STRENGTH, 0.5) if by_null else (_MIN_VALUE_STRENGTH, _MIN_PRECISION)
    )
    return (
        counts.share >= _MIN_RECALL
        and counts.share**2 >= strength * counts.other_share
        and counts.holds > precision * (counts.holds + counts.other_holds)
    )


def _defaults(feature: SampledColumn) -> Iterator[int | None]:
    """Yield the codes that may mean "no value": None for null, then zero and the mode."""
    if feature.nulls:
        yield None
    if feature.distinct >= 2:
        zero = [] if feature.is_text else feature.codes[feature.numbers == 0][:1].tolist()
        yield from zero
        mode = int(feature.counts[:-1].argmax())
        is_default = feature.counts[mode] >= _MIN_DEFAULT_SHARE * feature.rows
        if is_default and mode not in zero and (not zero or feature.distinct == 2):
            yield mode


def _indicators(search: Search, feature: SampledColumn) -> Iterator[_Indicator]:
    label = search.label
    sizes = label.counts[:-1]
    # For a continuous label, only a dominant value, such as 0 for "no claim", counts as a class.
    has_classes = label.is_categorical and label.distinct <= MAX_CLASSES
    if not has_classes and sizes.max() < _MIN_DEFAULT_SHARE * label.rows:
        return
    for default in _defaults(feature):
        present = feature.filled if default is None else feature.filled & (feature.codes != default)
        present_by_class = np.bincount(label.codes[present], minlength=label.distinct)
        for negated, hits in ((False, present_by_class), (True, sizes - present_by_class)):
            others = hits.sum() - hits
            lifts = hits / sizes - others / (label.rows - sizes)
            outcome = int(lifts.argmax() if has_classes else sizes.argmax())
            rows = int(sizes[outcome])
            counts = Counts(rows, int(hits[outcome]), label.rows - rows, int(others[outcome]))
            indicator = _Indicator(feature, default, negated, outcome, _is_full(counts))
            if _is_suspect(indicator, counts, label, has_classes):
                p_value = fisher_tail(counts.holds, rows, counts.other_holds, counts.other_rows)
                if p_value * len(search.features) < _MAX_P_VALUE:
                    yield indicator


def _is_suspect(
    indicator: _Indicator, counts: Counts, label: SampledColumn, has_classes: bool
) -> bool:
    feature, by_null = indicator.feature, indicator.default is None
    if indicator.is_full:
        # Some classes naturally lack a value, as cash fares have no recorded tip.
        return (
            by_null
            or indicator.is_amount
            or (has_classes and feature.distinct + label.distinct > 4)
        )
    if not has_classes or not _is_partial(counts, by_null):
        return False
    if by_null:
        return True
    if indicator.negated:
        # A value seen in only one class is usually just the end of a scale, unless most of that
        # class has it, as with a follow-up that runs its full length.
        return indicator.is_amount and label.distinct == 2 and counts.share >= 0.5
    # Rare categories of a legitimate feature often belong to one class.
    return indicator.is_amount or (feature.distinct == 2 and not feature.is_text)


def _is_one_hot(search: Search, indicator: _Indicator) -> bool:
    """Whether a binary feature looks like one level of a one-hot encoding.

    It does if it is never set together with another flag, which other outcomes have too.
    """
    if indicator.feature.distinct != 2:
        return False
    rows = (indicator.feature.codes != indicator.default) != indicator.negated
    in_outcome = search.label.codes == indicator.outcome
    for other in search.features.values():
        if other.distinct == 2 and other is not indicator.feature:
            is_set = other.codes == 1
            if not (is_set & rows).any() and (is_set & ~in_outcome).any():
                expected = (is_set & in_outcome).sum() * rows.sum() / in_outcome.sum()
                if expected >= _MIN_EXPECTED_TOGETHER:
                    return True
    return False


async def _verify(search: Search, group: list[_Indicator], is_easy: bool) -> Leak | None:
    """Check one indicator, or the OR of several, on all rows, and return the leak if it holds."""
    label, first = search.label, group[0]
    names = tuple(each.feature.name for each in group)
    defaults = tuple(
        (None,) if each.default is None else (None, each.feature.value(each.default))
        for each in group
    )
    rule = Present(label.name, names, label.value(first.outcome), defaults, first.negated)
    counts, by_null = await search.verify(rule), all(each.default is None for each in group)
    is_full = _is_full(counts)
    if not is_full and (len(group) > 1 or not _is_partial(counts, by_null)):
        return None
    # In a multiclass problem, one class may naturally lack a value.
    is_certain = is_full and label.distinct == 2
    is_certain &= min(counts.rows, counts.other_rows) >= _MIN_ROWS_FOR_ERROR
    if not by_null:
        # A legitimate category may come close, so an error needs a perfect match.
        is_category = first.feature.is_text and first.feature.distinct <= MAX_CLASSES
        is_flawless = counts.share == 1 and not counts.other_holds
        is_certain &= not is_easy and (is_flawless or not is_category)
    message = _describe(search, group, counts)
    return Leak(
        "missingness" if by_null else "default value", names, message, counts.share, is_certain
    )


def _describe(search: Search, group: list[_Indicator], counts: Counts) -> str:
    feature, default, negated, outcome, _ = group[0]
    value = search.quoted_value(search.label, outcome)
    contrast = (
        f"in {percent(counts.share)} of rows where {quote(search.label.name)} "
        f"{f'is {value}' if value else 'has one of its values'}, and "
        f"{percent(counts.other_share) if counts.other_holds else 'none'} of the others"
    )
    if len(group) > 1:
        names = listing([each.feature.name for each in group], _MAX_FLAGS_IN_OR)
        return f"At least one of {names} is filled or off its default {contrast}."
    if default is None:
        state, cause = "missing" if negated else "filled", "Its missingness"
    else:
        usual = search.quoted_value(feature, default) or "its usual value"
        state, cause = usual if negated else f"other than {usual}", "That"
    revealed = "the label" if _is_full(counts) else "those labels"
    return f"{quote(feature.name)} is {state} {contrast}. {cause} gives {revealed} away."
