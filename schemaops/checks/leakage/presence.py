"""Values that are there, or other than their default, for one outcome only."""

import numpy as np

from schemaops.checks.leakage.claims import Counts, Marks
from schemaops.checks.leakage.marks import MOST_CATEGORIES, Mark, is_partial, is_pure, is_whole
from schemaops.checks.leakage.search import Search
from schemaops.checks.leakage.variables import Variable
from schemaops.core.text import listing, percent, quote
from schemaops.engine.tasks import gather

# An error takes this many rows on either side and, of an OR, this share of the outcome.
_CERTAIN_ROWS, _CERTAIN_SHARE = 50, 0.95
_MOST_FLAGS = 16
# When more columns than this have values of one outcome, the classes are just far apart.
_MOST_PARTIAL = 4
# An amount has more values than this, and a count or a rating fewer.
_AMOUNT_VALUES = 20
# Two flags exclude each other if they never meet where chance would give this many rows.
_EXPECTED_TOGETHER = 5


async def find_whole_marks(search: Search, marks: list[Mark]) -> None:
    marks = [mark for mark in marks if is_whole(mark.counts)]
    easy = search.is_easy([mark.feature.name for mark in marks])
    # A flag that matches the label is a copy, or else a strong feature.
    binary = search.label.distinct == 2 or not search.has_classes
    marks = [m for m in marks if m.blank is None or not (easy or (m.is_flag and binary))]
    await _confirm(search, _without_one_hot(search, marks))


async def find_other_marks(search: Search, marks: list[Mark]) -> None:
    """Partial marks, and the whole ones that an easy problem has held back until now."""
    whole = [mark for mark in marks if is_whole(mark.counts)]
    marks = _unnamed(search, [mark for mark in marks if not is_whole(mark.counts)])
    easy = search.is_easy([mark.feature.name for mark in marks])
    marks = _without_one_hot(search, marks)
    await _find_any_of(search, marks, easy)
    marks = _unnamed(search, marks)
    if easy or sum(mark.blank is not None for mark in marks) > _MOST_PARTIAL:
        marks = [mark for mark in marks if mark.blank is None] + _strict_amounts(marks)
    await _confirm(search, marks + _strict_amounts(_unnamed(search, whole)), warning_only=True)


def _unnamed(search: Search, marks: list[Mark]) -> list[Mark]:
    return [mark for mark in marks if mark.feature.name in search.features]


def _strict_amounts(marks: list[Mark]) -> list[Mark]:
    """Where the classes lie far apart, a flag or a category may keep to one of them honestly.

    But leaks come in company, and make a problem look easy. So a few amounts that keep strictly
    to one outcome still count.
    """
    amounts = [
        mark
        for mark in marks
        if mark.blank is not None
        and mark.feature.distinct > _AMOUNT_VALUES
        and is_pure(mark.counts)
    ]
    return amounts if len(amounts) <= _MOST_PARTIAL else []


def _without_one_hot(search: Search, marks: list[Mark]) -> list[Mark]:
    """Drop the flags that exclude another which is no mark of their outcome, as categories do."""
    if not any(mark.is_flag for mark in marks):
        return marks
    flags = [feature for feature in search.features.values() if feature.distinct == 2]
    # As bits, since each marking flag is held against every flag.
    bits = np.array([np.packbits(flag.codes == 1) for flag in flags])

    def is_one_hot(mark: Mark) -> bool:
        apart = np.flatnonzero(~(bits & np.packbits(mark.rows)).any(axis=1))
        return any(_are_categories(search, mark, flags[place]) for place in apart)

    return [mark for mark in marks if not (mark.is_flag and is_one_hot(mark))]


def _are_categories(search: Search, mark: Mark, other: Variable) -> bool:
    """The other flag is never set in the marked rows."""
    on, inside = other.codes == 1, search.label.codes == mark.outcome
    if other is mark.feature or not (on & ~inside).any():
        return False
    expected = (on & inside).sum() * mark.rows.sum() / inside.sum()
    return bool(expected >= _EXPECTED_TOGETHER)


async def _confirm(search: Search, marks: list[Mark], warning_only: bool = False) -> None:
    tallies = await gather(*(search.count(_claim(search, [mark])) for mark in marks))
    for mark, counts in zip(marks, tallies, strict=True):
        if mark.inverted:
            counts = counts._replace(
                holds=counts.rows - counts.holds, other_holds=counts.other_rows - counts.other_holds
            )
        if is_whole(counts) or is_partial(counts, by_null=mark.blank is None):
            _report(search, mark, counts, _is_certain(search, counts) and not warning_only)


def _claim(search: Search, marks: list[Mark]) -> Marks:
    names = tuple(mark.feature.name for mark in marks)
    outcome = search.label.value(marks[0].outcome)
    return Marks(search.label.name, names, outcome, tuple(mark.blanks for mark in marks))


def _is_certain(search: Search, counts: Counts) -> bool:
    # One class among several may lack a part by its nature.
    is_binary = search.label.distinct == 2
    return is_binary and is_whole(counts) and min(counts.rows, counts.other_rows) >= _CERTAIN_ROWS


def _report(search: Search, mark: Mark, counts: Counts, certain: bool) -> None:
    feature, name = mark.feature, mark.feature.name
    if mark.blank is None:
        state, cause = "missing" if mark.inverted else "filled", "Its missingness"
    else:
        blank = search.spelt(feature, mark.blank) or "its usual value"
        state, cause = blank if mark.inverted else f"other than {blank}", "That"
        # An honest category may come close, so it has to be flawless.
        if feature.is_text and feature.distinct <= MOST_CATEGORIES:
            certain &= counts.holds == counts.rows and not counts.other_holds
    search.report(
        "error" if certain else "warning",
        [name],
        f"{quote(name)} is {state} in {_contrast(search, mark.outcome, counts)}. "
        f"{cause} gives {'the label' if is_whole(counts) else 'those labels'} away.",
        counts.share,
    )


def _contrast(search: Search, outcome: int, counts: Counts) -> str:
    others = percent(counts.other_share) if counts.other_holds else "none"
    return (
        f"{percent(counts.share)} of rows where {search.outcome(outcome)}, "
        f"and {others} of the others"
    )


async def _find_any_of(search: Search, marks: list[Mark], easy: bool) -> None:
    """Marks that cover an outcome between them: the label is their OR."""
    for outcome in sorted({mark.outcome for mark in marks}):
        parts = [mark for mark in marks if mark.outcome == outcome and not mark.inverted]
        if not 2 <= len(parts) <= _MOST_FLAGS:
            continue
        counts = await search.count(_claim(search, parts))
        if not is_whole(counts):
            continue
        names = [mark.feature.name for mark in parts]
        # In an easy problem, the signs of an illness can cover it between them.
        certain = _is_certain(search, counts) and counts.share >= _CERTAIN_SHARE and not easy
        state = "off its default" if any(any(mark.blanks) for mark in parts) else "set"
        message = (
            f"At least one of {listing(names, _MOST_FLAGS)} is {state} in "
            f"{_contrast(search, outcome, counts)}."
        )
        search.report("error" if certain else "warning", names, message, counts.share)
