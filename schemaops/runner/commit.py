"""Check what a commit touches, as the git hooks do."""

import os
from collections.abc import Iterator
from datetime import date

from schemaops.cache import Cache, Inputs
from schemaops.findings import Result
from schemaops.repo.paths import SCHEMA_SUFFIX, dataset_name
from schemaops.repo.trees import Tree
from schemaops.runner import run
from schemaops.runner.options import Options
from schemaops.runner.selection import footprint
from schemaops.text import listing, quote


def check_commit(tree: Tree, named: list[str], only: tuple[str, ...]) -> tuple[Result, list[str]]:
    """Return the result, and warnings about what the commit leaves behind."""
    # pre-commit names no deleted files, and only those that the manifest's pattern knows.
    old, new = os.environ.get("PRE_COMMIT_FROM_REF"), os.environ.get("PRE_COMMIT_TO_REF")
    touched = tree.repo.changed(old, new) if old and new else list(tree.repo.staged)
    result = run(tree, Options(paths=[*touched, *named], only=only, hook=True))
    warnings = list(_skipped_checks(result, [*touched, *named]))
    # With a hook for each check, only one of them should say it.
    if "validation" in only:
        warnings += [*_deleted_schemas(tree, touched), *_data_left_out(tree, result, touched)]
    return result, warnings


def exit_code(result: Result, strict: bool) -> int:
    """A teammate need not pull the data to commit, but CI must have it."""
    is_committing = "GIT_INDEX_FILE" in os.environ
    is_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
    if is_ci and not is_committing:
        return result.exit_code(strict)
    unchecked = [item for item in result.unchecked if item.cause != "not-pulled"]
    return Result(findings=result.findings, unchecked=unchecked).exit_code(strict)


def _skipped_checks(result: Result, touched: list[str]) -> Iterator[str]:
    """Whoever commits a schema learns what it leaves unchecked. On every commit, that would nag."""
    paths = {dataset.path for dataset in result.datasets}
    # A schema that only moved is touched at its old path too.
    moved = {dataset_name(p) for p in touched if p.endswith(SCHEMA_SUFFIX) and p not in paths}
    committed = {dataset_name(path) for path in paths.intersection(touched)} - moved
    for item in result.unchecked:
        if item.cause == "skipped" and item.dataset in committed:
            where = "/".join(filter(None, [item.dataset, item.snapshot]))
            yield f"Not checked in {quote(where)}: {item.message}"


def _deleted_schemas(tree: Tree, touched: list[str]) -> Iterator[str]:
    schemas = [path for path in touched if path.endswith(SCHEMA_SUFFIX)]
    kept = {dataset_name(path) for path in schemas if tree.is_file(path)}
    if deleted := [name for name in map(dataset_name, schemas) if name not in kept]:
        yield f"This commit deletes the schema of {listing(deleted)}, which ends its checks."


def _data_left_out(tree: Tree, result: Result, touched: list[str]) -> Iterator[str]:
    """A schema that passes here fails in every other clone if its data stays behind."""
    committed = [dataset for dataset in result.datasets if dataset.path in touched]
    untracked = set(tree.repo.untracked()) if committed else set()
    if not untracked:
        return
    inputs = Inputs(tree, Cache(tree.repo.git_dir), date.min)
    for dataset in committed:
        patterns = footprint(inputs, dataset.path).patterns
        if files := sorted(untracked.intersection(f for p in patterns for f in tree.expand(p))):
            yield (
                f"{quote(dataset.name)} reads {listing(files, 3)}, which git neither tracks nor "
                "ignores. Add it to the commit, or other clones cannot run its checks."
            )
