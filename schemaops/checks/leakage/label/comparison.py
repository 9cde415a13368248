"""Detect a binary label that is determined by which of two features is greater."""

from typing import Any

import numpy as np

from schemaops.checks.leakage.label.rule import Counts, Rule, index_in
from schemaops.checks.leakage.label.search import Leak, Search
from schemaops.core.text import quote
from schemaops.data.readers.block import Block
from schemaops.engine.stats.arrays import Mask, as_numbers

# Every pair of features is tried on this many rows of each class, of which one may disagree.
_TRIAL_ROWS = 20
# The number of pairs is quadratic, so of a wider table only the strongest features are tried.
_MAX_FEATURES = 1000
# A feature that separates the classes alone is skipped, as it would pass against any midpoint.
_MAX_SCORE = 0.8
# The rule's mistakes, as a share of the rows of either class.
_MAX_MISTAKES = 0.03
_MIN_ROWS_FOR_ERROR = 100


class Greater(Rule, frozen=True):
    """The rule that the first feature exceeds the second exactly where the label is `outcome`."""

    outcome: Any

    def evaluate(self, block: Block) -> tuple[Mask, Mask]:
        first, second = (as_numbers(block.column(name)) for name in self.features)
        return index_in(block, self.label, (self.outcome,)) == 0, first > second


async def find_comparison(search: Search) -> list[Leak]:
    label, scores = search.label, search.scores
    numeric = [f for f in search.features.values() if not f.is_text and f.distinct > 2]
    features = [feature for feature in numeric if scores[feature.name] < _MAX_SCORE]
    if label.distinct != 2 or search.support < _TRIAL_ROWS or len(features) < 2:
        return []
    features = sorted(features, key=lambda feature: -scores[feature.name])[:_MAX_FEATURES]
    rows = np.concatenate([np.flatnonzero(label.codes == code)[:_TRIAL_ROWS] for code in (0, 1)])
    table = np.column_stack([feature.numbers[rows] for feature in features])
    # For each pair, the rows that the rule "greater means the second class" gets wrong.
    wrong = np.zeros((len(features), len(features)), np.int8)
    for row, code in zip(table, label.codes[rows], strict=True):
        wrong += (row[:, None] > row) != bool(code)
    for outcome, mistakes in enumerate((len(rows) - wrong, wrong)):
        if mistakes.min() > 1:
            continue
        names = tuple(
            features[index].name for index in divmod(int(mistakes.argmin()), len(features))
        )
        counts = await search.verify(Greater(label.name, names, label.value(outcome)))
        if max(1 - counts.share, counts.other_share) <= _MAX_MISTAKES:
            right = counts.holds + counts.other_rows - counts.other_holds
            overall = Counts(counts.rows + counts.other_rows, right, 0, 0)
            has_support = min(counts.rows, counts.other_rows) >= _MIN_ROWS_FOR_ERROR
            message = (
                f"Whether {quote(names[0])} is greater than {quote(names[1])} gives "
                f"{quote(label.name)} in {overall.describe()}."
            )
            return [
                Leak(
                    "comparison", names, message, overall.share, has_support and overall.share == 1
                )
            ]
    return []
