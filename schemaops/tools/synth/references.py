"""Load a schema together with the values that its foreign keys may take."""

import os
from datetime import date
from typing import Any, NamedTuple

from schemaops.checks.column_patterns import with_every_column
from schemaops.checks.context import Dataset
from schemaops.checks.validation.assertions import parse_assertions
from schemaops.checks.validation.keys import reference_target
from schemaops.core.errors import SchemaopsError
from schemaops.core.text import quote
from schemaops.engine.local import LocalEngine
from schemaops.git.cache import Cache, Inputs
from schemaops.git.repo import Repo
from schemaops.git.trees import Tree
from schemaops.schema.load import SchemaFile, parse_schema
from schemaops.tools.synth.row_filter import own_references

_MAX_REFERENCED = 100_000


class LoadedSchema(NamedTuple):
    file: SchemaFile
    repo: Repo | None
    # By column that refers to another dataset: the values found there.
    pools: dict[str, list[Any]]
    # Warnings about constraints that generated rows may not satisfy.
    unmet: list[str]

    def shown(self, path: str) -> str:
        """Return the path for display: relative to the repository root, if inside it."""
        return (self.repo and self.repo.relative(path)) or path


def load_with_references(typed: str, snapshot: str | None = None) -> LoadedSchema:
    try:
        with open(typed, "rb") as opened:
            content = opened.read()
    except OSError as error:
        raise SchemaopsError(f"Cannot read the schema: {error.strerror}.", typed) from None
    try:
        repo = Repo(os.path.dirname(os.path.abspath(typed)))
    except SchemaopsError:
        repo = None
    path = repo and repo.relative(os.path.abspath(typed))
    tree = Tree(repo) if repo and path else None
    file = with_every_column(parse_schema(content, path or typed, files=tree), tree)
    if snapshot is not None:
        file.require_snapshot(snapshot)
    loaded = LoadedSchema(file, repo, {}, [])
    own = own_references(loaded.file)
    for name, column in loaded.file.schema.columns.items():
        if column.references and name not in own:
            try:
                loaded.pools[name] = _referenced(repo, loaded.file, name, snapshot)
            except SchemaopsError as error:
                loaded.unmet.append(
                    f"The values of {quote(name)} may not occur in {quote(column.references)}. "
                    f"{error.message}"
                )
        loaded.unmet.extend(
            f"Synthetic rows ignore `{key}` of {quote(name)}, so `check` may reject them."
            for key in ("frequency", "max_age")
            if getattr(column, key)
        )
    for name, assertion in parse_assertions(loaded.file).items():
        if assertion.totals:
            loaded.unmet.append(
                f"Synthetic rows ignore the totals in {quote(name)}, so `check` may reject them."
            )
    return loaded


def _referenced(repo: Repo | None, file: SchemaFile, name: str, snapshot: str | None) -> list[Any]:
    if repo is None:
        raise SchemaopsError("There is no repository to look in.")
    dataset = Dataset(file, LocalEngine(), Inputs(Tree(repo), Cache(None), date.min))
    reference = file.schema.columns[name].references or ""
    target, column = reference_target(dataset, reference, ("columns", name, "references"))
    wanted = snapshot or "training"
    chosen = target.schema.counterpart(wanted, file.schema.kind_of(wanted))
    spec, declared = target.schema.snapshot(chosen), target.schema.columns
    table, in_git = dataset.open(spec, declared, schema_path=target.path)
    if declared[column].sensitive or file.schema.columns[name].sensitive or not in_git:
        raise SchemaopsError("Values that are sensitive or kept out of git are not copied.")
    rows = dataset.engine.run(table.sample([column], _MAX_REFERENCED))
    return sorted(rows.table.column(0).drop_null().unique().to_pylist())
