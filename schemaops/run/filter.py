"""Find the rows that `check` blames, by checking what remains until it blames no more."""

from typing import Any

import numpy as np

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.leakage.duplicates import contaminated_rows
from schemaops.core.errors import SchemaopsError
from schemaops.core.rules import has_trait
from schemaops.core.settings import Settings
from schemaops.core.text import quote
from schemaops.data.readers.block import PART_SHIFT
from schemaops.data.readers.remaining import RemainingRows
from schemaops.engine.stats.arrays import Integers
from schemaops.engine.stats.tally import Tally
from schemaops.findings import Finding, Result
from schemaops.run.judge import judge
from schemaops.run.verdict import Judged, waivers_of
from schemaops.tools.filter import Rejects

# Removing rows can orphan others, or move a total. What is left after these rounds is reported.
_MAX_ROUNDS = 20


class _Subset(Dataset):
    """A dataset limited to some snapshots, which records the rows behind each finding."""

    def __init__(self, whole: Dataset, snapshots: list[Snapshot], baseline: Snapshot | None):
        super().__init__(whole.file, whole.engine, whole._inputs)
        self.as_of, self.plugins, self._baseline = whole.as_of, whole.plugins, baseline
        self.tallies: dict[int, Tally] = {}
        for snapshot in snapshots:
            self.add(snapshot)

    @property
    def baseline(self) -> Snapshot | None:
        return self._baseline

    def report(self, *arguments: Any, **fields: Any) -> Finding:
        finding = super().report(*arguments, **fields)
        if (tally := fields.get("tally")) and not has_trait(finding.rule, "not-per-row"):
            self.tallies[id(finding)] = tally
        return finding


def find_rejects(dataset: Dataset, name: str, settings: Settings) -> tuple[Rejects, Result]:
    """Return a snapshot's rejected rows, and the findings about the rows that remain."""
    if dataset.schema.kind_of(name) == "held_out":
        raise SchemaopsError(f"{quote(name)} is held out. Filter training to remove its copies.")
    if not (snapshot := dataset.snapshots.get(name)):
        return Rejects(0, [], {}), dataset.result
    if not (whole := snapshot.table.source):
        raise SchemaopsError(f"{quote(name)} is a profile, which has no rows to filter.")
    removed, by_reason = np.zeros(0, np.int64), dict[str, list[Integers]]()
    for rounds_left in reversed(range(_MAX_ROUNDS)):
        source = RemainingRows(whole, removed)
        remaining = snapshot._replace(table=dataset.engine.open(source))
        result, blamed = _check(dataset, remaining, settings)
        if result.exit_code() == 2:
            return Rejects(0, [], {}), result
        if not blamed or not rounds_left:
            break
        found = [source.former(positions) for _, positions in blamed]
        for (finding, _), positions in zip(blamed, found, strict=True):
            by_reason.setdefault(_reason(finding, name), []).append(positions)
        removed = np.unique(np.concatenate([removed, *found]))
        if len(removed) == sum(source.part_rows.values()):
            cleared = {id(finding) for finding, _ in blamed}
            result.findings = [f for f in result.findings if id(f) not in cleared]
            break
    # Readers may split a file differently, so rows are identified by their number from here on.
    starts = np.cumsum([0, *(rows for _, rows in sorted(source.part_rows.items()))])
    numbers = {}
    for reason, pieces in sorted(by_reason.items()):
        parts, rows = np.divmod(np.unique(np.concatenate(pieces)), 1 << PART_SHIFT)
        numbers[reason] = starts[parts] + rows
    columns = [*dataset.engine.run(remaining.table.layout()).columns]
    return Rejects(int(starts[-1]), columns, numbers), result


def _check(
    dataset: Dataset, snapshot: Snapshot, settings: Settings
) -> tuple[Result, list[tuple[Finding, Integers]]]:
    """Check one snapshot. Return the result, and the findings that blame rows, with those rows."""
    baseline, schema = dataset.baseline, dataset.schema
    is_baseline = baseline and baseline.name == snapshot.name
    validation = _Subset(dataset, [snapshot], snapshot if is_baseline else baseline)
    result = judge(validation, ["validation"])
    evaluations = evaluations_for(dataset, snapshot)
    # Without a baseline, the search for label leaks is left out: it blames columns.
    leakage = _Subset(dataset, [snapshot, *evaluations], None)
    if evaluations or schema.split or any(c.known_at for c in schema.columns.values()):
        result.extend(judge(leakage, ["leakage"]))
    result.unchecked += [u for u in dataset.result.unchecked if u not in result.unchecked]
    del result.datasets[1:]
    result = Judged(result, waivers_of(dataset.file)).settled(settings, dataset.today(), ())
    blamed, tallies = [], validation.tallies | leakage.tallies
    for finding in result.findings:
        is_lowered = settings.severity.get(finding.rule) == "warning"
        if finding.snapshot == snapshot.name:
            if finding.severity == "error" and id(finding) in tallies:
                blamed.append((finding, tallies[id(finding)].unpacked()))
        elif finding.counterparts and finding.severity != "note" and not is_lowered:
            # A few copies are only a warning, but nobody wants to train on them.
            copies = contaminated_rows(leakage, snapshot, finding)
            blamed.append((finding, dataset.engine.run(copies)))
    return result, [(finding, rows) for finding, rows in blamed if len(rows)]


def evaluations_for(dataset: Dataset, snapshot: Snapshot) -> list[Snapshot]:
    """Return the snapshots that this one must hold no copies of."""
    evaluations = [*dataset.of_kind("test"), *dataset.held_out.values()]
    return evaluations if snapshot.kind == "training" else []


def _reason(finding: Finding, snapshot: str) -> str:
    about = finding.subject or ", ".join(finding.columns)
    about = about if finding.snapshot == snapshot else finding.snapshot or ""
    return f"{finding.rule}: {about}" if about else finding.rule
