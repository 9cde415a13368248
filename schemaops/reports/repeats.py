"""Merge findings that share a cause, or repeat across snapshots or columns, for display."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from msgspec.structs import replace

from schemaops.core.text import counted, joined, listing, quote
from schemaops.findings import Finding

_LAYOUT_RULES = ("missing-column", "unexpected-column")
_MAX_NAMES = 12
Followers = dict[str, list[Finding]]


def without_repeats(findings: Sequence[Finding]) -> list[Finding]:
    """Return one finding per group, with its repeats and consequences named in its message."""
    present = {finding.fingerprint for finding in findings}
    leads, followers = [], defaultdict(list)
    for finding in findings:
        if (lead := finding.caused_by or finding.repeat_of or "") in present:
            followers[lead].append(finding)
        else:
            leads.append(finding)
    groups: dict[Hashable, list[Finding]] = defaultdict(list)
    for finding in leads:
        groups[_shared_by_columns(finding, followers) or id(finding)].append(finding)
    return [_merged(group, followers) for group in groups.values()]


def _shared_by_columns(finding: Finding, followers: Followers) -> Hashable:
    """Return one key for the columns that the same files lost or gained, or the same rows lack."""
    is_layout = finding.rule in _LAYOUT_RULES
    if not (is_layout or finding.rule == "null-value") or len(finding.columns) != 1:
        return None
    return (
        (finding.dataset, finding.snapshot, finding.severity, finding.status, finding.waived),
        is_layout or (finding.count, finding.hint),
        tuple((at.path, at.line, at.row) for at in finding.locations),
        tuple((f.snapshot, f.count) for f in followers[finding.fingerprint] if f.repeat_of),
    )


def _merged(group: list[Finding], followers: Followers) -> Finding:
    lead, *others = sorted(group, key=lambda f: f.rule == "unexpected-column")
    message = lead.message
    if alike := [f.columns[0] for f in others if f.rule == lead.rule]:
        message += f" The same goes for {listing(alike, _MAX_NAMES)}."
    if added := [f.columns[0] for f in others if f.rule != lead.rule]:
        message += f" The data has {listing(added, _MAX_NAMES)} instead."
    repeats = [f for f in followers[lead.fingerprint] if f.repeat_of]
    effects = [
        f for cause in (*group, *repeats) for f in followers[cause.fingerprint] if f.caused_by
    ]
    repeats += [f for f in effects if f.rule == lead.rule and f.snapshot != lead.snapshot]
    if places := dict.fromkeys(
        quote(f.snapshot) + (f" ({counted(f.count, 'row')})" if f.count else "") for f in repeats
    ):
        message += f" Likewise in {joined([*places])}."
    if effects := [f for f in effects if f.rule != lead.rule]:
        message += f" This also causes {_by_snapshot(effects, lead.snapshot)}."
    return replace(lead, message=message)


def _by_snapshot(effects: list[Finding], own: str | None) -> str:
    """Name the rules, as in "`unusual-change`, and `distribution-skew` in `test`"."""
    here = sorted({f.rule for f in effects if f.snapshot == own})
    others = [f for f in effects if f.snapshot != own]
    rules, snapshots = sorted({f.rule for f in others}), dict.fromkeys(f.snapshot for f in others)
    elsewhere = f"{listing(rules)} in {listing([*snapshots])}" if others else ""
    return ", and ".join(filter(None, [listing(here), elsewhere]))
