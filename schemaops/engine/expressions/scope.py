"""What the names in an assertion stand for: columns, and the variables of comprehensions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, Self

import pyarrow as pa

from schemaops.data.readers.block import Block
from schemaops.data.readers.cells import read_cells
from schemaops.engine.stats.arrays import Integers
from schemaops.schema.column import Column

# A comprehension repeats a row's other values for each item, and nested ones multiply that.
MAX_REPEATED_BYTES = 2**27


class TooLargeError(Exception):
    """Raised when a batch of rows needs too much memory to be evaluated at once."""


class Scope(NamedTuple):
    """What an expression is evaluated over: a block's rows, or their items in a comprehension."""

    block: Block
    # The row that each item lies in; None for all the rows themselves.
    rows: Integers | None = None
    variables: dict[str, pa.Array] = {}

    @property
    def size(self) -> int:
        return self.block.rows if self.rows is None else len(self.rows)

    def column(self, name: str) -> pa.Array:
        column = self.block.declared[name]
        if column.children:
            stored = self.block.containers(name).values
            values = read_cells(stored, column.with_strings(_keeping_empty)).values
        else:
            values = self.block.column(name)
        return values if self.rows is None else _taken(values, self.rows)

    def select(self, indices: Integers, variables: Mapping[str, pa.Array] = {}) -> Self:
        """Narrow the scope to `indices`, adding variables that have a value for each."""
        if indices.nbytes > MAX_REPEATED_BYTES:
            raise TooLargeError
        outer = {name: _taken(values, indices) for name, values in self.variables.items()}
        rows = indices if self.rows is None else self.rows[indices]
        return type(self)(self.block, rows, {**outer, **variables})


def _taken(values: pa.Array, indices: Integers) -> pa.Array:
    if (
        len(indices) > len(values)
        and values.nbytes / len(values) * len(indices) > MAX_REPEATED_BYTES
    ):
        raise TooLargeError
    return values.take(indices)


def _keeping_empty(column: Column) -> Column:
    """Keep empty nested strings distinct from null, so that `len(m.content) > 0` can fail."""
    return replace(column, missing_values=column.missing_values or [])
