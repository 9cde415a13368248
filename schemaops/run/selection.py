"""Find the schemas, and decide which datasets a set of paths belongs to."""

import posixpath
import re
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial

from msgspec import Struct

from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import (
    SCHEMA_SUFFIX,
    ancestors,
    beside,
    covers,
    dataset_name,
    is_forbidden,
    is_glob,
    leads_into,
)
from schemaops.core.settings import Settings
from schemaops.core.text import quote
from schemaops.findings import Location, Result, Unchecked
from schemaops.git.cache import Inputs
from schemaops.git.links import with_aliases
from schemaops.git.trees import Tree

_DVC_FILES = ("dvc.lock", "dvc.yaml", ".dvcignore")


class Footprint(Struct):
    """The paths and other datasets that a dataset depends on, according to its schema."""

    patterns: list[str] = []
    references: list[str] = []
    # The folders of the files that its columns name.
    folders: list[str] = []
    columns: list[str] = []
    # The files that it extends, which are among `patterns` too.
    shared: list[str] = []
    column_patterns: list[str] = []
    # Why the schema does not load.
    fault: str | None = None

    def declares(self, name: str) -> bool:
        return name in self.columns or any(fnmatchcase(name, p) for p in self.column_patterns)

    def refers_to(self, schema_path: str) -> bool:
        return any(r.startswith(f"{dataset_name(schema_path)}.") for r in self.references)


def find_schemas(tree: Tree, settings: Settings) -> list[str]:
    return [path for path in tree.ending_in(SCHEMA_SUFFIX) if not settings.excludes(path)]


def without_namesakes(selected: list[str], schemas: list[str], result: Result) -> list[str]:
    named: dict[str, list[str]] = {}
    for path in schemas:
        named.setdefault(dataset_name(path), []).append(path)
    for name in dict.fromkeys(map(dataset_name, selected)):
        for path in named[name][1:]:
            message = f"Dataset names are unique, but {quote(named[name][0])} has this one too."
            result.unchecked.append(Unchecked(message=message, location=Location(path)))
    return [path for path in selected if named[dataset_name(path)][0] == path]


def footprint(inputs: Inputs, schema_path: str) -> Footprint:
    return inputs.remembered(f"footprint {schema_path}", Footprint, partial(_trace, schema_path))


def trace_footprints(inputs: Inputs, schemas: list[str]) -> dict[str, Footprint]:
    def trace_each(inner: Inputs) -> dict[str, Footprint]:
        return {schema: footprint(inner, schema) for schema in schemas}

    # One cache entry for all schemas avoids opening one for each, on every commit.
    return inputs.remembered("footprints", dict[str, Footprint], trace_each, variant=ascii(schemas))


def _trace(path: str, inputs: Inputs) -> Footprint:
    from schemaops.schema.load import load_schema

    try:
        file = load_schema(inputs, path, inputs.cache)
        schema, shared = file.schema, [document.path for document in file.shared]
        columns = [*schema.columns.values(), *schema.column_patterns.values()]
        written = [schema.snapshot(name).path for name in schema.snapshots]
        written += schema.model.paths() if schema.model else []
        references = [column.references for column in columns if column.references]
        folders = [beside(path, c.files_in) for c in columns if c.files_in]
        patterns = [*(beside(path, pattern) for pattern in written), *shared]
        names = list(schema.columns)
        return Footprint(patterns, references, folders, names, shared, [*schema.column_patterns])
    except SchemaopsError as error:
        shared = _shared_paths(path, inputs)
        return Footprint([*_possible_paths(path, inputs), *shared], shared=shared, fault=str(error))


def _shared_paths(path: str, inputs: Inputs) -> list[str]:
    """Return the files that an invalid schema extends, up to the first that cannot be read."""
    from schemaops.schema.extends import SharedFiles
    from schemaops.schema.yamltext.document import Document

    shared = SharedFiles(inputs)
    with suppress(SchemaopsError):
        shared.extended_by(Document(inputs.read(path), path))
    return [path for path in shared.paths if not is_forbidden(path)]


def _possible_paths(path: str, inputs: Inputs) -> list[str]:
    """Guess the data paths of an invalid schema, so that changes to its data are still noticed."""
    patterns = []
    with suppress(SchemaopsError):
        text = re.sub(r"(?m)(^|\s)#.*", "", inputs.read(path).decode(errors="replace"))
        for value in re.findall(r":[ \t]+[\"']?([^\"',{}\r\n]*\w[*/]*)", text):
            with suppress(SchemaopsError):
                patterns.append(beside(path, value))
    return patterns


def select(
    inputs: Inputs,
    footprints: dict[str, Footprint],
    paths: list[str],
    result: Result,
    also: set[str],
) -> list[str]:
    """Return the schemas in `also`, those the paths belong to, and those that refer to these."""
    tree = inputs.tree
    # A DVC file stands for its data.
    named = with_aliases(tree, {path.removesuffix(".dvc") for path in paths})
    folders = {folder for path in named for folder in ancestors(path)}
    touches_dvc = any(posixpath.basename(path) in _DVC_FILES for path in paths)

    def is_touched(pattern: str) -> bool:
        return (
            pattern in named
            or pattern in folders
            or not named.isdisjoint(ancestors(pattern))
            or (pattern not in tree.paths and any(covers(pattern, path) for path in named))
            # A link to a folder, a submodule or a folder of DVC's changes all that is below it.
            or (
                is_glob(pattern)
                and any(leads_into(pattern, p) and not tree.is_file(p) for p in named)
            )
            or (touches_dvc and not _is_all_versioned(tree, pattern))
        )

    touched = also | {s for s, f in footprints.items() if any(map(is_touched, [s, *f.patterns]))}
    touched |= {s for s, f in footprints.items() if any(map(is_touched, f.folders))}
    changed = [*touched, *(path for path in named if path.endswith(SCHEMA_SUFFIX))]
    touched |= {s for s, f in footprints.items() if f.references and any(map(f.refers_to, changed))}
    for schema, traced in footprints.items():
        if traced.fault and schema not in touched:
            message = f"This schema does not load, so its data was not checked: {traced.fault}"
            result.unchecked.append(
                Unchecked(message=message, dataset=dataset_name(schema), cause="skipped")
            )
    return [schema for schema in footprints if schema in touched]


def _is_all_versioned(tree: Tree, pattern: str) -> bool:
    files = files_here(tree, [pattern])
    return bool(files) and all(map(tree.is_versioned, files))


def files_here(tree: Tree, patterns: list[str]) -> list[str]:
    """Return the files that match the patterns. Errors are left for the checks to report."""
    files = []
    for pattern in patterns:
        with suppress(SchemaopsError, OSError):
            files += tree.expand(pattern)
    return files
