"""The JSON Schema of the schema file, for editors' completion and hover text."""

from typing import Any

import msgspec

from schemaops.rules import checks_by_rule
from schemaops.schema.dataset import Schema

Shape = dict[str, Any]
_NULL: Shape = {"type": "null"}
# What the loader also takes for a type: it keeps `010` as text, and reads `yes` as true.
_OTHER_SPELLINGS: dict[str, list[Shape]] = {
    "string": [{"type": ["number", "boolean", "null"]}],
    "boolean": [{"enum": ["yes", "no", "on", "off"]}],
}


def generated_definitions() -> dict[str, Any]:
    definitions: dict[str, Any] = msgspec.json.schema(Schema)["$defs"]
    return definitions


def json_schema() -> dict[str, Any]:
    definitions = generated_definitions()
    waiver = definitions["Waiver"]["properties"]
    waiver["rule"] = {"description": waiver["rule"]["description"], "enum": list(checks_by_rule())}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$ref": "#/$defs/Schema",
        "$defs": {name: _section(shape) for name, shape in definitions.items()},
    }


def _section(section: Shape) -> Shape:
    """Titles are left out, since they name classes that the user never sees."""
    keys = {
        key: _value(shape, may_be_empty=key not in section["required"])
        for key, shape in section["properties"].items()
    }
    return {
        "type": "object",
        "properties": keys,
        "required": section["required"],
        "additionalProperties": False,
    }


def _value(shape: Shape, may_be_empty: bool = False) -> Shape:
    """Allow all that the loader allows, but suggest only the usual spelling.

    Defaults are left out: an editor would write them in, and a key is typed to change its default.
    """
    usual: list[Shape] = []
    tolerated = [_NULL] if may_be_empty else []
    for member in shape.get("anyOf", [shape]):
        member = {k: v for k, v in member.items() if k not in ("default", "description")}
        if member == _NULL:
            continue
        tolerated += _OTHER_SPELLINGS.get(member.get("type", ""), [])
        if member.get("type") == "array" and "$ref" not in member.get("items", {}):
            # One item stands for a list of one.
            tolerated.append({"type": ["string", "number", "boolean"]})
        for inner in ("items", "additionalProperties"):
            if inner in member:
                member[inner] = _value(member[inner])
        usual.append(member)
    # The double negation changes no verdict, but editors take no suggestions from inside it.
    members = [*usual, {"not": {"not": {"anyOf": tolerated}}}] if tolerated else usual
    about = {"description": shape["description"]} if "description" in shape else {}
    return about | (members[0] if len(members) == 1 else {"anyOf": members})
