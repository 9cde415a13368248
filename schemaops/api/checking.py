"""Check or filter data against one schema, with or without a git repository."""

import os
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from typing import Any

from msgspec.structs import asdict, replace

from schemaops.api.frames import Data, to_arrow
from schemaops.api.result import Filtered, Result
from schemaops.api.schemas import Schema, listed, load
from schemaops.checks.column_patterns import match_columns, with_matched_columns
from schemaops.checks.context import Dataset, Snapshot
from schemaops.core.errors import SchemaopsError
from schemaops.core.plugins import Plugin, Plugins
from schemaops.core.rules import CHECKS, checks_named
from schemaops.core.settings import Settings
from schemaops.data.readers.source import source_of
from schemaops.engine.local import LocalEngine
from schemaops.engine.stats.arrays import to_mask
from schemaops.engine.table import Engine, Table
from schemaops.git.cache import Cache, Inputs
from schemaops.git.trees import Tree
from schemaops.run.judge import judge, open_snapshots
from schemaops.run.plugins import unloaded_rules, unused_rules
from schemaops.run.verdict import Judged, waivers_of
from schemaops.schema.column import Column
from schemaops.schema.load import SchemaFile

SchemaOrPath = Schema | str | os.PathLike[str]
# Opens a data frame as a table, given its columns and the name to show in findings.
FrameOpener = Callable[[Any, Mapping[str, Column], str], Table]


def check(
    schema: SchemaOrPath,
    /,
    *,
    only: str | Sequence[str] = CHECKS,
    alone: bool = False,
    as_of: date | None = None,
    plugins: Sequence[Plugin] = (),
    **snapshots: Data,
) -> Result:
    """Check a schema's snapshots. Data passed by keyword replaces the snapshot of that name.

    With `alone`, the schema's other snapshots are left out. `plugins` holds functions marked with
    `schemaops.rule`, or their files.
    """
    engine = LocalEngine()
    open_frame = _frame_opener(engine)
    return check_with(engine, open_frame, schema, snapshots, only, alone, as_of, plugins)


def filter(
    schema: SchemaOrPath,
    /,
    *,
    alone: bool = False,
    as_of: date | None = None,
    plugins: Sequence[Plugin] = (),
    raise_for_errors: bool = True,
    **snapshots: Data,
) -> Filtered:
    """Find the rows of the first snapshot given that pass, and the reason for each other row.

    An error that no row is to blame for, such as a missing column, raises `CheckFailedError`.
    """
    from schemaops.run.filter import find_rejects

    if not snapshots:
        raise SchemaopsError("There is no data to filter. Pass some, such as `serving=frame`.")
    engine, name = LocalEngine(), next(iter(snapshots))
    dataset, settings = _open(engine, _frame_opener(engine), schema, snapshots, alone, as_of)
    _load_plugins(dataset, plugins, settings)
    rejects, remaining = find_rejects(dataset, name, settings)
    result = Result(**asdict(remaining))
    if raise_for_errors or result.exit_code() == 2:
        result.raise_for_errors()
    reasons = rejects.reasons(0, rejects.rows)
    return Filtered(to_mask(reasons.is_null()), reasons.to_pylist(), rejects.counts(), result)


def _frame_opener(engine: Engine) -> FrameOpener:
    # A frame may be opened twice, and a stream of batches can be read only once.
    converted: dict[str, Any] = {}

    def open_frame(frame: Any, columns: Mapping[str, Column], shown: str) -> Table:
        if shown not in converted:
            converted[shown] = to_arrow(frame)
        return engine.open(source_of(converted[shown], columns, shown))

    return open_frame


def check_with(
    engine: Engine,
    open_frame: FrameOpener,
    schema: SchemaOrPath,
    snapshots: Mapping[str, Any],
    only: str | Sequence[str],
    alone: bool,
    as_of: date | None,
    plugins: Sequence[Plugin],
) -> Result:
    """Run `check` on the given engine, local or Spark."""
    checks = checks_named(listed(only))
    if not set(checks) - {"determinism"}:
        raise SchemaopsError("`only` names no check of data. Only the command checks code.")
    dataset, settings = _open(engine, open_frame, schema, snapshots, alone, as_of)
    if "validation" in checks:
        _load_plugins(dataset, plugins, settings)
    judged = Judged(judge(dataset, checks), waivers_of(dataset.file))
    # With snapshots left out, a waiver that nothing matched may still be in use.
    return Result(**asdict(judged.settled(settings, dataset.as_of, () if alone else checks)))


def _open(
    engine: Engine,
    open_frame: FrameOpener,
    schema: SchemaOrPath,
    snapshots: Mapping[str, Any],
    alone: bool,
    as_of: date | None,
) -> tuple[Dataset, Settings]:
    if not isinstance(schema, Schema | str | os.PathLike):
        raise SchemaopsError("The schema comes first: `check(schema, serving=frame)`.")
    schema = schema if isinstance(schema, Schema) else load(schema)
    today = _day(as_of)
    file, repo, settings = schema.home
    for name in snapshots:
        file.require_snapshot(name)
    own = [name for name in file.schema.snapshots if name not in snapshots and not alone]
    if not own and not snapshots:
        raise SchemaopsError("There is no data to check. Pass some, such as `serving=frame`.")

    dataset = Dataset(file, engine, Inputs(Tree(repo), Cache(None), today) if repo else None)
    dataset.as_of = today
    paths = {} if repo else {name: _beside_schema(file, name) for name in own}

    def open_all() -> None:
        # A deployed job often has the schema, but not the repository's data.
        open_snapshots(dataset, file, paths, own, may_be_absent=bool(snapshots))
        for name, data in snapshots.items():
            if isinstance(data, str | os.PathLike):
                open_snapshots(dataset, file, {name: os.fspath(data)}, [name])
            else:
                table = open_frame(data, dataset.schema.columns_of(name), f"<{name}>")
                dataset.add(Snapshot(name, file.schema.kind_of(name), table, in_git=False))

    if alone:
        _match_left_out(dataset, snapshots, Tree(repo) if repo else None)
    open_all()
    if match_columns(dataset, dataset.snapshots.values()):
        open_all()
    # Order the snapshots as the CLI does, so that findings come in the same order.
    order = [*file.schema.snapshots, *snapshots]
    dataset.snapshots = {n: dataset.snapshots[n] for n in order if n in dataset.snapshots}
    return dataset, settings


def _load_plugins(dataset: Dataset, plugins: Sequence[Plugin], settings: Settings) -> None:
    dataset.plugins = loaded = Plugins(plugins).loaded
    dataset.result.unchecked += unloaded_rules(loaded, settings)
    # A file's other rules may be for other schemas.
    columns = {dataset.file.path: [*dataset.schema.columns]}
    dataset.result.unchecked += unused_rules(replace(loaded, given=frozenset()), columns)


def _match_left_out(dataset: Dataset, given: Mapping[str, Any], tree: Tree | None) -> None:
    """Expand patterns with the snapshots that are not checked, to know what the data lacks."""
    left_out = [name for name in dataset.schema.own_snapshots if name not in given]
    try:
        dataset.file = with_matched_columns(dataset.file, tree, left_out)
        dataset.schema = dataset.file.schema
    except SchemaopsError as error:
        dataset.skipped(f"Columns that the data lacks may go unnoticed. {error.message}")


def _day(as_of: date | None) -> date:
    if not isinstance(as_of, date | None):
        raise SchemaopsError("`as_of` takes a `datetime.date`.")
    return as_of.date() if isinstance(as_of, datetime) else as_of or date.today()


def _beside_schema(file: SchemaFile, snapshot: str) -> str:
    written = file.schema.snapshot(snapshot).path
    return os.path.normpath(os.path.join(os.path.dirname(file.path), written))
