"""Check the base too, and tell each finding as new, worsened, old or fixed."""

from collections.abc import Hashable

from msgspec.structs import replace

from schemaops.findings import SEVERITIES, SHARE_GROWTH, Finding, Measurement, Result, Unchecked
from schemaops.repo.paths import SCHEMA_SUFFIX, dataset_name
from schemaops.review.change import HINTS, Change
from schemaops.review.unversioned import rests_on, unversioned_files
from schemaops.runner import run
from schemaops.runner.options import Options
from schemaops.runner.verdict import with_severities
from schemaops.text import listing, quote

# A statistic wavers whenever the data is refreshed. Counts of rows are compared exactly.
WAVER = 0.05


def compare_with_base(result: Result, change: Change, options: Options) -> None:
    earlier = _run_base(result, change, options)
    names = _Names(change)
    unversioned = unversioned_files(earlier, change)
    known = [f for f in earlier.findings if not rests_on(f, unversioned.get(f.dataset, []))]
    pairs, gone = _paired(result.findings, known, names)
    for finding in result.findings:
        finding.status = "new"
    for finding, before in pairs:
        finding.status = "worsened" if _is_worse(finding, before) else "old"
        finding.before = before.extent
        if finding.severity == "note" and not finding.waived:
            gone.append(before)
    ignored_before = {id(finding) for finding, before in pairs if before.waived}
    ignored = [f for f in result.findings if f.waived and not f.dataset]
    warnings = [_newly_ignored(f) for f in ignored if id(f) not in ignored_before]
    if change.tree.ending_in(SCHEMA_SUFFIX) and not change.base.ending_in(SCHEMA_SUFFIX):
        # The change that adopts schemaops weakens nothing that was checked before.
        for warning in warnings:
            warning.severity = "note"
    result.findings += with_severities(warnings, change.settings)
    result.findings += _fixed(gone, result, change, names)
    values = {names.of_measurement(m, at_base=True): m.value for m in earlier.measurements}
    unknown = set(map(names.dataset, unversioned))
    for measurement in result.measurements:
        if measurement.before is None and measurement.dataset not in unknown:
            measurement.before = values.get(names.of_measurement(measurement, at_base=False))
    _explain_gaps(result, earlier, unversioned, names)


def _paired(
    now: list[Finding], before: list[Finding], names: "_Names"
) -> tuple[list[tuple[Finding, Finding]], list[Finding]]:
    """Return each finding with its twin at the base, and the base's findings that have none."""
    pairs = []
    # Editing or reformatting a line of code does not make its fault new, but an untouched line
    # has the first claim.
    for exactly in (True, False):
        waiting: dict[Hashable, list[Finding]] = {}
        for finding in before:
            waiting.setdefault(names.identity(finding, True, exactly), []).append(finding)
        single = []
        for finding in now:
            if twins := waiting.get(names.identity(finding, False, exactly)):
                pairs.append((finding, twins.pop(0)))
            else:
                single.append(finding)
        now, before = single, [finding for twins in waiting.values() for finding in twins]
    return pairs, before


def _newly_ignored(finding: Finding) -> Finding:
    """An `ignore` comment is a waiver, and a reviewer should see it as they would a schema's."""
    return Finding(
        rule="check-weakened",
        check="diff",
        severity="warning",
        message=f"A comment now waives {quote(finding.rule)}: {finding.message}",
        hint=HINTS["check-weakened"],
        locations=finding.locations[:1],
        excerpt=finding.excerpt,
        subject=finding.fingerprint,
        status="new",
    )


def _run_base(result: Result, change: Change, options: Options) -> Result:
    """Check what was changed, and what has a finding now. Nothing else can tell us anything."""
    faulty = {finding.dataset for finding in result.findings}
    paths = {path for path in change.paths if change.concerns(path)}
    paths |= {info.path for info in result.datasets if info.name in faulty}
    paths |= {f.locations[0].path for f in result.findings if not f.dataset and f.locations}
    former = {new: old for old, new in change.moved.items()} | change.former_schemas
    paths |= {former[path] for path in paths if path in former}
    # What `--data` names is part of what is under review, and not of the base.
    asked = replace(options, paths=sorted(paths), data={}, base=None, hook=False)
    return run(change.base, asked) if paths else Result()


class _Names:
    """What the base's datasets, columns and files are called now."""

    def __init__(self, change: Change) -> None:
        self._moved = change.moved
        self._datasets = {
            dataset_name(o): dataset_name(n) for n, o in change.former_schemas.items()
        }
        self._columns = {
            (item.dataset, item.old): item.new
            for item in change.result.changes
            if item.rule == "column-removed" and item.new
        }

    def dataset(self, name: str | None) -> str | None:
        return name and self._datasets.get(name, name)

    def path(self, path: str) -> str:
        return self._moved.get(path, path)

    def _about(self, item: Finding | Measurement, at_base: bool) -> tuple[Hashable, ...]:
        dataset = self.dataset(item.dataset) if at_base else item.dataset
        renamed = self._columns if at_base else {}
        columns = tuple(renamed.get((dataset, name), name) for name in item.columns)
        slice_ = frozenset((item.slice or {}).items())
        return dataset, item.snapshot, columns, slice_

    def identity(self, finding: Finding, at_base: bool, exactly: bool) -> Hashable:
        if finding.dataset or not finding.locations:
            return finding.rule, finding.subject, self._about(finding, at_base)
        path = finding.locations[0].path
        said = finding.subject if exactly else finding.message
        return finding.rule, said, self.path(path) if at_base else path

    def of_measurement(self, measurement: Measurement, at_base: bool) -> Hashable:
        return measurement.name, measurement.chunk, self._about(measurement, at_base)


def _is_worse(now: Finding, before: Finding) -> bool:
    if now.severity != before.severity:
        return SEVERITIES.index(now.severity) < SEVERITIES.index(before.severity)
    if now.count is not None and now.size is None:
        has_new_value = not before.more_values and not {*now.values} <= {*before.values}
        has_spread = (now.share or 0) > SHARE_GROWTH * (before.share or 1)
        return now.count > (before.count or 0) or has_new_value or has_spread
    if now.size is None or before.size is None:
        return False
    return now.size > before.size + WAVER * abs(before.size)


def _fixed(gone: list[Finding], result: Result, change: Change, names: _Names) -> list[Finding]:
    """A finding that is gone because nobody looked for it has not been fixed."""
    unread = {item.dataset for item in result.unchecked if item.cause != "skipped"}
    checked = {info.name: info for info in result.datasets if info.name not in unread}
    unparsed = {f.locations[0].path for f in result.findings if f.rule == "unparsed-source"}
    fixed = []
    for finding in gone:
        dataset = names.dataset(finding.dataset)
        if finding.severity == "note" or change.settings.severity.get(finding.rule) == "off":
            continue
        if dataset is None:
            path = names.path(finding.locations[0].path)
            if (
                change.concerns(path)
                and not change.settings.excludes(path)
                and path not in unparsed
            ):
                fixed.append(replace(finding, status="fixed"))
        elif dataset in checked and finding.snapshot in (None, *checked[dataset].rows):
            now = replace(finding, status="fixed", dataset=dataset, edits=[])
            if not _is_out_of_sight(now, result, change):
                fixed.append(_redacted(now, change))
    return fixed


def _is_out_of_sight(finding: Finding, result: Result, change: Change) -> bool:
    """Whether its check was weakened for its columns, or now has too little data to judge."""
    return any(
        item.rule == "check-weakened"
        and item.dataset == finding.dataset
        and item.keys[:2] in [("columns", name) for name in finding.columns]
        # Taking a feature away from the model is the cure for a leak.
        and (item.old, item.new) != ("feature", "metadata")
        for item in change.result.changes
    ) or any(
        note.rule.startswith("too-few-")
        and (note.dataset, note.snapshot, note.check)
        == (finding.dataset, finding.snapshot, finding.check)
        for note in result.findings
    )


def _redacted(finding: Finding, change: Change) -> Finding:
    """The base's checks did not know of a column that has since been marked sensitive."""
    if finding.dataset not in change.newly_sensitive:
        return finding
    columns = f" about {listing(finding.columns)}" if finding.columns else ""
    message = f"The finding{columns} is gone."
    return replace(
        finding, message=message, hint=None, values=[], value_counts=[], slice=None, subject=None
    )


def _explain_gaps(
    result: Result, earlier: Result, unversioned: dict[str | None, list[str]], names: _Names
) -> None:
    reasons = {
        dataset: f"{quote(files[0])} is not in git, so its earlier version is unknown"
        for dataset, files in unversioned.items()
    }
    for item in earlier.unchecked:
        if item.cause != "skipped":
            reasons[item.dataset] = "Not all of the base could be checked"
    failing = {finding.dataset for finding in result.failing(strict=True)}
    for dataset, reason in reasons.items():
        if names.dataset(dataset) in failing:
            message = f"{reason}. Findings that may be old count as new."
            item = Unchecked(message=message, dataset=names.dataset(dataset), cause="skipped")
            result.unchecked.append(item)
