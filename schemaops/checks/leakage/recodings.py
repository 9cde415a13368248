"""A column each of whose values goes with one label."""

from typing import NamedTuple

import numpy as np

from schemaops.checks.leakage.claims import Recodes
from schemaops.checks.leakage.rule import NEAR, Rule
from schemaops.checks.leakage.search import Search
from schemaops.checks.leakage.variables import MOST_CLASSES, Codes, Variable
from schemaops.core.text import quote

# A column with one value for each label may make more mistakes than other rules.
_NEAR_COPY = 0.06
_FEWEST_ROWS_A_VALUE = 4
# More values than this for each label may be entities, each of which keeps its label.
_MOST_VALUES_A_LABEL = 5
# The share of rows in which a partial recoding has to say something.
_LEAST_SHARE = 0.2


class _Mapping(NamedTuple):
    """The feature's codes, the label's code that each goes with most, and in how many rows."""

    codes: Codes
    outcomes: Codes
    rows: Codes

    def claim(self, feature: Variable, label: Variable) -> Recodes:
        values = tuple(map(feature.value, self.codes))
        return Recodes(label.name, (feature.name,), values, tuple(map(label.value, self.outcomes)))

    def is_one_to_one(self, label: Variable) -> bool:
        return len(self.codes) == label.distinct == len(set(self.outcomes.tolist()))


def _mapping(feature: Variable, label: Variable) -> _Mapping:
    crossed = feature.codes.astype(np.int64) * label.distinct + label.codes
    pairs, rows = np.unique(crossed, return_counts=True)
    order = np.argsort(-rows, kind="stable")
    codes, first = np.unique(pairs[order] // label.distinct, return_index=True)
    return _Mapping(codes, pairs[order][first] % label.distinct, rows[order][first])


def recoding(search: Search, feature: Variable) -> Rule | None:
    label = search.label
    # Null may be a value's partner, but missingness alone is told better as such.
    fewest = max(label.distinct / 2 - 1, 2)
    if not fewest <= feature.distinct <= max(label.rows // _FEWEST_ROWS_A_VALUE, 2):
        return None
    # Numbers finer than the label are judged as thresholds, which say more.
    if not feature.is_text and feature.distinct > max(MOST_CLASSES, label.distinct):
        return None
    mapping = _mapping(feature, label)
    one_to_one = mapping.is_one_to_one(label)
    allowed = _NEAR_COPY if one_to_one else NEAR
    # A value's first row only teaches the rule; the others test it.
    support = int((mapping.rows - 1)[mapping.outcomes != label.counts.argmax()].sum())
    if label.rows - mapping.rows.sum() > allowed * search.support or support < search.support / 2:
        return None
    claim = mapping.claim(feature, label)
    ours, theirs = quote(feature.name), quote(label.name)
    if one_to_one:
        kind = "a copy" if claim.values == claim.outcomes else "a recoding"
        sentence = f"{ours} is {kind} of {theirs}: the one gives the other"
    else:
        sentence = f"{ours} is a finer-grained {theirs}: its value gives the label"
    return Rule(
        claim,
        sentence,
        baseline=search.support / label.rows,
        support=support,
        never_honest=one_to_one,
        may_be_honest=len(mapping.codes) > max(MOST_CLASSES, _MOST_VALUES_A_LABEL * label.distinct),
        allowed_mistakes=allowed,
    )


def partial_recoding(search: Search, feature: Variable) -> Rule | None:
    """One value for each class, and one more, such as null or `pending`, that says nothing."""
    label = search.label
    if not search.has_classes or feature.distinct + bool(feature.nulls) != label.distinct + 1:
        return None
    whole = _mapping(feature, label)
    most_mixed = int((feature.counts[whole.codes] - whole.rows).argmax())
    mapping = _Mapping(*(np.delete(cells, most_mixed) for cells in whole))
    rows = int(mapping.rows.sum())
    if not mapping.is_one_to_one(label) or rows < _LEAST_SHARE * label.rows:
        return None
    odd = int(whole.codes[most_mixed])
    state = "filled"
    if odd < feature.distinct:
        state = f"not {search.spelt(feature, odd) or 'one odd value'}"
    sentence = (
        f"Where it is {state}, {quote(feature.name)} is a recoding of {quote(label.name)}: the "
        "one gives the other"
    )
    support = rows - int(mapping.rows.max())
    # The two ends of an honest scale of three steps can be pure too.
    return Rule(mapping.claim(feature, label), sentence, support / rows, support, warning_only=True)
