"""Find the files that a snapshot's path names."""

import glob
import os
import posixpath
from collections.abc import Sequence

from schemaops.core.errors import AbsentError
from schemaops.core.paths import fixed_part, is_glob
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
    return posixpath.relpath(path, fixed_part(pattern) or ".")


def files_in_repository(inputs: Inputs, pattern: str) -> list[DataFile]:
    """Return the files as the tree has them, also where it holds only LFS's or DVC's record."""

    def is_data(path: str) -> bool:
        return path == pattern or is_data_file(_below(pattern, path))

    found = inputs.expand(pattern)
    if found != [pattern]:
        refuse_table_format(pattern, found, inputs.expand)
    paths = list(filter(is_data, found))
    files: dict[str, str | None] = dict.fromkeys(paths)
    if not paths or not all(map(inputs.in_git, paths)) or any(p.endswith(".dvc") for p in found):
        from schemaops.data.readers.dvc import as_recorded

        files = as_recorded(inputs, pattern, paths)
    if not (paths := sorted(filter(is_data, files))):
        cause = "No file matches" if is_glob(pattern) else "No such file"
        raise AbsentError(f"{cause}. Restore the data, or correct the schema's path.", pattern)
    return [
        DataFile(p, files[p] or lfs_content(inputs, p), partition=partition_of(_below(pattern, p)))
        for p in paths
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
