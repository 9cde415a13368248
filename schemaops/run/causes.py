"""Group findings by root cause, for display only."""

from collections import defaultdict
from collections.abc import Hashable

from schemaops.core.text import quote
from schemaops.findings import SEVERITIES, SHARE_GROWTH, Finding
from schemaops.reports.wording import compares_versions, is_current, offers_waiver

# The smallest ratio of the rows that a cause affects to those of the finding that it explains.
_MIN_ROWS_EXPLAINED = 0.25


def group_by_cause(findings: list[Finding]) -> None:
    """Set `caused_by` and `repeat_of`. No finding is removed, and none changes its severity."""
    for finding in findings:
        finding.caused_by = finding.repeat_of = None
    _link_symptoms([f for f in findings if f.symptom and f.severity != "note"])
    _link_repeats([f for f in findings if f.snapshot and not f.caused_by])


def _link_symptoms(findings: list[Finding]) -> None:
    causes: dict[Hashable, list[Finding]] = defaultdict(list)
    for finding in sorted(findings, key=_directness):
        # Old and fixed findings are listed separately, so they cannot explain new ones.
        kind = finding.dataset, finding.symptom, is_current(finding) or finding.status
        candidates = causes[kind, finding.columns[0]] if finding.columns else []
        explaining = [cause for cause in candidates if _explains(cause, finding)]
        if not explaining:
            for column in finding.columns:
                causes[kind, column].append(finding)
            continue
        cause = min(explaining, key=lambda cause: cause.snapshot != finding.snapshot)
        finding.caused_by = cause.fingerprint
        if cause.snapshot != finding.snapshot:
            cause.hint = f"It is {quote(finding.snapshot)} that changed. {finding.message}"


def _directness(finding: Finding) -> tuple[int, bool, bool, float]:
    """Return a sort key that puts likely root causes first: invalid cells, then statistics."""
    severity = SEVERITIES.index(finding.severity)
    return severity, compares_versions(finding), finding.size is not None, -_share_of_rows(finding)


def _share_of_rows(finding: Finding) -> float:
    return min(finding.share or finding.size or 1, 1)


def _explains(cause: Finding, finding: Finding) -> bool:
    # A baseline that changed makes the other snapshots differ from it.
    is_new_baseline = (
        compares_versions(finding) and cause.check == "skew" and not compares_versions(cause)
    )
    return (
        # Only a statistic can be a symptom: rules that count cells count different ones.
        finding.size is not None
        and (cause.snapshot == finding.snapshot or is_new_baseline)
        and cause.slice in (None, finding.slice)
        and set(finding.columns) <= set(cause.columns)
        and _share_of_rows(cause) >= _MIN_ROWS_EXPLAINED * _share_of_rows(finding)
    )


def _link_repeats(findings: list[Finding]) -> None:
    groups: dict[Hashable, list[Finding]] = {}
    for finding in findings:
        # Keep separate the findings that worsened or suggest a waiver: each is per snapshot.
        if finding.status == "worsened" or offers_waiver(finding):
            continue
        group = groups.get(fault := _fault(finding))
        if group and _repeats(finding, group):
            finding.repeat_of = group[0].fingerprint
            group.append(finding)
        else:
            groups[fault] = [finding]


def _fault(finding: Finding) -> Hashable:
    return (
        (finding.dataset, finding.rule, finding.subject, finding.schema),
        (finding.severity, finding.status, finding.waived, finding.hint),
        (tuple(finding.columns), frozenset((finding.slice or {}).items())),
        frozenset(finding.values),
        # Without a figure to compare, only the message says what was seen.
        finding.message if finding.extent is None else None,
    )


def _repeats(finding: Finding, group: list[Finding]) -> bool:
    """Whether a finding repeats the group's first, in another snapshot at a similar size."""
    smaller, larger = sorted(abs(f.size or 0) for f in (finding, group[0]))
    return larger <= SHARE_GROWTH * smaller and all(f.snapshot != finding.snapshot for f in group)
