"""Infer the value that a library's function or method returns."""

import re

from msgspec.structs import replace

from schemaops.checks.code.facts import return_types, seeds
from schemaops.checks.code.facts.tables import words
from schemaops.checks.code.fixes.seeds import SEED_NAME
from schemaops.checks.code.rules.context import Context
from schemaops.checks.code.values import (
    ANY,
    EXPRESSION_ROWS,
    NUMBER,
    TEXT,
    Call,
    Kind,
    Value,
    derived_from,
    element,
    instance_of,
)

_LOADS = re.compile(r"read|load|fetch|scan|make_(?!pipe|column|union)|open|execute|sql")
_MODELS = ("sklearn.", "imblearn.", "category_encoders.", "pyspark.ml.", "xgboost.", "lightgbm.")
# Array constructors that, called with no data, start an empty accumulator.
_EMPTY_ARRAYS = words("numpy.array torch.tensor torch.Tensor torch.FloatTensor torch.LongTensor")
_CHOOSES = words("choice choices sample permutation")


def result_of(call: Call, context: Context) -> Value:
    result = (
        _of_method(call, call.receiver, context) if call.receiver else _of_function(call, context)
    )
    if call.last in return_types.NUMBERS or (call.last in _CHOOSES and _chooses_numbers(call)):
        return replace(result, item=NUMBER)
    return result


def _of_function(call: Call, context: Context) -> Value:
    name, last, inputs = call.name, call.last, call.values
    kind = return_types.RETURNS[name] or ""
    if source := seeds.VOLATILE[name] or (_reads_clock(call) and "the clock"):
        return Value(kind=kind, volatile=source)
    if call.first.fields and name in ("builtins.str", "json.dumps", "builtins.repr"):
        inputs = [*inputs, *call.first.fields.values()]
    result = derived_from(inputs, kind)
    if result.volatile and not name.startswith(return_types.PURE):
        result.volatile = ""
    if last in ("DMatrix", "Dataset") and name.startswith(seeds.BOOSTERS):
        return derived_from([call.first])
    if name.startswith(_MODELS) and (last[0].isupper() or last.startswith("make_pipe")):
        return Value(kind="model", taints=result.taints)
    if _LOADS.match(last):
        loaded = _loaded("stream" if call.is_true("streaming") else kind, context)
        return replace(loaded, taints=result.taints) if last == "open" else loaded
    match name:
        case "builtins.len" | "builtins.print" | "builtins.isinstance":
            return Value(kind=result.kind)
        case "pandas.DataFrame" if not call.args and "data" not in call.keywords:
            return Value(kind="pandas")
        case _ if name in _EMPTY_ARRAYS and (not call.values or call.first.items == ()):
            return Value(kind=result.kind)
        case "builtins.next":
            return element(call.first)
        case "builtins.dict" | "types.SimpleNamespace" | "argparse.Namespace" if not call.args:
            return Value(kind=result.kind, fields=dict(call.keywords), taints=result.taints)
        case "copy.copy" | "copy.deepcopy" | "sklearn.base.clone" | "sklearn.clone":
            return replace(call.first)
    _add_details(call, result)
    if not result.rows and (not result.kind or result.kind in return_types.SELF_RETURNING):
        result.rows = context.new_rows()
    return result


def _add_details(call: Call, result: Value) -> None:
    first = call.first
    match call.name.removeprefix("builtins."):
        case "list" | "tuple" | "sorted" | "reversed" | "iter" | "tqdm.tqdm" | "tqdm.auto.tqdm":
            if call.values:
                result.item = element(first)
            else:
                result.items = ()
        case "enumerate":
            result.item = Value(items=(NUMBER, element(first)))
        case "zip":
            result.item = Value(items=tuple(map(element, call.args)))
        case "map":
            result.item = instance_of(first)
        case "abs" | "sum" | "min" | "max" if first.kind == "number":
            result.kind = "number"
        case "numpy.where" if len(call.values) == 1:
            result.items = (replace(result, item=NUMBER),)
        case "numpy.unique" | "numpy.array" | "numpy.asarray" | "numpy.sort":
            result.item = NUMBER if element(first).kind == "number" else None
        case "polars.col":
            result.rows = EXPRESSION_ROWS
        case "argparse.ArgumentParser":
            result.fields = {}
        case "os.getenv" | "os.environ.get":
            result.fallback = True


def _of_method(call: Call, receiver: Value, context: Context) -> Value:
    last, first = call.last, call.first
    if receiver.kind == "parser":
        return _of_argument_parser(call, receiver)
    if receiver.fields and last in ("get", "pop") and first.const in receiver.fields:
        return receiver.fields[first.const]
    if last == "copy":
        return replace(receiver)
    family = receiver.kind if receiver.kind in return_types.SELF_RETURNING else ""
    kind = return_types.METHOD_RETURNS.get(last, family)
    if last in ("csv", "parquet", "table", "sql") or (not family and _LOADS.match(last)):
        return _loaded(kind, context)
    result = derived_from([receiver, *call.values], kind)
    if receiver.kind == "text":
        if last in ("format", "join", "replace"):
            result.kind = "text"
    elif last == "get":
        # As in `options.get("seed", time.time())`.
        result.fallback = not receiver.volatile
    else:
        result.volatile = receiver.volatile
    _add_method_details(call, receiver, result)
    return result


def _add_method_details(call: Call, receiver: Value, result: Value) -> None:
    first = call.first
    match call.last:
        # `str.split`, not a cross-validator's `split`.
        case "split" if receiver.kind != "model" and len(call.args) < 2 and not first.rows:
            result.kind, result.item = "list", TEXT
        case "items":
            item = replace(known := receiver.item or ANY, taints=known.taints | receiver.taints)
            result.item = Value(items=(TEXT if receiver.fields else ANY, item))
        case "values" | "tolist" | "unique" | "to_list" | "to_numpy" | "flatten" | "ravel":
            result.item = receiver.item
        case "integers" | "randint" | "randrange":
            result.kind = "array" if call.given("size", 2) else "number"
        case "groupby" | "reset_index" | "dropna" | "query" | "drop_duplicates":
            result.trait = "frame"
        case "all" | "any" if receiver.kind == "mask":
            result.kind = "mask"
        case "astype" | "cast":
            result.item = instance_of(first)
        case "rolling" | "expanding" | "ewm" | "resample" | "shift":
            result.role = "window"
        case "pop" if isinstance(first.const, str):
            result.column = first.const


def _of_argument_parser(call: Call, parser: Value) -> Value:
    """Interpret an `argparse` call, tracking only defaults that are seeds or vary between runs."""
    options = parser.fields if parser.fields is not None else {}
    default = call.keywords.get("default")
    if call.last == "add_argument" and default and call.args:
        flags = [str(argument.const) for argument in call.args]
        flag = next((flag for flag in flags if flag.startswith("--")), flags[0])
        name = str(call.keywords.get("dest", Value(flag)).const).lstrip("-").replace("-", "_")
        if default.volatile:
            options[name] = Value(volatile=default.volatile, fallback=True)
        elif default.kind == "number" and SEED_NAME.fullmatch(name):
            options[name] = NUMBER
    return Value(fields=options) if call.last == "parse_args" else parser


def _loaded(kind: Kind, context: Context) -> Value:
    return Value(kind=kind, rows=context.new_rows(), trait="loaded")


def _reads_clock(call: Call) -> bool:
    if call.name in seeds.CLOCK_BY_DEFAULT:
        return len(call.args) <= seeds.CLOCK_BY_DEFAULT[call.name]
    return call.name in seeds.DATE_PARSERS and call.first.const in ("now", "today")


def _chooses_numbers(call: Call) -> bool:
    from_frame = call.receiver is not None and call.receiver.kind != "generator"
    return not from_frame and "number" in (call.first.kind, element(call.first).kind)
