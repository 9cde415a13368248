"""What a test finds, and the one false-alarm budget that all tests share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from schemaops.checks.slices import Slice
from schemaops.stats.arrays import Floats, Mask
from schemaops.stats.tails import chi_squared_tail, normal_tail, normal_threshold

if TYPE_CHECKING:
    from schemaops.checks.skew.rows import Rows

# A bound on the chance of any false alarm in one comparison. Most tests are on counts and cannot
# use up their part, so the real rate is several times lower.
BUDGET = 0.03
# Each kind of test's part of the budget, which is divided among the columns. They add up to 1.
PARTS = {
    "null": 0.05,
    "value": 0.08,
    "unseen": 0.14,
    "outlier": 0.03,
    "novelty": 0.04,
    "mix": 0.01,
    "cut": 0.04,
    "rank": 0.03,
    "rounding": 0.03,
    "slice-value": 0.36,
    "slice-share": 0.05,
    "slice-cut": 0.05,
    "relation": 0.05,
    "content": 0.04,
}
# Cohen's h: from 50% to 55%, from 10% to 13%, or from nothing to one row in 400.
LEAST_EFFECT = 0.1
# Tests that lean on the normal approximation need this many rows on each side.
FEWEST_ROWS = 30
# A change with a smaller z-score is not worth explaining.
QUIET = 3.0


@dataclass
class Signal:
    """The strongest result of one kind of test on one column."""

    column: str
    kind: str
    z: float
    # The number of tests that it stands for within its column.
    tests: float
    # Comparable within a kind: Cohen's h wherever shares are compared.
    effect: float
    # The shares, or the correlations, that differ.
    before: float
    after: float
    # What the shares are of: a value, or a cut point.
    value: Any = None
    rows: int = 0
    # Per row, what was averaged to give `before` and `after`; NaN in rows that played no part.
    score: "Callable[[Rows], Floats] | None" = None
    # Columns that define the slice, or the other side of the relation.
    others: tuple[str, ...] = ()
    slice: Slice | None = None
    within: Mask | None = None
    declared: bool = False
    # For tests whose wording needs no more than they know.
    words: str = ""
    # Where `z` comes from a chi-squared test: its statistic and degrees of freedom.
    chi_squared: tuple[float, int] | None = None
    # Whether the test took copies of a row for independent rows.
    counts_copies: bool = True

    @property
    def size(self) -> float:
        return round(abs(self.after - self.before), 6)

    @property
    def family(self) -> str:
        return self.kind.partition(":")[0]

    @property
    def surprise(self) -> float:
        """Orders signals by how unlikely they are, after allowing for their number."""
        return float(self.z**2 / 2 - np.log(self.tests / PARTS[self.family]))


def significant(signals: Iterable[Signal], columns: int) -> list[Signal]:
    """Keep those that the budget allows when this many columns are tested, strongest first."""
    kept = (
        s for s in signals if 2 * normal_tail(s.z) * s.tests * columns <= BUDGET * PARTS[s.family]
    )
    return sorted(kept, key=lambda signal: -signal.surprise)


def chi_squared_z(statistic: float, freedom: int) -> float:
    return normal_threshold(chi_squared_tail(statistic, freedom) / 2)


def effect_of(before: ArrayLike, after: ArrayLike) -> Floats:
    old, new = (np.arcsin(np.sqrt(np.clip(share, 0, 1))) for share in (before, after))
    effect: Floats = 2 * np.abs(new - old)
    return effect


def detectable_change(rows: float, other_rows: float, columns: int) -> float:
    """The change in a share of about a half that is found four times in five."""
    z = normal_threshold(BUDGET * PARTS["value"] / columns / 4) + normal_threshold(0.2)
    effect = max(z * (1 / rows + 1 / other_rows) ** 0.5, LEAST_EFFECT)
    return float(np.sin(min(effect, np.pi / 2)) / 2)
