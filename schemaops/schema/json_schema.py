"""The JSON Schema of the schema file, for editors' completion and hover text."""

from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from schemaops.core.rules import PLUGIN_PREFIX, checks_by_rule
from schemaops.schema.dataset import Schema


class _ForEditors(GenerateJsonSchema):
    """Generates a JSON Schema that accepts all the loader does, but suggests canonical forms."""

    def _tolerating(self, usual: JsonSchemaValue, other: JsonSchemaValue) -> JsonSchemaValue:
        # The double negation changes no verdict, but editors take no suggestions from inside it.
        return {"anyOf": [*usual.get("anyOf", [usual]), {"not": {"not": other}}]}

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        # The loader keeps `010` as text.
        return self._tolerating(super().str_schema(schema), {"type": ["number", "boolean", "null"]})

    def bool_schema(self, schema: Any) -> JsonSchemaValue:
        return self._tolerating(super().bool_schema(schema), {"enum": ["yes", "no", "on", "off"]})

    def list_schema(self, schema: Any) -> JsonSchemaValue:
        usual = super().list_schema(schema)
        if "$ref" in usual["items"]:
            return usual
        # One item stands for a list of one.
        return self._tolerating(usual, {"type": ["string", "number", "boolean"]})

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        # Omit the default, which editors would insert, though a key is typed to change it.
        usual = self.generate_inner(schema["schema"])
        about = {"description": usual.pop("description")} if "description" in usual else {}
        return about | self._tolerating(usual, {"type": "null"})

    def dataclass_schema(self, schema: Any) -> JsonSchemaValue:
        # The title and description are a class's, and would hide the key's own in an editor.
        section = super().dataclass_schema(schema)
        kept = {key: section[key] for key in ("type", "properties", "required") if key in section}
        return kept | {"additionalProperties": False}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    generated = TypeAdapter(Schema).json_schema(schema_generator=_ForEditors)
    waiver = generated["$defs"]["Waiver"]["properties"]
    names = [{"enum": list(checks_by_rule())}, {"type": "string", "pattern": f"^{PLUGIN_PREFIX}"}]
    waiver["rule"] = {"description": waiver["rule"]["description"], "anyOf": names}
    # With shared files or patterns, an entry may only add keys to a column defined elsewhere.
    column, typed = generated["$defs"]["Column"], {"required": ["type"]}
    del column["required"]
    every = {"additionalProperties": typed}
    column["allOf"] = [{"properties": {"items": typed, "columns": every}}]
    generated["required"].remove("columns")
    generated["if"] = {"anyOf": [{"required": ["extends"]}, {"required": ["column_patterns"]}]}
    generated["else"] = {"required": ["columns"], "properties": {"columns": every}}
    return {"$schema": _ForEditors.schema_dialect, **generated}
