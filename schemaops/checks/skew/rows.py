"""Sampled rows of two snapshots in one table."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.stats.arrays import Floats, Integers, Mask, to_floats, to_mask
from schemaops.stats.contrast import Contrast, leveled
from schemaops.stats.summary import Summary

_STRATA = 20


class Levels(NamedTuple):
    """A column's different values, numbered in ascending order. The last code is null's."""

    codes: Integers
    counts: Integers


class Rows:
    def __init__(self, table: pa.Table, is_after: Mask) -> None:
        self.table, self.is_after = table, is_after
        self.sides = ~is_after, is_after
        self.sizes = int((~is_after).sum()), int(is_after.sum())
        self._floats: dict[str, Floats] = {}
        self._levels: dict[str, Levels] = {}
        self._strata: dict[str, Integers] = {}

    @classmethod
    def of(cls, before: pa.Table, after: pa.Table) -> "Rows":
        table = pa.concat_tables([before, after], promote_options="permissive").combine_chunks()
        return cls(table, np.arange(len(table)) >= len(before))

    def where(self, kept: Mask, is_after: Mask | None = None) -> "Rows":
        is_after = self.is_after if is_after is None else is_after
        return Rows(self.table.filter(kept), is_after[kept])

    def values(self, name: str) -> pa.Array:
        column = self.table.column(name)
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()

    def has_flat(self, name: str) -> bool:
        return self.table.schema.get_field_index(name) >= 0 and not pa.types.is_nested(
            self.table.column(name).type
        )

    def is_numeric(self, name: str) -> bool:
        kind = self.table.column(name).type
        return any(
            is_(kind) for is_ in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
        )

    def floats(self, name: str) -> Floats:
        if name not in self._floats:
            self._floats[name] = leveled(to_floats(self.values(name)))
        return self._floats[name]

    def nulls(self, name: str) -> Mask:
        return to_mask(self.values(name).is_null())

    def scores(self, name: str, hits: Mask) -> Floats:
        """Return 1 for a hit and 0 for a miss, leaving out the column's nulls."""
        return np.where(self.nulls(name), np.nan, hits)

    def levels(self, name: str) -> Levels:
        if name not in self._levels:
            values = self.values(name)
            if pa.types.is_floating(values.type):
                # NaN, which stands for null, sorts last.
                floats, codes = np.unique(self.floats(name), return_inverse=True)
                distinct = int((~np.isnan(floats)).sum())
            else:
                encoded = values.dictionary_encode()
                distinct = len(encoded.dictionary)
                rank = np.full(distinct + 1, distinct)
                rank[pc.sort_indices(encoded.dictionary).to_numpy()] = np.arange(distinct)
                codes = rank[encoded.indices.fill_null(distinct).to_numpy()]
            self._levels[name] = Levels(codes, np.bincount(codes, minlength=distinct + 1))
        return self._levels[name]

    def ranks(self, name: str) -> Floats:
        """Each row's place among all rows, from 0 to 1; NaN for null."""
        codes, counts = self.levels(name)
        filled = counts[:-1]
        middles = (filled.cumsum() - filled / 2) / max(filled.sum(), 1)
        return np.append(middles, np.nan)[codes]

    def strata(self, name: str) -> Integers:
        """Divide the rows into a few groups in which the column is about constant."""
        if name not in self._strata:
            codes, counts = self.levels(name)
            common = counts >= 0.01 * len(codes)
            rest = np.nan_to_num(self.ranks(name)) * _STRATA if self.is_numeric(name) else 0
            strata = np.where(common[codes], _STRATA + common.cumsum()[codes], rest)
            self._strata[name] = strata.astype(np.int64)
        return self._strata[name]

    def contrast(self, name: str) -> Contrast:
        return contrast_of(self.values(name), self.is_after)


def contrast_of(values: pa.Array, is_after: Mask) -> Contrast:
    return Contrast(Summary.of(values.filter(~is_after)), Summary.of(values.filter(is_after)))


class Change(NamedTuple):
    """How the mean of some scores moved."""

    gap: float
    z: float

    @classmethod
    def of(cls, scores: Floats, is_after: Mask) -> "Change":
        known = ~np.isnan(scores)
        before, after = scores[known & ~is_after], scores[known & is_after]
        if not len(before) or not len(after):
            return cls(0.0, 0.0)
        gap = float(after.mean() - before.mean())
        variance = float(scores[known].var()) * (1 / len(before) + 1 / len(after))
        return cls(gap, abs(gap) / variance**0.5 if variance else 0.0)
