"""Join the labels that arrived late to a serving snapshot, by id."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.model.census import Ids
from schemaops.checks.model.files import named_at
from schemaops.checks.model.holding import hold_rows
from schemaops.checks.model.roles import Roles
from schemaops.core.text import counted, quote
from schemaops.engine.stats.arrays import group_codes, to_mask
from schemaops.engine.table import Table
from schemaops.schema.column import require_columns


class LateLabels(NamedTuple):
    dataset: Dataset
    snapshot_name: str
    path: str
    table: Table
    rows: int
    in_git: bool
    id_columns: list[str]
    label: str

    @classmethod
    async def open(cls, dataset: Dataset, snapshot: Snapshot, roles: Roles) -> Self | None:
        """Return None if the schema names no such file."""
        spec, ids, label = roles.model.late_labels, roles.ids, roles.label
        if spec is None or label is None:
            return None
        if not set(ids) <= (await snapshot.table.layout()).columns.keys():
            name = quote(snapshot.name)
            message = f"{name} lacks an `id` column, so late labels cannot be joined."
            raise dataset.file.error(message, "model", "labels")
        declared = {name: dataset.schema.columns[name] for name in [*ids, label]}
        with named_at(dataset, spec.path, ("model", "labels")):
            table, in_git = dataset.open(spec, declared)
        layout = await table.layout()
        require_columns(declared, layout.columns, spec.path)
        return cls(dataset, snapshot.name, spec.path, table, layout.rows, in_git, ids, label)

    async def ids(self) -> Ids:
        return Ids.of((await hold_rows(self.table, self.id_columns)).table)

    async def joined_to(self, served: pa.Table) -> pa.Table:
        """Fill in the labels that these rows lack. Only their own are read into memory."""
        label, served_ids = self.label, served.select(self.id_columns)
        held = await hold_rows(self.table, [*self.id_columns, label], Ids.of(served_ids))
        late = held.table.drop_null()
        # A row that is merely repeated says nothing new.
        late = late.take(np.unique(group_codes(late), return_index=True)[1])
        both = [served_ids, late.select(self.id_columns)]
        codes = group_codes(pa.concat_tables(both, promote_options="permissive"))
        served_codes, late_codes = codes[: len(served)], codes[len(served) :]
        label_counts = np.bincount(late_codes, minlength=len(codes))[served_codes]
        late_row = np.zeros(len(codes), np.int64)
        late_row[late_codes] = np.arange(len(late))
        labels = late[label].take(pa.array(late_row[served_codes], mask=label_counts != 1))
        if label in served.column_names:
            label_counts[to_mask(served[label].combine_chunks().is_valid())] = 1
            labels, served = pc.coalesce(served[label], labels), served.drop_columns(label)
        path, name = quote(self.path), self.snapshot_name
        if disputed := int((label_counts > 1).sum()):
            message = f"{path} gives conflicting labels to {counted(disputed, 'row')}"
            self.dataset.skipped(f"{message}, which metrics leave out.", name, check="model")
        elif not label_counts.any():
            self.dataset.skipped(
                f"No id in {path} matches a row of {quote(name)}.", name, check="model"
            )
        return served.append_column(label, labels)
