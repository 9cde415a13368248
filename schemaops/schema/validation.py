"""Validate a schema with pydantic, and word its errors for the person who wrote the YAML."""

import re
from contextlib import suppress
from functools import cache, partial
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter
from pydantic_core import (
    ErrorDetails,
    PydanticCustomError,
    SchemaValidator,
    ValidationError,
    core_schema,
)

from schemaops.core.text import did_you_mean, quote
from schemaops.schema.section import InvalidError, Section
from schemaops.schema.yamltext.nodes import Null

S = TypeVar("S", bound=Section)
# What other tools call the same things.
_OTHER_NAMES = {
    "int": "integer", "float": "number", "double": "number", "str": "string", "text": "string",
    "category": "string", "bool": "boolean", "datetime": "timestamp", "array": "list",
    "object": "struct", "target": "label", "min": "minimum", "max": "maximum", "regex": "pattern",
    "values": "enum", "dtype": "type",
}  # fmt: skip
# These tag a union's members. They are negative so that an error's location tells them from keys.
_SCALAR, _LIST, _MAPPING = -1, -2, -3
_SHAPE_NAMES = {_SCALAR: "a single value", _LIST: "a list", _MAPPING: "keys with values"}
_SHAPES_BY_TYPE = {
    "list": _LIST,
    **dict.fromkeys(("dict", "dataclass", "definition-ref"), _MAPPING),
}
_SCALAR_TYPES = ("any", "str", "int", "float", "bool", "date", "literal")


def validate(section: type[S], keys: object) -> S:
    """Validate parsed YAML as a `section`, and return it or raise `InvalidError`."""
    try:
        valid: S = _validator(cast(Any, section)).validate_python(keys)
    except ValidationError as error:
        raise _worded(error.errors()[0]) from None
    return valid


@cache
def _validator(section: type[Section]) -> SchemaValidator:
    return SchemaValidator(_for_yaml(TypeAdapter(section).core_schema))


def _for_yaml(schema: Any) -> Any:
    """Adapt pydantic's core schema to YAML whose scalars are all still text."""
    if not isinstance(schema, dict):
        return [_for_yaml(part) for part in schema] if isinstance(schema, list) else schema
    inner = ("schema", "items_schema", "values_schema", "choices", "fields", "definitions")
    schema = schema | {key: _for_yaml(schema[key]) for key in inner if key in schema}
    if schema["type"] == "union":
        # Only the member of the value's own shape is tried, so only its errors are reported.
        members = {
            _shape_taken(member["schema"] if "function" in member else member): member
            for member in schema["choices"]
        }
        if len(members) < len(schema["choices"]):
            return schema
        tagged = core_schema.tagged_union_schema(members, _shape_of)
        return core_schema.no_info_before_validator_function(partial(_shaped, [*members]), tagged)
    if schema["type"] in ("dataclass", "dict", "list", *_SCALAR_TYPES):
        ref = schema.pop("ref", None)
        return core_schema.no_info_before_validator_function(
            partial(_read, schema), schema, ref=ref
        )
    return schema


def _shape_taken(schema: Any) -> int:
    return _SHAPES_BY_TYPE.get(schema["type"], _SCALAR)


def _shape_of(value: object) -> int:
    return _MAPPING if isinstance(value, dict) else _LIST if isinstance(value, list) else _SCALAR


def _shaped(shapes: list[int], value: Any) -> Any:
    shape = _shape_of(value)
    if shape in shapes:
        return value
    if shape == _SCALAR and _LIST in shapes:
        # `absent_in: serving` can only mean a list of one.
        return [str(value) if isinstance(value, Null) else value]
    expected = " or ".join(_SHAPE_NAMES[taken] for taken in shapes)
    raise _error("", f" takes {expected}, not {_SHAPE_NAMES[shape]}.")


def _read(schema: Any, value: Any) -> Any:
    """Normalise a YAML value before pydantic validates it, and reject unknown keys and choices."""
    value = _shaped([_shape_taken(schema)], value)
    match schema["type"]:
        case "dataclass":
            known = schema["fields"]
            for key in value:
                if key not in known:
                    advice = did_you_mean(_OTHER_NAMES.get(key, key), known)
                    advice = advice or f" The keys here are {', '.join(known)}."
                    raise InvalidError(f"Unknown key {quote(key)}.{advice}", key)
            return {key: item for key, item in value.items() if not isinstance(item, Null)}
        case "list":
            for number, item in enumerate(value):
                if isinstance(item, Null) and not item:
                    raise _error("", " has an empty item.", number)
        case "literal":
            choices = {str(choice): choice for choice in schema["expected"]}
            if (text := str(value)) in choices:
                return choices[text]
            meant = _OTHER_NAMES.get(text.lower().rstrip("0123456789"), text)
            advice = did_you_mean(meant, choices) or f" Choose from {', '.join(choices)}."
            raise _error(f"{quote(text)} is not a valid ", f".{advice}")
        case "date" if not re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)):
            # pydantic would take a number as seconds since 1970.
            raise _error("", f" cannot be {quote(value)}. Write a date as YYYY-MM-DD.")
        case "int" if "e" in str(value).lower():
            # pydantic takes `1e6` only as a float.
            with suppress(ValueError):
                return float(value)
    return str(value) if isinstance(value, Null) else value


def _error(before: str, after: str, *keys: int) -> PydanticCustomError:
    """Return an error whose message has the key's name between these two parts."""
    return PydanticCustomError("around_key", "", {"before": before, "after": after, "keys": keys})


def _worded(error: ErrorDetails) -> InvalidError:
    keys = [key for key in error["loc"] if key not in _SHAPE_NAMES]
    context = error.get("ctx", {})
    missing = keys.pop() if error["type"] == "missing" else None
    name = next((quote(key) for key in reversed(keys) if isinstance(key, str)), "The schema")
    match error["type"]:
        case "value_error":
            message = str(context["error"])
            keys += getattr(context["error"], "keys", ())
        case "missing":
            message = f"{name} needs {quote(missing)}."
        case "around_key":
            message = f"{context['before']}{name}{context['after']}"
            keys += context["keys"]
        case _:
            expected = error["msg"].replace("Input", "It").partition(", ")[0]
            message = f"{name} cannot be {quote(error['input'])}. {expected}."
    return InvalidError(message, *keys)
