"""Identifiers, and the order of the rows, that predict the label."""

import numpy as np
import pyarrow as pa

from schemaops.checks.leakage.search import Search
from schemaops.checks.leakage.variables import MOST_CLASSES, Variable, correlation
from schemaops.core.text import listing, percent, quote

# The share of the label that must be explained: less where the model is given the column.
_AS_FEATURE, _OTHERWISE = 0.15, 0.5
# Rows in order of time follow every trend in the label, so only this much is of note there.
_SORTED = 0.9
# Rows of evidence: the fewest for a word on order, and those whose share luck may explain.
_LEAST_SUPPORT, _LUCKY_ROWS = 10, 5
# An identifier is filled this often. A column that is not says more by that than by its values.
_FILLED = 0.9
# Text names entities if its values have fewer rows than this, and none has this share, as a
# default would.
_ROWS_AN_ENTITY, _DEFAULT_SHARE = 10, 0.2
# The rank correlation from which an id shows the order of the rows.
_IN_STEP = 0.9


def _is_identifier(search: Search, feature: Variable, total_rows: int) -> bool:
    filled = feature.rows - feature.nulls
    is_whole = pa.types.is_integer(feature.values.type)
    if filled < _FILLED * feature.rows or not (is_whole or feature.is_text):
        return False
    classes = search.label.distinct if search.has_classes else 0
    has_many_values = feature.distinct > max(MOST_CLASSES, 2 * classes)
    if feature.is_text:
        has_default = feature.counts.max() >= _DEFAULT_SHARE * filled
        return has_many_values and feature.distinct > filled / _ROWS_AN_ENTITY and not has_default
    if feature.distinct < filled:
        return False
    return bool(np.nanmax(feature.numbers) - np.nanmin(feature.numbers) < 2 * total_rows)


def _score(search: Search, variable: Variable, by_value: bool = False) -> float:
    """What ranges of the variable explain or, if that is much, its single values."""
    ranges = search.target.totals(variable.quantile_of_code()[variable.codes]).explained()
    values = search.target.totals(variable.codes).explained() if by_value else 0
    return max(ranges, values if values >= _OTHERWISE else 0)


async def check_order(search: Search) -> None:
    """Also takes identifiers out of the search, since they are no leaking features."""
    table, schema = search.snapshot.table, search.dataset.schema
    total_rows = (await table.layout()).rows
    undeclared = [f for f in search.features.values() if _is_identifier(search, f, total_rows)]
    for feature in undeclared:
        del search.features[feature.name]
    declared = []
    if ids := schema.with_role("id"):
        rows = await table.rows(search.places, ids)
        declared = [Variable(name, rows.table[name]) for name in ids]
    # An entity that recurs keeps its label; `group-overlap` is about declared ones.
    scores = {variable: _score(search, variable, by_value=True) for variable in undeclared}
    scores |= {variable: _score(search, variable) for variable in [search.position, *declared]}
    luck = _LUCKY_ROWS / search.support
    features = [variable for variable in undeclared if scores[variable] >= _AS_FEATURE + luck]
    telling = features + [each for each in declared if scores[each] >= _OTHERWISE + luck]
    limit = _SORTED if schema.with_role("time") else min(_OTHERWISE + luck, _SORTED)
    in_order = scores[search.position] >= limit and search.support >= _LEAST_SUPPORT
    if telling or in_order:
        _report(search, scores, telling, features, in_order)


def _report(
    search: Search,
    scores: dict[Variable, float],
    telling: list[Variable],
    features: list[Variable],
    in_order: bool,
) -> None:
    """`telling` are the identifiers that predict the label, and `features` the undeclared ones."""
    names, label = [variable.name for variable in telling], quote(search.label.name)
    position = search.position
    best = max(scores[variable] for variable in telling or [position])
    evidence = f"explains {percent(best)} of the variation in {label} on held-out rows"
    if not telling:
        message = f"The rows are in an order that {evidence}."
    elif in_order and all(abs(correlation(v.ranks, position.ranks)) > _IN_STEP for v in telling):
        message = f"The order of the rows, which shows in {listing(names)}, {evidence}."
    else:
        message = f"The identifier {quote(max(telling, key=scores.__getitem__).name)} {evidence}."
    advice = "Shuffle the rows before splitting or batching them."
    if features:
        advice = (
            f"Give {listing([v.name for v in features])} `role: id`, or `role: group` if it names "
            "an entity with several rows, and do not train on it."
        )
    elif telling:
        advice = "Keep it from the model, and split by a hash of it and not by its range."
    search.dataset.report(
        "order-leak",
        "warning",
        message,
        snapshot=search.snapshot,
        columns=[*names, search.label.name],
        size=round(best, 2),
        hint=advice,
    )
