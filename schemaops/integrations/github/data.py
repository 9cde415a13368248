"""Download only the Git LFS and DVC data that the schemas use, since bandwidth costs money."""

import json
import posixpath
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from schemaops.checks.history.versions import revisions, version_at, version_limit
from schemaops.core.errors import NotPulledError, SchemaopsError
from schemaops.core.paths import covers, fixed_part
from schemaops.core.settings import load_settings
from schemaops.core.text import quote
from schemaops.data.readers.dvc_files import Output, outputs, project_root
from schemaops.data.readers.files import files_in_repository
from schemaops.git.cache import Cache, Inputs
from schemaops.git.trees import RefTree, Tree
from schemaops.run.review.change import TreeDiff
from schemaops.run.selection import files_here, find_schemas, footprint

# Command lines have a limit, which is lowest on Windows.
MAX_PATHS_PER_CALL = 100


def named_paths(tree: Tree) -> set[str]:
    """Return the files, folders and globs that the tree's schemas read."""
    paths: set[str] = set()
    # The checks report a broken setting or schema.
    with suppress(SchemaopsError):
        for schema in find_schemas(tree, load_settings(tree)):
            paths.update(*map(tree.names_of, footprint(_inputs(tree), schema).patterns))
    return paths


def earlier_versions(
    tree: Tree, base: RefTree, schema_path: str, snapshot: str
) -> Iterator[tuple[RefTree, set[str]]]:
    """Yield the past commits that the history check reads, each with the snapshot's paths."""
    cache = Cache(tree.repo.git_dir)
    former = TreeDiff(tree, base, None, True).former_schemas.get(schema_path, schema_path)
    if last := version_at(base, former, snapshot, cache):
        files = files_in_repository(_inputs(base), last.spec.path)
        limit = version_limit(sum(file.size for file in files))
        for revision in islice(revisions(last, former, snapshot, cache), limit):
            earlier = revision.before
            yield earlier.tree, earlier.tree.names_of(earlier.spec.path)


def fetch_lfs(tree: Tree, patterns: set[str], run_remote: Callable[..., object]) -> None:
    """Download the matching LFS files, to the work tree or, for a commit, the LFS store."""
    if not any(b"filter=lfs" in tree.read(path) for path in tree.ending_in(".gitattributes")):
        return
    files = {tree.resolve(path) for path in files_here(tree, sorted(patterns))}
    checked_out = sorted(files & tree.paths - tree.repo.outside_checkout)
    missing = [path for path in checked_out if _is_not_pulled(_inputs(tree), path)]
    if not missing:
        return
    # A comma separates patterns and cannot be escaped, so special characters become wildcards.
    includes = ["/" + re.sub(r"[][,*\\ ]", "?", path) for path in missing]
    command = ("fetch", "origin", tree.commit) if isinstance(tree, RefTree) else ("pull", "origin")
    tree.repo.run("lfs", "install", "--local", "--skip-repo")
    for start in range(0, len(includes), MAX_PATHS_PER_CALL):
        include = ",".join(includes[start : start + MAX_PATHS_PER_CALL])
        run_remote("lfs", *command, f"--include={include}", "--exclude=")


def _is_not_pulled(inputs: Inputs, pattern: str) -> bool:
    try:
        files_in_repository(inputs, pattern)
    except SchemaopsError as error:
        return isinstance(error, NotPulledError)
    return False


def pull_dvc(tree: Tree, patterns: set[str]) -> None:
    """Download the matching DVC data, to the work tree or, for a commit, DVC's cache."""
    by_project: dict[str, list[str]] = {}
    for root, output, parts in _named_outputs(tree, patterns):
        if isinstance(tree, RefTree):
            _fetch_to_cache(Path(tree.repo.root, root), output, parts)
            continue
        targets = (posixpath.relpath(posixpath.join(output.path, p), root or ".") for p in parts)
        by_project.setdefault(root, []).extend(targets)
    for root, paths in by_project.items():
        _dvc("pull", Path(tree.repo.root, root), paths)


def _fetch_to_cache(project: Path, output: Output, parts: list[str]) -> None:
    """Fetch an output into DVC's cache by a temporary .dvc file, without a checkout."""
    with TemporaryDirectory(dir=project) as folder:
        record = {"path": "data", "md5": output.md5} | ({"hash": "md5"} if output.exact else {})
        Path(folder, "data.dvc").write_text(json.dumps({"outs": [record]}))
        _dvc("fetch", Path(folder), [posixpath.normpath(f"data/{part}") for part in parts])


def _named_outputs(tree: Tree, patterns: set[str]) -> Iterator[tuple[str, Output, list[str]]]:
    """Yield the DVC project's folder, the output and the paths in it, for each needed output."""
    inputs = _inputs(tree)
    lacking = [p for p in patterns if not isinstance(tree, RefTree) or _is_not_pulled(inputs, p)]
    for output in outputs(inputs):
        parts = {_part_needed(pattern, output) for pattern in lacking}
        # An output with `cache: false` is in git.
        if (needed := sorted(filter(None, parts))) and output.path not in tree.paths:
            yield project_root(inputs, output.path), output, needed


def _part_needed(pattern: str, output: Output) -> str | None:
    """Return the path inside the output that the pattern may match: `.` for all, or None."""
    if covers(pattern, output.path):
        return "."
    if not output.is_folder:
        return None
    wanted, folder = pattern.split("/"), output.path.split("/")
    for glob, name in zip(wanted, folder, strict=False):
        if glob == "**":
            return "."
        if glob != name and not fnmatchcase(name, glob):
            return None
    return fixed_part("/".join(wanted[len(folder) :])) or "."


def _dvc(verb: str, folder: Path, targets: list[str]) -> None:
    command = ["dvc", verb, "--", *targets]
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        reason = " ".join(done.stderr.decode(errors="replace").split())
        raise SchemaopsError(f"`dvc {verb}` failed: {quote(reason, 400)}")


def _inputs(tree: Tree) -> Inputs:
    return Inputs(tree, Cache(None), date.min)
