"""Where this copy of schemaops came from, so that hooks and workflows can pin the same one."""

import json
import re
from contextlib import suppress
from importlib import metadata
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from schemaops.errors import SchemaopsError
from schemaops.repo.git import Repo


class Origin(NamedTuple):
    url: str
    revision: str


def find_origin(url: str | None, revision: str | None) -> Origin:
    """What is given wins over what the installer recorded."""
    if not url or not revision:
        recorded = _recorded()
        if recorded is None:
            raise SchemaopsError(
                "This copy of schemaops was not installed from a git repository, so say where "
                "the hook comes from: `schemaops install --repo URL --rev COMMIT_OR_TAG`."
            )
        url, revision = url or recorded.url, revision or recorded.revision
    # A token that was used to install must not be committed.
    return Origin(re.sub(r"^(https?://)[^/]*@", r"\1", url), revision)


def _recorded() -> Origin | None:
    """Read the installer's `direct_url.json` (PEP 610)."""
    with suppress(metadata.PackageNotFoundError, SchemaopsError):
        record = json.loads(metadata.distribution("schemaops").read_text("direct_url.json") or "{}")
        if "vcs_info" in record:
            return Origin(record["url"], record["vcs_info"]["commit_id"])
        if "dir_info" in record:
            checkout = Repo(url2pathname(urlsplit(record["url"]).path))
            commit = checkout.commit("HEAD")
            return Origin(checkout.remote_with(commit) or record["url"], commit)
    return None
