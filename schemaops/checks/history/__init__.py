"""Detect changes to a snapshot that are anomalous compared with its git history.

`changes` computes the `statistics` of one change. If any is large enough to matter, `past` measures
the earlier `versions` too, `usual` derives a threshold from them, and `verdict` applies it.
"""

from schemaops.checks.context import Dataset, Snapshot, Tasks
from schemaops.checks.history.changes import UNREADABLE, Step, measure_step
from schemaops.checks.history.past import Past, VersionReader
from schemaops.checks.history.usual import is_suspect, size_of
from schemaops.checks.history.verdict import Unusual, unusual_changes
from schemaops.checks.history.versions import Version, revisions, version_at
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
        return dataset.skipped(UNREADABLE, snapshot.name, "history")
    tree, file = base.inputs.tree, base.base_file
    if not any(map(is_suspect, step.changes)) or not isinstance(tree, RefTree) or not file:
        return None
    last = version_at(tree, file.path, snapshot.name, dataset.inputs.cache) or Version.at_path(
        tree, dataset.file, dataset.schema.snapshot(snapshot.name)
    )
    earlier = revisions(last, file.path, snapshot.name, dataset.inputs.cache)
    past = Past(VersionReader(dataset, base.renamed), earlier, snapshot.table)
    for unusual in await unusual_changes(step, past, dataset.engine):
        _report(dataset, snapshot, unusual, step, dataset.schema.version > file.schema.version)
    if past.lack:
        dataset.skipped(past.lack, snapshot.name, "history")
        # Do not cache this result, since fetching more history would not invalidate it.
        dataset.inputs.forget()
    return None


def _report(
    dataset: Dataset, snapshot: Snapshot, unusual: Unusual, step: Step, is_accepted: bool
) -> None:
    worst, columns, message = unusual
    version = dataset.schema.version + 1
    accept = Edit("set", ("version",), version, f"raise `version` to {version}", _RISK)
    hint = f"Fix the data or, if the change is meant, set `version: {version}` in the schema."
    dataset.report(
        "unusual-change",
        "note" if is_accepted else "error",
        message,
        snapshot=snapshot,
        columns=columns,
        subject=worst.statistic,
        symptom="missing" if worst.statistic == "nulls" else "changed",
        size=round(size_of(worst), 6),
        count=step.new_rows if worst.scope == "new" else None,
        locations=snapshot.table.locate(step.positions) if worst.scope == "new" else [],
        hint="The schema's new `version` accepts this." if is_accepted else hint,
        edits=[] if is_accepted else [accept],
    )
