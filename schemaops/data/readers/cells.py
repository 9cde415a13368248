"""Convert a column to its declared type, and find type errors, the same way in every format."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.core.text import significant
from schemaops.data.readers.arrow_types import (
    NOT_A_STRING,
    UNTYPED,
    as_text,
    placeholders,
    plain,
    without_markers,
)
from schemaops.data.readers.kernels import cast_all, null_unless, null_where, surely_finite, trimmed
from schemaops.data.readers.nested import containers, list_lengths
from schemaops.data.readers.numbers import DECIMAL, DecimalMark, float32_as_written, parse_numbers
from schemaops.data.readers.times import DAY, TIMESTAMP, as_time, parse_times
from schemaops.schema.column import NUMERIC, Column
from schemaops.schema.values import FALSE_WORDS, TRUE_WORDS

ARROW_TYPES = {
    # Or `WIDE_INTEGER`, in a block that needs it.
    "integer": pa.int64(),
    "number": pa.float64(),
    "decimal": DECIMAL,
    "string": pa.string(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    # In UTC. A timestamp without an offset is taken as UTC.
    "timestamp": TIMESTAMP,
    "binary": pa.binary(),
    "any": pa.string(),
}
# The definition used for a column that is not in the schema.
UNDECLARED = Column(type="any")
# Far beyond the year 9999, yet within int64 as microseconds.
_MAX_DAYS = 10**7


class Cells(NamedTuple):
    # Null where a cell is missing or does not fit. Strings may be dictionary-encoded.
    values: pa.Array
    # The text of each cell that does not fit the type, null elsewhere; None if all fit.
    type_errors: pa.Array | None = None


def read_cells(raw: pa.Array, column: Column, mark: DecimalMark = DecimalMark.UNKNOWN) -> Cells:
    raw, target = plain(raw), ARROW_TYPES.get(column.type)
    if target is None:
        return _read_nested(raw, column)
    if raw.null_count == len(raw):
        return Cells(pa.nulls(len(raw), target))
    if column.strict and (cells := _read_strictly(raw, column)):
        return cells
    if pa.types.is_dictionary(raw.type):
        words = raw.dictionary
        if target == pa.string() and without_markers(words, column).null_count == 0:
            return Cells(raw)
        raw = raw.dictionary_decode()
    if pa.types.is_floating(raw.type):
        raw = _without_nan(_widened(raw, column))
    if raw.type != pa.string() and (values := _converted(raw, column)) is not None:
        return _without_stored_markers(_with_type_errors(values, raw), column)
    if pa.types.is_nested(raw.type) and column.type != "any":
        return Cells(pa.nulls(len(raw), target), placeholders(raw))
    if column.type == "string" and raw.type == pa.binary():
        return _strings_from_bytes(raw, column)
    if target in (pa.string(), pa.binary()):
        return Cells(without_markers(as_text(raw), column).cast(target))
    return _parse_text(as_text(raw), column, mark)


def _read_strictly(raw: pa.Array, column: Column) -> Cells | None:
    """Read a `strict` string column: numbers and booleans are type errors. None if it has none."""
    if raw.type == UNTYPED:
        text = as_text(raw)
        is_other = pc.starts_with(text, NOT_A_STRING)
        type_errors = pc.utf8_slice_codeunits(null_unless(text, is_other), 1)
        values = without_markers(null_where(text, is_other.fill_null(False)), column)
        return Cells(values, type_errors if is_other.true_count else None)
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    if any(test(raw.type) for test in tests):
        return Cells(pa.nulls(len(raw), pa.string()), as_text(raw))
    return None


def _read_nested(raw: pa.Array, column: Column) -> Cells:
    """Read a list or struct column, with an Arrow type that depends only on the schema."""
    values, type_errors = containers(raw, column)
    missing = values.is_null() if values.null_count else None
    if column.type == "list":
        offsets = pa.array(np.append(0, list_lengths(values).cumsum()), pa.int32())
        items = _contents(values.flatten(), column.items)
        return Cells(pa.ListArray.from_arrays(offsets, items, mask=missing), type_errors)
    if not column.columns:
        # With no fields declared, only its JSON text has the same type in every block.
        text = as_text(values)
        return Cells(pa.StructArray.from_arrays([text], ["json"], mask=missing), type_errors)
    stored = dict(zip(values.type.names, values.flatten(), strict=True))
    fields = [
        _contents(stored.get(name, pa.nulls(len(values))), field)
        for name, field in column.columns.items()
    ]
    return Cells(
        pa.StructArray.from_arrays(fields, list(column.columns), mask=missing), type_errors
    )


def _contents(raw: pa.Array, column: Column | None) -> pa.Array:
    # Vectors are long, and nothing compares these items with a stated value.
    if pa.types.is_floating(raw.type) and (column is None or column.type == "number"):
        return raw.cast(pa.float64())
    values = read_cells(raw, column or UNDECLARED).values
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def _parse_text(text: pa.Array, column: Column, mark: DecimalMark) -> Cells:
    text = without_markers(trimmed(text), column)
    values, type_errors = _with_type_errors(_parsed(text, column, mark), text)
    cells = Cells(_without_nan(values) if column.type == "number" else values, type_errors)
    return _without_stored_markers(cells, column)


def _with_type_errors(values: pa.Array, raw: pa.Array) -> Cells:
    if values.null_count == raw.null_count:
        return Cells(values)
    return Cells(values, as_text(null_unless(raw, values.is_null())))


def _without_nan(values: pa.Array) -> pa.Array:
    return values if surely_finite(values) else null_where(values, pc.is_nan(values))


def _widened(floats: pa.Array, column: Column) -> pa.Array:
    """Convert to float64, undoing rounding so that a float32 0.1 still meets `maximum: 0.1`."""
    if floats.type == pa.float64():
        return floats
    stated = [v for v in (column.minimum, column.maximum, *(column.enum or ())) if v is not None]
    if column.type == "number" and floats.type == pa.float16():
        return _widened_float16(floats, stated)
    floats = floats.cast(pa.float32())
    if column.type == "number" and all(significant(value, 6) == value for value in stated):
        return float32_as_written(floats)
    if column.type == "integer":
        return floats.cast(pa.float64())
    return floats.cast(pa.string()).cast(pa.float64())


def _widened_float16(halves: pa.Array, stated: list[Any]) -> pa.Array:
    """Map each float16 to the bound or enum value that rounds to it, if there is one."""
    with np.errstate(over="ignore"):
        rounded = pa.array(np.array(stated, np.float16).astype(np.float64))
    wide, in_range = halves.cast(pa.float64()), pc.is_finite(rounded)
    exact = pa.array(stated, pa.float64()).filter(in_range)
    return pc.coalesce(exact.take(pc.index_in(wide, rounded.filter(in_range))), wide)


def _converted(raw: pa.Array, column: Column) -> pa.Array | None:
    """Cast typed values to the column's type, or return None if they must be parsed as text."""
    stored, target = raw.type, ARROW_TYPES[column.type]
    if column.type in ("date", "timestamp"):
        return _converted_times(raw, column.type)
    if stored == target:
        return raw
    if column.type == "number" and pa.types.is_integer(stored):
        return raw.cast(target, safe=False)
    if column.type == "integer" and pa.types.is_integer(stored):
        return cast_all(raw, target)
    if column.type == "integer" and pa.types.is_floating(stored):
        exact = pc.and_(pc.equal(pc.floor(raw), raw), pc.less(pc.abs(raw), 2.0**63))
        return null_unless(raw, exact).cast(target, safe=False)
    return None


def _converted_times(raw: pa.Array, type_: str) -> pa.Array | None:
    if pa.types.is_date(raw.type):
        days = raw.cast(pa.date32(), safe=False).view(pa.int32()).cast(pa.int64())
        return as_time(pc.multiply(null_unless(days, pc.less(pc.abs(days), _MAX_DAYS)), DAY), type_)
    if not pa.types.is_timestamp(raw.type):
        return None
    if raw.type.tz and type_ == "date":
        raw = pc.local_timestamp(raw)
    return as_time(raw.cast(pa.timestamp("us", raw.type.tz), safe=False), type_)


def _without_stored_markers(cells: Cells, column: Column) -> Cells:
    """Replace `missing_values` such as `-999` with null, whether stored as numbers or as text."""
    if not column.missing_values:
        return cells
    values, type_errors = cells
    markers = pa.array(column.missing_values)
    if column.type == "binary":
        return Cells(null_where(values, pc.is_in(values, markers.cast(pa.binary()))))
    stored = _parsed(markers, column, DecimalMark.POINT).drop_null()
    if stored.type == values.type:
        values = null_where(values, pc.is_in(values, stored))
    return Cells(values, None if type_errors is None else without_markers(type_errors, column))


def _strings_from_bytes(raw: pa.Array, column: Column) -> Cells:
    text = cast_all(raw, pa.string())
    if text is None:
        return Cells(pa.nulls(len(raw), pa.string()), as_text(raw))
    return Cells(without_markers(text, column))


def _parsed(text: pa.Array, column: Column, mark: DecimalMark) -> pa.Array:
    if column.type in NUMERIC:
        return parse_numbers(text, column.type, mark)
    if column.type == "boolean":
        index = pc.index_in(pc.ascii_lower(text), pa.array(TRUE_WORDS + FALSE_WORDS))
        return pc.less(index, len(TRUE_WORDS))
    return parse_times(text, column.type, column.format)
