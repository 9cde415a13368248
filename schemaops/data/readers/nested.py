"""Parse and flatten list and struct columns. A map is a list of `key` and `value` structs."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.data.readers.arrow_types import (
    as_text,
    is_list,
    placeholders,
    plain,
    without_markers,
)
from schemaops.data.readers.json_values import DECODER, from_objects, is_map
from schemaops.data.readers.kernels import Offsets, null_unless
from schemaops.schema.column import Column

_PYTHON_TOKEN = r"""(?xs)
    (?P<string> (['"]) (?: (?!\2)[^\\] | \\[\\'"nrtxuU] )* \2 )
    | ['"].*              # A string that is left open
    | (?<![\w.]) (?P<key> -?\d[\d.]* | None | True | False ) (?=:)
    | None | True | False | nan | inf | [()]
    | (?<=\d) \. (?!\d)   # As in 1.
    | , (?= \s*[\])}] )   # As in (1,)
    """
_JSON_TOKENS = {
    "None": "null",
    "True": "true",
    "False": "false",
    "nan": "NaN",
    "inf": "Infinity",
    "(": "[",
    ")": "]",
    ".": ".0",
    ",": "",
}


def containers(raw: pa.Array, column: Column) -> tuple[pa.Array, pa.Array | None]:
    """Parse a list or struct column. Return its unconverted values and its type errors."""
    raw, wants_list = plain(raw), column.type == "list"
    if is_list(raw.type) if wants_list else pa.types.is_struct(raw.type):
        return raw, None
    # A struct may stand for a map; any other stored container of the wrong kind is a type error.
    wrong_kind = pa.types.is_nested(raw.type) and not is_map(column)
    text = placeholders(raw) if wrong_kind else without_markers(as_text(raw), column)
    values = pa.nulls(len(raw)) if wrong_kind else _from_text(text, column)
    if not pa.types.is_nested(values.type):
        values = pa.nulls(len(raw), pa.list_(pa.null()) if wants_list else pa.struct([]))
    return values, null_unless(
        text, values.is_null()
    ) if values.null_count > text.null_count else None


def _from_text(text: pa.Array, column: Column) -> pa.Array:
    """Parse JSON or Python literals as lists or structs, with null for cells that are not."""
    kinds: set[type] = {list if column.type == "list" else dict}
    if is_map(column):
        kinds.add(dict)
    candidates = null_unless(text, pc.match_substring_regex(text, r"^\s*[\[{]"))
    decoded = (cell and _decoded(cell) for cell in candidates.to_pylist())
    return from_objects([value if type(value) in kinds else None for value in decoded], column)


def _decoded(cell: str) -> Any:
    with suppress(ValueError, RecursionError):
        return DECODER.decode(cell)
    # pandas writes a list into a CSV as Python would print it.
    with suppress(ValueError, SyntaxError, RecursionError):
        return DECODER.decode(re.sub(_PYTHON_TOKEN, _as_json, cell))
    return None


def _as_json(token: re.Match[str]) -> str:
    """Translate a Python token to JSON. Python's parser is slow, and may print the cell."""
    text = token[0]
    if token.lastgroup == "string":
        return json.dumps(ast.literal_eval(text) if "\\" in text else text[1:-1])
    replaced = _JSON_TOKENS.get(text, text)
    return f'"{replaced}"' if token.lastgroup == "key" else replaced


def inside(values: pa.Array, step: str | None) -> tuple[pa.Array, Offsets]:
    """Return the items of lists, or a field of structs, and the position that each came from."""
    if step is None:
        return values.flatten(), np.repeat(np.arange(len(values)), list_lengths(values))
    present = np.flatnonzero(values.is_valid().to_numpy(zero_copy_only=False))
    if values.type.get_field_index(step) < 0:
        return pa.nulls(len(present)), present
    field = values.field(step)
    return field.take(present) if values.null_count else field, present


def leaves(values: pa.Array, positions: Offsets) -> Iterator[tuple[pa.Array, Offsets]]:
    """Yield the values at any depth, except in numeric lists, with their rows' positions."""
    values = plain(values)
    if pa.types.is_struct(values.type):
        for field in values.flatten():
            yield from leaves(field, positions)
    elif not is_list(values.type):
        yield values, positions
    elif not pa.types.is_primitive(values.type.value_type):
        yield from leaves(values.flatten(), positions.repeat(list_lengths(values)))


def list_lengths(lists: pa.Array) -> Offsets:
    lengths: Offsets = pc.list_value_length(lists).fill_null(0).to_numpy()
    return lengths
