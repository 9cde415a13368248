"""Check what a commit touches, as the git hooks do."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from msgspec.structs import replace

from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import SCHEMA_SUFFIX, SOURCE_SUFFIXES, dataset_name
from schemaops.core.settings import SETTINGS_FILE, load_settings
from schemaops.core.text import listing, quote
from schemaops.findings import Result
from schemaops.git.cache import Cache, Inputs
from schemaops.git.links import with_aliases
from schemaops.git.repo import Repo
from schemaops.git.trees import IndexTree, RefTree, Tree, base_or_none
from schemaops.run import run
from schemaops.run.options import Options
from schemaops.run.selection import files_here, footprint


def check_commit(
    repo: Repo, named: list[str], staged: bool, options: Options
) -> tuple[Result, list[str]]:
    """Check a commit. Return the result, and warnings such as about untracked data."""
    tree = _tree_to_judge(repo, named, staged)
    # pre-commit names no deleted files, and only those that the manifest's pattern knows.
    old, new = os.environ.get("PRE_COMMIT_FROM_REF"), os.environ.get("PRE_COMMIT_TO_REF")
    if old and new:
        old, new = repo.commit(old), repo.commit(new)
        before = repo.fork_point(old, new) or old
        touched = list(repo.diff(before, new, "--"))
    elif isinstance(tree, RefTree):
        # The whole history is being pushed.
        before, touched = tree.commit, sorted(tree.paths)
    else:
        before, touched = "HEAD", list(repo.staged)
    paths = [*touched, *named]
    base = base_or_none(repo, before)
    renamed = _former_schemas(tree, base, touched, options) if base else {}
    result = run(tree, replace(options, paths=paths, hook=True, base=base, renamed=renamed))
    if affected := _affected(tree, touched, before, options) - {*paths}:
        affected -= {dataset.path for dataset in result.datasets}
        result.extend(_new_findings(tree, before, replace(options, paths=sorted(affected))))
    warnings = list(_skipped_checks(result, paths))
    # Warn from the validation hook only, so that one hook per check does not repeat it.
    if "validation" in options.only:
        warnings += _deleted_schemas(tree, [p for p in touched if p not in renamed.values()])
        warnings += _data_left_out(tree, result, touched, options.cache)
    return result, warnings


def _tree_to_judge(repo: Repo, named: list[str], staged: bool) -> Tree:
    variables = os.environ
    pushed = variables.get("PRE_COMMIT_TO_REF") or variables.get("PRE_COMMIT_LOCAL_BRANCH")
    if pushed and "PRE_COMMIT_REMOTE_NAME" in variables:
        return RefTree(Tree(repo), pushed)
    if staged or "GIT_INDEX_FILE" in variables:
        return IndexTree(repo)
    # A plain `pre-commit run` stashes edits and passes staged files, so treat it as a commit.
    is_rehearsal = "PRE_COMMIT" in variables and {*named} <= {*repo.staged} and not repo.diff()
    return IndexTree(repo) if is_rehearsal else Tree(repo)


def _former_schemas(
    tree: Tree, base: RefTree, touched: list[str], options: Options
) -> dict[str, str]:
    """Map each schema that the commit moves or renames to its earlier path."""
    schemas = [path for path in touched if path.endswith(SCHEMA_SUFFIX)]
    if len(schemas) > 1 and not all(map(tree.is_file, schemas)):
        from schemaops.run.review.change import TreeDiff

        # The run itself reports broken settings.
        with suppress(SchemaopsError):
            return TreeDiff(tree, base, None, options.cache).former_schemas
    return {}


def _affected(tree: Tree, touched: list[str], before: str, options: Options) -> set[str]:
    """Return the unchanged schemas and source files whose findings the commit may affect."""
    paths = with_aliases(tree, set(touched))
    if SETTINGS_FILE in paths:
        # There may be no commit yet, or no valid settings.
        with suppress(SchemaopsError):
            if load_settings(RefTree(Tree(tree.repo), before)) != load_settings(tree):
                return {p for p in tree.paths if p.endswith((SCHEMA_SUFFIX, *SOURCE_SUFFIXES))}
    # A linked folder or a submodule may be a package.
    modules = {p for p in paths if p.endswith(".py") or os.path.isdir(f"{tree.repo.root}/{p}")}
    if not modules or {"determinism", "leakage"}.isdisjoint(options.only):
        return set()
    from schemaops.checks.code.importers import importers

    return importers(tree, modules)


def _new_findings(tree: Tree, before: str, options: Options) -> Result:
    """Run the checks, and return only the errors and warnings that `before` did not have."""
    now = run(tree, options)
    findings = [finding for finding in now.findings if finding.severity != "note"]
    if not findings:
        return Result()
    faulty = {finding.dataset for finding in findings}
    paths = [dataset.path for dataset in now.datasets if dataset.name in faulty]
    paths += [f.locations[0].path for f in findings if not f.dataset and f.locations]
    with suppress(SchemaopsError):
        earlier = run(RefTree(Tree(tree.repo), before), replace(options, paths=paths))
        old = {(finding.fingerprint, finding.severity) for finding in earlier.findings}
        findings = [f for f in findings if (f.fingerprint, f.severity) not in old]
    return Result(findings=findings)


def exit_code(result: Result, strict: bool) -> int:
    """Return the hook's exit code. Data that is not pulled fails in CI, but not locally."""
    is_committing = "GIT_INDEX_FILE" in os.environ
    is_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
    if is_ci and not is_committing:
        return result.exit_code(strict)
    unchecked = [item for item in result.unchecked if item.cause != "not-pulled"]
    return Result(findings=result.findings, unchecked=unchecked).exit_code(strict)


def _skipped_checks(result: Result, touched: list[str]) -> Iterator[str]:
    """Yield warnings of skipped history checks, and of any skipped in a committed schema."""
    paths = {dataset.path for dataset in result.datasets}
    # A schema that only moved is touched at its old path too.
    moved = {dataset_name(p) for p in touched if p.endswith(SCHEMA_SUFFIX) and p not in paths}
    committed = {dataset_name(path) for path in paths.intersection(touched)} - moved
    for item in result.unchecked:
        if item.cause == "skipped" and (item.dataset in committed or item.check == "history"):
            where = "/".join(filter(None, [item.dataset, item.snapshot]))
            yield f"Not checked in {quote(where)}: {item.message}"


def _deleted_schemas(tree: Tree, touched: list[str]) -> Iterator[str]:
    schemas = [path for path in touched if path.endswith(SCHEMA_SUFFIX)]
    kept = {dataset_name(path) for path in schemas if tree.is_file(path)}
    if deleted := [name for name in map(dataset_name, schemas) if name not in kept]:
        yield f"This commit deletes the schema of {listing(deleted)}, which ends its checks."


def _data_left_out(tree: Tree, result: Result, touched: list[str], cache: bool) -> Iterator[str]:
    """Yield a warning for each committed schema whose data is neither tracked nor ignored."""
    committed = [dataset for dataset in result.datasets if dataset.path in touched]
    untracked = set(tree.repo.untracked()) if committed else set()
    if not untracked:
        return
    inputs = Inputs(tree, Cache(tree.repo.git_dir if cache else None), date.min)
    for dataset in committed:
        patterns = footprint(inputs, dataset.path).patterns
        if files := sorted(untracked.intersection(files_here(Tree(tree.repo), patterns))):
            yield (
                f"{quote(dataset.name)} reads {listing(files, 3)}, which git neither tracks nor "
                "ignores. Add it to the commit, or other clones cannot run its checks."
            )
