"""Synthetic rows as a file."""

import os

import pyarrow as pa

from schemaops.errors import SchemaopsError
from schemaops.repo.paths import beside, covers
from schemaops.synth.rows import RowSource
from schemaops.synth.surroundings import Blueprint, load_blueprint
from schemaops.text import quote
from schemaops.writers import writing

_BATCH_ROWS = 100_000


def synthetic_table(
    schema: str, rows: int, seed: int, snapshot: str | None = None
) -> tuple[pa.Table, list[str]]:
    """Return the rows, and what they may not satisfy."""
    blueprint = load_blueprint(schema, snapshot)
    source = RowSource(blueprint.file, seed, blueprint.pools, snapshot)
    return source.table(source.draw_shaped(rows)), blueprint.unmet


def synthesise(
    schema: str, output: str, rows: int, seed: int, snapshot: str | None = None, force: bool = False
) -> list[str]:
    """Write the rows, and return what they may not satisfy."""
    blueprint = load_blueprint(schema, snapshot)
    if not force and os.path.exists(output):
        _spare_snapshots(blueprint, output)
    source = RowSource(blueprint.file, seed, blueprint.pools, snapshot)
    with writing(output, blueprint.file.schema.columns) as writer:
        # Statistics are of all the rows together.
        batch = rows if source.shaped else _BATCH_ROWS
        for done in range(0, rows, batch):
            writer.write(source.table(source.draw_shaped(min(batch, rows - done))))
    return blueprint.unmet


def _spare_snapshots(blueprint: Blueprint, output: str) -> None:
    file, path = blueprint.file, blueprint.repo and blueprint.repo.relative(output)
    for name in file.schema.snapshots if path and not os.path.isabs(file.path) else ():
        if covers(beside(file.path, file.schema.snapshot(name).path), path or ""):
            message = f"This holds the snapshot {quote(name)}. Add `--force` to replace it."
            raise SchemaopsError(message, output)
