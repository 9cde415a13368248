"""Sampled rows of two snapshots in one table."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from schemaops.data.readers.kernels import whole
from schemaops.engine.stats.arrays import Floats, Integers, Mask, to_floats, to_mask
from schemaops.engine.stats.contrast import Contrast, round_fractions
from schemaops.engine.stats.summary import Summary

# A value with this share of the rows is a stratum by itself. Other numbers fall into equal ranges.
_COMMON_SHARE = 0.01
_RANGES = 20


class Levels(NamedTuple):
    """A column's different values, numbered in ascending order. The last code is null's.

    They are kept for every column, and so in the narrowest type: widen them for arithmetic.
    """

    codes: NDArray[np.unsignedinteger]
    stored_counts: NDArray[np.unsignedinteger]

    @property
    def counts(self) -> Integers:
        return self.stored_counts.astype(np.int64)


class Rows:
    def __init__(self, table: pa.Table, is_after: Mask) -> None:
        self.table, self.is_before, self.is_after = table, ~is_after, is_after
        self.sides = self.is_before, is_after
        self.sizes = int(self.is_before.sum()), int(is_after.sum())
        self._levels: dict[str, Levels] = {}
        self._strata: dict[str, Integers] = {}

    @classmethod
    def of(cls, before: pa.Table, after: pa.Table) -> "Rows":
        table = pa.concat_tables([before, after], promote_options="permissive").combine_chunks()
        return cls(table, np.arange(len(table)) >= len(before))

    @cached_property
    def types(self) -> dict[str, pa.DataType]:
        return dict(zip(self.table.column_names, self.table.schema.types, strict=True))

    def where(self, kept: Mask, is_after: Mask | None = None) -> "Rows":
        """Keep some rows, and perhaps divide them anew."""
        is_after = self.is_after if is_after is None else is_after
        return Rows(self.table.filter(kept), is_after[kept])

    def values(self, name: str) -> pa.Array:
        return whole(self.table.column(name))

    def has_flat(self, name: str) -> bool:
        return name in self.types and not pa.types.is_nested(self.types[name])

    def is_numeric(self, name: str) -> bool:
        return is_number(self.types[name])

    def floats(self, name: str) -> Floats:
        return round_fractions(to_floats(self.values(name)))

    def nulls(self, name: str) -> Mask:
        return to_mask(self.values(name).is_null())

    def scores(self, name: str, hits: Mask) -> Floats:
        """Return 1 for a hit and 0 for a miss, leaving out the column's nulls."""
        return np.where(self.nulls(name), np.nan, hits)

    def levels(self, name: str) -> Levels:
        if name not in self._levels:
            codes, distinct = self._encode(name)
            narrow = np.min_scalar_type(len(codes))
            counts = np.bincount(codes, minlength=distinct + 1)
            self._levels[name] = Levels(codes.astype(narrow), counts.astype(narrow))
        return self._levels[name]

    def _encode(self, name: str) -> tuple[Integers, int]:
        """Return each row's code, and the number of values other than null."""
        if pa.types.is_floating(self.types[name]):
            # NaN, which stands for null, sorts last.
            floats, codes = np.unique(self.floats(name), return_inverse=True)
            return codes, len(floats) - int(np.isnan(floats[-1:]).sum())
        encoded = self.values(name).dictionary_encode()
        distinct = len(encoded.dictionary)
        rank = np.full(distinct + 1, distinct)
        rank[pc.sort_indices(encoded.dictionary).to_numpy()] = np.arange(distinct)
        return rank[encoded.indices.fill_null(distinct).to_numpy()], distinct

    def ranks(self, name: str) -> Floats:
        """Each row's place among all rows, from 0 to 1; NaN for null."""
        levels = self.levels(name)
        filled = levels.counts[:-1]
        middles = (filled.cumsum() - filled / 2) / max(filled.sum(), 1)
        return np.append(middles, np.nan).take(levels.codes)

    def strata(self, name: str) -> Integers:
        """Divide the rows into a few groups in which the column is about constant."""
        if name not in self._strata:
            codes, counts = self.levels(name)
            common = counts >= _COMMON_SHARE * len(codes)
            rest = np.nan_to_num(self.ranks(name)) * _RANGES if self.is_numeric(name) else 0
            strata = np.where(common[codes], _RANGES + common.cumsum()[codes], rest)
            self._strata[name] = strata.astype(np.int64)
        return self._strata[name]


def is_number(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def contrast_of(values: pa.Array, is_after: Mask) -> Contrast:
    return Contrast(Summary.of(values.filter(~is_after)), Summary.of(values.filter(is_after)))


def count_by_side(hits: Mask, is_after: Mask) -> tuple[int, int]:
    after = int(np.count_nonzero(hits & is_after))
    return int(np.count_nonzero(hits)) - after, after


class Change(NamedTuple):
    """How the mean of some scores moved."""

    gap: float
    z: float

    @classmethod
    def of(cls, scores: Floats, is_after: Mask, among: Mask | bool = True) -> "Change":
        known = ~np.isnan(scores) & among
        return cls.between(scores[known & ~is_after], scores[known & is_after])

    @classmethod
    def between(cls, before: Floats, after: Floats) -> "Change":
        if not len(before) or not len(after):
            return cls(0.0, 0.0)
        gap = float(after.sum() / len(after) - before.sum() / len(before))
        variance = float(np.concatenate([before, after]).var()) * (1 / len(before) + 1 / len(after))
        return cls(gap, abs(gap) / variance**0.5 if variance else 0.0)
