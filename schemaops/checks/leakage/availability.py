"""Find features that are absent, mostly null or constant in serving."""

import math
from typing import NamedTuple

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.leakage.remedies import demotion_hint, demotions
from schemaops.core.text import counted, percent, quote
from schemaops.engine.stats.summary import Summary
from schemaops.engine.tasks import gather
from schemaops.findings import MAX_EXAMPLES, Location, Severity, Symptom

_MIN_ROWS = 20
# A feature is unavailable if it is filled at most this share as often as in training.
_MAX_FILL_RATIO, _MAX_FILL_RATIO_FOR_ERROR = 0.25, 0.05
# A feature is constant if one value has this share, and the others fell to this ratio of theirs.
_MIN_CONSTANT_SHARE, _MAX_OTHER_VALUES_RATIO = 0.95, 0.1
# A share must have been this large in training, and fall by so many standard errors.
_MIN_TRAINING_SHARE, _MIN_Z_SCORE = 0.1, 4


class _Fault(NamedTuple):
    severity: Severity
    message: str
    size: float
    paths: tuple[str, ...] = ()
    symptom: Symptom = "missing"


async def check_serving(dataset: Dataset, training: Snapshot, serving: Snapshot) -> None:
    names = dataset.schema.with_role("feature")
    summaries = {n: (training.table.summary(n), serving.table.summary(n)) for n in names}
    training_layout, serving_layout = await gather(training.table.layout(), serving.table.layout())
    if not serving_layout.rows:
        return
    in_training, in_serving = training_layout.columns, serving_layout.columns
    for name in names:
        if name not in in_training or dataset.schema.columns[name].known_at == "outcome":
            continue
        if name not in in_serving:
            message = f"{quote(name)} is a feature in training, but serving does not have it."
            _report(
                dataset, serving, name, _Fault("error", message, 1.0, tuple(serving_layout.files))
            )
            continue
        old, new = await gather(*summaries[name])
        if old.filled and (
            fault := _mostly_null(name, old, new) or _constant(dataset, serving, name, old, new)
        ):
            _report(dataset, serving, name, fault)


def _mostly_null(name: str, old: Summary, new: Summary) -> _Fault | None:
    before, after = old.filled / old.rows, new.filled / new.rows
    if not _has_dropped(before, after, new.rows, _MAX_FILL_RATIO):
        return None
    message = (
        f"{quote(name)} is filled in {percent(before)} of training rows, but in "
        f"{percent(after) if after else 'none'} of {counted(new.rows, 'serving row')}."
    )
    return _Fault(
        "error" if after <= _MAX_FILL_RATIO_FOR_ERROR * before else "warning", message, 1 - after
    )


def _constant(
    dataset: Dataset, serving: Snapshot, name: str, old: Summary, new: Summary
) -> _Fault | None:
    is_time = dataset.schema.columns[name].type in ("date", "timestamp")
    if not len(new.frequent.counts) or is_time or dataset.schema.columns[name].advances:
        return None
    top = int(new.frequent.counts.argmax())
    rows = int(new.frequent.counts[top])
    if (share := rows / new.filled) < _MIN_CONSTANT_SHARE:
        return None
    value = new.frequent.values[top].as_py()
    usual = (old.frequent.as_dict().get(value, 0) + old.frequent.error) / old.filled
    if not _has_dropped(1 - usual, 1 - share, new.filled, _MAX_OTHER_VALUES_RATIO):
        return None
    shown = dataset.shown(name, {value: rows}, serving)
    message = (
        f"{quote(name)} is {quote(value) if shown else 'one value'} in {percent(share)} of "
        f"{counted(new.filled, 'serving row')}, but in {'at most ' if old.frequent.error else ''}"
        f"{percent(usual)} of training rows. A default for a value not yet known looks like this."
    )
    return _Fault("warning", message, share, symptom="changed")


def _has_dropped(before: float, after: float, rows: int, ratio: float) -> bool:
    """Whether a proportion fell significantly, to at most `ratio` times its former value."""
    if rows < _MIN_ROWS or before < _MIN_TRAINING_SHARE or after > ratio * before:
        return False
    return before - after > _MIN_Z_SCORE * math.sqrt(before * (1 - before) / rows)


def _report(dataset: Dataset, serving: Snapshot, name: str, fault: _Fault) -> None:
    dataset.report(
        "unavailable-at-serving",
        fault.severity,
        fault.message,
        snapshot=serving,
        columns=[name],
        size=round(fault.size, 2),
        symptom=fault.symptom,
        locations=[Location(path) for path in fault.paths[:MAX_EXAMPLES]],
        hint=f"Supply it in serving. {demotion_hint([name])}",
        edits=demotions([name]),
    )
