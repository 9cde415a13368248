"""Recognise entity identifiers, such as user ids, for which new values are expected."""

import numpy as np
import pyarrow.compute as pc

from schemaops.engine.stats.ranks import Ranked
from schemaops.engine.stats.summary import Summary
from schemaops.engine.table import Table
from schemaops.schema.column import Column
from schemaops.schema.dataset import Schema
from schemaops.tools.infer import names as hints

_MIN_VALUES = 50
_LATER_ROWS, _MAX_CANDIDATES = 2000, 20


def guess_by_name(name: str, column: Column, summary: Summary) -> None:
    if column.role != "feature":
        return
    column.advances |= hints.is_calendar_name(name)
    _, counts, error = summary.frequent
    has_many = len(counts) >= _MIN_VALUES or error > 0
    if column.type not in ("integer", "string") or column.enum is not None or not has_many:
        return
    if column.type == "integer" and counts.max(initial=1) == 1 and hints.is_counter_name(name):
        column.advances = True
    elif hints.is_id_name(name) or hints.is_entity_name(name):
        column.open_ended = True


async def mark_clusters(schema: Schema, ranked: dict[str, Ranked], later: Table) -> None:
    """Set `open_ended` on group ids: columns that determine another and are new in `later`."""
    candidates = [
        name
        for name, own in ranked.items()
        if schema.columns[name].role == "feature"
        and schema.columns[name].type in ("integer", "string")
        and _MIN_VALUES <= own.distinct <= len(own.codes) / 2
    ]
    for name in candidates[:_MAX_CANDIDATES]:
        key, others = ranked[name], (own for other, own in ranked.items() if other != name)
        if any(_is_constant_within(key, other) for other in others):
            theirs = (await later.sample([name], _LATER_ROWS)).table.column(0).drop_null()
            if 2 * (pc.sum(pc.is_in(theirs, key.levels)).as_py() or 0) < len(theirs):
                column = schema.columns[name]
                column.enum, column.tolerance, column.open_ended = None, 0, True


def _is_constant_within(key: Ranked, other: Ranked) -> bool:
    # A column that is nearly constant anyway shows nothing.
    if other.counts.max() > 0.9 * len(other.codes):
        return False
    value_of_key = np.zeros(key.distinct + 1, np.int32)
    value_of_key[key.codes] = other.codes
    return bool((value_of_key[key.codes] == other.codes).all())
