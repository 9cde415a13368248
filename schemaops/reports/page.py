"""What the Markdown and HTML reports show, in the order that they show it."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, Literal, NamedTuple, TypeVar

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from schemaops.findings import SEVERITIES, Distribution, Finding, Result, SchemaChange
from schemaops.reports import Style, metrics, wording
from schemaops.resources import TEMPLATES
from schemaops.text import counted, percent, quote

T = TypeVar("T")
# Findings and changes beyond these are folded away.
MOST_UNFOLDED, MOST_ALIKE = 12, 3
# A distribution has moved if this share of its rows changed bins.
LEAST_MOVED = 0.05
_AUDIENCES = ("consumers", "checks", "producers", None)
_GRAVE = ("column-removed", "type-changed", "schema-removed", "check-weakened")


class Verdict(NamedTuple):
    level: Literal["unchecked", "error", "warning", "clean"]
    headline: str
    detail: str


class Group(NamedTuple):
    """The findings of one dataset or, without a name, of the code and settings."""

    name: str | None
    owner: str | None
    findings: list[Finding]


class Page:
    def __init__(self, result: Result, style: Style) -> None:
        self.result, self.style = result, style
        findings = wording.findings_to_tell(result)
        faults = [f for f in findings if f.severity != "note"]
        self.current = sorted(
            filter(wording.is_current, faults), key=lambda f: SEVERITIES.index(f.severity)
        )
        shown, self.more = _varied(self.current, lambda f: (f.dataset, f.rule, f.severity))
        self.groups = self._grouped(shown)
        self.old = [f for f in faults if f.status == "old"]
        self.fixed = [f for f in faults if f.status == "fixed"]
        self.notes = [f for f in findings if f.severity == "note"]
        self.failed = [item for item in result.unchecked if item.cause != "skipped"]
        self.skipped = [item for item in result.unchecked if item.cause == "skipped"]
        changes = wording.other_changes(result)
        self.changes_title = (
            "Schema changes" if changes == result.changes else "Other schema changes"
        )
        changes.sort(key=lambda c: (c.rule not in _GRAVE, _AUDIENCES.index(c.affects)))
        self.changes, self.more_changes = _varied(changes, lambda c: (c.dataset, c.rule))
        self.applied = [fix for fix in result.fixes if not fix.risk]
        self.withheld = [fix for fix in result.fixes if fix.risk]
        # Otherwise the patch is about old findings and notes, and is folded away with them.
        self.patch_helps = any(
            f.rule == "unexpected-column" or any(not edit.risk for edit in f.edits)
            for f in self.current
        )
        self.waivers: dict[str | None, list[str]] = {}
        for finding in self.current:
            if text := wording.waiver(finding):
                self.waivers.setdefault(finding.dataset, []).append(text)
        self.flagged, self.moved = self._distributions()
        self.metrics = metrics.Metrics(result.measurements)

    @property
    def verdict(self) -> Verdict:
        code, base = self.result.exit_code(self.style.strict), self.result.base
        counts = " and ".join(wording.severities(self.current))
        brings = f"this change brings {counts}" if base and counts else counts
        if code == 2:
            return Verdict("unchecked", "Not everything could be checked", brings)
        if code == 1:
            return Verdict("error", "Not ready to merge" if base else "Failed", brings)
        if counts:
            return Verdict("warning", "Worth a look" if base else "Passed", brings)
        if base:
            return Verdict("clean", "Ready to merge", "this change brings no errors or warnings")
        if not self.result.datasets and not self.result.source_files:
            return Verdict("clean", "Nothing to check", "there are no schemas or source files")
        return Verdict("clean", "Passed", "no errors or warnings")

    @property
    def tallies(self) -> list[str]:
        """What else there is to know, in a few words each."""
        result = self.result
        covered = wording.coverage(result)
        return [
            *[f"Checked {covered}"] * bool(covered),
            *[counted(len(result.changes), "schema change")] * bool(result.changes),
            *wording.since_base(result),
            *[f"{len(self.skipped):,} not checked"] * bool(self.skipped),
        ]

    def _grouped(self, findings: list[Finding]) -> list[Group]:
        owners: dict[str | None, str | None] = {i.name: i.owner for i in self.result.datasets}
        return [
            Group(name, owners.get(name), [f for f in findings if f.dataset == name])
            for name in dict.fromkeys(finding.dataset for finding in findings)
        ]

    def _distributions(self) -> tuple[list[Distribution], list[Distribution]]:
        """Return those that explain a finding, and the others that moved; most moved first."""
        named = {(f.dataset, f.snapshot, name) for f in self.current for name in f.columns}
        flagged, others = [], []
        best: dict[tuple[str, str, str], Distribution] = {}
        # One for each column: before and after, unless the gap to the baseline is far bigger.
        for drawn in sorted(
            self.result.distributions,
            key=lambda d: moved_share(d) * (1 + (d.baseline == "earlier")),
        ):
            best[drawn.dataset, drawn.snapshot, drawn.column] = drawn
        for drawn in sorted(best.values(), key=moved_share, reverse=True):
            has_moved = moved_share(drawn) >= LEAST_MOVED
            has_new_bin = [*map(bool, drawn.before)] != [*map(bool, drawn.after)]
            is_named = (drawn.dataset, drawn.snapshot, drawn.column) in named
            if is_named and (has_moved or has_new_bin):
                flagged.append(drawn)
            elif has_moved:
                others.append(drawn)
        return flagged, others


def _varied(items: list[T], kind: Callable[[T], Hashable]) -> tuple[list[T], list[T]]:
    """Return what to show and what to fold, so that a flood of one kind hides no other."""
    if len(items) <= MOST_UNFOLDED:
        return items, []
    seen: Counter[Hashable] = Counter()
    shown: list[T] = []
    folded: list[T] = []
    for item in items:
        seen[kind(item)] += 1
        has_room = seen[kind(item)] <= MOST_ALIKE and len(shown) < MOST_UNFOLDED
        (shown if has_room else folded).append(item)
    return shown, folded


def _by_rule(items: list[Finding] | list[SchemaChange]) -> str:
    counts = Counter(item.rule for item in items).most_common()
    return ", ".join(f"{count:,} {quote(rule)}" for rule, count in counts)


def moved_share(drawn: Distribution) -> float:
    return sum(abs(now - was) for was, now in zip(drawn.before, drawn.after, strict=False)) / 2


def _signed(change: float) -> str:
    return f"{'+' if change > 0 else ''}{wording.figure(change)}" if change else ""


def _points(change: float) -> str:
    """A change in share, in percentage points."""
    return f"{change * 100:+.0f}" if abs(change) >= 0.01 else ""


def _patch_lines(patch: str) -> list[str]:
    return [wording.inert(line.removesuffix("\r")) for line in patch.split("\n")[:-1]]


def template(name: str, escape_html: bool, **filters: Callable[..., Any]) -> Template:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=escape_html,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= filters | {
        "budget": metrics.budget,
        "by_rule": _by_rule,
        "counted": counted,
        "figure": wording.figure,
        "growth": wording.growth,
        "inert": wording.inert,
        "patch_lines": _patch_lines,
        "percent": percent,
        "place": wording.place,
        "points": _points,
        "scope": lambda item: wording.scope(item.dataset, getattr(item, "snapshot", None)),
        "signed": _signed,
        "subject": metrics.subject,
        "waiver": wording.waiver,
        "within_budget": metrics.is_within_budget,
    }
    return environment.get_template(name)
