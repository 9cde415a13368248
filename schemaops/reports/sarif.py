"""SARIF 2.1.0, for code scanning."""

import re
from typing import Any
from urllib.parse import quote as url_quote

from schemaops import __version__
from schemaops.core.rules import check_of, has_page, manual_page, summary
from schemaops.core.text import printable
from schemaops.findings import Finding, Location, Result, to_json
from schemaops.reports import Style, wording

_STATES = {"new": "new", "worsened": "updated", "old": "unchanged"}


def render(result: Result, style: Style) -> str:
    # Code scanning opens an alert for every result, even one marked as suppressed or absent.
    findings = [f for f in result.findings if f.status != "fixed" and not f.waived]
    rules = sorted({finding.rule for finding in findings})
    notifications = [
        {
            "level": "note" if item.cause == "skipped" else "error",
            "message": _message(item.message),
            "locations": [_location(item.location)] if item.location else [],
        }
        for item in result.unchecked
    ]
    driver = {"name": "schemaops", "version": __version__, "rules": [*map(_rule, rules)]}
    invocation = {
        "executionSuccessful": result.exit_code() != 2,
        "toolExecutionNotifications": notifications,
    }
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "results": [_result(finding, rules.index(finding.rule)) for finding in findings],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return to_json({"$schema": schema, "version": "2.1.0", "runs": [run]})


def _rule(rule: str) -> dict[str, Any]:
    if not has_page(rule):
        return {"id": rule}
    page = manual_page(rule)
    description = {"text": summary(rule)}
    return {
        "id": rule,
        "shortDescription": description,
        "fullDescription": description,
        "help": {"text": page, "markdown": page},
        "properties": {"tags": [check_of(rule)]},
    }


def _result(finding: Finding, rule_index: int) -> dict[str, Any]:
    location = wording.location(finding)
    related = [other for other in [*finding.locations, finding.schema] if other][1:]
    entry: dict[str, Any] = {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": _message(f"{finding.message} {finding.hint or ''}".strip()),
        "locations": [_location(location)] if location else [],
        "relatedLocations": [{"id": i, **_location(other)} for i, other in enumerate(related)],
        "partialFingerprints": {"schemaops/v1": finding.fingerprint},
    }
    if finding.status:
        entry["baselineState"] = _STATES[finding.status]
    return entry


def _message(text: str) -> dict[str, str]:
    # SARIF reads brackets as a link and braces as a placeholder. A backslash of the user's
    # must not cancel the one that escapes a bracket.
    text = re.sub(r"(\\*)([][])", r"\1\1\\\2", printable(text))
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def _location(location: Location) -> dict[str, Any]:
    # Code scanning wants a line even for a Parquet row or a notebook cell.
    is_exact = location.line and not location.cell
    physical = {
        "artifactLocation": {"uri": url_quote(location.path, errors="surrogateescape")},
        "region": {"startLine": location.line if is_exact else 1},
    }
    detail = {"message": _message(str(location))} if location.row or location.cell else {}
    return {"physicalLocation": physical, **detail}
