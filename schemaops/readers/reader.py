"""What a file format has to provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

from schemaops.findings import Location
from schemaops.readers.block import Block
from schemaops.schema.column import Column
from schemaops.schema.snapshot import SnapshotSpec

# Reads the named columns (None for all) of one piece of a file. Parts are read in parallel.
Part = Callable[[Collection[str] | None], Iterator[Block]]


class DataFile(NamedTuple):
    # As it is shown to the user.
    path: str
    # Where it can be opened.
    local: str


class Reader(ABC):
    def __init__(self, file: DataFile, spec: SnapshotSpec, declared: Mapping[str, Column]) -> None:
        self.file, self.spec, self.declared = file, spec, declared

    @abstractmethod
    def parts(self) -> Iterator[Part]:
        """Cut the file by size alone, the same way each time, into at least one part."""

    @abstractmethod
    def locate(self, part: int, rows: list[int]) -> list[Location]:
        """Say where rows of a part that has been read stand in the file."""
