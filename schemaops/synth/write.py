"""Synthetic rows as a file, or as a table."""

import os

import pyarrow as pa

from schemaops.errors import SchemaopsError
from schemaops.repo.paths import beside, covers
from schemaops.synth.rows import RowSource
from schemaops.synth.surroundings import Blueprint, load_blueprint
from schemaops.text import quote
from schemaops.writers import writing


def synthetic_table(
    schema: str, rows: int, seed: int, snapshot: str | None = None
) -> tuple[pa.Table, list[str]]:
    """Return the rows, and what they may not satisfy."""
    blueprint = load_blueprint(schema, snapshot)
    source = RowSource(blueprint.file, seed, blueprint.pools, snapshot)
    return pa.concat_tables([source.table([]), *source.tables(rows)]), blueprint.unmet


def synthesise(
    schema: str, output: str, rows: int, seed: int, snapshot: str | None = None, force: bool = False
) -> list[str]:
    """Write the rows, and return what they may not satisfy."""
    blueprint = load_blueprint(schema, snapshot)
    if not force and os.path.exists(output):
        _refuse_snapshot(blueprint, output)
    source = RowSource(blueprint.file, seed, blueprint.pools, snapshot)
    with writing(output, blueprint.file.schema.columns) as writer:
        for table in source.tables(rows):
            writer.write(table)
    return blueprint.unmet


def _refuse_snapshot(blueprint: Blueprint, output: str) -> None:
    file, path = blueprint.file, blueprint.repo and blueprint.repo.relative(output)
    if not path or os.path.isabs(file.path):
        return
    for name in file.schema.snapshots:
        if covers(beside(file.path, file.schema.snapshot(name).path), path):
            message = f"This holds the snapshot {quote(name)}. Add `--force` to replace it."
            raise SchemaopsError(message, output)
