"""A schema being imported. Each fact is tried as it comes, and one that does not fit is listed."""

import math
import re
from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import msgspec

from schemaops.constraints.pattern import Pattern
from schemaops.expressions import Expression, ExpressionError
from schemaops.integrations.interop.fields import Fields
from schemaops.integrations.interop.losses import Losses
from schemaops.schema.column import Column
from schemaops.schema.dataset import FORMAT_VERSION, Schema
from schemaops.schema.load import schema_text
from schemaops.schema.values import typed_value
from schemaops.synth.naming import column_term, unused_name
from schemaops.text import quote, spell

# By the names that pandas, polars, Spark and SQL databases give them, in lower case.
_TYPES = {
    "integer": r"u?(tiny|small|medium|big|huge|byte)?int(eger)?\d*|long|short|(big|small)?serial",
    "number": r"float\d*|double( precision)?|real",
    "decimal": r"(big)?(decimal|numeric)\d*|number",
    "string": r"str(ing)?|utf8|n?text|n?(var)?char(acter)?2?( varying)?|uuid",
    "boolean": r"bool(ean)?",
    "date": r"date(32)?",
    "timestamp": r"(datetime|timestamp).*",
    "binary": r"bytes|bytea|(var)?binary|blob",
    "list": r"array|list",
    "struct": r"struct|record",
    # These say how cells are stored, and not what they hold.
    "any": r"object|category|categorical|variant|jsonb?|any",
}
# Types that allow less than ours of the same kind.
_NARROW = re.compile(r"^u.*int|int(8|16|32)$|tiny|small|short|(decimal|numeric|number)\d*\(|uuid")
_BOUNDS = {">": "minimum", "<": "maximum"}
_TIGHTER = {"minimum": max, "min_length": max, "maximum": min, "max_length": min}


class ColumnDraft:
    def __init__(self, draft: "Draft", name: str, is_nested: bool = False) -> None:
        self.draft, self.name, self.is_nested = draft, name, is_nested
        self.keys: dict[str, Any] = {"type": "any"}

    def child(self, name: str) -> "ColumnDraft":
        return ColumnDraft(self.draft, f"{self.name}{name}", is_nested=True)

    def lose(self, what: str, why: str = "") -> None:
        self.draft.losses.add(what, self.name, why)

    def lose_rest(self, fields: Fields, prefix: str = "") -> None:
        for key in fields.leftovers():
            self.lose(quote(f"{prefix}{key}"))

    def set_type(self, written: str | None) -> None:
        """Take the type from its name in another tool."""
        text = (written or "any").lower().strip()
        stem = "array" if text.endswith("[]") else re.split(r"\s*[(\[<]", text)[0]
        found = next((kind for kind, names in _TYPES.items() if re.fullmatch(names, stem)), None)
        self.keys["type"] = found or "any"
        if not found:
            self.lose(f"The type {quote(written)}", "it is `any` here")
        elif found == "string" and (length := re.search(r"char.*\((\d+)\)", text)):
            self.set("max_length", int(length[1]))
        elif _NARROW.search(text) or (found in ("list", "struct") and stem != text):
            self.lose(f"The details of the type {quote(written)}", f"it is any {found} here")

    def set(self, key: str, value: Any) -> None:
        """None sets nothing. A second bound or list of values narrows the first."""
        if value is None:
            return
        keys = self.keys | {key: value}
        if keys["type"] == "any" and key in (*_TIGHTER, "enum", "pattern"):
            keys["type"] = "string" if key.endswith("length") else _type_of(value)
        try:
            column = msgspec.convert(keys, Column)
            Pattern.of(column)
            if key in self.keys and self.keys[key] != value:
                keys[key] = self._narrowed(key, getattr(column, key))
                msgspec.convert(keys, Column)
        except (msgspec.ValidationError, ValueError) as error:
            self.lose(f"The {quote(key)}", str(error).partition(" - at ")[0].rstrip("."))
        else:
            self.keys.update(keys)

    def _narrowed(self, key: str, value: Any) -> Any:
        earlier = getattr(msgspec.convert(self.keys, Column), key)
        if key == "pattern":
            raise ValueError(f"a column has one pattern, so {quote(value)} is left out")
        if key == "enum":
            return [item for item in earlier if item in value]
        return _TIGHTER[key](earlier, value) if key in _TIGHTER else value

    def allow(self, values: Sequence[Any]) -> None:
        self.set("enum", [value for value in values if value is not None])

    def bound(self, side: str, value: Any, inclusive: bool = True) -> None:
        """`side` is `>` or `<`. Bounds are inclusive here, so a strict one is an assertion."""
        if value is None:
            return
        is_finite = isinstance(value, int | float | Decimal) and Decimal(value).is_finite()
        if self.keys["type"] == "integer" and is_finite:
            # The nearest whole number on the allowed side.
            if side == ">":
                self.set("minimum", math.ceil(value) if inclusive else math.floor(value) + 1)
            else:
                self.set("maximum", math.floor(value) if inclusive else math.ceil(value) - 1)
            return
        self.set(_BOUNDS[side], value)
        if not inclusive and _BOUNDS[side] in self.keys:
            self.require("above" if side == ">" else "below", f"{side} {self._literal(value)}")

    def forbid(self, values: Sequence[Any]) -> None:
        if self.keys["type"] == "any":
            self.keys["type"] = _type_of(list(values))
        self.require("is_not", f"not in [{', '.join(map(self._literal, values))}]")

    def _literal(self, value: Any) -> str:
        if self.keys["type"] in ("string", "date", "timestamp"):
            return repr(spell(value))
        try:
            return spell(typed_value(value, self.keys["type"]))
        except ValueError:
            return repr(spell(value))

    def require(self, suffix: str, condition: str) -> None:
        """Add an assertion that starts with the column and goes on with `condition`."""
        text = column_term(self.name) + ("" if condition.startswith(".") else " ") + condition
        try:
            if self.is_nested:
                raise ExpressionError("an assertion cannot look inside a column")
            Expression(text, {self.name: msgspec.convert(self.keys, Column)})
        except ExpressionError as error:
            self.lose(f"The condition {quote(condition)}", str(error).rstrip("."))
            return
        assertions = self.draft.assertions
        assertions[unused_name(f"{self.name}_{suffix}", assertions)] = text


def _type_of(value: Any) -> str:
    """For a column whose file gives no type, the loosest one that its constraint fits."""
    values = value if isinstance(value, list) else [value]
    kinds: dict[str, Any] = {
        "boolean": bool,
        "number": (int, float, Decimal),
        "timestamp": datetime,
        "date": date,
    }
    fitting = (name for name, kind in kinds.items() if all(isinstance(v, kind) for v in values))
    return next(fitting, "string") if values else "string"


class Draft:
    def __init__(self, root: Fields) -> None:
        self._root = root
        self.keys: dict[str, Any] = {}
        self.columns: dict[str, ColumnDraft] = {}
        self.assertions: dict[str, str] = {}
        self.losses = Losses()

    def column(self, name: str, fields: Fields) -> ColumnDraft:
        if name in self.columns:
            raise fields.error(f"The column {quote(name)} is described twice.")
        self.columns[name] = ColumnDraft(self, name)
        return self.columns[name]

    def lose_rest(self, fields: Fields, prefix: str = "") -> None:
        for key in fields.leftovers():
            self.losses.add(quote(f"{prefix}{key}"))

    def unique_together(self, names: Sequence[Any]) -> None:
        names = [str(name) for name in names]
        keyed = [n for n, column in self.columns.items() if column.keys.get("role") == "id"]
        if not names or sorted(names) == sorted(keyed):
            return
        if len(names) == 1 and names[0] in self.columns:
            self.columns[names[0]].set("unique", True)
            return
        fits = not keyed and all(name in self.columns for name in names)
        why = "they have `role: id`, which also keeps them from the model" if fits else ""
        for name in names:
            self.losses.add("The joint uniqueness", name, why)
            if fits:
                self.columns[name].set("role", "id")

    def text(self) -> str:
        if not self.columns:
            raise self._root.error("The file describes no columns. Is `--from` right?")
        plain = {key: value for key, value in self.keys.items() if value is not None}
        columns = {name: column.keys for name, column in self.columns.items()}
        try:
            schema = msgspec.convert(
                plain | {"schemaops": FORMAT_VERSION, "columns": columns}, Schema
            )
        except msgspec.ValidationError as error:
            raise self._root.error(f"This does not make a valid schema: {error}") from None
        schema.assertions |= self.assertions
        return self.losses.listed("# ") + schema_text(schema)
