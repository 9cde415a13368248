"""The operators and functions of assertions that work on single values."""

import ast
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.data.readers.kernels import null_unless

Operand = Any  # An Arrow array or scalar.
UNKNOWN = pa.scalar(None, pa.bool_())


class ExpressionError(ValueError):
    """An assertion that is invalid or cannot be evaluated."""


def as_array(value: Operand, size: int) -> pa.Array:
    return pa.repeat(value, size) if isinstance(value, pa.Scalar) else value


def truth(value: Operand) -> Operand:
    """Convert to booleans. As in Python, empty or missing text and lists are false."""
    if pa.types.is_boolean(value.type) or pa.types.is_null(value.type):
        return value
    # `kind == "a" or "b"` is a slip, which would always hold.
    if isinstance(value, pa.Scalar):
        raise TypeError
    if pa.types.is_struct(value.type):
        return value.is_valid()
    return pc.greater(_length(value), 0).fill_null(False)


def real(value: Operand) -> Operand:
    exact = pa.types.is_integer(value.type) or pa.types.is_decimal(value.type)
    return value.cast(pa.float64(), safe=False) if exact else value


def _arithmetic(name: str) -> Callable[[Operand, Operand], Operand]:
    def apply(*operands: Operand) -> Operand:
        left, right = (o.cast(pa.int64()) if pa.types.is_boolean(o.type) else o for o in operands)
        return pc.call_function(f"{name}_checked", [left, right])

    return apply


_subtract, multiply = _arithmetic("subtract"), _arithmetic("multiply")


def divide(left: Operand, right: Operand) -> Operand:
    return pc.divide(real(left), real(right))


def _floor_divide(left: Operand, right: Operand) -> Operand:
    if not (pa.types.is_integer(left.type) and pa.types.is_integer(right.type)):
        return pc.floor(divide(left, right))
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
    return divide(span.cast(pa.duration("us")).cast(pa.int64()), pa.scalar(1e6))


def _round(value: Operand, digits: Operand = None) -> Operand:
    return pc.round(value, digits.as_py() if digits else 0)


def _text_test(
    kernel: str, test: Callable[[bytes, bytes], bool]
) -> Callable[[Operand, Operand], Operand]:
    def apply(text: Operand, part: Operand) -> Operand:
        if not (pa.types.is_string(text.type) and pa.types.is_string(part.type)):
            raise TypeError
        if isinstance(part, pa.Scalar):
            return getattr(pc, kernel)(text, part.as_py()) if part.is_valid else UNKNOWN
        # Arrow looks only for a constant. `map` loops in C, and bytes need no decoding.
        text = as_array(text, len(part))
        cells = (each.cast(pa.binary()).fill_null(b"").to_numpy(False) for each in (text, part))
        found = pa.array(np.fromiter(map(test, *cells), bool, len(part)))
        return null_unless(found, pc.and_(text.is_valid(), part.is_valid()))

    return apply


contains_text = _text_test("match_substring", operator.contains)
OPERATORS: dict[type, Callable[[Operand, Operand], Operand]] = {
    ast.Add: _arithmetic("add"),
    ast.Sub: _subtract,
    ast.Mult: multiply,
    ast.Div: divide,
    ast.FloorDiv: _floor_divide,
    ast.Mod: lambda a, b: _subtract(a, multiply(_floor_divide(a, b), b)),
    ast.Pow: lambda a, b: pc.power(real(a), real(b)),
}
FUNCTIONS: dict[str, Callable[..., Operand]] = {
    "abs": pc.abs,
    "ceil": pc.ceil,
    "days": lambda span: divide(_seconds(span), pa.scalar(86_400)),
    "endswith": _text_test("ends_with", bytes.endswith),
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
    "startswith": _text_test("starts_with", bytes.startswith),
    "strip": pc.utf8_trim_whitespace,
    "upper": pc.utf8_upper,
}
