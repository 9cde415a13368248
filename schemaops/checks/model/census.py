"""What must be known of all a snapshot's rows before a sample of them can be drawn and encoded."""

from itertools import islice
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from schemaops.data.readers.block import Block
from schemaops.engine.keys import is_among
from schemaops.engine.measures import Measure
from schemaops.engine.stats.arrays import Mask, to_floats, to_mask
from schemaops.engine.stats.hashing import hash_rows

MOST_CLASSES = 100_000


class Ids(Struct, frozen=True):
    """A set of ids, as sorted hashes. The rare false match only holds one row more."""

    columns: tuple[str, ...]
    hashes: bytes

    @classmethod
    def of(cls, table: pa.Table) -> Self:
        hashes = hash_rows((column.combine_chunks() for column in table.columns), len(table))
        return cls(tuple(table.column_names), np.sort(hashes).tobytes())

    def rows_in(self, block: Block) -> Mask:
        hashes = hash_rows(map(block.column, self.columns), block.rows)
        return is_among(hashes, np.frombuffer(self.hashes, np.uint64))


class Labelled(Struct, frozen=True):
    """The rows that have a label, or whose label arrived late."""

    column: str | None
    late: Ids | None = None

    def reads(self) -> list[str]:
        return [*filter(None, [self.column]), *(self.late.columns if self.late else ())]

    def rows_in(self, block: Block) -> Mask:
        if self.column is None:
            return np.zeros(block.rows, bool)
        has_label = to_mask(block.column(self.column).is_valid())
        return has_label | self.late.rows_in(block) if self.late else has_label


class Census(NamedTuple):
    labelled_rows: int
    # The distinct values of each column of classes, up to one more than MOST_CLASSES.
    classes: dict[str, list[object]]
    # Whether every score is between 0 and 1.
    scores_are_probabilities: bool

    def merge(self, other: Self) -> Self:
        classes = {
            name: list(islice(dict.fromkeys(values + other.classes[name]), MOST_CLASSES + 1))
            for name, values in self.classes.items()
        }
        return type(self)(
            self.labelled_rows + other.labelled_rows,
            classes,
            self.scores_are_probabilities and other.scores_are_probabilities,
        )


class TakeCensus(Measure[Census], frozen=True):
    labelled: Labelled
    class_columns: tuple[str, ...]
    score_columns: tuple[str, ...]

    def reads(self) -> list[str]:
        return [*self.labelled.reads(), *self.class_columns, *self.score_columns]

    def scan(self, block: Block) -> Census:
        scores = (to_floats(block.column(name)) for name in self.score_columns)
        return Census(
            int(self.labelled.rows_in(block).sum()),
            {name: distinct_classes(block.column(name)) for name in self.class_columns},
            not any(((score < 0) | (score > 1)).any() for score in scores),
        )


def distinct_classes(values: pa.Array | pa.ChunkedArray) -> list[object]:
    distinct: list[object] = pc.unique(values).drop_null()[: MOST_CLASSES + 1].to_pylist()
    return distinct
