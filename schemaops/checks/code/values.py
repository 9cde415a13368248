"""Abstract values: what the analysis knows of a Python value without running the code."""

import ast
import re
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from schemaops.checks.code.candidates import ONE_ROW, Candidate, Category, Lineage

UNKNOWN: Any = object()
# The `Value.volatile` of a random number.
RANDOM_NUMBER = "a random draw"
# A placeholder for the rows of a polars expression, which is not bound to a frame yet.
EXPRESSION_ROWS = frozenset[Lineage]([(-2,)])
# These bound the work of one step, whatever the code.
_MAX_LINEAGES, _MAX_ITEMS = 8, 12
_NUMBER_TYPE = re.compile(r"(\w+\.)?(u?int|float|long)\d*$", re.IGNORECASE)

# A rough type, or "" if it is not known.
Kind = Literal[
    "",
    "text", "number", "list", "tuple", "set", "dict", "keys", "path", "array",
    "pandas", "polars", "spark", "dask", "datasets", "stream", "tfdata",
    "scipy", "torch", "distribution", "generator", "faker", "digest", "model", "parser",
    "mask",  # The result of a comparison.
    "statistic",  # An aggregate of many rows, such as a mean.
    "numbered",  # The result of `enumerate` or `zip`.
    "walk",  # The result of `os.walk`.
    "fold",  # The positions that a splitter yields.
]  # fmt: skip
Learns = Literal["features", "labels"]
Trait = Literal[
    "",
    "loaded",  # Rows just as they were read.
    "frame",  # Made by a method that only tables have.
    "sorted",
    "used key",  # A JAX key that numbers have been drawn from.
    "letters",  # An alphabet, such as `string.digits`.
    "folds",  # A splitter that holds out rows which it trains on in another fold.
    "keeps all",  # A selector that scores the columns and drops none.
]
# What an object does with rows: a model learns from them or splits them in a search, and a table
# aggregates them by group or over a window.
Role = Literal["", Learns, "search", "outliers", "shuffles", "grouped", "window"]


class Value(Struct, eq=False):
    """An abstract value. Each field is empty unless the analysis knows something about it."""

    const: Any = UNKNOWN
    # The dotted name, when this is a library's module, function or class.
    ref: str = ""
    kind: Kind = ""
    # The function, class, instance or module (see `flow.scopes`), if the repository defines it.
    code: Any = None
    # A typical element; all the elements, in order; the dict entries with constant keys.
    item: "Value | None" = None
    items: "tuple[Value, ...] | None" = None
    fields: "dict[str, Value] | None" = None
    # What makes it differ from run to run, such as "the clock".
    volatile: str = ""
    # Whether it is volatile only on some paths, as in `seed or time.time()`.
    fallback: bool = False
    # The candidates that it was computed from, as in taint analysis.
    taints: frozenset[Candidate] = frozenset()
    # Set when the elements come in no fixed order.
    order: Candidate | None = None
    # The number of enclosing loops over unordered collections when it was created.
    depth: int = 0
    # The rows that it holds, and the column if it is a single one.
    rows: frozenset[Lineage] = frozenset()
    column: str = ""
    # Whether it is the direct result of selecting rows, as `df[mask]` is.
    selected: bool = False
    trait: Trait = ""
    role: Role = ""
    # The name of the data file, if this is a path that ends in one.
    file: str = ""

    def tainted(self, candidate: Candidate) -> "Value":
        return replace(self, taints=self.taints | {candidate})

    def taints_of(self, *categories: Category) -> list[Candidate]:
        return [taint for taint in self.taints if taint.category in categories]

    def with_parts(self) -> list["Value"]:
        return [self, *(self.items or ()), *(self.fields or {}).values()]

    @property
    def truth(self) -> bool | None:
        return None if self.const is UNKNOWN else bool(self.const)


ANY = Value()
NONE = Value(None)
TEXT = Value(kind="text")
NUMBER = Value(kind="number")


class Call(Struct):
    """A call of a library's function or method, with its evaluated arguments."""

    node: ast.Call
    # `numpy.random.rand` for a function; `polars:sample` for a method, by the receiver's kind.
    name: str
    # The last part of the name.
    last: str
    receiver: Value | None
    args: list[Value]
    keywords: dict[str, Value]
    # Whether `*` or `**` may pass more than is known.
    incomplete: bool
    # All the arguments, and the first of them.
    values: list[Value]
    first: Value

    def given(self, keyword: str, position: int | None = None) -> Value | None:
        if position is not None and position < len(self.args):
            return self.args[position]
        return self.keywords.get(keyword)

    def node_of(self, argument: Value) -> ast.expr | None:
        nodes = [*self.node.args, *(keyword.value for keyword in self.node.keywords)]
        is_aligned = len(nodes) == len(self.values) and argument in self.values
        return nodes[self.values.index(argument)] if is_aligned else None

    def is_true(self, keyword: str) -> bool:
        return keyword in self.keywords and self.keywords[keyword].const is True


def constant(value: object) -> Value:
    if isinstance(value, str) and value.endswith((".csv", ".parquet", ".pkl", ".feather")):
        return Value(value, "", "text", file=re.split(r"[/\\]", value)[-1])
    if isinstance(value, (str, bytes)):
        return Value(value, "", "text")
    return Value(value, "", "number" if isinstance(value, (int, float)) else "")


def instance_of(type_: Value) -> Value | None:
    """Return the abstract value (text or number) that a cast to this type gives, or None."""
    name = type_.const if isinstance(type_.const, str) else type_.ref
    if name in ("builtins.str", "str"):
        return TEXT
    return NUMBER if _NUMBER_TYPE.match(name) else None


def not_constant(value: Value) -> Value:
    return replace(value, const=UNKNOWN)


def derived_from(values: Iterable[Value], kind: Kind = "") -> Value:
    """Return a value that inherits the taints, rows and volatility of its inputs."""
    result = Value(kind=kind)
    for value in values:
        if value.volatile and not result.volatile:
            result.volatile, result.fallback = value.volatile, value.fallback
        if value.taints:
            result.taints = result.taints | value.taints if result.taints else value.taints
        if value.file:
            result.file = value.file
        if value.rows and not result.rows:
            result.rows, result.column = value.rows, value.column
    return result


def either(one: Value, other: Value) -> Value:
    """Join two values: return what is known of a value that may be either of them."""
    if one is other:
        return one
    # None and an empty collection are placeholders, so the other value says more.
    if one.const is None or (one.items == () and other.const is not None):
        one, other = other, one
    if other.const is None or other.items == ():
        return one if one.const is None else not_constant(one)
    same_constant = type(one.const) is type(other.const) and one.const == other.const
    same_length = one.items and other.items and len(one.items) == len(other.items)
    kinds_clash = one.kind and other.kind and one.kind != other.kind
    return Value(
        const=one.const if same_constant else UNKNOWN,
        ref=one.ref or other.ref,
        kind="" if kinds_clash else one.kind or other.kind,
        code=one.code or other.code,
        item=one.item or other.item,
        items=tuple(map(either, one.items or (), other.items or ())) if same_length else None,
        volatile=one.volatile or other.volatile,
        fallback=one.fallback or other.fallback or not (one.volatile and other.volatile),
        taints=one.taints | other.taints,
        # `if ordered: names = sorted(names)` is a choice that its author has made.
        order=None if "sorted" in (one.trait, other.trait) else one.order or other.order,
        depth=one.depth,
        rows=one.rows | other.rows if len(one.rows) < _MAX_LINEAGES else one.rows,
        selected=one.selected and other.selected,
        role=one.role if one.kind == other.kind == "model" else "",
    )


def sequence(values: Sequence[Value], kind: Kind) -> Value:
    result = derived_from(values, kind)
    result.items = tuple(values)
    if result.rows:
        result.rows = result.rows.union(*[value.rows for value in values])
    if len({value.kind for value in values}) == 1:
        result.item = Value(kind=values[0].kind, rows=values[0].rows)
    return result


def element(value: Value) -> Value:
    """Return a typical element of an iterable value."""
    if value.items and len(value.items) <= _MAX_ITEMS:
        return reduce(either, value.items)
    rows = value.rows and frozenset([(*lineage, ONE_ROW) for lineage in value.rows])
    if item := value.item:
        return replace(item, taints=item.taints | value.taints, rows=item.rows or rows)
    result = derived_from([value], "text" if value.kind == "text" else "")
    result.rows = rows
    return result
