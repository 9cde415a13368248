"""Build a schema during an import, adding each constraint or reporting why it cannot be added."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from schemaops.checks.validation.constraints.pattern import Pattern
from schemaops.core.text import listing, quote, spell, unused_name
from schemaops.engine.expressions import Expression, ExpressionError
from schemaops.engine.expressions.terms import column_term
from schemaops.integrations.interop.fields import Fields
from schemaops.integrations.interop.losses import Losses
from schemaops.schema.column import Column
from schemaops.schema.dataset import FORMAT_VERSION, Schema
from schemaops.schema.load import schema_text
from schemaops.schema.section import InvalidError
from schemaops.schema.validation import validate
from schemaops.schema.values import typed_value

# Patterns for each type's lower-case names in pandas, polars, Spark and SQL databases.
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
# Types that are narrower than the matching schemaops type.
_NARROW = re.compile(r"^u.*int|int(8|16|32)$|tiny|small|short|(decimal|numeric|number)\d*\(|uuid")
_BOUNDS = {">": "minimum", "<": "maximum"}
# The keys from which the type of an untyped column is inferred.
_TYPED_KEYS = ("minimum", "maximum", "min_length", "max_length", "enum", "pattern")
# How two values of one key combine into one that keeps both constraints.
_COMBINE: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(("minimum", "min_length", "unique", "sensitive"), max),
    **dict.fromkeys(("maximum", "max_length", "max_null_share", "tolerance", "nullable"), min),
    "enum": lambda first, second: [value for value in first if value in second],
    "missing_values": lambda first, second: list(dict.fromkeys(first + second)),
    "description": lambda first, second: f"{first} {second}",
}


class ColumnDraft:
    def __init__(self, draft: "Draft", name: str, is_nested: bool = False) -> None:
        self.draft, self.name, self.is_nested = draft, name, is_nested
        self.keys: dict[str, Any] = {"type": "any"}
        # The `TABLE.COLUMN` of each foreign key.
        self.foreign_keys: list[str] = []

    def child(self, name: str) -> "ColumnDraft":
        return ColumnDraft(self.draft, f"{self.name}{name}", is_nested=True)

    def field(
        self, name: str, fields: dict[str, "ColumnDraft"]
    ) -> AbstractContextManager["ColumnDraft"]:
        """Yield a draft of a struct field, and add it to `fields` when the block ends."""
        return _added(self.child(f".{name}"), name, fields)

    def set_fields(self, fields: dict[str, "ColumnDraft"]) -> None:
        self.set("columns", {name: field.keys for name, field in fields.items()} or None)

    def lose(self, what: str, why: str = "") -> None:
        self.draft.losses.add(what, self.name, why)

    def report_unused(self, fields: Fields, prefix: str = "") -> None:
        for key in fields.unused():
            self.lose(quote(f"{prefix}{key}"))

    def set_type(self, written: str | None) -> None:
        """Set the type from another tool's name for it."""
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
        """Set a key unless the value is None. A repeated constraint narrows the earlier one."""
        if value is None:
            return
        keys = self.keys | {key: value}
        if keys["type"] == "any" and key in _TYPED_KEYS:
            keys["type"] = "string" if key.endswith("length") else _type_of(value)
        try:
            if key != "type" and self.keys.get(key, value) != value:
                keys[key] = self._combined(key, value)
            if keys.get("nullable") is False:
                keys.pop("max_null_share", None)
            Pattern.of(self._validated(keys))
        except ValueError as error:
            self.lose(f"The {quote(key)}", str(error).rstrip("."))
        else:
            # In place, since a parent column may already hold this mapping.
            self.keys.clear()
            self.keys.update(keys)

    def _validated(self, keys: dict[str, Any]) -> Column:
        if self.is_nested:
            validate(Column, {"type": "list", "items": keys})
        return validate(Column, keys)

    def _combined(self, key: str, value: Any) -> Any:
        if key not in _COMBINE:
            raise ValueError(f"a column has only one, so {quote(value)} is left out")
        both = self._validated(self.keys), self._validated(self.keys | {key: value})
        return _COMBINE[key](*(getattr(column, key) for column in both))

    def merge(self, other: "ColumnDraft") -> None:
        """Add a second description of the same column. Both must hold."""
        if self.keys["type"] == "any":
            self.set("type", other.keys["type"])
        elif other.keys["type"] not in ("any", self.keys["type"]):
            self.lose(f"The second type, {other.keys['type']},")
        if "absent_in" not in other.keys:
            self.keys.pop("absent_in", None)
        if self.keys.get("nullable") and not other.keys.get("nullable"):
            self.set("nullable", False)
        for key, value in other.keys.items():
            if key != "type" and (key in self.keys or key not in ("nullable", "absent_in")):
                self.set(key, value)
        self.foreign_keys += other.foreign_keys

    def resolve_foreign_keys(self, targets: Mapping[str, Column]) -> None:
        """Turn foreign keys into `references`, and report those that cannot be resolved."""
        for reference in dict.fromkeys(self.foreign_keys):
            what, target = f"The reference to {quote(reference)}", targets.get(reference)
            if target is None:
                key = quote(f"references: {reference}")
                self.lose(what, f"add {key} once that table has a schema with a snapshot")
            elif self.keys["type"] in ("any", target.type):
                self.set("type", target.type)
                self.set("references", reference)
            else:
                self.lose(what, f"both columns need the same type, and that one is {target.type}")

    def allow(self, values: Sequence[Any]) -> None:
        self.set("enum", [value for value in values if value is not None])

    def bound(self, side: str, value: Any, inclusive: bool = True) -> None:
        """Add a lower (`>`) or upper (`<`) bound. An exclusive one may need an assertion."""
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
        values = [value for value in values if value is not None]
        if self.keys["type"] == "any":
            self.keys["type"] = _type_of(values)
        self.require("is_not", f"not in [{', '.join(map(self._literal, values))}]")

    def _literal(self, value: Any) -> str:
        if self.keys["type"] in ("string", "date", "timestamp"):
            return repr(spell(value))
        try:
            return spell(typed_value(value, self.keys["type"]))
        except ValueError:
            return repr(spell(value))

    def require(self, suffix: str, condition: str) -> None:
        """Add the assertion `COLUMN condition`, or report why it cannot be expressed."""
        text = column_term(self.name) + ("" if condition.startswith(".") else " ") + condition
        try:
            if self.is_nested:
                raise ExpressionError("an assertion cannot look inside a column")
            Expression(text, {self.name: validate(Column, self.keys)})
        except ExpressionError as error:
            self.lose(f"The condition {quote(condition)}", str(error).rstrip("."))
            return
        assertions = self.draft.assertions
        assertions[unused_name(f"{self.name}_{suffix}", assertions)] = text


@contextmanager
def _added(column: ColumnDraft, name: str, known: dict[str, ColumnDraft]) -> Iterator[ColumnDraft]:
    """Add the column once it has been described. Two descriptions under one name are merged."""
    yield column
    if known.setdefault(name, column) is not column:
        known[name].merge(column)


def _type_of(value: Any) -> str:
    """Infer a column type from a constraint's value, for a column that declares none."""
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

    def column(self, name: str) -> AbstractContextManager[ColumnDraft]:
        return _added(ColumnDraft(self, name), name, self.columns)

    def report_unused(self, fields: Fields, prefix: str = "") -> None:
        for key in fields.unused():
            self.losses.add(quote(f"{prefix}{key}"))

    def unique_together(self, names: Sequence[Any]) -> None:
        key = [*dict.fromkeys(map(str, names))]
        if unknown := [name for name in key if name not in self.columns]:
            why = f"the schema lacks {listing(unknown)}"
            self.losses.add(f"The uniqueness of {listing(key)}", why=why)
        elif len(key) == 1:
            self.columns[key[0]].set("unique", True)
        elif key and {*key} not in map(set, self.keys.setdefault("unique", [])):
            self.keys["unique"].append(key)

    def require_columns(self) -> None:
        if not self.columns:
            raise self._root.error("The file describes no columns. Is `--from` right?")

    def text(self, targets: Mapping[str, Column]) -> str:
        """Return the schema as YAML. `targets` are the columns that foreign keys may refer to."""
        for column in self.columns.values():
            if "snapshots" in self.keys and column.foreign_keys:
                # This is an exported schema coming back, with the references that it had.
                column.set("references", column.foreign_keys.pop(0))
            column.resolve_foreign_keys(targets)
        plain = {key: value for key, value in self.keys.items() if value is not None}
        columns = {name: column.keys for name, column in self.columns.items()}
        try:
            schema = validate(Schema, plain | {"schemaops": FORMAT_VERSION, "columns": columns})
        except InvalidError as error:
            raise self._root.error(f"This does not make a valid schema: {error}") from None
        schema.assertions |= self.assertions
        return self.losses.listed("# ") + schema_text(schema)
