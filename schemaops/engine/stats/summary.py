"""Mergeable sketches of a column in bounded memory: frequent values, histogram and moments."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from schemaops.data.readers.kernels import concatenated, from_numpy
from schemaops.engine.stats.arrays import Floats, Hashes, Integers, comparable, to_floats

MAX_VALUES = 4096
MAX_BINS = 4096
# Beyond this size, values that only one row holds are dropped, however few they are.
_MAX_BYTES = 8 * 2**20
_SIGN = np.uint64(1 << 63)


class Frequent(NamedTuple):
    """Value counts: exact up to MAX_VALUES distinct values, then a Misra-Gries sketch."""

    values: pa.Array
    counts: Integers
    # The most by which any value's count is underestimated. 0 means exact and complete.
    error: int = 0

    @classmethod
    def of(cls, values: pa.Array) -> Self:
        tallied = pc.value_counts(comparable(values.drop_null()))
        distinct = tallied.field("values")
        if pa.types.is_dictionary(distinct.type):
            distinct = distinct.dictionary_decode()
        return cls.bounded(distinct, tallied.field("counts").to_numpy(), 0)

    def merge(self, other: Self) -> Self:
        values = concatenated([self.values, other.values])
        weights, error = np.concatenate([self.counts, other.counts]), self.error + other.error
        if values.type in (pa.int64(), pa.float64()) and len(values):
            # Each side is sorted already, so this takes linear time and beats hashing.
            order = (numbers := values.to_numpy()).argsort(kind="stable")
            starts = np.flatnonzero(np.append(True, numbers[order[1:]] != numbers[order[:-1]]))
            distinct = from_numpy(numbers[order[starts]])
            return self.bounded(distinct, np.add.reduceat(weights[order], starts), error)
        encoded = values.dictionary_encode()
        counts = np.bincount(encoded.indices.to_numpy(), weights).astype(np.int64)
        return self.bounded(encoded.dictionary, counts, error)

    @classmethod
    def bounded(cls, values: pa.Array, counts: Integers, error: int) -> Self:
        if len(counts) <= MAX_VALUES and (values.nbytes <= _MAX_BYTES or counts.min() > 1):
            return cls(values, counts, error)
        # Every count is lowered by that of the first value for which there is no room.
        repeated = counts[counts > 1]
        cut = int(np.sort(repeated)[-MAX_VALUES - 1]) if len(repeated) > MAX_VALUES else 1
        kept = np.flatnonzero(counts > cut)
        return cls(values.take(from_numpy(kept)), counts[kept] - cut, error + cut)

    def as_dict(self) -> dict[Any, int]:
        return dict(zip(self.values.to_pylist(), self.counts.tolist(), strict=True))


class Histogram(NamedTuple):
    """A mergeable histogram, whose bins are floats with their last `shift` bits dropped.

    The shift is the smallest that leaves at most MAX_BINS bins, so it depends on neither the order
    of the rows nor how they were split. At 0 each bin is one exact value.
    """

    keys: Hashes
    counts: Integers
    shift: int = 0

    @classmethod
    def of(cls, ascending: Floats, counts: Integers | None = None) -> Self:
        """Build from sorted, finite floats without -0.0. `counts` defaults to one row each."""
        # Setting the sign bit, or flipping every bit of a negative, makes the bits sort as floats.
        keys = ascending.view(np.uint64) | _SIGN
        negative = ascending.searchsorted(0.0)
        keys[:negative] = ~keys[:negative]
        return cls._bounded(keys, np.ones(len(keys), np.int64) if counts is None else counts, 0)

    def coarsened(self, shift: int) -> Self:
        """Return the histogram with wider bins, dropping at least `shift` bits."""
        if shift <= self.shift:
            return self
        return self._bounded(self.keys >> np.uint64(shift - self.shift), self.counts, shift)

    def merge(self, other: Self) -> Self:
        shift = max(self.shift, other.shift)
        keys = np.concatenate([h.keys >> np.uint64(shift - h.shift) for h in (self, other)])
        order = np.argsort(keys, kind="stable")
        return self._bounded(keys[order], np.concatenate([self.counts, other.counts])[order], shift)

    @classmethod
    def _bounded(cls, keys: Hashes, counts: Integers, shift: int) -> Self:
        if not len(keys):
            return cls(keys, np.zeros(0, np.int64), shift)
        # Neighbours fall into one bin once the highest bit in which they differ is dropped.
        differences, more = keys[1:] ^ keys[:-1], 0
        bins = np.count_nonzero(differences) + 1
        if bins == len(keys) <= MAX_BINS:
            return cls(keys, counts, shift)
        if bins > MAX_BINS:
            more = int(np.partition(differences, -MAX_BINS)[-MAX_BINS]).bit_length()
        starts = np.concatenate([[0], np.flatnonzero(differences >> np.uint64(more)) + 1])
        totals = np.add.reduceat(counts, starts)
        return cls(keys[starts] >> np.uint64(more), totals, shift + more)

    def quantiles(self, shares: ArrayLike) -> Floats:
        """Return the quantiles at these cumulative shares, to the precision of the bins."""
        totals = self.counts.cumsum()
        bins = totals.searchsorted(np.asarray(shares) * totals[-1] - 1e-9)
        low, high = self._replace(keys=self.keys[bins.ravel()]).edges()
        # The end nearer to zero has the fewest digits, and is exact for small whole numbers.
        quantiles: Floats = np.where(low < 0, high, low).reshape(bins.shape)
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
    def of(cls, finite: Floats, counts: Integers) -> Self:
        if not len(finite):
            return cls()
        size = int(counts.sum())
        with np.errstate(over="ignore", invalid="ignore"):
            mean = float((finite * counts).sum() / size)
            return cls(size, mean, float((np.square(finite - mean) * counts).sum()))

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
    def is_varied(self) -> bool:
        """Whether values seldom repeat, as names and identifiers do."""
        return bool(self.frequent.error) or len(self.frequent.counts) > max(2, self.filled / 5)

    @property
    def filled(self) -> int:
        return self.rows - self.nulls

    @classmethod
    def of(cls, values: pa.Array) -> Self:
        kind, nulls = values.type, values.null_count
        present = values.drop_null() if nulls else values
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_temporal(kind):
            stored = present.view(f"int{kind.bit_width}") if pa.types.is_temporal(kind) else present
            distinct, counts = _counted(stored.to_numpy())
            ascending = from_numpy(distinct).view(kind)
            frequent = Frequent.bounded(ascending, counts, 0)
            if len(distinct) and not (math.isfinite(distinct[0]) and math.isfinite(distinct[-1])):
                finite = np.isfinite(distinct)
                ascending, distinct, counts = (
                    ascending.filter(finite),
                    distinct[finite],
                    counts[finite],
                )
            low, high = (ascending[end].as_py() if len(distinct) else None for end in (0, -1))
            floats = distinct.astype(np.float64, copy=False)
        elif pa.types.is_decimal(kind):
            frequent = Frequent.of(present)
            low, high = pc.min_max(present).as_py().values()
            floats, counts = _counted(to_floats(present))
        else:
            return cls(len(values), nulls, Frequent.of(present))
        histogram, moments = Histogram.of(floats, counts), Moments.of(floats, counts)
        return cls(len(values), nulls, frequent, low, high, histogram, moments)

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


def _counted(numbers: NDArray[Any]) -> tuple[NDArray[Any], Integers]:
    """Return the sorted distinct numbers and their counts. Sorting beats Arrow's hashing."""
    if numbers.dtype == np.int64 and len(numbers):
        least = int(numbers.min())
        if int(numbers.max()) - least < len(numbers):
            counts = np.bincount(numbers - least)
            offsets = np.flatnonzero(counts)
            return offsets + least, counts[offsets]
    ascending = np.sort(numbers)
    is_edge = np.ones(len(numbers) + 1, np.bool_)
    np.not_equal(ascending[1:], ascending[:-1], out=is_edge[1:-1])
    edges = np.flatnonzero(is_edge)
    # Adding zero turns -0.0 into 0.0.
    return ascending[edges[:-1]] + 0, edges[1:] - edges[:-1]
