"""Measure how one version of a snapshot differs from another: in all rows, and in the new ones."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
from msgspec import Struct

from schemaops.checks.history.contents import Contents, SummariseContents, with_contents
from schemaops.checks.history.estimates import MIN_VALUES, Estimate, Values, summarise
from schemaops.checks.history.statistics import column_statistics, few_row_shares
from schemaops.engine.keys import HashKeys
from schemaops.engine.layout import Layout
from schemaops.engine.row_diff import HashRows, RowMatch, match_rows, pair_by_key
from schemaops.engine.stats.amounts import amounts_in
from schemaops.engine.stats.arrays import Floats, Integers, Mask, group_codes, to_floats
from schemaops.engine.stats.summary import Summary
from schemaops.engine.table import Table
from schemaops.engine.tasks import both, gather
from schemaops.findings import MAX_EXAMPLES
from schemaops.schema.dataset import Schema

# A sample of this size measures a share to within a percentage point.
SAMPLE_ROWS = 20_000
MAX_SAMPLE_CELLS = 2_000_000
UNREADABLE = "Its earlier version cannot be read, so the two were not compared."
Scope = Literal["all", "new"]
Columns = dict[str, Values]


class Change(Struct, frozen=True, array_like=True):
    """The change in one statistic between two versions. It holds no data, so it may be cached."""

    statistic: str
    column: str | None
    scope: Scope
    amount: float
    # False where sampling noise could explain it.
    is_significant: bool
    # For the message: the share or the number of rows afterwards.
    after: float = 0

    @property
    def key(self) -> tuple[str, str | None, Scope]:
        return self.statistic, self.column, self.scope


class Step(Struct, dict=True):
    """All the changes in statistics from one version of a snapshot to the next."""

    changes: list[Change]
    new_rows: int = 0
    # The positions of the first few new rows in the later version.
    positions: list[int] = []

    @property
    def is_empty(self) -> bool:
        """Whether nothing changed, apart from the order or format of the rows."""
        return not self.new_rows and not any(change.amount for change in self.changes)

    def find(self, like: Change) -> Change | None:
        """Return the change in the same statistic of the same column."""
        return self._by_key.get(like.key)

    @cached_property
    def _by_key(self) -> dict[object, Change]:
        return {change.key: change for change in self.changes}


async def scan_versions(schema: Schema, earlier: Table, later: Table) -> list[Layout]:
    """Return both versions' layouts, and queue their statistics so that each is scanned once."""
    for table in (earlier, later):
        queue_statistics(schema, table, earlier.has_rows and later.has_rows)
    return await gather(earlier.layout(), later.layout())


def queue_statistics(schema: Schema, table: Table, has_rows: bool) -> None:
    """Ask for all that a comparison needs of one version, without waiting for the answers."""
    names = [name for name, column in schema.columns.items() if not column.deprecated]
    for name in names:
        table.summary(name)
    if has_rows:
        table.measure(HashRows(tuple(names), nulls=True))
        if ids := schema.with_role("id"):
            table.measure(HashKeys(tuple(ids), nulls=False))
        for name in with_contents(schema, names):
            table.measure(SummariseContents(name))


def compared_columns(schema: Schema, was: Layout, now: Layout) -> list[str]:
    """Return the columns to match rows by: those present in both versions, or in neither."""
    old, new = was.columns, now.columns
    return [n for n, c in schema.columns.items() if (n in old) == (n in new) and not c.deprecated]


async def measure_step(schema: Schema, earlier: Table, later: Table) -> Step:
    was, now = await scan_versions(schema, earlier, later)
    # A column that only one version has is a change to the schema, which is judged elsewhere.
    compared, present = compared_columns(schema, was, now), now.columns
    names = [name for name in compared if name in present]
    step = Step([])
    if not was.rows or not now.rows or not names:
        return step
    has_rows = earlier.has_rows and later.has_rows
    before, after = await gather(*(summarise(schema, t, names, has_rows) for t in (earlier, later)))
    for name in names:
        step.changes += _compare(schema, name, "all", before[name], after[name], [])
    growth = math.log(now.rows / was.rows)
    if has_rows:
        match = await match_rows(earlier, later, compared)
        old, new = match.old, match.new
        step.changes += _repeats("all", new.repeats(), [old.repeats()])
        if not new.repeats().any():
            # Dropping repeats loses nothing.
            growth = max(growth, min(0, math.log(now.rows / (~old.repeats()).sum())))
        step.changes.append(_removal(match, growth, now.rows))
        await both(
            _add_new_rows(step, schema, (earlier, later), match, before),
            _add_edits(step, schema, (earlier, later), match, before),
        )
    step.changes += [
        Change("rows-lost", None, "all", -growth, True, now.rows),
        Change("rows-gained", None, "all", growth, True, now.rows),
    ]
    return step


def _removal(match: RowMatch, growth: float, rows: int) -> Change:
    """Measure a net loss of rows, or else the share of rows that were removed or edited."""
    is_loss = rows * math.expm1(-growth) >= MIN_VALUES
    amount = -growth if is_loss else float(match.removed.mean())
    return Change("rows-removed", None, "all", amount, is_loss, rows)


async def _add_new_rows(
    step: Step, schema: Schema, tables: tuple[Table, Table], match: RowMatch, before: Columns
) -> None:
    """Compare new and edited rows with the earlier version, its removed rows and its latest."""
    (earlier, later), (old, new, removed, added) = tables, match
    step.new_rows, step.positions = int(added.sum()), new.positions[added][:MAX_EXAMPLES].tolist()
    if not step.new_rows:
        return
    size = min(SAMPLE_ROWS, MAX_SAMPLE_CELLS // len(before))

    async def summarise_rows(table: Table, positions: Integers) -> Columns:
        sample = (await table.rows(positions, list(before))).table
        columns = {name: sample[name].combine_chunks() for name in before}
        return {
            name: Values(Summary.of(c), Contents.of(c) if before[name].lengths else None)
            for name, c in columns.items()
        }

    if step.new_rows < MIN_VALUES:
        few = await summarise_rows(later, new.positions[added])
        cells = step.new_rows * sum(whole.is_measurement for whole in before.values())
        for name, whole in before.items():
            for statistic, share in few_row_shares(schema.columns[name], whole, few[name], cells):
                step.changes.append(Change(statistic, name, "new", share, True, share))
        return
    # In a time-ordered file, the latest rows are at the end where the new ones were added.
    latest = np.zeros_like(removed)
    is_appended = np.flatnonzero(added).mean() >= (len(added) - 1) / 2
    latest[slice(-step.new_rows, None) if is_appended else slice(step.new_rows)] = True
    baselines = [rows for rows in (removed, latest) if rows.sum() >= MIN_VALUES]
    repeats = old.repeats()
    step.changes += _repeats(
        "new", new.repeats()[added], [repeats, *(repeats[rows] for rows in baselines)]
    )
    after, *others = await gather(
        summarise_rows(later, new.sample(added, size)),
        *(summarise_rows(earlier, old.sample(rows, size)) for rows in baselines),
    )
    for name, whole in before.items():
        step.changes += _compare(schema, name, "new", whole, after[name], [o[name] for o in others])


def _compare(
    schema: Schema,
    name: str,
    scope: Scope,
    earlier: Values,
    later: Values,
    others: Sequence[Values],
) -> Iterator[Change]:
    for statistic, estimate in column_statistics(schema.columns[name], earlier, later):
        baselines = list(map(estimate, [earlier, *others]))
        if statistic == "length" and scope == "new" and earlier.lengths:
            # Filling in empty or short cells makes them as long as many others already are.
            baselines.append(earlier.lengths.log_quantile(0.9))
        yield from _change(statistic, name, scope, estimate(later), baselines)


def _repeats(scope: Scope, later: Mask, baselines: Sequence[Mask]) -> Iterator[Change]:
    after, *before = (Estimate.of_share(int(m.sum()), len(m)) for m in (later, *baselines))
    return _change("repeats", None, scope, after, before)


def _change(
    statistic: str,
    column: str | None,
    scope: Scope,
    after: Estimate | None,
    baselines: Sequence[Estimate | None],
) -> Iterator[Change]:
    """Yield a statistic's change from its nearest baseline, or 0 if it lies between baselines."""
    values = [baseline.value for baseline in baselines if baseline]
    if after and values:
        nearest = min(max(after.value, min(values)), max(values))
        is_significant = not after.low <= nearest <= after.high
        is_size = statistic in ("median", "upper-decile", "length")
        amount = after.value - nearest
        yield Change(
            statistic, column, scope, amount, is_significant, 0 if is_size else abs(after.value)
        )


async def _add_edits(
    step: Step, schema: Schema, tables: tuple[Table, Table], match: RowMatch, before: Columns
) -> None:
    """Measure edits to rows that kept their id, which may leave the distributions unchanged."""
    key = schema.with_role("id")
    names = [name for name in before if name not in key]
    if not key or not names or not before.keys() >= set(key):
        return
    size = min(SAMPLE_ROWS, MAX_SAMPLE_CELLS // len(names))
    old, new = await pair_by_key(*tables, key, match)
    kept, edited = len(new) + int((~match.added).sum()), {}
    if kept < MIN_VALUES:
        return
    # The edited rows are sampled, at the rate that this many pairs of all kinds would give.
    pairs = min(kept, size)
    old, new = (positions[: round(len(new) * pairs / kept)] for positions in (old, new))
    rows = await gather(tables[1].rows(new, names), tables[0].rows(old, names))
    for name in names:
        sides = [side.table.select([name]) for side in rows]
        codes = group_codes(pa.concat_tables(sides, promote_options="permissive"))
        edited[name] = share = int(np.not_equal(*np.split(codes, 2)).sum()) / pairs
        step.changes.append(Change("edits", name, "all", share, True, share))
    for name in names:
        # A refresh edits many columns, so look for a constant offset only if one changed alone.
        moves_alone = sum(edited.values()) < 1.5 * edited[name]
        if before[name].is_measurement:
            cells = (side.table[name].combine_chunks() for side in rows)
            now, was = map(to_floats, map(amounts_in, cells) if before[name].has_amounts else cells)
            shift = _rows_shifted(now - was) / pairs if moves_alone else 0
            step.changes.append(Change("offset", name, "all", shift, True, abs(shift)))


def _rows_shifted(differences: Floats) -> float:
    """The number of rows that moved by the most common amount, with the sign of that amount."""
    moved = differences[np.isfinite(differences) & (differences != 0)].astype(np.float32)
    amounts, counts = np.unique(moved, return_counts=True)
    if not len(amounts):
        return 0
    return math.copysign(counts.max(), amounts[counts.argmax()])
