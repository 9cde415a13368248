"""Repair rows until the assertions hold, by min-conflicts local search on all the rows at once."""

from bisect import bisect
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from schemaops.engine.expressions import Expression
from schemaops.engine.stats.arrays import Mask, to_mask
from schemaops.tools.synth.arrays import Columns, Random, take_rows, with_rows
from schemaops.tools.synth.domains import Domain
from schemaops.tools.synth.moves import Move, Moves

# A sweep has stalled unless it leaves less than this share of the violations.
_MIN_PROGRESS, _MAX_STALLED_SWEEPS = 0.9, 4
# A move costs about the same for one row as for this many, so a few rows get several tries each.
_TRIES_PER_STEP, _MAX_TRIES_PER_ROW = 4_000, 64
# A move is scored against at most so many of a column's assertions, which keeps a sweep linear.
_MAX_NEIGHBOURS = 16


class Solver:
    def __init__(
        self, assertions: Mapping[str, Expression], domains: Mapping[str, Domain], random: Random
    ) -> None:
        self._assertions, self._domains, self._random = list(assertions.values()), domains, random
        self._moves = Moves(domains, random)
        # By column, the indices of the assertions that read it.
        self._readers: dict[str, list[int]] = {}
        for index, assertion in enumerate(self._assertions):
            for name in assertion.columns:
                self._readers.setdefault(name, []).append(index)

    def violations(self, rows: Columns, assertions: Sequence[Expression] | None = None) -> Mask:
        """Return an (assertions, rows) mask that is True where an assertion is violated."""
        assertions = self._assertions if assertions is None else assertions
        block = self._moves.block(rows)
        masks = [~to_mask(each.evaluate(block).fill_null(True)) for each in assertions]
        return np.array(masks, bool).reshape(len(assertions), block.rows)

    def repair(self, rows: Columns, fixed: Collection[str] = ()) -> Columns:
        """Change rows to satisfy the assertions where possible, leaving `fixed` columns alone."""
        rows, best, stalled = dict(rows), np.inf, 0
        indices = range(len(self._assertions))
        # A greedy sweep that breaks no earlier assertion settles a long chain in one pass.
        for index in indices:
            before, now = np.inf, self._step(rows, index, fixed, is_greedy=True)
            while 0 < now < _MIN_PROGRESS * before:
                before, now = now, self._step(rows, index, fixed, is_greedy=True)
        while best and stalled < _MAX_STALLED_SWEEPS:
            found = sum(self._step(rows, index, fixed, is_stalled=stalled > 0) for index in indices)
            best, stalled = (found, 0) if found < _MIN_PROGRESS * best else (best, stalled + 1)
        return rows

    def _step(
        self,
        rows: Columns,
        index: int,
        fixed: Collection[str],
        *,
        is_greedy: bool = False,
        is_stalled: bool = False,
    ) -> int:
        """Apply the best move to each row that violates an assertion, and count those rows."""
        assertion = self._assertions[index]
        own = {name: rows[name] for name in assertion.columns}
        violating = np.flatnonzero(self.violations(own or rows, [assertion]))
        movable = [name for name in own if name not in fixed]
        if not is_stalled:
            # A change to a column that many assertions read cannot be scored in full.
            movable = [n for n in movable if len(self._readers[n]) <= _MAX_NEIGHBOURS] or movable
        if not len(violating) or not movable:
            return len(violating)
        neighbours = self._neighbours(index, movable)
        scored = [assertion, *(self._assertions[other] for other in neighbours)]
        involved = {name: rows[name] for each in scored for name in each.columns}
        tries = min(_MAX_TRIES_PER_ROW, max(1, _TRIES_PER_STEP // len(violating)))
        # Solving with the neighbours is slow, so it is left for what the greedy sweep misses.
        moves = self._moves.for_assertion(assertion, [] if is_greedy else scored[1:], movable)
        # The last copy stays as it is, so that no row gets worse.
        copies = take_rows(involved, np.tile(violating, tries + 1))
        tried = self._apply(copies, moves, tries * len(violating))
        # Passing a violation on counts as progress, above all to an assertion yet to be swept.
        earlier = 2 if is_greedy else 1
        weights = np.array([1.5, *(earlier if other < index else 0.5 for other in neighbours)])
        costs = (weights @ self.violations(tried, scored)).reshape(tries + 1, -1)
        best = costs.argmin(axis=0) * len(violating) + np.arange(len(violating))
        rows |= with_rows(involved, violating, take_rows(tried, best))
        return len(violating)

    def _neighbours(self, index: int, names: list[str]) -> list[int]:
        """Return the other assertions that read these columns; of many, the nearest in order."""
        found = set()
        for readers in (self._readers[name] for name in names):
            start = min(bisect(readers, index) + _MAX_NEIGHBOURS // 2, len(readers))
            start = max(0, start - _MAX_NEIGHBOURS)
            found.update(readers[start : start + _MAX_NEIGHBOURS])
        return sorted(found - {index})

    def _apply(self, rows: Columns, moves: list[Move], count: int) -> Columns:
        """Apply a randomly chosen move to each of the first rows, unless its value is invalid."""
        choices = self._random.choice(len(moves), count)
        for choice in np.unique(choices):
            indices = np.flatnonzero(choices == choice)
            proposed = moves[choice](take_rows(rows, indices))
            verdicts = [self._domains[name].allows(cells) for name, cells in proposed.items()]
            allowed = np.flatnonzero(np.logical_and.reduce(verdicts))
            rows = with_rows(rows, indices[allowed], take_rows(proposed, allowed))
        return rows
