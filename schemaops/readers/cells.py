"""The grammar of each type: one definition of which cells fit it, whatever the file format."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.schema.column import Column
from schemaops.schema.values import FALSE_WORDS, TRUE_WORDS

ARROW_TYPES = {
    "integer": pa.int64(),
    "number": pa.float64(),
    "decimal": pa.decimal128(38, 18),
    "string": pa.string(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    # In UTC. A timestamp without an offset is taken as UTC.
    "timestamp": pa.timestamp("us"),
    "binary": pa.binary(),
    "any": pa.string(),
}
_DATE = r"\d{4}-\d\d-\d\d"
_GRAMMAR = {
    "integer": r"[+-]?\d+(\.0*)?",
    "number": r"(?i)[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)",
    "decimal": r"[+-]?(\d+\.?\d*|\.\d+)",
    "date": _DATE,
    "timestamp": rf"{_DATE}([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?",
}


class Cells(NamedTuple):
    # Null where a cell is missing or does not fit. Strings may be dictionary-encoded.
    values: pa.Array
    # The text of each cell that does not fit the type, null elsewhere; None if all fit.
    misfits: pa.Array | None = None


def read_cells(raw: pa.Array, column: Column) -> Cells:
    target = ARROW_TYPES.get(column.type)
    if target is None:
        return Cells(raw)
    if pa.types.is_null(raw.type):
        return Cells(raw.cast(target))
    if pa.types.is_timestamp(raw.type) and column.type == "timestamp":
        return Cells(raw.cast(target, safe=False))
    if pa.types.is_floating(raw.type):
        raw = blank(raw, pc.is_nan(raw))
    if pa.types.is_dictionary(raw.type) and target == raw.type.value_type == pa.string():
        if _without_markers(raw.dictionary, column).null_count == 0:
            return Cells(raw)
    elif raw.type == target != pa.string() and not column.missing_values:
        return Cells(raw)
    text = _without_markers(raw.cast(pa.string()), column)
    if target in (pa.string(), pa.binary()):
        return Cells(text.cast(target))
    values = _parse(text, column)
    misfits = blank(text, pc.is_valid(values)) if values.null_count > text.null_count else None
    return Cells(blank(values, pc.is_nan(values)) if column.type == "number" else values, misfits)


def blank(values: pa.Array, mask: pa.Array) -> pa.Array:
    """Return the values with null where the mask is true."""
    return pc.if_else(mask, pa.scalar(None, values.type), values) if mask.true_count else values


def _without_markers(text: pa.Array, column: Column) -> pa.Array:
    return blank(text, pc.is_in(text, pa.array(["", *column.missing_values])))


def _parse(text: pa.Array, column: Column) -> pa.Array:
    target = ARROW_TYPES[column.type]
    if column.type == "boolean":
        index = pc.index_in(pc.ascii_lower(text), pa.array(TRUE_WORDS + FALSE_WORDS))
        return pc.less(index, len(TRUE_WORDS))
    if column.format:
        return pc.strptime(text, column.format, "us", error_is_null=True).cast(target)
    text = blank(text, pc.invert(pc.match_substring_regex(text, f"^(?:{_GRAMMAR[column.type]})$")))
    if column.type == "integer":
        text = pc.replace_substring_regex(text, r"^\+|\.0*$", "")
    return _cast_or_null(text, target)


def _cast_or_null(text: pa.Array, target: pa.DataType) -> pa.Array:
    """Arrow's cast stops at the first bad cell, so halve until each stands alone."""
    try:
        return text.cast(target)
    except pa.ArrowInvalid:
        if len(text) == 1:
            return pa.nulls(1, target)
        half = len(text) // 2
        return pa.concat_arrays([_cast_or_null(p, target) for p in (text[:half], text[half:])])
