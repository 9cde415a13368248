"""Expand `column_patterns` to the columns that a dataset's snapshots have."""

import os
from collections.abc import Iterable, Sequence
from datetime import date
from fnmatch import fnmatchcase

from schemaops.checks.context import Dataset, Snapshot
from schemaops.core.errors import SchemaopsError
from schemaops.core.privacy import private_names
from schemaops.core.text import quote
from schemaops.data.readers.reader import DataFile
from schemaops.data.readers.source import Source
from schemaops.engine.local import LocalEngine
from schemaops.engine.profile import is_profile
from schemaops.engine.table import Engine
from schemaops.git.cache import Cache, Inputs
from schemaops.git.trees import Tree
from schemaops.schema.load import SchemaFile
from schemaops.schema.snapshot import SnapshotSpec


def match_columns(dataset: Dataset, snapshots: Iterable[Snapshot]) -> bool:
    """Add the columns that patterns match. If it returns True, open the snapshots again."""
    file = before = dataset.file
    for snapshot in snapshots if file.schema.column_patterns else ():
        try:
            names = dataset.engine.run(snapshot.table.layout()).columns
        except SchemaopsError as error:
            dataset.failed(error)
            continue
        # A pattern must not disclose names that are values, such as a sensitive column's.
        declared = dataset.expected_columns(snapshot, names)
        private = private_names(names, declared if declared.keys() & names else {}, snapshot.in_git)
        file = file.with_matches(name for name in names if name not in private)
    dataset.file, dataset.schema = file, file.schema
    return file is not before


def with_matched_columns(
    file: SchemaFile, files: Tree | Inputs | None, snapshots: Iterable[str] | None = None
) -> SchemaFile:
    """Expand the patterns with the schema's own data. Raise if that cannot be read."""
    if not file.schema.column_patterns:
        return file
    inputs = Inputs(files, Cache(None), date.min) if isinstance(files, Tree) else files
    dataset, schema = Dataset(file, LocalEngine(), inputs), file.schema
    for name in schema.own_snapshots if snapshots is None else snapshots:
        spec = schema.snapshot(name)
        typed = None if inputs else os.path.join(os.path.dirname(file.path), spec.path)
        try:
            table, in_git = dataset.open(spec, schema.columns, typed=typed)
            dataset.engine.run(table.layout())
        except SchemaopsError as error:
            message = f"`column_patterns` need the column names of {quote(name)}. {error}"
            raise file.error(message, "column_patterns") from None
        match_columns(dataset, [Snapshot(name, schema.kind_of(name), table, in_git)])
    return dataset.file


def column_names(
    files: Sequence[DataFile], spec: SnapshotSpec, engine: Engine | None = None
) -> list[str]:
    """Return the names of the columns in files that belong to no snapshot."""
    if any(is_profile(file.path) for file in files):
        from schemaops.engine.profile.table import load_profile

        return [*load_profile(files).columns]
    engine = engine or LocalEngine()
    return (
        [*engine.run(engine.open(Source(files, spec, {})).layout()).columns] if spec.header else []
    )


def unmatched_patterns(file: SchemaFile) -> list[str]:
    """Return the patterns that define no column, except deprecated ones."""
    patterns = file.schema.column_patterns
    candidates = (n for n in file.schema.columns if any(fnmatchcase(n, p) for p in patterns))
    used = {file.definitions.entries(("columns", name))[-1].keys for name in candidates}
    return [
        p for p in patterns if ("column_patterns", p) not in used and not patterns[p].deprecated
    ]


def with_every_column(file: SchemaFile, files: Tree | None) -> SchemaFile:
    """Expand the patterns for a tool that needs all the columns. Raise if one matches nothing."""
    file = with_matched_columns(file, files)
    for pattern in unmatched_patterns(file):
        message = f"No column of the schema's snapshots is defined by {quote(pattern)}."
        raise file.error(message, "column_patterns", pattern)
    return file


async def check_patterns(dataset: Dataset) -> None:
    """Report each pattern that matches no column, unless only an unchecked snapshot needs one."""
    schema = dataset.schema
    checked = [*dataset.snapshots]
    for pattern in unmatched_patterns(dataset.file):
        # A snapshot that cannot be read raises here, since it may have the columns.
        for snapshot in dataset.snapshots.values():
            await snapshot.table.layout()
        column = schema.column_patterns[pattern]
        is_needed = not all(schema.may_lack(name, column) for name in checked)
        if is_needed or (checked and {*schema.own_snapshots} <= {*checked}):
            dataset.report(
                "missing-column",
                "error",
                f"No column of the data is defined by the pattern {quote(pattern)}.",
                at=("column_patterns", pattern),
                subject=pattern,
                hint="Restore the columns, or correct or remove the pattern. An exact name or an "
                "earlier pattern takes a column first.",
            )
