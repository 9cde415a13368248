"""What several formats say in the same words."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec import to_builtins

from schemaops.findings import SEVERITIES, Finding, Location, Result, SchemaChange
from schemaops.rules import checks_by_rule
from schemaops.text import counted, printable
from schemaops.waivers import Waiver

_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")
_JUDGEMENT_CALLS = ("skew", "leakage", "model")


def spans(message: str) -> Iterator[tuple[bool, str]]:
    """Split a message into prose and code spans: (is code, text)."""
    for number, text in enumerate(_SPAN.split(printable(message))):
        if number % 3 == 0 and text:
            yield False, text
        elif number % 3 == 2:
            is_padded = text[0] == text[-1] == " " and text.strip()
            yield True, text[1:-1] if is_padded else text


def inert(line: str) -> str:
    """Return one line that neither a terminal nor a CI runner's commands can act on."""
    line = re.sub(r"^(\s*:):", r"\1\\x3a", printable(line))
    return re.sub(r"##(?=\w*\[)", r"#\\x23", line)


def place(finding: Finding) -> Location | None:
    return finding.locations[0] if finding.locations else finding.schema


def scope(dataset: str | None, snapshot: str | None) -> str:
    return "/".join(filter(None, [dataset, snapshot]))


def is_current(finding: Finding) -> bool:
    """Whether it is neither left over from the base nor gone since."""
    return finding.status not in ("old", "fixed")


def findings_to_tell(result: Result) -> list[Finding]:
    """Leave out the schema changes that are only notes: `other_changes` has those."""
    return [f for f in result.findings if f.check != "diff" or f.severity != "note"]


def other_changes(result: Result) -> list[SchemaChange]:
    """Return the changes that are not already told as an error or a warning."""
    told = {(f.schema, f.message) for f in result.findings if f.severity != "note"}
    return [change for change in result.changes if (change.location, change.message) not in told]


def since_base(result: Result) -> list[str]:
    """Return ["1 fixed", "7 already there"]."""
    counts = Counter(f.status for f in result.findings if f.severity != "note")
    labels = (("fixed", counts["fixed"]), ("already there", counts["old"]))
    return [f"{count:,} {label}" for label, count in labels if count]


def severities(findings: list[Finding]) -> list[str]:
    """Return ["2 errors", "1 note"]."""
    counts = {name: sum(f.severity == name for f in findings) for name in SEVERITIES}
    return [counted(count, name) for name, count in counts.items() if count]


def coverage(result: Result) -> str:
    """Return "2 datasets (9,000 rows) and 3 source files", or nothing."""
    rows = sum(sum(info.rows.values()) for info in result.datasets)
    datasets = counted(len(result.datasets), "dataset")
    parts = [datasets + (f" ({counted(rows, 'row')})" if rows else "")] if result.datasets else []
    parts += [counted(result.source_files, "source file")] if result.source_files else []
    return " and ".join(parts)


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def growth(finding: Finding) -> str:
    """Say how a worsened finding differs from the base's."""
    before, now = finding.before, finding.extent
    if before is None or now is None or now <= before:
        return "Worse than at the base."
    return f"Up from {counted(int(before), 'row') if finding.size is None else figure(before)}."


def waiver(finding: Finding) -> str | None:
    """Return an item for `waivers` that covers this finding and no bigger one."""
    if (
        finding.check not in _JUDGEMENT_CALLS
        or finding.severity == "note"
        or finding.rule.endswith("-waiver")
        or finding.rule not in checks_by_rule()
        or not finding.dataset
    ):
        return None
    from schemaops.yamltext.write import scalar

    # The schema refuses an empty reason, so nobody can paste this without giving one.
    return f"- {scalar(to_builtins(Waiver.fitting(finding, '')))}"
