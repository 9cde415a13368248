"""The files that git stores: in the index, or in a commit."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from threading import Thread

from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import SCHEMA_SUFFIX, SOURCE_SUFFIXES, beside, covers
from schemaops.git.repo import LINK_MODE, Entry, Repo
from schemaops.git.trees.work import Tree

_CONFIGURATION = (SCHEMA_SUFFIX, "pyproject.toml")


class _GitTree(Tree):
    """Files as stored in git. Those unchanged in the work tree are read from disk."""

    @cached_property
    def paths(self) -> frozenset[str]:
        return frozenset(self.entries)

    def _is_edited(self, path: str) -> bool:
        raise NotImplementedError

    def _comes_from_git(self, path: str) -> bool:
        return path in self.entries and (self._is_edited(path) or super()._comes_from_git(path))

    def _has_unstaged_edits(self, path: str) -> bool:
        return False

    def _has_file(self, path: str) -> bool:
        return path in self.entries or super()._has_file(path)

    def _link_text(self, path: str) -> str | None:
        # Using the index's file mode avoids running `git diff`.
        is_plain = path in self.entries and self.entries[path][0] != LINK_MODE
        return None if is_plain else super()._link_text(path)

    def _listed_in_git(self) -> Collection[str]:
        return self.entries

    def _submodule_tree(self, work: Tree, commit: str) -> Tree:
        return RefTree(work, commit)


class IndexTree(_GitTree):
    """The staged files. Only data that git does not track comes from the work tree."""

    label = "index"

    def expand(self, pattern: str) -> list[str]:
        found = super().expand(pattern)
        if len(found) < 2 or all(self.resolve(path) in self.entries for path in found):
            return found
        # A snapshot of untracked files alone is checked, and the hook says that they are left out.
        return [path for path in found if self.resolve(path) not in self._untracked] or found

    @cached_property
    def entries(self) -> dict[str, Entry]:
        # `git add --intent-to-add` makes an entry that the commit will not hold.
        unstaged = [path for path, status in self._edited_configuration.items() if status == "A"]
        entries = dict(self.repo.index)
        for path in unstaged:
            del entries[path]
        return entries

    @cached_property
    def _untracked(self) -> set[str]:
        return set(self.repo.untracked())

    @cached_property
    def _edited_configuration(self) -> dict[str, str]:
        return self.repo.diff("--", *(f"*{end}" for end in _CONFIGURATION), globs=True)

    def _is_edited(self, path: str) -> bool:
        # Most commits need only the configuration, so avoid diffing every file.
        edited = self._edited_configuration if path.endswith(_CONFIGURATION) else self._edited
        return path in edited or path in self.repo.unwatched

    def _hides(self, path: str) -> bool:
        if path in self.entries:
            return False
        if path.endswith(_CONFIGURATION):
            return True
        is_left_out = path.endswith(SOURCE_SUFFIXES) or path in self.repo.staged
        return is_left_out and os.path.lexists(self._on_disk(path)) and path in self._untracked


class RefTree(_GitTree):
    """The files of a commit. Ignored data has no history, so it comes from the work tree."""

    label = "ref"

    def __init__(self, work: Tree, ref: str) -> None:
        super().__init__(work.repo)
        self.commit = work.repo.commit(ref)
        self._work = work

    @cached_property
    def entries(self) -> dict[str, Entry]:
        return self.repo.entries(self.commit)

    @cached_property
    def edited(self) -> frozenset[str]:
        """The tracked files that may have been changed, added or deleted since this commit."""
        reported = self.repo.diff("--ignore-submodules=none", self.commit, "--")
        return frozenset([*reported, *self.repo.unwatched])

    def _is_edited(self, path: str) -> bool:
        return path in self.edited

    def _hides(self, path: str) -> bool:
        return path not in self.entries and path in self._work.paths

    @contextmanager
    def unpacking(self, schema_path: str, written: Collection[str]) -> Iterator[None]:
        """Unpack the edited files that a schema's paths name, while the `with` block runs."""

        def unpack() -> None:
            # Whoever reads the file meets the error again, and reports it.
            with suppress(SchemaopsError, OSError):
                patterns = [beside(schema_path, path) for path in written]
                for path in self.edited.intersection(self.entries) - self.repo.outside_checkout:
                    if any(covers(pattern, path) for pattern in patterns):
                        self._copy(path)

        thread = Thread(target=unpack, daemon=True)
        thread.start()
        yield
        thread.join()


def base_or_none(repo: Repo, ref: str) -> RefTree | None:
    """Return the tree of `ref`, or None if there is no such commit."""
    with suppress(SchemaopsError):
        return RefTree(Tree(repo), ref)
    return None
