"""Find ids, groups and time ranges that the training and test sets share."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.context import Dataset, Snapshot, Tasks
from schemaops.checks.leakage.known_at import time_column
from schemaops.core.text import counted, listing, percent, quote
from schemaops.data.readers.block import Block
from schemaops.engine.measures import ColumnMeasure, tally
from schemaops.engine.stats.tally import Tally
from schemaops.engine.tasks import gather
from schemaops.findings import Severity


def overlap_tasks(dataset: Dataset, training: Snapshot, test: Snapshot) -> Tasks:
    for name in dataset.schema.with_role("group"):
        yield _check_group(dataset, training, test, name)
    if _is_split_by_time(dataset):
        yield _check_time(dataset, training, test)


async def describe_rows(test: Snapshot, rows: int) -> str:
    """Return "3 rows (0.06%) of `test`"."""
    total = (await test.table.layout()).rows
    return f"{counted(rows, 'row')} ({percent(rows / total)}) of {quote(test.name)}"


def _is_split_by_time(dataset: Dataset) -> bool:
    return dataset.schema.split is not None and dataset.schema.split.by == "time"


async def check_ids(dataset: Dataset, training: Snapshot, test: Snapshot) -> int:
    """Report ids that are in both sets, and return the number of test rows with one."""
    key = dataset.schema.with_role("id")
    if not key:
        return 0
    if _is_split_by_time(dataset):
        key = [*key, *dataset.schema.with_role("time")]
    hint = "Put each id on one side only: `schemaops split` does so by a stable hash."
    return await _check_key(dataset, training, test, key, "split-overlap", hint)


async def _check_group(dataset: Dataset, training: Snapshot, test: Snapshot, name: str) -> None:
    hint = f"Split by {quote(name)}, so that all rows of one group fall on the same side."
    await _check_key(dataset, training, test, [name], "group-overlap", hint)


async def _check_key(
    dataset: Dataset, training: Snapshot, test: Snapshot, key: list[str], rule: str, hint: str
) -> int:
    shared = (await test.table.matches(key, training.table, key)).found
    if shared.rows:
        shown = dataset.shown(key[0], shared.counts(), training, test)
        examples = f": {listing(list(shown), 3)}" if shown else ""
        dataset.report(
            rule,
            "error",
            f"{quote(training.name)} also has the {listing(key)} of "
            f"{await describe_rows(test, shared.rows)}{examples}.",
            snapshot=test,
            columns=key,
            tally=shared,
            shown=shown,
            subject=training.name,
            hint=hint,
        )
    return shared.rows


class FindEarlierRows(ColumnMeasure[Tally], frozen=True):
    """The rows whose time is before the cutoff or, with `ties`, equal to it."""

    cutoff: Any
    ties: bool

    def scan(self, block: Block) -> Tally:
        times = block.column(self.column)
        compare = pc.equal if self.ties else pc.less
        return tally(block, compare(times, pa.scalar(self.cutoff, times.type)))


async def _check_time(dataset: Dataset, training: Snapshot, test: Snapshot) -> None:
    name = time_column(dataset, "A split by time", "split", "by")
    last = (await training.table.summary(name)).maximum
    if last is None:
        dataset.skipped(f"The split was not checked: {quote(name)} is empty.", training.name)
        return
    earlier, tied = await gather(
        *(test.table.measure(FindEarlierRows(name, last, ties)) for ties in (False, True))
    )
    moment = f"the last {quote(name)} of {quote(training.name)}"
    if dataset.shown(name, {last: 1}, training):
        moment += f", {quote(last)}"
    cases: list[tuple[Tally, Severity, str, str]] = [
        (earlier, "error", "before", "Cut both snapshots at one moment."),
        (tied, "warning", "at", "Put all rows of that moment on one side of the cut."),
    ]
    for found, severity, relation, hint in cases:
        if found.rows:
            dataset.report(
                "time-overlap",
                severity,
                f"Test should follow training, but {await describe_rows(test, found.rows)} "
                f"{'is' if found.rows == 1 else 'are'} {relation} {moment}.",
                snapshot=test,
                columns=[name],
                tally=found,
                subject=f"{relation} {training.name}",
                hint=hint,
            )
