"""Generate and validate the values of one column: edge cases, ordinary values and nulls."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.validation.cells import constraints_of
from schemaops.core.errors import SchemaopsError
from schemaops.core.text import quote
from schemaops.data.readers.cells import ARROW_TYPES, read_cells
from schemaops.engine.stats.arrays import Integers, Mask, to_mask
from schemaops.findings import Keys
from schemaops.schema.column import ORDERED, Column
from schemaops.schema.load import SchemaFile
from schemaops.schema.order import ItemOrder
from schemaops.schema.values import typed_value
from schemaops.tools.synth.arrays import (
    Random,
    interleaved,
    random_choice,
    random_integers,
    to_array,
    to_lists,
)
from schemaops.tools.synth.orders import random_walks
from schemaops.tools.synth.patterns import parse_pattern
from schemaops.tools.synth.ranges import OrderedRange

# A function that draws a given number of candidate values, not necessarily valid.
Generator = Callable[[Random, int], pa.Array]
# The shares of nulls, edge cases and uniform draws in `varied`. The rest are ordinary.
_NULL_SHARE, _EDGE_SHARE, _UNIFORM_SHARE = 0.1, 0.3, 0.15
# Lengths, where the schema leaves them open.
_USUAL_LIST, _USUAL_TEXT = (2, 5), (5, 10)
_LONG_LIST, _LONG_TEXT, _MAX_LENGTH = 20, 300, 2_000
_PATTERN_LEEWAY, _ONE_HOT_LENGTH = 20, 4
_MAX_TRIES = 1_000
_MAX_WEIGHT = 1_000_000
# Text that a spreadsheet would run. Signed numbers and phone numbers are harmless.
FORMULA = r"^[=@\t\r]|^[+-].*[^0-9 ().-]"
_EDGE_TEXT = (
    "0", "007", "-1.5", "two words", "a,b", 'say "hi"', "chef's", "É中🙂", "a\nb", "NA",
)  # fmt: skip


class Domain:
    def __init__(
        self,
        file: SchemaFile,
        column: Column,
        keys: Keys,
        pool: list[Any] | None = None,
        avoid_formulas: bool = False,
    ) -> None:
        """Set up generation for a column. `pool` restricts it to given values, such as keys."""
        self._file, self.column, self.keys = file, column, keys
        self._avoids_formulas = avoid_formulas and column.type in ("string", "any")
        self._constraints = constraints_of(file, column, keys)
        self.value_range = OrderedRange(column) if column.type in ORDERED else None
        self.type: pa.DataType
        self.items: Domain | None = None
        self.fields: dict[str, Domain] = {}
        if column.type == "list":
            items = column.items or Column(type="integer" if column.one_hot else "any")
            self.items = Domain(file, items, (*keys, "items"))
            self.type = pa.list_(self.items.type)
        elif column.type == "struct":
            # Parquet cannot store a struct without fields.
            for name, field in (column.columns or {"value": Column(type="integer")}).items():
                self.fields[name] = Domain(file, field, (*keys, "columns", name))
            self.type = pa.struct({name: field.type for name, field in self.fields.items()})
        else:
            self.type = self.value_range.type if self.value_range else ARROW_TYPES[column.type]
        self._pattern = parse_pattern(column.pattern or "[a-z]*")
        # Empty text is a missing cell.
        self.min_length = max(
            column.min_length or 0, 0 if self.items else 1, self._pattern.min_length
        )
        # The larger its items, the shorter a list, or nesting would multiply the lengths.
        room = max(1, _MAX_LENGTH // self.items.weight) if self.items else _MAX_LENGTH
        self.max_length = min(self._pattern.max_length, max(self.min_length, room))
        if column.max_length is not None:
            self.max_length = min(self.max_length, column.max_length)
        if self.weight > _MAX_WEIGHT:
            message = f"One value of {quote(keys[1])} would hold over {_MAX_WEIGHT:,} numbers."
            raise file.error(f"{message} That is too large to draw.", *keys)
        self.pool: pa.Array | None = None
        if pool is None:
            is_open_boolean = column.type == "boolean" and column.enum is None
            pool = [False, True] if is_open_boolean else column.enum
        if pool is not None:
            self.pool = self.allowed(to_array(pool, self.type).drop_null())
            if not len(self.pool):
                raise self._unsatisfiable_error()

    @property
    def is_nested(self) -> bool:
        """Whether this is a list's item or a struct's field, rather than a whole column."""
        return len(self.keys) > 2

    @cached_property
    def weight(self) -> int:
        """The approximate memory size of one value, in units of one number."""
        if self.items:
            return max(self.min_length, min(self.max_length, _USUAL_LIST[1]), 1) * self.items.weight
        return sum(field.weight for field in self.fields.values()) or 1 + self.min_length // 8

    @property
    def _null_share(self) -> float:
        limit = self.column.max_null_share
        if limit is None:
            return _NULL_SHARE if self.column.nullable else 0
        # Only whole columns have their nulls counted as rows are kept.
        return 0 if self.is_nested else min(_NULL_SHARE, limit / 2)

    @cached_property
    def edges(self) -> pa.Array:
        """Edge cases: the values that are likeliest to break code."""
        filled = self.pool
        if filled is None:
            filled = self.allowed(to_array(self._edges(), self.type).drop_null())
        return pa.concat_arrays([filled, pa.nulls(1 if self._null_share else 0, self.type)])

    def _edges(self) -> list[Any]:
        if self.value_range:
            return self.value_range.edges()
        random = Random(0)
        plain = self.ordinary(random, 1)[0].as_py()
        if self.column.one_hot:
            return [plain]
        if self.fields:
            fields = self.fields.items()
            return [plain | {name: edge} for name, f in fields for edge in f.edges.to_pylist()]
        min_length, max_length = self.min_length, self.max_length
        if self.column.max_length is None:
            max_length = min(max_length, min_length + (_LONG_LIST if self.items else _LONG_TEXT))
        lengths = np.array([min_length, min(max_length, min_length + 1), max_length])
        found: list[Any] = self.of_lengths(random, lengths).to_pylist()
        if self.items:
            return found + [[edge, *found[0][1:]] for edge in self.items.edges.to_pylist()]
        return [*found, *_EDGE_TEXT]

    def of_lengths(self, random: Random, lengths: Integers) -> pa.Array:
        if not self.items:
            return self._pattern.draw(random, lengths).cast(self.type)
        if self.column.order:
            return self._in_order(random, self.items, self.column.order, lengths)
        if not self.column.one_hot:
            return to_lists(self.items.ordinary(random, int(lengths.sum())), lengths)
        # Every row has the same length, as an encoding does.
        length = max(self.min_length, min(self.max_length, _ONE_HOT_LENGTH), 1)
        is_hot = random_integers(random, len(lengths), 0, length - 1)[:, None] == np.arange(length)
        return to_lists(self.items.flags(is_hot.ravel()), np.full(len(lengths), length))

    def _in_order(
        self, random: Random, items: "Domain", order: ItemOrder, lengths: Integers
    ) -> pa.Array:
        pool = (items if order.by is None else items.fields[order.by]).pool
        values = order.named if pool is None else pool.to_pylist()
        possible = range(self.min_length, self.max_length + 1)
        walked, lengths = random_walks(random, order, values or ["a"], lengths, possible)
        if order.by is None:
            return to_lists(walked, lengths)
        drawn = dict(zip(items.fields, items.ordinary(random, len(walked)).flatten(), strict=True))
        fields = drawn | {order.by: walked}
        return to_lists(pa.StructArray.from_arrays([*fields.values()], [*fields]), lengths)

    def flags(self, is_set: Mask) -> pa.Array:
        """Convert a boolean mask to 1s and 0s of the column's type."""
        zero_and_one = [typed_value(flag, self.column.type) for flag in (0, 1)]
        return pa.array(zero_and_one, self.type).take(is_set.astype(np.int64))

    def ordinary(self, random: Random, count: int) -> pa.Array:
        """Draw typical values that any code should handle."""
        if self.pool is not None:
            return random_choice(random, count, self.pool)
        if self.value_range:
            return self.value_range.between(random, count, *self.value_range.usual())
        if self.fields:
            fields = [field.ordinary(random, count) for field in self.fields.values()]
            return pa.StructArray.from_arrays(fields, list(self.fields))
        low, high = _USUAL_LIST if self.items else _USUAL_TEXT
        if self.column.pattern:
            low, high = self.min_length, self.min_length + _PATTERN_LEEWAY
        low = min(self.max_length, max(self.min_length, low))
        high = max(low, min(self.max_length, high))
        return self.of_lengths(random, random_integers(random, count, low, high))

    def uniform(self, random: Random, count: int, room: int = 0) -> pa.Array:
        """Draw uniformly from the column's range, widened to `room` values if bounds allow."""
        value_range = self.value_range
        if self.pool is not None or not value_range:
            return self.ordinary(random, count)
        high = min(value_range.maximum, max(value_range.high, value_range.low + room))
        return value_range.between(
            random, count, max(value_range.minimum, min(value_range.low, high - room)), high
        )

    def varied(self, random: Random, count: int) -> pa.Array:
        """Draw a mix of nulls, edge cases, uniform values and ordinary ones."""
        edges = self.edges.drop_null()
        shares = [self._null_share, _EDGE_SHARE if len(edges) else 0, _UNIFORM_SHARE]
        makers: list[Callable[[Integers], pa.Array]] = [
            lambda rows: pa.nulls(len(rows), self.type),
            lambda rows: random_choice(random, len(rows), edges),
            lambda rows: self.uniform(random, len(rows)),
            lambda rows: self.ordinary(random, len(rows)),
        ]
        return interleaved(np.digitize(random.random_sample(count), np.cumsum(shares)), makers)

    def draw(self, random: Random, count: int, make: Generator) -> pa.Array:
        """Rejection sampling: call `make` until it has given `count` valid values."""
        parts = [pa.nulls(0, self.type)]
        found = tried = 0
        while found < count:
            if not found and tried > _MAX_TRIES:
                raise self._unsatisfiable_error()
            # As many as should be enough, going by the share that was allowed so far.
            size = min((count - found) * (tried + 1) // (found + 1), count + _MAX_TRIES)
            parts.append(self.allowed(make(random, size)))
            found, tried = found + len(parts[-1]), tried + size
        return pa.concat_arrays(parts)[:count]

    def allowed(self, values: pa.Array) -> pa.Array:
        verdicts = self.allows(values)
        return values if verdicts.all() else values.filter(verdicts)

    def allows(self, values: pa.Array) -> Mask:
        """Return a mask of the valid values, by the same parsers and constraints as `check`."""
        is_null = to_mask(values.is_null())
        if is_null.all():
            return is_null & self.column.allows_null
        good = self._fits_type(values)
        if self.column.references and self.pool is not None:
            good = good & to_mask(pc.is_in(values, self.pool))
        for constraint in self._constraints:
            if (broken := constraint.breaks(values)) is not None:
                good = good & ~to_mask(broken)
        return np.where(is_null, self.column.allows_null, good)

    def _fits_type(self, values: pa.Array) -> Mask:
        if self.items:
            holders = np.arange(len(values)).repeat(values.value_lengths().fill_null(0))
            return ~np.isin(np.arange(len(values)), holders[~self.items.allows(values.flatten())])
        if self.fields:
            fields = zip(self.fields.values(), values.flatten(), strict=True)
            all_fit: Mask = np.logical_and.reduce([field.allows(cells) for field, cells in fields])
            return all_fit
        fits = read_cells(values, self.column).values.is_valid()
        if self.column.type == "number":
            fits = pc.and_(fits, pc.is_finite(values))
        elif pa.types.is_string(self.type) and self.column.enum is None:
            # Spaces around a cell would not survive CSV.
            fits = pc.and_(fits, pc.equal(values, pc.utf8_trim_whitespace(values)))
        if self._avoids_formulas:
            fits = pc.and_(fits, pc.invert(pc.match_substring_regex(values, FORMULA)))
        return to_mask(fits)

    def _unsatisfiable_error(self) -> SchemaopsError:
        requirements = [constraint.expectation() for constraint in self._constraints]
        if self.column.references:
            requirements.append(f"occur in {quote(self.column.references)}")
        if self.column.missing_values:
            requirements.append("not be among its `missing_values`")
        if self._avoids_formulas:
            requirements.append("not be a formula to a spreadsheet, which only CSV and TSV demand")
        wanted = " and ".join(requirements) or f"be a {self.column.type}"
        message = f"Found no value for {quote(self.keys[1])} that would {wanted}."
        return self._file.error(message, *self.keys)
