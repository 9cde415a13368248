"""The one sample of a snapshot that checks share, so that it is drawn once."""

from collections.abc import Sequence

import pyarrow.compute as pc

from schemaops.checks.context import Dataset, Snapshot
from schemaops.data.readers.block import Block
from schemaops.engine.measures import ColumnMeasure, Rows
from schemaops.engine.tasks import gather

_MOST_ROWS = 20_000
# A wide table gets fewer rows, but never so few that a rare value vanishes.
_MOST_CELLS, _FEWEST_ROWS = 2_000_000, 4_000


class CountItems(ColumnMeasure[int], frozen=True):
    def scan(self, block: Block) -> int:
        lists = block.column(self.column)
        if not hasattr(lists, "value_lengths"):
            return 0
        return int(pc.sum(lists.value_lengths(), min_count=0).as_py())

    def merge(self, left: int, right: int) -> int:
        return left + right


async def sample_of(dataset: Dataset, snapshot: Snapshot, extra: Sequence[str] = ()) -> Rows:
    """The features, labels and `extra` columns of some rows, in a random order."""
    table, declared = snapshot.table, dataset.schema.columns
    columns = list(dict.fromkeys([*dataset.schema.with_role("feature", "label"), *extra]))
    width = len(columns)
    # An embedding is as wide as a column for each of its items.
    if lists := [
        table.measure(CountItems(name)) for name in columns if declared[name].type == "list"
    ]:
        layout = await table.layout()
        width += sum(await gather(*lists)) // max(layout.rows, 1)
    rows = min(_MOST_ROWS, max(_FEWEST_ROWS, _MOST_CELLS // max(width, 1)))
    return await table.sample(columns, rows)
