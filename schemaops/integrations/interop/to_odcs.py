"""Write a contract in the Open Data Contract Standard, version 3.1."""

import re
from typing import Any

import msgspec

from schemaops.core.text import quote
from schemaops.integrations.interop.json_values import (
    rounded,
    take_bounds,
    take_enum,
    take_lengths_and_pattern,
)
from schemaops.integrations.interop.losses import Losses
from schemaops.integrations.interop.odcs import EXTENSION, LOGICAL_TYPES
from schemaops.schema.dataset import Schema
from schemaops.schema.load import SchemaFile
from schemaops.schema.section import to_plain
from schemaops.schema.yamltext.write import dump

_NEAREST_TYPES = {"decimal": "number", "binary": "string", "any": "string"}
_NOT_ENFORCED = f"kept in the custom property `{EXTENSION}`, which other tools do not enforce"


def write(file: SchemaFile, losses: Losses) -> str:
    keys = to_plain(file.schema)
    del keys["schemaops"]
    contract: dict[str, Any] = {
        "apiVersion": "v3.1.0",
        "kind": "DataContract",
        "id": file.name,
        "version": f"{keys.pop('version', 1)}.0.0",
        "status": "active",
        "team": {"name": keys.pop("owner")} if "owner" in keys else None,
    }
    columns = keys.pop("columns")
    primary_key = _primary_key(file.schema)
    for name in primary_key:
        if columns[name]["role"] == "id":
            del columns[name]["role"]
    properties = _properties(columns, "", losses)
    for written in properties:
        if written["name"] in primary_key:
            written["primaryKey"] = True
    table = {
        "name": file.name,
        "logicalType": "object",
        "description": keys.pop("description", None),
        "properties": properties,
        "quality": [
            {"metric": "duplicateValues", "arguments": {"properties": key}, "mustBe": 0}
            for key in keys.pop("unique", [])
        ],
    }
    contract["schema"] = [_filled(table | _as_custom_property(keys, None, losses))]
    return losses.listed("# ") + dump(_filled(contract))


def _primary_key(schema: Schema) -> list[str]:
    """Return the primary key: the ids, plus the time if they may repeat. Empty if nullable."""
    names = schema.with_role("id")
    if names and not any(schema.columns[name].unique for name in names):
        names += schema.with_role("time")
    return [] if any(schema.columns[name].allows_null for name in names) else names


def _filled(mapping: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in mapping.items() if v is not False and v not in (None, [], {})}


def _as_custom_property(keys: dict[str, Any], column: str | None, losses: Losses) -> dict[str, Any]:
    for key in keys:
        losses.add(quote(key), column, _NOT_ENFORCED)
    if keys.get("type") == "decimal":
        # As text, since a YAML number would be read back as a float.
        keys = msgspec.to_builtins(keys)
    return {"customProperties": [{"property": EXTENSION, "value": keys}]} if keys else {}


def _properties(columns: dict[str, Any], prefix: str, losses: Losses) -> list[dict[str, Any]]:
    return [{"name": n, **_property(keys, f"{prefix}{n}", losses)} for n, keys in columns.items()]


def _property(keys: dict[str, Any], name: str, losses: Losses) -> dict[str, Any]:
    kind = keys["type"]
    if kind in LOGICAL_TYPES:
        del keys["type"]
    nullable = keys.pop("nullable", False) or "max_null_share" in keys
    written = {
        "logicalType": LOGICAL_TYPES.get(kind) or _NEAREST_TYPES[kind],
        "description": keys.pop("description", None),
        "required": not nullable,
        "unique": keys.pop("unique", False),
        "classification": "restricted" if keys.pop("sensitive", False) else None,
        "logicalTypeOptions": take_bounds(keys) | take_lengths_and_pattern(keys, kind),
        "quality": _quality(keys),
        "properties": _properties(keys.pop("columns", {}), f"{name}.", losses),
        "items": _property(keys.pop("items"), f"{name}[]", losses) if "items" in keys else None,
    }
    if re.fullmatch(r"[A-Za-z_]\w*\.[A-Za-z_]\w*", keys.get("references", ""), re.ASCII):
        written["relationships"] = [{"to": keys.pop("references")}]
    return _filled(written | _as_custom_property(keys, name, losses))


def _quality(keys: dict[str, Any]) -> list[dict[str, Any]]:
    def limit(share: float) -> dict[str, Any]:
        percent = {"mustBeLessOrEqualTo": rounded(share * 100), "unit": "percent"}
        return percent if share else {"mustBe": 0}

    rules = []
    if "max_null_share" in keys:
        rules.append({"metric": "nullValues", **limit(keys.pop("max_null_share"))})
    if (allowed := take_enum(keys)) is not None:
        # `tolerance` stays among the keys, since it also covers the column's other constraints.
        arguments = {"validValues": allowed}
        share = keys.get("tolerance", 0)
        rules.append({"metric": "invalidValues", "arguments": arguments, **limit(share)})
    return rules
