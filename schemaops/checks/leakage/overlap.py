"""Find ids, groups and time ranges that the training and test sets share."""

from itertools import product
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.context import Dataset, Snapshot, Tasks
from schemaops.checks.leakage.copies.report import describe_rows, report_pairs
from schemaops.checks.leakage.copies.search import find_rows
from schemaops.checks.leakage.known_at import time_column
from schemaops.core.text import listing, percent, quote
from schemaops.data.readers.block import Block
from schemaops.engine.measures import ColumnMeasure, tally
from schemaops.engine.stats.tally import Tally
from schemaops.engine.tasks import gather
from schemaops.findings import Severity
from schemaops.schema.column import ORDERED


def overlap_tasks(dataset: Dataset) -> Tasks:
    for training, test in product(dataset.of_kind("training"), dataset.of_kind("test")):
        for name in dataset.schema.with_role("group"):
            yield _check_group(dataset, training, test, name)
        if _is_split_by_time(dataset):
            yield _check_time(dataset, training, test)
        else:
            yield _check_shuffle(dataset, training, test)
        yield _check_cold_start(dataset, training, test)


def _is_split_by_time(dataset: Dataset) -> bool:
    return dataset.schema.split is not None and dataset.schema.split.by == "time"


def id_columns(dataset: Dataset) -> list[str]:
    """Return the columns that identify a row across the split."""
    key = dataset.schema.with_role("id")
    return [*key, *dataset.schema.with_role("time")] if key and _is_split_by_time(dataset) else key


async def check_ids(dataset: Dataset, training: Snapshot, test: Snapshot) -> int:
    """Report ids that are in both sets, and return the number of test rows with one."""
    if not (key := id_columns(dataset)):
        return 0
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
        report_pairs(
            dataset,
            rule,
            "error",
            f"{quote(training.name)} also has the {listing(key)} of "
            f"{await describe_rows(test, shared.rows)}{examples}.",
            (training, test),
            await find_rows(training, test, shared.positions, key),
            count=shared.rows,
            columns=key,
            tally=shared,
            shown=shown,
            hint=hint,
        )
    return shared.rows


async def _check_cold_start(dataset: Dataset, training: Snapshot, test: Snapshot) -> None:
    """Report the test rows whose user, item or other entity never occurs in training."""
    columns = dataset.schema.columns
    names = [name for name in dataset.schema.with_role("feature") if columns[name].open_ended]
    ids = dataset.schema.with_role("id")
    # A key of several columns is an interaction, such as a user's rating of an item.
    names += ids if len(ids) > 1 else []
    if len(names) < 2:
        return
    found = await gather(*(test.table.matches([n], training.table, [n]) for n in names))
    for name, (known, new) in zip(names, found, strict=True):
        # If no value is in both sets, the column identifies rows and not entities.
        if known.rows and new.rows:
            dataset.report(
                "cold-start",
                "note",
                f"{quote(training.name)} lacks the {quote(name)} of "
                f"{await describe_rows(test, new.rows)}.",
                snapshot=test,
                columns=[name],
                count=new.rows,
                locations=test.table.locate(new.positions),
                subject=training.name,
                hint="Score these rows apart, since they measure another skill.",
            )


class FindEarlierRows(ColumnMeasure[Tally], frozen=True):
    """Counts the rows whose time is before the cutoff or, with `ties`, equal to it."""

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


async def _check_shuffle(dataset: Dataset, training: Snapshot, test: Snapshot) -> None:
    schema, times = dataset.schema, dataset.schema.with_role("time")
    # A split by group tests generalisation to new groups, so time order does not matter.
    is_by_group = schema.split and not set(schema.split.key).isdisjoint(schema.with_role("group"))
    if is_by_group or len(times) != 1 or schema.columns[times[0]].type not in ORDERED:
        return
    (name,) = times
    last = (await training.table.summary(name)).maximum
    if last is None or not test.table.has_rows:
        return
    earlier = await test.table.measure(FindEarlierRows(name, last, ties=False))
    # A few late rows do not mean that the split was shuffled.
    if 2 * earlier.rows > (dated := (await test.table.summary(name)).filled):
        dataset.report(
            "time-overlap",
            "warning",
            f"The split ignores time: {percent(earlier.rows / dated)} of {quote(test.name)} is "
            f"before the last {quote(name)} of {quote(training.name)}, so the model learns from "
            "the future of what it is tested on.",
            snapshot=test,
            columns=[name],
            tally=earlier,
            subject=f"shuffled {training.name}",
            hint="Test on the latest rows, and declare `split: {by: time}`. If the order of rows "
            f"does not matter, make {quote(name)} `metadata`.",
        )
