"""Sampled rows of two snapshots in one table, the baseline's first."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from schemaops.checks.skew.shifts import ShareTest, Shift, Sides
from schemaops.data.readers.kernels import whole
from schemaops.engine.stats.arrays import Floats, Integers, Mask, to_floats, to_mask
from schemaops.engine.stats.contrast import Contrast, round_fractions
from schemaops.engine.stats.ranks import Ranked, quantile_bins
from schemaops.engine.stats.summary import Summary

_STRATA = 20


class Variable:
    """A sampled or derived column, encoded as dense ranks. Null has the highest code."""

    def __init__(self, cells: pa.Array | pa.ChunkedArray) -> None:
        self._cells, self.is_numeric = cells, is_number(cells.type)
        ranked = Ranked(normalised(self.values))
        # Use the smallest integer type, since a wide table keeps these for every column.
        narrow = np.min_scalar_type(len(cells))
        self.codes, self._counts = ranked.codes.astype(narrow), ranked.counts.astype(narrow)
        self.distinct = ranked.distinct

    @property
    def values(self) -> pa.Array:
        return self._cells if isinstance(self._cells, pa.Array) else whole(self._cells)

    @property
    def counts(self) -> Integers:
        return self._counts.astype(np.int64)

    @property
    def filled(self) -> Mask:
        return self.codes < self.distinct

    def indicator(self, hits: Mask) -> Floats:
        return indicator(hits, self.filled)

    def strata(self) -> Integers:
        """Return each row's stratum: its value's code, or a continuous number's quantile bin."""
        if not self.is_numeric or self.distinct <= 4 * _STRATA:
            return self.codes.astype(np.int64)
        bins = quantile_bins(self.counts[:-1], _STRATA)
        strata: Integers = np.append(bins, bins[-1] + 1)[self.codes]
        return strata

    def contrast(self, sides: Sides) -> Contrast:
        return contrast_of(self.values, sides)


class Rows:
    def __init__(self, before: pa.Table, after: pa.Table) -> None:
        self.table = pa.concat_tables([before, after], promote_options="permissive")
        is_after = np.arange(len(self.table)) >= len(before)
        self.sides: Sides = ~is_after, is_after
        self._variables: dict[str, Variable] = {}

    def __getitem__(self, name: str) -> Variable:
        if name not in self._variables:
            self._variables[name] = Variable(self.table.column(name))
        return self._variables[name]

    @cached_property
    def types(self) -> dict[str, pa.DataType]:
        return dict(zip(self.table.column_names, self.table.schema.types, strict=True))

    def has_flat(self, name: str) -> bool:
        return name in self.types and not pa.types.is_nested(self.types[name])


def is_number(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def normalised(values: pa.Array) -> pa.Array:
    """Round floats, so that float32 and float64 copies of a value compare equal."""
    if not pa.types.is_floating(values.type):
        return values
    floats = round_fractions(to_floats(values))
    return pa.array(floats, mask=to_mask(values.is_null()) if values.null_count else None)


def indicator(hits: Mask, known: Mask) -> Floats:
    return np.where(known, hits, np.nan)


def contrast_of(values: pa.Array, sides: Sides) -> Contrast:
    return Contrast(*(Summary.of(values.filter(side)) for side in sides))


def within(sides: Sides, rows: Mask) -> Sides:
    return sides[0] & rows, sides[1] & rows


def count(sides: Sides) -> tuple[int, int]:
    return int(np.count_nonzero(sides[0])), int(np.count_nonzero(sides[1]))


def flag_shifts(
    name: str,
    kind: str,
    flags: Mask,
    known: Mask,
    sides: Sides,
    test: ShareTest,
    rises: bool = False,
) -> Iterator[tuple[int, Shift]]:
    """Test whether the share of flagged rows changed. `flags` has shape (events, rows)."""
    sides = within(sides, known)
    hits, sizes = [flags.sum(1, where=side) for side in sides], count(sides)
    among = hits[1] * sizes[0] > hits[0] * sizes[1] if rises else True
    for at, shift in test.best(name, kind, hits, sizes, among):
        shift.indicator = partial(indicator, flags[at], known)
        yield at, shift
