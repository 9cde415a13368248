"""Distinguish findings that were fixed from those whose check no longer runs."""

from collections import defaultdict
from posixpath import splitext

from msgspec.structs import replace

from schemaops.core.rules import has_trait
from schemaops.core.text import listing
from schemaops.findings import Finding, Result, SchemaChange
from schemaops.reports.wording import compares_versions
from schemaops.run.options import Options
from schemaops.run.review.change import TreeDiff

# The checks that each section of the schema configures.
_CHECKS_OF_SECTION = {
    "skew": ("skew",),
    "slices": ("skew", "model"),
    "split": ("skew", "leakage"),
    "model": ("model",),
}


def fixed_findings(
    gone: list[Finding], result: Result, change: TreeDiff, options: Options
) -> list[Finding]:
    """Return the base's findings that were checked again and are gone, marked as fixed."""
    coverage = _Coverage(result, change, options)
    return [
        _redacted(replace(finding, status="fixed", edits=[]), change)
        for finding in gone
        if finding.severity != "note" and coverage.includes(finding)
    ]


class _Coverage:
    """Decides whether this run would still have detected a finding from the base."""

    def __init__(self, result: Result, change: TreeDiff, options: Options) -> None:
        self._result, self._change, self._replaced = result, change, options.data
        self._rows = {info.name: info.rows for info in result.datasets}
        self._unparsed = {
            f.locations[0].path for f in result.findings if f.rule == "unparsed-source"
        }
        self._short_of_rows = {
            (f.dataset, f.snapshot, f.check)
            for f in result.findings
            if has_trait(f.rule, "small-sample")
        }
        self._newly_faulty = {
            (f.dataset, f.snapshot, name)
            for f in result.failing(strict=True)
            if not compares_versions(f)
            for name in f.columns
        }
        # By dataset and column; under None, those that may bear on any column.
        self._relaxed: dict[tuple[str | None, str | None], list[SchemaChange]] = defaultdict(list)
        for item in change.result.changes:
            if has_trait(item.rule, "relaxing") and not change.is_rename(item):
                self._relaxed[item.dataset, self._column_of(item)].append(item)

    def includes(self, finding: Finding) -> bool:
        if self._change.settings.severity.get(finding.rule) in ("off", "note"):
            return False
        if finding.dataset is None:
            return self._was_analysed(finding.locations[0].path)
        return self._was_read(finding) and not self._is_excused(finding)

    def _was_analysed(self, former_path: str) -> bool:
        change = self._change
        path = change.moved.get(former_path, former_path)
        return (
            change.has(path)
            and change.concerns(path)
            and splitext(path)[1] == splitext(former_path)[1]
            and path not in self._unparsed
        )

    def _was_read(self, finding: Finding) -> bool:
        dataset, snapshot = finding.dataset, finding.snapshot
        if dataset not in self._rows:
            return False
        rows = self._rows[dataset]
        # The other checks compare snapshots, and so need them all.
        needed = [snapshot] if snapshot and finding.check == "validation" else [*rows, snapshot]
        for name in filter(None, needed):
            if not rows.get(name) or {(dataset, name), (None, name)} & self._replaced.keys():
                return False
        has_gap = any(
            item.dataset == dataset
            and item.snapshot in (None, *needed)
            and item.check in (None, finding.check)
            for item in self._result.unchecked
        )
        # A column that is now missing, or of the wrong type, hides its other faults.
        is_hidden = any((dataset, snapshot, name) in self._newly_faulty for name in finding.columns)
        return not (
            has_gap or is_hidden or (dataset, snapshot, finding.check) in self._short_of_rows
        )

    def _is_excused(self, finding: Finding) -> bool:
        """Whether the schema change relaxed the constraint behind the finding."""
        return any(
            self._excuses(item, finding)
            for column in (None, *finding.columns)
            for item in self._relaxed.get((finding.dataset, column), ())
        )

    def _column_of(self, item: SchemaChange) -> str | None:
        if item.keys[0] != "columns":
            return None
        # Checks of the whole dataset rest on its label, ids, groups and time.
        loses_role = item.keys[2:] in ((), ("role",)) and self._former_role(item) != "feature"
        return None if loses_role else str(item.keys[1])

    def _former_role(self, item: SchemaChange) -> str | None:
        if item.keys[2:] == ("role",):
            return item.old
        return self._change.base_schemas[item.dataset].columns[str(item.keys[1])].role

    def _excuses(self, item: SchemaChange, finding: Finding) -> bool:
        match item.keys:
            case ("columns", _) | ("columns", _, "role") if self._former_role(item) == "feature":
                is_leak = has_trait(finding.rule, "leaky-feature")
                is_selected = (item.dataset, item.keys[1]) in self._change.still_trained_on
                return not is_leak or is_selected or item.new not in (None, "metadata")
            case ("columns", name, *_):
                return name in finding.columns or finding.check != "validation"
            case ("snapshots", name, *_):
                return name == finding.snapshot or finding.check != "validation"
            case ("assertions", name):
                return (finding.rule, finding.subject) == ("failed-assertion", name)
            case ("unique", *_):
                return finding.rule == "duplicate-key"
            case ("one_hot", *_):
                return finding.rule == "not-one-hot"
        return finding.check in _CHECKS_OF_SECTION.get(str(item.keys[0]), ())


def _redacted(finding: Finding, change: TreeDiff) -> Finding:
    """Strip values from a base finding if its dataset has a newly sensitive column."""
    if finding.dataset not in change.newly_sensitive:
        return finding
    columns = f" about {listing(finding.columns)}" if finding.columns else ""
    # Built afresh, so that a field which findings gain later cannot carry a value along.
    return Finding(
        rule=finding.rule,
        check=finding.check,
        severity=finding.severity,
        message=f"The finding{columns} is gone.",
        dataset=finding.dataset,
        snapshot=finding.snapshot,
        columns=finding.columns,
        count=finding.count,
        locations=finding.locations,
        schema=finding.schema,
        status="fixed",
    )
