"""Aggregations that are computed block by block and merged, locally or on Spark."""

import operator
from collections.abc import Collection
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from schemaops.data.readers.block import PART_SHIFT, Block
from schemaops.data.readers.kernels import from_numpy
from schemaops.engine.stats.arrays import Integers
from schemaops.engine.stats.summary import Summary
from schemaops.engine.stats.tally import Tally

State = TypeVar("State")


class Measure(Struct, Generic[State], frozen=True, dict=True):
    """A mergeable computation over a table's blocks. Equal ones run once, and all are picklable.

    `scan` runs in threads, on blocks that may have no rows. `merge` is associative, gets the
    earlier rows on the left, and may reuse the left state. States are cached, so only the fields
    and the rows may decide them.
    """

    def reads(self) -> Collection[str] | None:
        """The columns that `scan` looks at; None for all that the file has."""
        raise NotImplementedError

    def parts(self) -> Collection[int] | None:
        """The numbers of the parts to scan; None for all."""
        return None

    def scan(self, block: Block) -> State:
        raise NotImplementedError

    def merge(self, left: State, right: State) -> State:
        merged: State = left.merge(right)  # type: ignore[attr-defined]
        return merged

    def cache_key(self, scan_key: object) -> object:
        """What identifies the state. `scan_key` stands for what decides where blocks end."""
        return self, scan_key

    def to_cache(self, state: State) -> Any:
        return state

    def from_cache(self, stored: Any, parts: int) -> State | None:
        """Return the state of the first `parts` parts, or None if `stored` does not give it."""
        state: State = stored
        return state


class ColumnMeasure(Measure[State], frozen=True):
    column: str

    def reads(self) -> Collection[str]:
        return [self.column]


class ColumnSum(ColumnMeasure[State], frozen=True):
    """A measure whose states, such as counts, merge by addition."""

    def merge(self, left: State, right: State) -> State:
        total: State = operator.add(left, right)
        return total


class Summarise(ColumnMeasure[Summary], frozen=True):
    def scan(self, block: Block) -> Summary:
        return Summary.of(block.cells(self.column).values)


def tally(block: Block, mask: pa.Array | None, values: pa.Array | None = None) -> Tally:
    """Tally the rows where the mask is true."""
    if mask is None or not mask.true_count:
        return Tally()
    rows = pc.indices_nonzero(mask)
    positions = rows.to_numpy().astype(np.int64) + block.first_position
    return Tally.of(positions, None if values is None else values.take(rows), block.lists_rows)


class Rows(NamedTuple):
    table: pa.Table
    positions: Integers


class Fetch(Measure[list[pa.Table]], frozen=True):
    """Reads `columns` of chosen rows. `positions` holds sorted row numbers as int64 bytes."""

    positions: bytes
    columns: tuple[str, ...]

    @cached_property
    def _positions(self) -> Integers:
        return np.frombuffer(self.positions, np.int64)

    def reads(self) -> Collection[str]:
        return self.columns

    def parts(self) -> Collection[int]:
        # With no positions, the first part still tells the columns' types.
        return np.flatnonzero(np.bincount(self._positions >> PART_SHIFT)).tolist() or [0]

    def within(self, start: int, stop: int) -> Integers:
        first, last = self._positions.searchsorted([start, stop])
        return self._positions[first:last]

    def cells(self, block: Block, name: str) -> pa.Array:
        return block.cells(name).values

    def scan(self, block: Block) -> list[pa.Table]:
        start, read = block.first_position, block.selection
        if read is None:
            rows = self.within(start, start + block.rows) - start
        else:
            rows = read.searchsorted(self.within(start, start + read[-1] + 1) - start)
        taken = (self.cells(block, name).take(from_numpy(rows)) for name in self.columns)
        plain = [a.dictionary_decode() if pa.types.is_dictionary(a.type) else a for a in taken]
        return [pa.table(plain, names=self.columns)]

    def merge(self, left: list[pa.Table], right: list[pa.Table]) -> list[pa.Table]:
        # The first piece tells the columns' types. Other empty ones would grow with the rows.
        left += filter(len, right)
        return left

    def cache_key(self, scan_key: object) -> object:
        # The entry still serves when added files bring more rows to fetch.
        return type(self), self.columns, self.positions[:8], len(self._positions).bit_length()

    def to_cache(self, state: list[pa.Table]) -> Rows | None:
        # Where types differ between blocks, the result's depend on which rows are asked for.
        is_uniform = all(piece.schema == state[0].schema for piece in state)
        if type(self) not in (Fetch, FetchSample) or not is_uniform:
            return None
        table = pa.concat_tables(state).combine_chunks()
        return Rows(table, self._positions[: len(table)])

    def from_cache(self, stored: Rows, parts: int) -> list[pa.Table] | None:
        wanted = self.within(0, parts << PART_SHIFT)
        rows = stored.positions.searchsorted(wanted)
        if not len(wanted) or rows[-1] == len(stored.positions):
            return None
        is_covered = np.array_equal(stored.positions[rows], wanted)
        return [stored.table.take(from_numpy(rows))] if is_covered else None


class FetchSample(Fetch, frozen=True):
    def cache_key(self, scan_key: object) -> object:
        # Added files displace some of a sample's rows, and the entry holds all the others.
        return type(self), self.columns, len(self._positions).bit_length()
