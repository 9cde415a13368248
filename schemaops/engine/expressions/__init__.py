"""Evaluate assertions, which are Python-style expressions, with Arrow calls and never `eval`."""

import ast
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import copy
from datetime import date
from functools import cache, reduce
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.core.text import no_such, quote
from schemaops.data.readers.block import Block
from schemaops.data.readers.nested import inside
from schemaops.engine.expressions.comparisons import compare
from schemaops.engine.expressions.functions import FUNCTIONS as FUNCTIONS
from schemaops.engine.expressions.functions import (
    OPERATORS,
    Operand,
    as_array,
    multiply,
    real,
    truth,
)
from schemaops.engine.expressions.functions import ExpressionError as ExpressionError
from schemaops.engine.expressions.lists import REDUCTIONS, item_at, regrouped, sliced
from schemaops.engine.expressions.scope import Scope, TooLargeError
from schemaops.engine.expressions.totals import TOTALS, Total, total_type
from schemaops.engine.stats.arrays import Integers, to_mask
from schemaops.schema.column import Column

MAX_CHARACTERS = 20_000
MAX_DEPTH = 200

# Python has no backticks, and takes no keyword for the name of a field, as in `turn.from`.
_NOT_PYTHON = re.compile(
    r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|`([^`]*)`|\.(from|class|global|lambda|pass|return)\b"""
)
_CONSTANTS = {"true": True, "false": False, "null": None}
Evaluator = Callable[[ast.expr], Operand]


class Expression:
    """A parsed assertion, which is evaluated on blocks of rows.

    As in SQL, a comparison with a missing cell is null: neither true nor false. So are aggregates
    and `today()`, until `given` supplies them.
    """

    def __init__(self, text: str, declared: Mapping[str, Column]) -> None:
        if len(text) > MAX_CHARACTERS:
            raise ExpressionError(f"It is over the limit of {MAX_CHARACTERS:,} characters.")
        self._declared = declared
        try:
            self.root = ast.parse(f"({_NOT_PYTHON.sub(_as_python, text)}\n)", mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise ExpressionError(
                "It is not a valid expression. Compare with `==`, join with `and` and `or`, "
                "and put column names that have spaces between backticks."
            ) from None
        self._columns: dict[str, None] = {}
        # The aggregate calls, such as `mean(fare)`, with their function names.
        self.totals: dict[ast.Call, str] = {}
        self.needs_today = False
        self._today: date | None = None
        self._known: dict[ast.expr, Any] = {}
        # A row of nulls shows up unknown names and wrong types before any file is read.
        result = self._value(self.root, Scope(Block({}, 1, [], "", declared)), 0)
        if not pa.types.is_boolean(result.type):
            raise ExpressionError("It must be true or false, such as a comparison.")
        # True if it uses only aggregates, and so is evaluated once and not per row.
        self.is_about_totals = bool(self.totals) and isinstance(result, pa.Scalar)

    @property
    def columns(self) -> list[str]:
        return list(self._columns)

    @property
    def identity(self) -> object:
        """All that decides its value, other than the columns."""
        return self.root, self._today, self._known

    def given(self, today: date | None, totals: Mapping[ast.Call, Total]) -> Self:
        expression = copy(self)
        expression._today = today
        expression._known = {call: total.value for call, total in totals.items()}
        return expression

    def next_totals(self) -> list[ast.Call]:
        """Return the aggregates to compute next: those whose nested aggregates are all known."""
        waiting = [call for call in self.totals if call not in self._known]
        return [call for call in waiting if len({*ast.walk(call)}.intersection(waiting)) == 1]

    def verdict(self) -> bool | None:
        """Evaluate an assertion that uses only aggregates. Return None if the result is null."""
        holds: bool | None = self._constant(self.root)
        return holds

    def shortfall(self) -> float | None:
        """Return by how much the numbers miss, summed over the false comparisons of aggregates."""
        gaps = []
        for node in ast.walk(self.root):
            if isinstance(node, ast.Compare):
                sides = pairwise([node.left, *node.comparators])
                for (left, right), operator in zip(sides, node.ops, strict=True):
                    with suppress(ExpressionError, TypeError):
                        if self._constant(ast.Compare(left, [operator], [right])) is False:
                            gaps.append(float(abs(self._constant(left) - self._constant(right))))
        return min(sum(gaps), sys.float_info.max) if gaps else None

    def _constant(self, node: ast.expr) -> Any:
        return self.part(node, Block({}, 1, [], "", self._declared))[0].as_py()

    def evaluate(self, block: Block) -> pa.Array:
        return self.part(self.root, block)

    def part(self, node: ast.expr, block: Block) -> pa.Array:
        """Evaluate a subexpression on a block."""
        return self._in_pieces(node, Scope(block))

    def total(self, call: ast.Call, block: Block) -> Total:
        """Compute one block's partial result for an aggregate call."""
        return Total.of(self.totals[call], self.part([*call.args, ast.Constant(True)][0], block))

    def first_false_item(self, block: Block, row: int) -> str | None:
        """For `all(... for m in turns)`, name the item that fails in a row, as `turns[3]`."""
        match self.root:
            case ast.Call(ast.Name("all"), [ast.GeneratorExp(test, [loop])]) if not isinstance(
                loop.iter, ast.List | ast.Tuple | ast.Set
            ):
                for condition in loop.ifs:
                    test = ast.IfExp(condition, ast.BoolOp(ast.And(), [test]), ast.Constant(True))
                each = ast.ListComp(test, [ast.comprehension(loop.target, loop.iter, [], 0)])
                results = self._in_pieces(each, Scope(block, np.array([row]))).flatten()
                return f"{ast.unparse(loop.iter)}[{pc.index(truth(results), False)}]"
        return None

    def _in_pieces(self, node: ast.expr, scope: Scope) -> pa.Array:
        try:
            return as_array(self._value(node, scope, 0), scope.size)
        except TooLargeError:
            if scope.size < 2:
                raise ExpressionError("Its loops need too much memory for one row.") from None
        halves = np.array_split(np.arange(scope.size), 2)
        pieces = [pa.table([self._in_pieces(node, scope.select(half))], ["x"]) for half in halves]
        return pa.concat_tables(pieces, promote_options="permissive")["x"].combine_chunks()

    def _value(self, node: ast.expr, scope: Scope, depth: int) -> Operand:
        if depth > MAX_DEPTH:
            raise ExpressionError(f"It is nested deeper than the limit of {MAX_DEPTH}.")
        if self._known.get(node) is not None:
            return pa.scalar(self._known[node])
        value = cache(lambda child: self._value(child, scope, depth + 1))
        try:
            if isinstance(node, ast.GeneratorExp | ast.ListComp):
                return self._comprehension(node.elt, node.generators, scope, depth + 1)
            try:
                return self._apply(node, value, scope)
            except pa.ArrowInvalid:
                # An integer or decimal overflowed, which Python's would not: go on in floats.
                return self._apply(node, lambda child: real(value(child)), scope)
        except ExpressionError:
            raise
        except (pa.ArrowException, TypeError, ValueError, AttributeError, OverflowError):
            raise ExpressionError(f"The types do not fit in {_show(node)}.") from None

    def _apply(self, node: ast.expr, value: Evaluator, scope: Scope) -> Operand:
        match node:
            case ast.Name(name) if name in scope.variables:
                return scope.variables[name]
            case ast.Name(name) if name in _CONSTANTS and name not in self._declared:
                return pa.scalar(_CONSTANTS[name])
            case ast.Name(name) | ast.Call(ast.Name("col"), [ast.Constant(str(name))], []):
                if name not in self._declared:
                    raise ExpressionError(no_such("column", name, self._declared))
                self._columns[name] = None
                return scope.column(name)
            case ast.Constant(None | bool() | int() | float() | str() as constant):
                return pa.scalar(constant)
            case ast.UnaryOp(ast.Not(), operand):
                return pc.invert(truth(value(operand)))
            case ast.UnaryOp(ast.USub(), operand):
                return multiply(value(operand), pa.scalar(-1))
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                return OPERATORS[type(operator)](value(left), value(right))
            case ast.BoolOp(joiner, operands):
                join = pc.and_kleene if isinstance(joiner, ast.And) else pc.or_kleene
                return reduce(join, (truth(value(operand)) for operand in operands))
            case ast.IfExp(test, body, otherwise):
                return pc.if_else(truth(value(test)), value(body), value(otherwise))
            case ast.Compare(left, operators, rights):
                pairs = zip([left, *rights], operators, rights, strict=False)
                return reduce(pc.and_kleene, (compare(*pair, value) for pair in pairs))
            case ast.Attribute(subject, name) | ast.Subscript(subject, ast.Constant(str(name))):
                return _field(value(subject), name, node)
            case ast.Subscript(subject, ast.Slice(start, stop, step)):
                ends: list[Any] = [end and value(end).as_py() for end in (start, stop, step)]
                return sliced(_as_list(value(subject), subject), *ends)
            case ast.Subscript(subject, index):
                return item_at(_as_list(value(subject), subject), value(index))
            case ast.Call(ast.Name("today"), [], []):
                self.needs_today = True
                return pa.scalar(self._today, pa.date32())
            case ast.Call(ast.Name("count"), [], []):
                return self._unknown_total(node, "count", pa.array([True]), scope)
            case ast.Call(ast.Name(name), [argument], []) if name in (*REDUCTIONS, *TOTALS):
                values = as_array(value(argument), scope.size)
                if name in TOTALS and (name == "count" or not pa.types.is_list(values.type)):
                    return self._unknown_total(node, name, values, scope)
                return REDUCTIONS[name](_as_list(values, argument))
            case ast.Call(ast.Name(name), arguments, []) if name in FUNCTIONS:
                return FUNCTIONS[name](*map(value, arguments))
            case ast.Call(ast.Attribute(subject, name), arguments, []) if name in FUNCTIONS:
                return FUNCTIONS[name](value(subject), *map(value, arguments))
        names = sorted({*FUNCTIONS, *REDUCTIONS, *TOTALS, "today"})
        raise ExpressionError(
            f"{_show(node)} is not allowed. Use comparisons, arithmetic, `and`, `or`, `not`, "
            f"`in`, `is None` and the functions {', '.join(names)}."
        )

    def _unknown_total(self, call: ast.Call, name: str, values: pa.Array, scope: Scope) -> Operand:
        if any(isinstance(n, ast.Name) and n.id in scope.variables for n in ast.walk(call)):
            raise ExpressionError(f"{_show(call)} is not allowed: a total is over whole columns.")
        if name == "count" and call.args and isinstance(call.args[0], ast.GeneratorExp):
            raise ExpressionError("`count` counts rows. For items, use `sum(... for ...)`.")
        self.totals[call] = name
        return pa.scalar(None, total_type(name, values))

    def _comprehension(
        self, element: ast.expr, loops: list[ast.comprehension], scope: Scope, depth: int
    ) -> pa.Array:
        """Evaluate a comprehension over all rows' items at once, and regroup the results by row."""
        parents = np.arange(scope.size)
        for number, loop in enumerate(loops):
            if not isinstance(loop.target, ast.Name) or loop.is_async:
                raise ExpressionError("A loop takes one name, as in `for turn in messages`.")
            lists = self._iterable(loop.iter, scope, depth)
            if not number:
                outermost = lists
            items, origins = inside(lists, None)
            scope, parents = scope.select(origins, {loop.target.id: items}), parents[origins]
            for condition in loop.ifs:
                holds = as_array(truth(self._value(condition, scope, depth)), scope.size)
                kept: Integers = np.flatnonzero(to_mask(holds.cast(pa.bool_())))
                scope, parents = scope.select(kept), parents[kept]
        results = as_array(self._value(element, scope, depth), scope.size)
        return regrouped(results, parents, outermost)

    def _iterable(self, node: ast.expr, scope: Scope, depth: int) -> pa.Array:
        if not isinstance(node, ast.List | ast.Tuple | ast.Set):
            return _as_list(self._value(node, scope, depth), node)
        parents = np.arange(scope.size).repeat(len(node.elts))
        inner = scope.select(parents)
        choices = np.tile(np.arange(len(node.elts)), scope.size)
        items = pc.choose(choices, *(self._value(each, inner, depth) for each in node.elts))
        return regrouped(items, parents, pa.repeat(True, scope.size))


def _as_python(found: re.Match[str]) -> str:
    return found[1] or (f"[{found[3]!r}]" if found[3] else f"col({found[2]!r})")


def _as_list(value: Operand, node: ast.expr) -> pa.Array:
    if not pa.types.is_list(value.type):
        raise ExpressionError(f"This is not allowed, since {_show(node)} is not a list.")
    return value


def _field(structs: Operand, name: str, node: ast.expr) -> pa.Array:
    if not pa.types.is_struct(structs.type):
        raise ExpressionError(f"{_show(node)} is not allowed: only a struct has fields.")
    if name not in structs.type.names:
        raise ExpressionError(no_such("field", name, structs.type.names))
    return pc.struct_field(structs, structs.type.get_field_index(name))


def _show(node: ast.expr) -> str:
    try:
        return quote(ast.unparse(node))
    except (RecursionError, ValueError):
        return "this expression"
