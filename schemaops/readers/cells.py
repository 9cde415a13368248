"""Read a column as its declared type. Which cells fit does not depend on the file format."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.readers.kernels import blank, cast_all, keep, surely_finite, text_offsets, trimmed
from schemaops.readers.numbers import DECIMAL, Mark, float32_as_written, parse_numbers
from schemaops.readers.stored import as_text, outline, plain
from schemaops.readers.times import DAY, TIMESTAMP, as_time, parse_times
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
# How a column is read that the schema does not have.
UNDECLARED = Column(type="any")
# Far beyond the year 9999, yet within int64 as microseconds.
_MOST_DAYS = 10**7


class Cells(NamedTuple):
    # Null where a cell is missing or does not fit. Strings may be dictionary-encoded.
    values: pa.Array
    # The text of each cell that does not fit the type, null elsewhere; None if all fit.
    misfits: pa.Array | None = None


def read_cells(raw: pa.Array, column: Column, mark: Mark = Mark.UNSEEN) -> Cells:
    raw, target = plain(raw), ARROW_TYPES.get(column.type)
    if target is None:
        from schemaops.readers.nested import read_nested

        return Cells(*read_nested(raw, column))
    if raw.null_count == len(raw):
        return Cells(pa.nulls(len(raw), target))
    if pa.types.is_dictionary(raw.type):
        words = raw.dictionary
        if target == pa.string() and without_markers(words, column).null_count == 0:
            return Cells(raw)
        raw = raw.dictionary_decode()
    if pa.types.is_floating(raw.type):
        raw = _without_nan(_widened(raw, column))
    if raw.type != pa.string() and (values := _converted(raw, column)) is not None:
        return _without_stored_markers(_with_misfits(values, raw), column)
    if pa.types.is_nested(raw.type) and column.type != "any":
        return Cells(pa.nulls(len(raw), target), outline(raw))
    if column.type == "string" and raw.type == pa.binary():
        return _strings_from_bytes(raw, column)
    if target in (pa.string(), pa.binary()):
        return Cells(without_markers(as_text(raw), column).cast(target))
    return _from_text(as_text(raw), column, mark)


def _from_text(text: pa.Array, column: Column, mark: Mark) -> Cells:
    text = without_markers(trimmed(text), column)
    values, misfits = _with_misfits(_parsed(text, column, mark), text)
    cells = Cells(_without_nan(values) if column.type == "number" else values, misfits)
    return _without_stored_markers(cells, column)


def without_markers(text: pa.Array, column: Column) -> pa.Array:
    if column.keeps_empty:
        return text
    if column.missing_values:
        return blank(text, pc.is_in(text, pa.array(["", *column.missing_values])))
    offsets = text_offsets(text)
    empty = offsets[1:] == offsets[:-1]
    return blank(text, pa.array(empty)) if empty.any() else text


def _with_misfits(values: pa.Array, raw: pa.Array) -> Cells:
    if values.null_count == raw.null_count:
        return Cells(values)
    return Cells(values, as_text(keep(raw, values.is_null())))


def _without_nan(values: pa.Array) -> pa.Array:
    return values if surely_finite(values) else blank(values, pc.is_nan(values))


def _widened(floats: pa.Array, column: Column) -> pa.Array:
    """Widen so that a float meets the bound or enum value that it was rounded from."""
    if floats.type == pa.float64():
        return floats
    stated = [v for v in (column.minimum, column.maximum, *(column.enum or ())) if v is not None]
    if column.type == "number" and floats.type == pa.float16():
        return _halves_as_stated(floats, stated)
    floats = floats.cast(pa.float32())
    if column.type == "number" and all(float(f"{value:.6g}") == value for value in stated):
        return float32_as_written(floats)
    if column.type == "integer":
        return floats.cast(pa.float64())
    return floats.cast(pa.string()).cast(pa.float64())


def _halves_as_stated(halves: pa.Array, stated: list[Any]) -> pa.Array:
    """Half floats are too coarse for any rule but this: a stated value equals its rounding."""
    with np.errstate(over="ignore"):
        rounded = pa.array(np.array(stated, np.float16).astype(np.float64))
    wide, in_range = halves.cast(pa.float64()), pc.is_finite(rounded)
    exact = pa.array(stated, pa.float64()).filter(in_range)
    return pc.coalesce(exact.take(pc.index_in(wide, rounded.filter(in_range))), wide)


def _converted(raw: pa.Array, column: Column) -> pa.Array | None:
    """Convert stored values directly, where that gives what their text would."""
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
        return keep(raw, exact).cast(target, safe=False)
    return None


def _converted_times(raw: pa.Array, type_: str) -> pa.Array | None:
    if pa.types.is_date(raw.type):
        days = raw.cast(pa.date32(), safe=False).view(pa.int32()).cast(pa.int64())
        return as_time(pc.multiply(keep(days, pc.less(pc.abs(days), _MOST_DAYS)), DAY), type_)
    if not pa.types.is_timestamp(raw.type):
        return None
    if raw.type.tz and type_ == "date":
        raw = pc.local_timestamp(raw)
    return as_time(raw.cast(pa.timestamp("us", raw.type.tz), safe=False), type_)


def _without_stored_markers(cells: Cells, column: Column) -> Cells:
    """A marker such as `-999` stands for that value however it is stored or spelt."""
    if not column.missing_values:
        return cells
    values, misfits = cells
    markers = pa.array(column.missing_values)
    if column.type == "binary":
        return Cells(blank(values, pc.is_in(values, markers.cast(pa.binary()))))
    stored = _parsed(markers, column, Mark.POINT).drop_null()
    if stored.type == values.type:
        values = blank(values, pc.is_in(values, stored))
    return Cells(values, None if misfits is None else without_markers(misfits, column))


def _strings_from_bytes(raw: pa.Array, column: Column) -> Cells:
    text = cast_all(raw, pa.string())
    if text is None:
        return Cells(pa.nulls(len(raw), pa.string()), as_text(raw))
    return Cells(without_markers(text, column))


def _parsed(text: pa.Array, column: Column, mark: Mark) -> pa.Array:
    if column.type in NUMERIC:
        return parse_numbers(text, column.type, mark)
    if column.type == "boolean":
        index = pc.index_in(pc.ascii_lower(text), pa.array(TRUE_WORDS + FALSE_WORDS))
        return pc.less(index, len(TRUE_WORDS))
    return parse_times(text, column.type, column.format)
