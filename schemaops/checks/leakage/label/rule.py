"""The base class for rules that predict the label: found on a sample, verified on all rows."""

from collections.abc import Collection
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.core.text import counted, percent
from schemaops.data.readers.block import Block
from schemaops.engine.measures import Measure
from schemaops.engine.stats.arrays import Integers, Mask, as_scalars, to_mask


class Counts(NamedTuple):
    """A 2x2 contingency table: the rows a rule applies to or not, and how many of each it fits."""

    rows: int
    holds: int
    other_rows: int
    other_holds: int

    def merge(self, other: Self) -> Self:
        return type(self)(*(left + right for left, right in zip(self, other, strict=True)))

    @property
    def share(self) -> float:
        return self.holds / max(self.rows, 1)

    @property
    def other_share(self) -> float:
        return self.other_holds / max(self.other_rows, 1)

    def describe(self) -> str:
        """Format the counts as "all 1,250 rows" or "1,248 of 1,250 rows (99.84%)"."""
        rows = counted(self.rows, "row")
        if self.holds == self.rows:
            return f"all {rows}"
        return f"{self.holds:,} of {rows} ({percent(self.share)})"


class Rule(Measure[Counts], frozen=True):
    label: str
    features: tuple[str, ...]

    def reads(self) -> Collection[str]:
        return [self.label, *self.features]

    def evaluate(self, block: Block) -> tuple[Mask, Mask]:
        """Return the rows that the rule applies to, and those where it holds."""
        raise NotImplementedError

    def scan(self, block: Block) -> Counts:
        labelled = to_mask(block.column(self.label).is_valid())
        with np.errstate(all="ignore"):
            applies, holds = self.evaluate(block)
        inside, outside = applies & labelled, ~applies & labelled
        masks = inside, inside & holds, outside, outside & holds
        return Counts(*(int(np.count_nonzero(mask)) for mask in masks))


def index_in(block: Block, column: str, values: tuple[Any, ...]) -> Integers:
    """Each cell's index among the values, which may include null; -1 if it is not there."""
    cells = as_scalars(block.column(column))
    found: Integers = pc.index_in(cells, pa.array(values, cells.type)).fill_null(-1).to_numpy()
    return found
