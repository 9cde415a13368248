"""Synthetic rows as a file, or as a table."""

import os

import pyarrow as pa

from schemaops.errors import SchemaopsError
from schemaops.repo.paths import beside, covers
from schemaops.synth.references import LoadedSchema, load_with_references
from schemaops.synth.rows import RowSource
from schemaops.text import quote
from schemaops.writers import writing


def synthetic_table(
    schema: str, rows: int, seed: int, snapshot: str | None = None
) -> tuple[pa.Table, list[str]]:
    """Return the rows, and what they may not satisfy."""
    loaded = load_with_references(schema, snapshot)
    source = RowSource(loaded.file, seed, loaded.pools, snapshot)
    return pa.concat_tables([source.table([]), *source.tables(rows)]), loaded.unmet


def synthesise(
    schema: str, output: str, rows: int, seed: int, snapshot: str | None = None, force: bool = False
) -> list[str]:
    """Write the rows, and return what they may not satisfy."""
    loaded = load_with_references(schema, snapshot)
    if not force and os.path.exists(output):
        _refuse_snapshot(loaded, output)
    source = RowSource(loaded.file, seed, loaded.pools, snapshot)
    with writing(output, loaded.file.schema.columns) as writer:
        for table in source.tables(rows):
            writer.write(table)
    return loaded.unmet


def _refuse_snapshot(loaded: LoadedSchema, output: str) -> None:
    file, path = loaded.file, loaded.repo and loaded.repo.relative(output)
    if not path or os.path.isabs(file.path):
        return
    for name in file.schema.snapshots:
        if covers(beside(file.path, file.schema.snapshot(name).path), path):
            message = f"This holds the snapshot {quote(name)}. Add `--force` to replace it."
            raise SchemaopsError(message, output)
