"""What the sample suggests about a label, counted over all rows that have one."""

from collections.abc import Collection
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.leakage.values import as_numbers, as_scalars
from schemaops.data.readers.block import Block
from schemaops.data.readers.kernels import from_numpy
from schemaops.engine.measures import Measure
from schemaops.engine.stats.arrays import Floats, Integers, Mask, to_mask


class Counts(NamedTuple):
    """The rows that a claim is about and the others, each with those where it holds."""

    rows: int
    holds: int
    other_rows: int
    other_holds: int

    def merge(self, other: Self) -> Self:
        return type(self)(*(ours + theirs for ours, theirs in zip(self, other, strict=True)))

    @property
    def share(self) -> float:
        return self.holds / max(self.rows, 1)

    @property
    def other_share(self) -> float:
        return self.other_holds / max(self.other_rows, 1)


class Claim(Measure[Counts], frozen=True):
    label: str
    columns: tuple[str, ...]

    def reads(self) -> Collection[str]:
        return [self.label, *self.columns]

    def judge(self, block: Block) -> tuple[Mask, Mask]:
        """Return the rows that the claim is about, and those where it holds."""
        raise NotImplementedError

    def scan(self, block: Block) -> Counts:
        labelled = to_mask(block.column(self.label).is_valid())
        with np.errstate(all="ignore"):
            about, holds = self.judge(block)
        ours, others = about & labelled, ~about & labelled
        masks = ours, ours & holds, others, others & holds
        return Counts(*(int(mask.sum()) for mask in masks))


def _index(block: Block, column: str, values: tuple[Any, ...]) -> Integers:
    """Each cell's place among the values, which may include null; -1 if it is not there."""
    cells = as_scalars(block.column(column))
    found: Integers = pc.index_in(cells, pa.array(values, cells.type)).fill_null(-1).to_numpy()
    return found


class Recodes(Claim, frozen=True):
    """Each of `values` goes with the label at the same place in `outcomes`."""

    values: tuple[Any, ...]
    outcomes: tuple[Any, ...]

    def judge(self, block: Block) -> tuple[Mask, Mask]:
        place = _index(block, self.columns[0], self.values)
        cells = as_scalars(block.column(self.label))
        expected = pa.array(self.outcomes, cells.type).take(from_numpy(np.maximum(place, 0)))
        return place >= 0, to_mask(pc.equal(cells, expected))


class Bands(Claim, frozen=True):
    """`cuts` divide the column `quantity` into bands, each with one value of `banded`."""

    quantity: str
    banded: str
    # The greatest number of a band, and the least of the next: between them, either is right.
    cuts: tuple[tuple[float, float], ...]
    values: tuple[Any, ...]

    def judge(self, block: Block) -> tuple[Mask, Mask]:
        numbers = as_numbers(block.column(self.quantity))
        band = _index(block, self.banded, self.values)
        tops, bottoms = np.array(self.cuts).T
        lowest, highest = bottoms.searchsorted(numbers, "right"), tops.searchsorted(numbers, "left")
        about = ~np.isnan(numbers) & to_mask(block.column(self.banded).is_valid())
        return about, (lowest <= band) & (band <= highest)


class Follows(Claim, frozen=True):
    """The label, times `sign`, lies on a rising curve through the points `xs` and `ys`."""

    xs: tuple[float, ...]
    ys: tuple[float, ...]
    sign: int

    def judge(self, block: Block) -> tuple[Mask, Mask]:
        x = as_numbers(block.column(self.columns[0]))
        y = as_numbers(block.column(self.label)) * self.sign
        xs, ys = np.array(self.xs), np.array([-np.inf, *self.ys, np.inf])
        low, high = ys[xs.searchsorted(x, "left")], ys[xs.searchsorted(x, "right") + 1]
        return ~np.isnan(x), (low <= y) & (y <= high)


def terms_of(numbers: Floats, logarithms: bool) -> Floats:
    """In a sum a missing part counts as nothing. In a product it has no stand-in."""
    if logarithms:
        return np.log(np.where(numbers > 0, numbers, np.nan))
    return np.where(np.isnan(numbers), 0, numbers)


class Computes(Claim, frozen=True):
    """The label is a weighted sum of the columns, or its logarithm of theirs."""

    weights: tuple[float, ...]
    constant: float
    tolerance: float
    logarithms: bool

    def judge(self, block: Block) -> tuple[Mask, Mask]:
        label, *parts = (
            terms_of(as_numbers(block.column(name)), self.logarithms) for name in self.reads()
        )
        gap = label - self.constant - sum(w * p for w, p in zip(self.weights, parts, strict=True))
        return ~np.isnan(gap), np.abs(gap) <= self.tolerance


class Exceeds(Claim, frozen=True):
    """Where the label is `outcome`, the first column is greater than the second."""

    outcome: Any

    def judge(self, block: Block) -> tuple[Mask, Mask]:
        first, second = (as_numbers(block.column(name)) for name in self.columns)
        return _index(block, self.label, (self.outcome,)) == 0, first > second


class Marks(Claim, frozen=True):
    """Where the label is `outcome`, some column holds other than one of its `blanks`."""

    outcome: Any
    blanks: tuple[tuple[Any, ...], ...]

    def judge(self, block: Block) -> tuple[Mask, Mask]:
        columns = zip(self.columns, self.blanks, strict=True)
        marked = [_index(block, column, blanks) < 0 for column, blanks in columns]
        return _index(block, self.label, (self.outcome,)) == 0, np.logical_or.reduce(marked)
