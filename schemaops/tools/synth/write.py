"""Write synthetic rows to a file, or return them as a table."""

import os
import re

import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import beside, covers
from schemaops.core.text import listing, quote
from schemaops.data.writers import format_of, writing
from schemaops.git.overwrite import guarding
from schemaops.schema.load import SchemaFile
from schemaops.tools.synth.domains import FORMULA
from schemaops.tools.synth.references import LoadedSchema, load_with_references
from schemaops.tools.synth.rows import RowSource


def synthetic_table(
    schema: str, rows: int, seed: int, snapshot: str | None = None
) -> tuple[pa.Table, list[str]]:
    """Return a table of synthetic rows, and warnings about constraints they may not meet."""
    loaded = load_with_references(schema, snapshot)
    source = RowSource(loaded.file, seed, loaded.pools, snapshot)
    return pa.concat_tables([source.table([]), *source.tables(rows)]), loaded.unmet


def synthesise(
    schema: str, output: str, rows: int, seed: int, snapshot: str | None = None, force: bool = False
) -> list[str]:
    """Write synthetic rows to a file, and return warnings about constraints they may not meet."""
    loaded = load_with_references(schema, snapshot)
    if not force and os.path.exists(output):
        _refuse_snapshot(loaded, output)
    is_csv = format_of(output) in ("csv", "tsv")
    source = RowSource(loaded.file, seed, loaded.pools, snapshot, avoid_formulas=is_csv)
    warnings = _formula_warnings(loaded.file, source.names) if is_csv else []
    columns = loaded.file.schema.columns
    is_declared = snapshot in loaded.file.schema.snapshots
    spec = loaded.file.schema.snapshot(snapshot) if snapshot and is_declared else None
    with guarding([output], ["synth", schema], force), writing(output, columns, spec) as writer:
        for table in source.tables(rows):
            writer.write(table)
    return loaded.unmet + warnings


def _formula_warnings(file: SchemaFile, names: list[str]) -> list[str]:
    """Return warnings for enum values left out of CSV as formulas. Raise if a name is one."""
    warnings = []
    for name in names:
        if re.search(FORMULA, name):
            message = f"A spreadsheet would run the name {quote(name)} as a formula."
            raise file.error(f"{message} Write JSON Lines or Parquet instead.", "columns", name)
        enum = file.schema.columns[name].enum or []
        if left_out := [v for v in enum if isinstance(v, str) and re.search(FORMULA, v)]:
            warnings.append(
                f"{quote(name)} is never {listing(left_out)}, which a spreadsheet would run as a "
                "formula. JSON Lines and Parquet get every category."
            )
    return warnings


def _refuse_snapshot(loaded: LoadedSchema, output: str) -> None:
    file, path = loaded.file, loaded.repo and loaded.repo.relative(output)
    if not path or os.path.isabs(file.path):
        return
    for name in file.schema.snapshots:
        if covers(beside(file.path, file.schema.snapshot(name).path), path):
            message = f"This holds the snapshot {quote(name)}. Add `--force` to replace it."
            raise SchemaopsError(message, output)
