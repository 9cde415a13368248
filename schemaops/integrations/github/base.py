"""Find the commit to compare with, and fetch it if the checkout is shallow."""

import os
import re
from base64 import b64encode
from contextlib import suppress

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import quote
from schemaops.git.repo import Repo
from schemaops.integrations.github.job import Job

# Each is tried in turn, until the history reaches the fork point.
_DEPTHS = ("--depth=50", "--depth=1000", "--unshallow")
# How far back a shallow clone looks for earlier versions of the data.
MAX_EARLIER_COMMITS = 5000
# A fetch that asks for a password, or stalls for a minute, fails instead of hanging.
_NEVER_HANG = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_HTTP_LOW_SPEED_LIMIT": "1",
    "GIT_HTTP_LOW_SPEED_TIME": "60",
}


def find_base(repo: Repo, job: Job, token: str, given: str) -> str | None:
    """Return the base commit of the GitHub event, or None if it has none."""
    history = History(repo, job.server_url, token)
    if repo.is_partial_clone:
        history.sign_in()
    return _base(history, job, given)


def _base(history: "History", job: Job, given: str) -> str | None:
    if given:
        return history.fork_point(given)
    if job.event_name == "merge_group":
        return history.commit(job.field("merge_group", "base_sha"))
    if head := job.field("pull_request", "head", "sha"):
        return _base_of_pull_request(history, job, head)
    return _base_of_push(history, job) if job.event_name == "push" else None


def _base_of_pull_request(history: "History", job: Job, head: str) -> str:
    # On the test merge, the first parent is newer than `base.sha` may be.
    parents = history.parents()
    if parents[1:] == [head]:
        return history.commit(parents[0])
    fork_point = history.fork_point(job.field("pull_request", "base", "sha"))
    checkout = history.commit("HEAD")
    if checkout != head and (job.event_name == "pull_request_target" or checkout == fork_point):
        raise SchemaopsError(
            "The checkout is not the pull request's, so nothing in it would count as new. "
            "Run on `pull_request`, and leave the checkout's `ref` alone."
        )
    return fork_point


def _base_of_push(history: "History", job: Job) -> str | None:
    # A new branch has zeros here, and a commit that was pushed over may be gone.
    before, default = job.field("before"), job.field("repository", "default_branch")
    if before and before.strip("0"):
        with suppress(SchemaopsError):
            return history.fork_point(before) if job.field("forced") else history.commit(before)
    if default and job.field("ref") != f"refs/heads/{default}":
        return history.fork_point(f"refs/heads/{default}")
    return None


class History:
    def __init__(self, repo: Repo, server_url: str, token: str) -> None:
        self._repo, self._server_url, self._token = repo, server_url, token
        repo.environment |= _NEVER_HANG

    def sign_in(self) -> None:
        """Set up credentials for later git calls, since a partial clone fetches on read."""
        # If this fails, so does each read, with its own message.
        with suppress(SchemaopsError):
            self.run_remote("ls-remote", "origin", "HEAD")

    def parents(self) -> list[str]:
        """Return HEAD's parents from the raw commit, since a shallow clone hides them."""
        header = self._repo.run("cat-file", "commit", "HEAD").partition(b"\n\n")[0]
        return [parent.decode() for parent in re.findall(rb"^parent (\w+)", header, re.M)]

    def commit(self, ref: str) -> str:
        with suppress(SchemaopsError):
            return self._repo.commit(ref)
        # A depth would make a whole clone shallow.
        self._fetch(["--depth=1"] if self._repo.is_shallow() else [], ref.removeprefix("origin/"))
        return self._repo.commit("FETCH_HEAD")

    def fork_point(self, ref: str) -> str:
        other, head = self.commit(ref), self._repo.commit("HEAD")
        for depth in (*_DEPTHS, None):
            if found := self._repo.fork_point(other, head):
                return found
            if depth and self._repo.is_shallow():
                self._fetch([depth], other, head)
        raise SchemaopsError(f"{quote(ref)} shares no history with this commit.")

    def deepen(self, commit: str) -> None:
        """Fetch the commits before this one. Their files are fetched only when they are read."""
        if self._repo.is_shallow():
            self._fetch([f"--deepen={MAX_EARLIER_COMMITS}", "--filter=blob:none"], commit)

    def _fetch(self, options: list[str], *refs: str) -> None:
        try:
            self.run_remote(
                "fetch", "--no-tags", "--no-recurse-submodules", *options, "--", "origin", *refs
            )
        except SchemaopsError as error:
            advice = "Set `fetch-depth: 0` on the checkout step."
            message = f"The base {quote(refs[0])} could not be fetched. {error.message} {advice}"
            raise SchemaopsError(message) from None

    def run_remote(self, *arguments: str) -> None:
        """Run git with the checkout's credentials, then the token: a server refuses both at once.

        The token is kept for later calls to git once it has worked.
        """
        secret = b64encode(f"x-access-token:{self._token}".encode()).decode()
        number = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        # In the environment, the token is neither on disk nor in the list of processes.
        with_token = {
            "GIT_CONFIG_COUNT": str(number + 1),
            f"GIT_CONFIG_KEY_{number}": f"http.{self._server_url}/.extraheader",
            f"GIT_CONFIG_VALUE_{number}": f"Authorization: Basic {secret}",
        }
        with suppress(SchemaopsError):
            self._repo.run(*arguments)
            return
        before = self._repo.environment
        self._repo.environment = before | with_token if self._token else before
        try:
            self._repo.run(*arguments)
        except SchemaopsError:
            self._repo.environment = before
            raise
