"""The data diff: which rows and columns of each snapshot differ from its version at the base."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from schemaops.checks.context import Dataset, Snapshot, Tasks
from schemaops.checks.distributions import draw
from schemaops.checks.history.changes import UNREADABLE, compared_columns, scan_versions
from schemaops.core.errors import SchemaopsError
from schemaops.core.privacy import Disclosure, private_names, to_cell
from schemaops.data.readers.block import Block
from schemaops.data.readers.formats import may_lack_header
from schemaops.engine.keys import HashKeys, repeated
from schemaops.engine.measures import Fetch
from schemaops.engine.row_diff import (
    RowMatch,
    changed_cells,
    differing_columns,
    match_rows,
    pair_by_key,
)
from schemaops.engine.stats.arrays import Integers
from schemaops.engine.stats.contrast import Contrast
from schemaops.engine.tasks import both, gather
from schemaops.findings import EARLIER, Cell, CellChange, ColumnDiff, DataDiff, Distribution
from schemaops.git.cache import Cache, Inputs
from schemaops.git.trees import Tree

MAX_EXAMPLES = 3
# Examples are chosen from this many of a column's first changed rows.
_MAX_CANDIDATES = 20
_MAX_EXAMPLE_LENGTH = 200
# Only this many columns, the most changed, get examples or a distribution.
_MAX_DETAILED_COLUMNS = 12


def tasks(dataset: Dataset, base_tree: Tree) -> Tasks:
    if not (base := dataset.earlier):
        # The schema may be new while its data files already existed at the base.
        base = Dataset(dataset.file, dataset.engine, Inputs(base_tree, Cache(None), date.min))
        base.add_existing(dataset.snapshots)
    for name, snapshot in dataset.snapshots.items():
        earlier = base.snapshots.get(name)
        if earlier and snapshot.differs_from(earlier):
            yield _compare(_Versions(dataset, earlier, snapshot))
        elif not earlier and snapshot.in_git and not _has_any_file(base_tree, snapshot):
            yield _count(dataset, snapshot, is_new=True)
    for name, snapshot in base.snapshots.items():
        if name not in dataset.snapshots and not _has_any_file(dataset.inputs, snapshot):
            yield _count(dataset, snapshot, is_new=False)


def _has_any_file(tree: Tree | Inputs, snapshot: Snapshot) -> bool:
    source = snapshot.table.source
    return not source or any(tree.is_file(file.path) for file in source.files)


async def _count(dataset: Dataset, snapshot: Snapshot, is_new: bool) -> None:
    """Record the row count of a snapshot that was added or deleted."""
    try:
        rows = (await snapshot.table.layout()).rows
    except SchemaopsError:
        if is_new:
            raise
        return
    diff = DataDiff(dataset=dataset.name, snapshot=snapshot.name, changed=0)
    if is_new:
        diff.rows_after, diff.added, diff.removed = rows, rows, 0
    else:
        diff.rows_before, diff.added, diff.removed = rows, 0, rows
    _record(dataset, snapshot, diff)


class _Versions(NamedTuple):
    dataset: Dataset
    earlier: Snapshot
    later: Snapshot

    def disclosure(self, name: str) -> Disclosure:
        """Return which values of a column may be shown: none if undeclared or once sensitive."""
        dataset, base = self.dataset, self.dataset.earlier
        disclosure = dataset.disclosure(name, self.earlier, self.later)
        then = base.base_file.schema.columns.get(name) if base and base.base_file else None
        is_hidden = name not in dataset.schema.columns or bool(then and then.holds_sensitive)
        return disclosure._replace(sensitive=True) if is_hidden else disclosure

    def shown_names(self, snapshot: Snapshot, present: Sequence[str]) -> list[str]:
        """Return the snapshot's column names, except those that may be private values."""
        base, declared = self.dataset.earlier, self.dataset.schema.columns
        if snapshot is self.earlier and base and base.base_file:
            declared = base.base_file.schema.columns | declared
        source = snapshot.table.source
        may_be_row = not source or any(may_lack_header(file.path) for file in source.files)
        private = private_names(present, declared, snapshot.in_git, may_be_row)
        return [name for name in present if name not in private]


async def _compare(versions: _Versions) -> None:
    dataset, earlier, later = versions
    try:
        was, now = await scan_versions(dataset.schema, earlier.table, later.table)
    except SchemaopsError:
        await later.table.layout()
        return dataset.skipped(UNREADABLE, later.name, "history")
    old_names = versions.shown_names(earlier, list(was.columns))
    new_names = versions.shown_names(later, list(now.columns))
    diff = DataDiff(
        dataset=dataset.name, snapshot=later.name, rows_before=was.rows, rows_after=now.rows
    )
    # An empty file of JSON Lines has no columns to compare.
    if was.columns and now.columns:
        diff.columns_added = [name for name in new_names if name not in was.columns]
        diff.columns_removed = [name for name in old_names if name not in now.columns]
    old, new, compared = was.columns, now.columns, compared_columns(dataset.schema, was, now)
    declared = [name for name in compared if name in new]
    if earlier.table.has_rows and later.table.has_rows:
        diff.added, diff.removed, diff.changed = now.rows, was.rows, 0
        # Undeclared and deprecated columns count too.
        others = sorted(old.keys() & new.keys() - {*compared})
        if declared or others:
            match = await match_rows(earlier.table, later.table, compared + others)
            diff.key = await _key(versions, declared)
            shown = {*new_names} - {*diff.key}
            await _compare_rows(versions, match, [n for n in declared + others if n in shown], diff)
    await _add_dates(versions, declared, diff)
    if diff.added != 0 or diff.removed or diff.changed:
        await _draw_moved(versions, declared)
    return _record(dataset, later, diff)


async def _compare_rows(
    versions: _Versions, match: RowMatch, named: list[str], diff: DataDiff
) -> None:
    earlier, later = versions.earlier.table, versions.later.table
    old, new = match.old.positions[match.removed], match.new.positions[match.added]
    diff.removed, diff.added = len(old), len(new)
    if not len(old) or not len(new):
        return
    if not diff.key:
        if named and len(old) == len(new):
            # Without a key, rows cannot be paired, but the changed columns can still be found.
            edited = await differing_columns(earlier, later, (old, new), named)
            diff.columns = [ColumnDiff(name=name) for name in edited if len(edited) < len(named)]
        return
    old, new = await pair_by_key(earlier, later, diff.key, among=match)
    diff.changed = len(new)
    diff.removed, diff.added = diff.removed - len(new), diff.added - len(new)
    if not len(new):
        return
    order = np.argsort(new)
    old, new, candidates = old[order], new[order], {}
    async for name, rows in changed_cells(earlier, later, (old, new), named, diff.key):
        diff.columns.append(ColumnDiff(name=name, changed=len(rows)))
        candidates[name] = old[rows[:_MAX_CANDIDATES]], new[rows[:_MAX_CANDIDATES]]
    diff.columns.sort(key=lambda column: -(column.changed or 0))
    detailed = diff.columns[:_MAX_DETAILED_COLUMNS]
    await gather(*(_add_examples(versions, diff.key, c, *candidates[c.name]) for c in detailed))


async def _key(versions: _Versions, columns: Sequence[str]) -> list[str]:
    """Return the columns that identify a row: the ids, plus the time column if ids repeat."""
    schema, tables = versions.dataset.schema, (versions.earlier.table, versions.later.table)
    ids, time = schema.with_role("id"), schema.with_role("time")
    if not ids or not {*ids} <= {*columns}:
        return []
    if time and {*time} <= {*columns}:
        keys = await gather(*(table.measure(HashKeys(tuple(ids), False)) for table in tables))
        if any(len(repeated(side.sorted_hashes())) for side in keys):
            return [*ids, *time]
    return ids


class _FetchIsTypeError(Fetch, frozen=True):
    def cells(self, block: Block, name: str) -> pa.Array:
        errors = block.cells(name).type_errors
        return (pa.nulls(block.rows) if errors is None else errors).is_valid()


async def _add_examples(
    versions: _Versions, key: list[str], column: ColumnDiff, old: Integers, new: Integers
) -> None:
    earlier, later, name = versions.earlier.table, versions.later.table, column.name
    (column.location,) = later.locate(new[:1].tolist())
    disclosure = versions.disclosure(name)
    if disclosure.sensitive:
        return
    fetched, summaries = await both(
        gather(
            earlier.rows(old, [name]),
            later.rows(new, [name]),
            # A cell with a type error is read as null, so it would be a misleading example.
            earlier.rows(old, [name], _FetchIsTypeError),
            later.rows(new, [name], _FetchIsTypeError),
            later.rows(new, key),
        ),
        gather(earlier.summary(name), later.summary(name)),
    )
    *cells, keys = (rows.table for rows in fetched)
    counts = [summary.frequent.as_dict() for summary in summaries]

    def may_show(value: object) -> bool:
        if isinstance(value, list | dict) or len(str(value)) > _MAX_EXAMPLE_LENGTH:
            return False
        return disclosure.allows(value, max(side.get(value, 1) for side in counts))

    rows = zip(new.tolist(), keys.to_pylist(), *(t[name].to_pylist() for t in cells), strict=True)
    for position, ids, before, after, *is_type_error in rows:
        if any(is_type_error) or not may_show(before) or not may_show(after):
            continue
        if any((to_cell(before), to_cell(after)) == (e.before, e.after) for e in column.examples):
            continue
        shows_ids = all(versions.disclosure(of).allows(value, 1) for of, value in ids.items())
        example = CellChange(
            location=later.locate([position])[0],
            key=[to_cell(value) for value in ids.values() if shows_ids],
            before=to_cell(before),
            after=to_cell(after),
        )
        column.examples.append(example)
        if len(column.examples) == MAX_EXAMPLES:
            break


async def _add_dates(versions: _Versions, columns: Sequence[str], diff: DataDiff) -> None:
    """Record each version's date range, from the `time` column or the only date column."""
    schema = versions.dataset.schema
    dated = [name for name in columns if schema.columns[name].type in ("date", "timestamp")]
    times = [name for name in schema.with_role("time") if name in columns] or dated
    if len(times) != 1:
        return
    name, disclosure = times[0], versions.disclosure(times[0])

    async def span(snapshot: Snapshot) -> tuple[Cell, Cell] | None:
        summary = await snapshot.table.summary(name)
        ends = summary.minimum, summary.maximum
        is_shown = all(end is not None and disclosure.allows(end, 1) for end in ends)
        return (to_cell(ends[0]), to_cell(ends[1])) if is_shown else None

    diff.time_column = name
    diff.dates_before, diff.dates_after = await gather(span(versions.earlier), span(versions.later))


async def _draw_moved(versions: _Versions, columns: Sequence[str]) -> None:
    dataset, earlier, later = versions
    drawn: list[Distribution] = []
    for name in columns:
        column = dataset.schema.columns[name]
        # These move with every new row.
        if column.role in ("id", "time") or column.advances:
            continue
        before, after = await gather(earlier.table.summary(name), later.table.summary(name))
        if before.rows and after.rows:
            contrast = Contrast(before, after)
            drawn += draw(
                dataset.name, later.name, EARLIER, name, contrast, versions.disclosure(name)
            )
    moved = [each for each in drawn if each.has_moved or each.has_other_bins]
    moved.sort(key=lambda each: -each.moved_share)
    dataset.result.distributions += moved[:_MAX_DETAILED_COLUMNS]


def _record(dataset: Dataset, snapshot: Snapshot, diff: DataDiff) -> None:
    dataset.result.diffs.append(diff)
    if diff.rows_after is not None:
        dataset.result.datasets[0].rows[snapshot.name] = diff.rows_after
    counts = {"added": diff.added, "removed": diff.removed, "changed": diff.changed}
    for kind, rows in counts.items():
        if rows is not None:
            dataset.measured(f"rows-{kind}", rows, snapshot)
    for column in diff.columns:
        if column.changed:
            dataset.measured("rows-changed", column.changed, snapshot, [column.name])
