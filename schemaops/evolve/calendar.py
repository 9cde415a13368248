"""Recognise a split by time, and spare the columns that the calendar moves."""

from contextlib import suppress

import numpy as np

from schemaops.checks.skew.nature import comes_in_stretches, is_calendar_name
from schemaops.checks.skew.rows import Rows
from schemaops.engine.table import Table
from schemaops.engine.tasks import gather
from schemaops.errors import SchemaopsError, UnanswerableError
from schemaops.schema.column import SCALAR, Column
from schemaops.schema.dataset import Schema
from schemaops.schema.split import Split
from schemaops.stats.summary import Summary
from schemaops.text import words_of

_SAMPLED = 10_000
# This share of rows on either side may lie beyond the cut.
_STRAY_SHARE = 0.02
# A column that has been through all of its cycle has nothing new to bring.
_CYCLES = {
    "weekday": 7,
    "dow": 7,
    "dayofweek": 7,
    "month": 12,
    "mnth": 12,
    "season": 4,
    "quarter": 4,
}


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
            moving = [n for n in names if is_calendar_name(n) or comes_in_stretches(in_order, n)]
            for name in moving:
                _loosen(name, schema.columns[name], await training.summary(name))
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


def _loosen(name: str, column: Column, summary: Summary) -> None:
    """Drop the limits that later rows are bound to pass."""
    words, rows = words_of(name), summary.frequent.as_dict()
    cycles = [_CYCLES[word] for word in words if word in _CYCLES]
    is_flag = rows.keys() == {0, 1} and not words.isdisjoint({"is", "holiday", "weekend"})
    if is_flag or cycles == [len(rows)]:
        return
    column.enum = column.maximum = column.pattern = column.min_length = column.max_length = None
    column.tolerance = 0
    # The sine of a month turns negative; its number does not.
    is_count = column.type == "integer" and column.minimum is not None and column.minimum >= 0
    column.minimum = 0 if is_count else None
