"""Plain text for a terminal or a log."""

from collections.abc import Iterator

import click

from schemaops.core.paths import dataset_name
from schemaops.core.text import counted, inert, quote, spell
from schemaops.findings import MAX_EXAMPLES, DataDiff, Finding, Result, SchemaChange, Unchecked
from schemaops.reports import Style, data_diff, wording
from schemaops.reports.repeats import without_repeats

MAX_LOCATIONS = 4
MAX_BRIEF = 10
MAX_EXCERPT_LENGTH = 160
_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan", "fixed": "green"}
_UNCHECKED = {
    "failed": ("error", "red"),
    "not-pulled": ("not checked", "yellow"),
    "skipped": ("not checked", "cyan"),
}


def render(result: Result, style: Style) -> str:
    printer = _Printer(style)
    findings = wording.reported_findings(result)
    current = [f for f in findings if wording.is_current(f)]
    faults = [f for f in current if f.severity != "note"]
    unchecked = [item for item in result.unchecked if item.cause != "skipped" or not style.quiet]
    if style.quiet and not faults and not unchecked:
        return ""
    blocks = [] if style.quiet else [list(printer.diff(diff)) for diff in result.diffs]
    blocks += [list(printer.fault(finding, result)) for finding in without_repeats(faults)]
    if not style.quiet:
        blocks.append(list(printer.changes(result)))
        notes = [f for f in current if f.severity == "note" and not f.waived]
        blocks.append(printer.briefly("note", notes))
        for status in ("old", "fixed") if style.show_old else ("fixed",):
            known = [f for f in findings if f.status == status and f.severity != "note"]
            blocks.append(printer.briefly(status, known))
    blocks.append([printer.unchecked(item) for item in unchecked])
    blocks.append([printer.summary(result, faults if style.quiet else current)])
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


class _Printer:
    def __init__(self, style: Style) -> None:
        self._style = style

    def paint(self, text: object, colour: str | None = None, bold: bool = False) -> str:
        safe = inert(str(text))
        if not self._style.terminal or not safe:
            return safe
        if colour == "dim":
            return click.style(safe, dim=True)
        return click.style(safe, fg=colour, bold=bold or None) if colour or bold else safe

    def prose(self, message: str) -> str:
        if not self._style.terminal:
            return inert(message)
        return "".join(
            self.paint(quote(text, len(text)), bold=True) if is_code else inert(text)
            for is_code, text in wording.spans(message)
        )

    def field(self, label: str, text: str) -> str:
        return f"{self.paint(label.rjust(8), 'blue', bold=True)} {text}"

    def diff(self, diff: DataDiff) -> Iterator[str]:
        name = self.paint(wording.scope(diff.dataset, diff.snapshot), "magenta", bold=True)
        yield f"{name}: {self.prose(data_diff.rows(diff))}"
        if dates := data_diff.dates(diff):
            yield f"  {self.prose(dates)}"
        lines = data_diff.columns(diff)
        for column, change, examples in lines[: data_diff.MAX_COLUMNS]:
            yield "  " + self.prose(
                ": ".join(filter(None, [f"{quote(column)} {change}", examples]))
            )
        if left_out := len(lines[data_diff.MAX_COLUMNS :]):
            yield self.paint(f"  ... and {counted(left_out, 'more column')}.", "dim")

    def fault(self, finding: Finding, result: Result) -> Iterator[str]:
        title = self.paint(f"{finding.severity}[{finding.rule}]", _COLOURS[finding.severity], True)
        worse = f" {wording.growth(finding)}" if finding.status == "worsened" else ""
        yield f"{title} {self.prose(finding.message)}{worse}"
        if location := wording.location(finding):
            scope = wording.scope(finding.dataset, finding.snapshot)
            about = ", ".join(filter(None, [scope, _other_locations(finding)]))
            yield self.field(
                "-->", self.paint(location) + self.paint(about and f" ({about})", "dim")
            )
        if self._style.terminal:
            yield from self.excerpt(finding)
        if finding.locations and finding.schema:
            yield self.field("schema:", self.paint(finding.schema))
        if finding.hint:
            yield self.field("help:", self.prose(finding.hint))
        if waiver := wording.waive_command(finding, result):
            yield self.field("waive:", self.paint(waiver, "dim"))

    def excerpt(self, finding: Finding) -> Iterator[str]:
        location = finding.locations[0] if finding.locations else None
        number = location and (location.line or location.row)
        if not number:
            return
        if finding.excerpt:
            start, fault = "", finding.excerpt.strip()
        elif finding.check == "validation" and _has_first_cell(finding):
            start, fault = f"{finding.columns[0]}: ", spell(finding.values[0]) or '""'
        else:
            return
        start, fault = inert(start), inert(fault[:MAX_EXCERPT_LENGTH])
        yield self.field(f"{number} |", start + fault)
        marks = self.paint("^" * len(fault), _COLOURS[finding.severity], bold=True)
        yield self.field("|", " " * len(start) + marks)

    def briefly(self, label: str, findings: list[Finding]) -> list[str]:
        findings, lines = without_repeats(findings), []
        for finding in findings[:MAX_BRIEF]:
            title = self.paint(f"{label}[{finding.rule}]", _COLOURS.get(label, "dim"))
            where = wording.scope(finding.dataset, finding.snapshot) or wording.location(finding)
            text = self.prose(finding.message)
            lines.append(f"{title} {self.paint(f'{where}: ' if where else '', 'dim')}{text}")
        if left_out := len(findings[MAX_BRIEF:]):
            lines.append(self.paint(f"... and {left_out:,} more: see `--format json`.", "dim"))
        return lines

    def changes(self, result: Result) -> Iterator[str]:
        rest = wording.other_changes(result)
        title = "Changes" if len(rest) == len(result.changes) else "Other changes"
        groups: dict[tuple[str, str | None], list[SchemaChange]] = {}
        for change in rest:
            groups.setdefault((change.location.path, change.dataset), []).append(change)
        for (path, dataset), group in groups.items():
            # Several datasets may extend one file.
            user = f" in {self.paint(dataset)}" if dataset and dataset != dataset_name(path) else ""
            yield f"{title} to {self.paint(path, bold=True)}{user}, and whom they affect"
            for change in group:
                whom = self.paint((change.affects or "nobody").ljust(9), "magenta")
                yield f"  {whom}  {self.prose(change.message)}"

    def unchecked(self, item: Unchecked) -> str:
        label, colour = _UNCHECKED[item.cause]
        where = item.location or wording.scope(item.dataset, item.snapshot)
        title = self.paint(f"{label}:", colour, bold=item.cause != "skipped")
        return f"{title} {self.paint(f'{where}: ' if where else '')}{self.prose(item.message)}"

    def summary(self, result: Result, current: list[Finding]) -> str:
        code, covered = result.exit_code(self._style.strict), wording.coverage(result)
        counts = _counts(result, current)
        if code:
            verdict = "Failed" if code == 1 else "Not everything could be checked"
        elif covered or counts or result.measurements:
            verdict = "Passed"
        else:
            verdict = "No changes" if result.base else "Nothing to check"
        # When the run failed with nothing to count, omit what it covered.
        details = " in ".join(filter(None, [counts, covered if counts or not code else ""]))
        rest = f": {details}" if details else ""
        if result.base:
            rest += f", against {result.base[:7]}"
        if known := wording.since_base(result):
            rest += f" ({', '.join(known)})"
        return f"{self.paint(verdict, 'red' if code else 'green', bold=True)}{inert(rest)}."


def _counts(result: Result, current: list[Finding]) -> str:
    # Waived findings were reviewed once, and need not be read again on every run.
    unwaived = [finding for finding in current if not finding.waived]
    counts = wording.severities(unwaived)
    if waived := len(current) - len(unwaived):
        counts.append(f"{waived:,} waived")
    if result.changes:
        counts.append(counted(len(result.changes), "schema change"))
    return ", ".join(counts)


def _has_first_cell(finding: Finding) -> bool:
    """Whether `values[0]` is the cell at the finding's first location."""
    return len(finding.columns) == 1 and bool(finding.values) and not finding.more_values


def _other_locations(finding: Finding) -> str:
    if len(finding.locations) < 2:
        return ""
    first, *others = finding.locations[:MAX_LOCATIONS]
    numbers = [o.line or o.row for o in others if (o.path, o.cell) == (first.path, first.cell)]
    total = max(len(finding.locations), (finding.count or 0) if first.line or first.row else 0)
    # Without a count, a full list of places may have been cut short.
    at_least = "at least " if total == MAX_EXAMPLES != finding.count else ""
    if len(numbers) < len(others) or not all(numbers):
        return f"and {at_least}{counted(total - 1, 'other place')}"
    unit, plural = "line" if first.line else "row", "s" if len(numbers) > 1 else ""
    unlisted = total - 1 - len(numbers)
    more = f" and {at_least}{unlisted:,} more" if unlisted else ""
    return f"also {unit}{plural} {', '.join(map(str, numbers))}{more}"
