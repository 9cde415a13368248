"""Every call to git."""

import os
import re
import shlex
import subprocess
from contextlib import suppress
from functools import cached_property
from typing import IO, TYPE_CHECKING

from schemaops.errors import SchemaopsError
from schemaops.text import quote

if TYPE_CHECKING:
    from concurrent.futures import Future


def _git(
    folder: str, *arguments: str, output: IO[bytes] | None = None, globs: bool = False
) -> bytes:
    if not os.path.isdir(folder):
        raise SchemaopsError("No such folder.", folder)
    pathspecs = "--no-literal-pathspecs" if globs else "--literal-pathspecs"
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", pathspecs, *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output or subprocess.PIPE,
            stderr=subprocess.PIPE,
            check=False,
        )
    except FileNotFoundError:
        raise SchemaopsError("git is not installed, or not on PATH.") from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())
        raise SchemaopsError(f"`git {arguments[0]}` failed: {quote(said, 400)}")
    return done.stdout


class Repo:
    """Paths are relative to the root and use `/`, here and in every Result."""

    def __init__(self, folder: str = ".") -> None:
        try:
            said = _git(folder, "rev-parse", "--show-toplevel", "--absolute-git-dir")
        except SchemaopsError as error:
            if "not a git repository" in error.message:
                raise SchemaopsError("This is not a git repository. Run `git init`.") from None
            raise
        # All later calls run at the root: with GIT_DIR set, git takes any folder for the root.
        self.root, self.git_dir = map(os.path.realpath, os.fsdecode(said).splitlines())
        self._listing: Future[list[str]] | None = None

    def run(self, *arguments: str, output: IO[bytes] | None = None) -> bytes:
        return _git(self.root, *arguments, output=output)

    def names(self, command: str, *arguments: str, globs: bool = False) -> list[str]:
        """Run a command that lists paths."""
        said = _git(self.root, command, "-z", *arguments, globs=globs)
        return os.fsdecode(said).split("\0")[:-1]

    def ignores(self, *paths: str) -> bool:
        """Whether git ignores any of the paths, which need not exist."""
        try:
            # This command refuses literal pathspecs, so `./` keeps a leading `:` from being magic.
            _git(self.root, "check-ignore", *(f"./{path}" for path in paths), globs=True)
        except SchemaopsError:
            # Git says no by failing.
            return False
        return True

    def relative(self, path: str) -> str | None:
        """Return the root-relative form of a path as typed, or None if it is outside."""
        folder, name = os.path.split(os.path.abspath(path))
        for real in (os.path.join(os.path.realpath(folder), name), os.path.realpath(path)):
            if real == self.root:
                return ""
            if real.startswith(os.path.join(self.root, "")):
                return os.path.relpath(real, self.root).replace(os.sep, "/")
        return None

    def files(self) -> list[str]:
        """Every file that git does not ignore, tracked or not. Some may have been deleted."""
        return self._listing.result() if self._listing else self._list_files()

    def start_listing_files(self) -> None:
        """Let git look through a large work tree while Python is still importing."""
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(1)
        self._listing = pool.submit(self._list_files)
        pool.shutdown(wait=False)

    def _list_files(self) -> list[str]:
        return self.names("ls-files", "--cached", "--others", "--exclude-standard")

    @cached_property
    def staged(self) -> dict[str, str]:
        """What the next commit adds, changes or deletes, with git's letter for which."""
        said = self.names("diff", "--cached", "--name-status", "--no-renames")
        return dict(zip(said[1::2], said[::2], strict=True))

    def unstaged(self, *globs: str) -> set[str]:
        """The tracked files that differ from the index: all, or those that match a glob."""
        return set(self.names("diff", "--name-only", "--no-renames", "--", *globs, globs=True))

    def unwatched(self) -> list[str]:
        """The files marked assume-unchanged or skip-worktree, whose edits git does not report."""
        tagged = self.names("ls-files", "-v")
        paths = (line[2:] for line in tagged if line[0].islower() or line[0] == "S")
        # A sparse checkout marks the files that it leaves out.
        return [path for path in paths if os.path.lexists(os.path.join(self.root, path))]

    def untracked(self) -> list[str]:
        """The files that are neither in git nor ignored."""
        return self.names("ls-files", "--others", "--exclude-standard")

    def changed(self, old: str, new: str) -> list[str]:
        span = f"{self.commit(old)}...{self.commit(new)}"
        return self.names("diff", "--name-only", "--no-renames", span)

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
        path = os.fsdecode(self.run("rev-parse", "--git-path", "hooks/pre-commit")).strip()
        return os.path.exists(os.path.join(self.root, path))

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
