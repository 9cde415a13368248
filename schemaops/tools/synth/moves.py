"""Propose changes to a row that may satisfy an assertion, from the assertion's syntax."""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from schemaops.data.readers.block import Block
from schemaops.engine.expressions import Expression
from schemaops.engine.stats.arrays import Floats, Mask, to_mask
from schemaops.schema.column import NUMERIC
from schemaops.schema.values import typed_value
from schemaops.tools.synth.arrays import Columns, Random, replaced, row_count, to_array
from schemaops.tools.synth.domains import Domain
from schemaops.tools.synth.newton import Equation, positions_of, solve_equations, zero_unless_finite
from schemaops.tools.synth.ranges import OrderedRange

_CHANCE_OF_LEAVING_BOUND = 0.8
# Given some rows, return new values for one or more of their columns.
Move = Callable[[Columns], Columns]


class Moves:
    def __init__(self, domains: Mapping[str, Domain], random: Random) -> None:
        self._domains, self._random = domains, random
        self._declared = {name: domain.column for name, domain in domains.items()}

    def block(self, rows: Columns) -> Block:
        return Block(rows, row_count(rows), list(rows), "", self._declared)

    def for_assertion(
        self, assertion: Expression, neighbours: Sequence[Expression], movable: list[str]
    ) -> list[Move]:
        """Return the candidate moves (changes to a row) that may satisfy the assertion."""
        moves: list[Move] = [partial(self._redraw, name) for name in movable]
        for side, other in _compared_sides(assertion.root):
            moves += self._moves_towards(assertion, side, other, movable)
        equations = [e for each in (assertion, *neighbours) for e in _equations(each, each.root)]
        # Only its own columns change, since the readers of any other are not scored.
        ranges = {name: r for name in movable if (r := self._domains[name].value_range)}
        if len(equations) > 1 and ranges:
            moves.append(partial(self._solve_together, equations, ranges))
        return moves

    def _moves_towards(
        self, expression: Expression, side: ast.expr, other: ast.expr, movable: list[str]
    ) -> Iterator[Move]:
        """Yield the moves that make `side` equal to `other`, or close to it."""
        if isinstance(side, ast.List | ast.Tuple | ast.Set):
            return
        targets = other.elts if isinstance(other, ast.List | ast.Tuple | ast.Set) else [other]
        named = (_column_name(node) for node in ast.walk(side))
        for name in dict.fromkeys(name for name in named if name and name in movable):
            domain = self._domains[name]
            for target in targets:
                if _column_name(side) == name or domain.type == pa.string():
                    yield partial(self._copy, expression, name, target)
                if value_range := domain.value_range:
                    yield partial(
                        self._solve, Equation(expression, side, target), name, value_range
                    )
                elif domain.column.type in ("string", "list"):
                    yield partial(self._resize, expression, name, target)

    def _redraw(self, name: str, rows: Columns) -> Columns:
        domain = self._domains[name]
        values = domain.varied(self._random, row_count(rows))
        # A null satisfies any comparison, and as the easy way out it would fill the column.
        return {name: self._filled(name, values, self._random.random_sample(len(values)) < 0.5)}

    def _filled(self, name: str, values: pa.Array, also: Mask | bool = False) -> pa.Array:
        """Put ordinary values in place of the nulls, and of the cells that `also` marks."""
        indices = np.flatnonzero(to_mask(values.is_null()) | also)
        return replaced(values, indices, self._domains[name].ordinary(self._random, len(indices)))

    def _copy(self, expression: Expression, name: str, target: ast.expr, rows: Columns) -> Columns:
        domain, values = self._domains[name], expression.part(target, self.block(rows))
        if values.type == domain.type and domain.type != pa.string() and not domain.column.format:
            return {name: values}
        pairs = zip(values.to_pylist(), rows[name].to_pylist(), strict=True)
        return {name: to_array([self._converted(domain, *pair) for pair in pairs], domain.type)}

    def _converted(self, domain: Domain, value: Any, old: Any) -> Any:
        """Convert a value to the column's type. Text may be spliced onto either end of `old`."""
        if value is None or isinstance(value, list | dict | bytes):
            return value
        if isinstance(value, str) and isinstance(old, str):
            size = len(value)
            spliced = [value + old[size:], old[: -size or None] + value, value + old, old + value]
            options = spliced + [value] * len(spliced)
            return options[int(self._random.random_sample() * len(options))]
        try:
            value = typed_value(value, domain.column.type)
        except ValueError:
            return old
        value_range = domain.value_range
        return (
            value_range.value(value_range.position(value))
            if value_range and domain.column.format
            else value
        )

    def _resize(
        self, expression: Expression, name: str, target: ast.expr, rows: Columns
    ) -> Columns:
        domain, random = self._domains[name], self._random
        lengths = positions_of(expression.part(target, self.block(rows)))
        usable = np.flatnonzero((lengths >= 0) & (lengths <= domain.max_length))
        near = lengths[usable].astype(np.int64) + random.choice([-1, 0, 0, 1], len(usable))
        resized = domain.of_lengths(random, near.clip(min=0))
        return {name: replaced(domain.ordinary(random, len(lengths)), usable, resized)}

    def _solve(
        self, equation: Equation, name: str, value_range: OrderedRange, rows: Columns
    ) -> Columns:
        """Solve for the column, and return the solution or a value to either side of it."""
        if _column_name(equation.left) == name and self._domains[name].column.type in NUMERIC:
            # The other side is the solution, so the commonest case needs no iteration.
            right = equation.expression.part(equation.right, self.block(rows))
            found = zero_unless_finite(positions_of(right))
        else:
            start = rows | {name: self._filled(name, rows[name])}
            (found,) = solve_equations([equation], {name: value_range}, start, self.block).T
        return {name: value_range.values(self._perturbed(found, value_range))}

    def _solve_together(
        self, equations: list[Equation], ranges: dict[str, OrderedRange], rows: Columns
    ) -> Columns:
        """Solve the equations simultaneously, since solving them in turn undoes earlier ones."""
        start = rows | {name: self._filled(name, rows[name]) for name in ranges}
        found = solve_equations(equations, ranges, start, self.block).T
        return {name: ranges[name].values(at) for name, at in zip(ranges, found, strict=True)}

    def _perturbed(self, positions: Floats, value_range: OrderedRange) -> Floats:
        random, count, (low, high) = self._random, len(positions), value_range.usual()
        # From a ten-thousandth of the usual range to all of it.
        leaps = float(high - low) * 10 ** random.uniform(-4, 0, count)
        offsets = np.choose(
            random.choice(5, count), [0, value_range.step, -value_range.step, leaps, -leaps]
        )
        # A solution that was clipped to a bound is none. Moving inside leaves other columns room.
        low, high = float(value_range.minimum), float(value_range.maximum)
        inwards = 1 * (positions == low) - (positions == high)
        leaves = (inwards != 0) & (random.random_sample(count) < _CHANCE_OF_LEAVING_BOUND)
        moved: Floats = positions + np.where(leaves, inwards * leaps, offsets)
        # Short numbers read better, but an equality may need every digit.
        return np.where(random.random_sample(count) < 0.5, moved.round(value_range.digits), moved)


def _column_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name) | ast.Call(ast.Name("col"), [ast.Constant(str(name))]):
            return name
    return None


def _compared_sides(root: ast.expr) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Yield the two sides of each comparison in the expression, as (side to change, target)."""
    loops = (node for node in ast.walk(root) if isinstance(node, ast.GeneratorExp | ast.ListComp))
    # What lies in a loop has a value for each item, and none for the row.
    in_loops = {node for loop in loops for node in ast.walk(loop)}
    for node in (node for node in ast.walk(root) if node not in in_loops):
        match node:
            case ast.Compare(first, _, others):
                for left, right in zip([first, *others], others, strict=False):
                    yield left, right
                    yield right, left
            case ast.Call(ast.Name("startswith" | "endswith"), [subject, text]):
                yield subject, text
            case ast.Call(ast.Attribute(subject, "startswith" | "endswith"), [text]):
                yield subject, text


def _equations(expression: Expression, node: ast.expr) -> Iterator[Equation]:
    """Yield the equalities that the expression requires: those at top level or joined by `and`."""
    match node:
        case ast.BoolOp(ast.And(), operands):
            for operand in operands:
                yield from _equations(expression, operand)
        case ast.Compare(left, [ast.Eq()], [right]):
            yield Equation(expression, left, right)
