"""Describe a dataset's snapshots, or files that may have no schema."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import no_such
from schemaops.data.readers.files import files_anywhere
from schemaops.engine.local import LocalEngine
from schemaops.git.cache import Cache, Inputs
from schemaops.git.trees import Tree
from schemaops.run.judge import open_dataset
from schemaops.run.options import Options
from schemaops.run.profiling import looks_like_id, open_as_declared
from schemaops.schema.load import load_schema
from schemaops.schema.snapshot import SnapshotSpec
from schemaops.tools.describe import Overview
from schemaops.tools.describe.table import describe_table, request_measures
from schemaops.tools.infer.schema import Declared, infer_columns
from schemaops.tools.sampling.workspace import Workspace


def describe_files(typed: str, spec: SnapshotSpec, sensitive: Collection[str]) -> Overview:
    """Describe the files at a path. Columns that no schema declares are guessed as by `init`."""
    engine, workspace, notes = LocalEngine(), Workspace([typed]), list[str]()
    named = workspace.schema(None, [typed], spec.chosen)
    own = named and workspace.spec_for(named, typed, spec.chosen)
    if own and spec == SnapshotSpec(path=""):
        spec = own
    elif own and spec.chosen and spec.chosen != own.chosen:
        named = None
    files = files_anywhere(typed, spec.chosen)
    in_git = all(not file.store and workspace.in_git(file.local) for file in files)
    # The data may lie in another repository than the schemas that call its columns sensitive.
    schemas = workspace.schemas + ([] if named else Workspace([]).schemas)
    table, columns, marks, schema = open_as_declared(
        engine, files, spec, schemas, named, sensitive, in_git, notes.append
    )
    request_measures(table, columns)
    undeclared = {n: c for n, c in columns.items() if not schema or n not in schema.schema.columns}
    for name, column in engine.run(infer_columns(table, undeclared, Declared({}), in_git)).items():
        is_id = looks_like_id(name, column, engine.run(table.summary(name)))
        columns[name] = replace(column, role="id") if is_id else column
    for name, column in columns.items():
        if any(mark.holds_sensitive for mark in marks[name]):
            columns[name] = replace(column, sensitive=True)
    # A URL may hold a password, and a partition folder a private value.
    paths = [file.path for file in table.source.files] if table.source else []
    folder = os.path.dirname(os.path.commonprefix(paths)) or "."  # noqa: RUF071
    name = f"{folder} ({len(paths):,} files)" if paths[1:] else paths[0]
    name += f" {spec.sheet or spec.table}" if spec.sheet or spec.table else ""
    overview = engine.run(describe_table(name, table, columns, in_git))
    overview.notes += notes
    return overview


def describe_dataset(tree: Tree, path: str, snapshot: str) -> list[Overview]:
    """Describe one snapshot of the schema at `path` or, given no name, all but held-out ones."""
    inputs = Inputs(tree, Cache(None), date.today())
    return _describe_snapshots(path, Options(), [snapshot] if snapshot else None, inputs)


def readable_overviews(
    tree: Tree, paths: Iterable[str], options: Options, snapshots: list[str] | None = None
) -> list[Overview]:
    """Describe these schemas' snapshots, except any that cannot be read: checks report those."""
    inputs = Inputs(tree, Cache(tree.repo.git_dir if options.cache else None), date.today())
    overviews, options = (
        [],
        Options(data=options.data, chosen=options.chosen, engine=options.engine),
    )
    for path in paths:
        compute = partial(_describe_snapshots, path, options, snapshots, is_strict=False)
        variant = f"{snapshots} {[*options.data]}"
        with suppress(SchemaopsError):
            overviews += inputs.remembered(f"overview {path}", list[Overview], compute, variant)
    return overviews


def _describe_snapshots(
    path: str, options: Options, names: list[str] | None, inputs: Inputs, is_strict: bool = True
) -> list[Overview]:
    dataset = open_dataset(load_schema(inputs, path, inputs.cache), inputs, options)
    known, overviews = [*dict.fromkeys([*dataset.schema.own_snapshots, *dataset.snapshots])], []
    for name in names or known:
        try:
            if name not in known:
                raise SchemaopsError(no_such("snapshot", name, known))
            if name not in dataset.snapshots:
                # Opening it again raises the error that kept it out.
                dataset.open(dataset.schema.snapshot(name), dataset.schema.columns)
                continue
            _, _, table, in_git = dataset.snapshots[name]
            task = describe_table(f"{dataset.name}/{name}", table, dataset.schema.columns, in_git)
            overviews.append(dataset.engine.run(task))
        except SchemaopsError:
            if is_strict:
                raise
            inputs.forget()
    return overviews
