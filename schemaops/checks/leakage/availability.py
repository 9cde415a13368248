"""Will each feature be there, and be known, when the prediction is made?"""

import math
import re
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.context import Dataset, Snapshot, Tasks
from schemaops.checks.leakage.remedies import demotions, ways_out
from schemaops.engine.measures import Measure, tally
from schemaops.engine.tasks import gather
from schemaops.findings import MOST_EXAMPLES, Location, Severity
from schemaops.readers.block import Block
from schemaops.schema.column import NUMERIC, ORDERED
from schemaops.stats.summary import Summary
from schemaops.stats.tally import Tally
from schemaops.text import counted, listing, percent, quote

_FEWEST_ROWS = 20
# A batch from one day has one date, month and season.
_CALENDAR = re.compile(
    r"(?i)(?:^|[\W_])(?:y(?:ea)?r|quarter|season|mo?nth|week(?:day|end)?|(?:working|holi)?day"
    r"|dow|dayof\w+|date|h(?:ou)?r|time(?:stamp)?)(?:$|[\W_])"
)


async def check_serving(dataset: Dataset, training: Snapshot, serving: Snapshot) -> None:
    names = dataset.schema.with_role("feature")
    summaries = {n: (training.table.summary(n), serving.table.summary(n)) for n in names}
    ours, theirs = await gather(training.table.layout(), serving.table.layout())
    trained, served = ours.columns, theirs.columns
    for name in names if theirs.rows else ():
        if name not in trained or dataset.schema.columns[name].known_at == "outcome":
            continue
        if name in served:
            _compare(dataset, serving, name, *await gather(*summaries[name]))
        elif _take_over_missing_column(dataset, serving, name):
            message = f"{quote(name)} is a feature in training, but serving does not have it."
            paths = [Location(path) for path in theirs.files][:MOST_EXAMPLES]
            _report(dataset, serving, name, "error", message, 1.0, paths)


def _take_over_missing_column(dataset: Dataset, serving: Snapshot, name: str) -> bool:
    """One cause is one finding. Validation's stays only where it found the column misspelt."""
    findings = dataset.result.findings
    for finding in findings:
        about = finding.rule, finding.snapshot, finding.columns[:1]
        if about == ("missing-column", serving.name, [name]):
            if len(finding.columns) > 1:
                return False
            findings.remove(finding)
            break
    return True


def _compare(dataset: Dataset, serving: Snapshot, name: str, old: Summary, new: Summary) -> None:
    if not old.filled:
        return
    before, after = old.filled / old.rows, new.filled / new.rows
    if after < 0.5 and _has_collapsed(before, after, new.rows, 0.25):
        message = (
            f"{quote(name)} is filled in {percent(before)} of training rows, but in "
            f"{percent(after) if after else 'none'} of {counted(new.rows, 'serving row')}."
        )
        severity: Severity = "error" if after <= before / 20 else "warning"
        _report(dataset, serving, name, severity, message, 1 - after, [])
        return
    timed = dataset.schema.columns[name].type in ("date", "timestamp")
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    if not len(new.frequent.counts) or timed or _CALENDAR.search(words):
        return
    top = int(new.frequent.counts.argmax())
    value, rows = new.frequent.values[top].as_py(), int(new.frequent.counts[top])
    if rows < 0.95 * new.filled:
        return
    usual = (old.frequent.as_dict().get(value, 0) + old.frequent.error) / old.filled
    if _has_collapsed(1 - usual, 1 - rows / new.filled, new.filled, 0.1):
        shown = dataset.shown(name, {value: rows}, serving)
        message = (
            f"{quote(name)} is {quote(value) if shown else 'one value'} in "
            f"{percent(rows / new.filled)} of {counted(new.filled, 'serving row')}, but in "
            f"{percent(usual)} of training rows. A default for a value not yet known looks like "
            "this."
        )
        _report(dataset, serving, name, "warning", message, rows / new.filled, [])


def _has_collapsed(before: float, after: float, rows: int, ratio: float) -> bool:
    """Whether a sizeable share fell to `ratio` of itself, by more than chance on so few rows."""
    doubt = math.sqrt(before * (1 - before) / rows)
    fell = after <= ratio * before and before - after > 4 * doubt
    return rows >= _FEWEST_ROWS and before >= 0.1 and fell


def _report(
    dataset: Dataset,
    serving: Snapshot,
    name: str,
    severity: Severity,
    message: str,
    size: float,
    locations: list[Location],
) -> None:
    dataset.report(
        "unavailable-at-serving",
        severity,
        message,
        snapshot=serving,
        columns=[name],
        size=round(size, 2),
        locations=locations,
        hint=f"Supply it in serving. {ways_out([name])}",
        edits=demotions([name]),
    )


class FindLate(Measure[Tally], frozen=True):
    """The rows in which some feature has a value that was stamped after the row's time."""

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
    """Hold features to their `known_at`."""
    schema = dataset.schema
    by_stamp: dict[str, list[str]] = {}
    for name in schema.with_role("feature"):
        if stamp := schema.columns[name].known_at:
            by_stamp.setdefault(stamp, []).append(name)
    for name in by_stamp.pop("outcome", []):
        dataset.report(
            "label-leak",
            "error",
            f"{quote(name)} is a feature, but is declared to be known only with the outcome.",
            columns=[name],
            at=("columns", name, "known_at"),
            hint="Give it `role: metadata` and train without it.",
            edits=demotions([name]),
        )
    for stamp, names in by_stamp.items():
        yield _check_stamp(dataset, stamp, names)


def time_column(dataset: Dataset, asker: str, *at: str) -> str:
    times = dataset.schema.with_role("time")
    if len(times) != 1 or dataset.schema.columns[times[0]].type not in ORDERED:
        message = f"{asker} needs one column with `role: time`, of dates, timestamps or numbers."
        raise dataset.file.error(message, *at)
    return times[0]


async def _check_stamp(dataset: Dataset, stamp: str, names: list[str]) -> None:
    at = ("columns", names[0], "known_at")
    time = time_column(dataset, "`known_at`", *at)
    ours, theirs = (dataset.schema.columns[name].type for name in (stamp, time))
    if ours not in ORDERED or (ours in NUMERIC) != (theirs in NUMERIC):
        message = f"{quote(stamp)} ({ours}) cannot be compared with {quote(time)} ({theirs})."
        raise dataset.file.error(message, *at)

    async def check(snapshot: Snapshot) -> None:
        asked = snapshot.table.measure(FindLate(tuple(names), stamp, time))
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
