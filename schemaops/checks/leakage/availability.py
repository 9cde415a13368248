"""Will each feature be there when the prediction is made?"""

import math
import re
from typing import NamedTuple

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.leakage.remedies import demotions, ways_out
from schemaops.engine.tasks import gather
from schemaops.findings import MOST_EXAMPLES, Finding, Location, Result, Severity
from schemaops.stats.summary import Summary
from schemaops.text import counted, percent, quote

_FEWEST_ROWS = 20
# A batch from one day has one date, month and season.
_CALENDAR = re.compile(
    r"(?i)(?:^|[\W_])(?:y(?:ea)?r|quarter|season|mo?nth|week(?:day|end)?|(?:working|holi)?day"
    r"|dow|dayof\w+|date|h(?:ou)?r|time(?:stamp)?)(?:$|[\W_])"
)
_RULE = "unavailable-at-serving"
_SAME_CAUSE = (
    "missing-column",
    "null-value",
    "too-many-nulls",
    "null-rate-skew",
    "distribution-skew",
)


async def check_serving(dataset: Dataset, training: Snapshot, serving: Snapshot) -> None:
    names = dataset.schema.with_role("feature")
    summaries = {n: (training.table.summary(n), serving.table.summary(n)) for n in names}
    ours, theirs = await gather(training.table.layout(), serving.table.layout())
    for name in names if theirs.rows else ():
        if name not in ours.columns or dataset.schema.columns[name].known_at == "outcome":
            continue
        if name not in theirs.columns:
            message = f"{quote(name)} is a feature in training, but serving does not have it."
            _report(dataset, serving, name, _Fault("error", message, 1.0, tuple(theirs.files)))
        elif fault := _compare(dataset, serving, name, *await gather(*summaries[name])):
            _report(dataset, serving, name, fault)


def merge_causes(result: Result) -> None:
    """Once all checks are done, leave one finding for each feature that serving cannot supply."""
    unavailable = {(f.snapshot, f.columns[0]): f for f in result.findings if f.rule == _RULE}
    for (snapshot, name), ours in unavailable.items():
        half = result.datasets[0].rows.get(snapshot or "", 0) / 2
        # A few stray cells are another matter.
        told = [
            f
            for f in result.findings
            if (f.snapshot, f.columns[:1]) == (snapshot, [name]) and (f.count or half) >= half
        ]
        if any(map(_is_misread, told)):
            result.findings.remove(ours)
            continue
        for finding in told:
            is_covered = all((snapshot, column) in unavailable for column in finding.columns)
            if finding.rule in _SAME_CAUSE and is_covered and not _looks_back(finding):
                result.findings.remove(finding)
                if finding.severity == "error":
                    ours.severity = "error"


def _is_misread(finding: Finding) -> bool:
    """Whether validation found that the values are there, under another name or type."""
    is_misspelt = finding.rule == "missing-column" and len(finding.columns) > 1
    return is_misspelt or finding.rule == "wrong-type"


def _looks_back(finding: Finding) -> bool:
    """A comparison with an earlier commit stands by itself."""
    from schemaops.checks.skew.pair import EARLIER

    return finding.subject == EARLIER


class _Fault(NamedTuple):
    severity: Severity
    message: str
    size: float
    paths: tuple[str, ...] = ()


def _compare(
    dataset: Dataset, serving: Snapshot, name: str, old: Summary, new: Summary
) -> _Fault | None:
    if not old.filled:
        return None
    before, after = old.filled / old.rows, new.filled / new.rows
    if after < 0.5 and _has_collapsed(before, after, new.rows, 0.25):
        message = (
            f"{quote(name)} is filled in {percent(before)} of training rows, but in "
            f"{percent(after) if after else 'none'} of {counted(new.rows, 'serving row')}."
        )
        severity: Severity = "error" if after <= before / 20 else "warning"
        return _Fault(severity, message, 1 - after)
    timed = dataset.schema.columns[name].type in ("date", "timestamp")
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    if not len(new.frequent.counts) or timed or _CALENDAR.search(words):
        return None
    top = int(new.frequent.counts.argmax())
    value, rows = new.frequent.values[top].as_py(), int(new.frequent.counts[top])
    if rows < 0.95 * new.filled:
        return None
    usual = (old.frequent.as_dict().get(value, 0) + old.frequent.error) / old.filled
    if _has_collapsed(1 - usual, 1 - rows / new.filled, new.filled, 0.1):
        shown = dataset.shown(name, {value: rows}, serving)
        message = (
            f"{quote(name)} is {quote(value) if shown else 'one value'} in "
            f"{percent(rows / new.filled)} of {counted(new.filled, 'serving row')}, but in "
            f"{'at most ' * bool(old.frequent.error)}{percent(usual)} of training rows. A default "
            "for a value not yet known looks like this."
        )
        return _Fault("warning", message, rows / new.filled)
    return None


def _has_collapsed(before: float, after: float, rows: int, ratio: float) -> bool:
    """Whether a sizeable share fell to `ratio` of itself, by more than chance on so few rows."""
    doubt = math.sqrt(before * (1 - before) / rows)
    fell = after <= ratio * before and before - after > 4 * doubt
    return rows >= _FEWEST_ROWS and before >= 0.1 and fell


def _report(dataset: Dataset, serving: Snapshot, name: str, fault: _Fault) -> None:
    dataset.report(
        _RULE,
        fault.severity,
        fault.message,
        snapshot=serving,
        columns=[name],
        size=round(fault.size, 2),
        locations=[Location(path) for path in fault.paths[:MOST_EXAMPLES]],
        hint=f"Supply it in serving. {ways_out([name])}",
        edits=demotions([name]),
    )
