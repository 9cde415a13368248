"""Find the git URL and revision of schemaops for the hook and the workflow to pin."""

import json
import os
import re
from contextlib import suppress
from importlib import metadata
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import quote
from schemaops.git.repo import Repo


class Origin(NamedTuple):
    url: str
    revision: str


def find_origin(repo: Repo, url: str | None, revision: str | None) -> Origin:
    """Return the URL and revision to pin. Whichever is not given comes from pip's record."""
    if not url or not revision:
        recorded = _recorded()
        if recorded is None:
            raise SchemaopsError(
                "This copy of schemaops was not installed from a git repository, so say where "
                "the hook comes from: `schemaops install --repo URL --rev COMMIT_OR_TAG`."
            )
        url, revision = url or recorded.url, revision or recorded.revision
    if re.fullmatch("[0-9a-f]{4,39}", revision):
        revision = _expand_short_hash(repo, url, revision)
    # A token that was used to install must not be committed.
    return Origin(re.sub(r"^(https?://)[^/]*@", r"\1", url), revision)


def _expand_short_hash(repo: Repo, url: str, revision: str) -> str:
    """Expand a short commit hash, which neither GitHub's `uses` nor `git fetch` accepts."""
    recorded = _recorded()
    if recorded and recorded.revision.startswith(revision):
        return recorded.revision
    with suppress(SchemaopsError):
        if url.startswith("file:") or os.path.isdir(url):
            return Repo(url2pathname(url.removeprefix("file://"))).commit(revision)
        refs = os.fsdecode(repo.run("ls-remote", "--heads", "--tags", "--", url)).split()
        # A tag such as 20260131 only looks like a hash.
        if f"refs/tags/{revision}" in refs or f"refs/heads/{revision}" in refs:
            return revision
        if len(commits := {commit for commit in refs[::2] if commit.startswith(revision)}) == 1:
            return commits.pop()
    raise SchemaopsError(
        f"{quote(revision)} looks like a short commit hash, which GitHub refuses. "
        "Give `--rev` the full hash or a tag."
    )


def _recorded() -> Origin | None:
    """Return where schemaops was installed from, according to `direct_url.json` (PEP 610)."""
    with suppress(metadata.PackageNotFoundError, SchemaopsError):
        record = json.loads(metadata.distribution("schemaops").read_text("direct_url.json") or "{}")
        if "vcs_info" in record:
            return Origin(record["url"], record["vcs_info"]["commit_id"])
        if "dir_info" in record:
            checkout = Repo(url2pathname(urlsplit(record["url"]).path))
            commit = checkout.commit("HEAD")
            return Origin(checkout.remote_with(commit) or record["url"], commit)
    return None
