"""The one sample of a snapshot that checks share, so that it is drawn once."""

from schemaops.checks.context import Dataset, Snapshot
from schemaops.engine.measures import Rows

_MOST_ROWS = 20_000
# A wide table gets fewer rows, but never so few that a rare value vanishes.
_MOST_CELLS, _FEWEST_ROWS = 2_000_000, 4_000


def sample_size(columns: int) -> int:
    return min(_MOST_ROWS, max(_FEWEST_ROWS, _MOST_CELLS // max(columns, 1)))


async def sample_of(dataset: Dataset, snapshot: Snapshot) -> Rows:
    """The features and labels of some rows, in a random order."""
    columns = dataset.schema.with_role("feature", "label")
    return await snapshot.table.sample(columns, sample_size(len(columns)))
