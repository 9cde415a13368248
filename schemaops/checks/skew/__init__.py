"""Does each snapshot look like the baseline, and like its own earlier version?"""

import filecmp
from typing import Any

from schemaops.checks.context import Dataset, Snapshot, Tasks
from schemaops.checks.skew.compare import Observed, judge, observe
from schemaops.checks.skew.features import check_features, join
from schemaops.checks.skew.pair import Pair
from schemaops.checks.skew.shown import check_labels, describe_selection
from schemaops.core.errors import SchemaopsError
from schemaops.engine.tasks import gather


def tasks(dataset: Dataset) -> Tasks:
    settings = dataset.schema.skew
    for snapshot in dataset.snapshots.values():
        yield _compare(dataset, snapshot)
        if settings and settings.shown and snapshot.kind == "serving":
            yield describe_selection(dataset, snapshot, settings.shown)
        if settings and settings.shown and snapshot.kind == "training":
            for label in dataset.schema.with_role("label"):
                yield check_labels(dataset, snapshot, settings.shown, label)


async def _compare(dataset: Dataset, snapshot: Snapshot) -> None:
    baseline, looking_back = dataset.baseline, _observe_earlier(dataset, snapshot)
    if baseline and baseline.name != snapshot.name:
        pair = Pair(dataset, baseline, snapshot)
        answers: list[Any] = await gather(join(pair), observe(pair), looking_back)
        joined, observed, earlier = answers
        if joined:
            check_features(pair, joined)
        judge(observed)
    else:
        earlier = await looking_back
    if earlier:
        judge(earlier)


async def _observe_earlier(dataset: Dataset, snapshot: Snapshot) -> Observed | None:
    earlier = dataset.earlier.snapshots.get(snapshot.name) if dataset.earlier else None
    if not earlier or _is_unchanged(earlier, snapshot):
        return None
    pair = Pair(dataset, earlier, snapshot, looks_back=True)
    try:
        return await observe(pair)
    except SchemaopsError:
        # If it is today's file that cannot be read, this raises that error again.
        await snapshot.table.layout()
        # The change under review may be the very one that mends the file.
        pair.skipped("Its earlier version cannot be read, so the two were not compared.")
        return None


def _is_unchanged(earlier: Snapshot, snapshot: Snapshot) -> bool:
    old, new = earlier.table.source, snapshot.table.source
    if not old or not new or len(old.files) != len(new.files):
        return False
    pairs = zip(old.files, new.files, strict=True)
    return all(
        not now.store
        and (was.local == now.local or filecmp.cmp(was.local, now.local, shallow=False))
        for was, now in pairs
    )
