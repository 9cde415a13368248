"""Rank encoding and quantile bins of a column of sampled rows."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from schemaops.data.readers.kernels import from_numpy, whole
from schemaops.engine.stats.arrays import Floats, Integers, as_scalars, to_mask


class Ranked:
    """A column encoded as dense ranks of its values. Null has the last code.

    Of a list or struct, only whether it is null is kept.
    """

    def __init__(self, values: pa.Array | pa.ChunkedArray) -> None:
        self.values = as_scalars(values if isinstance(values, pa.Array) else whole(values))
        codes, self.distinct = _encode(self.values)
        # Narrow, since a wide table keeps the codes of every column.
        self.codes: NDArray[np.int32] = codes.astype(np.int32)

    @cached_property
    def counts(self) -> Integers:
        """The number of rows with each code."""
        return np.bincount(self.codes, minlength=self.distinct + 1)

    @cached_property
    def levels(self) -> pa.Array:
        """The distinct values, by code."""
        row_of_code = np.zeros(self.distinct + 1, np.int64)
        row_of_code[self.codes] = np.arange(len(self.codes))
        return self.values.take(from_numpy(row_of_code[:-1]))

    def ranks(self, null: float = np.nan) -> Floats:
        """Return each row's rank from 0 to 1. Ties share their middle rank."""
        counts = self.counts[:-1]
        middles = (counts.cumsum() - counts / 2) / max(counts.sum(), 1)
        return np.append(middles, null)[self.codes]

    def bins(self, count: int) -> Integers:
        """Return each row's quantile bin, as `quantile_bins` cuts them. Null has the last."""
        bin_of_code = quantile_bins(self.counts[:-1], count)
        return np.append(bin_of_code, bin_of_code.max(initial=-1) + 1)[self.codes]


def quantile_cuts(counts: Integers, shares: Floats, heavy_share: float) -> Integers:
    """Return the indices of the sorted distinct values, given their row counts, that end a bin.

    A value at a cut that holds `heavy_share` of the rows, such as a default, is a bin of its own.
    """
    at = counts.cumsum().searchsorted(shares * counts.sum())
    heavy = at[np.append(counts, 0)[at] >= heavy_share * counts.sum()]
    cuts = {*at.tolist(), *(heavy - 1).tolist()}
    return np.array(sorted(cut for cut in cuts if 0 <= cut < len(counts) - 1), np.int64)


def quantile_bins(counts: Integers, bins: int) -> Integers:
    """Return each sorted distinct value's bin, of `bins` that hold about equally many rows."""
    cuts = quantile_cuts(counts, np.arange(1, bins) / bins, 1 / bins)
    return cuts.searchsorted(np.arange(len(counts)))


def _encode(values: pa.Array) -> tuple[Integers, int]:
    if pa.types.is_timestamp(values.type):
        values = values.view(pa.int64())
    # On numbers, numpy takes a fraction of Arrow's time.
    if values.type in (pa.float64(), pa.int64()) and values.null_count < len(values):
        if values.null_count:
            filled, distinct = _encode(values.drop_null())
            codes = np.full(len(values), distinct)
            codes[to_mask(values.is_valid())] = filled
            return codes, distinct
        numbers = values.to_numpy()
        if values.type == pa.int64() and 0 <= numbers.min() <= numbers.max() <= len(numbers):
            code_of_value = (np.bincount(numbers) > 0).cumsum() - 1
            return code_of_value[numbers], int(code_of_value[-1]) + 1
        levels, codes = np.unique(numbers, return_inverse=True)
        return codes, len(levels)
    encoded = values.dictionary_encode()
    distinct = len(encoded.dictionary)
    places = np.full(distinct + 1, distinct)
    places[pc.sort_indices(encoded.dictionary).to_numpy()] = np.arange(distinct)
    return places[encoded.indices.fill_null(distinct).to_numpy()], distinct
