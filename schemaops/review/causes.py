"""Keep one finding for each cause, where a snapshot also differs from its earlier version."""

from collections import defaultdict

from schemaops.findings import Finding, Result
from schemaops.reports.wording import looks_back
from schemaops.text import quote


def merge_look_backs(result: Result) -> None:
    """Drop each comparison with an earlier version that another finding accounts for."""
    faults = [finding for finding in result.failing(strict=True) if not looks_back(finding)]
    # A snapshot must change in order to agree with the baseline again.
    repairs = [f for f in result.findings if f.status == "fixed" and f.check == "skew"]
    explained = {(f.dataset, f.snapshot, name) for f in faults + repairs for name in f.columns}
    skewed: dict[tuple[str | None, str], list[Finding]] = defaultdict(list)
    for fault in faults:
        for name in fault.columns if fault.check == "skew" else ():
            skewed[fault.dataset, name].append(fault)
    # The baseline is the one snapshot that is compared with no other.
    compared = {(m.dataset, m.snapshot) for m in result.measurements if m.name == "row-ratio"}

    kept = []
    for finding in result.findings:
        if looks_back(finding) and finding.columns:
            dataset, snapshot, column = finding.dataset, finding.snapshot, finding.columns[0]
            if (dataset, snapshot, column) in explained:
                continue
            effects = skewed.get((dataset, column))
            if effects and finding.severity != "note" and (dataset, snapshot) not in compared:
                for effect in effects:
                    effect.hint = f"It is {quote(snapshot)} that changed. {finding.message}"
                continue
        kept.append(finding)
    result.findings = kept
