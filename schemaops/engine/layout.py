"""How many rows a snapshot has, and which columns each of its files has."""

from collections.abc import Collection
from typing import NamedTuple, Self

from schemaops.data.readers.block import Block, Irregularity, LineSample
from schemaops.engine.measures import Measure


class Layout(NamedTuple):
    rows: int
    # Path -> the file's columns, in order.
    files: dict[str, dict[str, None]]
    # The columns that any file has, as an ordered set.
    columns: dict[str, None]
    irregularities: dict[Irregularity, LineSample] = {}

    def merge(self, other: Self) -> Self:
        self.columns.update(other.columns)
        for path, names in other.files.items():
            self.files.setdefault(path, {}).update(names)
        irregularities = self.irregularities | other.irregularities
        for kind in self.irregularities.keys() & other.irregularities.keys():
            irregularities[kind] = self.irregularities[kind].merge(other.irregularities[kind])
        return self._replace(rows=self.rows + other.rows, irregularities=irregularities)


class ReadLayout(Measure[Layout], frozen=True):
    def reads(self) -> Collection[str]:
        return ()

    def scan(self, block: Block) -> Layout:
        files = {path: dict.fromkeys(block.names) for path in block.paths}
        return Layout(block.rows, files, dict.fromkeys(block.names), block.irregularities)
