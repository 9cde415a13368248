"""Comparisons in assertions, which allow for rounding in computed floats."""

import ast
from collections.abc import Callable
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.engine.expressions.functions import Operand, contains_text, divide, real
from schemaops.engine.expressions.lists import are_equal, has_item
from schemaops.schema.values import typed_value

# 0.1 + 0.2 == 0.3 is meant to hold, so computed floats may differ by this share of their operands.
# It covers rounding, in arithmetic and in files that keep 15 digits.
RELATIVE_TOLERANCE = 1e-14
_COMPARISONS = {
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}


def compare(
    left: ast.expr, operator: ast.cmpop, right: ast.expr, value: Callable[[ast.expr], Operand]
) -> Operand:
    if isinstance(operator, ast.NotIn | ast.IsNot):
        positive = ast.In() if isinstance(operator, ast.NotIn) else ast.Is()
        return pc.invert(compare(left, positive, right, value))
    a = value(left)
    if isinstance(operator, ast.In):
        if not isinstance(right, ast.List | ast.Tuple | ast.Set):
            whole = value(right)
            return has_item(whole, a) if pa.types.is_list(whole.type) else contains_text(whole, a)
        equal = (compare(left, ast.Eq(), item, value) for item in right.elts)
        return reduce(pc.or_kleene, equal, pa.scalar(False))
    b = value(right)
    if isinstance(operator, ast.Is | ast.Eq | ast.NotEq) and pa.types.is_null(b.type):
        return pc.is_valid(a) if isinstance(operator, ast.NotEq) else pc.is_null(a)
    if isinstance(operator, ast.Eq | ast.NotEq) and pa.types.is_nested(a.type):
        return pc.xor(are_equal(a, b), isinstance(operator, ast.NotEq))
    a, b = _alike(a, b, right), _alike(b, a, left)
    inexact = pa.types.is_floating(a.type) or pa.types.is_floating(b.type)
    if inexact:
        a, b = real(a), real(b)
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
    """Return the scale of an expression's rounding error: for `a - b`, the larger operand."""
    result = value(node)
    if not pa.types.is_floating(real(result).type):
        return pa.scalar(0.0)
    size = pc.abs(real(result))
    match node:
        case ast.BinOp(left, ast.Mult(), right):
            return pc.multiply(_magnitude(left, value), _magnitude(right, value))
        case ast.BinOp(left, ast.Div(), right):
            return divide(_magnitude(left, value), pc.abs(value(right)))
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            return pc.max_element_wise(size, _magnitude(left, value), _magnitude(right, value))
        case ast.UnaryOp(_, operand) | ast.Call(ast.Name("abs" | "round"), [operand, *_]):
            return _magnitude(operand, value)
        case ast.Call(ast.Name("log")):
            return pc.add(size, 1.0)
    return size


def _alike(operand: Operand, other: Operand, other_node: ast.expr) -> Operand:
    """Coerce an operand to the type it is compared with, such as a string to a timestamp."""
    if isinstance(operand, pa.Scalar) and pa.types.is_string(operand.type):
        if pa.types.is_temporal(other.type):
            return pa.scalar(typed_value(operand.as_py(), "timestamp"))
    elif pa.types.is_boolean(operand.type) and not pa.types.is_boolean(other.type):
        return operand.cast(pa.int64())
    match other_node:
        case ast.Call(ast.Name("today")) if pa.types.is_timestamp(operand.type):
            # This afternoon is not after today.
            return operand.cast(pa.date32(), safe=False)
    return operand
