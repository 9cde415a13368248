"""A column in bounded space. Summarising two parts and merging equals summarising the whole."""

from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from schemaops.readers.kernels import concatenated
from schemaops.stats.arrays import Floats, Hashes, Integers, comparable, to_floats

MOST_VALUES = 4096
MOST_BINS = 4096
_SIGN = np.uint64(1 << 63)


class Frequent(NamedTuple):
    """Rows per value: exact up to MOST_VALUES distinct ones, then a Misra-Gries sketch."""

    values: pa.Array
    counts: Integers
    # No count, and no value left out, is short by more than this. 0 means exact and complete.
    error: int = 0

    @classmethod
    def of(cls, values: pa.Array) -> Self:
        tallied = pc.value_counts(comparable(values.drop_null()))
        distinct = tallied.field("values")
        if pa.types.is_dictionary(distinct.type):
            distinct = distinct.dictionary_decode()
        return cls._bounded(distinct, tallied.field("counts").to_numpy(), 0)

    @classmethod
    def of_ascending(cls, numbers: NDArray[Any]) -> Self:
        """Counting runs in sorted numbers is several times quicker than hashing them."""
        starts = np.flatnonzero(np.concatenate([[len(numbers) > 0], numbers[1:] != numbers[:-1]]))
        return cls._bounded(pa.array(numbers[starts]), np.diff(starts, append=len(numbers)), 0)

    def merge(self, other: Self) -> Self:
        encoded = concatenated([self.values, other.values]).dictionary_encode()
        weights = np.concatenate([self.counts, other.counts])
        counts = np.bincount(encoded.indices.to_numpy(), weights).astype(np.int64)
        return self._bounded(encoded.dictionary, counts, self.error + other.error)

    @classmethod
    def _bounded(cls, values: pa.Array, counts: Integers, error: int) -> Self:
        if len(counts) <= MOST_VALUES:
            return cls(values, counts, error)
        cut = int(np.sort(counts)[-MOST_VALUES - 1])
        kept = np.flatnonzero(counts > cut)
        return cls(values.take(kept), counts[kept] - cut, error + cut)

    def as_dict(self) -> dict[Any, int]:
        return dict(zip(self.values.to_pylist(), self.counts.tolist(), strict=True))


class Histogram(NamedTuple):
    """Rows per bin, where a bin is a float with its last `shift` bits dropped.

    The shift is the least that leaves MOST_BINS bins, so it depends on neither the order of the
    rows nor how they were cut. At 0 each bin is one exact value.
    """

    keys: Hashes
    counts: Integers
    shift: int = 0

    @classmethod
    def of(cls, ascending: Floats) -> Self:
        """The floats are finite, and none is -0.0."""
        keys = ascending.view(np.uint64) | _SIGN
        negative = ascending.searchsorted(0.0)
        keys[:negative] = ~keys[:negative]
        return cls._bounded(keys, None, 0)

    def coarsened(self, shift: int) -> Self:
        """Return the same rows in bins of at least this shift."""
        shift = max(shift, self.shift)
        return self._bounded(self.keys >> np.uint64(shift - self.shift), self.counts, shift)

    def merge(self, other: Self) -> Self:
        shift = max(self.shift, other.shift)
        keys = np.concatenate([h.keys >> np.uint64(shift - h.shift) for h in (self, other)])
        order = np.argsort(keys, kind="stable")
        return self._bounded(keys[order], np.concatenate([self.counts, other.counts])[order], shift)

    @classmethod
    def _bounded(cls, keys: Hashes, counts: Integers | None, shift: int) -> Self:
        if not len(keys):
            return cls(keys, np.zeros(0, np.int64), shift)
        # Neighbours fall into one bin once the highest bit in which they differ is dropped.
        differences, more = keys[1:] ^ keys[:-1], 0
        if np.count_nonzero(differences) >= MOST_BINS:
            more = int(np.partition(differences, -MOST_BINS)[-MOST_BINS]).bit_length()
        starts = np.concatenate([[0], np.flatnonzero(differences >> np.uint64(more)) + 1])
        totals = (
            np.diff(starts, append=len(keys)) if counts is None else np.add.reduceat(counts, starts)
        )
        return cls(keys[starts] >> np.uint64(more), totals, shift + more)

    def quantiles(self, shares: ArrayLike) -> Floats:
        """Return the least values that at least these shares of the rows are not above."""
        totals = self.counts.cumsum()
        low, high = self.edges()
        bins = totals.searchsorted(np.asarray(shares) * totals[-1] - 1e-9)
        # The end nearer to zero has the fewest digits, and is exact for small whole numbers.
        quantiles: Floats = np.where(low[bins] < 0, high[bins], low[bins])
        return quantiles

    def edges(self) -> tuple[Floats, Floats]:
        """Return the least and the greatest float of each bin."""
        low = self.keys << np.uint64(self.shift)
        high = low | np.uint64((1 << self.shift) - 1)
        low, high = (np.where(keys & _SIGN, keys ^ _SIGN, ~keys) for keys in (low, high))
        return low.view(np.float64), high.view(np.float64)


class Moments(NamedTuple):
    size: int = 0
    mean: float = 0.0
    # The sum of squared distances from the mean.
    spread: float = 0.0

    @classmethod
    def of(cls, finite: Floats) -> Self:
        if not len(finite):
            return cls()
        with np.errstate(over="ignore", invalid="ignore"):
            return cls(len(finite), float(finite.mean()), float(finite.var()) * len(finite))

    def merge(self, other: Self) -> Self:
        if not self.size or not other.size:
            return self if self.size else other
        size, gap = self.size + other.size, other.mean - self.mean
        spread = self.spread + other.spread + gap * gap * self.size * other.size / size
        return type(self)(size, self.mean + gap * other.size / size, spread)

    @property
    def deviation(self) -> float:
        return float((self.spread / self.size) ** 0.5) if self.size else 0.0


class Summary(NamedTuple):
    rows: int
    # Missing cells, and cells that do not fit the type.
    nulls: int
    frequent: Frequent
    # The rest is for numbers and times only, and leaves out infinities.
    minimum: Any = None
    maximum: Any = None
    histogram: Histogram | None = None
    moments: Moments = Moments()

    @property
    def filled(self) -> int:
        return self.rows - self.nulls

    @classmethod
    def of(cls, values: pa.Array) -> Self:
        kind, present = values.type, values.drop_null()
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_temporal(kind):
            stored = present.view(f"int{kind.bit_width}") if pa.types.is_temporal(kind) else present
            # Adding zero turns -0.0 into 0.0, and makes a copy to sort.
            ascending = stored.to_numpy() + 0
            ascending.sort()
            frequent = Frequent.of_ascending(ascending)
            frequent = frequent._replace(values=frequent.values.view(kind))
            if len(ascending) and not np.isfinite(ascending[[0, -1]]).all():
                ascending = ascending[np.isfinite(ascending)]
            bounds = pa.array(np.concatenate([ascending[:1], ascending[-1:]])).view(kind)
            floats = ascending.astype(np.float64, copy=False)
        elif pa.types.is_decimal(kind):
            frequent, bounds, floats = Frequent.of(present), present, np.sort(to_floats(present))
        else:
            return cls(len(values), values.null_count, Frequent.of(present))
        low, high = pc.min_max(bounds).as_py().values()
        histogram, moments = Histogram.of(floats), Moments.of(floats)
        return cls(len(values), values.null_count, frequent, low, high, histogram, moments)

    def merge(self, other: Self) -> Self:
        return type(self)(
            self.rows + other.rows,
            self.nulls + other.nulls,
            self.frequent.merge(other.frequent),
            min((s.minimum for s in (self, other) if s.minimum is not None), default=None),
            max((s.maximum for s in (self, other) if s.maximum is not None), default=None),
            self.histogram and other.histogram and self.histogram.merge(other.histogram),
            self.moments.merge(other.moments),
        )
