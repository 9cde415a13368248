"""Find the datasets of a repository or folder, and write a schema for each."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import SCHEMA_SUFFIX, beside, covers, dataset_name
from schemaops.core.settings import load_settings
from schemaops.core.text import counted, listing, quote
from schemaops.data.readers.csv_dialect import no_header
from schemaops.data.readers.folders import is_data_file
from schemaops.git.cache import Cache, Inputs
from schemaops.git.trees import Tree
from schemaops.run import initialise
from schemaops.run.initialise import Written
from schemaops.schema.dataset import Schema
from schemaops.schema.snapshot import KINDS, SnapshotSpec
from schemaops.tools.infer import discovery
from schemaops.tools.infer.candidates import candidates_at, table_paths, visible_files
from schemaops.tools.infer.discovery import Candidate
from schemaops.tools.infer.names import is_not_dataset
from schemaops.tools.infer.references import add_references
from schemaops.tools.infer.schema import Declared


class Discovered(NamedTuple):
    written: list[Written]
    # What was skipped, and why.
    notes: list[str]
    errors: list[SchemaopsError]


def holds_several_splits(tree: Tree, pattern: str) -> bool:
    return len(discovery.splits_among(table_paths(tree.expand(pattern)))) > 1


def discover(
    tree: Tree,
    within: str | None,
    spec: SnapshotSpec,
    declared: Declared,
    name: str | None = None,
    held_out: Sequence[str] = (),
) -> Discovered:
    """Write a schema for each new dataset in the repository, or `within` a folder or glob."""
    inputs, found = Inputs(tree, Cache(None), date.today()), Discovered([], [], [])
    existing = initialise.existing_schemas(tree)
    datasets = _new_datasets(_datasets(inputs, within, spec, found.notes), existing, found.notes)
    taken = [dataset_name(path).lower() for path in inputs.ending_in(SCHEMA_SUFFIX)]
    baselines = [next(iter(own.values())) for own in datasets]
    names = discovery.dataset_names(baselines, taken, os.path.basename(tree.repo.root))
    if name and len(names) > 1:
        raise SchemaopsError(f"`--name` names one dataset, but there are {listing(names)}.")
    sensitive, drafted = initialise.sensitive_in(existing), {}
    for own_name, snapshots in zip([name] if name and names else names, datasets, strict=True):
        notes, first = list[str](), next(iter(snapshots.values()))
        try:
            path = initialise.schema_path(inputs, own_name)
            draft = _draft(inputs, snapshots, declared, sensitive, notes)
            schema = draft.infer(own_name, guess=True)
            initialise.add_held_out(inputs, schema, held_out, spec.encoding, notes.append)
        except SchemaopsError as error:
            place = error.path or first.spec.path
            found.errors.append(SchemaopsError(error.message, place, error.line))
            continue
        if features := [b.spec.path for b in baselines if discovery.holds_labels_of(first, b)]:
            notes.append(
                f"These seem to be the labels of {listing(features)}, but each is checked alone. "
                "To have label leaks found, write features and labels to one file."
            )
        drafted[own_name] = schema, draft.sources
        found.written.append(Written(path, schema, notes))
    by_name = dict(zip(drafted, found.written, strict=True))
    for dataset, column in add_references(drafted):
        target = by_name[dataset].schema.columns[column].references
        by_name[dataset].notes.append(f"{quote(column)} references {quote(target)}.")
    for each in found.written:
        initialise.write_schema(tree, each.path, each.schema)
    return found


def _datasets(
    inputs: Inputs, within: str | None, spec: SnapshotSpec, notes: list[str]
) -> list[dict[str, Candidate]]:
    files = visible_files(inputs) if within is None else inputs.expand(within)
    paths, settings = table_paths(files), load_settings(inputs.tree)
    others = {p for p in paths if within is None and (is_not_dataset(p) or settings.excludes(p))}
    wanted = [replace(spec, path=path) for path in paths if path not in others]
    found = [each for own in wanted for each in candidates_at(inputs, own)]
    no_table = set(paths) - others - {each.spec.path for each in found}
    for skipped, cause in ((others, "as not the project's data"), (no_table, "with no table")):
        # Nobody expects a schema for a licence or a list of requirements.
        if shown := sorted(path for path in skipped if not path.endswith(".txt")):
            notes.append(f"Skipped {counted(len(shown), 'file')} {cause}: {listing(shown, 3)}.")
    return discovery.pair_splits([*discovery.join_parts(found, [*filter(is_data_file, files)])])


def _new_datasets(
    datasets: list[dict[str, Candidate]], existing: Mapping[str, Schema], notes: list[str]
) -> list[dict[str, Candidate]]:
    """Leave out the datasets of which a schema already reads some file."""
    read = [
        (path, beside(path, spec.path), spec.chosen)
        for path, schema in existing.items()
        for spec in [
            *map(schema.snapshot, schema.snapshots),
            *(SnapshotSpec(path=own) for own in (schema.model.paths() if schema.model else ())),
        ]
    ]

    def reader_of(spec: SnapshotSpec) -> str | None:
        for path, pattern, chosen in read:
            is_same_table = not (chosen and spec.chosen) or chosen == spec.chosen
            if is_same_table and (covers(pattern, spec.path) or covers(spec.path, pattern)):
                return path
        return None

    new = []
    kept: set[str] = set()
    for dataset in datasets:
        readers = {each.spec.path: reader_of(each.spec) for each in dataset.values()}
        if not (schema := next(filter(None, readers.values()), None)):
            new.append(dataset)
        elif unread := [path for path, reader in readers.items() if not reader]:
            notes.append(f"Add {listing(unread)} to the snapshots of {quote(schema, 200)}.")
        kept.update(filter(None, readers.values()))
    if kept:
        notes.append(f"Left {counted(len(kept), 'existing schema')} unchanged.")
    return new


def _draft(
    inputs: Inputs,
    snapshots: Mapping[str, Candidate],
    declared: Declared,
    sensitive: Callable[[str], bool],
    notes: list[str],
) -> initialise.Draft:
    """Open the snapshots, without a header if the first row turns out to be data."""
    specs = {
        name: replace(
            each.spec,
            kind=None if name in KINDS else "serving" if each.split == "serving" else "test",
        )
        for name, each in snapshots.items()
    }
    try:
        return initialise.Draft(inputs, specs, declared, sensitive, notes.append)
    except SchemaopsError as error:
        if error.message != no_header("", 1).message:
            raise
    notes[:] = ["The first row looks like data, so the columns are numbered. Name them."]
    specs = {name: replace(spec, header=False) for name, spec in specs.items()}
    return initialise.Draft(inputs, specs, declared, sensitive, notes.append)
