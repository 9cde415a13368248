"""The repository's files as of the work tree, the index or a commit."""

import os
import posixpath
from collections.abc import Collection
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING

from schemaops.errors import SchemaopsError
from schemaops.repo.git import Repo
from schemaops.repo.paths import SCHEMA_SUFFIX, is_forbidden, is_glob

if TYPE_CHECKING:
    from tempfile import TemporaryDirectory

_SYMLINK_MODE = "120000"
_CONFIGURATION = (SCHEMA_SUFFIX, "pyproject.toml")
# A file as git has it: (mode, object id).
Entry = tuple[str, str]
Entries = dict[str, Entry]


class Tree:
    """The work tree. Subclasses lay git's version of some files over it."""

    # Keeps the cache entries of different kinds of tree apart.
    label = "work"

    def __init__(self, repo: Repo) -> None:
        self.repo = repo

    @cached_property
    def paths(self) -> frozenset[str]:
        return frozenset(self.repo.files())

    def ending_in(self, suffix: str) -> list[str]:
        return sorted(path for path in self.paths if path.endswith(suffix) and self.is_file(path))

    def with_folder_contents(self, paths: Collection[str]) -> frozenset[str]:
        """Return the paths, and the files that git does not ignore in those that are folders."""
        folders = [path for path in paths if os.path.isdir(os.path.join(self.repo.root, path))]
        prefixes = tuple(posixpath.join(folder, "") for folder in folders)
        inside = [path for path in self.paths if path.startswith(prefixes)] if prefixes else []
        return frozenset([*paths, *inside])

    def in_git(self, path: str) -> bool:
        # A link in git says nothing of the data behind it.
        return path in self.paths and self._followed(path) in self.paths

    def blob(self, path: str) -> str | None:
        """The id of the git object that stands in for the work tree's file, if one does."""
        return None

    def is_file(self, path: str) -> bool:
        return os.path.isfile(os.path.join(self.repo.root, path))

    def local(self, path: str) -> str:
        """Return a file on this machine that holds the content, under the same file name."""
        if is_forbidden(self._followed(path)) and not self._is_dvc_link(path):
            raise SchemaopsError("This link leads outside the repository or into .git.", path)
        return os.path.join(self.repo.root, path)

    def read(self, path: str) -> bytes:
        try:
            with open(self.local(path), "rb") as file:
                return file.read()
        except OSError as error:
            raise SchemaopsError(f"Cannot read the file: {error.strerror}.", path) from None

    def expand(self, pattern: str) -> list[str]:
        """Return the files that a path, folder or glob names, ignored ones included."""
        if self.is_file(pattern):
            return [pattern]
        found = {""}
        for part in pattern.split("/"):
            if part == "**":
                found = self._below(found)
            elif is_glob(part):
                found = {
                    child
                    for folder in found
                    for child in self._children(folder)
                    if fnmatchcase(name := posixpath.basename(child), part) or name == part
                }
            elif part != ".":
                found = {posixpath.join(folder, part) for folder in found}
        return sorted(filter(self.is_file, self._below(found)))

    def _followed(self, path: str) -> str:
        real = os.path.realpath(os.path.join(self.repo.root, path))
        inside = os.path.join(self.repo.root, "")
        return real.removeprefix(inside).replace(os.sep, "/") if real.startswith(inside) else ".."

    def _is_dvc_link(self, path: str) -> bool:
        """DVC can link data to a cache elsewhere. Git ignores that link, so no commit made it."""
        target = os.path.realpath(os.path.join(self.repo.root, path)).split(os.sep)
        folder = posixpath.dirname(path)
        return (
            target[-4:-2] == ["files", "md5"]
            and path not in self.paths
            and not (folder and is_forbidden(self._followed(folder)))
        )

    def _below(self, tops: set[str]) -> set[str]:
        """Return the paths and all that lies under them, entering no folder twice."""
        found, waiting = set(tops), list(tops)
        for path in waiting:
            # Links to folders can form loops. Spark and Hive keep their own files under `_`.
            if path in tops or not os.path.islink(os.path.join(self.repo.root, path)):
                children = {c for c in self._children(path) if posixpath.basename(c)[0] != "_"}
                waiting += children - found
                found |= children
        return found

    def _children(self, folder: str) -> list[str]:
        names = self._names_in(folder)
        return [posixpath.join(folder, name) for name in names if not name.startswith(".")]

    def _names_in(self, folder: str) -> set[str]:
        full = os.path.join(self.repo.root, folder)
        if not os.path.isdir(full):
            return set()
        return set(os.listdir(self.local(folder) if folder else full))


class _Overlay(Tree):
    """Git's version of each file in `_entries`, and the work tree's of the files not `_hidden`."""

    _entries: Entries
    _hidden: frozenset[str]

    def _entry(self, path: str) -> Entry | None:
        return self._entries.get(path)

    @cached_property
    def _scratch(self) -> "TemporaryDirectory[str]":
        from tempfile import TemporaryDirectory

        return TemporaryDirectory(prefix="schemaops-")

    @cached_property
    def _folders(self) -> dict[str, set[str]]:
        folders: dict[str, set[str]] = {}
        for path in self._entries:
            while path:
                path, name = posixpath.split(path)
                folders.setdefault(path, set()).add(name)
        return folders

    def _target(self, path: str) -> str:
        mode, blob = self._entry(path) or ("", "")
        if mode != _SYMLINK_MODE:
            return path
        link = os.fsdecode(self.repo.run("cat-file", "blob", blob))
        return posixpath.normpath(posixpath.join(posixpath.dirname(path), link))

    def _followed(self, path: str) -> str:
        target = self._target(path)
        return target if self._entry(target) else super()._followed(target)

    def blob(self, path: str) -> str | None:
        entry = self._entry(self._target(path))
        return entry[1] if entry else None

    def is_file(self, path: str) -> bool:
        return bool(self._entry(path)) or (path not in self._hidden and super().is_file(path))

    def local(self, path: str) -> str:
        blob = self.blob(path)
        if blob is None:
            return super().local(self._target(path))
        copy = os.path.join(self._scratch.name, blob, posixpath.basename(path))
        if not os.path.exists(copy):
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            with open(copy, "wb") as file:
                self.repo.run("cat-file", "blob", blob, output=file)
        return copy

    def _names_in(self, folder: str) -> set[str]:
        return self._folders.get(folder, set()) | super()._names_in(folder)


def _entries(lines: list[str], id_field: int) -> Entries:
    rows = ((line.partition("\t")[2], line.split(maxsplit=3)) for line in lines)
    submodule = "160000"
    return {path: (words[0], words[id_field]) for path, words in rows if words[0] != submodule}


class IndexTree(_Overlay):
    """What is staged. Files that git has never seen come from the work tree, as in pre-commit."""

    label = "index"

    def __init__(self, repo: Repo) -> None:
        super().__init__(repo)
        removed = [path for path, status in repo.staged.items() if status == "D"]
        self._hidden = self.paths.intersection(removed)

    @cached_property
    def _entries(self) -> Entries:  # type: ignore[override]
        return self._staged_versions(self.repo.unstaged())

    @cached_property
    def _configuration_entries(self) -> Entries:
        return self._staged_versions(self.repo.unstaged(*(f"*{end}" for end in _CONFIGURATION)))

    def _entry(self, path: str) -> Entry | None:
        # Most commits need only these, which spares git a look at every file.
        is_configuration = path.endswith(_CONFIGURATION)
        return (self._configuration_entries if is_configuration else self._entries).get(path)

    def _staged_versions(self, edited: set[str]) -> Entries:
        staged = _entries(self.repo.names("ls-files", "--stage"), id_field=1) if edited else {}
        return {path: staged[path] for path in edited if path in staged}


class RefTree(_Overlay):
    """A commit. Ignored data has no earlier version, so it comes from the work tree."""

    label = "ref"

    def __init__(self, work: Tree, ref: str) -> None:
        super().__init__(work.repo)
        self.commit = work.repo.commit(ref)
        self._entries = _entries(work.repo.names("ls-tree", "-r", self.commit), id_field=2)
        self._hidden = work.paths
        self.paths = frozenset(self._entries)

    @cached_property
    def edited(self) -> frozenset[str]:
        """The tracked files that may differ in the work tree, were added to it or deleted."""
        reported = self.repo.names("diff", "--name-only", "--no-renames", self.commit, "--")
        return frozenset([*reported, *self.repo.unwatched()])

    def blob(self, path: str) -> str | None:
        # Reading an unchanged file in place spares a call to git and a copy of the data.
        target = self._target(path)
        in_work_tree = os.path.join(self.repo.root, target)
        is_unchanged = target not in self.edited and not os.path.islink(in_work_tree)
        return None if is_unchanged and os.path.isfile(in_work_tree) else super().blob(path)
