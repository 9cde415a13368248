"""Group findings by root cause, for display only."""

from collections import defaultdict
from collections.abc import Hashable

from schemaops.findings import SEVERITIES, SHARE_GROWTH, Finding
from schemaops.reports.wording import compares_versions, is_current, offers_waiver

# The smallest ratio of the rows that a cause affects to those of the finding that it explains.
_MIN_ROWS_EXPLAINED = 0.25
# Blanking a share of the rows moves a distribution by at most that share, apart from chance.
_MIN_ROWS_LOST = 2 / 3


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
        source = finding.dataset, _origin(finding), is_current(finding) or finding.status
        by_column = [
            next((cause for cause in causes[source, column] if _explains(cause, finding)), None)
            for column in finding.columns
        ]
        if by_column and by_column[0] and all(by_column):
            finding.caused_by = by_column[0].fingerprint
        else:
            for column in finding.columns:
                causes[source, column].append(finding)


def _origin(finding: Finding) -> str | None:
    """Return the snapshot whose data brought the finding about."""
    return finding.changed_baseline or finding.snapshot


def _directness(finding: Finding) -> tuple[float, ...]:
    """Return a sort key that puts likely root causes first."""
    return (
        SEVERITIES.index(finding.severity),
        # Invalid cells, then broken limits of the schema, then comparisons.
        finding.size is not None,
        finding.check != "validation",
        # Two swapped columns explain the change in each.
        -len(finding.columns),
        # What a commit did explains how the snapshots now differ.
        not compares_versions(finding),
        -_share_of_rows(finding),
    )


def _share_of_rows(finding: Finding) -> float:
    size = min(finding.size or 1, 1)
    # The size of a change in new rows is measured among those rows alone.
    return (finding.share or 1) * size if compares_versions(finding) else finding.share or size


def _explains(cause: Finding, finding: Finding) -> bool:
    # Only a statistic can be a symptom: rules that count cells count different ones.
    if finding.size is None or cause.slice not in (None, finding.slice):
        return False
    explained = _share_of_rows(cause) / _share_of_rows(finding)
    if cause.symptom == finding.symptom:
        return explained >= _MIN_ROWS_EXPLAINED
    # Values that the baseline lost look new in the other snapshots.
    is_loss = cause.symptom == "missing" and finding.changed_baseline is not None
    return is_loss and explained >= _MIN_ROWS_LOST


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
