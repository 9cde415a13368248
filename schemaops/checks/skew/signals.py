"""What a test finds, and the one false-alarm budget that all tests share."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from schemaops.checks.skew.rows import Rows
from schemaops.checks.slices import Slice
from schemaops.engine.stats.arrays import Floats, Integers, Mask
from schemaops.engine.stats.tails import (
    chi_squared_tail,
    normal_tail,
    normal_threshold,
    share_scores,
)

# A bound on the chance of any false alarm in one comparison. Most tests are on counts and cannot
# use up their part, so the real rate is several times lower.
_BUDGET = 0.03
# Each family of tests' share of the budget, which is divided among the columns. They add up to 1.
_BUDGET_SHARES = {
    "null": 0.05,
    # The share of a value that the baseline has, and of one that it lacks.
    "value": 0.08,
    "unseen": 0.14,
    "outlier": 0.03,
    # All the values that the baseline lacks together, and all common values together.
    "novelty": 0.04,
    "mix": 0.01,
    # A cumulative share.
    "cut": 0.04,
    "rank": 0.03,
    "rounding": 0.03,
    # Within a slice: one number's share, one category's, and a cumulative share.
    "slice-value": 0.36,
    "slice-share": 0.05,
    "slice-cut": 0.05,
    "relation": 0.05,
    # Text, vectors and the time of day.
    "content": 0.04,
}
# Cohen's h: from 50% to 55%, from 10% to 13%, or from nothing to one row in 400.
LEAST_EFFECT = 0.1
# Tests that lean on the normal approximation need this many rows on each side.
FEWEST_ROWS = 30
# A change with a smaller z-score is not worth explaining.
NOTABLE_Z = 3.0
# The kinds of signal that are about one value.
VALUE_KINDS = ("value", "unseen")

# For each row, what is averaged to give a signal's shares; NaN in rows that play no part.
RowScores = Callable[[Rows], Floats]


@dataclass
class Signal:
    """The strongest result of one kind of test on one column."""

    column: str
    # A family, and after a colon which of its tests.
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
    # The rows that make up the share, on the side that has more.
    rows: int = 0
    row_scores: RowScores | None = None
    # Columns that define the slice, or the other side of the relation.
    others: tuple[str, ...] = ()
    slice: Slice | None = None
    in_slice: Mask | None = None
    declared: bool = False
    # For tests whose wording, and `Finding.distance`, need no more than they know.
    words: str = ""
    distance: float | None = None
    # Where `z` comes from a chi-squared test: its statistic and degrees of freedom.
    chi_squared: tuple[float, int] | None = None
    # Whether the test took copies of a row for independent rows.
    counts_copies: bool = True

    @property
    def columns(self) -> tuple[str, ...]:
        return self.column, *self.others

    @property
    def size(self) -> float:
        return round(abs(self.after - self.before), 6)

    @property
    def rose(self) -> bool:
        return self.after > self.before

    @property
    def budget_share(self) -> float:
        return _BUDGET_SHARES[self.kind.partition(":")[0]] / self.tests

    @property
    def strength(self) -> float:
        """Orders signals by how unlikely they are, after allowing for their number."""
        return float(self.z**2 / 2 + math.log(self.budget_share))


def strongest_first(signals: Iterable[Signal]) -> list[Signal]:
    return sorted(signals, key=lambda signal: -signal.strength)


def significant(signals: Iterable[Signal], columns: int) -> list[Signal]:
    """Keep those that the budget allows when this many columns are tested, strongest first."""
    budget = _BUDGET / columns
    return strongest_first(s for s in signals if 2 * normal_tail(s.z) <= budget * s.budget_share)


def goes_beyond_nulls(nulls: Signal, signals: Iterable[Signal]) -> bool:
    """Whether the column changed in a way that no choice of rows to leave out would bring."""
    # That moves a share by at most left_out / (1 - left_out). Twice as much allows for chance.
    left_out = max(nulls.before, nulls.after)
    return any(
        signal.kind in ("unseen", "outlier") or signal.size * (1 - left_out) > 2 * left_out
        for signal in signals
        if signal is not nulls
    )


def share_signal(
    name: str,
    kind: str,
    hits: tuple[int, int],
    sizes: tuple[int, int],
    tests: float = 1,
    least_effect: float = LEAST_EFFECT,
) -> Signal | None:
    """Compare one share, unless its change is too slight to matter."""
    before, after = hits[0] / sizes[0], hits[1] / sizes[1]
    if before == after or (effect := float(cohens_h(before, after))) < least_effect:
        return None
    z = abs(float(share_scores(hits[1], sizes[1], hits[0], sizes[0])))
    return Signal(name, kind, z, tests, effect, before, after, rows=max(hits))


def strongest_share(
    name: str,
    kind: str,
    hits: tuple[Integers, Integers],
    sizes: tuple[int, int],
    tests: Floats | float,
    among: Mask | bool = True,
) -> tuple[int, Signal] | None:
    """Of many shares, return the place and signal of the real change least likely to be chance."""
    before, after = hits[0] / sizes[0], hits[1] / sizes[1]
    effects = cohens_h(before, after)
    candidates = np.flatnonzero((effects >= LEAST_EFFECT) & among)
    if not len(candidates):
        return None
    z = share_scores(hits[1][candidates], sizes[1], hits[0][candidates], sizes[0])
    tests = np.full(len(effects), tests)[candidates]
    # Of two that mirror each other, the one that rose.
    best = int(np.argmax(z**2 / 2 - np.log(tests) + 1e-6 * (z > 0)))
    at = int(candidates[best])
    return at, Signal(
        name,
        kind,
        abs(float(z[best])),
        float(tests[best]),
        float(effects[at]),
        float(before[at]),
        float(after[at]),
        rows=int(max(hits[0][at], hits[1][at])),
    )


def two_sided_z(tail: float) -> float:
    """The z-score that is as unlikely as a result with this p-value."""
    return normal_threshold(tail / 2)


def chi_squared_z(statistic: float, freedom: int) -> float:
    return two_sided_z(chi_squared_tail(statistic, freedom))


def cohens_h(before: Floats | float, after: Floats | float) -> Floats:
    # Allowing for a sketch's error can take a share a hair past 1.
    old, new = np.sqrt(np.minimum(before, 1)), np.sqrt(np.minimum(after, 1))
    effect: Floats = 2 * np.abs(np.arcsin(new) - np.arcsin(old))
    return effect


def noise_variance(sizes: tuple[float, float]) -> float:
    """The variance of the difference of two means, where each row's is 1."""
    return 1 / sizes[0] + 1 / sizes[1]


def detectable_change(sizes: tuple[float, float], columns: int) -> float:
    """The change in a share of about a half that is found four times in five."""
    z = two_sided_z(_BUDGET * _BUDGET_SHARES["value"] / columns / 2) + normal_threshold(1 / 5)
    effect = max(z * noise_variance(sizes) ** 0.5, LEAST_EFFECT)
    return math.sin(min(effect, math.pi / 2)) / 2
