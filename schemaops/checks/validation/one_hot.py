"""Check one-hot encodings: groups of columns, or vectors, with one 1 and otherwise 0."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.validation.wording import rows_of
from schemaops.core.text import listing, quote
from schemaops.data.readers.block import Block
from schemaops.engine.measures import Measure, tally
from schemaops.engine.stats.arrays import Floats, to_floats, to_mask
from schemaops.engine.stats.tally import Tally
from schemaops.engine.stats.vectors import numbers_in
from schemaops.findings import Keys
from schemaops.schema.column import NUMERIC, Column
from schemaops.schema.load import SchemaFile


def can_be_flag(column: Column) -> bool:
    return column.type in (*NUMERIC, "boolean")


def _ones(values: pa.Array) -> Floats:
    """Return 0/1 values as floats, with 2 for any other value so that its row's sum fails."""
    floats = to_floats(numbers_in(values))
    return np.where((floats == 0) | (floats == 1), floats, 2)


class FindNotOneHot(Measure[Tally], frozen=True):
    """Finds the rows that are not one-hot. All-null rows and disallowed nulls are skipped."""

    columns: tuple[str, ...]

    def reads(self) -> Collection[str]:
        return self.columns

    def scan(self, block: Block) -> Tally:
        ones = np.zeros(block.rows)
        has_value, lacks_required = np.zeros((2, block.rows), np.bool_)
        for name in self.columns:
            values = block.column(name)
            is_valid = to_mask(values.is_valid())
            has_value |= is_valid
            if name in block.declared and not block.declared[name].allows_null:
                lacks_required |= ~is_valid
            if hasattr(values, "value_lengths"):
                lengths = values.value_lengths().fill_null(0).to_numpy()
                rows = np.repeat(np.arange(block.rows), lengths)
                ones += np.bincount(rows, _ones(pc.list_flatten(values)), block.rows)
            else:
                ones += _ones(values)
        return tally(block, pa.array(has_value & ~lacks_required & (ones != 1)))


def one_hot_groups(file: SchemaFile) -> dict[Keys, list[str]]:
    """Return the columns of each one-hot group or vector, keyed by its path in the schema."""
    columns = file.schema.columns
    groups: dict[Keys, list[str]] = {}
    for group, names in file.schema.one_hot.items():
        if len(set(names)) < max(len(names), 2) or not all(can_be_flag(columns[n]) for n in names):
            message = f"{quote(group)} needs two or more different numeric or boolean columns."
            raise file.error(message, "one_hot", group)
        groups["one_hot", group] = names
    for name, column in columns.items():
        if column.one_hot and not column.deprecated:
            groups["columns", name, "one_hot"] = [name]
    return groups


async def check_one_hot(dataset: Dataset, snapshot: Snapshot, at: Keys, names: list[str]) -> None:
    asked = snapshot.table.measure(FindNotOneHot(tuple(names)))
    layout = await snapshot.table.layout()
    if absent := [name for name in names if name not in layout.columns]:
        if len(absent) < len(names):
            message = (
                f"The one-hot group {quote(at[1])} was not checked: it needs {listing(absent)}."
            )
            dataset.skipped(message, snapshot.name, check="validation")
    elif (faulty := await asked).rows:
        dataset.report(
            "not-one-hot",
            "error",
            f"{quote(at[1])} should hold one 1 and otherwise 0, but does not in "
            f"{rows_of(faulty, layout.rows)}.",
            snapshot=snapshot,
            columns=names,
            symptom="changed",
            at=at,
            tally=faulty,
            hint="A row of zeros is often a category that the encoder has not seen.",
        )
