"""Merge findings that share a cause, or repeat across snapshots, into one for display."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from schemaops.core.text import counted, listing, quote
from schemaops.findings import Finding


def without_repeats(findings: Sequence[Finding]) -> list[Finding]:
    """Return one finding per group, with its repeats and consequences named in its message."""
    present = {finding.fingerprint for finding in findings}
    leads, followers = [], defaultdict(list)
    for finding in findings:
        if (lead := finding.caused_by or finding.repeat_of or "") in present:
            followers[lead].append(finding)
        else:
            leads.append(finding)
    return [_with_followers(lead, followers) for lead in leads]


def _with_followers(lead: Finding, followers: dict[str, list[Finding]]) -> Finding:
    message = lead.message
    repeats = [f for f in followers[lead.fingerprint] if f.repeat_of]
    if repeats:
        *others, last = (
            quote(f.snapshot) + (f" ({counted(f.count, 'row')})" if f.count else "")
            for f in repeats
        )
        message += f" Likewise in {', '.join(others)}{' and ' if others else ''}{last}."
    rules = {f.rule for cause in (lead, *repeats) for f in followers[cause.fingerprint]}
    if effects := sorted(rules - {lead.rule}):
        message += f" This also causes {listing(effects)}."
    return replace(lead, message=message)
