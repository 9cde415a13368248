"""Say which columns cannot be compared, since a profile keeps their values private."""

from schemaops.checks.context import Dataset, Snapshot
from schemaops.engine.profile.table import ProfileTable
from schemaops.text import listing


def tell_withheld(dataset: Dataset, snapshot: Snapshot) -> None:
    table = snapshot.table
    assert isinstance(table, ProfileTable)
    if names := [
        n for n in dataset.schema.with_role("feature", "label") if table.stored(n).sensitive
    ]:
        message = f"The profile holds no values of {listing(names)}, only how many are missing."
        dataset.skipped(message, snapshot.name)
