"""A column in bounded space. Summarising two parts and merging equals summarising the whole."""

from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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

    def merge(self, other: Self) -> Self:
        encoded = pa.concat_arrays([self.values, other.values]).dictionary_encode()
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
    def of(cls, finite: Floats) -> Self:
        bits = np.sort(finite + 0.0).view(np.uint64)
        return cls._bounded(np.where(bits & _SIGN, ~bits, bits | _SIGN), None, 0)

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
        summary = cls(len(values), values.null_count, Frequent.of(present))
        if pa.types.is_floating(kind):
            present = present.filter(pc.is_finite(present))
        elif not any(
            test(kind) for test in (pa.types.is_integer, pa.types.is_decimal, pa.types.is_temporal)
        ):
            return summary
        floats, bounds = to_floats(present), pc.min_max(present).as_py()
        return summary._replace(
            minimum=bounds["min"],
            maximum=bounds["max"],
            histogram=Histogram.of(floats),
            moments=Moments.of(floats),
        )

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
