"""Marks: the rows in which a column holds something, where those go with one outcome."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from schemaops.checks.leakage.claims import Counts
from schemaops.checks.leakage.search import Search
from schemaops.checks.leakage.variables import MOST_CLASSES, Variable
from schemaops.engine.stats.arrays import Mask
from schemaops.engine.stats.tails import fisher_tail
from schemaops.schema.values import FALSE_WORDS, MISSING_MARKERS

# A mark is whole if it is on this share of one outcome's rows, and at most this of the others',
# and if the outcome has this many times more of the marked rows than the others have.
_WHOLE, _STRAY, _TIMES_THE_STRAYS = 0.9, 0.02, 5
# It is partial if it is on a smaller share, and this many times rarer among the others.
_PART, _RARER = 0.05, 100
# With more strays, it takes a larger share.
_HALF, _FAR_RARER = 0.5, 20
# Being filled is suspect sooner: if it is so many times rarer, or the shares are this far apart.
_THIRD, _RARER_IF_FILLED, _GULF = 1 / 3, 10, 0.7
# The chance, over all columns, below which a mark is no accident.
_CHANCE = 1e-5
# A column with up to this many values is one of categories.
MOST_CATEGORIES = 10
# The share of rows from which a value is a default: of a quantity, and among categories.
_DEFAULT, _DEFAULT_CATEGORY = 0.2, 0.5
_FEWEST_BLANKS = 3
_NOTHING = (*FALSE_WORDS, *MISSING_MARKERS, "", "-1", "-1.0", "not applicable")


class Mark(NamedTuple):
    feature: Variable
    # The code of the value that stands for nothing, besides null.
    blank: int | None
    # The rows that hold something; with `inverted`, those that do not.
    rows: Mask
    inverted: bool
    outcome: int
    # In the sample.
    counts: Counts

    @property
    def blanks(self) -> tuple[object, ...]:
        return (None,) if self.blank is None else (None, self.feature.value(self.blank))

    @property
    def is_flag(self) -> bool:
        return self.blank is not None and self.feature.distinct == 2


def marks_of(search: Search) -> list[Mark]:
    """At most one for each feature."""
    label = search.label
    if not _has_outcomes(search) and label.counts.max() < _DEFAULT * label.rows:
        return []
    marks = (next(_marks(search, feature), None) for feature in search.features.values())
    return [mark for mark in marks if mark]


def is_whole(counts: Counts) -> bool:
    has_few_strays = counts.other_holds * _TIMES_THE_STRAYS <= counts.holds
    return counts.share >= _WHOLE and counts.other_share <= _STRAY and has_few_strays


def is_partial(counts: Counts, by_null: bool) -> bool:
    share, other_share = counts.share, counts.other_share
    is_broad = share >= _HALF and other_share * _FAR_RARER <= share
    if by_null:
        is_broad |= share >= _THIRD and other_share * _RARER_IF_FILLED <= share
        is_broad |= share - other_share >= _GULF
    if is_broad:
        return counts.holds > counts.other_holds
    return share >= _PART and is_pure(counts)


def is_pure(counts: Counts) -> bool:
    is_rarer = counts.other_share * _RARER <= counts.share
    return is_rarer and counts.other_holds <= _STRAY * counts.holds


def _has_outcomes(search: Search) -> bool:
    """If not, one label at most is of note: the default, such as no claim."""
    return search.has_classes and search.label.distinct <= MOST_CLASSES


def _blanks(feature: Variable) -> Iterator[int | None]:
    """What may stand for nothing: null, zero, or a default."""
    if feature.nulls:
        yield None
    counts = feature.counts[:-1]
    if feature.distinct < 2 or counts.max() < _FEWEST_BLANKS:
        return
    zero = [] if feature.is_text else feature.codes[feature.numbers == 0][:1].tolist()
    yield from (code for code in zero if counts[code] >= _FEWEST_BLANKS)
    commonest = int(counts.argmax())
    share = _DEFAULT_CATEGORY if feature.distinct <= MOST_CATEGORIES else _DEFAULT
    is_default = counts[commonest] >= share * feature.rows
    if is_default and commonest not in zero and (not zero or feature.distinct == 2):
        yield commonest


def _marks(search: Search, feature: Variable) -> Iterator[Mark]:
    has_outcomes = _has_outcomes(search)
    for blank in _blanks(feature):
        # A kind of row may lack a quantity by its nature: cash fares have no recorded tip.
        if not has_outcomes and blank is not None and feature.distinct <= MOST_CATEGORIES:
            return
        held = feature.filled if blank is None else feature.filled & (feature.codes != blank)
        for inverted in (False, True):
            rows = ~held if inverted else held
            outcome, counts = _likeliest_outcome(search.label, rows, has_outcomes)
            mark = Mark(feature, blank, rows, inverted, outcome, counts)
            if not is_whole(counts) and not (has_outcomes and _marks_a_part(mark)):
                continue
            chance = fisher_tail(counts.holds, counts.rows, counts.other_holds, counts.other_rows)
            if chance < _CHANCE / len(search.features):
                yield mark


def _likeliest_outcome(label: Variable, rows: Mask, has_outcomes: bool) -> tuple[int, Counts]:
    """The outcome whose share of these rows is furthest above that of the others."""
    sizes = label.counts[:-1]
    inside = np.bincount(label.codes[rows], minlength=label.distinct)
    outside = inside.sum() - inside
    lifts = inside / sizes - outside / (label.rows - sizes)
    outcome = int(lifts.argmax() if has_outcomes else sizes.argmax())
    size = int(sizes[outcome])
    return outcome, Counts(size, int(inside[outcome]), label.rows - size, int(outside[outcome]))


def _marks_a_part(mark: Mark) -> bool:
    feature, counts = mark.feature, mark.counts
    if not is_partial(counts, by_null=mark.blank is None):
        return False
    if mark.blank is None:
        return True
    is_quantity = feature.distinct > MOST_CATEGORIES
    if mark.inverted:
        # A zero that only one outcome has is an ordinary end of a scale, unless most of that
        # outcome has it, as with a follow-up that runs its full length.
        return is_quantity and counts.share >= _HALF and is_pure(counts)
    # Rare categories of an honest column often belong to one outcome.
    is_flag = feature.distinct == 2 and not feature.is_text
    return is_quantity or is_flag or str(feature.value(mark.blank)).strip().lower() in _NOTHING
