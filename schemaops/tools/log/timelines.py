"""Walk back through a dataset's commits, and collect their statistics as time series."""

import math
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from itertools import chain, islice, tee

from schemaops.checks.column_patterns import with_matched_columns
from schemaops.checks.context import Dataset
from schemaops.checks.history.past import VersionReader
from schemaops.checks.history.statistics import LIMITS
from schemaops.checks.history.versions import MAX_COMMITS, Revision, Version, revisions, version_at
from schemaops.core.errors import SchemaopsError
from schemaops.core.progress import PROGRESS
from schemaops.core.text import quote
from schemaops.engine.local import LocalEngine
from schemaops.git.cache import Inputs
from schemaops.git.trees import RefTree
from schemaops.schema.load import SchemaFile
from schemaops.schema.snapshot import SnapshotSpec
from schemaops.tools.log import SHARES, Break, Commit, Log, Series, Timeline
from schemaops.tools.log.entries import Entry, metrics_file_entry, snapshot_entry

_Measure = Callable[[Version, Revision | None, Iterator[Revision], Inputs], Entry]


def dataset_log(file: SchemaFile, inputs: Inputs, snapshot: str | None, count: int) -> Log:
    """Build the log of a dataset's last `count` versions, reading each with the current schema."""
    file = with_matched_columns(file, inputs)
    schema, head = file.schema, RefTree(inputs.tree, "HEAD")
    reader = VersionReader(Dataset(file, LocalEngine(), inputs))
    log = Log(dataset=file.name, timelines=[], notes=[])

    def add(name: str | None, spec: SnapshotSpec, measure: _Measure) -> None:
        today = Version.at_path(head, file, spec)
        version = version_at(head, file.path, name or "", inputs.cache) or today
        if version.object_ids():
            log.timelines.append(_timeline(file, inputs, name, version, measure, count))
        else:
            log.notes.append(f"No commit holds {quote(today.spec.path)}, so it has no history.")

    for name in [snapshot] if snapshot else schema.own_snapshots:
        add(name, schema.snapshot(name), partial(snapshot_entry, reader, name))
    for number, budget in enumerate(schema.model.budgets if schema.model and not snapshot else []):
        add(None, SnapshotSpec(path=budget.file), partial(metrics_file_entry, reader, number))
    if not schema.own_snapshots and not log.timelines:
        log.notes.append("The schema names no snapshots.")
    if head.repo.is_shallow() and any(len(t.commits) < count for t in log.timelines):
        log.notes.append("This clone is shallow. `git fetch --unshallow` brings earlier commits.")
    return log


def _timeline(
    file: SchemaFile, inputs: Inputs, name: str | None, last: Version, measure: _Measure, count: int
) -> Timeline:
    path = last.spec.path
    # Each commit is judged against those before it, which one walk finds for all.
    (walk,) = tee(revisions(last, file.path, name or "", inputs.cache, count + MAX_COMMITS * 4), 1)
    entries: dict[str, Entry] = {}
    version = last
    # One more than is shown tells whether a metric was past its limit already.
    for revision in islice(chain(walk, [None]), count + bool(file.schema.model)):
        commit = revision.commit if revision else version.last_commit()
        PROGRESS.start(name or path, min(len(entries), count - 1), count)
        compute = partial(measure, version, revision, copy(walk))
        # Keying by three digits of the commit hash bounds the number of cache entries.
        key, variant = f"log {file.path} {name} {path} {commit[:3]}", f"{commit} {file.schema}"
        try:
            entries[commit] = inputs.remembered(key, Entry, compute, f"{variant} {not revision}")
        except SchemaopsError as error:
            entries[commit] = Entry(unchecked=[f"It cannot be read: {error.message}"])
        version = revision.before if revision else version
    commits = []
    past_limits: dict[str, Break] = {}
    for commit, day, subject in last.tree.repo.describe([*reversed(entries)]):
        entry = entries[commit]
        newly = [found for key, found in entry.past_limits.items() if key not in past_limits]
        breaks = entry.breaks + newly
        past_limits = entry.past_limits if entry.figures else past_limits
        commits.append(
            Commit(id=commit, date=day, subject=subject, breaks=breaks, unchecked=entry.unchecked)
        )
    commits = commits[-count:]
    series = _series(commits, [entries[commit.id] for commit in commits])
    return Timeline(snapshot=name, path=path, commits=commits, series=series)


def _series(commits: list[Commit], entries: list[Entry]) -> list[Series]:
    """Build a series per statistic: row counts first, then metrics, then those with findings."""
    found: dict[tuple[str, str | None, bool], list[float | None]] = {}
    for position, entry in enumerate(entries):
        for figure in entry.figures:
            key = figure.statistic, figure.column, figure.is_metric
            found.setdefault(key, [None] * len(entries))[position] = figure.value
    series = [
        Series(
            statistic=statistic,
            column=column,
            is_metric=is_metric,
            values=values,
            moved=_has_moved(None if is_metric else statistic, values),
            broke_at=[
                commit.id
                for commit in commits
                if any(_concerns(each, statistic, column) for each in commit.breaks)
            ],
        )
        for (statistic, column, is_metric), values in found.items()
    ]
    return sorted(series, key=lambda s: (s.statistic != "rows", not s.is_metric, not s.broke_at))


def _concerns(found: Break, statistic: str, column: str | None) -> bool:
    name = "rows" if found.statistic.startswith("rows") else found.statistic
    return name == statistic and (column in found.columns if column else not found.columns)


def _has_moved(statistic: str | None, values: list[float | None]) -> bool:
    """Whether the values vary by more than the history check's minimum reportable change."""
    known = [value for value in values if value is not None]
    low, high = min(known), max(known)
    if statistic not in LIMITS:
        return low != high
    if statistic in SHARES:
        return high - low > LIMITS[statistic].floor
    return high - low > math.expm1(LIMITS[statistic].floor) * min(abs(low), abs(high))
