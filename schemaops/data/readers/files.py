"""Find the files that a snapshot's path names."""

import glob
import os
import posixpath
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from schemaops.core.errors import AbsentError, SchemaopsError
from schemaops.core.paths import covers, fixed_part, is_glob
from schemaops.core.privacy import Columns, shown_paths
from schemaops.data.readers.folders import is_data_file, partition_of, table_files
from schemaops.data.readers.formats import refuse_unused_keys
from schemaops.data.readers.lfs import lfs_content
from schemaops.data.readers.reader import DataFile
from schemaops.data.readers.remote import files_at_url, is_database_url
from schemaops.git.cache import Inputs


def with_shown_paths(files: Sequence[DataFile], declared: Columns, in_git: bool) -> list[DataFile]:
    """Hide the private values in the names of partition folders."""
    paths = shown_paths([file.path for file in files], declared, in_git)
    return [file._replace(path=path) for file, path in zip(files, paths, strict=True)]


def _below(pattern: str, path: str) -> str:
    """Return a path relative to the pattern's wildcard-free prefix, or `.` if they are equal."""
    if path == pattern:
        return "."
    folder = fixed_part(pattern) or "."
    # `relpath` is slow enough to matter in a folder of many files.
    if path.startswith(f"{folder}/"):
        return posixpath.normpath(path[len(folder) :].lstrip("/"))
    return posixpath.relpath(path, folder)


def files_in_repository(inputs: Inputs, pattern: str) -> list[DataFile]:
    """Return the data files that match a pattern, resolving Git LFS and DVC pointers."""

    def is_data(path: str) -> bool:
        return path == pattern or is_data_file(_below(pattern, path))

    found = inputs.expand(pattern)
    paths = list(filter(is_data, found))
    files: dict[str, str | None] = dict.fromkeys(paths)
    if not paths or not all(map(inputs.in_git, paths)) or any(p.endswith(".dvc") for p in found):
        from schemaops.data.readers.dvc import as_recorded

        files = as_recorded(inputs, pattern, paths)

    def file_at(path: str) -> DataFile:
        local = files.get(path) or lfs_content(inputs, path)
        return DataFile(path, local, partition=partition_of(_below(pattern, path)))

    def expand(glob: str) -> list[str]:
        """List the files matching a glob, from DVC's cache if an earlier version is being read."""
        is_cached = any(files.values()) and covers(pattern, glob)
        return [path for path in files if covers(glob, path)] if is_cached else inputs.expand(glob)

    if found != [pattern] and (table := table_files(pattern, pattern, [*files], expand, file_at)):
        return table
    if not (paths := sorted(filter(is_data, files))):
        cause = "No file matches" if is_glob(pattern) else "No such file"
        raise AbsentError(f"{cause}. Restore the data, or correct the schema's path.", pattern)
    return list(map(file_at, paths))


def files_anywhere(typed: str, chosen: Mapping[str, str] = {}) -> list[DataFile]:
    """Return the data files for a path, glob, pipe or URL given on the command line."""
    if is_database_url(typed):
        from schemaops.data.readers.warehouse import file_from_database

        return [file_from_database(typed, chosen)]
    files = files_at_url(typed) if "://" in typed else _local_files(typed)
    refuse_unused_keys(chosen, files[0])
    return files


def _local_files(typed: str) -> list[DataFile]:
    if os.path.isfile(typed):
        return [DataFile(typed, os.path.abspath(typed))]
    if typed == "-" or Path(typed).is_fifo():
        return [_copy_of_pipe(typed)]
    typed = typed.replace(os.sep, "/")
    pattern = posixpath.join(glob.escape(typed), "**") if os.path.isdir(typed) else typed

    def expand(wanted: str) -> list[str]:
        if os.path.isdir(typed) and wanted != pattern and wanted.startswith(typed):
            wanted = glob.escape(typed) + wanted.removeprefix(typed)
        matched = filter(os.path.isfile, glob.glob(wanted, recursive=True))
        return sorted(path.replace(os.sep, "/") for path in matched)

    def file_at(path: str) -> DataFile:
        return DataFile(path, os.path.abspath(path), partition=partition_of(_below(pattern, path)))

    found = expand(pattern)
    files = table_files(typed, typed, found, expand, file_at)
    if files := files or [file_at(p) for p in found if is_data_file(_below(pattern, p))]:
        return files
    raise AbsentError("No such file.", typed)


@cache
def _copy_of_pipe(typed: str) -> DataFile:
    """Copy a pipe to a temporary file, since checks scan the rows several times."""
    from schemaops.data.readers.temporary import copy_of_stream

    if typed != "-":
        with open(typed, "rb") as pipe:
            return copy_of_stream(pipe, typed)
    if sys.stdin.isatty():
        raise SchemaopsError("Pipe rows into `-`, or name a file.")
    return copy_of_stream(sys.stdin.buffer, "standard input")
