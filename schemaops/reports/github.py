"""Workflow commands that GitHub shows as annotations on the lines at fault."""

from schemaops.core.text import counted, inert
from schemaops.findings import Finding, Location, Result
from schemaops.reports import Style, wording
from schemaops.reports.repeats import without_repeats

# GitHub drops what a step prints beyond these.
MAX_PER_LEVEL = 10
MAX_MESSAGE_LENGTH = 4000


def render(result: Result, style: Style) -> str:
    levels: dict[str, list[str]] = {"error": [], "warning": []}
    for item in result.unchecked:
        if item.cause != "skipped":
            levels["error"].append(command("error", item.message, "not checked", item.location))
    for finding in without_repeats(result.failing(strict=True)):
        level = "error" if style.strict else finding.severity
        levels[level].append(_annotation(level, finding))
    shown = [line for lines in levels.values() for line in lines[:MAX_PER_LEVEL]]
    if left_out := sum(map(len, levels.values())) - len(shown):
        message = f"GitHub's limit leaves out {counted(left_out, 'more finding')}: see the report."
        shown.append(command("notice", message))
    return "".join(shown)


def _annotation(level: str, finding: Finding) -> str:
    location, lines = wording.location(finding), [finding.message, finding.hint or ""]
    # A line in a binary file cannot be marked, but the schema's can.
    if location and not location.line and finding.schema:
        lines.insert(1, f"In {location}.")
        location = finding.schema
    scope = wording.scope(finding.dataset, finding.snapshot)
    return command(level, lines, f"{finding.rule} in {scope}" if scope else finding.rule, location)


def command(
    level: str, message: str | list[str], title: str = "", location: Location | None = None
) -> str:
    properties = {
        "file": location and location.path,
        # A notebook's lines are counted within the cell, which GitHub does not know of.
        "line": location and not location.cell and location.line,
        "title": f"schemaops: {title}" if title else "schemaops",
    }
    listed = ",".join(
        f"{key}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
        if value
    )
    lines = [message] if isinstance(message, str) else [line for line in message if line]
    if location and location.cell:
        lines.append(f"In {location}.")
    text = "%0A".join(_escaped(line[: MAX_MESSAGE_LENGTH // len(lines)]) for line in lines)
    return f"::{level} {listed}::{text}\n"


def _escaped(text: str) -> str:
    return inert(text).replace("%", "%25")
