"""Workflow commands that GitHub shows as annotations on the lines at fault."""

from schemaops.core.text import counted, inert
from schemaops.findings import Finding, Location, Result
from schemaops.reports import Style, wording
from schemaops.reports.repeats import without_repeats

# GitHub drops what a step prints beyond these.
MOST_PER_LEVEL = 10
LONGEST_MESSAGE = 4000


def render(result: Result, style: Style) -> str:
    levels: dict[str, list[str]] = {"error": [], "warning": []}
    for item in result.unchecked:
        if item.cause != "skipped":
            levels["error"].append(command("error", item.message, "not checked", item.location))
    for finding in without_repeats(result.failing(strict=True)):
        level = "error" if style.strict else finding.severity
        levels[level].append(_annotation(level, finding))
    shown = [line for lines in levels.values() for line in lines[:MOST_PER_LEVEL]]
    if left_out := sum(map(len, levels.values())) - len(shown):
        message = f"GitHub's limit leaves out {counted(left_out, 'more finding')}: see the report."
        shown.append(command("notice", message))
    return "".join(shown)


def _annotation(level: str, finding: Finding) -> str:
    place, lines = wording.place(finding), [finding.message, finding.hint or ""]
    # A line in a binary file cannot be marked, but the schema's can.
    if place and not place.line and finding.schema:
        lines.insert(1, f"In {place}.")
        place = finding.schema
    scope = wording.scope(finding.dataset, finding.snapshot)
    return command(level, lines, f"{finding.rule} in {scope}" if scope else finding.rule, place)


def command(
    level: str, message: str | list[str], title: str = "", place: Location | None = None
) -> str:
    properties = {
        "file": place and place.path,
        # A notebook's lines are counted within the cell, which GitHub does not know of.
        "line": place and not place.cell and place.line,
        "title": f"schemaops: {title}" if title else "schemaops",
    }
    listed = ",".join(
        f"{key}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
        if value
    )
    lines = [message] if isinstance(message, str) else [line for line in message if line]
    if place and place.cell:
        lines.append(f"In {place}.")
    text = "%0A".join(_escaped(line[: LONGEST_MESSAGE // len(lines)]) for line in lines)
    return f"::{level} {listed}::{text}\n"


def _escaped(text: str) -> str:
    return inert(text).replace("%", "%25")
