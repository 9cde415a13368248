"""Phrases and formatting that several report formats share."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

from schemaops.core.rules import checks_by_rule
from schemaops.core.text import counted, figure, printable
from schemaops.findings import EARLIER, SEVERITIES, Finding, Location, Result, SchemaChange
from schemaops.reports.repeats import without_repeats

_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")
_JUDGEMENT_CALLS = ("skew", "leakage", "model")


def spans(message: str) -> Iterator[tuple[bool, str]]:
    """Split a message into prose and code spans: (is code, text)."""
    # Prose, a fence, the code within it, prose, and so on.
    parts = _SPAN.split(printable(message))
    for prose, code in zip_longest(parts[::3], parts[2::3]):
        if prose:
            yield False, prose
        if code:
            is_padded = code[0] == code[-1] == " " and code.strip()
            yield True, code[1:-1] if is_padded else code


def location(finding: Finding) -> Location | None:
    return finding.locations[0] if finding.locations else finding.schema


def scope(dataset: str | None, snapshot: str | None) -> str:
    return "/".join(filter(None, [dataset, snapshot]))


def is_current(finding: Finding) -> bool:
    """Whether the finding is present now and is not just carried over from the base."""
    return finding.status not in ("old", "fixed")


def compares_versions(finding: Finding) -> bool:
    """Whether the finding compares a snapshot with its own earlier version."""
    return finding.rule == "unusual-change" or (finding.check, finding.subject) == ("skew", EARLIER)


def reported_findings(result: Result) -> list[Finding]:
    """Return the findings, except note-level schema changes, which `other_changes` lists."""
    return [f for f in result.findings if f.check != "diff" or f.severity != "note"]


def other_changes(result: Result) -> list[SchemaChange]:
    """Return the changes that are not already reported as an error or a warning."""
    reported = {(f.dataset, f.schema, f.message) for f in result.findings if f.severity != "note"}
    return [c for c in result.changes if (c.dataset, c.location, c.message) not in reported]


def since_base(result: Result) -> list[str]:
    """Count fixed and pre-existing findings: ["1 finding fixed", "7 findings from before"]."""
    counts = Counter(f.status for f in result.findings if f.severity != "note")
    labels = (("fixed", counts["fixed"]), ("from before", counts["old"]))
    return [f"{counted(count, 'finding')} {label}" for label, count in labels if count]


def severities(findings: list[Finding]) -> list[str]:
    """Count findings by severity, as in ["2 errors", "1 note"], as they are shown."""
    counts = Counter(finding.severity for finding in without_repeats(findings))
    return [counted(counts[name], name) for name in SEVERITIES if counts[name]]


def coverage(result: Result) -> str:
    """Describe what was checked, as in "2 datasets (9,000 rows) and 3 source files"."""
    parts = []
    if result.datasets:
        datasets = counted(len(result.datasets), "dataset")
        rows = sum(sum(info.rows.values()) for info in result.datasets)
        parts.append(f"{datasets} ({counted(rows, 'row')})" if rows else datasets)
    if result.source_files:
        parts.append(counted(result.source_files, "source file"))
    return " and ".join(parts)


def growth(finding: Finding) -> str:
    """Say how a worsened finding differs from the base's."""
    before, now = finding.before, finding.extent
    if before is None or now is None or now <= before:
        return "Worse than at the base."
    return f"Up from {counted(int(before), 'row') if finding.size is None else figure(before)}."


def offers_waiver(finding: Finding) -> bool:
    """Whether to suggest a waiver. Only skew, leakage and model findings can qualify."""
    return (
        finding.check in _JUDGEMENT_CALLS
        # It is gone once the change is merged, so a waiver would be left unused.
        and not compares_versions(finding)
        and finding.dataset is not None
        and finding.severity != "note"
        and finding.status != "fixed"
        and finding.rule in checks_by_rule()
        and not finding.rule.endswith("-waiver")
    )


def waive_command(finding: Finding, result: Result) -> str | None:
    """Return the command that waives this check's findings in the finding's dataset."""
    if not offers_waiver(finding) or not finding.schema:
        return None
    # The finding may point to a file that several datasets extend.
    paths = (info.path for info in result.datasets if info.name == finding.dataset)
    path, base = next(paths, finding.schema.path), result.base
    path = f"./{path}" if path.startswith("-") else path
    # A limit on a metric's change is broken only against a base.
    against = ["--base", base[:12]] if base and finding.check == "model" else []
    return shlex.join(["schemaops", "waive", "--only", finding.check, *against, path])
