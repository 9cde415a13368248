"""The one sample of a snapshot that checks share, so that it is drawn once."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.context import Dataset, Snapshot
from schemaops.data.readers.block import Block
from schemaops.engine.measures import ColumnSum, Rows
from schemaops.engine.table import Table
from schemaops.engine.tasks import both, gather
from schemaops.schema.column import Column

_MAX_ROWS = 20_000
# A wide table gets fewer rows, but never so few that a rare value vanishes.
_MAX_CELLS, _MIN_ROWS = 2_000_000, 4_000
# Long documents and images get fewer still, so that memory stays flat.
_MAX_BYTES, _MIN_LONG_ROWS = 16 * 2**20, 200


class CountItems(ColumnSum[int], frozen=True):
    def scan(self, block: Block) -> int:
        lists = block.column(self.column)
        if not hasattr(lists, "value_lengths"):
            return 0
        return int(pc.sum(lists.value_lengths(), min_count=0).as_py())


class _CountBytes(ColumnSum[int], frozen=True):
    def scan(self, block: Block) -> int:
        return _content_bytes(block.column(self.column))


def _content_bytes(values: pa.Array) -> int:
    if pa.types.is_struct(values.type):
        return sum(map(_content_bytes, values.flatten()))
    if pa.types.is_list(values.type):
        return _content_bytes(values.flatten())
    is_sized = values.type in (pa.string(), pa.binary())
    return int(pc.sum(pc.binary_length(values), min_count=0).as_py()) if is_sized else 0


def _may_be_long(column: Column) -> bool:
    if column.children:
        return any(map(_may_be_long, column.children.values()))
    is_free = column.enum is None and column.pattern is None and not column.open_ended
    return is_free and column.type in ("string", "binary", "any", "list", "struct")


async def _rows_that_fit(dataset: Dataset, table: Table, columns: list[str]) -> int:
    names = [name for name in columns if _may_be_long(dataset.schema.columns[name])]
    if not names or (table.source and table.source.size <= _MAX_BYTES):
        return _MAX_ROWS
    # Asking for an empty sample now hashes the rows in this same scan.
    sizes = gather(*(table.measure(_CountBytes(name)) for name in names))
    (layout, counts), _ = await both(both(table.layout(), sizes), table.sample(columns, 0))
    return max(_MIN_LONG_ROWS, _MAX_BYTES * layout.rows // max(sum(counts), 1))


async def sample_of(dataset: Dataset, snapshot: Snapshot, extra: Sequence[str] = ()) -> Rows:
    """Return a shuffled sample of rows, with the features, labels and `extra` columns."""
    table, declared = snapshot.table, dataset.schema.columns
    columns = list(dict.fromkeys([*dataset.schema.with_role("feature", "label"), *extra]))
    width = len(columns)
    # Each dimension of an embedding counts as one column.
    if lists := [
        table.measure(CountItems(name)) for name in columns if declared[name].type == "list"
    ]:
        layout = await table.layout()
        width += sum(await gather(*lists)) // max(layout.rows, 1)
    rows = min(_MAX_ROWS, max(_MIN_ROWS, _MAX_CELLS // max(width, 1)))
    return await table.sample(columns, min(rows, await _rows_that_fit(dataset, table, columns)))
