"""Values that are there, or other than their default, for one outcome only."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from schemaops.checks.leakage.claims import Counts, Marks
from schemaops.checks.leakage.search import Search
from schemaops.checks.leakage.target import MOST_CLASSES
from schemaops.checks.leakage.variables import Variable
from schemaops.engine.tasks import gather
from schemaops.schema.values import FALSE_WORDS, MISSING_MARKERS
from schemaops.stats.arrays import Mask
from schemaops.stats.tails import fisher_tail
from schemaops.text import listing, percent, quote

# A mark is whole if it is on this share of one outcome's rows, and at most this of the others'.
_WHOLE, _STRAY = 0.9, 0.02
# It is partial if it is on a smaller share, and this many times rarer among the others.
_PART, _RARER = 0.05, 100
# Being filled is suspect with strays too, if the two shares are this far apart.
_GULF = 0.7
# So is any mark that is on half of one outcome's rows, and this many times rarer among the others.
_HALF, _FAR_RARER = 0.5, 20
# The chance, over all columns, below which a mark is no accident.
_CHANCE = 1e-5
_CERTAIN_ROWS = 50
_MOST_FLAGS = 16
_CATEGORIES = 10
_NOTHING = (*FALSE_WORDS, *MISSING_MARKERS, "", "-1", "-1.0", "not applicable")
# When more columns than this have values of one outcome, the classes are just far apart.
_MOST_PARTIAL = 4


class Mark(NamedTuple):
    feature: Variable
    # The value that stands for nothing, besides null.
    blank: int | None
    # The rows that hold something; with `inverted`, those that do not.
    rows: Mask
    inverted: bool
    outcome: int
    whole: bool

    @property
    def blanks(self) -> tuple[object, ...]:
        return (None,) if self.blank is None else (None, self.feature.value(self.blank))

    @property
    def is_flag(self) -> bool:
        return self.blank is not None and self.feature.distinct == 2


def _has_outcomes(search: Search) -> bool:
    """If not, one label at most is of note: the default, such as no claim."""
    return search.has_classes and search.label.distinct <= MOST_CLASSES


def _find_marks(search: Search) -> list[Mark]:
    label = search.label
    if not _has_outcomes(search) and label.counts.max() < label.rows / 5:
        return []
    marks = (next(_marks(search, feature), None) for feature in search.features.values())
    return [mark for mark in marks if mark]


def _blanks(feature: Variable) -> Iterator[int | None]:
    if feature.counts[-1]:
        yield None
    if feature.distinct < 2:
        return
    commonest = int(feature.counts[:-1].argmax())
    zero = [] if feature.is_text else feature.codes[feature.numbers == 0][:1].tolist()
    yield from zero
    # In a column of a few categories, the commonest is a category like the others.
    usual = feature.counts[commonest] >= feature.rows / (
        2 if feature.distinct <= _CATEGORIES else 5
    )
    if usual and [commonest] != zero and (not zero or feature.distinct == 2):
        yield commonest


def _marks(search: Search, feature: Variable) -> Iterator[Mark]:
    label, outcomes = search.label, _has_outcomes(search)
    for blank in _blanks(feature):
        # A kind of row may lack a quantity by its nature: cash fares have no recorded tip.
        if not outcomes and blank is not None and feature.distinct <= _CATEGORIES:
            return
        held = feature.filled if blank is None else feature.filled & (feature.codes != blank)
        for inverted in (False, True):
            rows = ~held if inverted else held
            by_outcome = np.bincount(label.codes[rows], minlength=label.distinct)
            lift = by_outcome / label.counts[:-1] - (rows.sum() - by_outcome) / (
                label.rows - label.counts[:-1]
            )
            outcome = int(lift.argmax() if outcomes else label.counts.argmax())
            size, inside = int(label.counts[outcome]), int(by_outcome[outcome])
            counts = Counts(size, inside, label.rows - size, int(rows.sum()) - inside)
            whole = _is_whole(counts)
            # A zero that only one outcome has is an ordinary end of a scale.
            telling = blank is None or (not inverted and _means_nothing(feature, blank))
            partial = outcomes and telling and _is_partial(counts, blank is None)
            limit = _CHANCE / len(search.features)
            table = counts.holds, counts.rows, counts.other_holds, counts.other_rows
            if (whole or partial) and fisher_tail(*table) < limit:
                yield Mark(feature, blank, rows, inverted, outcome, whole)


def _means_nothing(feature: Variable, blank: int) -> bool:
    """Rare categories of an honest column often belong to one outcome."""
    if feature.distinct > _CATEGORIES or (feature.distinct == 2 and not feature.is_text):
        return True
    return str(feature.value(blank)).strip().lower() in _NOTHING


def _is_whole(counts: Counts) -> bool:
    return counts.share >= _WHOLE and counts.other_share <= _STRAY and (
        counts.other_holds <= counts.holds / 5
    )  # fmt: skip


def _is_partial(counts: Counts, by_null: bool) -> bool:
    if by_null and counts.share - counts.other_share >= _GULF:
        return counts.holds > counts.other_holds
    if counts.share >= _HALF and counts.other_share * _FAR_RARER <= counts.share:
        return counts.holds > counts.other_holds
    pure = counts.other_holds <= _STRAY * counts.holds
    return counts.share >= _PART and counts.other_share * _RARER <= counts.share and pure


def _is_one_hot(search: Search, mark: Mark) -> bool:
    """Whether a flag excludes another that is no mark of its outcome, as categories do."""
    if not mark.is_flag:
        return False
    inside = search.label.codes == mark.outcome
    for other in search.features.values():
        if other.distinct == 2 and other is not mark.feature:
            on = other.codes == 1
            if (on & mark.rows).any() or not (on & ~inside).any():
                continue
            expected = (on & inside).sum() * mark.rows.sum() / inside.sum()
            if expected >= 5 or _stem(other.name) == _stem(mark.feature.name) != "":
                return True
    return False


def _stem(name: str) -> str:
    return re.sub(r"[^_=.: -]*$", "", name)


async def find_presence(search: Search, whole: bool) -> None:
    """Whole marks are sought before other shapes, and partial ones after."""
    marks = [mark for mark in _find_marks(search) if mark.whole == whole]
    easy = search.is_easy([mark.feature.name for mark in marks])
    if whole:
        # A flag that matches the label is a copy, or else a strong feature.
        binary = search.label.distinct == 2 or not search.has_classes
        marks = [m for m in marks if m.blank is None or not (easy or (m.is_flag and binary))]
        marks = [mark for mark in marks if not _is_one_hot(search, mark)]
    else:
        marks = [mark for mark in marks if not _is_one_hot(search, mark)]
        await _find_any_of(search, marks, easy)
        marks = [mark for mark in marks if mark.feature.name in search.features]
        if easy or sum(mark.blank is not None for mark in marks) > _MOST_PARTIAL:
            marks = [mark for mark in marks if mark.blank is None]
    tallies = await gather(*(search.count(_claim(search, [mark])) for mark in marks))
    for mark, counts in zip(marks, tallies, strict=True):
        _report(search, mark, counts)


def _claim(search: Search, marks: list[Mark]) -> Marks:
    names = tuple(mark.feature.name for mark in marks)
    outcome = search.label.value(marks[0].outcome)
    return Marks(search.label.name, names, outcome, tuple(mark.blanks for mark in marks))


def _report(search: Search, mark: Mark, counts: Counts) -> None:
    name = mark.feature.name
    if mark.inverted:
        counts = counts._replace(
            holds=counts.rows - counts.holds, other_holds=counts.other_rows - counts.other_holds
        )
    if mark.blank is None:
        state = "missing" if mark.inverted else "filled"
    else:
        rows = int(mark.feature.counts[mark.blank])
        blank = search.spelt(name, mark.blanks[1], rows, "its usual value")
        state = blank if mark.inverted else f"other than {blank}"
    if not _is_whole(counts) and not _is_partial(counts, mark.blank is None):
        return
    # One class among several may lack a part by its nature.
    certain = _is_whole(counts) and search.label.distinct == 2
    # An honest category may come close, so it has to be flawless.
    if mark.blank is not None and mark.feature.is_text and mark.feature.distinct <= _CATEGORIES:
        certain &= counts.holds == counts.rows and not counts.other_holds
    cause = "Its missingness" if mark.blank is None else "That"
    search.report(
        "error" if certain and min(counts.rows, counts.other_rows) >= _CERTAIN_ROWS else "warning",
        [name],
        f"{quote(name)} is {state} in {_contrast(search, mark.outcome, counts)}. "
        f"{cause} gives {'the label' if _is_whole(counts) else 'those labels'} away.",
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
        if _is_whole(counts):
            names = [mark.feature.name for mark in parts]
            certain = counts.share >= 0.95 and min(counts.rows, counts.other_rows) >= _CERTAIN_ROWS
            # In an easy problem, the signs of an illness can cover it between them.
            search.report(
                "error" if certain and search.label.distinct == 2 and not easy else "warning",
                names,
                f"At least one of {listing(names, _MOST_FLAGS)} is "
                f"{'set' if all(not any(m.blanks) for m in parts) else 'off its default'} in "
                f"{_contrast(search, outcome, counts)}.",
                counts.share,
            )
