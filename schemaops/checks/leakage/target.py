"""How much of a label one column explains, on rows that the prediction has not seen."""

from typing import NamedTuple

import numpy as np

from schemaops.checks.leakage.variables import Codes, Variable, correlation
from schemaops.engine.stats.arrays import Floats

# The classes beyond the commonest are scored as one.
SCORED_CLASSES = 50
# Each bin's mean is pulled to the overall mean as if by this many rows.
_PRIOR_ROWS = 2
# Twins have this rank correlation, or one explains this much of the other.
_TWIN_CORRELATION, _TWIN_SCORE = 0.9, 0.85


class Totals(NamedTuple):
    """By bin: its rows, and the sum and the sum of squares of the centred label."""

    rows: Floats
    # One column for a quantity, and one for each class otherwise.
    sums: Floats
    squares: Floats

    def explained(self) -> float:
        """R² when each row is predicted by the other rows of its bin. For classes, Brier skill."""
        others = self.rows - 1 + _PRIOR_ROWS
        # A row's error is `own * label - sum / others`. This is its square, summed over the bin.
        own, pooled = 1 + 1 / others, (self.sums**2).sum(axis=1)
        errors = self.squares * own**2 - 2 * own * pooled / others + self.rows * pooled / others**2
        total = float(self.squares.sum())
        return max(1 - float(errors.sum()) / total, 0.0) if total else 0.0

    def predictions(self) -> Floats:
        return self.sums / (self.rows + _PRIOR_ROWS)[:, None]


class Quantity:
    def __init__(self, values: Floats) -> None:
        self._centred = values - values.mean()
        self._squares = self._centred**2

    def totals(self, bins: Codes, size: int = 0) -> Totals:
        rows, sums, squares = (
            np.bincount(bins, weights, size).astype(np.float64)
            for weights in (None, self._centred, self._squares)
        )
        return Totals(rows, sums[:, None], squares)


class Classes:
    def __init__(self, codes: Codes, count: int) -> None:
        self._codes, self._count = codes, count
        self._shares = np.bincount(codes, minlength=count) / len(codes)
        # The squared distance of a row of each class from the shares.
        self._squares = 1 - 2 * self._shares + (self._shares**2).sum()

    def totals(self, bins: Codes, size: int = 0) -> Totals:
        size = max(size, int(bins.max()) + 1)
        cells = np.bincount(bins * self._count + self._codes, minlength=size * self._count)
        table = cells.reshape(size, self._count).astype(np.float64)
        rows = table.sum(axis=1)
        squares = (table * self._squares).sum(axis=1)
        return Totals(rows, table - rows[:, None] * self._shares, squares)


def target_of(label: Variable) -> Quantity | Classes:
    """A quantity is taken by rank, so that a few huge values do not decide."""
    if not label.has_classes:
        return Quantity(label.ranks)
    by_size = np.argsort(np.argsort(-label.counts, kind="stable"))
    count = min(label.distinct, SCORED_CLASSES)
    return Classes(np.minimum(by_size, count - 1)[label.codes], count)


def are_twins(one: Variable, other: Variable) -> bool:
    """Whether two features say much the same."""
    if other is one or abs(correlation(one.ranks, other.ranks)) >= _TWIN_CORRELATION:
        return True
    # A decision made from a score, or a category and its code.
    return any(
        coarse.distinct <= SCORED_CLASSES
        and Classes(coarse.codes, coarse.distinct + 1).totals(fine.bins()).explained()
        >= _TWIN_SCORE
        for coarse, fine in ((other, one), (one, other))
    )
