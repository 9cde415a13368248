"""Identifiers, and the order of the rows, that predict the label."""

import re

import numpy as np
import pyarrow as pa

from schemaops.checks.leakage.search import Search
from schemaops.checks.leakage.variables import Variable, correlation
from schemaops.text import listing, percent, quote

# The share of the label that must be explained: less where the model is given the column.
_AS_FEATURE, _OTHERWISE = 0.15, 0.5
_ID_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid|key|index|idx|row_?(?:names?|num(?:ber)?)?)$|^unnamed|^$)"
    r"|[a-z]I[dD]$"
)


def _is_identifier(search: Search, feature: Variable, total_rows: int) -> bool:
    filled = int(feature.filled.sum())
    whole = pa.types.is_integer(feature.values.type)
    # A column that is seldom filled says more by that than by its values.
    if filled < 0.9 * feature.rows or not (whole or feature.is_text):
        return False
    many = feature.distinct > max(20, 2 * search.label.distinct * search.has_classes)
    if many and _ID_NAME.search(feature.name):
        return True
    if feature.is_text:
        # Names of entities, each with a few rows. One that the label fills with a default is not.
        return many and feature.distinct > filled / 10 and feature.counts.max() < filled / 5
    span = np.nanmax(feature.numbers) - np.nanmin(feature.numbers)
    return bool(feature.distinct == filled and span < 2 * total_rows)


async def check_order(search: Search) -> None:
    """Also takes identifiers out of the search, since they are no leaking features."""
    table, schema = search.snapshot.table, search.dataset.schema
    total_rows = (await table.layout()).rows
    undeclared = [f for f in search.features.values() if _is_identifier(search, f, total_rows)]
    for feature in undeclared:
        del search.features[feature.name]
    declared = []
    if ids := schema.with_role("id"):
        rows = await table.rows(search.places.tolist(), ids)
        declared = [Variable(name, rows.table[name]) for name in ids]

    def score(variable: Variable) -> float:
        by_range = search.target.totals(variable.ordered_bins()).explained()
        # An entity that recurs keeps its label; `group-overlap` is about declared ones.
        by_value = search.target.totals(variable.codes).explained() if variable in undeclared else 0
        return max(by_range, by_value if by_value >= _OTHERWISE else 0)

    position = Variable("", pa.array(search.places))
    scores = {variable: score(variable) for variable in [position, *undeclared, *declared]}
    luck = 5 / search.support
    features = [v for v in undeclared if scores[v] >= _AS_FEATURE + luck]
    telling = features + [v for v in declared if scores[v] >= _OTHERWISE + luck]
    # Rows in order of time follow every trend in the label.
    limit = 0.9 if schema.with_role("time") else _OTHERWISE
    in_order = scores[position] >= min(limit + luck, 0.9) and search.support >= 10
    if not telling and not in_order:
        return
    names, label = [variable.name for variable in telling], quote(search.label.name)
    best = max(scores[variable] for variable in telling or [position])
    evidence = f"explains {percent(best)} of the variation in {label} on held-out rows"
    if not telling:
        message = f"The rows are in an order that {evidence}."
    elif in_order and all(abs(correlation(v.ranks, position.ranks)) > 0.9 for v in telling):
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
