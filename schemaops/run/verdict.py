"""Apply severity settings and waivers to the checks' findings."""

from collections.abc import Collection
from datetime import date
from typing import TYPE_CHECKING

from msgspec import Struct

from schemaops.core.rules import CHECKS
from schemaops.core.settings import Settings
from schemaops.findings import SEVERITIES, Finding, Result
from schemaops.run.causes import group_by_cause
from schemaops.schema.waivers import Waivers

if TYPE_CHECKING:
    from schemaops.schema.load import SchemaFile


class Judged(Struct):
    """A dataset's raw result and its waivers, as they are cached."""

    result: Result
    waivers: Waivers

    def settled(self, settings: Settings, today: date, only: Collection[str]) -> Result:
        result = self.result
        # A waiver is reported as unused only if its check ran in full.
        gaps = {item.check for item in result.unchecked}
        ran = set() if None in gaps else {*only} - gaps
        result.findings = with_severities(result.findings, settings)
        entries = self.waivers.entries
        self.waivers.entries = [e for e in entries if settings.severity.get(e[0].rule) != "off"]
        result.findings += with_severities(self.waivers.apply(result, today, ran), settings)
        # Stable, so that each check's own order, likeliest cause first, is kept.
        result.findings.sort(key=lambda f: (SEVERITIES.index(f.severity), _rank(f.check)))
        group_by_cause(result.findings)
        return result


def waivers_of(file: "SchemaFile") -> Waivers:
    entries = [(w, file.location("waivers", i)) for i, w in enumerate(file.schema.waivers)]
    return Waivers(file.name, entries, file.schema.with_role("label"))


def with_severities(findings: list[Finding], settings: Settings) -> list[Finding]:
    kept = []
    for finding in findings:
        severity = settings.severity.get(finding.rule, finding.severity)
        if severity != "off":
            # A note is within tolerance or waived, so no setting raises its severity.
            if finding.severity != "note":
                finding.severity = severity
            kept.append(finding)
    return kept


def _rank(check: str) -> int:
    return CHECKS.index(check) if check in CHECKS else len(CHECKS)
