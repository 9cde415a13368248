"""Check the base commit too, and classify each finding as new, worsened, old or fixed."""

import re
from collections import defaultdict, deque
from collections.abc import Hashable
from datetime import date
from typing import TypeVar

from msgspec.structs import replace

from schemaops.core.paths import SCHEMA_SUFFIX
from schemaops.core.rules import PLUGIN_PREFIX
from schemaops.core.text import quote
from schemaops.findings import SEVERITIES, SHARE_GROWTH, Finding, Measurement, Result, Unchecked
from schemaops.git.cache import Inputs
from schemaops.reports.wording import compares_versions
from schemaops.run import run
from schemaops.run.options import Options
from schemaops.run.plugins import touches_plugins
from schemaops.run.review.change import HINTS, TreeDiff
from schemaops.run.review.fixed import fixed_findings
from schemaops.run.review.unversioned import rests_on, unversioned_files
from schemaops.run.selection import find_schemas, select, trace_footprints
from schemaops.run.verdict import with_severities
from schemaops.schema.waivers import tolerated_size

Item = TypeVar("Item", Finding, Measurement)
# Today's finding, and the same one at the base.
Match = tuple[Finding, Finding]


def compare_with_base(result: Result, change: TreeDiff, options: Options) -> None:
    earlier = _run_base(result, change, options)
    unversioned = unversioned_files(earlier, change)
    known = [_with_present_names(finding, change) for finding in earlier.findings]
    known = [f for f in known if not rests_on(f, unversioned.get(f.dataset, []))]
    # The base was checked with today's plugins. If those changed, their findings may be new.
    if touches_plugins(change.tree, options.loaded_plugins(), change.paths):
        known = [finding for finding in known if not finding.rule.startswith(PLUGIN_PREFIX)]
    matches, gone = _matched(result.findings, known, change.moved)

    untouched = _untouched_datasets(result, earlier, change, options)
    for finding in result.findings:
        is_old_note = finding.severity == "note" and finding.dataset in untouched
        finding.status = "old" if is_old_note else "new"
    for finding, before in matches:
        # A fault that was accepted until some day is not accepted for having been there.
        if finding.waived or not (finding.waiver_expired or before.waiver_expired):
            is_worse = _is_worse(finding, before) or _is_in_new_file(finding, change)
            finding.status = "worsened" if is_worse else "old"
        finding.before = before.count if finding.size is None else before.size
        if finding.severity == "note" and not finding.waived:
            # It is now within tolerance.
            gone.append(before)
    _verify_old_rows(result, matches, change, options)
    result.findings += _new_ignore_comments(result, matches, change)
    result.findings += fixed_findings(gone, result, change, options)
    _accept_repairs(result.findings)

    measured = (_with_present_names(measurement, change) for measurement in earlier.measurements)
    values = {_identity_of_measurement(m): m.value for m in measured}
    for measurement in result.measurements:
        if measurement.before is None and measurement.dataset not in unversioned:
            measurement.before = values.get(_identity_of_measurement(measurement))
    result.unchecked += _gaps_in_base(result, earlier, unversioned, change)


def _run_base(result: Result, change: TreeDiff, options: Options) -> Result:
    """Run the checks at the base, on just the paths that changed or have findings now."""
    faulty = {finding.dataset for finding in result.findings if finding.severity != "note"}
    paths = {path for path in change.paths if change.concerns(path)}
    paths |= {info.path for info in result.datasets if info.name in faulty}
    paths |= {f.locations[0].path for f in result.findings if not f.dataset and f.locations}
    former = {new: old for old, new in change.moved.items()} | change.former_schemas
    paths |= {former[path] for path in paths if path in former}
    # What `--data` names is part of what is under review, and not of the base.
    asked = replace(options, paths=sorted(paths), data={}, base=None, hook=False)
    return run(change.base, asked) if paths else Result()


def _untouched_datasets(
    result: Result, earlier: Result, change: TreeDiff, options: Options
) -> set[str]:
    """Return the datasets that the change leaves alone and that were not checked at the base."""
    if options.data:
        return set()
    checked = {info.path for info in earlier.datasets} | change.paths
    return {info.name for info in result.datasets if info.path not in checked}


def _with_present_names(item: Item, change: TreeDiff) -> Item:
    dataset = change.present_name(item.dataset)
    renamed = change.renamed_columns.get(dataset, {})
    return replace(
        item,
        dataset=dataset,
        columns=[renamed.get(name, name) for name in item.columns],
        slice=item.slice and {renamed.get(name, name): at for name, at in item.slice.items()},
    )


def _matched(
    now: list[Finding], before: list[Finding], moved: dict[str, str]
) -> tuple[list[Match], list[Finding]]:
    """Return the findings that both sides have, and those that only the base has."""
    matches = []
    # A fault in code stays old when its line is edited or when it moves to another function, but
    # not both. An untouched line has the first claim.
    for kept in (("function", "line"), ("line", "message"), ("function", "message")):
        waiting: dict[Hashable, deque[Finding]] = defaultdict(deque)
        for finding in before:
            waiting[_identity(finding, kept, moved)].append(finding)
        unmatched = []
        for finding in now:
            if candidates := waiting.get(_identity(finding, kept, {})):
                matches.append((finding, candidates.popleft()))
            else:
                unmatched.append(finding)
        now, before = unmatched, [finding for rest in waiting.values() for finding in rest]
    return matches, before


def _identity(finding: Finding, kept: tuple[str, str], moved: dict[str, str]) -> Hashable:
    if finding.dataset or not finding.locations:
        return finding.rule, finding.subject, finding.symptom, finding.direction, _scope(finding)
    path = finding.locations[0].path
    function, _, line = (finding.subject or "").partition(": ")
    # A message may name another line, whose number changes with any edit above it.
    parts = {"function": function, "line": line, "message": re.sub(r"\d+", "", finding.message)}
    return finding.rule, moved.get(path, path), *(parts[name] for name in kept)


def _identity_of_measurement(measurement: Measurement) -> Hashable:
    return measurement.name, measurement.chunk, _scope(measurement)


def _scope(item: Finding | Measurement) -> Hashable:
    return item.dataset, item.snapshot, tuple(item.columns), frozenset((item.slice or {}).items())


def _is_worse(now: Finding, before: Finding) -> bool:
    if SEVERITIES.index(now.severity) < SEVERITIES.index(before.severity):
        return True
    if now.severity == "note" != before.severity:
        return False
    if now.distance and before.distance and now.distance > SHARE_GROWTH * before.distance:
        return True
    if not before.more_values and not {*now.values} <= {*before.values}:
        return True
    if now.count is not None and now.size is None:
        has_spread = (now.share or 0) > SHARE_GROWTH * (before.share or 1)
        return now.count > (before.count or 0) or has_spread
    if now.size is None or before.size is None:
        return False
    return now.size > tolerated_size(before.size)


def _is_in_new_file(finding: Finding, change: TreeDiff) -> bool:
    """Whether a finding that is measured by size, and so lists no rows, is in an added file."""
    added = change.tree.paths - change.base.paths - set(change.moved.values())
    is_sized = finding.dataset is not None and (finding.size is not None or not finding.count)
    return is_sized and any(location.path in added for location in finding.locations)


def _verify_old_rows(
    result: Result, matches: list[Match], change: TreeDiff, options: Options
) -> None:
    """Mark an old finding as worsened unless its rows are shown to be those of the base."""
    old = [(f, was) for f, was in matches if f.status == "old" and f.severity != "note"]
    old = [(f, was) for f, was in old if f.count or f.rule == "unchecked-constraint"]
    if not old:
        return
    inputs = Inputs(change.tree, change.cache, date.min)
    footprints = trace_footprints(inputs, find_schemas(change.tree, change.settings))
    touched = select(inputs, footprints, [*change.paths], Result(), set())
    for info in result.datasets:
        own = [(finding, before) for finding, before in old if finding.dataset == info.name]
        if own and (info.path in touched or options.data):
            from schemaops.run.review.same_rows import check_again, has_only_old_rows

            checks = tuple({finding.check for finding, _ in own})
            asked = replace(options, only=checks, base=None, hash_rows=True)
            now = check_again(change.tree, info.path, asked)
            path = change.former_schemas.get(info.path, info.path)
            base = check_again(change.base, path, replace(asked, data={}))
            renamed = change.renamed_columns.get(info.name, {})
            for finding, before in own:
                if not has_only_old_rows(finding, before, now, base, renamed):
                    finding.status = "worsened"
                    unproven = "These rows are not all known to have been at fault at the base."
                    finding.hint = f"{unproven} {finding.hint or ''}".strip()


def _accept_repairs(findings: list[Finding]) -> None:
    """Downgrade a change since the base to a note if it fixed skew in the same column."""
    fixed = (f for f in findings if f.status == "fixed" and f.check == "skew")
    repaired = {(f.dataset, f.snapshot, name) for f in fixed for name in f.columns}
    for finding in filter(compares_versions, findings):
        if (finding.dataset, finding.snapshot, *finding.columns[:1]) in repaired:
            finding.severity = "note"


def _new_ignore_comments(result: Result, matches: list[Match], change: TreeDiff) -> list[Finding]:
    """Return a `check-weakened` finding for each new `ignore` comment in code."""
    ignored_before = {id(finding) for finding, before in matches if before.waived}
    ignored = [
        f for f in result.findings if f.waived and not f.dataset and id(f) not in ignored_before
    ]
    if not ignored:
        return []
    # The change that adopts schemaops weakens nothing that was checked before.
    is_adoption = change.tree.ending_in(SCHEMA_SUFFIX) and not change.base.ending_in(SCHEMA_SUFFIX)
    findings = [
        Finding(
            rule="check-weakened",
            check="diff",
            severity="note" if is_adoption else "warning",
            message=f"A comment now waives {quote(finding.rule)}: {finding.message}",
            hint=HINTS["check-weakened"],
            locations=finding.locations[:1],
            excerpt=finding.excerpt,
            subject=finding.fingerprint,
            status="new",
        )
        for finding in ignored
    ]
    return with_severities(findings, change.settings)


def _gaps_in_base(
    result: Result, earlier: Result, unversioned: dict[str | None, list[str]], change: TreeDiff
) -> list[Unchecked]:
    """Report the failing datasets whose base could not be fully checked."""
    reasons = {
        dataset: f"{quote(files[0])} is not in git, so its earlier version is unknown"
        for dataset, files in unversioned.items()
    }
    for item in earlier.unchecked:
        if item.cause != "skipped":
            reasons[change.present_name(item.dataset)] = "Not all of the base could be checked"
    failing = {finding.dataset for finding in result.failing(strict=True)}
    consequence = "Findings that may be old count as new."
    return [
        Unchecked(message=f"{reason}. {consequence}", dataset=dataset, cause="skipped")
        for dataset, reason in reasons.items()
        if dataset in failing
    ]
