"""Detect training-serving skew and drift, by comparing each snapshot with the baseline.

`columns`, `derived` and `joint` count rows for the test of proportions in `shifts`. `noise`
filters out normal variation, and `causes` groups the remaining shifts by root cause.
"""

from contextlib import suppress

from schemaops.checks.context import Dataset, Snapshot, Tasks
from schemaops.checks.skew.compare import check_drift, judge, observe
from schemaops.checks.skew.features import check_features, join
from schemaops.checks.skew.pair import Pair
from schemaops.checks.skew.shown import check_labels, describe_selection
from schemaops.core.errors import SchemaopsError
from schemaops.engine.tasks import both


def tasks(dataset: Dataset) -> Tasks:
    settings = dataset.schema.skew
    for snapshot in dataset.snapshots.values():
        if dataset.baseline and dataset.baseline.name != snapshot.name:
            yield _compare(dataset, dataset.baseline, snapshot)
        yield _compare_with_base(dataset, snapshot)
        if settings and settings.shown and snapshot.kind == "serving":
            yield describe_selection(dataset, snapshot, settings.shown)
        if settings and settings.shown and snapshot.kind == "training":
            for label in dataset.schema.with_role("label"):
                yield check_labels(dataset, snapshot, settings.shown, label)


async def _compare(dataset: Dataset, baseline: Snapshot, snapshot: Snapshot) -> None:
    pair = Pair(dataset, baseline, snapshot)
    joined, observed = await both(join(pair), observe(pair))
    if joined:
        check_features(pair, joined)
    judge(observed)


async def _compare_with_base(dataset: Dataset, snapshot: Snapshot) -> None:
    base = await dataset.earlier_after_scan()
    earlier = base.snapshots.get(snapshot.name) if base else None
    if earlier and dataset.has_changed(snapshot):
        # The history check reports it if either version cannot be read.
        with suppress(SchemaopsError):
            await check_drift(Pair(dataset, earlier, snapshot, is_version_comparison=True))
