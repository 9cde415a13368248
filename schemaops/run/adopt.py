"""Record today's findings as waivers, so that only new or worse ones block."""

import os
from collections.abc import Iterator
from datetime import date

from schemaops.core.rules import has_trait
from schemaops.findings import Edit, Finding, Keys, Result
from schemaops.git.atomic import write_file
from schemaops.git.trees import Tree
from schemaops.schema.load import load_schema
from schemaops.schema.section import to_plain
from schemaops.schema.waivers import Waiver
from schemaops.schema.yamltext.edit import apply_edits

_LIMITS = (
    "up_to",
    "up_to_share",
    "up_to_distance",
    "up_to_severity",
    "values",
    "rows",
    "direction",
    "until",
)


def waive_all(tree: Tree, result: Result, reason: str, until: date | None) -> dict[str, int]:
    """Waive every error and warning, and return how many were waived in each file."""
    schemas = {info.name: info.path for info in result.datasets}
    by_path: dict[str, list[Finding]] = {}
    for finding in result.failing(strict=True):
        if not has_trait(finding.rule, "about-waivers"):
            path = schemas[finding.dataset] if finding.dataset else finding.locations[0].path
            by_path.setdefault(path, []).append(finding)
    # All are edited before any is written, so that one refusal leaves every file as it was.
    contents = {
        path: _with_waivers(tree, path, findings, reason, until)
        for path, findings in by_path.items()
    }
    for path, content in contents.items():
        write_file(os.path.join(tree.repo.root, path), content)
    return {path: len(findings) for path, findings in by_path.items()}


def _with_waivers(
    tree: Tree, path: str, findings: list[Finding], reason: str, until: date | None
) -> bytes:
    if findings[0].dataset is None:
        from schemaops.checks.code.add_ignores import add_ignore_comments

        return add_ignore_comments(path, tree.read(path), findings, reason=reason, until=until)
    file = load_schema(tree, path)
    known = {_scope(waiver): number for number, waiver in enumerate(file.schema.waivers)}
    edits: list[Edit] = []
    added = []
    for finding in findings:
        waiver = Waiver.fitting(finding, reason, until)
        if (number := known.pop(_scope(waiver), None)) is None:
            added.append(to_plain(waiver))
        else:
            edits += _widened(file.schema.waivers[number], waiver, ("waivers", number))
    if added:
        edits.append(Edit("insert", ("waivers",), added))
    return apply_edits(file.document, edits)


def _scope(waiver: Waiver) -> str:
    return repr((waiver.rule, waiver.columns, waiver.snapshot, waiver.slice, waiver.subject))


def _widened(old: Waiver, fitting: Waiver, at: Keys) -> Iterator[Edit]:
    """Yield the edits that widen or renew an existing waiver, keeping its reason."""
    for key in _LIMITS:
        was, needed = getattr(old, key), getattr(fitting, key)
        is_in_force = key == "until" and was and was >= date.today()
        if was in (None, [], needed) or (is_in_force and not needed):
            continue
        if needed in (None, []):
            yield Edit("remove", (*at, key))
        else:
            yield Edit("insert" if key == "values" else "set", (*at, key), needed)
