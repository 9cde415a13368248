"""Aggregates over a whole snapshot, such as `mean(fare)`, which are merged block by block."""

from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.engine.expressions.functions import real

TOTALS = ("count", "max", "mean", "min", "sum")


class Total(NamedTuple):
    function: str
    # The number of non-null cells aggregated.
    cells: int
    # Their sum, minimum or maximum.
    partial: Any

    @classmethod
    def of(cls, function: str, values: pa.Array) -> Self:
        cells, is_boolean = len(values) - values.null_count, pa.types.is_boolean(values.type)
        if function == "count":
            return cls(function, cells, values.true_count if is_boolean else cells)
        if function in ("min", "max"):
            return cls(function, cells, pc.call_function(function, [values]).as_py())
        if is_boolean or pa.types.is_integer(values.type):
            # Arrow's sum of integers would overflow in silence.
            wide = values.cast(pa.int64()).cast(pa.decimal128(38))
            return cls(function, cells, int(pc.sum(wide, min_count=0).as_py()))
        return cls(function, cells, float(pc.sum(real(values), min_count=0).as_py()))

    def merge(self, other: Self) -> Self:
        if not self.cells or not other.cells:
            return self if self.cells else other
        combine: Any = {"min": min, "max": max}.get(self.function, sum)
        merged = combine([self.partial, other.partial])
        return type(self)(self.function, self.cells + other.cells, merged)

    @property
    def value(self) -> Any:
        """The aggregate's result, which is None for the mean, minimum or maximum of no values."""
        if self.function == "mean":
            return self.partial / self.cells if self.cells else None
        is_huge = isinstance(self.partial, int) and not -(2**63) <= self.partial < 2**63
        return float(self.partial) if is_huge else self.partial


def total_type(function: str, values: pa.Array) -> pa.DataType:
    """Return an aggregate's result type. Raise an Arrow error if it cannot take these values."""
    Total.of(function, values[:0])
    return {"count": pa.int64(), "mean": pa.float64(), "sum": pa.float64()}.get(
        function, values.type
    )
