"""Recognise a split by time, and spare the columns that the calendar moves."""

from contextlib import suppress

import numpy as np

from schemaops.checks.skew.nature import comes_in_stretches
from schemaops.checks.skew.rows import Rows
from schemaops.core.errors import SchemaopsError, UnanswerableError
from schemaops.engine.table import Table
from schemaops.engine.tasks import gather
from schemaops.schema.column import SCALAR, Column
from schemaops.schema.dataset import Schema
from schemaops.schema.split import Split
from schemaops.tools.infer import names as hints

_SAMPLED = 10_000
# This share of rows on either side may lie beyond the cut.
_STRAY_SHARE = 0.02
_MIN_KEY_VALUES = 50


async def recognise_keys(schema: Schema, table: Table) -> None:
    """Mark the features that are named as calendar fields, or as keys and have many values."""
    for name in schema.with_role("feature"):
        column = schema.columns[name]
        column.advances |= column.type in SCALAR and hints.is_calendar_name(name)
        if column.type not in ("integer", "string") or column.enum is not None:
            continue
        summary = await table.summary(name)
        _, counts, error = summary.frequent
        if len(counts) < _MIN_KEY_VALUES and not error:
            continue
        if column.type == "integer" and counts.max(initial=1) == 1 and hints.is_counter_name(name):
            column.advances = True
        elif hints.is_id_name(name) or hints.is_entity_name(name):
            column.open_ended = True


async def recognise_time(schema: Schema, training: Table, later: Table | None) -> list[str]:
    """If `later` follows training, say so in the schema. Return the columns that move with time."""
    times = schema.with_role("time")
    if not times or not later:
        return []
    # A test file that cannot be read is for `check` to report.
    with suppress(SchemaopsError, UnanswerableError):
        names = [
            n for n in schema.with_role("feature", "metadata") if schema.columns[n].type in SCALAR
        ]
        ours, theirs = await gather(
            training.sample([times[0], *names], _SAMPLED), later.sample(times[:1], _SAMPLED)
        )
        if _follows(Rows.of(ours.table.select(times[:1]), theirs.table), times[0]):
            schema.split = Split(by="time")
            in_order = ours.table.sort_by(times[0])
            moving = [
                n for n in names if hints.is_calendar_name(n) or comes_in_stretches(in_order, n)
            ]
            for name in moving:
                column = schema.columns[name]
                is_named = hints.is_calendar_name(name) or hints.is_release_name(name)
                column.advances = is_named or column.type != "number"
                _loosen(column)
            return moving
    return []


def _follows(rows: Rows, time: str) -> bool:
    """A few rows on the wrong side of the cut are leakage, and the split is still by time."""
    ranks = rows.ranks(time)
    before, after = (ranks[side & ~np.isnan(ranks)] for side in rows.sides)
    if not len(before) or not len(after):
        return False
    is_after = np.quantile(after, _STRAY_SHARE) >= np.quantile(before, 1 - _STRAY_SHARE)
    return bool(is_after and after.mean() > before.mean())


def _loosen(column: Column) -> None:
    """Drop the limits that later rows are bound to pass."""
    column.enum = column.maximum = column.pattern = column.min_length = column.max_length = None
    column.tolerance = 0
    # The sine of a month turns negative; its number does not.
    is_count = column.type == "integer" and column.minimum is not None and column.minimum >= 0
    column.minimum = 0 if is_count else None
