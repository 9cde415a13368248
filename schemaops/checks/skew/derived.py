"""Detect shifts in derived features: digits, words, and the contents of lists and structs.

Each is derived from the sampled rows, and goes to the same test as a column.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.skew.clock import time_of_day_shifts
from schemaops.checks.skew.column_kinds import ColumnKind, kind_of
from schemaops.checks.skew.columns import column_shifts
from schemaops.checks.skew.quantities import quantity_shifts
from schemaops.checks.skew.rows import Variable, flag_shifts, is_number
from schemaops.checks.skew.shifts import MIN_ROWS, Detector, ShareTest, Shift, Sides
from schemaops.checks.skew.text import item_detector, text_detectors
from schemaops.checks.skew.vectors import vector_detectors
from schemaops.data.readers.arrow_types import is_list
from schemaops.data.readers.kernels import from_numpy
from schemaops.engine.stats.arrays import Mask, to_floats, to_mask
from schemaops.engine.stats.vectors import numbers_in
from schemaops.schema.column import Column

# The rows of each snapshot whose words or list items are compared.
_MAX_ROWS = 4000
_MAX_FIELDS = 50
# Powers of ten, down from the column's spread. Finer steps make no difference to a model.
_ROUNDING_STEPS = 4
_MIN_ROUNDED = 0.1
# The relative error from storing a number as float32.
_RELATIVE_ERROR = 4e-7


def derived_detectors(
    name: str, column: Column, kind: ColumnKind, variable: Variable, sides: Sides
) -> list[Detector]:
    values = variable.values
    if kind == "number":
        return [partial(_rounding_shifts, name, variable)] if variable.distinct > 2 else []
    if kind == "advancing" and pa.types.is_timestamp(values.type):
        return [partial(time_of_day_shifts, name, values)]
    is_text = kind == "open" and pa.types.is_string(values.type)
    if not is_text and not (pa.types.is_nested(values.type) and column.role not in ("id", "group")):
        return []
    # The sample is in a random order, so its first rows are a sample too.
    rows = np.concatenate([np.flatnonzero(side & variable.filled)[:_MAX_ROWS] for side in sides])
    chosen = np.zeros(len(values), np.bool_)
    chosen[rows] = True
    if len(rows) + values.null_count < len(values):
        values = values.take(pa.array(np.arange(len(values)), mask=~chosen))
    if is_text:
        return text_detectors(name, values, sides)
    return list(_inside(name, column, values, sides, ""))


def _inside(
    name: str, column: Column | None, values: pa.Array, sides: Sides, path: str
) -> Iterator[Detector]:
    """Yield the shift detectors for the nested values at `path` within the column `name`."""
    found: list[Detector] = []
    if pa.types.is_struct(values.type):
        for field, cells in list(zip(values.type.names, values.flatten(), strict=True))[
            :_MAX_FIELDS
        ]:
            yield from _field(name, column, field, cells, sides, path)
    elif is_list(values.type):
        lengths, items = pc.list_value_length(values), values.flatten()
        template = "the {} length went from {} to {} items"
        found.append(partial(quantity_shifts, name, "length", template, Variable(lengths)))
        yield from _items(name, column and column.items, lengths, items, sides, path)
    elif is_number(values.type) or values.type in (pa.string(), pa.bool_()):
        variable = Variable(values)
        declared = column or Column(type="number" if variable.is_numeric else "string")
        kind = kind_of(declared, variable.contrast(sides))
        found.append(partial(sampled_column_shifts, name, variable, kind))
        found += derived_detectors(name, declared, kind, variable, sides)
    yield from (partial(_at_path, path, detector) for detector in found)


def _field(
    name: str, parent: Column | None, field: str, cells: pa.Array, sides: Sides, path: str
) -> Iterator[Detector]:
    declared = (parent.columns or {}).get(field) if parent else None
    if not (declared and declared.deprecated):
        # A key that the schema does not declare may itself be a value from the data.
        yield from _inside(name, declared, cells, sides, f"{path}.{field if declared else '*'}")


def _items(
    name: str, column: Column | None, lengths: pa.Array, items: pa.Array, sides: Sides, path: str
) -> Iterator[Detector]:
    """Yield the shift detectors for a list's items. Rows are counted, as items are correlated."""
    known: Mask = to_mask(lengths.is_valid())
    offsets = from_numpy(np.append(0, lengths.fill_null(0).to_numpy().cumsum()))

    def as_lists(cells: pa.Array) -> pa.Array:
        return pa.LargeListArray.from_arrays(offsets, cells, mask=pa.array(~known))

    found: list[Detector] = []
    if pa.types.is_struct(items.type):
        fields = (column.columns if column else None) or {}
        for field, cells in list(zip(items.type.names, items.flatten(), strict=True))[:_MAX_FIELDS]:
            step = f"{path}[].{field if field in fields else '*'}"
            yield from _items(name, fields.get(field), lengths, cells, sides, step)
    elif is_list(items.type):
        inner = np.append(0, pc.list_value_length(items).fill_null(0).to_numpy().cumsum())
        totals = pa.array(np.diff(inner[offsets.to_numpy()]), mask=~known)
        yield from _items(name, column and column.items, totals, items.flatten(), sides, path)
    elif (numbers := numbers_in(items)).null_count < len(items) / 2:
        found += vector_detectors(name, as_lists(numbers), sides)
    elif pa.types.is_string(items.type):
        found.append(item_detector(name, as_lists(items)))
        texts = pc.binary_join(as_lists(items.fill_null("")), " ")
        found += text_detectors(name, texts, sides)
    yield from (partial(_at_path, path, detector) for detector in found)


def _at_path(path: str, detector: Detector, sides: Sides, test: ShareTest) -> Iterator[Shift]:
    for shift in detector(sides, test):
        shift.path = path
        yield shift


def sampled_column_shifts(
    name: str, variable: Variable, kind: ColumnKind, sides: Sides, test: ShareTest
) -> list[Shift]:
    if pa.types.is_nested(variable.values.type):
        flags = ~variable.filled[None]
        return [s for _, s in flag_shifts(name, "null", flags, sides[0] | sides[1], sides, test)]
    return column_shifts(name, variable.contrast(sides), kind, test, variable)


def _rounding_shifts(
    name: str, variable: Variable, sides: Sides, test: ShareTest
) -> Iterator[Shift]:
    """Detect rounding: a rise in the share of numbers that are multiples of a power of ten."""
    floats = to_floats(variable.values)
    known = np.isfinite(floats) & (floats != 0)
    baseline = np.sort(floats[known & sides[0]])
    if len(baseline) < MIN_ROWS:
        return
    tenth = len(baseline) // 10
    spread = float(baseline[-1 - tenth] - baseline[tenth])
    # Outside this range of spreads, floating-point error hides rounding.
    if not 1e-9 < spread < 1e15:
        return
    steps = 10.0 ** (math.floor(math.log10(spread)) - np.arange(_ROUNDING_STEPS))[:, None]
    error = np.abs(floats - np.rint(floats / steps) * steps)
    flags = error <= np.minimum(_RELATIVE_ERROR * np.abs(floats), steps / 100)
    for at, shift in flag_shifts(name, "rounding", flags, known, sides, test, rises=True):
        shift.value = float(steps[at, 0])
        if shift.size >= _MIN_ROUNDED:
            yield shift
