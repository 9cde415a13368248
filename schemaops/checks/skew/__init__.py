"""Does each snapshot look like the baseline?"""

from schemaops.checks.context import Dataset, Snapshot, Tasks
from schemaops.engine.tasks import gather
from schemaops.privacy import to_cell
from schemaops.text import percent, quote


def tasks(dataset: Dataset) -> Tasks:
    baseline = dataset.baseline
    for snapshot in dataset.snapshots.values():
        if baseline and snapshot is not baseline:
            for name in dataset.schema.with_role("feature", "label"):
                yield _compare(dataset, baseline, snapshot, name)


async def _compare(dataset: Dataset, baseline: Snapshot, snapshot: Snapshot, name: str) -> None:
    before, after = await gather(baseline.table.summary(name), snapshot.table.summary(name))
    if not before.filled or not after.filled or before.frequent.error or after.frequent.error:
        return
    old, new = before.frequent.as_dict(), after.frequent.as_dict()
    changes = {
        value: abs(new.get(value, 0) / after.filled - old.get(value, 0) / before.filled)
        for value in old | new
    }
    culprit = max(changes, key=changes.__getitem__)
    rows = old.get(culprit, 0) + new.get(culprit, 0)
    shown = dataset.shown(name, {culprit: rows}, baseline, snapshot)
    cell = to_cell(culprit) if shown else None
    dataset.measured("l-infinity", changes[culprit], snapshot, [name], culprit=cell)
    limits = dataset.schema.columns[name].skew
    if limits and limits.max_change is not None and changes[culprit] > limits.max_change:
        message = f"A value's share of {quote(name)} moved by {percent(changes[culprit])}."
        dataset.report(
            "distribution-skew", "error", message, snapshot=snapshot, columns=[name], shown=shown
        )
