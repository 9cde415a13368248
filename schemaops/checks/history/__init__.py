"""Is a change to a snapshot far outside the changes that git holds before it?

`changes` measures one change by the `statistics`. Only if one of them passes its floor does `past`
measure the earlier `versions` too, from which `usual` sets the limit.
"""

from collections.abc import Iterable

from schemaops.checks.context import Dataset, Snapshot, Tasks
from schemaops.checks.history.changes import Change, Step, measure_step
from schemaops.checks.history.past import Past
from schemaops.checks.history.statistics import LIMITS
from schemaops.checks.history.usual import floor_of, is_suspect, limit_for, size_of, usual_for
from schemaops.checks.history.versions import version_at
from schemaops.checks.history.wording import describe
from schemaops.core.errors import SchemaopsError
from schemaops.findings import Edit
from schemaops.git.trees import RefTree

_RISK = "it accepts a change to the data that is far outside the usual"


def tasks(dataset: Dataset) -> Tasks:
    if base := dataset.earlier:
        for name, snapshot in dataset.snapshots.items():
            if name in base.snapshots and dataset.has_changed(snapshot):
                yield _check_change(dataset, base, snapshot)


async def _check_change(dataset: Dataset, base: Dataset, snapshot: Snapshot) -> None:
    try:
        step = await measure_step(
            dataset.schema, base.snapshots[snapshot.name].table, snapshot.table
        )
    except SchemaopsError:
        # If it is today's file that cannot be read, this raises that error again.
        await snapshot.table.layout()
        # The change under review may be the very one that mends the file.
        message = "Its earlier version cannot be read, so the two were not compared."
        return dataset.skipped(message, snapshot.name, "history")
    suspects = list(filter(is_suspect, step.changes))
    tree, file = base.inputs.tree, base.base_file
    if not suspects or not isinstance(tree, RefTree) or not file:
        return None
    last = version_at(tree, file.path, snapshot.name, dataset.inputs.cache)
    assert last
    past = Past(dataset, base, snapshot, last)
    # Read back until the changes have proved usual, or the history ends.
    while suspects and past.read_one_more():
        suspects = [change for change in suspects if not _has_precedents(change, past)]
    if suspects:
        _say_what_history_lacks(dataset, snapshot, past)
    unusual = [c for c in suspects if size_of(c) > limit_for(c, usual_for(c, past.changes_like(c)))]
    if unusual:
        unusual = await _without_undoing(dataset, snapshot, step, unusual, past)
    is_accepted = dataset.schema.version > file.schema.version
    for changes in _by_statistic(unusual):
        _report(dataset, snapshot, changes, step, past, is_accepted)
    return None


def _has_precedents(change: Change, past: Past) -> bool:
    """Two like changes may be a bad version and its undoing, but three make it usual."""
    return sum(size_of(earlier) >= size_of(change) / 2 for earlier in past.changes_like(change)) > 2


async def _without_undoing(
    dataset: Dataset, snapshot: Snapshot, step: Step, unusual: list[Change], past: Past
) -> list[Change]:
    """Drop the changes that only lead back to how things were before an earlier commit."""
    for revision, columns in past.undoable():
        if not unusual:
            break
        since = await measure_step(dataset.schema, past.open(revision.before), snapshot.table)
        # Most of the rows that look new were there before that commit.
        restores_rows = since.is_empty or since.new_rows < step.new_rows / 2
        unusual = [
            change
            for change in unusual
            if not (restores_rows or change.column in columns)
            or _remains(change, since.find(change))
        ]
    return unusual


def _remains(change: Change, since: Change | None) -> bool:
    return since is not None and abs(since.amount) > max(floor_of(change), size_of(change) / 4)


def _say_what_history_lacks(dataset: Dataset, snapshot: Snapshot, past: Past) -> None:
    if past.is_not_pulled:
        cause = "Some of its earlier versions are not pulled"
    elif len(past.steps) < past.limit and dataset.inputs.tree.repo.is_shallow():
        cause = "This clone is shallow (`git fetch --unshallow` mends that)"
    else:
        return
    message = f"{cause}, so the change was judged against {len(past.steps)} earlier ones."
    dataset.skipped(message, snapshot.name, "history")
    # Fetching more changes nothing that the cache looks at.
    dataset.inputs.forget()


def _by_statistic(unusual: Iterable[Change]) -> list[list[Change]]:
    """Keep each column's most telling change, and group the columns that changed alike."""
    order = list(LIMITS)
    telling: dict[str | None, Change] = {}
    for change in sorted(unusual, key=lambda c: (order.index(c.statistic), c.scope)):
        telling.setdefault(change.column, change)
    groups: dict[tuple[str, bool], list[Change]] = {}
    for change in sorted(telling.values(), key=size_of, reverse=True):
        groups.setdefault((change.statistic, change.amount > 0), []).append(change)
    return sorted(groups.values(), key=lambda changes: order.index(changes[0].statistic))


def _report(
    dataset: Dataset,
    snapshot: Snapshot,
    changes: list[Change],
    step: Step,
    past: Past,
    is_accepted: bool,
) -> None:
    worst, columns = changes[0], [change.column for change in changes if change.column]
    version = dataset.schema.version + 1
    accept = Edit("set", ("version",), version, f"raise `version` to {version}", _RISK)
    hint = f"Fix the data or, if the change is meant, set `version: {version}` in the schema."
    dataset.report(
        "unusual-change",
        "note" if is_accepted else "error",
        describe(worst, usual_for(worst, past.changes_like(worst)), step.new_rows, columns[1:]),
        snapshot=snapshot,
        columns=columns,
        subject=worst.statistic,
        symptom="missing" if worst.statistic == "nulls" else "changed",
        size=round(size_of(worst), 6),
        locations=snapshot.table.locate(step.places) if worst.scope == "new" else [],
        hint="The schema's new `version` accepts this." if is_accepted else hint,
        edits=[] if is_accepted else [accept],
    )
