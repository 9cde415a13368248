"""What is known of a value without running the code, and the suspicions that travel with it."""

import ast
from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from schemaops.findings import Severity

UNKNOWN: Any = object()
A_DRAW = "a random draw"
# The step from rows to one of them.
ONE_ROW = -1
# A set of rows: where they were loaded, then each selection that narrowed them.
Rows = tuple[int, ...]
# Stands for the rows of a polars expression, which has none of its own.
EXPRESSION = frozenset[Rows]([(-2,)])


class Site(Struct, frozen=True):
    """A place in the checked file."""

    line: int
    # The lines on which an `ignore` comment counts.
    span: tuple[int, int]
    # The functions that it lies in, outermost first.
    owner: str = ""
    # Where the fault itself stands, if this line only calls into another module.
    beyond: tuple[str, int] | None = None


class Suspect(Struct, eq=False):
    """A possible fault. What later happens to its value convicts or clears it."""

    rule: str
    topic: str
    site: Site
    message: str
    hint: str
    severity: Severity = "warning"
    guilty: bool = False
    # Outranks `guilty`.
    cleared: bool = False
    # The generator that a draw uses, or the column that a statistic was taken of.
    about: str = ""
    # The rows that a fit learned from.
    rows: frozenset[Rows] = frozenset()
    # Other orders that are kept if this one is.
    others: "tuple[Suspect, ...]" = ()
    # The columns that a fit has changed, or none if that is not known.
    columns: frozenset[object] = frozenset()


class Value(Struct, eq=False):
    const: Any = UNKNOWN
    # The dotted name, when this is a library's module, function or class.
    ref: str = ""
    # Such as `text`, `number`, `set`, `list`, or a family of library objects such as `polars`.
    kind: str = ""
    # The function, class, instance or module, when the repository defines it.
    code: Any = None
    # Any one element; each element; the entries with constant keys.
    item: "Value | None" = None
    items: "tuple[Value, ...] | None" = None
    fields: "dict[str, Value] | None" = None
    # What makes it differ from run to run, such as "the clock".
    volatile: str = ""
    # Whether it is volatile on some paths only.
    fallback: bool = False
    marks: frozenset[Suspect] = frozenset()
    # Set when the elements come in no fixed order.
    order: Suspect | None = None
    rows: frozenset[Rows] = frozenset()
    column: str = ""
    # `file`: rows just loaded. `frame`: part of a table. `sorted`. `letters`: an alphabet.
    origin: str = ""
    # How many loops over something unordered were under way when it was made.
    depth: int = 0
    # Whether it was just picked out of more rows.
    selected: bool = False

    def marked(self, suspect: Suspect) -> "Value":
        return replace(self, marks=self.marks | {suspect})

    def suspects(self, *topics: str) -> list[Suspect]:
        return [mark for mark in self.marks if mark.topic in topics]


ANY = Value()
NONE = Value(None)
TEXT = Value(kind="text")
NUMBER = Value(kind="number")


class Call(Struct):
    """A call of something that the repository does not define."""

    node: ast.Call
    # `numpy.random.rand` for a function; `polars:sample` for a method, by the receiver's kind.
    name: str
    # The last part of the name.
    last: str
    receiver: Value | None
    args: list[Value]
    keywords: dict[str, Value]
    # Whether `*` or `**` may pass more than is known.
    open: bool = False

    def given(self, keyword: str, position: int | None = None) -> Value | None:
        if position is not None and position < len(self.args):
            return self.args[position]
        return self.keywords.get(keyword)

    @property
    def first(self) -> Value:
        return self.args[0] if self.args else next(iter(self.keywords.values()), ANY)

    @property
    def values(self) -> list[Value]:
        return [*self.args, *self.keywords.values()]


def constant(value: object) -> Value:
    if isinstance(value, str | bytes):
        return Value(value, kind="text")
    return Value(value, kind="number" if isinstance(value, int | float) else "")


def blend(values: Iterable[Value], kind: str = "") -> Value:
    """Return a value computed from these."""
    result = Value(kind=kind)
    for value in values:
        if value.volatile and not result.volatile:
            result.volatile, result.fallback = value.volatile, value.fallback
        if value.marks:
            result.marks |= value.marks
        if value.rows and not result.rows:
            result.rows, result.column = value.rows, value.column
    return result


def either(one: Value, other: Value) -> Value:
    """Return what holds of a value that may be the one or the other."""
    if one is other:
        return one
    if one.const is None or (one.items == () and other.const is not None):
        one, other = other, one
    if other.const is None or other.items == ():
        return one if one.const is None else replace(one, const=UNKNOWN)
    same = type(one.const) is type(other.const) and one.const == other.const
    pairs = one.items and other.items and len(one.items) == len(other.items)
    clash = one.kind and other.kind and one.kind != other.kind
    return Value(
        const=one.const if same else UNKNOWN,
        ref=one.ref or other.ref,
        kind="" if clash else one.kind or other.kind,
        code=one.code or other.code,
        fields=one.fields if one.kind == other.kind == "model" else None,
        item=one.item or other.item,
        items=tuple(map(either, one.items or (), other.items or ())) if pairs else None,
        volatile=one.volatile or other.volatile,
        fallback=one.fallback or other.fallback or not (one.volatile and other.volatile),
        marks=one.marks | other.marks,
        # `if ordered: names = sorted(names)` is a choice that its author has made.
        order=None if "sorted" in (one.origin, other.origin) else one.order or other.order,
        rows=one.rows | other.rows if len(one.rows) < 8 else one.rows,
        depth=one.depth,
        selected=one.selected and other.selected,
    )


def sequence(values: list[Value], kind: str) -> Value:
    result = blend(values, kind)
    result.items = tuple(values)
    if values:
        result.rows = result.rows.union(*[value.rows for value in values])
        if all(value.kind == values[0].kind for value in values):
            result.item = Value(kind=values[0].kind, rows=values[0].rows)
    return result


def element(value: Value) -> Value:
    """Return any one of the things that iterating over the value gives."""
    items = value.items
    if items and len(items) <= 12:
        found = items[0]
        for other in items[1:]:
            found = either(found, other)
        return found
    rows = frozenset([(*path, ONE_ROW) for path in value.rows])
    if item := value.item:
        return replace(item, marks=item.marks | value.marks, rows=item.rows or rows)
    return replace(blend([value], "text" if value.kind == "text" else ""), rows=rows)
