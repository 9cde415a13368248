"""Write a request model's source. The schema's text enters it only as Python literals."""

import inspect
import keyword
import math
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from itertools import count
from typing import Any

from pydantic import BaseModel
from pydantic_core import SchemaError, SchemaValidator, core_schema

from schemaops.checks.validation.cells import constraints_of
from schemaops.schema.column import NUMERIC, Column
from schemaops.schema.load import SchemaFile
from schemaops.schema.values import typed_value
from schemaops.tools.request_model import prelude

_TYPES = {
    "integer": "int", "number": "float", "decimal": "decimal.Decimal", "string": "str",
    "boolean": "bool", "date": "dt.date", "timestamp": "dt.datetime", "binary": "bytes",
    "list": "list[typing.Any]", "struct": "dict[str, typing.Any]",
    "any": "str | int | float | bool | list[typing.Any] | dict[str, typing.Any]",
}  # fmt: skip
# A field of one of these names would hide what the annotations after it use.
_RESERVED = {"int", "float", "str", "bool", "bytes", "list", "dict", "Config", *vars(prelude)}
# Keys that `check` holds a single row to, and that need more than pydantic to enforce.
_UNENFORCED = ("order", "one_hot", "references", "files_in")
# In RE2 these classes are ASCII; in pydantic's regular expressions they are Unicode.
_ASCII = {"d": "0-9", "w": "0-9A-Za-z_", "s": r"\t\n\f\r "}
_FOR_STRPTIME = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%e": "%d", "%Z": "%z"}


class RequestModel:
    def __init__(self, file: SchemaFile) -> None:
        schema, self._classes = file.schema, dict[str, str]()
        # The keys that the model does not enforce, each with its column or name.
        self.unenforced = [("assertions", name) for name in schema.assertions]
        self.unenforced += [("one_hot", name) for name in schema.one_hot]
        columns = {name: column for name, column in schema.columns.items() if column.is_input}
        for name, column in columns.items():
            # This raises for an invalid pattern.
            constraints_of(file, column, ("columns", name))
        self._fields = {_identifier(name) for name in _field_names(columns)}
        self.name = self._class(f"{file.name} request", columns, schema.required_in_request(), "")

    def source(self, comment: str = "") -> str:
        code = inspect.getsource(prelude).partition("\n")[2]
        heading = '"""The model of one serving request, written by `schemaops export`."""\n'
        return "\n\n".join([heading + comment + code, *self._classes.values()])

    def build(self) -> type[BaseModel]:
        names: dict[str, Any] = {"__name__": __name__}
        exec(self.source(), names)
        model: type[BaseModel] = names[self.name]
        return model

    def _class(
        self, title: str, columns: Mapping[str, Column], required: Collection[str], prefix: str
    ) -> str:
        lines, taken = [], set(columns)
        for name, column in columns.items():
            field = name if _is_free(name) else _unused(_identifier(name), taken)
            taken.add(field)
            options: dict[str, Any] = {} if name in required else {"default": None}
            options |= {} if field == name else {"alias": name}
            options |= {"description": column.description} if column.description else {}
            options |= {"repr": False} if column.holds_sensitive else {}
            default = f" = {_call('pydantic.Field', options)}" if options else ""
            annotation = self._annotation(column, prefix + name, name not in required)
            lines.append(f"    {field}: {annotation}{default}\n")
        stem = _identifier(
            "".join(word[:1].upper() + word[1:] for word in re.split(r"[\W_]", title))
        )
        name = _unused(stem, {*self._classes, *self._fields})
        self._classes[name] = f"class {name}(_Row):\n" + ("".join(lines) or "    pass\n")
        return name

    def _annotation(self, column: Column, label: str, is_optional: bool) -> str:
        if column.deprecated:
            return "typing.Any"
        self.unenforced += [(key, label) for key in _UNENFORCED if getattr(column, key)]
        type_ = _TYPES[column.type]
        if column.enum:
            type_ = f"typing.Literal[{', '.join(map(_literal, column.enum))}]"
        elif column.items:
            type_ = f"list[{self._annotation(column.items, f'{label}[]', False)}]"
        elif fields := column.columns:
            required = [n for n, c in fields.items() if not (c.allows_null or c.deprecated)]
            type_ = self._class(f"{label} fields", fields, required, f"{label}.")
        if limits := self._limits(column, label):
            type_ = f"typing.Annotated[{type_}, {_call('pydantic.Field', limits)}]"
        nullable = " | None" if is_optional or column.allows_null else ""
        return f"typing.Annotated[{type_}{nullable}, {_reader(column)}]"

    def _limits(self, column: Column, label: str) -> dict[str, Any]:
        limits = {"ge": column.minimum, "le": column.maximum}
        limits = {key: v for key, v in limits.items() if v not in (math.inf, -math.inf)}
        limits |= {"min_length": column.min_length, "max_length": column.max_length}
        if column.type == "number" and not column.enum:
            limits["allow_inf_nan"] = False
        if column.pattern is not None:
            limits["pattern"] = _for_pydantic(column.pattern)
            self.unenforced += [] if limits["pattern"] else [("pattern", label)]
        if column.not_blank and limits.get("pattern"):
            self.unenforced.append(("not_blank", label))
        elif column.not_blank:
            limits["pattern"] = r"\S"
        self.unenforced += [("enum", label)] if column.enum == [] else []
        return {key: value for key, value in limits.items() if value is not None}


def _reader(column: Column) -> str:
    options: dict[str, Any] = {"kind": column.type}
    if column.missing_values or column.keeps_empty:
        missing: list[object] = [] if column.keeps_empty else ["", *(column.missing_values or ())]
        for marker in (column.missing_values or ()) if column.type in NUMERIC else ():
            with suppress(ValueError):
                missing.append(typed_value(marker, column.type))
        options["missing"] = tuple(missing)
    if column.format:
        options["written"] = re.sub(
            "%-?(.)", lambda m: _FOR_STRPTIME.get(f"%{m[1]}", f"%{m[1]}"), column.format
        )
    return _call("_cell", options | ({"strict": True} if column.strict else {}))


def _for_pydantic(pattern: str) -> str | None:
    """Translate an RE2 pattern for whole values. Return None if pydantic cannot compile it."""

    def translate(match: re.Match[str], in_class: bool = False) -> str:
        text = match[0]
        if len(text) > 1 and text[0] == "[" and not in_class:
            inner = re.sub(r"\\.|\[:\^?\w+:\]|[\[&~]", lambda m: translate(m, True), text[1:])
            return f"[{inner}"
        if len(text) == 1:
            return f"\\{text}"
        if text[0] == "\\" and (members := _ASCII.get(text[1].lower())):
            return f"[^{members}]" if text[1].isupper() else members if in_class else f"[{members}]"
        return {r"\b": r"(?-u:\b)", r"\<": "<", r"\>": ">"}.get(text, text)

    escapes_and_classes = r"\\.|\[\^?\]?(?:\\.|\[:\^?\w+:\]|[^\]\\])*\]"
    anchored = f"^(?:{re.sub(escapes_and_classes, translate, pattern)})$"
    with suppress(SchemaError):
        SchemaValidator(core_schema.str_schema(pattern=anchored))
        return anchored
    return None


def _call(function: str, options: Mapping[str, Any]) -> str:
    return f"{function}({', '.join(f'{key}={_literal(v)}' for key, v in options.items())})"


def _literal(value: object) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, date):
        return "dt" + repr(value).removeprefix("datetime")
    if isinstance(value, Decimal):
        return f"decimal.{value!r}"
    return f"float('{value}')" if value in (math.inf, -math.inf) else repr(value)


def _field_names(columns: Mapping[str, Column]) -> Iterator[str]:
    for name, column in columns.items():
        yield name
        yield from _field_names({step or "": child for step, child in column.children.items()})


def _is_free(name: str) -> bool:
    is_taken = keyword.iskeyword(name) or name in _RESERVED or hasattr(BaseModel, name)
    return bool(re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII)) and not is_taken


def _identifier(name: str) -> str:
    plain = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
    return next(each for each in (plain, f"{plain}_", f"column_{plain}") if _is_free(each))


def _unused(stem: str, taken: Collection[str]) -> str:
    names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
    return next(name for name in names if name not in taken)
