"""The `min_length` and `max_length` constraints on strings, bytes and lists."""

from collections.abc import Iterator
from typing import ClassVar, Self

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.validation.constraints.base import Breach, Change, Constraint, bound_changes
from schemaops.checks.validation.constraints.range import Range
from schemaops.core.text import LONGEST_QUOTE, counted, quote
from schemaops.engine.stats.tally import Tally
from schemaops.findings import Edit
from schemaops.schema.column import Column

_UNITS = {"string": "character", "binary": "byte", "list": "item"}
_KERNELS = {"character": "utf8_length", "byte": "binary_length", "item": "list_value_length"}


class Length(Constraint, frozen=True):
    rule: ClassVar[str] = "wrong-length"
    keys: ClassVar[tuple[str, ...]] = ("min_length", "max_length")
    shortest: int | None
    longest: int | None
    unit: str

    @classmethod
    def of(cls, column: Column) -> Self | None:
        bounds = column.min_length, column.max_length
        return None if bounds == (None, None) else cls(*bounds, _UNITS[column.type])

    def breaks(self, values: pa.Array) -> pa.Array | None:
        lengths = pc.call_function(_KERNELS[self.unit], [values])
        return Range(self.shortest, self.longest).breaks(lengths)

    def expectation(self) -> str:
        if self.longest is None:
            return f"have at least {counted(self.shortest or 0, self.unit)}"
        start = "at most " if self.shortest is None else f"{self.shortest:,} to "
        exact = self.shortest == self.longest
        return f"have {'' if exact else start}{counted(self.longest, self.unit)}"

    def observed(self, values: pa.Array) -> pa.Array:
        return pc.list_value_length(values) if self.unit == "item" else values

    def found(self, tally: Tally) -> str | None:
        lengths = _lengths(tally)
        if not lengths or (self.unit == "character" and min(lengths) <= LONGEST_QUOTE):
            return None
        start = f"{min(lengths):,} to " if min(lengths) < max(lengths) else ""
        return start + counted(max(lengths), self.unit)

    def broken_key(self, tally: Tally) -> str:
        too_short = any(length < (self.shortest or 0) for length in _lengths(tally))
        return "min_length" if too_short or self.longest is None else "max_length"

    def repair(self, breach: Breach) -> Iterator[Edit]:
        lengths = _lengths(breach.tally)
        needed = {}
        if lengths and self.shortest is not None and min(lengths) < self.shortest:
            needed["min_length"] = min(lengths)
        if lengths and self.longest is not None and max(lengths) > self.longest:
            needed["max_length"] = max(lengths)
        for key, length in needed.items():
            summary = f"Move `{key}` of {quote(breach.name)} to {length}"
            risk = "the values may have been cut off or run together"
            yield Edit("set", (*breach.keys, key), length, summary, risk)

    @classmethod
    def changes(cls, old: Column, new: Column) -> Iterator[Change]:
        return bound_changes(old, new, *cls.keys)


def _lengths(tally: Tally) -> list[int]:
    return [value if isinstance(value, int) else len(value) for value in tally.values]
