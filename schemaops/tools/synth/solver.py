"""Mend rows until the assertions hold: a local search, run on all the rows at once."""

from collections.abc import Collection, Mapping

import numpy as np

from schemaops.engine.expressions import Expression
from schemaops.engine.stats.arrays import Mask, to_mask
from schemaops.tools.synth.arrays import Columns, Random, row_count, take_rows, with_rows
from schemaops.tools.synth.domains import Domain
from schemaops.tools.synth.moves import Move, Moves

_MOST_ROUNDS = 60
_MOST_FRUITLESS_ROUNDS = 10
# A move costs about the same for one row as for this many, so few rows get several tries each.
_TRIES_IN_STEP, _MOST_TRIES_FOR_ROW = 2_000, 16
# A step back now and then gets a row out of a dead end.
_CHANCE_OF_STEP_BACK = 0.1


class Solver:
    def __init__(
        self, assertions: Mapping[str, Expression], domains: Mapping[str, Domain], random: Random
    ) -> None:
        self._assertions, self._domains, self._random = list(assertions.values()), domains, random
        moves = Moves(self._assertions, domains, random)
        self._block = moves.block
        self._moves = [moves.for_assertion(expression) for expression in self._assertions]
        # For each assertion, those that its moves can make or break.
        self._affected: list[list[int]] = []
        for own in self._moves:
            touched = {name for move in own for name in move.reads}
            self._affected.append(
                [n for n, other in enumerate(self._assertions) if touched & {*other.columns}]
            )

    def broken(self, rows: Columns, numbers: list[int] | None = None) -> Mask:
        """Return for each assertion, or for each of `numbers`, the rows in which it is false."""
        chosen = self._assertions if numbers is None else [self._assertions[n] for n in numbers]
        block = self._block(rows)
        broken = np.zeros((len(chosen), block.rows), bool)
        for place, expression in enumerate(chosen):
            broken[place] = ~to_mask(expression.evaluate(block).fill_null(True))
        return broken

    def mend(self, rows: Columns, fixed: Collection[str] = ()) -> Columns:
        """Return the rows, with as many mended as the search could without changing `fixed`."""
        broken = self.broken(rows)
        fewest, fruitless = broken.sum(), 0
        for _ in range(_MOST_ROUNDS):
            if not fewest or fruitless == _MOST_FRUITLESS_ROUNDS:
                break
            for number, moves in enumerate(self._moves):
                if moves and broken[number].any():
                    rows = self._step(rows, broken, number, fixed)
            left = broken.sum()
            fewest, fruitless = (left, 0) if left < fewest else (fewest, fruitless + 1)
        return rows

    def _step(self, rows: Columns, broken: Mask, number: int, fixed: Collection[str]) -> Columns:
        """Move the rows in which one assertion is false, and bring `broken` up to date."""
        waiting, affected = np.flatnonzero(broken[number]), self._affected[number]
        tries = min(_MOST_TRIES_FOR_ROW, max(1, _TRIES_IN_STEP // len(waiting)))
        involved = {name: rows[name] for n in affected for name in self._assertions[n].columns}
        tried = self._moved(take_rows(involved, waiting.repeat(tries)), self._moves[number], fixed)
        now = self.broken(tried, affected)
        # Of two equally good tries, the one that mends this assertion at least moves the fault on.
        costs = (now.sum(axis=0) + now[affected.index(number)] / 2).reshape(-1, tries)
        steps_back = self._random.random_sample(len(waiting)) < _CHANCE_OF_STEP_BACK
        chosen = np.arange(len(waiting)) * tries + np.where(steps_back, 0, costs.argmin(axis=1))
        is_no_worse = now[:, chosen].sum(axis=0) <= broken[affected][:, waiting].sum(axis=0)
        waiting, chosen = waiting[is_no_worse | steps_back], chosen[is_no_worse | steps_back]
        broken[np.array(affected)[:, None], waiting] = now[:, chosen]
        return with_rows(rows, waiting, take_rows(tried, chosen))

    def _moved(self, rows: Columns, moves: list[Move], fixed: Collection[str]) -> Columns:
        """Make one of the moves in each row, where the columns allow the cells that it offers."""
        choices = self._random.choice(len(moves), row_count(rows))
        for choice in np.unique(choices):
            move, numbers = moves[choice], np.flatnonzero(choices == choice)
            offered = move.offer(take_rows({name: rows[name] for name in move.reads}, numbers))
            if any(name in fixed for name in offered):
                continue
            verdicts = [self._domains[name].allows(cells) for name, cells in offered.items()]
            allowed = np.flatnonzero(np.logical_and.reduce(verdicts))
            rows = with_rows(rows, numbers[allowed], take_rows(offered, allowed))
        return rows
