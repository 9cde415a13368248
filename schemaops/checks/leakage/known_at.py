"""Check point-in-time correctness: no feature may become known after its row's time."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.context import Dataset, Snapshot, Tasks
from schemaops.checks.leakage.remedies import demotions
from schemaops.core.text import counted, listing, percent, quote
from schemaops.data.readers.block import Block
from schemaops.engine.measures import Measure, tally
from schemaops.engine.stats.tally import Tally
from schemaops.engine.tasks import gather
from schemaops.schema.column import NUMERIC, ORDERED


class FindFutureValues(Measure[Tally], frozen=True):
    """Counts the rows with a feature value whose timestamp is later than the row's time."""

    features: tuple[str, ...]
    stamp: str
    time: str

    def reads(self) -> Collection[str]:
        return [*self.features, self.stamp, self.time]

    def scan(self, block: Block) -> Tally:
        stamp, time = block.column(self.stamp), block.column(self.time)
        if stamp.type != time.type:
            # A date says nothing of the hour, so only a later day is late.
            common = pa.date32() if pa.types.is_temporal(time.type) else pa.float64()
            stamp, time = (side.cast(common, safe=False) for side in (stamp, time))
        used = block.column(self.features[0]).is_valid()
        for name in self.features[1:]:
            used = pc.or_(used, block.column(name).is_valid())
        return tally(block, pc.and_(pc.greater(stamp, time), used))


def declared_tasks(dataset: Dataset) -> Tasks:
    schema = dataset.schema
    by_timestamp: dict[str, list[str]] = {}
    for name in schema.with_role("feature"):
        if stamp := schema.columns[name].known_at:
            by_timestamp.setdefault(stamp, []).append(name)
    for name in by_timestamp.pop("outcome", []):
        dataset.report(
            "label-leak",
            "error",
            f"{quote(name)} is a feature, but is declared to be known only with the outcome.",
            columns=[name],
            subject="declared",
            at=("columns", name, "known_at"),
            hint="Give it `role: metadata` and train without it.",
            edits=demotions([name]),
        )
    for stamp, names in by_timestamp.items():
        yield _check_timestamp(dataset, stamp, names)


def time_column(dataset: Dataset, needed_by: str, *at: str) -> str:
    times = dataset.schema.with_role("time")
    if len(times) != 1 or dataset.schema.columns[times[0]].type not in ORDERED:
        message = (
            f"{needed_by} needs one column with `role: time`, of dates, timestamps or numbers."
        )
        raise dataset.file.error(message, *at)
    return times[0]


async def _check_timestamp(dataset: Dataset, stamp: str, names: list[str]) -> None:
    at = ("columns", names[0], "known_at")
    time = time_column(dataset, "`known_at`", *at)
    stamp_type, time_type = (dataset.schema.columns[name].type for name in (stamp, time))
    if stamp_type not in ORDERED or (stamp_type in NUMERIC) != (time_type in NUMERIC):
        message = f"{quote(stamp)} ({stamp_type}) cannot be compared with "
        message += f"{quote(time)} ({time_type})."
        raise dataset.file.error(message, *at)

    async def check(snapshot: Snapshot) -> None:
        asked = snapshot.table.measure(FindFutureValues(tuple(names), stamp, time))
        layout, late = await snapshot.table.layout(), await asked
        absent = [name for name in (stamp, time) if name not in layout.columns]
        if absent and snapshot.kind != "serving":
            message = f"When {listing(names)} became known was not checked: it needs "
            dataset.skipped(f"{message}{listing(absent)}.", snapshot.name)
        elif late.rows:
            dataset.report(
                "future-value",
                "error",
                f"{listing(names)} became known after the prediction was made: {quote(stamp)} is "
                f"later than {quote(time)} in {counted(late.rows, 'row')} "
                f"({percent(late.rows / layout.rows)}).",
                snapshot=snapshot,
                columns=names,
                at=at,
                tally=late,
                hint="Join each row to the last value known at its time, not to the latest.",
            )

    await gather(*map(check, dataset.snapshots.values()))
