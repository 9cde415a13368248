"""Write a new dataset's schema."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import chain, count

from schemaops.checks.validation.layout import rare_keys
from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import SCHEMA_SUFFIX, dataset_name, is_glob
from schemaops.core.privacy import refuse_private_names
from schemaops.core.text import listing, quote
from schemaops.data.readers.files import files_in_repository, with_shown_paths
from schemaops.data.readers.formats import refuse_unused_keys, with_own_keys
from schemaops.data.readers.reader import DataFile
from schemaops.data.readers.source import Source
from schemaops.engine.local import LocalEngine
from schemaops.engine.profile import is_profile
from schemaops.engine.profile.table import open_profile
from schemaops.engine.tasks import both
from schemaops.git.atomic import write_file
from schemaops.git.cache import Cache, Inputs
from schemaops.git.trees import Tree
from schemaops.schema.column import Column
from schemaops.schema.dataset import Schema
from schemaops.schema.load import parse_schema, schema_text
from schemaops.schema.snapshot import KINDS, SnapshotSpec
from schemaops.tools.infer.files import file_folders
from schemaops.tools.infer.quoting import quoting_notes, read_with_quoting
from schemaops.tools.infer.reading import Tell, settle_reading
from schemaops.tools.infer.schema import Declared, infer_schema, likely_ids

_FOLDER = "schemas"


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
    target = _target(inputs, name or _stem(paths["training"]))
    files = {snapshot: files_in_repository(inputs, path) for snapshot, path in paths.items()}
    in_git = all(tree.in_git(file.path) for file in files["training"])
    marked = dict.fromkeys(declared.sensitive, Column(type="any", sensitive=True))
    files = {name: with_shown_paths(own, marked, in_git) for name, own in files.items()}
    refuse_unused_keys(spec.chosen, files["training"][0])
    engine = LocalEngine()
    if any(is_profile(file.path) for file in files["training"]):
        stored = open_profile(files["training"], {})
        table, typed = engine.adopt(stored), stored.columns()
    else:
        keys = [column for column, role in declared.roles.items() if role in ("id", "group")]
        spec, typed = settle_reading(files["training"], spec, tell, keys=keys)
        table = engine.open(Source(files["training"], spec, typed))
    rare = () if in_git else engine.run(rare_keys(table))
    refuse_private_names(typed, {}, rare, paths["training"])
    declared = declared._replace(sensitive={*declared.sensitive, *_marked_elsewhere(tree, typed)})
    if spec.encoding.lower() in ("utf-8", "utf8"):
        spec = replace(spec, encoding="utf-8")
    specs = {
        snapshot: _with_own_quoting(own, with_own_keys(spec, own[0]), typed, tell)
        for snapshot, own in files.items()
        if snapshot != "training" and not any(is_profile(file.path) for file in own)
    }
    following = "test" if "test" in files else "serving"
    later = None
    if following in specs:
        later = engine.open(Source(files[following], specs[following], typed))
    schema, ids = engine.run(
        both(
            infer_schema(table, typed, declared, in_git, later), likely_ids(table, typed, declared)
        )
    )
    if ids:
        verb = "repeats" if len(ids) == 1 else "repeat"
        tell(f"{listing(ids)} never {verb}. Give a key `role: id`, so that it is not a feature.")
    if schema.ordered_by:
        order = listing(schema.ordered_by)
        tell(f"The rows seem to be in time order by {order}. If they are not, remove `ordered_by`.")
    for snapshot, path in paths.items():
        own = replace(
            specs.get(snapshot) or with_own_keys(spec, files[snapshot][0]), path=_from_schema(path)
        )
        schema.snapshots[snapshot] = own.path if own == SnapshotSpec(path=own.path) else own
    for path in held_out:
        own = SnapshotSpec(path=_from_schema(path), kind="held_out", encoding=spec.encoding)
        own = _with_own_quoting(files_in_repository(inputs, path), own, {}, tell)
        schema.snapshots[_unused_name(_stem(path), schema.snapshots)] = own
    if table.has_rows:
        folders = engine.run(file_folders(schema, table, tree, files["training"][0].path))
        for column, folder in folders.items():
            schema.columns[column].files_in = _from_schema(folder)
    write_file(os.path.join(tree.repo.root, target), schema_text(schema).encode())
    return target, schema


def _from_schema(path: str) -> str:
    return posixpath.relpath(f"/{path}", f"/{_FOLDER}")


def _unused_name(stem: str, taken: Collection[str]) -> str:
    """Return a snapshot name that is neither taken nor a reserved kind, such as `test`."""
    names = chain([stem], (f"{stem}_{number}" for number in count(2)))
    return next(name for name in names if name not in taken and name not in KINDS)


def _marked_elsewhere(tree: Tree, names: Collection[str]) -> Iterator[str]:
    """Yield the columns that another dataset's schema calls sensitive."""
    for path in tree.ending_in(SCHEMA_SUFFIX):
        with suppress(SchemaopsError):
            columns = parse_schema(tree.read(path), path).schema.columns
            yield from (name for name in names if name in columns and columns[name].sensitive)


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
    return re.sub(r"(?<=.)(\.\w+)?(\.gz|\.zst|\.bz2|\.json)?$", "", names[-1], count=1) or "data"


def _target(inputs: Inputs, name: str) -> str:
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
