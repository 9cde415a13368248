"""The interface that each file format implements, and the file that it reads."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import listing, no_such
from schemaops.data.readers.block import Block
from schemaops.data.readers.kernels import Offsets
from schemaops.findings import Location
from schemaops.schema.column import Column
from schemaops.schema.snapshot import SnapshotSpec

# Reads the named columns (None for all) of one piece of a file. Parts are read in parallel.
Part = Callable[[Collection[str] | None], Iterator[Block]]
MAX_COLUMNS = 100_000


class DataFile(NamedTuple):
    """A data file, local or remote. Every reader opens its file through this."""

    # As it is shown to the user.
    path: str
    # Where it can be opened: on this machine, or in `store`.
    local: str
    # A `pyarrow.fs.FileSystem`.
    store: Any = None
    # The folders named `key=value` that it lies in, below the snapshot's own path.
    partition: tuple[tuple[str, str], ...] = ()
    # A pipe: past its first megabytes, it can be read only once, and in order.
    piped: bool = False
    # In the base commit's file: the columns that have since been renamed, as (former, present).
    renamed: tuple[tuple[str, str], ...] = ()

    def open(self) -> pa.NativeFile:
        if self.store:
            return self.store.open_input_file(self.local)
        return pa.OSFile(os.fsencode(self.local) if os.name == "posix" else self.local)

    @property
    def size(self) -> int:
        with self.open() as file:
            return int(file.size())


class Reader(ABC):
    skips_malformed = False

    def __init__(
        self,
        file: DataFile,
        spec: SnapshotSpec,
        declared: Mapping[str, Column],
        verbatim: bool = False,
    ) -> None:
        self.file, self.spec, self.declared, self.verbatim = file, spec, declared, verbatim

    @property
    @abstractmethod
    def size(self) -> int:
        """Roughly the bytes that its rows take in memory."""

    @abstractmethod
    def parts(self) -> Iterator[Part]:
        """Split the file deterministically, by size alone, into at least one part."""

    def can_select(self, part: int) -> bool:
        """Whether reading the part has shown that its rows can be read one by one."""
        return False

    def select(self, part: int, rows: Offsets) -> Part | None:
        """Return a function that reads only these rows of such a part, or None if no faster."""
        return None

    @abstractmethod
    def locate(self, part: int, rows: list[int]) -> list[Location]:
        """Return the file locations of rows in a part that has been read."""

    def column_letters(self, name: str) -> str | None:
        """Return a column's spreadsheet letters, such as `AB`, or None for other formats."""
        return None


class TableChoiceError(SchemaopsError):
    """A file's sheet or table must be chosen."""

    # The snapshot's key and its value, for each one that the file has.
    choices: Sequence[dict[str, str]] = ()


def choose_table(key: str, wanted: str | None, names: Sequence[str], file: DataFile) -> str:
    """Return the sheet or table that the snapshot's `key` names, or else the only one."""
    if wanted in names or (wanted is None and len(names) == 1):
        return wanted or names[0]
    fault = f"Choose a {key} with the snapshot's `{key}`, or `--{key}`."
    fault = fault if wanted is None else no_such(key, wanted, names)
    error = TableChoiceError(
        f"{fault} The file has {listing(names, 10) if names else 'none'}.", file.path
    )
    error.choices = [{key: name} for name in names]
    raise error


def check_names(names: Sequence[str], path: str, line: int | None = None) -> None:
    if len(names) > MAX_COLUMNS:
        raise SchemaopsError(f"There are more than {MAX_COLUMNS:,} columns.", path, line)
    first: dict[str, int] = {}
    for position, name in enumerate(names, 1):
        if first.setdefault(name, position) != position:
            # Without a header the name is a cell, so it is not quoted.
            message = f"Columns {first[name]} and {position} have the same name."
            raise SchemaopsError(f"{message} Rename one.", path, line)
