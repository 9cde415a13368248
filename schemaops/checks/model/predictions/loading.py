"""Read the columns that metrics need: all the rows of a snapshot, or a sample of a large one."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.model.files import schema_errors
from schemaops.checks.model.predictions.classes import DistinctClasses, distinct_classes
from schemaops.checks.model.predictions.roles import Roles
from schemaops.checks.slices import declared_columns
from schemaops.core.errors import UnanswerableError
from schemaops.core.text import counted, quote
from schemaops.engine.measures import Rows
from schemaops.engine.select import rows_with_keys, select_by_key
from schemaops.engine.stats.arrays import (
    Floats,
    Integers,
    first_occurrences,
    group_codes,
    shared_codes,
)
from schemaops.engine.table import Table
from schemaops.engine.tasks import gather
from schemaops.schema.column import require_columns


class Predictions(NamedTuple):
    # Its `in_git` is False if the file of late labels is not in git.
    snapshot: Snapshot
    # In the order of the files.
    table: pa.Table
    positions: Integers
    # How many of the snapshot's rows each stands for: 1 unless it was sampled.
    sampling_weights: Floats
    # The distinct labels and predictions of all the snapshot's rows, by column.
    classes: dict[str, list[object]]
    has_late_labels: bool


async def load_predictions(
    dataset: Dataset, snapshot: Snapshot, roles: Roles
) -> Predictions | None:
    """Load a snapshot's labels and model outputs; None if it has no output or tracked column."""
    model, table, is_serving = roles.model, snapshot.table, snapshot.kind == "serving"
    layout = await table.layout()
    if not layout.rows or layout.columns.keys().isdisjoint([*roles.outputs, *model.track]):
        return None
    late = await _open_late_labels(dataset, snapshot, roles) if is_serving else None
    wanted = [*roles.metric_columns, *roles.ids, model.version_column, *declared_columns(dataset)]
    wanted.append(roles.time if is_serving else None)
    columns = [name for name in layout.columns if name in wanted]
    distinct = {name: table.measure(DistinctClasses(name)) for name in roles.class_columns}
    (rows, positions), weights = await _sample(table, columns, roles, late.table if late else None)
    if not len(positions):
        raise UnanswerableError("the sample is empty, so raise `sample_rows`")
    classes = {name: await answer for name, answer in distinct.items()}
    if late and roles.label:
        rows = await _join_labels(dataset, snapshot, rows, late, roles.ids, roles.label)
        snapshot = snapshot._replace(in_git=snapshot.in_git and late.in_git)
        if roles.classifies:
            classes[roles.label] = classes[roles.label] + distinct_classes(rows[roles.label])
    return Predictions(snapshot, rows, positions, weights, classes, late is not None)


async def _sample(
    table: Table, columns: list[str], roles: Roles, late: Table | None
) -> tuple[Rows, Floats]:
    """Return a sample and its weights, stratified so that scarce labelled rows are all kept."""
    size, rows = roles.model.sample_rows, (await table.layout()).rows
    if rows <= size or roles.query in columns:
        # Part of a query is a shorter ranking, so queries are sampled whole.
        key = [name for name in columns if name == roles.query]
        selected = await select_by_key(table, columns, key, share=size / rows)
        return selected, np.full(len(selected.table), max(rows / size, 1.0))
    strata: list[tuple[Integers, float]] = []
    if late and (await late.layout()).rows <= size:
        matched = await rows_with_keys(
            table, roles.ids, (await select_by_key(late, roles.ids)).table
        )
        if len(matched.table) <= size:
            strata.append((matched.positions, 1))
    label = roles.label if roles.label in columns else None
    labelled = (await table.summary(label)).filled if label else 0
    if labelled:
        strata.append(
            ((await table.sample(columns, size, label)).positions, max(labelled / size, 1))
        )
    if labelled < rows:
        # Draw enough rows to get about `size` unlabelled ones, but at most twice `size`.
        drawn = await table.sample(columns, min(size * rows // (rows - labelled), 2 * size))
        keep = drawn.table[label].is_null().to_numpy() if label else slice(None)
        strata.append((drawn.positions[keep], rows / len(drawn.positions)))
    positions, first = np.unique(np.concatenate([p for p, _ in strata]), return_index=True)
    weights = np.concatenate([np.full(len(p), float(weight)) for p, weight in strata])
    return await table.rows(positions, columns), weights[first]


async def _open_late_labels(dataset: Dataset, snapshot: Snapshot, roles: Roles) -> Snapshot | None:
    """Open the file of late-arriving labels (the `labels` key) as a snapshot, if there is one."""
    if (spec := roles.model.late_labels) is None:
        return None
    declared = {name: dataset.schema.columns[name] for name in [*roles.ids, *roles.label_columns]}
    with schema_errors(dataset, spec.path, ("model", "labels")):
        table, in_git = dataset.open(spec, declared)
    served, late = await gather(snapshot.table.layout(), table.layout())
    if not set(roles.ids) <= served.columns.keys():
        message = f"{quote(snapshot.name)} lacks an `id` column, so late labels cannot be joined."
        raise dataset.file.error(message, "model", "labels")
    require_columns(declared, late.columns, spec.path)
    return Snapshot(spec.path, "serving", table, in_git)


async def _join_labels(
    dataset: Dataset, snapshot: Snapshot, rows: pa.Table, file: Snapshot, ids: list[str], label: str
) -> pa.Table:
    """Fill in the labels that the rows lack, from a file of late labels."""
    late = (await rows_with_keys(file.table, [*ids, label], rows.select(ids))).table.drop_null()
    # A repeated row is no conflict.
    late = late.take(first_occurrences(group_codes(late)))
    codes, late_codes = shared_codes(rows.select(ids), late.select(ids))
    label_counts = np.bincount(late_codes, minlength=len(rows) + len(late))[codes]
    late_row = np.zeros(len(rows) + len(late), np.int64)
    late_row[late_codes] = np.arange(len(late))
    labels = late[label].take(pa.array(late_row[codes], mask=label_counts != 1))
    if label in rows.column_names:
        label_counts[rows[label].is_valid().to_numpy()] = 1
        labels, rows = pc.coalesce(rows[label], labels), rows.drop_columns(label)
    path, name = quote(file.name), snapshot.name
    if conflicts := int((label_counts > 1).sum()):
        message = f"{path} gives conflicting labels to {counted(conflicts, 'row')}"
        dataset.skipped(f"{message}, which metrics leave out.", name, "model")
    elif not label_counts.any():
        dataset.skipped(f"No id in {path} matches a row of {quote(name)}.", name, "model")
    return rows.append_column(label, labels)
