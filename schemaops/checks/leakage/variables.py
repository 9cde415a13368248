"""A sampled column in the forms that the search needs."""

import math
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.stats.arrays import Floats, Integers, Mask, comparable, to_floats

MOST_BINS = 64
# A rare outcome lives in a tail, which bins of equal size would blur.
_TAILS = (0.002, 0.006, 0.994, 0.998)


def flat(values: pa.Array) -> pa.Array:
    """Of a list or struct, only whether it is there is looked at."""
    if pa.types.is_nested(values.type) or pa.types.is_null(values.type):
        return pc.if_else(values.is_valid(), True, pa.scalar(None, pa.bool_()))
    return comparable(values)


def numbers_of(values: pa.Array) -> Floats:
    """Null and infinity become NaN."""
    numbers = to_floats(values)
    return np.where(np.isfinite(numbers), numbers, np.nan)


class Variable:
    def __init__(self, name: str, values: pa.Array | pa.ChunkedArray) -> None:
        self.name = name
        self.values = flat(values if isinstance(values, pa.Array) else values.combine_chunks())
        encoded = self.values.dictionary_encode()
        order = pc.sort_indices(encoded.dictionary).to_numpy()
        # The distinct values, ascending. A row's code is its place among them; null comes last.
        self.levels: pa.Array = encoded.dictionary.take(order)
        self.distinct = len(order)
        place = np.append(np.argsort(order), self.distinct)
        self.codes: Integers = place[encoded.indices.fill_null(self.distinct).to_numpy()]
        self.counts: Integers = np.bincount(self.codes, minlength=self.distinct + 1)
        self.rows = len(self.codes)
        kind = self.values.type
        self.is_time: bool = pa.types.is_temporal(kind)
        self.is_text: bool = pa.types.is_string(kind) or pa.types.is_binary(kind)

    def value(self, code: int | np.integer) -> object:
        return self.levels[int(code)].as_py() if code < self.distinct else None

    @property
    def varies(self) -> bool:
        return bool(self.counts.max() < self.rows)

    @cached_property
    def filled(self) -> Mask:
        return self.codes < self.distinct

    @cached_property
    def numbers(self) -> Floats:
        return numbers_of(self.values)

    @cached_property
    def ranks(self) -> Floats:
        """From 0 to 1. Ties share their middle rank, and null stands in the middle of all."""
        counts = self.counts[:-1]
        middles = (np.cumsum(counts) - counts / 2) / max(int(counts.sum()), 1)
        return np.append(middles, 0.5)[self.codes]

    @cached_property
    def bins(self) -> Integers:
        """Each row's category: text as it is, and numbers by quantile."""
        return self.codes if self.is_text else self.ordered_bins()

    def ordered_bins(self) -> Integers:
        return self.bin_of_level[self.codes]

    @cached_property
    def bin_of_level(self) -> Integers:
        wanted = min(max(int(math.sqrt(self.rows) / 1.5), 4), MOST_BINS)
        if self.distinct <= wanted:
            return np.arange(self.distinct + 1)
        ends = np.cumsum(self.counts[:-1])
        shares = [*np.arange(1, wanted) / wanted, *(_TAILS if ends[-1] >= 2500 else ())]
        last = ends.searchsorted(np.array(shares) * ends[-1])
        opens = np.zeros(self.distinct + 1, np.int64)
        opens[last + 1] = 1
        # A value that fills a bin by itself, such as a default, shares it with no other.
        opens[np.flatnonzero(self.counts[:-1] * wanted >= ends[-1])] = 1
        opens[0], opens[-1] = 0, 1
        return np.cumsum(opens)


def correlation(left: Floats, right: Floats) -> float:
    left, right = left - left.mean(), right - right.mean()
    scale = math.sqrt(float((left * left).sum() * (right * right).sum()))
    return float((left * right).sum()) / scale if scale else 0.0
