"""The fast path for JSON: Arrow parses a chunk, with types inferred from a sample of rows.

Arrow rejects values of other types, so a poor sample only costs time.
"""

import json
import re
from collections.abc import Mapping
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from schemaops.data.readers.arrow_types import UNTYPED, JsonNumber
from schemaops.data.readers.json_values import MAX_DEPTH, MAX_FIELDS, Record, is_map
from schemaops.data.readers.kernels import whole
from schemaops.schema.column import Column

_DECLARED_TYPES: dict[str | None, pa.DataType] = {
    "integer": pa.int64(),
    "number": pa.float64(),
    "boolean": pa.bool_(),
}
_SCALAR_TYPES: dict[type, pa.DataType] = {int: pa.int64(), bool: pa.bool_(), str: pa.string()}
# A JSON number or boolean, but for `-0`, which is read as `0`.
_BARE_VALUE = r"(?:-?(?:0|[1-9]\d*)\.\d+|-?[1-9]\d*|0)(?:[eE][+-]?\d+)?|true|false"


class NoArrowTypeError(Exception):
    """Raised when no Arrow type can hold the JSON values without changing them."""


def parse_with_arrow(
    data: bytes, rows: int, sample: list[Record], declared: Mapping[str, Column]
) -> dict[str, pa.Array] | None:
    """Parse whitespace-separated JSON objects. Return None if the sample's types do not fit."""
    plan = _Plan(sample, declared)
    try:
        content = plan.rewritten(data)
        table = pyarrow.json.read_json(
            content,
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(content) + 1),
            pyarrow.json.ParseOptions(
                explicit_schema=plan.schema, unexpected_field_behavior="error"
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != rows:
        return None
    columns = dict(zip(table.column_names, map(whole, table.columns), strict=True))
    for name in columns.keys() - set(chain(*sample)):
        # Arrow does not distinguish a key that is always null from one that is never there.
        if columns[name].null_count == rows:
            if any(key.encode() in data for key in _encoded_keys(name)):
                return None
            del columns[name]
    return columns


class _Plan:
    """The Arrow schema inferred from sampled rows, and the keys whose values must be quoted."""

    def __init__(self, sample: list[Record], declared: Mapping[str, Column]) -> None:
        # Keys, at any depth, whose values are read as text, as `from_objects` reads mixed ones.
        self._as_text: set[str] = set()
        self._typed: set[str] = set()
        self.schema = pa.schema(self._fields(sample, declared, 0))
        # Keys are matched by name at any depth, so a name cannot be both text and typed.
        if self._as_text & self._typed or not all(re.match(r"\w", key) for key in self._as_text):
            raise NoArrowTypeError

    def rewritten(self, data: bytes) -> pa.Buffer:
        content = pa.py_buffer(data)
        # NaN is a missing cell. `re` finds a word with a rare first letter faster than `in` does.
        if re.search(b"NaN", data):
            content = _replace_values(content, r'"\w[^"\\]*"', "NaN", "null")
        if self._as_text:
            keys = "|".join(re.escape(key) for name in self._as_text for key in _encoded_keys(name))
            content = _replace_values(content, keys, _BARE_VALUE, r'"\2"')
        return content

    def _fields(
        self, records: list[Record], declared: Mapping[str, Column], depth: int
    ) -> list[pa.Field]:
        names, fields = dict.fromkeys(chain(*records, declared)), []
        if depth and len(names) > MAX_FIELDS + len(declared):
            raise NoArrowTypeError
        for name in names:
            kind = self._type([record.get(name) for record in records], declared.get(name), depth)
            (self._as_text if kind == UNTYPED else self._typed).add(name)
            fields.append(pa.field(name, kind))
        return fields

    def _type(self, values: list[Any], column: Column | None, depth: int) -> pa.DataType:
        values = [value for value in values if value is not None]
        kinds, declared = set(map(type, values)), column.type if column else None
        if column and column.strict and kinds - {str}:
            raise NoArrowTypeError
        is_list = kinds == {list} if kinds else declared == "list"
        is_struct = kinds == {dict} if kinds else declared == "struct"
        if not is_list and not is_struct and kinds.isdisjoint({list, dict}):
            return _scalar_type(values, declared)
        if depth < MAX_DEPTH and declared != "any":
            if is_struct and not (column and is_map(column)):
                fields = (column and column.columns) or {}
                return pa.struct(self._fields(values, fields, depth + 1))
            if is_list:
                items = self._type(list(chain(*values)), column and column.items, depth + 1)
                # List items have no key, so they cannot be rewritten as text.
                if items != UNTYPED:
                    return pa.list_(items)
        raise NoArrowTypeError


def _scalar_type(values: list[Any], declared: str | None) -> pa.DataType:
    kinds = set(map(type, values))
    if not kinds:
        return _DECLARED_TYPES.get(declared, pa.string())
    if kinds <= {int, JsonNumber}:
        # Without a declared type, a column of `3.0` may be one of integers.
        has_fraction = any(float(value) % 1 for value in values if type(value) is not int)
        if declared == "number" or (declared is None and has_fraction):
            return pa.float64()
    if kinds == {int} and not -(2**63) <= min(values) <= max(values) < 2**63:
        return UNTYPED
    return _SCALAR_TYPES.get(kinds.pop(), UNTYPED) if len(kinds) == 1 else UNTYPED


def _encoded_keys(name: str) -> set[str]:
    """Return each way that JSON libraries encode a key."""
    keys = {json.dumps(name), json.dumps(name, ensure_ascii=False)}
    return keys | {key.replace("/", r"\/") for key in keys}


def _replace_values(content: pa.Buffer, key: str, value: str, replacement: str) -> pa.Buffer:
    """Replace the values of some keys in JSON text, by regular expression.

    `key` and `value` are patterns, and `value` is group 2 in the replacement. The key must start
    with a letter or digit, so that no match can lie within a string.
    """
    offsets = pa.array([0, len(content)], pa.int32()).buffers()[1]
    text = pa.Array.from_buffers(pa.string(), 1, [None, offsets, content])
    pattern = rf"([{{,]\s*(?:{key})\s*:\s*)({value})"
    return pc.replace_substring_regex(text, pattern, rf"\1{replacement}")[0].as_buffer()
