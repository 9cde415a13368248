"""Record today's findings as waivers, so that only new or worse ones block."""

import os
from typing import Any

from schemaops.findings import Edit, Finding, Result
from schemaops.repo.atomic import write_file
from schemaops.repo.trees import Tree
from schemaops.schema.load import parse_schema, to_plain
from schemaops.waivers import Waiver
from schemaops.yamltext.edit import apply_edits

# These are about waivers, and the way past them is to remove the waiver.
_NOT_WAIVABLE = ("expired-waiver", "unused-waiver")


def waive_all(tree: Tree, result: Result, **terms: Any) -> dict[str, int]:
    """Return the number of findings waived in each file. `terms` are the reason and the end."""
    schemas = {info.name: info.path for info in result.datasets}
    by_path: dict[str, list[Finding]] = {}
    for finding in result.failing(strict=True):
        if finding.rule not in _NOT_WAIVABLE:
            path = schemas[finding.dataset] if finding.dataset else finding.locations[0].path
            by_path.setdefault(path, []).append(finding)
    # All are edited before any is written, so that one refusal leaves every file as it was.
    contents = {path: _with_waivers(tree, path, found, terms) for path, found in by_path.items()}
    for path, content in contents.items():
        write_file(os.path.join(tree.repo.root, path), content)
    return {path: len(found) for path, found in by_path.items()}


def _with_waivers(tree: Tree, path: str, findings: list[Finding], terms: dict[str, Any]) -> bytes:
    if findings[0].dataset is None:
        from schemaops.code.suppress import add_ignore_comments

        return add_ignore_comments(path, tree.read(path), findings, **terms)
    waivers = [to_plain(Waiver.fitting(finding, **terms)) for finding in findings]
    edit = Edit("insert", ("waivers",), waivers)
    return apply_edits(parse_schema(tree.read(path), path).document, [edit])
