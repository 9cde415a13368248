"""Open one dataset's snapshots and run its checks. A cache hit skips this step."""

from collections.abc import Awaitable, Collection, Iterable, Mapping
from contextlib import suppress
from datetime import date
from functools import partial
from importlib import import_module

from schemaops.checks.column_patterns import match_columns
from schemaops.checks.context import Dataset, Snapshot
from schemaops.core.errors import AbsentError, SchemaopsError, UnanswerableError
from schemaops.data.readers.remote import is_database_url
from schemaops.engine.local import LocalEngine
from schemaops.engine.table import Engine
from schemaops.engine.tasks import gather
from schemaops.findings import DatasetInfo, Result
from schemaops.git.cache import Cache, Inputs
from schemaops.git.trees import RefTree, Tree
from schemaops.run.options import Options
from schemaops.run.row_hashes import hash_faulty_rows
from schemaops.schema.limits import inapplicable_limits
from schemaops.schema.load import SchemaFile, load_schema
from schemaops.schema.snapshot import SnapshotSpec

# Each is a package under `checks`.
_DATA_CHECKS = ("validation", "skew", "leakage", "model")


def open_dataset(file: SchemaFile, inputs: Inputs, options: Options) -> Dataset:
    dataset = Dataset(file, start_engine(options.engine), inputs)
    dataset.plugins = options.loaded_plugins()
    dataset.engine.lists_rows |= options.hash_rows
    typed = {name: path for (of, name), path in options.data.items() if of in (None, file.name)}
    names = {**file.schema.snapshots, **typed}
    open_snapshots(dataset, file, typed, names, chosen=options.chosen)
    if match_columns(dataset, dataset.snapshots.values()):
        open_snapshots(dataset, file, typed, names, chosen=options.chosen)
    if base := options.base:
        former_path = options.renamed.get(file.path, file.path)
        dataset.open_earlier = partial(_open_earlier, base, former_path)
        dataset.edited = [each for each in dataset.snapshots.values() if _is_edited(each, base)]
    return dataset


def _is_edited(snapshot: Snapshot, base: RefTree) -> bool:
    paths = {file.path for file in snapshot.table.source.files} if snapshot.table.source else set()
    return not paths.isdisjoint(base.edited) and not paths.isdisjoint(base.entries)


def start_engine(name: str) -> Engine:
    if name == "spark":
        from schemaops.engine.spark import SparkEngine

        return SparkEngine()
    return LocalEngine()


def open_snapshots(
    dataset: Dataset,
    naming: SchemaFile,
    typed: Mapping[str, str],
    names: Iterable[str],
    may_be_absent: bool = False,
    chosen: Mapping[str, str] = {},
) -> None:
    """Open the named snapshots from the schema's paths, or from the overrides in `typed`."""
    schema = naming.schema
    # If there is a database URL, `--table` and `--query` apply to it alone.
    targets = [*filter(is_database_url, typed.values())] or typed.values()
    for name in names:
        try:
            naming.require_snapshot(name)
            spec = schema.snapshot(name) if name in schema.snapshots else SnapshotSpec(path="")
            declared = {} if schema.kind_of(name) == "held_out" else dataset.schema.columns
            table, in_git = dataset.open(
                spec,
                declared,
                schema_path=naming.path,
                typed=typed.get(name),
                chosen=chosen if typed.get(name) in targets else {},
            )
            dataset.add(Snapshot(name, schema.kind_of(name), table, in_git))
        except SchemaopsError as error:
            if may_be_absent and isinstance(error, AbsentError):
                message = "Its files are not here, so it was neither checked nor compared."
                dataset.skipped(message, name)
                continue
            if error.path == naming.path and not error.line:
                error.line = naming.location("snapshots", name).line
            dataset.failed(error)


def _open_earlier(base: Tree, path: str, dataset: Dataset) -> Dataset | None:
    from schemaops.tools.diff.renames import comparable_renames

    inputs = Inputs(base, Cache(None), date.min)
    if base.is_file(path):
        with suppress(SchemaopsError):
            earlier = Dataset(dataset.file, dataset.engine, inputs)
            file = load_schema(inputs, path, dataset.inputs.cache)
            earlier.base_file = file = file.with_matches(dataset.file.matched)
            earlier.renamed = comparable_renames(file.schema.columns, dataset.schema.columns)
            open_snapshots(earlier, file, {}, file.schema.own_snapshots)
            # A snapshot that was renamed, or only now named, has a history at its path.
            earlier.add_existing(n for n in dataset.snapshots if n not in file.schema.snapshots)
            if any(item.cause == "not-pulled" for item in earlier.result.unchecked):
                dataset.skipped("The base's data is not pulled, so it was not compared with.")
                # Do not cache this, since pulling the data would not invalidate the entry.
                dataset.inputs.forget()
            return earlier
    return None


def judge(dataset: Dataset, only: Collection[str], diff_with: Tree | None = None) -> Result:
    """Run a dataset's checks. Waivers and severity settings are applied later."""
    for keys, message in inapplicable_limits(dataset.schema):
        dataset.failed(dataset.file.error(message, *keys))
    info = DatasetInfo(name=dataset.name, path=dataset.file.path, owner=dataset.schema.owner)
    dataset.result.datasets.append(info)
    tasks = []
    for check in _DATA_CHECKS:
        if check in only and (check != "model" or dataset.schema.model):
            try:
                for task in import_module(f"schemaops.checks.{check}").tasks(dataset):
                    tasks.append(_guarded(dataset, check, task))
            except SchemaopsError as error:
                dataset.failed(error)

    profiles = [each for each in dataset.snapshots.values() if not each.table.has_rows]
    if tasks and profiles:
        from schemaops.checks.validation.unchecked import check_profile_gaps

        gaps = (check_profile_gaps(dataset, profile, only) for profile in profiles)
        tasks += [_guarded(dataset, "validation", task) for task in gaps]

    counted = list(dataset.snapshots.values()) if tasks else []
    if "leakage" in only:
        counted += dataset.held_out.values()
    judges_history = "skew" in only or "history" in only
    if judges_history or diff_with:
        tasks.append(_compare_versions(dataset, judges_history, diff_with))

    async def count_rows(snapshot: Snapshot) -> None:
        layout = await snapshot.table.layout()
        info.rows[snapshot.name] = layout.rows
        if snapshot.kind == "held_out":
            return
        required = (
            n for n in dataset.schema.columns if not dataset.schema.may_lack(snapshot.name, n)
        )
        if absent := [name for name in required if name not in layout.columns]:
            info.absent[snapshot.name] = absent

    tasks += [_guarded(dataset, "validation", count_rows(snapshot)) for snapshot in counted]
    dataset.engine.run(gather(*tasks))
    order = list(dataset.snapshots)
    dataset.result.diffs.sort(key=lambda diff: [*order, diff.snapshot].index(diff.snapshot))
    hashing = (hash_faulty_rows(dataset, *faulty) for faulty in dataset.faulty_rows.values())
    dataset.engine.run(gather(*(_guarded(dataset, "validation", task) for task in hashing)))
    for finding in dataset.result.findings:
        if finding.count and (rows := info.rows.get(finding.snapshot or "")):
            finding.share = finding.count / rows
    if not (dataset.schema.snapshots or dataset.snapshots or dataset.result.unchecked):
        dataset.skipped("The schema names no snapshots, so no data was checked.")
    return dataset.result


async def _compare_versions(dataset: Dataset, judges_history: bool, diff_with: Tree | None) -> None:
    from schemaops.checks import history
    from schemaops.checks.history.changes import queue_statistics

    for snapshot in dataset.edited:
        queue_statistics(dataset.schema, snapshot.table, snapshot.table.has_rows)
    await dataset.earlier_after_scan()
    tasks = [_guarded(dataset, "skew", t) for t in history.tasks(dataset)] if judges_history else []
    if diff_with:
        from schemaops.tools.diff import data

        tasks += [_guarded(dataset, "history", task) for task in data.tasks(dataset, diff_with)]
    await gather(*tasks)


async def _guarded(dataset: Dataset, check: str, task: Awaitable[None]) -> None:
    try:
        await task
    except SchemaopsError as error:
        dataset.failed(error)
    except UnanswerableError as error:
        dataset.skipped(f"Some {check} checks were skipped: {error}.", check=check)
