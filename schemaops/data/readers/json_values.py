"""Convert decoded JSON values to Arrow arrays, without losing digits or coercing types."""

import json
from contextlib import suppress
from itertools import accumulate, chain
from typing import Any

import pyarrow as pa

from schemaops.data.readers.arrow_types import NOT_A_STRING, UNTYPED, JsonNumber, to_text
from schemaops.schema.column import Column

# An object with more keys than this is a map of data, not a record with fields.
MAX_FIELDS = 256
MAX_DEPTH = 32
Record = dict[str, Any]


class RepeatedKeyError(ValueError):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise RepeatedKeyError
    return found


# NaN is a missing cell, whatever the column's type.
_CONSTANTS = {"NaN": None, "Infinity": JsonNumber("Infinity"), "-Infinity": JsonNumber("-Infinity")}
DECODER = json.JSONDecoder(
    parse_float=JsonNumber, parse_constant=_CONSTANTS.get, object_pairs_hook=_object
)


def from_objects(values: list[Any], column: Column | None, depth: int = 0) -> pa.Array:
    """Convert decoded JSON values to an Arrow array. Mixed types become `UNTYPED` text."""
    kinds, declared = kinds_of(values), column.type if column else None
    if not kinds:
        return pa.nulls(len(values))
    if column and column.strict and kinds != {str}:
        marked = [
            v if v is None or type(v) is str else f"{NOT_A_STRING}{to_text(v)}" for v in values
        ]
        return pa.array(marked, UNTYPED)
    if kinds in ({str}, {bool}):
        return pa.array(values, pa.string() if str in kinds else pa.bool_())
    if kinds == {int}:
        with suppress(OverflowError):
            return pa.array(values, pa.int64())
    elif kinds <= {int, JsonNumber} and declared == "number":
        return pa.array([v if v is None else float(str(v)) for v in values], pa.float64())
    elif declared != "any" and depth < MAX_DEPTH:
        if column and is_map(column):
            values = [_entries(value) if type(value) is dict else value for value in values]
            kinds = kinds_of(values)
        if kinds == {list}:
            return _lists(values, column and column.items, depth)
        if kinds == {dict} and (structs := _structs(values, column, depth)) is not None:
            return structs
    return pa.array([to_text(value) for value in values], UNTYPED)


def kinds_of(values: list[Any]) -> set[type]:
    return set(map(type, values)) - {type(None)}


def is_map(column: Column) -> bool:
    return bool(column.items and list(column.items.children) == ["key", "value"])


def _entries(mapping: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"key": key, "value": value} for key, value in mapping.items()]


def _lists(values: list[Any], items: Column | None, depth: int) -> pa.Array:
    offsets = pa.array([0, *accumulate(len(value or ()) for value in values)], pa.int32())
    flat = from_objects(list(chain.from_iterable(filter(None, values))), items, depth + 1)
    return pa.ListArray.from_arrays(offsets, flat, mask=pa.array([v is None for v in values]))


def _structs(values: list[Any], column: Column | None, depth: int) -> pa.Array | None:
    names = list(dict.fromkeys(chain.from_iterable(filter(None, values))))
    declared = (column and column.columns) or {}
    if len(names) > MAX_FIELDS + len(declared):
        if not column or column.type != "struct":
            return None
        names = list(dict.fromkeys([*declared, *names[:MAX_FIELDS]]))
    if not names:
        return pa.array(values, pa.struct([]))
    fields = [
        from_objects([v.get(name) if v else None for v in values], declared.get(name), depth + 1)
        for name in names
    ]
    return pa.StructArray.from_arrays(fields, names, mask=pa.array([v is None for v in values]))
