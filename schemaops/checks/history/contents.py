"""Summarise text and lists: their lengths, amounts such as `$1,200`, and garbled characters."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.data.readers.arrow_types import is_list
from schemaops.data.readers.block import Block
from schemaops.engine.measures import ColumnMeasure
from schemaops.engine.stats.amounts import amounts_in
from schemaops.engine.stats.garbled import is_garbled
from schemaops.engine.stats.summary import Summary
from schemaops.schema.dataset import Schema


class Contents(NamedTuple):
    lengths: Summary
    amounts: Summary
    garbled_rows: int

    @classmethod
    def of(cls, values: pa.Array) -> Self:
        amounts = pa.nulls(0, pa.float64()) if is_list(values.type) else amounts_in(values)
        return cls(Summary.of(_lengths(values)), Summary.of(amounts), int(is_garbled(values).sum()))

    def merge(self, other: Self) -> Self:
        lengths, amounts = self.lengths.merge(other.lengths), self.amounts.merge(other.amounts)
        return type(self)(lengths, amounts, self.garbled_rows + other.garbled_rows)


class SummariseContents(ColumnMeasure[Contents], frozen=True):
    def scan(self, block: Block) -> Contents:
        return Contents.of(block.cells(self.column).values)


def with_contents(schema: Schema, names: Sequence[str]) -> list[str]:
    return [name for name in names if schema.columns[name].type in ("string", "list")]


def _lengths(values: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        return _lengths(values.dictionary).take(values.indices)
    length = pc.list_value_length if is_list(values.type) else pc.utf8_length
    return length(values).cast(pa.int64())
