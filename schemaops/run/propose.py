"""Edit schemas and code in memory, and check them again, until their findings are gone."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from schemaops.core.errors import SchemaopsError
from schemaops.core.rules import has_trait
from schemaops.core.settings import load_settings
from schemaops.findings import Edit, Finding, Result, Unchecked
from schemaops.git.atomic import write_file
from schemaops.git.cache import Cache, Inputs
from schemaops.git.trees import Tree
from schemaops.run import run
from schemaops.run.options import Options
from schemaops.run.selection import find_schemas
from schemaops.run.verdict import Judged, waivers_of
from schemaops.schema.yamltext.patch import unified_diff

if TYPE_CHECKING:
    from schemaops.schema.load import SchemaFile

# One edit can uncover the next: cells that get a type may then be out of range.
MAX_ROUNDS = 8


class Proposal(Struct):
    # Path -> (before, after)
    files: dict[str, tuple[bytes, bytes]] = {}
    # Each with the path of its file.
    applied: list[tuple[str, Edit]] = []
    withheld: list[tuple[str, Edit]] = []
    # Schema edits that would leave a file invalid, or that its layout forbids.
    impossible: list[tuple[str, Edit]] = []
    # Code edits that were tried and undone.
    ineffective: list[tuple[str, Edit]] = []
    unchecked: list[Unchecked] = []

    @property
    def patch(self) -> bytes:
        return b"".join(unified_diff(path, *texts) for path, texts in self.files.items())

    def applied_to(self, file: "SchemaFile", tree: Tree) -> "SchemaFile":
        """Return the schema as the edits so far leave it."""
        edited = {
            p: self.files[r][1] for p in file.contents if (r := tree.resolve(p)) in self.files
        }
        return file.with_contents(edited) if edited else file

    def write(self, tree: Tree) -> None:
        for path, (_, after) in self.files.items():
            write_file(os.path.join(tree.repo.root, path), after)


def propose(
    tree: Tree, options: Options, everything: bool, result: Result | None = None
) -> Proposal:
    """Propose edits that clear findings. `everything` adds risky ones; `result` is reused."""
    result = result or run(tree, options)
    proposal = Proposal(unchecked=[item for item in result.unchecked if item.cause != "skipped"])
    by_dataset: dict[str | None, list[Finding]] = {}
    for finding in _editable(result.findings):
        by_dataset.setdefault(finding.dataset, []).append(finding)
    # Skip datasets with unread snapshots, which may hold values that an edit would disallow.
    unread = {item.dataset for item in proposal.unchecked}
    for info in result.datasets:
        if info.name in by_dataset and info.name not in unread:
            _fit(tree, info.path, by_dataset, options, everything, proposal)
    if in_code := [f for f in result.findings if f.dataset is None and f.edits]:
        _fix_code(tree, in_code, options, everything, proposal)
    return proposal


def _fix_code(
    tree: Tree, findings: list[Finding], options: Options, everything: bool, proposal: Proposal
) -> None:
    # A pull request is not asked to fix code that it did not break.
    old = {finding.fingerprint for finding in findings if finding.status == "old"}
    rules = {finding.rule for finding in findings}

    def is_wanted(finding: Finding) -> bool:
        is_allowed = everything or not any(edit.risk for edit in finding.edits)
        return is_allowed and finding.rule in rules and finding.fingerprint not in old

    paths: dict[str, None] = {}
    for finding in findings:
        path = finding.locations[0].path
        if is_wanted(finding):
            paths[path] = None
        elif finding.fingerprint not in old:
            proposal.withheld += [(path, edit) for edit in finding.edits if edit.risk]
    if not paths:
        return
    from schemaops.checks.code.analyzer import Analyzer
    from schemaops.checks.code.fixes.patch import patched

    inputs, analyzer = Inputs(tree, Cache(None), options.as_of or date.today()), Analyzer()
    # A patch to a link would break it. The file that it points to has the same findings.
    for path in (p for p in paths if not os.path.islink(os.path.join(tree.repo.root, p))):
        content, made, failed = patched(path, inputs, analyzer, is_wanted)
        proposal.applied += [(path, edit) for edit in made]
        proposal.ineffective += [(path, edit) for edit in failed]
        if made:
            proposal.files[path] = tree.read(path), content


def _editable(findings: Iterable[Finding]) -> list[Finding]:
    return [
        finding
        for finding in findings
        if (finding.edits or _may_need_inference(finding.rule))
        and not (finding.waived or finding.caused_by)
        and finding.status != "fixed"
    ]


def _may_need_inference(rule: str) -> bool:
    """Whether a column or a key that is inferred from the data may clear its findings."""
    return rule == "unexpected-column" or has_trait(rule, "expected-change")


def _fit(
    tree: Tree,
    path: str,
    by_dataset: Mapping[str | None, list[Finding]],
    options: Options,
    everything: bool,
    proposal: Proposal,
) -> None:
    from schemaops.run.judge import judge, open_dataset
    from schemaops.schema.editing import placed
    from schemaops.schema.load import load_schema
    from schemaops.tools.propose import edited, edits_for

    today, settings = options.as_of or date.today(), load_settings(tree)
    inputs, options = Inputs(tree, Cache(None), today), replace(options, base=None)
    stored = load_schema(tree, path)
    findings = by_dataset[stored.name]
    checks = {"validation", *(finding.check for finding in findings)}
    others = _sharing_files(tree, stored, proposal) if stored.shared else []
    dataset = open_dataset(proposal.applied_to(stored, tree), inputs, options)
    file = original = dataset.file

    def judge_again() -> list[Finding]:
        judged = Judged(judge(dataset, checks), waivers_of(file))
        return _editable(judged.settled(settings, today, checks).findings)

    def is_needed_elsewhere(edit: Edit) -> bool:
        """Whether the edit drops or renames a shared column that another dataset still has."""
        paths = {path for path, _ in placed(file, edit)} if len(edit.keys) == 2 else set()
        return any(
            not _lacks(by_dataset.get(other.name, []), edit.keys[1])
            for other in others
            if not paths.isdisjoint(other.contents)
        )

    def with_paths(edits: Iterable[Edit]) -> list[tuple[str, Edit]]:
        return [(placed(file, e)[-1][0] if placed(file, e) else path, e) for e in edits]

    if file.contents != stored.contents:
        # Another dataset's edits to a shared file may have cleared these findings.
        findings = judge_again()
    withheld: list[Edit] = []
    tried: list[Edit] = []
    for _ in range(MAX_ROUNDS):
        wanted, withheld = [], []
        for edit in edits_for(dataset, findings):
            # A column that this patch adds has no reviewed constraints to protect.
            refines_new = len(edit.keys) > 2 and edit.keys[0] == "columns"
            refines_new = refines_new and edit.keys[1] not in original.schema.columns
            if edit.risk and not everything and not refines_new:
                withheld.append(edit)
            elif edit not in tried:
                wanted.append(edit)
        tried += wanted
        possible = [edit for edit in wanted if not is_needed_elsewhere(edit)]
        changed, made = edited(file, possible, others) if possible else (file, [])
        proposal.applied += with_paths(made)
        proposal.impossible += with_paths(edit for edit in wanted if edit not in made)
        if not made:
            break
        dataset = open_dataset(changed, inputs, options)
        file = dataset.file
        findings = judge_again()
    proposal.withheld += [each for each in with_paths(withheld) if each not in proposal.withheld]
    for written, content in file.contents.items():
        if content != original.contents[written]:
            # A patch to a link would break it.
            proposal.files[tree.resolve(written)] = stored.contents[written], content


def _lacks(findings: list[Finding], column: object) -> bool:
    return any(f.rule == "missing-column" and f.columns[:1] == [column] for f in findings)


def _sharing_files(tree: Tree, file: "SchemaFile", proposal: Proposal) -> "list[SchemaFile]":
    """Return the other valid schemas that extend one of this one's shared files."""
    from schemaops.checks.column_patterns import with_matched_columns
    from schemaops.checks.validation.assertions import parse_assertions
    from schemaops.schema.load import load_schema

    others = []
    for path in find_schemas(tree, load_settings(tree)):
        with suppress(SchemaopsError):
            other = load_schema(tree, path)
            if path != file.path and other.contents.keys() & file.contents.keys():
                other = proposal.applied_to(other, tree)
                if other.schema.assertions:
                    other = with_matched_columns(other, tree)
                parse_assertions(other)
                others.append(other)
    return others
