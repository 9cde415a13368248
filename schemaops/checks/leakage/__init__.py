"""Can the model learn something that it will not have in production?"""

from schemaops.checks.context import Dataset, Snapshot, Tasks
from schemaops.text import counted


def tasks(dataset: Dataset) -> Tasks:
    for training in dataset.of_kind("training"):
        for test in dataset.of_kind("test"):
            yield _check_overlap(dataset, training, test)


async def _check_overlap(dataset: Dataset, training: Snapshot, test: Snapshot) -> None:
    columns = dataset.schema.with_role("feature", "label")
    shared = (await test.table.matches(columns, training.table, columns, nulls=True)).found
    if shared.rows:
        message = f"Training also holds {counted(shared.rows, 'row')} of this snapshot."
        dataset.report("split-overlap", "error", message, snapshot=test, tally=shared)
