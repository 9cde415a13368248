"""A label of two classes that says which of two columns is greater."""

import numpy as np

from schemaops.checks.leakage.claims import Exceeds
from schemaops.checks.leakage.search import Search, extent
from schemaops.core.text import quote

# The rows of each class that every pair of columns is tried on, and how many may disagree.
_TRIED, _STRAYS = 20, 1
# The rule's mistakes, as a share of the rows of either class.
_NEAR = 0.03
_CERTAIN_ROWS = 100
# A column that parts the classes by itself is greater than anything that lies between them.
_PARTS_ALONE = 0.8
# The pairs grow as the square of the columns, so of a wider table only the strongest are tried.
_MOST_COLUMNS = 1000


async def find_comparison(search: Search) -> None:
    label, scores = search.label, search.scores
    features = [
        feature
        for name, feature in search.features.items()
        if not feature.is_text and feature.distinct > 2 and scores[name] < _PARTS_ALONE
    ]
    if label.distinct != 2 or search.support < _TRIED or len(features) < 2:
        return
    if len(features) > _MOST_COLUMNS:
        features = sorted(features, key=lambda feature: -scores[feature.name])[:_MOST_COLUMNS]
    rows = np.concatenate([np.flatnonzero(label.codes == code)[:_TRIED] for code in (0, 1)])
    table = np.column_stack([feature.numbers[rows] for feature in features])
    # For each pair, the rows in which the first is greater just if the label is the second class.
    agreed = np.zeros((len(features), len(features)), np.int8)
    for row, code in zip(table, label.codes[rows], strict=True):
        agreed += (row[:, None] > row) == bool(code)
    for outcome, right in enumerate((len(rows) - agreed, agreed)):
        if right.max() < len(rows) - _STRAYS:
            continue
        greater, less = (features[place] for place in divmod(int(right.argmax()), len(features)))
        names = (greater.name, less.name)
        counts = await search.count(Exceeds(label.name, names, label.value(outcome)))
        if max(1 - counts.share, counts.other_share) > _NEAR:
            continue
        total = counts.rows + counts.other_rows
        holds = counts.holds + counts.other_rows - counts.other_holds
        certain = holds == total and min(counts.rows, counts.other_rows) >= _CERTAIN_ROWS
        message = (
            f"Whether {quote(greater.name)} is greater than {quote(less.name)} gives "
            f"{quote(label.name)} in {extent(counts._replace(rows=total, holds=holds))}."
        )
        search.report("error" if certain else "warning", names, message, holds / total)
        return
