"""Once all checks are done, leave one finding for each feature that serving cannot supply."""

from collections import defaultdict

from schemaops.findings import Finding, Result

_SAME_CAUSE = (
    "missing-column",
    "null-value",
    "too-many-nulls",
    "null-rate-skew",
    "distribution-skew",
)
# A finding on fewer rows than this is about stray cells. One flag of several breaks fewer rows.
_MOST_ROWS, _ROWS_OF_A_FLAG = 0.5, 0.05


def merge_causes(result: Result) -> None:
    unavailable = {
        (finding.snapshot, finding.columns[0]): finding
        for finding in result.findings
        if finding.rule == "unavailable-at-serving"
    }
    if not unavailable:
        return
    by_column = _sweeping_findings(result)
    dropped: list[Finding] = []
    for (snapshot, name), ours in unavailable.items():
        others = by_column[snapshot, name]
        if any(map(_is_misread, others)):
            dropped.append(ours)
            continue
        groups = [finding for finding in others if finding.rule == "not-one-hot"]
        if groups and ours.severity == "warning":
            # The flag is stuck, and the broken group shows that to be a fault.
            groups[0].message += f" {ours.message}"
            dropped.append(ours)
            continue
        repeated = groups + [
            finding
            for finding in others
            if finding.rule in _SAME_CAUSE
            and all((snapshot, column) in unavailable for column in finding.columns)
            and not _looks_back(finding)
        ]
        dropped += repeated
        if any(finding.severity == "error" for finding in repeated):
            ours.severity = "error"
    gone = set(map(id, dropped))
    result.findings = [finding for finding in result.findings if id(finding) not in gone]


def _sweeping_findings(result: Result) -> dict[tuple[str | None, str], list[Finding]]:
    """The findings that concern much of a snapshot, by the snapshot and the column at fault."""
    by_column = defaultdict(list)
    for finding in result.findings:
        is_group = finding.rule == "not-one-hot"
        rows = result.datasets[0].rows.get(finding.snapshot or "", 0)
        if not finding.count or finding.count >= rows * (
            _ROWS_OF_A_FLAG if is_group else _MOST_ROWS
        ):
            for column in finding.columns if is_group else finding.columns[:1]:
                by_column[finding.snapshot, column].append(finding)
    return by_column


def _is_misread(finding: Finding) -> bool:
    """Whether validation found that the values are there, under another name or type."""
    is_misspelt = finding.rule == "missing-column" and len(finding.columns) > 1
    return is_misspelt or finding.rule == "wrong-type"


def _looks_back(finding: Finding) -> bool:
    """A comparison with an earlier commit stands by itself."""
    from schemaops.checks.skew.pair import EARLIER

    return finding.subject == EARLIER
