"""Download the Git LFS and DVC data that the schemas name, since users pay for the rest too."""

import json
import os
import posixpath
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

from schemaops.core.errors import NotPulledError, SchemaopsError
from schemaops.core.paths import covers, is_glob
from schemaops.core.settings import load_settings
from schemaops.core.text import quote
from schemaops.data.readers.dvc_files import Output, outputs, project_root
from schemaops.data.readers.lfs import lfs_content
from schemaops.git.cache import Cache, Inputs
from schemaops.git.trees import RefTree, Tree
from schemaops.run.selection import files_here, find_schemas, footprint

# Command lines have a limit, which is lowest on Windows.
MAX_PATHS_PER_CALL = 100


class BaseTree(RefTree):
    """The base commit, with its own version of the DVC data in place of the work tree's."""

    def __init__(self, work: Tree, ref: str) -> None:
        super().__init__(work, ref)
        self._dvc_paths: list[str] = []
        self._dvc_files: dict[str, str] = {}

    def add_dvc_output(self, output: Output, pulled: Path) -> None:
        kept = Path(shutil.move(pulled, Path(self._scratch.name, str(len(self._dvc_paths)))))
        self._dvc_paths.append(output.path)
        for file in filter(Path.is_file, [kept, *kept.rglob("*")]):
            path = posixpath.normpath(f"{output.path}/{file.relative_to(kept).as_posix()}")
            self._dvc_files[path] = str(file)
            self.entries[path] = ("100644", f"{output.md5} {path}")
        for listing in ("paths", "_folders"):
            vars(self).pop(listing, None)

    def _is_edited(self, path: str) -> bool:
        return path in self._dvc_files or super()._is_edited(path)

    def _hides(self, path: str) -> bool:
        return super()._hides(path) or any(f"{path}/".startswith(f"{p}/") for p in self._dvc_paths)

    def _copy(self, path: str) -> str:
        return self._dvc_files.get(path) or super()._copy(path)


def named_paths(tree: Tree) -> set[str]:
    """Return the files, folders and globs that the tree's schemas read."""
    paths: set[str] = set()
    # The checks report a broken setting or schema.
    with suppress(SchemaopsError):
        for schema in find_schemas(tree, load_settings(tree)):
            paths.update(*map(tree.names_of, footprint(_inputs(tree), schema).patterns))
    return paths


def fetch_lfs(tree: Tree, patterns: set[str], run_remote: Callable[..., object]) -> None:
    """Pull into the work tree or, for a commit, into the local store of objects."""
    if not any(b"filter=lfs" in tree.read(path) for path in tree.ending_in(".gitattributes")):
        return
    files = {tree.resolve(path) for path in files_here(tree, sorted(patterns))}
    missing = [path for path in sorted(files) if _is_lfs_pointer(tree, path)]
    if not missing:
        return
    # A comma separates patterns and cannot be escaped, so special characters become wildcards.
    includes = ["/" + re.sub(r"[][,*\\ ]", "?", path) for path in missing]
    command = ("fetch", "origin", tree.commit) if isinstance(tree, RefTree) else ("pull", "origin")
    tree.repo.run("lfs", "install", "--local", "--skip-repo")
    for start in range(0, len(includes), MAX_PATHS_PER_CALL):
        include = ",".join(includes[start : start + MAX_PATHS_PER_CALL])
        run_remote("lfs", *command, f"--include={include}", "--exclude=")


def _is_lfs_pointer(tree: Tree, path: str) -> bool:
    """Whether the tree has only the pointer, and the data is not on this machine."""
    if path not in tree.paths or path in tree.repo.outside_checkout:
        return False
    try:
        lfs_content(_inputs(tree), path)
    except NotPulledError:
        return True
    return False


def pull_dvc(tree: Tree) -> None:
    by_project: dict[str, list[str]] = {}
    for root, output, parts in _named_outputs(tree):
        targets = (posixpath.relpath(posixpath.join(output.path, p), root or ".") for p in parts)
        by_project.setdefault(root, []).extend(targets)
    for root, paths in by_project.items():
        _dvc_pull(Path(tree.repo.root, root), paths)


def pull_base_dvc(base: BaseTree, work: Tree) -> None:
    """Pull the outputs that differ from the work tree's, through a temporary .dvc file."""
    pulled = list(_named_outputs(work))
    for root, output, parts in list(_named_outputs(base)):
        if (root, output, parts) in pulled:
            continue
        with TemporaryDirectory(dir=os.path.join(work.repo.root, root)) as folder:
            record = {"path": "data", "md5": output.md5} | ({"hash": "md5"} if output.exact else {})
            Path(folder, "data.dvc").write_text(json.dumps({"outs": [record]}))
            _dvc_pull(Path(folder), [posixpath.normpath(f"data/{part}") for part in parts])
            base.add_dvc_output(output, Path(folder, "data"))


def _named_outputs(tree: Tree) -> Iterator[tuple[str, Output, list[str]]]:
    """Yield the DVC project's folder, the output and the paths in it, for each needed output."""
    inputs, patterns = _inputs(tree), named_paths(tree)
    for output in outputs(inputs):
        parts = {_part_needed(pattern, output) for pattern in patterns}
        # An output with `cache: false` is in git.
        if (needed := sorted(filter(None, parts))) and output.path not in tree.paths:
            yield project_root(inputs, output.path), output, needed


def _part_needed(pattern: str, output: Output) -> str | None:
    """Return the path inside the output that the pattern may match: `.` for all, or None."""
    if covers(pattern, output.path):
        return "."
    if not output.md5.endswith(".dir"):
        return None
    wanted, folder = pattern.split("/"), output.path.split("/")
    for glob, name in zip(wanted, folder, strict=False):
        if glob == "**":
            return "."
        if glob != name and not fnmatchcase(name, glob):
            return None
    return "/".join(takewhile(lambda part: not is_glob(part), wanted[len(folder) :])) or "."


def _dvc_pull(folder: Path, targets: list[str]) -> None:
    command = ["dvc", "pull", "--", *targets]
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        reason = " ".join(done.stderr.decode(errors="replace").split())
        raise SchemaopsError(f"`dvc pull` failed: {quote(reason, 400)}")


def _inputs(tree: Tree) -> Inputs:
    return Inputs(tree, Cache(None), date.min)
