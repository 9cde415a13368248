"""The JSON Schema of the schema file, for editors' completion and hover text."""

from typing import Any

import msgspec

from schemaops.schema.dataset import Schema

_SCALARS = ["string", "number", "boolean"]


def generated_definitions() -> dict[str, Any]:
    definitions: dict[str, Any] = msgspec.json.schema(Schema)["$defs"]
    return definitions


def json_schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$ref": "#/$defs/Schema",
        "$defs": _as_loaded(generated_definitions()),
    }


def _as_loaded(node: Any) -> Any:
    """Allow what the loader allows: it keeps `010` as text, and takes one item for a list."""
    if isinstance(node, list):
        return [_as_loaded(item) for item in node]
    if not isinstance(node, dict):
        return node
    widened = {key: _as_loaded(child) for key, child in node.items()}
    if node.get("type") == "string":
        widened["type"] = _SCALARS
    elif node.get("type") == "array" and node.get("items", {}).get("type", "string") == "string":
        widened["type"] = ["array", *_SCALARS]
    elif node.get("type") == "object" and "properties" in node:
        widened["additionalProperties"] = False
    return widened
