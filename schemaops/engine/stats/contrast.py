"""Align two summaries of one column, and compute the distances between their distributions."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.core.text import significant
from schemaops.data.readers.kernels import concatenated, from_numpy
from schemaops.engine.stats.arrays import Floats, Integers, to_floats
from schemaops.engine.stats.ranks import quantile_cuts
from schemaops.engine.stats.summary import Histogram, Summary

# The share that an empty bin counts as in the population stability index, as is customary.
_EMPTY_BIN = 1e-4
# A value with more than this share of the rows gets a bin of its own.
HEAVY_SHARE = 0.05
_DECILES = np.arange(1, 10) / 10
_PERCENTILES = np.arange(1, 100) / 100


def round_fractions(floats: Floats) -> Floats:
    """Round non-integers to just under float32 precision, so float32 and float64 compare equal."""
    with np.errstate(over="ignore", under="ignore"):
        narrow = floats.astype(np.float32)
    coarse = ((narrow.view(np.uint32) + np.uint32(2)) & np.uint32(0xFFFFFFFC)).view(np.float32)
    # False for whole numbers, infinities and NaN.
    is_fraction = floats > np.floor(floats)
    return np.where(is_fraction & (coarse != 0), coarse, floats)


class Counts(NamedTuple):
    """The row counts of two snapshots, aligned on the same sorted values or bins."""

    values: pa.Array
    before: Integers
    after: Integers

    @classmethod
    def of(cls, values: list[pa.Array], counts: list[Integers]) -> "Counts":
        both = concatenated(values)
        if pa.types.is_floating(both.type):
            order = both.to_numpy().argsort(kind="stable")
            keys = round_fractions(to_floats(both)[order])
        elif pa.types.is_integer(both.type):
            order = both.to_numpy().argsort(kind="stable")
            keys = both.to_numpy()[order]
        else:
            order = pc.sort_indices(both).to_numpy()
            keys = both.take(from_numpy(order)).dictionary_encode().indices.to_numpy()
        is_first = np.ones(len(both), np.bool_)
        is_first[1:] = keys[1:] != keys[:-1]
        distinct = both.take(from_numpy(order[is_first]))
        codes = np.empty(len(both), np.int64)
        codes[order] = is_first.cumsum() - 1
        split = len(counts[0])
        before = np.bincount(codes[:split], counts[0], len(distinct))
        after = np.bincount(codes[split:], counts[1], len(distinct))
        return cls(distinct, before.astype(np.int64), after.astype(np.int64))

    @property
    def sizes(self) -> tuple[int, int]:
        return int(self.before.sum()), int(self.after.sum())


class Contrast:
    """Compares a column's distribution in two snapshots, ignoring nulls. Both must have values."""

    def __init__(self, before: Summary, after: Summary) -> None:
        self.before, self.after = before, after
        self.sizes = before.filled, after.filled
        # The most by which any value's count is underestimated, on either side.
        self.error = max(before.frequent.error, after.frequent.error)

    @property
    def _is_one_type(self) -> bool:
        return bool(self.before.frequent.values.type == self.after.frequent.values.type)

    @cached_property
    def counts(self) -> Counts:
        sides = self.before.frequent, self.after.frequent
        return Counts.of([side.values for side in sides], [side.counts for side in sides])

    @property
    def histograms(self) -> tuple[Histogram, Histogram] | None:
        before, after = self.before.histogram, self.after.histogram
        if before and after and len(before.keys) and len(after.keys):
            return before, after
        return None

    @cached_property
    def bins(self) -> Counts | None:
        """The aligned histograms of a numeric column, with each bin labelled by its lower edge."""
        if not self.histograms:
            return None
        if self._is_one_type and all(map(_has_a_bin_per_value, (self.before, self.after))):
            return self.counts
        shift = max(side.shift for side in self.histograms)
        sides = [side.coarsened(shift) for side in self.histograms]
        return Counts.of([from_numpy(s.edges()[0]) for s in sides], [s.counts for s in sides])

    def least_changes(self) -> tuple[Integers, Integers]:
        """Return each value's counts before and after, as close as the sketches' error allows."""
        _, before, after = self.counts
        if not self.error:
            return before, after
        size_before, size_after = self.sizes
        # The rows, rounded up, that would give one side the other's share.
        even_before = -(-after * size_before // size_after)
        even_after = -(-before * size_after // size_before)
        rose = after * size_before > before * size_after
        return (
            np.where(rose, np.minimum(before + self.before.frequent.error, even_before), before),
            np.where(rose, after, np.minimum(after + self.after.frequent.error, even_after)),
        )

    def l_infinity(self) -> tuple[float, Any, int]:
        """Return the largest change in one value's share, the value, and the rows that hold it."""
        values, before, after = self.counts
        if not len(values):
            return 0.0, None, 0
        changes = np.abs(after / self.after.filled - before / self.before.filled)
        at = int(changes.argmax())
        return float(changes[at]), values[at].as_py(), int(max(before[at], after[at]))

    @cached_property
    def separation(self) -> float:
        """The Kolmogorov-Smirnov distance for numbers, or else the total variation distance."""
        if self.bins:
            old, new = _cumulative_shares(self.bins)
            return float(np.abs(old - new).max())
        if not all(self.sizes) or not self._is_one_type:
            return 1.0
        old, new = self.counts.before / self.before.filled, self.counts.after / self.after.filled
        return 1 - float(np.minimum(old, new).sum())

    def displacement(self) -> float | None:
        """Return the percentiles' mean shift, scaled by the baseline's spread. Numbers only."""
        if not self.histograms:
            return None
        old, new = (side.quantiles(_PERCENTILES) for side in self.histograms)
        return displacement(old, new, old)

    def distances(self) -> dict[str, float]:
        """Return the standard drift distances, such as PSI and Jensen-Shannon, by name."""
        found = {}
        if bins := self.bins:
            below = _cumulative_shares(bins)
            gaps = np.abs(below[0] - below[1])
            found["cumulative-gap"] = float(gaps.max())
            values = to_floats(bins.values)
            scale = self.before.moments.deviation or self.after.moments.deviation or 1.0
            with np.errstate(over="ignore", invalid="ignore"):
                moved = float((gaps[:-1] * (values[1:] - values[:-1])).sum() / scale)
            if np.isfinite(moved):
                found["wasserstein"] = moved
            cuts = quantile_cuts(bins.before, _DECILES, HEAVY_SHARE)
            old, new = (np.diff([0, *side[cuts].tolist(), 1]) for side in below)
        else:
            # What a sketch does not list is one more category.
            old, new = (
                np.append(rows, max(0, size - rows.sum())) / max(size, rows.sum())
                for rows, size in zip(self.least_changes(), self.sizes, strict=True)
            )
        return found | {"jensen-shannon": _jensen_shannon(old, new), "psi": _psi(old, new)}


def displacement(before: Floats, after: Floats, baseline: Floats) -> float:
    """Return the mean absolute change of paired numbers, in baseline mean absolute deviations.

    That is bounded for numbers that shrink, so the shrink factor minus 1 is used if it is larger.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        deviation = np.abs(baseline - np.median(baseline)).mean() or abs(baseline[0]) or 1.0
        moved = np.nan_to_num(np.abs(after - before).mean() / deviation)
        if before.any() and after.any():
            old, new = (np.median(np.abs(side[side != 0])) for side in (before, after))
            moved = max(moved, old / new - 1)
    return significant(moved, 3)


def _has_a_bin_per_value(summary: Summary) -> bool:
    frequent, histogram = summary.frequent, summary.histogram
    if frequent.error or not histogram or pa.types.is_decimal(frequent.values.type):
        return False
    return not histogram.shift and len(histogram.keys) == len(frequent.counts)


def _cumulative_shares(bins: Counts) -> tuple[Floats, Floats]:
    old, new = bins.before.cumsum(), bins.after.cumsum()
    return old / old[-1], new / new[-1]


def _jensen_shannon(old: Floats, new: Floats) -> float:
    shares, middle = np.concatenate([old, new]), np.concatenate([(old + new) / 2] * 2)
    held = shares > 0
    return max(0.0, float((shares[held] * np.log2(shares[held] / middle[held])).sum() / 2))


def _psi(old: Floats, new: Floats) -> float:
    old, new = np.maximum(old, _EMPTY_BIN), np.maximum(new, _EMPTY_BIN)
    return float(((new - old) * np.log(new / old)).sum())
