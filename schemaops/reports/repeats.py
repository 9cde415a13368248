"""Tell a reader once of a fault that several snapshots of a dataset share."""

import re
from collections.abc import Hashable, Iterable

from msgspec.structs import replace

from schemaops.findings import SHARE_GROWTH, Finding
from schemaops.reports import wording
from schemaops.text import counted, quote

_PERCENTAGE = re.compile(r"[\d.]+%")


def without_repeats(findings: Iterable[Finding], strict: bool = False) -> list[Finding]:
    """Keep the first finding of each fault, with the other snapshots added to its message."""
    groups: list[list[Finding]] = []
    by_fault: dict[Hashable, list[Finding]] = {}
    for finding in findings:
        # A waiver to paste, and growth since the base, belong to one snapshot.
        is_particular = finding.status == "worsened" or wording.offers_waiver(finding, strict)
        if is_particular or not finding.snapshot:
            groups.append([finding])
        elif (group := by_fault.get(fault := _fault(finding))) and _belongs(finding, group):
            group.append(finding)
        else:
            by_fault[fault] = [finding]
            groups.append(by_fault[fault])
    return [_merged(*group) for group in groups]


def _fault(finding: Finding) -> Hashable:
    counts_rows = finding.count is not None and finding.size is None
    return (
        (finding.dataset, finding.rule, finding.subject, finding.schema),
        (finding.severity, finding.status, finding.waived, finding.hint),
        (tuple(finding.columns), frozenset((finding.slice or {}).items())),
        frozenset(finding.values),
        None if counts_rows else _PERCENTAGE.sub("%", finding.message),
    )


def _belongs(finding: Finding, group: list[Finding]) -> bool:
    """Only the first finding's size is shown, so the others' must be close to it."""
    smaller, larger = sorted(abs(f.size or 0) for f in (finding, group[0]))
    return larger <= SHARE_GROWTH * smaller and all(f.snapshot != finding.snapshot for f in group)


def _merged(first: Finding, *repeats: Finding) -> Finding:
    if not repeats:
        return first
    *others, last = (
        quote(f.snapshot) + (f" ({counted(f.count, 'row')})" if f.count else "") for f in repeats
    )
    snapshots = f"{', '.join(others)} and {last}" if others else last
    return replace(first, message=f"{first.message} Likewise in {snapshots}.")
