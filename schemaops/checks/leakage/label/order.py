"""Detect labels that can be predicted from an identifier or from the row order."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.leakage.label.columns import (
    MAX_CLASSES,
    MIN_ROWS_PER_CLASS,
    SampledColumn,
    are_redundant,
)
from schemaops.checks.leakage.label.search import Search
from schemaops.core.text import listing, percent, quote

# The minimum score to report. It is lower if the column is a feature.
_MIN_SCORE, _MIN_SCORE_AS_FEATURE = 0.5, 0.15
# Rows in order of time follow every trend in the label, so there the score must be this high.
_MIN_SCORE_IN_TIME = 0.9
# Chance may explain the labels of this many rows.
_CHANCE_ROWS = 5
# No value of an identifier, nor null, has this share of the rows, as a default would.
_MAX_VALUE_SHARE = 0.2
# A code is one ASCII word with a digit, such as `P0042`. Any other string is text.
_CODE = r"^[!-~]*[0-9][!-~]*$"


def _is_text(column: SampledColumn) -> bool:
    if not pa.types.is_string(column.values.type):
        return False
    return bool(pc.match_substring_regex(column.levels, _CODE).true_count < column.distinct / 2)


def _has_few_rows_per_value(search: Search, feature: SampledColumn, total_rows: int) -> bool:
    """Whether a feature has high cardinality, like an identifier, a row number or free text."""
    is_string, is_integer = (
        f(feature.values.type) for f in (pa.types.is_string, pa.types.is_integer)
    )
    classes = search.label.distinct if search.label.is_categorical else 0
    if (
        not (is_string or is_integer)
        or feature.distinct <= max(MAX_CLASSES, 2 * classes)
        or feature.counts.max() >= _MAX_VALUE_SHARE * feature.rows
    ):
        return False
    is_declared, filled = (
        search.dataset.schema.columns[feature.name].open_ended,
        feature.rows - feature.nulls,
    )
    if is_string:
        return is_declared or feature.distinct * MIN_ROWS_PER_CLASS > filled
    span = np.nanmax(feature.numbers) - np.nanmin(feature.numbers)
    return is_declared or bool(feature.distinct == filled and span < 2 * total_rows)


async def check_order(search: Search) -> None:
    """Report identifiers or a row order that predict the label; drop identifiers from `search`."""
    table, schema, scorer = search.snapshot.table, search.dataset.schema, search.scorer
    total_rows, margin = (await table.layout()).rows, _CHANCE_ROWS / search.support
    scores: dict[SampledColumn, float] = {}
    for feature in list(search.features.values()):
        if not _has_few_rows_per_value(search, feature, total_rows):
            continue
        del search.features[feature.name]
        # An entity that recurs keeps its label. `group-overlap` covers declared ones.
        by_value = scorer.score(feature.codes.astype(np.int64))
        # The first words of a text may fairly predict the label, but the range of an id should not.
        by_range = 0 if _is_text(feature) else scorer.score(feature.quantiles())
        score = max(by_range, by_value if by_value >= _MIN_SCORE else 0)
        if score >= _MIN_SCORE_AS_FEATURE + margin:
            scores[feature] = score
    undeclared = list(scores)
    if ids := schema.with_role("id"):
        rows = await table.rows(search.positions, ids)
        for column in (SampledColumn(name, rows.table[name]) for name in ids):
            if (score := scorer.score(column.quantiles())) >= _MIN_SCORE + margin:
                scores[column] = score
    order_score = scorer.score(search.row_order.quantiles())
    limit = _MIN_SCORE_IN_TIME if schema.with_role("time") else _MIN_SCORE + margin
    is_sorted = order_score >= min(limit, _MIN_SCORE_IN_TIME) and search.support >= 2 * _CHANCE_ROWS
    if scores or is_sorted:
        _report(search, scores, undeclared, order_score if is_sorted else 0)


def _report(
    search: Search,
    scores: dict[SampledColumn, float],
    undeclared: list[SampledColumn],
    order_score: float,
) -> None:
    names, label = [column.name for column in scores], search.label.name
    best = max(scores.values(), default=order_score)
    evidence = f"explains {percent(best)} of the variation in {quote(label)} on held-out rows"
    if not scores:
        message = f"The rows are in an order that {evidence}."
    elif order_score and all(are_redundant(column, search.row_order) for column in scores):
        message = f"The order of the rows, which shows in {listing(names)}, {evidence}."
    else:
        column = max(scores, key=scores.__getitem__)
        kind = "recurring value of" if _is_text(column) else "identifier"
        message = f"The {kind} {quote(column.name)} {evidence}."
    hint = "Shuffle the rows before splitting or batching them."
    if identifiers := [column.name for column in undeclared if not _is_text(column)]:
        hint = (
            f"Give {listing(identifiers)} `role: id`, or `role: group` if it names an entity with "
            "several rows, and do not train on it."
        )
    elif undeclared:
        hint = "Keep all rows that share a value on one side of the split."
    elif scores:
        hint = "Keep it from the model, and split by a hash of it and not by its range."
    search.dataset.report(
        "order-leak",
        "warning",
        message,
        snapshot=search.snapshot,
        columns=[*names, label],
        size=round(best, 2),
        hint=hint,
    )
