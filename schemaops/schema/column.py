"""A column's type, role and constraints, as the schema declares them."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Annotated, Literal

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import no_such
from schemaops.schema.order import ItemOrder
from schemaops.schema.period import UNIT_SECONDS, Period
from schemaops.schema.section import Count, InvalidError, Section, Share, Value, doc
from schemaops.schema.skew import SkewLimits, Statistics
from schemaops.schema.values import format_pattern, typed_value

ColumnType = Literal[
    "integer", "number", "decimal", "string", "boolean", "date", "timestamp", "binary", "list",
    "struct", "any",
]  # fmt: skip
Role = Literal[
    "feature", "label", "id", "group", "time", "prediction", "score", "weight", "metadata"
]
NUMERIC = ("integer", "number", "decimal")
ORDERED = (*NUMERIC, "date", "timestamp")
SCALAR = (*ORDERED, "string", "boolean")
_TYPES_BY_KEY = {
    "minimum": ORDERED,
    "maximum": ORDERED,
    "enum": SCALAR,
    "pattern": ("string",),
    "not_blank": ("string",),
    "strict": ("string",),
    "order": ("list",),
    "min_length": ("string", "binary", "list"),
    "max_length": ("string", "binary", "list"),
    "files_in": ("string", "list"),
    "format": ("date", "timestamp"),
    "frequency": ("date", "timestamp"),
    "max_age": ("date", "timestamp"),
    "items": ("list",),
    "columns": ("struct",),
}
_WHOLE_COLUMN_KEYS = (
    "role", "absent_in", "known_at", "unique", "references", "stats", "skew", "standardised",
    "one_hot", "advances", "open_ended", "files_in", "frequency", "max_age",
)  # fmt: skip


class Column(Section):
    """What a column holds, and what it is for."""

    type: Annotated[ColumnType, doc("How cells are read.")]
    role: Annotated[Role, doc("What the column is for. Several `id` columns form one key.")] = (
        "feature"
    )
    description: Annotated[str | None, doc("What the column means.")] = None
    sensitive: Annotated[bool, doc("Its values appear in no output, patch or cache.")] = False
    deprecated: Annotated[bool, doc("It may be absent, and its cells are not checked.")] = False
    absent_in: Annotated[list[str], doc("Snapshots, or kinds of them, that may lack it.")] = []
    advances: Annotated[
        bool, doc("It moves on with time, like a month, a serial number or a release.")
    ] = False
    open_ended: Annotated[
        bool, doc("Its values name things, such as users or products, and new ones keep coming.")
    ] = False
    known_at: Annotated[
        str | None, doc("The column that says when the value became known, or `outcome`.")
    ] = None
    format: Annotated[
        str | None,
        doc(
            "How dates are written, such as `%d/%m/%Y`. It takes `%Y %y %m %d %j %b %B %a %A %H "
            "%I %M %S %f %p %z %Z %s %F %T %R`, with English names. `%y` means 1969 to 2068. A "
            "format without a time allows a time after it."
        ),
    ] = None
    frequency: Annotated[
        str | None, doc("Each group has rows in every such period: `1 hour`, `1 business day`.")
    ] = None
    max_age: Annotated[
        str | None, doc("How old each group's latest row may be, such as `7 days`.")
    ] = None
    strict: Annotated[
        bool, doc("A JSON number, boolean, list or object is a wrong type, and not read as text.")
    ] = False
    nullable: Annotated[bool, doc("Cells may be missing: null, empty or NaN.")] = False
    max_null_share: Annotated[Share | None, doc("The largest share of missing cells.")] = None
    missing_values: Annotated[
        list[str] | None,
        doc(
            "Cells that mean missing, such as `NA`. With `[]`, even an empty string is a value: "
            "in CSV a quoted one, or any if the column is not nullable."
        ),
    ] = None
    unique: Annotated[bool, doc("No value repeats within a snapshot.")] = False
    references: Annotated[
        str | None, doc("`DATASET.COLUMN`: every value must occur in that column.")
    ] = None
    files_in: Annotated[
        str | None, doc("Its values are paths of files, from this folder (relative to the schema).")
    ] = None
    minimum: Annotated[Value, doc("The smallest value allowed.")] = None
    maximum: Annotated[Value, doc("The largest value allowed.")] = None
    pattern: Annotated[str | None, doc("An RE2 expression that the whole value matches.")] = None
    not_blank: Annotated[bool, doc("Text holds more than white space.")] = False
    min_length: Annotated[Count | None, doc("Minimum characters, bytes or items.")] = None
    max_length: Annotated[Count | None, doc("Maximum characters, bytes or items.")] = None
    tolerance: Annotated[
        Share,
        doc(
            "The share of rows that may break its value constraints, taken together, and get only "
            "a note. It does not cover nulls or wrong types."
        ),
    ] = 0
    enum: Annotated[list[Value] | None, doc("The values allowed.")] = None
    one_hot: Annotated[bool, doc("Each list holds one 1, and otherwise 0.")] = False
    standardised: Annotated[bool, doc("Mean 0 and variance 1, within sampling error.")] = False
    stats: Annotated[Statistics | None, doc("Bounds on statistics of the column.")] = None
    skew: Annotated[SkewLimits | None, doc("How far it may differ from the baseline.")] = None
    order: Annotated[ItemOrder | None, doc("The order that a list's items keep.")] = None
    items: Annotated[
        "Column | None",
        doc("What each item of a list holds. Keys for whole columns, like `unique`, are refused."),
    ] = None
    columns: Annotated[
        "dict[str, Column] | None",
        doc("The fields of a struct, declared as `items` is. An absent field is missing."),
    ] = None

    def __post_init__(self) -> None:
        for key, types in _TYPES_BY_KEY.items():
            is_set = getattr(self, key) is not None and getattr(self, key) is not False
            if is_set and self.type not in types:
                message = f"`{key}` does not apply to type {self.type}, only to {', '.join(types)}."
                raise InvalidError(message, key)
        if self.format is not None:
            try:
                format_pattern(self.format)
            except ValueError as error:
                raise InvalidError(str(error), "format") from None
        for key in ("frequency", "max_age"):
            if getattr(self, key) is not None:
                self._check_period(key)
        for key in ("minimum", "maximum"):
            if getattr(self, key) is not None:
                setattr(self, key, self._typed(getattr(self, key), key))
        if self.enum is not None:
            self.enum = [self._typed(value, "enum", i) for i, value in enumerate(self.enum)]
        for low, high in (("minimum", "maximum"), ("min_length", "max_length")):
            bounds = getattr(self, low), getattr(self, high)
            if None not in bounds and bounds[0] > bounds[1]:
                raise InvalidError(f"`{low}` is above `{high}`, so no value can pass.", low)
        for field, child in self.children.items():
            place = ("items",) if field is None else ("columns", field)
            for key in _WHOLE_COLUMN_KEYS:
                if getattr(child, key) not in (None, False, [], "feature"):
                    raise InvalidError(f"`{key}` does not apply inside a {self.type}.", *place, key)
        if self.order:
            self._check_order(self.order)
        if self.one_hot and self.type != "list":
            message = (
                "`one_hot` is for lists. A group of columns goes in the schema's own `one_hot`."
            )
            raise InvalidError(message, "one_hot")
        if self.standardised and self.type not in NUMERIC:
            raise InvalidError("`standardised` applies only to numbers.", "standardised")
        if self.stats and (
            stat := self.stats.inapplicable_key(self.type in NUMERIC, self.type == "string")
        ):
            raise InvalidError(f"`{stat}` does not apply to type {self.type}.", "stats", stat)

    def _check_period(self, key: str) -> None:
        try:
            period = Period.parse(getattr(self, key))
        except ValueError as error:
            raise InvalidError(str(error), key) from None
        if (key, self.type) == ("frequency", "date") and period.seconds < UNIT_SECONDS["day"]:
            raise InvalidError("Dates cannot be less than a day apart. Use type timestamp.", key)

    def _check_order(self, order: ItemOrder) -> None:
        fields = (self.items and self.items.columns) or {}
        if order.by is not None and order.by not in fields:
            raise InvalidError(no_such("field", order.by, fields), "order", "by")
        if not self.items or self.ordered_field.type != "string":
            message = "`order` needs `items` that are strings, or a string field of theirs in `by`."
            raise InvalidError(message, "order")
        known = self.ordered_field.enum
        for value in order.named if known else ():
            if known and value not in known:
                raise InvalidError(no_such("`enum` value", value, map(str, known)), "order")

    def _typed(self, value: object, *keys: str | int) -> object:
        try:
            return typed_value(value, self.type)
        except ValueError as error:
            raise InvalidError(str(error), *keys) from None

    def with_strings(self, change: Callable[["Column"], "Column"]) -> "Column":
        """Return a copy with `change` applied to each string column, at any depth."""
        if self.type == "string":
            return change(self)
        inner = {step: child.with_strings(change) for step, child in self.children.items()}
        fields = {name: child for name, child in inner.items() if name is not None}
        return replace(self, items=inner.get(None), columns=fields or None) if inner else self

    def excused_by_role(self, kind: str) -> bool:
        """Whether its role lets this kind of snapshot omit it, as serving omits the label."""
        later = {"serving": ("label", "weight"), "training": ("prediction", "score")}
        return self.role in later.get(kind, ())

    @property
    def is_input(self) -> bool:
        """Whether a serving request can hold it: it is no outcome, and no output of the model."""
        is_later = self.role in ("label", "weight", "prediction", "score")
        return not is_later and self.known_at != "outcome"

    @property
    def allows_null(self) -> bool:
        return self.nullable or self.max_null_share is not None

    @property
    def keeps_empty(self) -> bool:
        """Whether an empty string is a value, not a missing cell."""
        return self.missing_values == [] and self.type in ("string", "binary", "any")

    @property
    def children(self) -> dict[str | None, "Column"]:
        """A struct's fields by name, or a list's items under None."""
        return {None: self.items} if self.items else dict((self.columns or {}).items())

    @property
    def ordered_field(self) -> "Column":
        """The column that a list's `order` constrains: its items, or one of their fields."""
        items, field = self.children[None], self.order.by if self.order else None
        return items if field is None else items.children[field]

    @property
    def holds_sensitive(self) -> bool:
        return self.sensitive or any(child.holds_sensitive for child in self.children.values())


def require_columns(names: Iterable[str], known: Collection[str], path: str | None = None) -> None:
    for name in names:
        if name not in known:
            raise SchemaopsError(no_such("column", name, known), path)
