"""Filter a snapshot of a repository's dataset into files."""

import os
from datetime import date
from typing import NamedTuple

from schemaops.checks.column_patterns import match_columns
from schemaops.checks.context import Dataset
from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import dataset_name
from schemaops.core.settings import Settings, load_settings
from schemaops.core.text import listing, no_such
from schemaops.engine.local import LocalEngine
from schemaops.findings import Result
from schemaops.git.cache import Cache, Inputs
from schemaops.git.overwrite import guarding
from schemaops.git.repo import Repo
from schemaops.git.trees import Tree
from schemaops.run.filter import evaluations_for, find_rejects
from schemaops.run.judge import open_snapshots
from schemaops.run.options import Options
from schemaops.run.plugins import match_plugins
from schemaops.run.selection import find_schemas
from schemaops.schema.load import load_schema
from schemaops.tools.filter.output import MALFORMED, write_rows
from schemaops.tools.sampling import refuse_source_as_output
from schemaops.tools.sampling.plan import SamplingOptions, plan_copy
from schemaops.tools.sampling.workspace import Workspace


class Summary(NamedTuple):
    kept: int
    rows: int
    counts: dict[str, int]
    result: Result


def filter_files(
    tree: Tree, target: str, options: Options, output: str, rejects_path: str | None, force: bool
) -> Summary:
    outputs, settings = [output, *filter(None, [rejects_path])], load_settings(tree)
    if len({*map(os.path.realpath, outputs)}) < len(outputs):
        raise SchemaopsError("The rejected rows need a file of their own.")
    dataset, name = _open(tree, settings, target, options)
    snapshot = dataset.snapshots.get(name)
    if not snapshot or not (source := snapshot.table.source):
        return Summary(0, 0, {}, find_rejects(dataset, name, settings)[1])
    shown = SamplingOptions(source.files[0].path)
    plan = plan_copy(Workspace([tree.repo.root]), shown._replace(source="-"), outputs, dataset.file)
    plan = plan._replace(key=(), options=shown, spec=source.spec, enters_git=False)
    for each in [snapshot, *evaluations_for(dataset, snapshot)]:
        refuse_source_as_output(plan, each.table.source.files if each.table.source else [])
    if not snapshot.in_git and not force:
        _refuse_sensitive(dataset, tree.repo, outputs)

    rejects, result = find_rejects(dataset, name, settings)
    if result.exit_code() == 2:
        return Summary(0, 0, {}, result)
    with guarding(outputs, ["filter", *(file.local for file in source.files)], force):
        kept, malformed = write_rows(plan._replace(outputs=[output]), source, rejects, rejects_path)
    counts = rejects.counts() | ({MALFORMED: malformed} if malformed else {})
    return Summary(kept, rejects.rows + malformed, counts, result)


def _open(tree: Tree, settings: Settings, target: str, options: Options) -> tuple[Dataset, str]:
    """Open `[DATASET:]SNAPSHOT`, and the snapshots that it is compared with."""
    schemas = {dataset_name(path): path for path in find_schemas(tree, settings)}
    wanted, _, name = target.rpartition(":")
    if not wanted and len(schemas) != 1:
        raise SchemaopsError(f"There are {len(schemas)} datasets, so write `DATASET:SNAPSHOT`.")
    wanted = wanted or next(iter(schemas))
    if unknown := {wanted, *(of for of, _ in options.data if of)} - schemas.keys():
        raise SchemaopsError(no_such("dataset", min(unknown), schemas))
    inputs = Inputs(tree, Cache(None), options.as_of or date.today())
    file = load_schema(inputs, schemas[wanted])
    typed = {
        snapshot: path for (of, snapshot), path in options.data.items() if of in (None, wanted)
    }
    for snapshot in typed:
        file.require_snapshot(snapshot)
    if name not in (known := [*{**file.schema.snapshots, **typed}]):
        raise SchemaopsError(no_such("snapshot", name, known))
    dataset = Dataset(file, LocalEngine(), inputs)
    dataset.plugins = options.loaded_plugins()
    match_plugins(inputs, options, settings, list(schemas.values()), dataset.result)
    is_training = file.schema.kind_of(name) == "training"
    kinds = ("test", "held_out") if is_training else ("training",)
    others = [other for other in known if file.schema.kind_of(other) in kinds]

    def open_all() -> None:
        open_snapshots(dataset, file, typed, [name], chosen=options.chosen)
        if (own := dataset.snapshots.get(name)) and own.table.source:
            own.table.source.skips_malformed = True
        open_snapshots(dataset, file, typed, others, may_be_absent=not is_training)

    open_all()
    if match_columns(dataset, dataset.snapshots.values()):
        open_all()
    return dataset, name


def _refuse_sensitive(dataset: Dataset, repo: Repo, outputs: list[str]) -> None:
    sensitive = [name for name, column in dataset.schema.columns.items() if column.holds_sensitive]
    for output in outputs if sensitive else ():
        if output != "-" and (path := repo.relative(output)) and not repo.ignores(path):
            message = f"The rows are not in git, and {listing(sensitive)} may be sensitive."
            raise SchemaopsError(f"{message} Have git ignore this file, or add `--force`.", output)
