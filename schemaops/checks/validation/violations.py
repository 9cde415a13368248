"""Count the invalid values of a column, or of the items and fields nested in it."""

from functools import reduce
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.validation.constraints.base import Constraint
from schemaops.data.readers.arrow_types import is_text
from schemaops.data.readers.block import Block
from schemaops.data.readers.cells import Cells, read_cells
from schemaops.data.readers.kernels import surely_finite
from schemaops.data.readers.nested import containers, inside
from schemaops.engine.measures import ColumnMeasure, tally
from schemaops.engine.stats.arrays import Integers, group_codes, to_mask
from schemaops.engine.stats.tally import Tally
from schemaops.findings import MAX_EXAMPLES
from schemaops.schema.column import Column

# The path to a nested value: a field's name, or None for a list's items.
Steps = tuple[str | None, ...]


class Violations(NamedTuple):
    """A column's violations, counted in rows: a row with three bad items counts once."""

    type_errors: Tally
    nulls: Tally
    infinities: Tally
    broken: tuple[Tally, ...]
    # The rows that break at least one constraint, which `tolerance` applies to.
    breaking: int
    rows: int
    # Rows whose number or boolean the file stores as text.
    as_text: Tally = Tally()
    # A struct's fields that the schema lacks, with the rows that fill them.
    undeclared_fields: dict[str, Tally] = {}
    # By file, the rows of blocks that lack the column. They are not among `nulls`.
    lacking: dict[str, Tally] = {}

    def merge(self, other: Self) -> Self:
        return type(self)(
            self.type_errors.merge(other.type_errors),
            self.nulls.merge(other.nulls),
            self.infinities.merge(other.infinities),
            tuple(map(Tally.merge, self.broken, other.broken)),
            self.breaking + other.breaking,
            self.rows + other.rows,
            self.as_text.merge(other.as_text),
            dict(
                islice(
                    _merged(self.undeclared_fields, other.undeclared_fields).items(), MAX_EXAMPLES
                )
            ),
            _merged(self.lacking, other.lacking),
        )


def _merged(left: dict[str, Tally], right: dict[str, Tally]) -> dict[str, Tally]:
    if not right:
        return left
    return left | {key: left.get(key, Tally()).merge(rows) for key, rows in right.items()}


class Level(NamedTuple):
    """The values at one nesting level of a column: its own cells, list items or struct fields."""

    block: Block
    column: Column
    stored: pa.Array
    cells: Cells
    # The row that each cell lies in; None for a column's own cells.
    rows: Integers | None
    name: str
    # Each step inwards, with the position one level up that each of its cells came from.
    path: tuple[tuple[str | None, Integers], ...] = ()

    @classmethod
    def of(cls, block: Block, name: str, steps: Steps, is_compared: bool = True) -> Self:
        column, stored = block.declared[name], block.stored(name)
        if column.children:
            stored = block.containers(name).values
        if not steps:
            return cls(block, column, stored, block.cells(name), None, name)
        rows, path = np.arange(block.rows), []
        for step in steps:
            stored, origins = inside(containers(stored, column)[0], step)
            column, rows = column.children[step], rows[origins]
            path.append((step, origins))
        if pa.types.is_floating(stored.type) and column.type == "number" and not is_compared:
            # Nothing compares these values, so skip the slow decimal rounding of float32.
            stored = stored.cast(pa.float64())
        return cls(block, column, stored, read_cells(stored, column), rows, name, tuple(path))

    def _item_name(self, cell: int, within: str) -> str | None:
        """Return the path of an item inside a list, such as `messages[3].role`, or else None."""
        is_in_list = bool(within)
        for step, origins in reversed(self.path):
            index, cell = cell - origins.searchsorted(origins[cell]), origins[cell]
            within = (f"[{index}]" if step is None else f".{step}") + within
            is_in_list |= step is None
        return self.name + within if is_in_list else None

    def tally_broken(self, constraint: Constraint, mask: pa.Array | None) -> Tally:
        if mask is None or not mask.true_count:
            return Tally()
        values, first = self.cells.values, pc.index(mask, True).as_py()
        first_item = self._item_name(first, constraint.item_at_fault(values.slice(first, 1)))
        return self.tally(mask, constraint.observed(values))._replace(first_item=first_item)

    def tally(self, mask: pa.Array | None, values: pa.Array | None = None) -> Tally:
        if self.rows is None or mask is None or not mask.true_count:
            return tally(self.block, mask, values)
        chosen = np.flatnonzero(to_mask(mask))
        places = self.rows[chosen] + self.block.first_position
        rows = Tally.of(np.unique(places), pack=self.block.lists_rows)
        rows = rows._replace(first_item=self._item_name(chosen[0], ""))
        if values is None or pa.types.is_nested(values.type):
            return rows
        values = values.take(chosen)
        plain = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
        # Privacy depends on how many rows share a value, so count it once per row.
        _, first = np.unique(group_codes(pa.table([places, plain], ["row", "value"])), True)
        first.sort()
        held = Tally.of(places[first], plain.take(first))
        return rows._replace(values=held.values, complete=held.complete, greatest=held.greatest)


class CountViolations(ColumnMeasure[Violations], frozen=True):
    constraints: tuple[Constraint, ...]
    steps: Steps = ()

    def scan(self, block: Block) -> Violations:
        level = Level.of(block, self.column, self.steps, bool(self.constraints))
        values, type_errors = level.cells
        wrong = nulls = infinities = as_text = Tally()
        missing = values.is_null() if values.null_count else None
        if type_errors is not None:
            wrong, missing = (
                level.tally(type_errors.is_valid(), type_errors),
                pc.and_(missing, type_errors.is_null()),
            )
        if level.column.max_null_share is not None or not level.column.nullable:
            nulls = level.tally(missing)
        if pa.types.is_floating(values.type) and not surely_finite(values):
            infinities = level.tally(pc.is_inf(values), values)
        if block.typed and level.column.type in ("integer", "number", "boolean"):
            as_text = level.tally(values.is_valid() if is_text(level.stored.type) else None)
        masks = [_breaks(constraint, values) for constraint in self.constraints]
        broken = tuple(map(level.tally_broken, self.constraints, masks))
        found = [mask for mask in masks if mask is not None]
        breaking = level.tally(reduce(pc.or_kleene, found)).rows if found else 0
        undeclared_fields = _undeclared_fields(level) if level.column.columns else {}
        violations = Violations(
            wrong, nulls, infinities, broken, breaking, block.rows, as_text, undeclared_fields
        )
        if nulls.rows and self.column not in block.raw:
            return violations._replace(nulls=Tally(), lacking={block.path: nulls})
        return violations


def _undeclared_fields(level: Level) -> dict[str, Tally]:
    structs = containers(level.stored, level.column)[0]
    return {
        name: level.tally(field.is_valid())
        for name, field in zip(structs.type.names, structs.flatten(), strict=True)
        if name not in level.column.children and field.null_count < len(field)
    }


def _breaks(constraint: Constraint, values: pa.Array) -> pa.Array | None:
    if values.null_count == len(values):
        return None
    if not pa.types.is_dictionary(values.type):
        return constraint.breaks(values)
    mask = constraint.breaks(values.dictionary)
    return mask.take(values.indices) if mask is not None and mask.true_count else None
