"""The interface through which the Spark engine reads files and DataFrames."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from schemaops.data.readers.block import Block
from schemaops.engine.spark.fold import Batches
from schemaops.engine.spark.session import Frame
from schemaops.findings import Location


class Reading(NamedTuple):
    frame: Frame
    partitions: int
    # Runs on an executor: turns one partition of `frame` into blocks with row positions.
    blocks: Callable[[Batches], Iterator[Block]]


class Partitions(ABC):
    @abstractmethod
    def read(self, columns: Collection[str] | None, parts: Collection[int] | None) -> Reading:
        """Plan a read of at least these columns and parts (None for all), and of one block."""

    @abstractmethod
    def locate(self, positions: Sequence[int]) -> list[Location]: ...
