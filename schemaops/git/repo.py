"""Run git commands: list files, read history and find renames. No other module calls git."""

import os
import re
import shlex
import subprocess
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from typing import IO

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import quote

LINK_MODE, SUBMODULE_MODE = "120000", "160000"
COMMIT_HOOKS = ("pre-commit", "pre-merge-commit")
# An entry in git's index or in a tree: (mode, object id).
Entry = tuple[str, str]
# In a hook, these would point git at the outer repository from inside a submodule.
_LOCATING_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
# A submodule's `ignore` setting must not hide that it moved to another commit.
_DIFF = ("diff", "--name-status", "--no-renames", "--ignore-submodules=dirty")


class Repo:
    """A git repository. Its paths are relative to the root and use `/`, as in every Result."""

    def __init__(self, folder: str = ".", is_submodule: bool = False) -> None:
        if not os.path.isdir(folder):
            raise SchemaopsError("No such folder.", folder)
        self.root = folder
        # What to change in git's environment. None removes a variable.
        self.environment: dict[str, str | None] = (
            dict.fromkeys(_LOCATING_VARIABLES) if is_submodule else {}
        )
        try:
            said = self.run("rev-parse", "--show-toplevel", "--absolute-git-dir")
        except SchemaopsError as error:
            if "not a git repository" in error.message:
                raise SchemaopsError("This is not a git repository. Run `git init`.") from None
            raise
        # All later calls run at the root: with GIT_DIR set, git takes any folder for the root.
        self.root, self.git_dir = map(os.path.realpath, os.fsdecode(said).splitlines())

    def run(self, *arguments: str, output: IO[bytes] | None = None, globs: bool = False) -> bytes:
        pathspecs = "--no-literal-pathspecs" if globs else "--literal-pathspecs"
        variables = {**os.environ, **self.environment}
        try:
            done = subprocess.run(
                ["git", "--no-optional-locks", pathspecs, *arguments],
                cwd=self.root,
                env={name: value for name, value in variables.items() if value is not None},
                stdin=subprocess.DEVNULL,
                stdout=output or subprocess.PIPE,
                stderr=subprocess.PIPE,
                check=False,
            )
        except FileNotFoundError:
            raise SchemaopsError("git is not installed, or not on PATH.") from None
        # A search that finds nothing exits with 1.
        is_search = arguments[0] in ("grep", "check-ignore", "config")
        if done.returncode and not (is_search and done.returncode == 1):
            said = " ".join(done.stderr.decode(errors="replace").split())
            raise SchemaopsError(f"`git {arguments[0]}` failed: {quote(said, 400)}")
        return done.stdout

    def names(self, command: str, *arguments: str, globs: bool = False) -> list[str]:
        """Run a git command with `-z`, and return its NUL-separated output as a list."""
        return os.fsdecode(self.run(command, "-z", *arguments, globs=globs)).split("\0")[:-1]

    def ignores(self, *paths: str) -> bool:
        """Whether git ignores any of the paths, which need not exist."""
        # It fails on a path behind a link or in a submodule.
        with suppress(SchemaopsError):
            # This command refuses literal pathspecs, so `./` keeps a leading `:` from being magic.
            return bool(self.run("check-ignore", *(f"./{path}" for path in paths), globs=True))
        return False

    def relative(self, path: str) -> str | None:
        """Convert a user's path to a root-relative one, or None if outside the repository."""
        folder, name = os.path.split(os.path.abspath(path))
        for real in (os.path.join(os.path.realpath(folder), name), os.path.realpath(path)):
            if real == self.root:
                return ""
            if real.startswith(os.path.join(self.root, "")):
                return os.path.relpath(real, self.root).replace(os.sep, "/")
        return None

    @cached_property
    def _index_lines(self) -> list[str]:
        """The index entries from `git ls-files`, each as `TAG MODE ID STAGE<tab>PATH`."""
        return self.names("ls-files", "--stage", "-v")

    @cached_property
    def index(self) -> dict[str, Entry]:
        # The fields have fixed widths, and slicing is quicker than splitting.
        tab = self._index_lines[0].index("\t") if self._index_lines else 0
        return {line[tab + 1 :]: (line[2:8], line[9 : tab - 2]) for line in self._index_lines}

    def entries(self, commit: str) -> dict[str, Entry]:
        rows = (line.partition("\t") for line in self.names("ls-tree", "-r", commit))
        return {path: (about[:6], about.rpartition(" ")[2]) for about, _, path in rows}

    @cached_property
    def unwatched(self) -> set[str]:
        """The files marked assume-unchanged or skip-worktree, whose edits git does not report."""
        return self._tagged("hSs") - self.outside_checkout

    @cached_property
    def outside_checkout(self) -> set[str]:
        """The files that a sparse checkout leaves out."""
        return {p for p in self._tagged("Ss") if not os.path.lexists(f"{self.root}/{p}")}

    def _tagged(self, tags: str) -> set[str]:
        return {line.partition("\t")[2] for line in self._index_lines if line[0] in tags}

    def untracked(self) -> list[str]:
        """The files that are neither in git nor ignored."""
        return self.names("ls-files", "--others", "--exclude-standard")

    def diff(self, *arguments: str, globs: bool = False) -> dict[str, str]:
        """Map each added, changed or deleted file to git's status letter."""
        said = self.names(*_DIFF, *arguments, globs=globs)
        return dict(zip(said[1::2], said[::2], strict=True))

    @cached_property
    def staged(self) -> dict[str, str]:
        return self.diff("--cached")

    def fork_point(self, one: str, other: str) -> str | None:
        """Return the merge base of two commits, or None, as may happen in a shallow clone."""
        with suppress(SchemaopsError):
            return self.run("merge-base", one, other).decode().strip()
        return None

    def last_change(self, commit: str, patterns: list[str]) -> tuple[str, str | None]:
        """Return the latest commit up to this one that touched a path or glob, and its parent."""
        specs = [f":({kind}){p}" for p in patterns for kind in ("literal", "glob")]
        said = self.run("rev-list", "--first-parent", "-1", commit, "--", *specs, globs=True)
        found = said.decode().strip()
        if not found:
            return commit, None
        # With paths, git would name the last parent that touched them, not the real one.
        _, *parents = self.run("rev-list", "--parents", "-1", found).decode().split()
        return found, next(iter(parents), None)

    def describe(self, commits: list[str]) -> list[list[str]]:
        """Return the id, the day and the subject of each commit."""
        flags = "--no-walk=unsorted", "--no-show-signature", "--encoding=UTF-8"
        said = self.run("log", "-z", *flags, "--format=%H %cs %s", *commits, "--")
        return [line.split(" ", 2) for line in said.decode(errors="replace").split("\0")[:-1]]

    def renames(self, *commits: str) -> dict[str, str]:
        """Map each file renamed between two commits, or since one, to its new path."""
        flags = "--name-status", "--find-renames", "--diff-filter=R"
        said = self.names("diff", *flags, *commits, "--")
        return dict(zip(said[1::3], said[2::3], strict=True))

    def is_shallow(self) -> bool:
        return self.run("rev-parse", "--is-shallow-repository").strip() == b"true"

    @cached_property
    def is_partial_clone(self) -> bool:
        keys = r"^(remote\..*\.promisor|extensions\.partialclone)$"
        return bool(self.run("config", "--get-regexp", keys))

    def files_with(self, words: Collection[str], globs: list[str], commit: str | None) -> list[str]:
        """Return the files of the commit, or else of the index, that hold any of the words."""
        # A partial clone would download all that its sparse checkout leaves out.
        is_remote = self.outside_checkout and self.is_partial_clone
        source = [] if is_remote else [commit or "--cached"]
        flags = ["-lwF", "--no-color", "--no-recurse-submodules", *(f"-e{w}" for w in words)]
        found = self.names("grep", *flags, *source, "--", *globs, globs=True)
        return [path.removeprefix(f"{commit}:") for path in found]

    def remote_with(self, commit: str) -> str | None:
        """The URL of a remote that is known to hold the commit."""
        said = self.run("for-each-ref", "--format=%(refname)", "--contains", commit, "refs/remotes")
        remotes = [ref.split("/")[2] for ref in os.fsdecode(said).splitlines()]
        if not remotes:
            return None
        remote = "origin" if "origin" in remotes else remotes[0]
        return os.fsdecode(self.run("remote", "get-url", "--", remote)).strip()

    def default_branch(self) -> str:
        with suppress(SchemaopsError):
            name = self.run("symbolic-ref", "--short", "refs/remotes/origin/HEAD")
            return os.fsdecode(name).strip().removeprefix("origin/")
        local = self.run("for-each-ref", "--format=%(refname:short)", "refs/heads").split()
        return "master" if b"master" in local and b"main" not in local else "main"

    def has_commit_hook(self) -> bool:
        """Whether git has a hook for commits, and one for the merges that it commits itself."""
        folder = os.fsdecode(self.run("rev-parse", "--git-path", "hooks")).strip()
        return all(os.path.exists(os.path.join(self.root, folder, name)) for name in COMMIT_HOOKS)

    def commit(self, ref: str) -> str:
        try:
            said = self.run("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        except SchemaopsError:
            raise SchemaopsError(_why_no_commit(ref)) from None
        return said.decode().strip()


def _why_no_commit(ref: str) -> str:
    if ref == "HEAD":
        return "There is no commit yet to compare with."
    if not ref or re.search(r"\.\.|[\s:]|^-", ref):
        return f"Give one branch, tag or commit, not {quote(ref)}."
    if "~" in ref or "^" in ref:
        fetch = "--unshallow"
    elif re.fullmatch("[0-9a-f]{7,}", ref):
        fetch = f"origin {ref}" if len(ref) >= 40 else "--unshallow"
    else:
        # Without a destination, git keeps what it fetched only as FETCH_HEAD.
        branch = ref.removeprefix("origin/")
        fetch = "origin " + shlex.quote(f"{branch}:{'refs/remotes/' * (branch != ref)}{ref}")
    command = quote(f"git fetch {fetch}", 400)
    return f"{quote(ref)} is not a commit in this clone. If the clone is shallow, run {command}."
