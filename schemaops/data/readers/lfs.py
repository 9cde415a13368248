"""Recognise Git LFS pointers, and find the local files that hold their data."""

import os
import re
from contextlib import suppress

from schemaops.core.errors import NotPulledError
from schemaops.git.cache import Inputs

LFS_POINTER_BYTES = 1024
_LFS_POINTER = re.compile(rb"version https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\n")


def refuse_lfs_pointer(start: bytes, path: str) -> None:
    if _LFS_POINTER.match(start):
        raise NotPulledError("This is a Git LFS pointer, not the data. Run `git lfs pull`.", path)


def lfs_object_id(start: bytes) -> str | None:
    """Return the SHA-256 in an LFS pointer, or None if these first bytes are not a pointer."""
    found = _LFS_POINTER.match(start) and re.search(rb"(?m)^oid sha256:([0-9a-f]{64})", start)
    return found[1].decode() if found else None


def lfs_content(inputs: Inputs, path: str) -> str:
    """Return the local file that holds the data. The index and commits hold only LFS pointers."""
    local, start = inputs.local(path), b""
    with suppress(OSError), open(local, "rb") as file:
        start = file.read(LFS_POINTER_BYTES)
    if (oid := lfs_object_id(start)) and inputs.tree.blob(path):
        repo = inputs.tree.repo
        common = os.fsdecode(repo.run("rev-parse", "--git-common-dir")).strip()
        stored = os.path.join(repo.root, common, "lfs", "objects", oid[:2], oid[2:4], oid)
        if os.path.isfile(stored):
            return stored
    refuse_lfs_pointer(start, path)
    return local
