"""Will each feature be there when the prediction is made?"""

import math
from typing import NamedTuple

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.leakage.remedies import demotion_hint, demotions
from schemaops.core.text import counted, percent, quote
from schemaops.engine.stats.summary import Summary
from schemaops.engine.tasks import gather
from schemaops.findings import MOST_EXAMPLES, Location, Severity, Symptom

_FEWEST_ROWS = 20
# A feature is unavailable if it is filled this share as often as in training; certainly at this.
_SELDOM, _HARDLY_EVER = 0.25, 0.05
# It is stuck if this share of it is one value, and other values are this share as common as before.
_ONE_VALUE, _OTHERS_LEFT = 0.95, 0.1
# A share can collapse if it was this large, and must fall by so many standard errors.
_SIZEABLE, _STANDARD_ERRORS = 0.1, 4


class _Fault(NamedTuple):
    severity: Severity
    message: str
    size: float
    paths: tuple[str, ...] = ()
    symptom: Symptom = "missing"


async def check_serving(dataset: Dataset, training: Snapshot, serving: Snapshot) -> None:
    names = dataset.schema.with_role("feature")
    summaries = {n: (training.table.summary(n), serving.table.summary(n)) for n in names}
    ours, theirs = await gather(training.table.layout(), serving.table.layout())
    if not theirs.rows:
        return
    for name in names:
        if name not in ours.columns or dataset.schema.columns[name].known_at == "outcome":
            continue
        if name not in theirs.columns:
            message = f"{quote(name)} is a feature in training, but serving does not have it."
            _report(dataset, serving, name, _Fault("error", message, 1.0, tuple(theirs.files)))
            continue
        old, new = await gather(*summaries[name])
        if old.filled and (
            fault := _emptied(name, old, new) or _stuck(dataset, serving, name, old, new)
        ):
            _report(dataset, serving, name, fault)


def _emptied(name: str, old: Summary, new: Summary) -> _Fault | None:
    before, after = old.filled / old.rows, new.filled / new.rows
    if not _has_collapsed(before, after, new.rows, _SELDOM):
        return None
    message = (
        f"{quote(name)} is filled in {percent(before)} of training rows, but in "
        f"{percent(after) if after else 'none'} of {counted(new.rows, 'serving row')}."
    )
    return _Fault("error" if after <= _HARDLY_EVER * before else "warning", message, 1 - after)


def _stuck(
    dataset: Dataset, serving: Snapshot, name: str, old: Summary, new: Summary
) -> _Fault | None:
    is_time = dataset.schema.columns[name].type in ("date", "timestamp")
    if not len(new.frequent.counts) or is_time or dataset.schema.columns[name].advances:
        return None
    top = int(new.frequent.counts.argmax())
    rows = int(new.frequent.counts[top])
    if (share := rows / new.filled) < _ONE_VALUE:
        return None
    value = new.frequent.values[top].as_py()
    usual = (old.frequent.as_dict().get(value, 0) + old.frequent.error) / old.filled
    if not _has_collapsed(1 - usual, 1 - share, new.filled, _OTHERS_LEFT):
        return None
    shown = dataset.shown(name, {value: rows}, serving)
    message = (
        f"{quote(name)} is {quote(value) if shown else 'one value'} in {percent(share)} of "
        f"{counted(new.filled, 'serving row')}, but in {'at most ' if old.frequent.error else ''}"
        f"{percent(usual)} of training rows. A default for a value not yet known looks like this."
    )
    return _Fault("warning", message, share, symptom="changed")


def _has_collapsed(before: float, after: float, rows: int, ratio: float) -> bool:
    """Whether a sizeable share fell to `ratio` of itself, by more than chance on so few rows."""
    if rows < _FEWEST_ROWS or before < _SIZEABLE or after > ratio * before:
        return False
    return before - after > _STANDARD_ERRORS * math.sqrt(before * (1 - before) / rows)


def _report(dataset: Dataset, serving: Snapshot, name: str, fault: _Fault) -> None:
    dataset.report(
        "unavailable-at-serving",
        fault.severity,
        fault.message,
        snapshot=serving,
        columns=[name],
        size=round(fault.size, 2),
        symptom=fault.symptom,
        locations=[Location(path) for path in fault.paths[:MOST_EXAMPLES]],
        hint=f"Supply it in serving. {demotion_hint([name])}",
        edits=demotions([name]),
    )
