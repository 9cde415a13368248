"""Load a schema file. Each scalar is read as the type that the model gives its key."""

import types
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import msgspec

from schemaops.errors import SchemaopsError
from schemaops.findings import Keys, Location
from schemaops.repo.paths import dataset_name
from schemaops.schema.dataset import FORMAT_VERSION, Schema
from schemaops.schema.snapshot import KINDS
from schemaops.text import did_you_mean, no_such, quote
from schemaops.yamltext.nodes import Document, Node
from schemaops.yamltext.write import dump

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# What other tools call the same things.
_OTHER_NAMES = {
    "int": "integer", "float": "number", "double": "number", "str": "string", "text": "string",
    "category": "string", "bool": "boolean", "datetime": "timestamp", "array": "list",
    "object": "struct", "target": "label", "min": "minimum", "max": "maximum", "regex": "pattern",
    "values": "enum", "dtype": "type",
}  # fmt: skip
_SHAPES = {"scalar": "a single value", "list": "a list", "mapping": "keys with values"}


class SchemaFile(NamedTuple):
    path: str
    schema: Schema
    document: Document

    @property
    def name(self) -> str:
        return dataset_name(self.path)

    def location(self, *keys: str | int) -> Location:
        return Location(self.path, self.document.line_of(keys))

    def error(self, message: str, *keys: str | int) -> SchemaopsError:
        return SchemaopsError(message, self.path, self.document.line_of(keys))

    def require_snapshot(self, name: str) -> None:
        """A kind's name is a snapshot's too, whether or not the schema gives it a path."""
        known = [*self.schema.snapshots, *KINDS]
        if name not in known:
            raise self.error(no_such("snapshot", name, known), "snapshots")


def parse_schema(content: bytes, path: str) -> SchemaFile:
    document = Document(content, path)
    version = document.root.child("schemaops")
    if version is None:
        raise document.error(f"A schema starts with `schemaops: {FORMAT_VERSION}`.", 0)
    if version.text.isdecimal() and float(version.text) > FORMAT_VERSION:
        message = f"Format {version.text} is newer than this schemaops can read. Upgrade it."
        raise document.error(message, version.start)
    return SchemaFile(path, _Reader(document).read(document.root, Schema, ()), document)


def schema_text(schema: Schema) -> str:
    return dump(to_plain(schema))


def to_plain(section: msgspec.Struct) -> dict[str, Any]:
    """Return the keys that differ from their defaults, as they would be written."""
    plain: dict[str, Any] = msgspec.to_builtins(section, builtin_types=(date, datetime, Decimal))
    return plain


@cache
def _fields(section: type[msgspec.Struct]) -> tuple[dict[str, Any], list[str]]:
    """Return the section's keys with their types, and the keys that are required."""
    fields = msgspec.structs.fields(section)
    return {f.name: f.type for f in fields}, [f.name for f in fields if f.required]


def _bare(hint: Any) -> Any:
    return get_args(hint)[0] if get_origin(hint) is Annotated else hint


@cache
def _by_shape(hint: Any) -> dict[str, Any]:
    """Map each kind of node to the member of the union that reads it."""
    is_union = get_origin(_bare(hint)) in (Union, types.UnionType)
    shapes: dict[str, Any] = {}
    for member in get_args(_bare(hint)) if is_union else [hint]:
        origin = get_origin(_bare(member)) or _bare(member)
        if origin is types.NoneType:
            shapes["null"] = None
        elif origin is list:
            shapes["list"] = _bare(member)
        elif origin is dict or hasattr(origin, "__struct_fields__"):
            shapes["mapping"] = _bare(member)
        else:
            shapes["scalar"] = shapes["scalar"] | member if "scalar" in shapes else member
    return shapes


class _Reader:
    """msgspec checks the scalars; this walk adds the lines and suggestions that it lacks."""

    def __init__(self, document: Document) -> None:
        self._document = document

    def read(self, node: Node, hint: Any, keys: Keys) -> Any:
        shapes = _by_shape(hint)
        if node.kind == "scalar" and "scalar" not in shapes and "list" in shapes:
            # `absent_in: serving` can only mean a list of one.
            return [self.read(node, get_args(shapes["list"])[0], keys)]
        if node.kind not in shapes:
            expected = " or ".join(_SHAPES[shape] for shape in shapes if shape in _SHAPES)
            raise self._error(f"{_name(keys)} takes {expected}, not {_SHAPES[node.kind]}.", keys)
        hint = shapes[node.kind]
        if node.kind == "scalar":
            return self._scalar(node.text, hint, keys)
        if node.kind == "list":
            (item,) = get_args(hint)
            return [self._item(child, item, (*keys, i)) for i, child in enumerate(node.items)]
        if get_origin(hint) is dict:
            item = get_args(hint)[1]
            return {k: self.read(child, item, (*keys, k)) for k, (_, child) in node.entries.items()}
        return self._section(node, hint, keys)

    def _item(self, node: Node, hint: Any, keys: Keys) -> Any:
        if node.is_null and not node.text:
            raise self._error(f"{_name(keys)} has an empty item.", keys)
        return self.read(node, hint, keys)

    def _section(self, node: Node, section: type[msgspec.Struct], keys: Keys) -> Any:
        hints, required = _fields(section)
        given = {}
        for key, (_, child) in node.entries.items():
            if key not in hints:
                advice = (
                    did_you_mean(_OTHER_NAMES.get(key, key), hints)
                    or f" The keys here are {', '.join(hints)}."
                )
                raise self._error(f"Unknown key {quote(key)}.{advice}", (*keys, key))
            if not child.is_null:
                given[key] = self.read(child, hints[key], (*keys, key))
        for key in required:
            if key not in given:
                raise self._error(f"{_name(keys)} needs `{key}`.", keys)
        try:
            return section(**given)
        except ValueError as error:
            raise self._error(str(error), (*keys, *getattr(error, "keys", ()))) from None

    def _scalar(self, text: str, hint: Any, keys: Keys) -> Any:
        bare = _bare(hint)
        if bare is Any or hint is str:
            return text
        if get_origin(bare) is Literal:
            choices = {str(choice): choice for choice in get_args(bare)}
            if text in choices:
                return choices[text]
            meant = _OTHER_NAMES.get(text.lower().rstrip("0123456789"), text)
            advice = did_you_mean(meant, choices) or f" Choose from {', '.join(choices)}."
            raise self._error(f"{quote(text)} is not a valid {_name(keys)}.{advice}", keys)
        try:
            word = _BOOLEANS.get(text.lower(), text) if bare is bool else text
            if bare is float and text.startswith("."):
                word = f"0{text}"
            return msgspec.convert(word, hint, strict=False)
        except msgspec.ValidationError as error:
            expected = str(error).partition(", got")[0]
            raise self._error(f"{_name(keys)} cannot be {quote(text)}. {expected}.", keys) from None

    def _error(self, message: str, keys: Keys) -> SchemaopsError:
        return SchemaopsError(message, self._document.path, self._document.line_of(keys))


def _name(keys: Keys) -> str:
    return next((quote(key) for key in reversed(keys) if isinstance(key, str)), "The schema")
