"""Normalise Arrow's many physical types to a few, and convert any of them to text."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.data.readers.kernels import cast_all, null_unless, null_where, text_offsets
from schemaops.schema.column import Column

# Text that stands for values of any type: a JSON field whose types vary, or a folder's name.
# Readers turn real large strings into `string` first.
UNTYPED = pa.large_string()
# In the `UNTYPED` text of a `strict` column, this noncharacter precedes what was not a string.
NOT_A_STRING = "\uffff"

UNTYPED_MARK = {b"schemaops": b"untyped"}
_ENCODER = json.JSONEncoder(default=str, ensure_ascii=False)
_BINARIES = (pa.types.is_large_binary, pa.types.is_binary_view, pa.types.is_fixed_size_binary)
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class JsonNumber(str):
    """A JSON number as it was written."""


def untyped_field(name: str) -> pa.Field:
    """Return an Arrow field that is marked as text standing for values of any type."""
    return pa.field(name, UNTYPED, metadata=UNTYPED_MARK)


def from_typed_file(values: pa.Array) -> pa.Array:
    wanted = _with_small_strings(values.type)
    return values if wanted == values.type else values.cast(wanted)


def _with_small_strings(kind: pa.DataType) -> pa.DataType:
    if kind == UNTYPED or pa.types.is_string_view(kind):
        return pa.string()
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_with_small_strings(field.type)) for field in kind])
    if pa.types.is_map(kind):
        inner = [_with_small_strings(t) for t in (kind.key_type, kind.item_type)]
        return kind if inner == [kind.key_type, kind.item_type] else pa.map_(*inner)
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _with_small_strings(kind.value_type))
    if is_list(kind) and (inner := _with_small_strings(kind.value_type)) != kind.value_type:
        return pa.list_(inner)
    return kind


def plain(values: pa.Array) -> pa.Array:
    """Decode extension, run-end, map, interval and non-string dictionary arrays to basic types."""
    kind = values.type
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "arrow.uuid":
            return pa.array([v and str(v) for v in values.to_pylist()], pa.string())
        return plain(from_typed_file(values.storage))
    if pa.types.is_dictionary(kind):
        usual = kind.value_type == pa.string() and not values.dictionary.null_count
        return values if usual else plain(values.dictionary_decode())
    if pa.types.is_run_end_encoded(kind):
        return plain(pc.run_end_decode(values))
    if pa.types.is_interval(kind):
        # As in SQL's `epoch`, a month has 30 days.
        parts = np.frombuffer(values.buffers()[1] or b"", "i4,i4,i8", values.offset + len(values))
        seconds = (parts["f0"] * 30.0 + parts["f1"]) * 86_400 + parts["f2"] / 1e9
        return null_unless(pa.array(seconds[values.offset :]), values.is_valid())
    if pa.types.is_map(kind):
        entry = pa.struct([("key", kind.key_type), ("value", kind.item_type)])
        return values.cast(pa.list_(entry))
    return values.cast(pa.binary()) if any(test(kind) for test in _BINARIES) else values


def is_list(kind: pa.DataType) -> bool:
    return isinstance(
        kind,
        pa.ListType
        | pa.LargeListType
        | pa.FixedSizeListType
        | pa.ListViewType
        | pa.LargeListViewType,
    )


def is_text(kind: pa.DataType) -> bool:
    return bool((kind.value_type if pa.types.is_dictionary(kind) else kind) == pa.string())


def as_text(values: pa.Array) -> pa.Array:
    if pa.types.is_nested(values.type):
        try:
            return pa.array([to_text(value) for value in values.to_pylist()], pa.string())
        except (OverflowError, ValueError):
            # It holds a time that Python's types cannot.
            return placeholders(values)
    # The text of a time or duration must not depend on its unit, which varies between libraries.
    if pa.types.is_time(values.type):
        return pc.replace_substring_regex(values.cast(pa.string()), r"\.0+$|(\.\d+?)0+$", r"\1")
    if pa.types.is_duration(values.type):
        return _seconds(values).cast(pa.string())
    if values.type != pa.binary():
        return values.cast(pa.string())
    text = cast_all(values, pa.string())
    if text is None:
        return pa.array([v if v is None else v.hex() for v in values.to_pylist()], pa.string())
    return text


def without_markers(text: pa.Array, column: Column) -> pa.Array:
    """Replace empty strings and the column's `missing_values` with null."""
    if column.keeps_empty:
        return text
    if column.missing_values:
        return null_where(text, pc.is_in(text, pa.array(["", *column.missing_values])))
    offsets = text_offsets(text)
    empty = offsets[1:] == offsets[:-1]
    return null_where(text, pa.array(empty)) if empty.any() else text


def _seconds(durations: pa.Array) -> pa.Array:
    ticks, per_second = durations.view(pa.int64()), _TICKS_PER_SECOND[durations.type.unit]
    # Long ones have more nanoseconds than a float can count, so the whole seconds are taken out.
    whole = pc.divide(ticks, per_second)
    fraction = pc.divide(pc.subtract(ticks, pc.multiply(whole, per_second)), float(per_second))
    return pc.add(whole.cast(pa.float64(), safe=False), fraction)


def placeholders(nested: pa.Array) -> pa.Array:
    """Return a placeholder for each list or struct in a finding: the contents may be private."""
    shape = "[…]" if is_list(nested.type) else "{…}"
    return null_unless(pa.repeat(shape, len(nested)), nested.is_valid())


def to_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else _to_json(value)


def _to_json(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{_to_json(key)}:{_to_json(inner)}" for key, inner in value.items())
        return f"{{{','.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_to_json, value))}]"
    return value if type(value) is JsonNumber else _ENCODER.encode(value)
