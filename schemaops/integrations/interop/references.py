"""Find the columns in the repository that an imported foreign key can refer to."""

from contextlib import suppress

from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import SCHEMA_SUFFIX
from schemaops.git.repo import Repo
from schemaops.git.trees import Tree
from schemaops.schema.column import Column
from schemaops.schema.load import load_schema


def reference_targets() -> dict[str, Column]:
    """Return the columns of every dataset that has a snapshot, by `DATASET.COLUMN`."""
    try:
        tree = Tree(Repo())
        paths = tree.ending_in(SCHEMA_SUFFIX)
    except SchemaopsError:
        return {}
    targets: dict[str, Column] = {}
    for path in paths:
        # The file that this import is being written to is still empty.
        with suppress(SchemaopsError):
            file = load_schema(tree, path)
            if file.schema.snapshots:
                targets |= {f"{file.name}.{n}": column for n, column in file.schema.columns.items()}
    return targets
