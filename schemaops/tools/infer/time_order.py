"""Detect whether rows are in time order, and which columns are expected to change over time."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from schemaops.core.errors import SchemaopsError, UnanswerableError
from schemaops.engine.stats.arrays import Integers, crossed_ranks, to_floats
from schemaops.engine.stats.ranks import Ranked
from schemaops.engine.table import Table
from schemaops.schema.column import NUMERIC, SCALAR, Column
from schemaops.schema.dataset import Schema
from schemaops.schema.split import Split
from schemaops.tools.infer import names as hints
from schemaops.tools.infer.entities import guess_by_name, mark_clusters

_MAX_ROWS, _MAX_CELLS, _MIN_ROWS = 20_000, 2_000_000, 30
_MAX_MISSED = 0.05
# This share of rows may stand out of order, such as a postponed match.
_STRAY_SHARE = 0.02
# A value that lasts for a while has this many rows, in this few separate stretches.
_MIN_STRETCH_ROWS, _MAX_STRETCHES = 20, 4
# A limit holds for the next period if at least this share of the past ones reached it.
_PERIODS, _MIN_REACHED = 8, 0.75


async def recognise_changes(schema: Schema, training: Table, later: Table | None) -> None:
    """Write `ordered_by`, `advances` and `open_ended`, and drop the limits that time will break.

    `later` is looked at only to see whether it follows `training`, so its faults stay faults.
    """
    names = [
        name
        for name in schema.with_role("feature", "metadata", "time", "id")
        if schema.columns[name].type in SCALAR
    ]
    for name, asked in [(name, training.summary(name)) for name in names]:
        guess_by_name(name, schema.columns[name], summary := await asked)
        # Rows that are numbered and then split look like a time series, even if shuffled first.
        ends, rows = (summary.minimum, summary.maximum), summary.rows
        is_numbered = hints.is_counter_name(name) and ends in ((1, rows), (0, rows - 1))
        if is_numbered and name not in schema.time_order:
            names.remove(name)
    # A test file that cannot be read is for `check` to report.
    with suppress(SchemaopsError, UnanswerableError):
        size = min(_MAX_ROWS, max(1000, _MAX_CELLS // max(len(names), 1)))
        sample = await training.sample(names, size) if names else None
        if not sample or len(sample.positions) < _MIN_ROWS:
            return
        table = sample.table.take(np.argsort(sample.positions))
        ranked = {name: Ranked(table.column(name)) for name in names}
        if order := await _time_order(schema, table, ranked, later):
            if not schema.with_role("time"):
                schema.ordered_by = order
            elif later:
                schema.split = schema.split or Split(by="time")
            await _allow_for_time(schema, training, ranked, order)
        elif later:
            await mark_clusters(schema, ranked, later)


async def _time_order(
    schema: Schema, table: pa.Table, ranked: dict[str, Ranked], later: Table | None
) -> list[str]:
    orders = [schema.time_order] if schema.time_order else _orders(schema, ranked, bool(later))
    for order in orders:
        if not later or _follows(table.select(order), (await later.sample(order, _MAX_ROWS)).table):
            return order
    return []


async def _allow_for_time(
    schema: Schema, training: Table, ranked: dict[str, Ranked], order: list[str]
) -> None:
    rows = np.lexsort([ranked[name].codes for name in reversed(order)])
    columns = {n: schema.columns[n] for n in schema.with_role("feature", "metadata") if n in ranked}
    has_gaps = any(column.nullable and column.type in NUMERIC for column in columns.values())
    for name, column in columns.items():
        _loosen(name, column, ranked[name], rows, name in order)
        is_serial = column.advances and column.type == "integer"
        is_period = order == [name] and _names_periods(column, ranked[name])
        if (is_serial or is_period) and ranked[name].counts.max() == 1:
            column.unique = not (await training.repeats([name])).rows
        # A feed that has missed some readings will miss others.
        if has_gaps and column.type in NUMERIC and not (column.nullable or column.advances):
            column.max_null_share = _MAX_MISSED


def _orders(schema: Schema, ranked: dict[str, Ranked], has_later: bool) -> Iterator[list[str]]:
    """Yield lists of columns that may sort the rows by time, the likeliest first."""
    names = sorted((n for n in ranked if ranked[n].distinct), key=lambda n: ranked[n].distinct)
    dates = [name for name in names if schema.columns[name].type in ("date", "timestamp")]
    # If the next snapshot goes on from a date, the file need not be sorted by it.
    yield from ([name] for name in dates if has_later or _ascends(ranked[name].codes))
    order: list[str] = []
    key = np.zeros(len(next(iter(ranked.values())).codes), np.int64)
    # A coarse calendar field is refined by the next, as a year by its months.
    for name in filter(hints.is_calendar_name, names):
        steps = np.diff(ranked[name].codes)[np.diff(key) == 0]
        finer = crossed_ranks(key, ranked[name].codes)
        is_sorted = (_ascends(finer) or not finer.max()) and (steps < 0).sum() <= (
            steps > 0
        ).sum() / 10
        if key.max() < _PERIODS and is_sorted:
            order, key = [*order, name], finer
    if key.max() >= _PERIODS:
        yield order
    # Any table may be sorted by a count or a code. It is time only if the next snapshot goes on.
    for name in sorted(names, key=lambda n: ranked[n].distinct < _PERIODS) if has_later else ():
        if _may_count_periods(ranked[name]) and _ascends(ranked[name].codes):
            yield [name]
    if key.max():
        yield order


def _may_count_periods(ranked: Ranked) -> bool:
    """Whether the values are evenly spaced numbers, times since 1970, or text such as `2024Q1`."""
    levels = ranked.levels
    if len(levels) < 3 or pa.types.is_boolean(levels.type):
        return False
    if pa.types.is_string(levels.type):
        return bool(pc.all(pc.match_substring_regex(levels, r"\d")).as_py())
    numbers = to_floats(levels)
    steps = np.diff(numbers)
    return bool(numbers[0] > 1e8 or np.mean(steps < 3 * np.median(steps)) > 0.9)


def _names_periods(column: Column, ranked: Ranked) -> bool:
    """Whether the values are text such as `2024-01`, or dates more regular than events."""
    if column.type == "string":
        return not pc.match_substring_regex(ranked.levels, r"^\d{4}\D{1,2}\d\d?$").false_count
    steps = np.diff(to_floats(ranked.levels) if column.type == "date" else [0])
    return bool(len(steps) and np.median(steps) < 1.5 * np.quantile(steps, 0.1))


def _ascends(codes: NDArray[np.integer]) -> bool:
    """Whether the values are approximately sorted in ascending order."""
    places = np.argsort(codes, kind="stable")
    far = np.abs(places - np.arange(len(codes))) > len(codes) / _PERIODS / 2
    return bool(far.mean() <= _STRAY_SHARE and np.ptp(codes))


def _follows(ours: pa.Table, theirs: pa.Table) -> bool:
    """Whether `theirs` comes after `ours` in time, allowing a few overlapping rows."""
    both = pa.concat_tables([ours, theirs.drop_null()], promote_options="permissive")
    key = np.zeros(len(both), np.int64)
    for column in both.columns:
        key = crossed_ranks(key, Ranked(column).codes)
    before, after = key[: len(ours)][ours.column(0).is_valid().to_numpy()], key[len(ours) :]
    if not len(before) or not len(after):
        return False
    is_after = np.quantile(after, _STRAY_SHARE) >= np.quantile(before, 1 - _STRAY_SHARE)
    return bool(is_after and after.mean() > before.mean())


def _loosen(name: str, column: Column, ranked: Ranked, rows: Integers, orders: bool) -> None:
    """Relax the column's constraints that later data would break. `rows` gives the time order."""
    codes = ranked.codes[rows]
    codes = codes[codes < ranked.distinct]
    if len(codes) < _MIN_ROWS:
        return
    periods, is_integer = np.array_split(codes, _PERIODS), column.type == "integer"
    is_code = is_integer or column.type in ("string", "boolean") or hints.is_release_name(name)
    is_serial = is_integer and _may_count_periods(ranked) and _ascends(codes)
    if orders or is_serial or (is_code and _comes_in_stretches(codes)):
        column.advances = column.type not in ("date", "timestamp")
    if column.type == "string":
        # The share of each later period's rows whose value no earlier period has.
        later = range(_PERIODS // 2, _PERIODS)
        new = max(1 - np.isin(periods[n], np.concatenate(periods[:n])).mean() for n in later)
        if column.enum and (column.advances or new > column.tolerance):
            column.enum, column.tolerance, column.open_ended = None, 0, not column.advances
    elif column.type in NUMERIC:
        highest = to_floats(ranked.levels)[[period.max() for period in periods]]
        reached = highest >= highest.max() * (1 if is_integer else _MIN_REACHED)
        if reached.mean() < _MIN_REACHED or (column.advances and ranked.distinct == 1):
            column.minimum = min(column.enum) if column.enum else column.minimum
            column.enum = column.maximum = None
        if column.advances and column.minimum is not None:
            # The sine of a month turns negative; its number does not.
            column.minimum = min(column.minimum, 0) if is_integer else None


def _comes_in_stretches(codes: NDArray[np.integer]) -> bool:
    """Whether values occur in long consecutive runs, like a season or a release number."""
    counts = np.bincount(codes)
    # A rare flag also changes seldom, but goes back at once.
    if (counts >= _MIN_STRETCH_ROWS).sum() < 2:
        return False
    changes = np.count_nonzero(np.diff(codes))
    return bool(changes <= min(_MAX_STRETCHES * len(counts), len(codes) / _MIN_STRETCH_ROWS))
