"""A sampled column in the forms that the search needs."""

import math
import re
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from schemaops.checks.leakage.values import as_numbers, as_scalars
from schemaops.data.readers.kernels import from_numpy, whole
from schemaops.engine.stats.arrays import Floats, Integers, Mask

# A number with more distinct values than this is a quantity.
MOST_CLASSES = 20
_ROWS_A_CLASS = 10
_FEWEST_BINS, _MOST_BINS = 4, 64
# A rare outcome lives in a tail, which bins of equal size would blur.
_TAILS, _ROWS_FOR_TAILS = (0.002, 0.006, 0.994, 0.998), 2500

# Every feature keeps some of these, and a sample's rows are few, so they may be narrow.
Codes = NDArray[np.signedinteger]


def spaced(name: str) -> str:
    """Return "user id" for `user_id`, `userId` or `User-ID`."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()


def _encode(values: pa.Array) -> tuple[Codes, int]:
    """Return each row's place among the distinct values, ascending, and how many those are."""
    if values.type in (pa.float64(), pa.int64()) and not values.null_count:
        # The usual column of a wide table, on which numpy takes a fraction of Arrow's time.
        levels, codes = np.unique(values.to_numpy(), return_inverse=True)
        return codes.astype(np.int32), len(levels)
    encoded = as_scalars(values).dictionary_encode()
    distinct = len(encoded.dictionary)
    places = np.full(distinct + 1, distinct, np.int32)
    places[pc.sort_indices(encoded.dictionary).to_numpy()] = np.arange(distinct)
    return places[encoded.indices.fill_null(distinct).to_numpy()], distinct


class Variable:
    def __init__(self, name: str, values: pa.Array | pa.ChunkedArray) -> None:
        self.name, self.rows = name, len(values)
        self.values: pa.Array = values if isinstance(values, pa.Array) else whole(values)
        # Null has the last code, `distinct`.
        self.codes, self.distinct = _encode(self.values)
        self.counts: Codes = np.bincount(self.codes, minlength=self.distinct + 1).astype(np.int32)
        kind = self.values.type
        self.is_time: bool = pa.types.is_temporal(kind)
        self.is_text: bool = pa.types.is_string(kind) or pa.types.is_binary(kind)

    @cached_property
    def levels(self) -> pa.Array:
        """The distinct values, by code."""
        row_of_code = np.zeros(self.distinct + 1, np.int64)
        row_of_code[self.codes] = np.arange(self.rows)
        return as_scalars(self.values.take(from_numpy(row_of_code[:-1])))

    def value(self, code: int | np.integer) -> object:
        return self.levels[int(code)].as_py() if code < self.distinct else None

    @property
    def nulls(self) -> int:
        return int(self.counts[-1])

    @property
    def varies(self) -> bool:
        return bool(self.counts.max() < self.rows)

    @property
    def has_classes(self) -> bool:
        most = min(MOST_CLASSES, max(self.rows // _ROWS_A_CLASS, 2))
        return self.is_text or self.distinct <= most

    @property
    def filled(self) -> Mask:
        return self.codes < self.distinct

    @cached_property
    def numbers(self) -> Floats:
        return as_numbers(self.values)

    @cached_property
    def ranks(self) -> Floats:
        """From 0 to 1. Ties share their middle rank, and null stands in the middle of all."""
        counts = self.counts[:-1]
        middles = (np.cumsum(counts) - counts / 2) / max(self.rows - self.nulls, 1)
        return np.append(middles, 0.5)[self.codes]

    def bins(self) -> Codes:
        """Each row's category: text as it is, and numbers by quantile."""
        return self.codes if self.is_text else self.quantile_of_code()[self.codes]

    def quantile_of_code(self) -> Integers:
        wanted = min(max(int(math.sqrt(self.rows) / 1.5), _FEWEST_BINS), _MOST_BINS)
        if self.distinct <= wanted:
            return np.arange(self.distinct + 1)
        counts, filled = self.counts[:-1], self.rows - self.nulls
        shares = np.append(np.arange(1, wanted) / wanted, _TAILS * (filled >= _ROWS_FOR_TAILS))
        opens_bin = np.zeros(self.distinct + 1, np.bool_)
        opens_bin[np.cumsum(counts).searchsorted(shares * filled) + 1] = True
        # A value that fills a bin by itself, such as a default, shares it with no other.
        opens_bin[:-1] |= counts * wanted >= filled
        opens_bin[0], opens_bin[-1] = False, True
        return np.cumsum(opens_bin)


def correlation(left: Floats, right: Floats) -> float:
    left, right = left - left.mean(), right - right.mean()
    scale = math.sqrt(float((left * left).sum() * (right * right).sum()))
    return float((left * right).sum()) / scale if scale else 0.0


def unfitted_skill(estimates: Floats, truths: Floats) -> float:
    """R² with nothing fitted; 0 where most rows lack one of the two."""
    usable = ~np.isnan(estimates) & ~np.isnan(truths)
    if usable.mean() < 0.5:
        return 0.0
    with np.errstate(all="ignore"):
        skill = 1 - ((truths - estimates)[usable] ** 2).mean() / truths[usable].var()
    return float(skill) if np.isfinite(skill) else 0.0
