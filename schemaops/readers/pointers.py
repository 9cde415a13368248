"""Data that git holds only a pointer to: Git LFS."""

import re

from schemaops.errors import NotPulledError

LFS_POINTER_BYTES = 1024
_LFS_POINTER = re.compile(rb"version https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\n")


def refuse_lfs_pointer(start: bytes, path: str) -> None:
    if _LFS_POINTER.match(start):
        raise NotPulledError("This is a Git LFS pointer, not the data. Run `git lfs pull`.", path)
