"""Calls into libraries: what they return, and what the rules make of them."""

import ast
import re

from msgspec.structs import replace

from schemaops.code.facts import kinds, seeds
from schemaops.code.facts.tables import look_up, words
from schemaops.code.rules.fitting import Fitting
from schemaops.code.rules.hashing import Hashing
from schemaops.code.rules.ordering import Ordering
from schemaops.code.rules.randomness import Randomness
from schemaops.code.rules.watch import Watch
from schemaops.code.values import (
    ANY,
    EXPRESSION,
    NUMBER,
    TEXT,
    UNKNOWN,
    Call,
    Value,
    blend,
    element,
)

_LOADS = re.compile(r"read|load|fetch|scan|make_(?!pipe|column|union)|open|execute|sql")
_MODELS = ("sklearn.", "imblearn.", "category_encoders.", "pyspark.ml.", "xgboost.", "lightgbm.")
_WINDOWS = words("rolling expanding ewm resample shift")
_INDEX = re.compile(r"idx|index|indices|mask|rows|^is_|^in_", re.IGNORECASE)
_ROW_KEYS = ("mask", "training index", "test index", "array")
_NUMBER_TYPE = re.compile(r"(\w+\.)?(u?int|float|long)\d*$", re.IGNORECASE)


class Library:
    def __init__(self, watch: Watch) -> None:
        self.watch = watch
        self.randomness, self.hashing = Randomness(watch), Hashing(watch)
        self.ordering, self.fitting = Ordering(watch), Fitting(watch)

    def call(self, call: Call, returned: list[Value]) -> Value:
        """`returned` holds what the functions that were passed to it gave back."""
        result = self._method(call, call.receiver) if call.receiver else self._function(call)
        if call.last in kinds.NUMBERS or _picks_numbers(call):
            result = replace(result, item=NUMBER)
        for value in returned:
            result = replace(result, marks=result.marks | value.marks)
            if call.last in ("map", "apply"):
                result.item = replace(value, const=UNKNOWN, rows=frozenset())
        for rule in (self.hashing, self.randomness, self.fitting, self.ordering):
            result = rule.call(call, result)
        for keyword, value in call.keywords.items():
            if value.marks:
                self.named(keyword, value)
        return replace(result, depth=len(self.ordering.loops)) if self.ordering.loops else result

    def named(self, name: str, value: Value) -> None:
        self.randomness.named(name, value)
        self.hashing.named(name, value)

    def subscript(self, node: ast.Subscript, base: Value, key: Value) -> Value:
        index = node.slice
        sliced = isinstance(index, ast.Slice)
        if (
            base.order
            and base.kind != "dict"
            and (sliced or key.kind == "number" or base.kind == "list")
        ):
            self.ordering.keep(base, node, decides=sliced and base.kind == "list")
        if key.order and key.kind == "list":
            self.ordering.keep(key, node)
        if base.kind in ("list", "dict") and not sliced:
            return element(base)
        result = blend([base], base.kind if sliced or base.kind in kinds.FAMILIES else "")
        result.marks = self.fitting.columns_of(base, key)
        # A part of a part is still fresh from its selection only within one expression.
        result.selected = base.selected and not isinstance(node.value, ast.Name)
        if base.kind == "polars":
            result.order = base.order
        if isinstance(key.const, str):
            result.column = key.const
            if base.fields and base.fields.keys() & {"grouped", "window"}:
                result.fields = base.fields
            return result
        if isinstance(index, ast.Tuple) and key.items:
            index, key = index.elts[0], key.items[0]
        if isinstance(index, ast.Slice):
            result.item = base.item
            return self.fitting.select(result) if index.lower or index.upper else result
        if key.kind == "number":
            return replace(result, rows=element(result).rows)
        by_name = isinstance(index, ast.Name) and not key.items and _INDEX.search(index.id)
        if key.kind in _ROW_KEYS or by_name or (key.selected and key.kind != "list"):
            result = replace(
                self.fitting.select(result), origin="frame" if key.kind == "mask" else ""
            )
            if key.kind == "test index":
                self.fitting.named("test", result)
        return result

    def stored(self, value: Value) -> None:
        if value.marks:
            self.hashing.decides(value)
            self.randomness.stored(value)

    def bucketed(self, value: Value) -> None:
        if value.marks:
            self.hashing.bucketed(value)
            self.randomness.decides(value)

    def _function(self, call: Call) -> Value:
        name, last, first = call.name, call.last, call.first
        values = call.values
        if name in ("builtins.str", "json.dumps", "builtins.repr"):
            values += (first.fields or {}).values()
        result = blend(values, look_up(kinds.RETURNS, name) or "")
        if not name.startswith(kinds.PURE) or name == "builtins.len":
            result.volatile = ""
        clock = name in seeds.CLOCK_BY_DEFAULT and len(call.args) <= seeds.CLOCK_BY_DEFAULT[name]
        clock |= name in seeds.DATE_PARSERS and first.const in ("now", "today")
        if source := look_up(seeds.VOLATILE, name) or (clock and "the clock"):
            return Value(kind=result.kind, volatile=source)
        if result.kind == "faker":
            return result
        if last in ("DMatrix", "Dataset") and name.startswith(seeds.BOOSTERS):
            return blend([first])
        if name.startswith(_MODELS) and (last[0].isupper() or last.startswith("make_pipe")):
            return Value(kind="model", marks=result.marks)
        if _LOADS.match(last):
            stream = "streaming" in call.keywords and call.keywords["streaming"].const is True
            loaded = self._loaded("stream" if stream else result.kind)
            return replace(loaded, marks=result.marks) if last == "open" else loaded
        match name.removeprefix("builtins."):
            case "len" | "print" | "isinstance":
                return Value(kind=result.kind)
            case "numpy.where" if len(values) == 1:
                result.items = (replace(result, item=NUMBER),)
            case "numpy.unique" | "numpy.array" | "numpy.asarray" | "numpy.sort":
                result.item = NUMBER if element(first).kind == "number" else None
            case "list" | "tuple" | "sorted" | "reversed" | "iter" | "tqdm.tqdm" | "tqdm.auto.tqdm":
                result.item = element(first) if values else None
                result.items = None if values else ()
            case "enumerate":
                result.item = Value(items=(NUMBER, element(first)))
            case "zip":
                result.item = Value(items=tuple(map(element, call.args)))
            case "map":
                result.item = _cast(first)
            case "polars.col":
                result.rows = EXPRESSION
            case "next":
                return element(first)
            case "abs" | "sum" | "min" | "max":
                result.kind = "number" if first.kind == "number" else ""
            case "dict" | "types.SimpleNamespace" | "argparse.Namespace" if not call.args:
                return Value(kind=result.kind, fields=dict(call.keywords), marks=result.marks)
            case "copy.copy" | "copy.deepcopy" | "sklearn.base.clone" | "sklearn.clone":
                return replace(first)
            case "argparse.ArgumentParser":
                result.fields = {}
            case "os.getenv" | "os.environ.get":
                result.fallback = True
        if not result.rows and (not result.kind or result.kind in kinds.FAMILIES):
            result.rows = self.watch.new_rows()
        return result

    def _loaded(self, kind: str) -> Value:
        return Value(kind=kind, rows=self.watch.new_rows(), origin="file")

    def _method(self, call: Call, receiver: Value) -> Value:
        last, first = call.last, call.first
        if receiver.kind == "parser":
            return _parse_arguments(call, receiver)
        if last in ("get", "pop") and receiver.fields and first.const in receiver.fields:
            return receiver.fields[first.const]
        if last == "copy":
            return replace(receiver)
        family = receiver.kind if receiver.kind in kinds.FAMILIES else ""
        kind = kinds.METHOD_RETURNS.get(last, family)
        if (_LOADS.match(last) and not family) or last in ("csv", "parquet", "table", "sql"):
            return self._loaded(kind)
        result = blend([receiver, *call.values], kind)
        if receiver.kind == "text":
            result.kind = "text" if last in ("format", "join", "replace") else kind
        elif last == "get":
            result.fallback = not receiver.volatile
        else:
            result.volatile = receiver.volatile
        if last in ("isin", "is_in", "between", "isna", "notna", "isnull", "notnull", "eq"):
            result.kind = "mask"
        elif last == "split" and receiver.kind != "model" and len(call.args) < 2 and not first.rows:
            result.kind, result.item = "list", TEXT
        elif last == "items":
            result.item = Value(items=(TEXT if receiver.fields else ANY, receiver.item or ANY))
        elif last == "values":
            result.item = receiver.item
        elif last in ("integers", "randint", "randrange"):
            result.kind = "array" if "size" in call.keywords or call.args[2:] else "number"
        elif last in ("groupby", "reset_index", "dropna", "query", "drop_duplicates"):
            result.origin = "frame"
        elif last == "keys":
            result.kind = "keys"
        elif last in ("astype", "cast"):
            result.item = _cast(first)
        elif last in _WINDOWS:
            result.fields = {"window": ANY}
        elif last == "pop" and first.kind == "text" and first.const is not UNKNOWN:
            result.column = first.const
        elif last in ("tolist", "unique", "to_list", "to_numpy", "flatten", "ravel"):
            result.item = receiver.item
        return result


def _cast(to: Value) -> Value | None:
    name = to.const if isinstance(to.const, str) else to.ref
    if name in ("builtins.str", "str"):
        return TEXT
    return NUMBER if _NUMBER_TYPE.match(name) else None


def _picks_numbers(call: Call) -> bool:
    if call.last not in ("choice", "choices", "sample", "permutation"):
        return False
    from_frame = call.receiver is not None and call.receiver.kind != "generator"
    return not from_frame and "number" in (call.first.kind, element(call.first).kind)


def _parse_arguments(call: Call, parser: Value) -> Value:
    """Options are the user's to set, so all that is kept of a default is whether it is volatile."""
    options = parser.fields if parser.fields is not None else {}
    default = call.keywords.get("default")
    if call.last == "add_argument" and default and default.volatile and call.args:
        flag = call.args[-1].const
        if isinstance(flag, str):
            options[flag.lstrip("-").replace("-", "_")] = Value(
                volatile=default.volatile, fallback=True
            )
    return Value(fields=options) if call.last == "parse_args" else parser
