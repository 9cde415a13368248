"""Check that the files named in a column of paths exist, and hash their contents."""

import posixpath
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa

from schemaops.checks.context import Dataset, Snapshot
from schemaops.core.errors import NotPulledError, SchemaopsError
from schemaops.core.paths import beside, is_forbidden
from schemaops.core.text import counted, listing, quote
from schemaops.data.readers.block import Block
from schemaops.data.readers.dvc import as_recorded
from schemaops.data.readers.lfs import LFS_POINTER_BYTES, lfs_object_id
from schemaops.engine.measures import ColumnMeasure
from schemaops.engine.stats.arrays import Hashes, Integers
from schemaops.engine.stats.tally import Tally
from schemaops.engine.tasks import gather
from schemaops.git.cache import Inputs

Fault = Literal["missing", "empty", "outside"]
_WORDING: dict[Fault, str] = {
    "missing": "a file that is not in {}",
    "empty": "an empty file in {}",
    "outside": "a path that leads from {} to outside the repository, or into .git",
}


class _ReadPaths(ColumnMeasure[list[tuple[int, str]]], frozen=True):
    def scan(self, block: Block) -> list[tuple[int, str]]:
        cells = enumerate(block.column(self.column).to_pylist(), block.first_position)
        return [
            (position, path)
            for position, cell in cells
            for path in (cell if isinstance(cell, list) else [cell])
            if isinstance(path, str)
        ]

    def merge(
        self, left: list[tuple[int, str]], right: list[tuple[int, str]]
    ) -> list[tuple[int, str]]:
        left += right
        return left


def file_path(folder: str, written: str) -> str:
    """Convert a path from the data to one relative to the repository root."""
    return posixpath.normpath(posixpath.join(folder, written.replace("\\", "/")))


def digest_or_fault(inputs: Inputs, path: str) -> int | Fault:
    """Return 64 bits of the file's SHA-256 (from its pointer if in Git LFS), or why it has none."""
    if is_forbidden(path):
        return "outside"
    try:
        local = inputs.local(path) if "\0" not in path else None
    except NotPulledError:
        raise
    except SchemaopsError:
        return "outside"
    if local is None or not inputs.tree.is_file(path):
        return "missing"
    try:
        with open(local, "rb") as file:
            start = file.read(LFS_POINTER_BYTES)
        digest = lfs_object_id(start) or inputs.cache.file_digest(local)
    except OSError as error:
        raise SchemaopsError(f"Cannot read a file that the data names: {error.strerror}.") from None
    return int(digest[:16], 16) if start else "empty"


async def _look_up(
    dataset: Dataset, snapshot: Snapshot, name: str
) -> list[tuple[int, str, int | Fault]]:
    column, inputs = dataset.schema.columns[name], dataset.inputs
    folder = beside(dataset.file.path, column.files_in or ".")
    cells = await snapshot.table.measure(_ReadPaths(name))
    if column.holds_sensitive or not snapshot.in_git:
        # Do not cache this run, since the cache would store the private paths.
        inputs.forget()
    paths = {written: file_path(folder, written) for _, written in cells}
    found = {written: digest_or_fault(inputs, path) for written, path in paths.items()}
    if set(found.values()) == {"missing"}:
        with_files = posixpath.commonpath(list(map(posixpath.dirname, paths.values())))
        # Raises a clearer error if the folder is absent because DVC tracks it or git ignores it.
        as_recorded(inputs, folder if column.holds_sensitive else with_files or folder, [])
    return [(position, written, found[written]) for position, written in cells]


async def file_digests(
    dataset: Dataset, snapshot: Snapshot, names: Sequence[str]
) -> tuple[Hashes, Integers]:
    """Return the digest of each file that some columns name, and its row's position."""
    columns = await gather(*(_look_up(dataset, snapshot, name) for name in names))
    files = [(d, position) for own in columns for position, _, d in own if isinstance(d, int)]
    return np.array([d for d, _ in files], np.uint64), np.array([p for _, p in files], np.int64)


async def check_files(dataset: Dataset, snapshot: Snapshot, name: str) -> None:
    cells = await _look_up(dataset, snapshot, name)
    folder = quote(beside(dataset.file.path, dataset.schema.columns[name].files_in or "."))
    for fault, wording in _WORDING.items():
        paths = {position: written for position, written, found in cells if found == fault}
        if not paths:
            continue
        tally = Tally.of(np.array([*paths], np.int64), pa.array(paths.values(), pa.string()), True)
        shown = dataset.shown(name, tally.counts(), snapshot)
        dataset.report(
            "missing-file",
            "error",
            f"In {counted(tally.rows, 'row')}, {quote(name)} names {wording.format(folder)}"
            f"{f': {listing(list(shown), 3)}' if shown else ''}.",
            snapshot=snapshot,
            columns=[name],
            tally=tally,
            shown=shown,
            subject=fault,
            hint="Restore the files, or correct the paths or the column's `files_in`.",
        )
