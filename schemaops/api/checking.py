"""Check data against one schema, inside its repository or far from it."""

import os
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any

from msgspec.structs import asdict

from schemaops.api.frames import Data, to_arrow
from schemaops.api.result import Result
from schemaops.api.schemas import Schema, listed, load
from schemaops.cache import Cache, Inputs
from schemaops.checks.context import Dataset, Snapshot
from schemaops.engine.local import LocalEngine
from schemaops.engine.table import Engine, Table
from schemaops.errors import SchemaopsError
from schemaops.readers.files import files_anywhere, files_in_repository
from schemaops.readers.source import source_of
from schemaops.repo.paths import beside
from schemaops.repo.trees import Tree
from schemaops.rules import CHECKS, checks_named
from schemaops.runner.judge import judge, open_snapshots, require_snapshot
from schemaops.runner.verdict import Judged, waivers_of
from schemaops.schema.column import Column

SchemaOrPath = Schema | str | os.PathLike[str]
# Makes a table of a frame, given the columns and the name that findings show for it.
FrameOpener = Callable[[Any, Mapping[str, Column], str], Table]


def check(
    schema: SchemaOrPath,
    /,
    *,
    only: str | Sequence[str] = CHECKS,
    alone: bool = False,
    as_of: date | None = None,
    **snapshots: Data,
) -> Result:
    """Check a schema's snapshots, with those given by name in the place of its own.

    With `alone`, the schema's other snapshots are left out.
    """
    engine = LocalEngine()

    def open_frame(frame: Any, columns: Mapping[str, Column], shown: str) -> Table:
        return engine.open(source_of(to_arrow(frame), columns, shown))

    return check_with(engine, open_frame, schema, snapshots, only, alone, as_of)


def check_with(
    engine: Engine,
    open_frame: FrameOpener,
    schema: SchemaOrPath,
    snapshots: Mapping[str, Any],
    only: str | Sequence[str],
    alone: bool,
    as_of: date | None,
) -> Result:
    if not isinstance(schema, Schema | str | os.PathLike):
        raise SchemaopsError("The schema comes first: `check(schema, serving=frame)`.")
    schema = schema if isinstance(schema, Schema) else load(schema)
    checks, today = checks_named(listed(only)), as_of or date.today()
    if not checks:
        raise SchemaopsError("`only` names no check.")
    file, repo, settings = schema.home
    tree = Tree(repo) if repo else None
    for name in snapshots:
        require_snapshot(file, name)
    own = [name for name in file.schema.snapshots if name not in snapshots and not alone]
    if not own and not snapshots:
        raise SchemaopsError("There is no data to check. Pass some, such as `serving=frame`.")
    dataset = Dataset(file, engine, Inputs(tree, Cache(None), today) if tree else None)
    paths = {n: os.fspath(d) for n, d in snapshots.items() if isinstance(d, str | os.PathLike)}
    if tree is None:
        folder = os.path.dirname(file.path)
        paths |= {
            n: os.path.normpath(os.path.join(folder, file.schema.snapshot(n).path)) for n in own
        }
    # A deployed job often has the schema, but not the repository's data.
    at_hand = [name for name in own if not snapshots or _is_at_hand(dataset, name, paths.get(name))]
    open_snapshots(dataset, file, paths, at_hand)
    for name, data in snapshots.items():
        if name in paths:
            open_snapshots(dataset, file, paths, [name])
        else:
            table = open_frame(data, file.schema.columns, f"<{name}>")
            dataset.snapshots[name] = Snapshot(name, file.schema.kind_of(name), table, False)
    order = [*file.schema.snapshots, *snapshots]
    dataset.snapshots = {n: dataset.snapshots[n] for n in order if n in dataset.snapshots}
    judged = Judged(judge(dataset, checks), waivers_of(file))
    return Result(**asdict(judged.settled(settings, today, () if alone else checks)))


def _is_at_hand(dataset: Dataset, name: str, path: str | None) -> bool:
    """Say so if the snapshot's files are not here. Files that are here must be readable."""
    try:
        if path:
            files_anywhere(path)
        else:
            written = dataset.schema.snapshot(name).path
            files_in_repository(dataset.inputs, beside(dataset.file.path, written))
    except SchemaopsError:
        dataset.skipped("Its files are not here, so it was neither checked nor compared.", name)
        return False
    return True
