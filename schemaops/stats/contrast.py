"""Two summaries of one column side by side, and the distances between them."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.readers.kernels import concatenated
from schemaops.stats.arrays import Floats, Integers, to_floats
from schemaops.stats.summary import Histogram, Summary

# The share that an empty bin counts as in the population stability index, as is customary.
_EMPTY_BIN = 1e-4


def leveled(floats: Floats) -> Floats:
    """Round fractions a little beyond float32, so that how they were stored is no change."""
    with np.errstate(over="ignore", under="ignore"):
        narrow = floats.astype(np.float32)
    coarse = ((narrow.view(np.uint32) + np.uint32(2)) & np.uint32(0xFFFFFFFC)).view(np.float32)
    is_exact = (floats == np.floor(floats)) | (coarse == 0) | np.isnan(floats)
    return np.where(is_exact, floats, coarse)


class Counts(NamedTuple):
    """Rows on each side for the same ascending values, or bins."""

    values: pa.Array
    before: Integers
    after: Integers

    @classmethod
    def of(cls, values: list[pa.Array], counts: list[Integers]) -> "Counts":
        both = concatenated(values)
        is_first = np.ones(len(both), np.bool_)
        if pa.types.is_floating(both.type):
            order = np.argsort(to_floats(both), kind="stable")
            keys = leveled(to_floats(both)[order])
            is_first[1:] = keys[1:] != keys[:-1]
        else:
            order = pc.sort_indices(both).to_numpy()
            is_first[1:] = np.diff(both.take(order).dictionary_encode().indices.to_numpy()) != 0
        codes = is_first.cumsum() - 1
        rows, is_before = np.concatenate(counts)[order], order < len(counts[0])
        before, after = (
            np.bincount(codes, rows * side).astype(np.int64) for side in (is_before, ~is_before)
        )
        return cls(both.take(order[is_first]), before, after)

    def cuts(self, shares: Floats) -> Integers:
        """Return the bins after which to cut, nearest to these shares of all rows."""
        totals = (self.before + self.after).cumsum()
        at = totals.searchsorted(shares * totals[-1])
        # A value that many rows hold is cut off on both sides.
        heavy = at[(self.before + self.after)[at] > 0.05 * totals[-1]]
        cuts = np.unique(np.concatenate([at, heavy - 1]))
        return cuts[(cuts >= 0) & (cuts < len(totals) - 1)]


class Contrast:
    """Shares leave nulls out. Both sides must have values."""

    def __init__(self, before: Summary, after: Summary) -> None:
        self.before, self.after = before, after
        # How many rows any value's count may be short of, on either side.
        self.error = max(before.frequent.error, after.frequent.error)

    @cached_property
    def counts(self) -> Counts:
        sides = self.before.frequent, self.after.frequent
        return Counts.of([side.values for side in sides], [side.counts for side in sides])

    @cached_property
    def histograms(self) -> tuple[Histogram, Histogram] | None:
        before, after = self.before.histogram, self.after.histogram
        if before and after and len(before.keys) and len(after.keys):
            return before, after
        return None

    @cached_property
    def bins(self) -> Counts | None:
        """For numbers: rows by bin, each named by its least value."""
        if not self.histograms:
            return None
        shift = max(side.shift for side in self.histograms)
        sides = [side.coarsened(shift) for side in self.histograms]
        return Counts.of([pa.array(s.edges()[0]) for s in sides], [s.counts for s in sides])

    def least_changes(self) -> tuple[Integers, Integers]:
        """Return each value's rows before and after, as near each other as the sketches allow."""
        counts, sizes = self.counts, (self.before.filled, self.after.filled)
        rose = counts.after * sizes[0] > counts.before * sizes[1]
        before = np.minimum(
            counts.before + self.before.frequent.error, -(-counts.after * sizes[0] // sizes[1])
        )
        after = np.minimum(
            counts.after + self.after.frequent.error, -(-counts.before * sizes[1] // sizes[0])
        )
        return np.where(rose, before, counts.before), np.where(rose, counts.after, after)

    def l_infinity(self) -> tuple[float, Any, int]:
        """Return the largest change in one value's share, the value, and the rows that hold it."""
        counts = self.counts
        if not len(counts.values):
            return 0.0, None, 0
        changes = np.abs(counts.after / self.after.filled - counts.before / self.before.filled)
        at = int(changes.argmax())
        rows = int(max(counts.before[at], counts.after[at]))
        return float(changes[at]), counts.values[at].as_py(), rows

    @cached_property
    def apart(self) -> float:
        """The largest gap in cumulative shares, or the share of rows that would have to move."""
        sides = self.before, self.after
        if bins := self.bins:
            gaps = bins.before.cumsum() / bins.before.sum() - bins.after.cumsum() / bins.after.sum()
            return float(np.abs(gaps).max())
        if not all(s.filled for s in sides) or len({s.frequent.values.type for s in sides}) > 1:
            return 1.0
        old, new = self.counts.before / sides[0].filled, self.counts.after / sides[1].filled
        return 1 - float(np.minimum(old, new).sum())

    def distances(self, ordered: bool) -> dict[str, float]:
        """Return the measurements that teams report, by name."""
        found = {}
        if ordered and (bins := self.bins):
            below = [side.cumsum() / side.sum() for side in (bins.before, bins.after)]
            gaps = np.abs(below[0] - below[1])
            found["cumulative-gap"] = float(gaps.max())
            scale = self.before.moments.deviation or self.after.moments.deviation or 1.0
            with np.errstate(over="ignore", invalid="ignore"):
                moved = float((gaps[:-1] * np.diff(to_floats(bins.values))).sum() / scale)
            if np.isfinite(moved):
                found["wasserstein"] = moved
            # Tenths of the baseline; a value that many rows hold gets a bin of its own.
            cuts = Counts(bins.values, bins.before, 0 * bins.after).cuts(np.arange(1, 10) / 10)
            old, new = (np.diff(side[cuts], prepend=0, append=1) for side in below)
        else:
            old, new = (
                np.append(rows, max(0, side.filled - rows.sum())) / max(side.filled, rows.sum())
                for rows, side in zip(self.least_changes(), (self.before, self.after), strict=True)
            )
        middle = (old + new) / 2
        entropies = (p[p > 0] * np.log2(p[p > 0] / middle[p > 0]) for p in (old, new))
        found["jensen-shannon"] = max(0.0, float(sum(e.sum() for e in entropies) / 2))
        old, new = np.maximum(old, _EMPTY_BIN), np.maximum(new, _EMPTY_BIN)
        return found | {"psi": float(((new - old) * np.log(new / old)).sum())}
