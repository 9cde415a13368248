"""Infer a new dataset's schema from its snapshots, and write it."""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from schemaops.checks.validation.layout import rare_keys
from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import SCHEMA_SUFFIX, dataset_name, is_glob
from schemaops.core.privacy import private_names
from schemaops.core.text import listing, quote, unused_name
from schemaops.data.readers.files import files_in_repository, with_shown_paths
from schemaops.data.readers.formats import refuse_unused_keys, with_own_keys
from schemaops.data.readers.reader import DataFile
from schemaops.data.readers.source import Source
from schemaops.engine.local import LocalEngine
from schemaops.engine.profile import is_profile
from schemaops.engine.profile.table import open_profile
from schemaops.engine.table import Table
from schemaops.engine.tasks import both
from schemaops.git.atomic import write_file
from schemaops.git.cache import Cache, Inputs
from schemaops.git.trees import Tree
from schemaops.schema.column import Column, Role, require_columns
from schemaops.schema.dataset import Schema
from schemaops.schema.load import load_schema, schema_text
from schemaops.schema.snapshot import KINDS, SnapshotSpec
from schemaops.tools.infer.discovery import stem_of
from schemaops.tools.infer.files import file_folders
from schemaops.tools.infer.model import infer_model
from schemaops.tools.infer.quoting import quoting_notes, read_with_quoting
from schemaops.tools.infer.reading import Tell, infer_types, settle_reading
from schemaops.tools.infer.roles import guess_roles, has_renamed, label_withheld
from schemaops.tools.infer.schema import (
    Declared,
    infer_columns,
    infer_schema,
    likely_ids,
    without_rare_keys,
)

_FOLDER = "schemas"


class Written(NamedTuple):
    path: str
    schema: Schema
    notes: list[str]


def initialise(
    tree: Tree,
    paths: Mapping[str, str],
    spec: SnapshotSpec,
    declared: Declared,
    name: str | None,
    tell: Tell,
    held_out: Sequence[str] = (),
) -> tuple[str, Schema]:
    """Infer and write a schema from `paths` (root-relative, by snapshot), read with `spec`."""
    inputs = Inputs(tree, Cache(None), date.today())
    name = name or _stem(paths["training"])
    target = schema_path(inputs, name)
    specs = {snapshot: replace(spec, path=path) for snapshot, path in paths.items()}
    draft = Draft(inputs, specs, declared, sensitive_in(existing_schemas(tree)), tell)
    schema = draft.infer(name, guess=False)
    add_held_out(inputs, schema, held_out, spec.encoding, tell)
    write_schema(tree, target, schema)
    return target, schema


class Draft:
    """The open snapshots of a new dataset. Constraints come from the first, the baseline."""

    def __init__(
        self,
        inputs: Inputs,
        specs: Mapping[str, SnapshotSpec],
        declared: Declared,
        sensitive_elsewhere: Callable[[str], bool],
        tell: Tell,
    ) -> None:
        self._tree, self._tell, self._engine = inputs.tree, tell, LocalEngine()
        self._declared, self._sensitive_elsewhere = declared, sensitive_elsewhere
        files = {name: files_in_repository(inputs, spec.path) for name, spec in specs.items()}
        self._baseline, *later = specs
        self._in_git = {n: all(inputs.in_git(f.path) for f in own) for n, own in files.items()}
        marked = dict.fromkeys(declared.sensitive, Column(type="any", sensitive=True))
        self._files = {
            n: with_shown_paths(own, marked, self._in_git[n]) for n, own in files.items()
        }
        self._specs = dict(specs)
        # The snapshots that can be read, and their columns.
        self._tables: dict[str, Table] = {}
        self._present: dict[str, Collection[str]] = {}
        self._open_baseline()
        for name in later:
            self._open_later(name)

    @property
    def sources(self) -> dict[str, Source]:
        return {name: table.source for name, table in self._tables.items() if table.source}

    def _open_baseline(self) -> None:
        name, engine, declared = self._baseline, self._engine, self._declared
        files, spec, in_git = self._files[name], self._specs[name], self._in_git[name]
        refuse_unused_keys(spec.chosen, files[0])
        if any(is_profile(file.path) for file in files):
            stored = open_profile(files, {})
            table, typed = engine.adopt(stored), stored.columns()
        else:
            keys = [column for column, role in declared.roles.items() if role in ("id", "group")]
            spec, typed = settle_reading(files, spec, self._tell, keys=keys, in_git=in_git)
            table = engine.open(Source(files, spec, typed))
        shown = without_rare_keys(table, typed, declared, in_git, spec.path)
        self._typed, self._waivers = engine.run(shown)
        if self._waivers:
            self._tell("Left out the rare JSON keys, with a waiver: they may be private values.")
        if spec.encoding.lower() in ("utf-8", "utf8"):
            spec = replace(spec, encoding="utf-8")
        self._specs[name], self._tables[name], self._present[name] = spec, table, typed

    def _open_later(self, name: str) -> None:
        files, given = self._files[name], self._specs[name]
        spec = replace(self._specs[self._baseline], path=given.path, kind=given.kind)
        spec = self._specs[name] = with_own_keys(spec.choosing(given.chosen), files[0])
        if any(is_profile(file.path) for file in files):
            return
        spec = self._specs[name] = _with_own_quoting(files, spec, self._typed, self._tell)
        table = self._engine.open(Source(files, spec, self._typed))
        try:
            layout = self._engine.run(table.layout())
        except SchemaopsError as error:
            self._tell(f"The {name} snapshot cannot be read. {error}")
            return
        if layout.rows:
            self._tables[name], self._present[name] = table, layout.columns

    def infer(self, name: str, guess: bool) -> Schema:
        """Infer the schema. With `guess`, names also suggest the roles that were not declared."""
        run, table, typed = self._engine.run, self._tables[self._baseline], self._typed
        added = self._added_columns(guess)
        roles = self._roles(name, {n: c for own in added.values() for n, c in own.items()}, guess)

        def declared_in(columns: Collection[str]) -> Declared:
            own = {column: role for column, role in roles.items() if column in columns}
            marked = {*self._declared.sensitive, *filter(self._sensitive_elsewhere, columns)}
            return Declared(own, marked.intersection(columns))

        known = [*typed, *(column for own in added.values() for column in own)]
        require_columns([*roles, *self._declared.sensitive], known)
        others = sorted(self._tables.keys() - {self._baseline}, key=lambda n: (n != "test", n))
        later = self._tables[others[0]] if others else None
        declared, in_git = declared_in(typed), self._in_git[self._baseline]
        inferred = infer_schema(table, typed, declared, in_git, later)
        schema, ids = run(both(inferred, likely_ids(table, typed, declared)))
        schema.waivers = self._waivers
        for snapshot, columns in added.items():
            own = self._engine.open(Source(self._files[snapshot], self._specs[snapshot], columns))
            in_git = self._in_git[snapshot]
            schema.columns |= run(infer_columns(own, columns, declared_in(columns), in_git))
        self._add_snapshots(schema, roles)
        if ids:
            verb = "repeats" if len(ids) == 1 else "repeat"
            advice = "Give a key `role: id`, so that it is not a feature."
            self._tell(f"{listing(ids)} never {verb}. {advice}")
        if schema.ordered_by:
            advice = "If they are not, remove `ordered_by`."
            self._tell(
                f"The rows seem to be in time order by {listing(schema.ordered_by)}. {advice}"
            )
        sources = [Source(s.files, s.spec, schema.columns) for s in self.sources.values()]
        run(infer_model(schema, [table, *map(self._engine.open, sources[1:])], self._tell))
        if table.has_rows:
            path = self._files[self._baseline][0].path
            for column, folder in run(file_folders(schema, table, self._tree, path)).items():
                schema.columns[column].files_in = _from_schema(folder)
        return schema

    def _added_columns(self, guess: bool) -> dict[str, dict[str, Column]]:
        """Type the columns that the baseline lacks, by the first snapshot that has each."""
        added, known = {}, set(self._present[self._baseline])
        for name, table in self._tables.items():
            new = [column for column in self._present[name] if column not in known]
            # While a column is missing, a new one may be it misspelt, which `check` reports.
            if guess and new and not has_renamed(self._typed, self._present[name]):
                private = private_names(self._present[name], self._typed, self._in_git[name])
                private |= self._engine.run(rare_keys(table, self._typed))
                new = [column for column in new if column not in private]
            else:
                new = [column for column in new if column in self._declared.roles]
            if new:
                added[name] = self._engine.run(infer_types(table, new))
                known.update(new)
        return added

    def _roles(self, dataset: str, added: Mapping[str, Column], guess: bool) -> dict[str, Role]:
        declared = self._declared.roles
        if guess:
            found = self._engine.run(
                guess_roles(self._typed, added, self._tables, declared, dataset)
            )
        else:
            found = label_withheld(self._typed, self._present.get("test", self._typed), declared)
        by_role = {r: [c for c in found if found[c] == r] for r in dict.fromkeys(found.values())}
        if found:
            self._tell(f"Guessed {'; '.join(f'{r} {listing(c)}' for r, c in by_role.items())}.")
        return {**declared, **found}

    def _add_snapshots(self, schema: Schema, roles: Collection[str]) -> None:
        for name, spec in self._specs.items():
            own = replace(spec, path=_from_schema(spec.path))
            schema.snapshots[name] = own.path if own == SnapshotSpec(path=own.path) else own
        for name, column in schema.columns.items():
            if name in roles and column.role in ("label", "prediction", "score", "metadata"):
                lacking = [s for s, present in self._present.items() if name not in present]
                column.absent_in = [s for s in lacking if not schema.may_lack(s, name)]


def add_held_out(
    inputs: Inputs, schema: Schema, paths: Sequence[str], encoding: str, tell: Tell
) -> None:
    for path in paths:
        spec = SnapshotSpec(path=_from_schema(path), kind="held_out", encoding=encoding)
        spec = _with_own_quoting(files_in_repository(inputs, path), spec, {}, tell)
        schema.snapshots[unused_name(_stem(path), [*schema.snapshots, *KINDS])] = spec


def write_schema(tree: Tree, path: str, schema: Schema) -> None:
    write_file(os.path.join(tree.repo.root, path), schema_text(schema).encode())


def existing_schemas(tree: Tree) -> dict[str, Schema]:
    """Return the valid schemas by path. `check` reports the others."""
    schemas = {}
    for path in tree.ending_in(SCHEMA_SUFFIX):
        with suppress(SchemaopsError):
            schemas[path] = load_schema(tree, path).schema
    return schemas


def sensitive_in(schemas: Mapping[str, Schema]) -> Callable[[str], bool]:
    """Return a test of whether any of the schemas calls a column of that name sensitive."""

    def is_sensitive(name: str) -> bool:
        columns = (each.columns.get(name) or each.from_pattern(name) for each in schemas.values())
        return any(column and column.sensitive for column in columns)

    return is_sensitive


def _from_schema(path: str) -> str:
    return posixpath.relpath(f"/{path}", f"/{_FOLDER}")


def _with_own_quoting(
    files: list[DataFile], spec: SnapshotSpec, columns: Mapping[str, Column], tell: Tell
) -> SnapshotSpec:
    """Return `spec` with the CSV quoting that these files need. `check` reports any errors."""

    def read(attempt: SnapshotSpec) -> None:
        engine = LocalEngine()
        engine.run(engine.open(Source(files, attempt, columns)).layout())

    found = spec
    with suppress(SchemaopsError):
        found, _ = read_with_quoting(read, spec)
    for note in quoting_notes(spec, found, files[0].path):
        tell(note)
    return found


def _stem(path: str) -> str:
    names = [name for name in path.split("/") if not is_glob(name)] or ["data"]
    return stem_of(names[-1]) or "data"


def schema_path(inputs: Inputs, name: str) -> str:
    """Return where a new dataset's schema goes. Raise if it has one."""
    if re.search(r'[/\\:*?"<>|]', name) or not name.isprintable():
        raise SchemaopsError(f"{quote(name)} cannot be part of a file name. Give another `--name`.")
    target = f"{_FOLDER}/{name}{SCHEMA_SUFFIX}"
    taken = [path for path in inputs.ending_in(SCHEMA_SUFFIX) if dataset_name(path) == name]
    if taken or os.path.lexists(inputs.local(target)):
        raise SchemaopsError(
            "This schema exists. Update it with `schemaops propose`, or give another `--name`.",
            taken[0] if taken else target,
        )
    return target
