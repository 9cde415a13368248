"""Find the files that a snapshot's path names."""

import glob
import os
import posixpath
from collections.abc import Sequence
from itertools import takewhile

from schemaops.core.errors import AbsentError
from schemaops.core.paths import is_glob
from schemaops.core.privacy import Columns, shown_paths
from schemaops.data.readers.folders import is_data_file, partition_of, refuse_table_format
from schemaops.data.readers.lfs import lfs_content
from schemaops.data.readers.reader import DataFile
from schemaops.git.cache import Inputs


def with_shown_paths(files: Sequence[DataFile], declared: Columns, in_git: bool) -> list[DataFile]:
    """Hide the private values in the names of partition folders."""
    paths = shown_paths([file.path for file in files], declared, in_git)
    return [file._replace(path=path) for file, path in zip(files, paths, strict=True)]


def _below(pattern: str, path: str) -> str:
    """Return the path from the part of the pattern that has no wildcard; `.` if they are equal."""
    if path == pattern:
        return "."
    fixed = takewhile(lambda part: not is_glob(part), pattern.split("/"))
    return posixpath.relpath(path, "/".join(fixed) or ".")


def files_in_repository(inputs: Inputs, pattern: str) -> list[DataFile]:
    found = inputs.expand(pattern)
    if found != [pattern]:
        refuse_table_format(pattern, found, inputs.expand)
    paths = [path for path in found if path == pattern or is_data_file(_below(pattern, path))]
    if not paths or not all(map(inputs.in_git, paths)):
        from schemaops.data.readers.dvc import require_pulled

        require_pulled(inputs, pattern, paths)
    if not paths:
        cause = "No file matches" if is_glob(pattern) else "No such file"
        raise AbsentError(f"{cause}. Restore the data, or correct the schema's path.", pattern)
    return [
        DataFile(path, lfs_content(inputs, path), partition=partition_of(_below(pattern, path)))
        for path in paths
    ]


def files_anywhere(typed: str) -> list[DataFile]:
    """For a file, folder, glob or URL that the user typed."""
    if "://" in typed:
        from schemaops.data.readers.remote import files_at_url

        return files_at_url(typed)
    if os.path.isfile(typed):
        return [DataFile(typed, os.path.abspath(typed))]
    pattern = os.path.join(glob.escape(typed), "**") if os.path.isdir(typed) else typed
    files, found = [], sorted(filter(os.path.isfile, glob.glob(pattern, recursive=True)))
    refuse_table_format(typed, [path.replace(os.sep, "/") for path in found], glob.glob)
    for path in found:
        below = _below(pattern.replace(os.sep, "/"), path.replace(os.sep, "/"))
        if is_data_file(below):
            files.append(DataFile(path, os.path.abspath(path), partition=partition_of(below)))
    if not files:
        raise AbsentError("No such file.", typed)
    return files
