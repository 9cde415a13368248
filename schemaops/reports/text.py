"""Plain text for a terminal or a log."""

from schemaops.findings import SEVERITIES, Result
from schemaops.text import counted, printable


def render(result: Result) -> str:
    lines = []
    for finding in result.findings:
        place = finding.locations[0] if finding.locations else finding.schema
        lines.append(f"{place}: {finding.severity}[{finding.rule}] {finding.message}")
        lines += [f"  schema: {finding.schema}"] if finding.schema else []
        lines += [f"  help: {finding.hint}"] if finding.hint else []
    lines += [f"{item.location or item.dataset}: {item.message}" for item in result.unchecked]
    severities = [finding.severity for finding in result.findings]
    lines.append(", ".join(counted(severities.count(name), name) for name in SEVERITIES))
    return "".join(f"{printable(line)}\n" for line in lines)
