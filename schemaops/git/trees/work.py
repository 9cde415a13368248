"""Read the work tree's files, following symlinks and submodules."""

import os
import posixpath
import shlex
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from threading import Lock

from schemaops.core.errors import NotPulledError, SchemaopsError
from schemaops.core.paths import is_forbidden, is_glob
from schemaops.core.text import quote
from schemaops.git.repo import LINK_MODE, SUBMODULE_MODE, Entry, Repo

# Linux's limit on symlinks in one path.
_MAX_LINKS = 40


class Tree:
    """The files of the work tree. Subclasses read the index or a commit instead."""

    # Keeps the cache entries of different kinds of tree apart.
    label = "work"

    def __init__(self, repo: Repo) -> None:
        self.repo = repo
        # The last failure to read a file from git. It fails the run even if a caller caught it.
        self.read_error: SchemaopsError | None = None
        self._routes: dict[str, tuple[str, ...]] = {"": ("",)}
        self._opened: dict[str, Tree] = {}
        # Whoever asks for a file that a thread is unpacking waits for it.
        self._copying = Lock()

    @cached_property
    def entries(self) -> dict[str, Entry]:
        return self.repo.index

    @cached_property
    def paths(self) -> frozenset[str]:
        """Every file that git does not ignore, tracked or not. Some may have been deleted."""
        return frozenset([*self.entries, *self.repo.untracked()])

    def ending_in(self, suffix: str) -> list[str]:
        return sorted(path for path in self.paths if path.endswith(suffix) and self.is_file(path))

    def with_folder_contents(self, paths: Collection[str]) -> frozenset[str]:
        """Return the paths, and the files that git does not ignore in those that are folders."""
        folders = [path for path in paths if os.path.isdir(self._on_disk(path))]
        prefixes = tuple(posixpath.join(folder, "") for folder in folders)
        inside = [path for path in self.paths if path.startswith(prefixes)] if prefixes else []
        return frozenset([*paths, *inside])

    def in_git(self, path: str) -> bool:
        # Resolve first, since a tracked symlink may point to ignored data.
        return self.resolve(path) in self.paths

    def is_stored(self, path: str) -> bool:
        """Whether git holds the file as it is here: it is tracked, and has no unstaged edits."""
        tree, target = self._owner(self.resolve(path))
        return target in tree.entries and not tree._has_unstaged_edits(target)

    def is_versioned(self, path: str) -> bool:
        """Whether the file, and each symlink on the way to it, is visible to git (not ignored)."""
        owners = map(self._owner, self._route(path))
        return all(inner in tree.paths for tree, inner in owners)

    def blob(self, path: str) -> str | None:
        """Return the file's git blob id if it is read from git, or None if from disk."""
        tree, target = self._owner(self.resolve(path))
        return tree.entries[target][1] if tree._comes_from_git(target) else None

    def is_file(self, path: str) -> bool:
        try:
            tree, target = self._owner(self.resolve(path))
        except NotPulledError:
            return False
        return tree._has_file(target)

    def local(self, path: str) -> str:
        """Return a local path to the file's content, which may be a temporary copy."""
        if self.resolve(path) in self.repo.outside_checkout:
            raise NotPulledError(
                "The sparse checkout leaves this out. Add its folder with `git sparse-checkout "
                "add`, or to `sparse-checkout` in the workflow.",
                path,
            )
        return self._file(path)

    def read(self, path: str) -> bytes:
        """Read a schema, source file or the like, even from outside a sparse checkout."""
        try:
            with open(self._file(path), "rb") as file:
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
                    for child in self.children(folder)
                    if fnmatchcase(name := posixpath.basename(child), part) or name == part
                }
            elif part != ".":
                found = {posixpath.join(folder, part) for folder in found}
        return sorted(filter(self.is_file, self._below(found)))

    def resolve(self, path: str) -> str:
        """Resolve all symlinks in a path. A result outside the repository starts with `..`."""
        return self._route(path)[-1]

    def names_of(self, path: str) -> set[str]:
        """Return the path, and what it becomes as each link on the way is followed."""
        names = {path}
        for link in self._route(path)[:-1]:
            if f"{path}/".startswith(f"{link}/"):
                path = posixpath.normpath(f"{self.link_target(link)}{path[len(link) :]}")
                names.add(path)
        return names

    def link_target(self, path: str) -> str | None:
        """Return a symlink's root-relative target, or None if the path is not a symlink."""
        if text := self._link_text(path):
            target = posixpath.join(posixpath.dirname(path), text.replace(os.sep, "/"))
            if os.path.isabs(text) or is_forbidden(posixpath.normpath(target)):
                return self.repo.relative(self._on_disk(target)) or self._outside(target)
            return posixpath.normpath(target)
        return None

    # Methods that subclasses override.

    def _comes_from_git(self, path: str) -> bool:
        return path in self.repo.outside_checkout

    def _has_unstaged_edits(self, path: str) -> bool:
        return path in self._edited or path in self.repo.unwatched

    @cached_property
    def _edited(self) -> dict[str, str]:
        return self.repo.diff()

    def _has_file(self, path: str) -> bool:
        if self._comes_from_git(path):
            return self.entries[path][0] != SUBMODULE_MODE
        return not self._hides(path) and os.path.isfile(self._on_disk(path))

    def _hides(self, path: str) -> bool:
        """Whether a file on disk should be treated as absent from this tree."""
        return False

    def _link_text(self, path: str) -> str | None:
        if self._comes_from_git(path):
            if self.entries[path][0] != LINK_MODE:
                return None
            with open(self._copy(path), "rb") as file:
                return os.fsdecode(file.read())
        full = self._on_disk(path)
        return os.readlink(full) if os.path.islink(full) and not self._hides(path) else None

    def _listed_in_git(self) -> Collection[str]:
        """The tracked files that a sparse checkout leaves off the disk."""
        return self.repo.outside_checkout

    def _submodule_tree(self, work: "Tree", commit: str) -> "Tree":
        return work

    # Links and submodules.

    def _route(self, path: str, depth: int = 0) -> tuple[str, ...]:
        """Return the symlinks that the path goes through, followed by the resolved path."""
        if path not in self._routes:
            if depth > _MAX_LINKS or path.startswith(("../", "/")) or os.path.isabs(path):
                return (".." if depth > _MAX_LINKS else path,)
            folder, name = posixpath.split(path)
            *links, folder = self._route(folder, depth)
            step = folder if name == "." else posixpath.join(folder, name)
            target = self.link_target(step)
            onward = self._route(target, depth + 1) if target else ()
            self._routes[path] = (*links, step, *onward)
        return self._routes[path]

    def _outside(self, path: str) -> str:
        real = os.path.splitdrive(os.path.realpath(self._on_disk(path)))[1]
        return "../" * self.repo.root.count(os.sep) + real.replace(os.sep, "/").lstrip("/")

    @cached_property
    def _submodules(self) -> list[str]:
        return [path for path, entry in self.entries.items() if entry[0] == SUBMODULE_MODE]

    def _owner(self, path: str) -> "tuple[Tree, str]":
        """Return the tree (this or a submodule's) that holds the path, and the path in it."""
        for folder in self._submodules:
            if f"{path}/".startswith(f"{folder}/"):
                if folder not in self._opened:
                    self._opened[folder] = self._open_submodule(folder)
                return self._opened[folder]._owner(path[len(folder) + 1 :])
        return self, path

    def _open_submodule(self, folder: str) -> "Tree":
        if os.path.exists(self._on_disk(f"{folder}/.git")):
            with suppress(SchemaopsError):
                work = Tree(Repo(self._on_disk(folder), is_submodule=True))
                return self._submodule_tree(work, self.entries[folder][1])
        command = quote(f"git submodule update --init {shlex.quote(folder)}", 1000)
        raise NotPulledError(f"This submodule's commit is not here. Run {command}.", folder)

    # Files and folders.

    def _on_disk(self, path: str) -> str:
        return os.path.join(self.repo.root, path)

    def _file(self, path: str) -> str:
        resolved = self._resolve_inside(path)
        tree, target = self._owner(resolved)
        if tree._comes_from_git(target):
            try:
                return tree._copy(target)
            except SchemaopsError as error:
                self.read_error = error
                raise
        # Keep the name as written, since its extension gives the file's format.
        is_same = resolved == path or self._outside(resolved) == self._outside(path)
        return self._on_disk(path if is_same else resolved)

    def _resolve_inside(self, path: str) -> str:
        *links, target = self._route(path)
        # DVC can link data to a cache elsewhere. Git ignores that link, so no commit made it.
        is_dvc_link = (
            target.split("/")[-4:-2] == ["files", "md5"]
            and links
            and links[-1] not in self.paths
            and not any(map(is_forbidden, links))
        )
        if target and is_forbidden(target) and not is_dvc_link:
            raise SchemaopsError("This link leads outside the repository or into .git.", path)
        return target

    @cached_property
    def _scratch(self) -> str:
        """A temporary folder that lasts as long as this tree."""
        from shutil import rmtree
        from tempfile import mkdtemp
        from weakref import finalize

        folder = mkdtemp(prefix="schemaops-")
        finalize(self, rmtree, folder, ignore_errors=True)
        return folder

    def _copy(self, path: str) -> str:
        blob = self.entries[path][1]
        with self._copying:
            copy = os.path.join(self._scratch, blob, posixpath.basename(path))
            if not os.path.exists(copy):
                os.makedirs(os.path.dirname(copy), exist_ok=True)
                # A copy that fails halfway must not be taken for the file later.
                with open(unfinished := f"{copy}.unfinished", "wb") as file:
                    self.repo.run("cat-file", "blob", blob, output=file)
                os.replace(unfinished, copy)
        return copy

    def _below(self, tops: set[str]) -> set[str]:
        """Return the paths and all that lies under them, entering no folder twice."""
        found, waiting = set(tops), list(tops)
        for path in waiting:
            # Skip Spark's and Hive's metadata files, whose names start with `_`.
            children = [c for c in self.children(path) if posixpath.basename(c)[0] != "_"]
            found.update(children)
            # Links to folders can form loops.
            waiting += [c for c in children if c not in tops and not self._is_link(c)]
        return found

    def _is_link(self, path: str) -> bool:
        folder, name = posixpath.split(path)
        return self.resolve(path) != posixpath.join(self.resolve(folder), name)

    def children(self, folder: str) -> list[str]:
        tree, target = self._owner(self.resolve(folder))
        names = tree._folders.get(target, set())
        if os.path.isdir(full := tree._on_disk(target)):
            self._resolve_inside(folder)
            names = names.union(os.listdir(full))
        return [posixpath.join(folder, name) for name in names if not name.startswith(".")]

    @cached_property
    def _folders(self) -> dict[str, set[str]]:
        folders: dict[str, set[str]] = defaultdict(set)
        waiting = list(self._listed_in_git())
        for path in waiting:
            folder, _, name = path.rpartition("/")
            if folder and folder not in folders:
                waiting.append(folder)
            folders[folder].add(name)
        return folders
