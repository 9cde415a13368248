"""Mend rows until the assertions hold: a local search, with many rows to each Arrow call."""

import ast
import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from random import Random
from typing import Any

import numpy as np
import pyarrow as pa

from schemaops.expressions import Expression
from schemaops.readers.block import Block
from schemaops.schema.values import typed_value
from schemaops.synth.domains import Domain, Row
from schemaops.synth.newton import Equation, meeting_points, positions_of
from schemaops.synth.scales import Scale

# Offers new cells for each row.
Move = Callable[[list[Row]], list[Row]]
_ColumnMove = tuple[str, Callable[[list[Row]], list[Any]]]
_ROUNDS = 120
_MOST_FRUITLESS_ROUNDS = 25


class Solver:
    def __init__(
        self, assertions: Mapping[str, Expression], domains: Mapping[str, Domain], random: Random
    ) -> None:
        self._assertions, self._domains, self._random = assertions, domains, random
        self._declared = {name: domain.column for name, domain in domains.items()}
        self._moves = {
            name: [_of_column(*move) for move in self._moves_for(expression)]
            for name, expression in assertions.items()
        }
        equations = [found for e in assertions.values() for found in _equations(e, e.root)]
        for name, expression in assertions.items():
            linked = [e for e in equations if {*e.expression.columns} & {*expression.columns}]
            is_numeric = any(domains[column].scale for column in expression.columns)
            if len(linked) > 1 and is_numeric:
                self._moves[name].append(partial(self._solve_together, linked))

    def broken(self, rows: list[Row]) -> list[list[str]]:
        """Return the assertions that are false in each row."""
        found: list[list[str]] = [[] for _ in rows]
        for name, expression in self._assertions.items():
            holds = expression.evaluate(self._block(expression, rows))
            for row in np.flatnonzero(~holds.fill_null(True).to_numpy(False)):
                found[row].append(name)
        return found

    def mend(self, rows: list[Row]) -> list[list[str]]:
        """Change rows in place, and return what is still false in each."""
        random, broken = self._random, self.broken(rows)
        waiting, fruitless = list(range(len(rows))), 0
        for _ in range(_ROUNDS):
            before, waiting = len(waiting), [number for number in waiting if broken[number]]
            fruitless = fruitless + 1 if len(waiting) == before else 0
            chosen: dict[tuple[str, int], list[int]] = {}
            for number in waiting:
                name = random.choice(broken[number])
                if self._moves[name]:
                    move = random.randrange(len(self._moves[name]))
                    chosen.setdefault((name, move), []).append(number)
            if not chosen or fruitless > _MOST_FRUITLESS_ROUNDS:
                break
            tried: dict[int, Row] = {}
            for (name, move), numbers in chosen.items():
                offers = self._moves[name][move]([rows[number] for number in numbers])
                verdicts = [self._allows(n, [cells[n] for cells in offers]) for n in offers[0]]
                for number, cells, *allowed in zip(numbers, offers, *verdicts, strict=True):
                    if all(allowed):
                        tried[number] = rows[number] | cells
            for number, now in zip(tried, self.broken([*tried.values()]), strict=True):
                # A step back now and then gets a row out of a dead end.
                if len(now) <= len(broken[number]) or random.random() < 0.1:
                    rows[number], broken[number] = tried[number], now
        return broken

    def _allows(self, name: str, values: list[Any]) -> list[bool]:
        domain = self._domains[name]
        verdicts = domain.allows(values)
        if domain.column.references and domain.pool:
            return [ok and v in domain.referable for ok, v in zip(verdicts, values, strict=True)]
        return verdicts

    def _block(self, expression: Expression, rows: list[Row]) -> Block:
        names = expression.columns
        raw = {n: pa.array([row[n] for row in rows], self._domains[n].type) for n in names}
        return Block(raw, len(rows), names, "", self._declared)

    def _moves_for(self, expression: Expression) -> Iterator[_ColumnMove]:
        for name in expression.columns:
            yield name, partial(self._redraw, name)
        for node in ast.walk(expression.root):
            match node:
                case ast.Compare(first, _, others):
                    for left, right in zip([first, *others], others, strict=False):
                        yield from self._towards(expression, left, right)
                        yield from self._towards(expression, right, left)
                case ast.Call(ast.Name("startswith" | "endswith"), [subject, text]) | ast.Call(
                    ast.Attribute(subject, "startswith" | "endswith"), [text]
                ):
                    yield from self._towards(expression, subject, text)

    def _towards(
        self, expression: Expression, side: ast.expr, other: ast.expr
    ) -> Iterator[_ColumnMove]:
        """Yield moves that bring `side` to `other`, or near it."""
        listed = isinstance(other, ast.List | ast.Tuple | ast.Set)
        for name in dict.fromkeys(filter(None, map(self._column, ast.walk(side)))):
            domain = self._domains[name]
            for target in getattr(other, "elts", []) if listed else [other]:
                if self._column(side) == name or domain.type == pa.string():
                    yield name, partial(self._copy, expression, name, target)
                if domain.scale:
                    yield name, partial(self._solve, Equation(expression, side, target), name)
                elif domain.column.type in ("string", "list"):
                    yield name, partial(self._resize, expression, name, target)

    def _column(self, node: ast.AST) -> str | None:
        match node:
            case ast.Name(name) | ast.Call(ast.Name("col"), [ast.Constant(str(name))]):
                return name if name in self._domains else None
        return None

    def _redraw(self, name: str, rows: list[Row]) -> list[Any]:
        domain, random = self._domains[name], self._random
        # A null satisfies any comparison, and as the easy way out it would fill the column.
        values = (random.choice([domain.ordinary, domain.daring])(random) for _ in rows)
        return [domain.ordinary(random) if value is None else value for value in values]

    def _copy(
        self, expression: Expression, name: str, target: ast.expr, rows: list[Row]
    ) -> list[Any]:
        values = expression.part(target, self._block(expression, rows)).to_pylist()
        return [self._like(name, value, row[name]) for value, row in zip(values, rows, strict=True)]

    def _like(self, name: str, value: Any, old: Any) -> Any:
        column = self._domains[name].column
        if value is None or isinstance(value, list | dict | bytes):
            return value
        if isinstance(value, str) and isinstance(old, str):
            size = len(value)
            spliced = [value + old[size:], old[: -size or None] + value, value + old, old + value]
            return self._random.choice([value, self._random.choice(spliced)])
        try:
            value = typed_value(value, column.type)
        except ValueError:
            return old
        scale = self._domains[name].scale
        if isinstance(value, float) and not math.isfinite(value):
            return old
        return scale.value(scale.position(value)) if scale and column.format else value

    def _resize(
        self, expression: Expression, name: str, target: ast.expr, rows: list[Row]
    ) -> list[Any]:
        domain, random = self._domains[name], self._random
        lengths = positions_of(expression.part(target, self._block(expression, rows)))
        return [
            domain.of_length(random, max(0, int(length) + random.choice([-1, 0, 0, 1])))
            if 0 <= length <= domain.lengths[1]
            else domain.ordinary(random)
            for length in lengths
        ]

    def _solve(self, equation: Equation, name: str, rows: list[Row]) -> list[Any]:
        """Find where the sides meet, and stop there or to either side."""
        scale = self._domains[name].scale
        assert scale
        found = meeting_points([equation], {name: scale}, self._starts([name], rows), self._block)
        return [scale.value(self._near(position, scale)) for position in found[:, 0].tolist()]

    def _solve_together(self, equations: list[Equation], rows: list[Row]) -> list[Row]:
        """Equations that share columns undo each other when they are solved in turn."""
        names = (name for equation in equations for name in equation.expression.columns)
        scales = {name: scale for name in names if (scale := self._domains[name].scale)}
        found = meeting_points(equations, scales, self._starts([*scales], rows), self._block)
        return [
            {name: scale.value(p) for (name, scale), p in zip(scales.items(), point, strict=True)}
            for point in found.tolist()
        ]

    def _starts(self, names: list[str], rows: list[Row]) -> list[Row]:
        return [
            row | {n: self._domains[n].ordinary(self._random) for n in names if row[n] is None}
            for row in rows
        ]

    def _near(self, position: float, scale: Scale) -> float:
        random, (low, high) = self._random, scale.usual()
        leap = (high - low) * 10 ** random.uniform(-4, 0)
        if position in (scale.least, scale.most) and random.random() < 0.8:
            # The sides may not have met. Stopping short leaves other columns something to do.
            position += leap if position == scale.least else -leap
        else:
            position += random.choice([-1, 0, 1]) * random.choice([0, scale.step, leap])
        return round(position, random.choice([scale.digits, 30]))


def _equations(expression: Expression, node: ast.expr) -> Iterator[Equation]:
    """Yield the equalities that must hold whatever else does."""
    match node:
        case ast.BoolOp(ast.And(), operands):
            for operand in operands:
                yield from _equations(expression, operand)
        case ast.Compare(left, [ast.Eq()], [right]):
            yield Equation(expression, left, right)


def _of_column(name: str, offer: Callable[[list[Row]], list[Any]]) -> Move:
    return lambda rows: [{name: value} for value in offer(rows)]
