"""Select and order the content of the Markdown and HTML reports."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Literal, NamedTuple, TypeVar

from schemaops.core.rules import has_trait
from schemaops.core.text import counted
from schemaops.findings import EARLIER, SEVERITIES, Distribution, Finding, Result
from schemaops.reports import Style, wording
from schemaops.reports.metrics import Metrics
from schemaops.reports.repeats import without_repeats

T = TypeVar("T")
# Findings and changes beyond these limits go in a collapsed section.
MAX_UNFOLDED, MAX_OF_A_KIND = 12, 3
_AUDIENCES = ("consumers", "checks", "producers", None)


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
        self._result, self.strict = result, style.strict
        findings = wording.reported_findings(result)
        faults = [f for f in findings if f.severity != "note"]
        self.current = sorted(
            filter(wording.is_current, faults), key=lambda f: SEVERITIES.index(f.severity)
        )
        shown, self.more_findings = _shown_and_folded(
            without_repeats(self.current), lambda f: (f.dataset, f.rule, f.severity)
        )
        self.groups = self._by_dataset(shown)
        self.old = [f for f in faults if f.status == "old" and style.show_old]
        self.fixed = [f for f in faults if f.status == "fixed"]
        notes = (f for f in findings if f.severity == "note")
        self.notes = [f for f in notes if f.status != "old" or style.show_old]
        commands = (wording.waive_command(finding, result) for finding in self.current)
        self.waive_commands = [*dict.fromkeys(filter(None, commands))]
        self.failed = [item for item in result.unchecked if item.cause != "skipped"]
        self.skipped = [item for item in result.unchecked if item.cause == "skipped"]

        changes = wording.other_changes(result)
        is_all = len(changes) == len(result.changes)
        self.changes_title = "Schema changes" if is_all else "Other schema changes"
        changes.sort(key=lambda c: (not has_trait(c.rule, "serious"), _AUDIENCES.index(c.affects)))
        self.changes, self.more_changes = _shown_and_folded(changes, lambda c: (c.dataset, c.rule))

        self.applied = [fix for fix in result.fixes if not fix.risk]
        self.withheld = [fix for fix in result.fixes if fix.risk]
        # Otherwise the patch is about old findings and notes, and is folded away with them.
        self.patch_helps = any(
            f.rule == "unexpected-column" or any(not edit.risk for edit in f.edits)
            for f in self.current
        )
        self.flagged, self.moved = self._distributions()
        self.metrics = Metrics(result.measurements)

    @property
    def verdict(self) -> Verdict:
        result = self._result
        code, base = result.exit_code(self.strict), result.base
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
        if not result.datasets and not result.source_files:
            return Verdict("clean", "Nothing to check", "there are no schemas or source files")
        return Verdict("clean", "Passed", "no errors or warnings")

    @property
    def tallies(self) -> list[str]:
        """Short summary counts: what was checked, changed, fixed and skipped."""
        tallies = []
        if covered := wording.coverage(self._result):
            tallies.append(f"Checked {covered}")
        if changes := self._result.changes:
            tallies.append(counted(len(changes), "schema change"))
        tallies += wording.since_base(self._result)
        if self.skipped:
            tallies.append(f"{counted(len(self.skipped), 'check')} skipped")
        return tallies

    def _by_dataset(self, findings: list[Finding]) -> list[Group]:
        owners: dict[str | None, str | None] = {i.name: i.owner for i in self._result.datasets}
        return [
            Group(name, owners.get(name), [f for f in findings if f.dataset == name])
            for name in dict.fromkeys(finding.dataset for finding in findings)
        ]

    def _distributions(self) -> tuple[list[Distribution], list[Distribution]]:
        """Return the distributions that explain a finding, and the others that shifted.

        Each list has the largest shift first. A column appears once, for its most telling snapshot.
        """
        faulty = {(f.dataset, f.snapshot, name) for f in self.current for name in f.columns}

        def explains_finding(drawn: Distribution) -> bool:
            is_faulty = (drawn.dataset, drawn.snapshot, drawn.column) in faulty
            return is_faulty and (drawn.has_other_bins or drawn.has_moved)

        def interest(drawn: Distribution) -> tuple[bool, float]:
            # Before and after is preferred, unless the gap to the baseline is twice as big.
            weight = 2 if drawn.baseline == EARLIER else 1
            return explains_finding(drawn), weight * drawn.moved_share

        by_column = {
            (drawn.dataset, drawn.column): drawn
            for drawn in sorted(self._result.distributions, key=interest)
        }
        flagged, others = [], []
        for drawn in sorted(by_column.values(), key=lambda drawn: -drawn.moved_share):
            if explains_finding(drawn):
                flagged.append(drawn)
            elif drawn.has_moved:
                others.append(drawn)
        return flagged, others


def _shown_and_folded(items: list[T], kind: Callable[[T], Hashable]) -> tuple[list[T], list[T]]:
    """Split items into shown and collapsed, capping each kind so that none crowds out the rest."""
    if len(items) <= MAX_UNFOLDED:
        return items, []
    seen: Counter[Hashable] = Counter()
    shown: list[T] = []
    folded: list[T] = []
    for item in items:
        seen[kind(item)] += 1
        has_room = seen[kind(item)] <= MAX_OF_A_KIND and len(shown) < MAX_UNFOLDED
        (shown if has_room else folded).append(item)
    return shown, folded
