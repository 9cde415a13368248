"""Read the few columns that metrics need, and join the labels that arrived late."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.model.roles import Roles
from schemaops.checks.slices import declared_columns
from schemaops.engine.measures import Measure, Rows
from schemaops.engine.table import Table
from schemaops.errors import SchemaopsError
from schemaops.readers.block import Block
from schemaops.schema.snapshot import SnapshotSpec
from schemaops.stats.arrays import group_codes, to_mask
from schemaops.text import counted, did_you_mean, quote


class Collect(Measure[list[tuple[int, pa.Table]]], frozen=True):
    """Whole columns, with each block's first place: exact ranks and quantiles need every row."""

    columns: tuple[str, ...]

    def reads(self) -> tuple[str, ...]:
        return self.columns

    def scan(self, block: Block) -> list[tuple[int, pa.Table]]:
        return [(block.first_place, pa.table({n: block.column(n) for n in self.columns}))]

    def merge(
        self, left: list[tuple[int, pa.Table]], right: list[tuple[int, pa.Table]]
    ) -> list[tuple[int, pa.Table]]:
        left += right
        return left


class Loaded(NamedTuple):
    # The snapshot counts as outside git if its late labels are.
    snapshot: Snapshot
    rows: Rows


async def collect(table: Table, columns: Iterable[str | None]) -> Rows:
    """Return every row of those columns that the files have."""
    layout = table.layout()
    names = tuple(dict.fromkeys(name for name in columns if name is not None))
    pieces = await table.measure(Collect(names))
    present = (await layout).columns
    whole = pa.concat_tables([piece for _, piece in pieces], promote_options="permissive")
    places = np.concatenate([np.arange(first, first + len(piece)) for first, piece in pieces])
    return Rows(whole.select([name for name in names if name in present]), places)


async def collect_required(table: Table, columns: list[str], path: str) -> Rows:
    rows = await collect(table, columns)
    for name in columns:
        if name not in rows.table.column_names:
            advice = did_you_mean(name, (await table.layout()).columns)
            raise SchemaopsError(f"There is no column {quote(name)}.{advice}", path)
    return rows


async def load(dataset: Dataset, snapshot: Snapshot, roles: Roles) -> Loaded | None:
    """Return None for a snapshot with nothing of the model's in it."""
    model = roles.model
    telling = {*roles.outputs, *model.track}
    # Training data is the largest, and seldom has predictions: look before holding any of it.
    if snapshot.kind == "training" and telling.isdisjoint((await snapshot.table.layout()).columns):
        return None
    rows = await collect(
        snapshot.table,
        [
            *(roles.label, *roles.outputs, roles.weight, roles.query, *roles.ids, *model.track),
            *(model.version_column, roles.time if snapshot.kind == "serving" else None),
            *declared_columns(dataset),
        ],
    )
    if telling.isdisjoint(rows.table.column_names) or not len(rows.table):
        return None
    loaded = Loaded(snapshot, rows)
    if model.late_labels and roles.label and snapshot.kind == "serving":
        return await _with_late_labels(dataset, loaded, model.late_labels, roles.ids, roles.label)
    return loaded


async def _with_late_labels(
    dataset: Dataset, loaded: Loaded, spec: SnapshotSpec, ids: list[str], label: str
) -> Loaded:
    snapshot, (ours, places) = loaded
    if not set(ids) <= set(ours.column_names):
        message = f"{quote(snapshot.name)} lacks an `id` column, so late labels cannot be joined."
        raise dataset.file.error(message, "model", "labels")
    table, in_git = dataset.open(spec, {n: dataset.schema.columns[n] for n in [*ids, label]})
    late = (await collect_required(table, [*ids, label], spec.path)).table.drop_null()
    # A row that is merely repeated says nothing new.
    late = late.take(np.unique(group_codes(late), return_index=True)[1])
    codes = group_codes(pa.concat_tables([ours.select(ids), late.select(ids)]))
    our_codes, late_codes = codes[: len(ours)], codes[len(ours) :]
    answers = np.bincount(late_codes, minlength=len(codes))[our_codes]
    source = np.zeros(len(codes), np.int64)
    source[late_codes] = np.arange(len(late))
    labels = late[label].take(pa.array(source[our_codes], mask=answers != 1))
    if label in ours.column_names:
        answers[to_mask(ours[label].combine_chunks().is_valid())] = 1
        labels, ours = pc.coalesce(ours[label], labels), ours.drop_columns(label)
    if disputed := int((answers > 1).sum()):
        message = f"{quote(spec.path)} gives conflicting labels to {counted(disputed, 'row')}"
        dataset.skipped(f"{message}, which metrics leave out.", snapshot.name)
    elif not answers.any():
        message = f"No id in {quote(spec.path)} matches a row of {quote(snapshot.name)}."
        dataset.skipped(message, snapshot.name)
    return Loaded(
        snapshot._replace(in_git=snapshot.in_git and in_git),
        Rows(ours.append_column(label, labels), places),
    )
