"""The one sample of a snapshot that checks share, so that it is drawn once."""

from schemaops.checks.context import Dataset, Snapshot
from schemaops.engine.measures import Rows

MOST_ROWS = 20_000
# A wide table gets fewer rows, but never so few that a rare value vanishes.
MOST_CELLS, FEWEST_ROWS = 2_000_000, 4_000


async def sample_of(dataset: Dataset, snapshot: Snapshot) -> Rows:
    """The features and labels of some rows, in a random order."""
    columns = dataset.schema.with_role("feature", "label")
    rows = min(MOST_ROWS, max(FEWEST_ROWS, MOST_CELLS // max(len(columns), 1)))
    return await snapshot.table.sample(columns, rows)
