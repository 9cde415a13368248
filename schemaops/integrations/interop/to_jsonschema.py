"""Write the JSON Schema of one row, as a serving endpoint receives it."""

import json
import re
from typing import Any

from schemaops.core.text import quote
from schemaops.integrations.interop.json_values import (
    take_bounds,
    take_enum,
    take_lengths_and_pattern,
)
from schemaops.integrations.interop.losses import Losses
from schemaops.integrations.interop.odcs import LOGICAL_TYPES
from schemaops.schema.column import NUMERIC
from schemaops.schema.load import SchemaFile
from schemaops.schema.section import to_plain

_TYPES = LOGICAL_TYPES | dict.fromkeys(("date", "timestamp", "binary"), "string")
_TYPES["decimal"] = "number"
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,18})(\.[0-9]+)?")
_DATE = r"\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])"
_TIME = r"(?:[T ](?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?"
# `format` is only a remark to most validators, and `date-time` would insist on an offset.
_WRITING = {
    "date": {"format": "date", "pattern": f"^{_DATE}$"},
    "timestamp": {"pattern": f"^{_DATE}{_TIME}$"},
}


def write(file: SchemaFile, losses: Losses) -> str:
    schema = file.schema
    keys = to_plain(schema)
    del keys["schemaops"]
    columns = keys.pop("columns")
    required = schema.required_in_request()
    for name, column in columns.items():
        column.pop("absent_in", None)
        # What may be absent may as well be empty.
        column["nullable"] = column.get("nullable") or name not in required
    described = {"description": keys.pop("description")} if "description" in keys else {}
    row = _object(columns, required, "", losses)
    for key in keys:
        losses.add(quote(key))
    remark = {"$comment": losses.listed().strip()} if losses.lines() else {}
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": file.name}
    document = heading | described | remark | {"type": "object"} | row
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def _object(
    columns: dict[str, Any], required: list[str], prefix: str, losses: Losses
) -> dict[str, Any]:
    """Return the JSON Schema keywords for an object with these columns as its properties."""
    properties = {name: _cell(keys, f"{prefix}{name}", losses) for name, keys in columns.items()}
    return {"properties": properties, "required": required, "additionalProperties": False}


def _is_nullable(keys: dict[str, Any]) -> bool:
    return bool(keys.get("nullable") or "max_null_share" in keys or keys.get("deprecated"))


def _cell(keys: dict[str, Any], name: str, losses: Losses) -> dict[str, Any]:
    about: dict[str, Any] = {
        key: keys.pop(key) for key in ("description", "deprecated") if key in keys
    }
    if about.get("deprecated"):
        return about
    nullable, kind = _is_nullable(keys), keys.pop("type")
    keys.pop("nullable", None)
    # JSON Schema never takes a number for a string.
    keys.pop("strict", None)
    value = _value(keys, kind, name, losses)
    markers = keys.pop("missing_values", [])
    if kind in NUMERIC:
        markers += [json.loads(marker) for marker in markers if _NUMBER.fullmatch(marker)]
    is_text = value.get("type", "string") == "string"
    for key in keys:
        losses.add(quote(key), name)
    if nullable and kind != "any":
        narrowed = is_text and len(value) > 1
        if markers or narrowed or "enum" in value:
            # An empty string is a missing cell, like null.
            missing = [None, "", *markers] if is_text else [None, *markers]
            return about | {"anyOf": [value, {"enum": missing}]}
        value["type"] = [value["type"], "null"]
    elif not nullable and (markers or kind == "any"):
        value["not"] = {"enum": [None, "", *markers]}
    elif not nullable and kind in ("string", "binary"):
        value["minLength"] = max(value.get("minLength", 0), 1)
    return about | value


def _value(keys: dict[str, Any], kind: str, name: str, losses: Losses) -> dict[str, Any]:
    value: dict[str, Any] = {"type": _TYPES[kind]} if kind in _TYPES else {}
    if "format" not in keys:
        value |= _WRITING.get(kind, {})
    if kind in NUMERIC:
        value |= take_bounds(keys)
    # Skip `enum` where one date or time can be written in several ways.
    if kind != "timestamp" and "format" not in keys and (allowed := take_enum(keys)) is not None:
        value["enum"] = allowed
    value |= take_lengths_and_pattern(keys, kind)
    if "items" in keys:
        value["items"] = _cell(keys.pop("items"), f"{name}[]", losses)
    if "columns" in keys:
        fields = keys.pop("columns")
        required = [field for field, inner in fields.items() if not _is_nullable(inner)]
        value |= _object(fields, required, f"{name}.", losses)
    return value
