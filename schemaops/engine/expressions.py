"""Assertions: Python-style expressions over columns, turned into Arrow calls and never run."""

import ast
import re
from collections.abc import Callable, Mapping
from functools import cache, reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.core.text import no_such, quote
from schemaops.data.readers.block import Block
from schemaops.schema.column import Column
from schemaops.schema.values import typed_value

MAX_CHARACTERS = 20_000
MAX_DEPTH = 200
# 0.1 + 0.2 == 0.3 is meant to hold, so computed floats may differ by this share of their operands.
# It covers rounding, in arithmetic and in files that keep 15 digits.
RELATIVE_TOLERANCE = 1e-14

Operand = Any  # An Arrow array or scalar.
_STRING_OR_BACKTICKS = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|`([^`]*)`""")
_CONSTANTS = {"true": True, "false": False, "null": None}


class ExpressionError(ValueError):
    """An assertion that cannot be understood."""


def _real(value: Operand) -> Operand:
    exact = pa.types.is_integer(value.type) or pa.types.is_decimal(value.type)
    return value.cast(pa.float64(), safe=False) if exact else value


def _arithmetic(name: str) -> Callable[[Operand, Operand], Operand]:
    def apply(*operands: Operand) -> Operand:
        left, right = (o.cast(pa.int64()) if pa.types.is_boolean(o.type) else o for o in operands)
        return pc.call_function(f"{name}_checked", [left, right])

    return apply


_subtract, _multiply = _arithmetic("subtract"), _arithmetic("multiply")


def _divide(left: Operand, right: Operand) -> Operand:
    return pc.divide(_real(left), _real(right))


def _floor_divide(left: Operand, right: Operand) -> Operand:
    if not (pa.types.is_integer(left.type) and pa.types.is_integer(right.type)):
        return pc.floor(_divide(left, right))
    right = pc.if_else(pc.equal(right, 0), None, right)
    toward_zero = pc.divide(left, right)
    inexact = pc.not_equal(pc.multiply(toward_zero, right), left)
    below_zero = pc.not_equal(pc.less(left, 0), pc.less(right, 0))
    return pc.subtract(toward_zero, pc.and_(inexact, below_zero).cast(pa.int64()))


def _length(value: Operand) -> Operand:
    is_text = pa.types.is_string(value.type)
    return (pc.utf8_length if is_text else pc.list_value_length)(value).cast(pa.int64())


def _seconds(span: Operand) -> Operand:
    if not pa.types.is_duration(span.type):
        raise TypeError
    return _divide(span.cast(pa.duration("us")).cast(pa.int64()), pa.scalar(1e6))


def _round(value: Operand, digits: Operand = None) -> Operand:
    return pc.round(value, digits.as_py() if digits else 0)


_OPERATORS: dict[type, Callable[[Operand, Operand], Operand]] = {
    ast.Add: _arithmetic("add"),
    ast.Sub: _subtract,
    ast.Mult: _multiply,
    ast.Div: _divide,
    ast.FloorDiv: _floor_divide,
    ast.Mod: lambda a, b: _subtract(a, _multiply(_floor_divide(a, b), b)),
    ast.Pow: lambda a, b: pc.power(_real(a), _real(b)),
}
_COMPARISONS = {
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}
FUNCTIONS: dict[str, Callable[..., Operand]] = {
    "abs": pc.abs,
    "ceil": pc.ceil,
    "days": lambda span: _divide(_seconds(span), pa.scalar(86_400)),
    "endswith": lambda text, end: pc.ends_with(text, end.as_py()),
    "exp": pc.exp,
    "floor": pc.floor,
    "len": _length,
    "log": pc.ln,
    "lower": pc.utf8_lower,
    "max": lambda a, b, *more: pc.max_element_wise(a, b, *more, skip_nulls=False),
    "min": lambda a, b, *more: pc.min_element_wise(a, b, *more, skip_nulls=False),
    "round": _round,
    "seconds": _seconds,
    "sqrt": pc.sqrt,
    "startswith": lambda text, start: pc.starts_with(text, start.as_py()),
    "upper": pc.utf8_upper,
}


class Expression:
    """As in SQL, a comparison with a missing cell is null: neither true nor false."""

    def __init__(self, text: str, declared: Mapping[str, Column]) -> None:
        if len(text) > MAX_CHARACTERS:
            raise ExpressionError(f"It is over the limit of {MAX_CHARACTERS:,} characters.")
        self._declared = declared
        # Python has no backticks, so `unit price` is parsed as col("unit price").
        source = _STRING_OR_BACKTICKS.sub(lambda m: m[1] or f"col({m[2]!r})", text)
        try:
            self.root = ast.parse(f"({source}\n)", mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise ExpressionError(
                "It is not a valid expression. Compare with `==`, join with `and` and `or`, "
                "and put column names that have spaces between backticks."
            ) from None
        self._columns: dict[str, None] = {}
        # A row of nulls shows up unknown names and wrong types before any file is read.
        if not pa.types.is_boolean(self.evaluate(Block({}, 1, [], "", declared)).type):
            raise ExpressionError("It must be true or false, such as a comparison.")

    @property
    def columns(self) -> list[str]:
        return list(self._columns)

    def evaluate(self, block: Block) -> pa.Array:
        return self.part(self.root, block)

    def part(self, node: ast.expr, block: Block) -> pa.Array:
        """Evaluate a node under `root`."""
        value = self._value(node, block, 0)
        return pa.repeat(value, block.rows) if isinstance(value, pa.Scalar) else value

    def _value(self, node: ast.expr, block: Block, depth: int) -> Operand:
        if depth > MAX_DEPTH:
            raise ExpressionError(f"It is nested deeper than the limit of {MAX_DEPTH}.")
        value = cache(lambda child: self._value(child, block, depth + 1))
        try:
            try:
                return self._apply(node, value, block)
            except pa.ArrowInvalid:
                # An integer or decimal overflowed, which Python's would not: go on in floats.
                return self._apply(node, lambda child: _real(value(child)), block)
        except ExpressionError:
            raise
        except (pa.ArrowException, TypeError, ValueError, AttributeError, OverflowError):
            raise ExpressionError(f"The types do not fit in {_show(node)}.") from None

    def _apply(self, node: ast.expr, value: Callable[[ast.expr], Operand], block: Block) -> Operand:
        match node:
            case ast.Name(name) if name in _CONSTANTS and name not in self._declared:
                return pa.scalar(_CONSTANTS[name])
            case ast.Name(name) | ast.Call(ast.Name("col"), [ast.Constant(str(name))], []):
                if name not in self._declared:
                    raise ExpressionError(no_such("column", name, self._declared))
                self._columns[name] = None
                return block.column(name)
            case ast.Constant(None | bool() | int() | float() | str() as constant):
                return pa.scalar(constant)
            case ast.UnaryOp(ast.Not(), operand):
                return pc.invert(value(operand))
            case ast.UnaryOp(ast.USub(), operand):
                return _multiply(value(operand), pa.scalar(-1))
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return _OPERATORS[type(operator)](value(left), value(right))
            case ast.BoolOp(joiner, operands):
                join = pc.and_kleene if isinstance(joiner, ast.And) else pc.or_kleene
                return reduce(join, map(value, operands))
            case ast.IfExp(test, body, otherwise):
                return pc.if_else(value(test), value(body), value(otherwise))
            case ast.Compare(left, operators, rights):
                pairs = zip([left, *rights], operators, rights, strict=False)
                return reduce(pc.and_kleene, (_compare(*pair, value) for pair in pairs))
            case ast.Call(ast.Name(name), arguments, []) if name in FUNCTIONS:
                return FUNCTIONS[name](*map(value, arguments))
            case ast.Call(ast.Attribute(subject, name), arguments, []) if name in FUNCTIONS:
                return FUNCTIONS[name](value(subject), *map(value, arguments))
        raise ExpressionError(
            f"{_show(node)} is not allowed. Use comparisons, arithmetic, `and`, `or`, `not`, "
            f"`in`, `is None` and the functions {', '.join(FUNCTIONS)}."
        )


def _show(node: ast.expr) -> str:
    try:
        return quote(ast.unparse(node))
    except (RecursionError, ValueError):
        return "this expression"


def _compare(
    left: ast.expr, operator: ast.cmpop, right: ast.expr, value: Callable[[ast.expr], Operand]
) -> Operand:
    if isinstance(operator, ast.NotIn | ast.IsNot):
        positive = ast.In() if isinstance(operator, ast.NotIn) else ast.Is()
        return pc.invert(_compare(left, positive, right, value))
    a = value(left)
    if isinstance(operator, ast.In):
        if not isinstance(right, ast.List | ast.Tuple | ast.Set):
            return pc.match_substring(value(right), a.as_py())
        equal = (_compare(left, ast.Eq(), item, value) for item in right.elts)
        return reduce(pc.or_kleene, equal, pa.scalar(False))
    b = value(right)
    if isinstance(operator, ast.Is | ast.Eq | ast.NotEq) and pa.types.is_null(b.type):
        return pc.is_valid(a) if isinstance(operator, ast.NotEq) else pc.is_null(a)
    a, b = _alike(a, b), _alike(b, a)
    inexact = pa.types.is_floating(a.type) or pa.types.is_floating(b.type)
    if inexact:
        a, b = _real(a), _real(b)
        if any(isinstance(side, ast.BinOp | ast.Call) for side in (left, right)):
            scale = pc.max_element_wise(_magnitude(left, value), _magnitude(right, value))
            gap = pc.abs(pc.subtract(a, b))
            # Floats hold whole numbers exactly, however large a timestamp is.
            is_exact = pc.and_(pc.equal(pc.floor(gap), gap), pc.less(scale, 2.0**53))
            is_close = pc.less(
                pc.divide(gap, pc.max_element_wise(scale, 1e-300)), RELATIVE_TOLERANCE
            )
            a = pc.if_else(pc.and_not(pc.and_(is_close, pc.is_finite(scale)), is_exact), b, a)
    return pc.call_function(_COMPARISONS.get(type(operator), "equal"), [a, b])


def _magnitude(node: ast.expr, value: Callable[[ast.expr], Operand]) -> Operand:
    """The size that rounding errors are in proportion to: `a - b` is no more exact than `a`."""
    result = value(node)
    if not pa.types.is_floating(_real(result).type):
        return pa.scalar(0.0)
    size = pc.abs(_real(result))
    match node:
        case ast.BinOp(left, ast.Mult(), right):
            return pc.multiply(_magnitude(left, value), _magnitude(right, value))
        case ast.BinOp(left, ast.Div(), right):
            return _divide(_magnitude(left, value), pc.abs(value(right)))
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            return pc.max_element_wise(size, _magnitude(left, value), _magnitude(right, value))
        case ast.UnaryOp(_, operand) | ast.Call(ast.Name("abs" | "round"), [operand, *_]):
            return _magnitude(operand, value)
        case ast.Call(ast.Name("log")):
            return pc.add(size, 1.0)
    return size


def _alike(operand: Operand, other: Operand) -> Operand:
    """Read a literal as the kind of value that it is compared with."""
    if isinstance(operand, pa.Scalar) and pa.types.is_string(operand.type):
        if pa.types.is_temporal(other.type):
            return pa.scalar(typed_value(operand.as_py(), "timestamp"))
    elif pa.types.is_boolean(operand.type) and not pa.types.is_boolean(other.type):
        return operand.cast(pa.int64())
    return operand
