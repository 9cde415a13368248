"""Mend rows until the assertions hold: a local search, run on all the rows at once."""

from collections.abc import Collection, Mapping

import numpy as np

from schemaops.expressions import Expression
from schemaops.stats.arrays import Integers, Mask, to_mask
from schemaops.synth.arrays import Columns, Random, row_count, take_rows, whole_numbers, with_rows
from schemaops.synth.domains import Domain
from schemaops.synth.moves import Moves

_MOST_ROUNDS = 120
_MOST_FRUITLESS_ROUNDS = 25
# A step back now and then gets a row out of a dead end.
_CHANCE_OF_STEP_BACK = 0.1


class Solver:
    def __init__(
        self, assertions: Mapping[str, Expression], domains: Mapping[str, Domain], random: Random
    ) -> None:
        self._assertions, self._domains, self._random = list(assertions.values()), domains, random
        self._names = dict.fromkeys(name for e in self._assertions for name in e.columns)
        moves = Moves(self._assertions, domains, random)
        self._block = moves.block
        by_assertion = [moves.for_assertion(expression) for expression in self._assertions]
        self._moves = [move for own in by_assertion for move in own]
        self._move_counts = np.array([len(own) for own in by_assertion], np.int64)

    def broken(self, rows: Columns) -> Mask:
        """Return for each assertion the rows in which it is false."""
        broken = np.zeros((len(self._assertions), row_count(rows)), bool)
        block = self._block(rows)
        for number, expression in enumerate(self._assertions):
            broken[number] = ~to_mask(expression.evaluate(block).fill_null(True))
        return broken

    def mend(self, rows: Columns, fixed: Collection[str] = ()) -> Columns:
        """Return the rows, with as many mended as the search could without changing `fixed`."""
        broken = self.broken(rows)
        # An assertion that names no column has no moves.
        if not broken.any() or broken[self._move_counts == 0].any():
            return rows
        involved = {name: rows[name] for name in self._names}
        waiting, fruitless = np.flatnonzero(broken.any(axis=0)), 0
        for _ in range(_MOST_ROUNDS):
            if not len(waiting) or fruitless > _MOST_FRUITLESS_ROUNDS:
                break
            tried = self._moved(take_rows(involved, waiting), broken[:, waiting], fixed)
            now = self.broken(tried)
            is_no_worse = now.sum(axis=0) <= broken[:, waiting].sum(axis=0)
            steps_back = self._random.random_sample(len(waiting)) < _CHANCE_OF_STEP_BACK
            kept = np.flatnonzero(is_no_worse | steps_back)
            involved = with_rows(involved, waiting[kept], take_rows(tried, kept))
            broken[:, waiting[kept]] = now[:, kept]
            is_still_broken = broken[:, waiting].any(axis=0)
            fruitless = fruitless + 1 if is_still_broken.all() else 0
            waiting = waiting[is_still_broken]
        return rows | involved

    def _moved(self, rows: Columns, broken: Mask, fixed: Collection[str]) -> Columns:
        """Make one move in each row, where the columns allow the cells that it offers."""
        choices = self._chosen_moves(broken)
        for choice in np.unique(choices):
            move, numbers = self._moves[choice], np.flatnonzero(choices == choice)
            offered = move.offer(take_rows({name: rows[name] for name in move.reads}, numbers))
            if any(name in fixed for name in offered):
                continue
            verdicts = [self._domains[name].allows(cells) for name, cells in offered.items()]
            allowed = np.flatnonzero(np.logical_and.reduce(verdicts))
            rows = with_rows(rows, numbers[allowed], take_rows(offered, allowed))
        return rows

    def _chosen_moves(self, broken: Mask) -> Integers:
        """For each row, any move of any assertion that is false in it."""
        assertions = (broken + self._random.random_sample(broken.shape)).argmax(axis=0)
        last = self._move_counts.cumsum()[assertions] - 1
        first = last - self._move_counts[assertions] + 1
        return whole_numbers(self._random, len(assertions), first, last)
