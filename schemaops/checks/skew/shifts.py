"""Test whether a proportion of rows differs from the baseline's. All skew detectors use this."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from schemaops.checks.slices import Slice
from schemaops.engine.stats.arrays import Floats, Mask
from schemaops.engine.stats.tails import normal_threshold, share_scores

# The significance level of one kind of event, such as nulls, before it is divided among columns.
ALPHA = 0.002
# Cohen's h: from 50% to 55%, from 10% to 13%, or from nothing to one row in 400.
MIN_EFFECT = 0.1
# Slices and derived features need a larger effect, since some always drift a little.
MIN_INDIRECT_EFFECT = 0.2
# The minimum change in a proportion for high-cardinality columns, slices and words.
MIN_CHANGE = 0.02
# Quantiles and words are compared only if each snapshot has this many rows.
MIN_ROWS = 30
# A change with a smaller z-score needs no explanation.
NOTABLE_Z = 3.0
# An event needs this many rows, since two can match by coincidence.
_MIN_HITS = 3
_MAX_COMPARED = 20

# Two masks over the sampled rows: the baseline's rows, and the other snapshot's.
Sides = tuple[Mask, Mask]


@dataclass
class Shift:
    """A significant change in the share of rows that meet a condition (an event), such as null."""

    column: str
    kind: str
    z: float
    # Cohen's h or, for a change of scale, the logarithm of the factor.
    effect: float
    before: float
    after: float
    # The number of rows that meet the condition, in the snapshot that has more.
    rows: int
    # What defines the event: a value, a word or a cut point.
    value: Any = None
    # The path to the values within a list or struct, such as `[].content`.
    path: str = ""
    # For each sampled row: 1 in the event, 0 outside it, and NaN where it does not apply.
    indicator: Callable[[], Floats] | None = None
    # The columns that define the slice, or the other column of a relation.
    others: tuple[str, ...] = ()
    slice: Slice | None = None
    in_slice: Mask | None = None
    declared: bool = False
    # A description, for shifts that the two proportions alone do not explain.
    words: str = ""
    distance: float | None = None
    # It exceeds the baseline's own variation, but by too little to block a commit.
    is_mild: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return self.column, *self.others

    @property
    def size(self) -> float:
        return round(abs(self.after - self.before), 6)

    @property
    def rose(self) -> bool:
        return self.after > self.before


class ShareTest(NamedTuple):
    """A G-test of two proportions, with a Bonferroni correction and a minimum effect size."""

    level: float
    min_effect: float = MIN_EFFECT
    # The effective sample size per row, before and after.
    weights: tuple[float, float] = (1, 1)

    def divided(self, tests: float) -> Self:
        return self._replace(level=self.level / tests)

    def indirect(self) -> Self:
        return self._replace(min_effect=MIN_INDIRECT_EFFECT)

    def run(
        self, name: str, kind: str, hits: ArrayLike, sizes: ArrayLike, among: Mask | bool = True
    ) -> Iterator[tuple[int, Shift]]:
        """Yield (index, shift) for each event whose proportion changed, most significant first.

        `hits` counts rows by side and event, and `sizes` by side, or by side and event.
        """
        counts, totals = np.asarray(hits, np.float64), np.asarray(sizes, np.float64)
        if counts.ndim == 1:
            counts = counts[:, None]
        a, b, n, m = (x[side] * self.weights[side] for x in (counts, totals) for side in (0, 1))
        # Pearson's statistic is cheap, and at least half of G.
        variance = n * m / np.maximum(n + m, 1) * (a + b) * (n + m - a - b)
        bound = 2 * (b * n - a * m) ** 2 / np.maximum(variance, 1e-9) * among * (a + b >= _MIN_HITS)
        if bound.max(initial=0) <= normal_threshold(self.level / 2) ** 2:
            return
        min_z = normal_threshold(self.level / self._testable(a + b, n, m) / 2)
        at = np.flatnonzero(bound > min_z**2)
        a, b, n, m = (np.broadcast_to(x, bound.shape).flat[at] for x in (a, b, n, m))
        old, new, rows = a / n, b / m, counts.reshape(2, -1)[:, at].max(0)
        z, effect = np.abs(share_scores(b, m, a, n)), cohens_h(old, new)
        passed = (z > min_z) & (effect >= self.min_effect)
        # Of two events that mirror each other, the one that rose comes first.
        for i in np.flatnonzero(passed)[
            np.lexsort((old[passed] > new[passed], -z[passed].round(6)))
        ]:
            score, h, before, after = (float(x[i]) for x in (z, effect, old, new))
            yield int(at[i]), Shift(name, kind, score, h, before, after, int(rows[i]))

    def best(
        self, name: str, kind: str, hits: ArrayLike, sizes: ArrayLike, among: Mask | bool = True
    ) -> Iterator[tuple[int, Shift]]:
        """Yield only the most significant shift, given the largest effect size of the top few."""
        found = list(islice(self.run(name, kind, hits, sizes, among), _MAX_COMPARED))
        if found:
            found[0][1].effect = max(shift.effect for _, shift in found)
            yield found[0]

    def _testable(self, pooled: Floats, n: Floats, m: Floats) -> int:
        """Count the events frequent enough to reach significance (Tarone's correction)."""
        smaller = np.maximum(np.minimum(n, m), 1e-9) / np.maximum(n + m, 1)
        least = np.minimum(pooled, n + m - pooled) * np.log(smaller)
        # Two iterations give a conservative estimate of the number of tests.
        tests = least.size
        for _ in range(2):
            tests = int(np.count_nonzero(least <= math.log(self.level / tests))) or 1
        return tests


# Looks for shifts between two sets of sampled rows.
Detector = Callable[[Sides, ShareTest], Iterable[Shift]]


def strongest_first(shifts: Iterable[Shift]) -> list[Shift]:
    return sorted(shifts, key=lambda shift: -shift.z)


def cohens_h(before: Floats | float, after: Floats | float) -> Floats:
    # A sketch's error can take a proportion slightly above 1.
    old, new = np.sqrt(np.minimum(before, 1)), np.sqrt(np.minimum(after, 1))
    effect: Floats = 2 * np.abs(np.arcsin(new) - np.arcsin(old))
    return effect


def detectable_change(sizes: tuple[float, float], columns: int) -> float:
    """The minimum detectable change in a proportion near 50%, at 80% power."""
    z = normal_threshold(ALPHA / columns / 4) + normal_threshold(1 / 5)
    effect = max(z * (1 / sizes[0] + 1 / sizes[1]) ** 0.5, MIN_EFFECT)
    return math.sin(min(effect, math.pi / 2)) / 2
