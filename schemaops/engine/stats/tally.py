"""The rows at fault: how many, the first few places, and which values."""

from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.data.readers.kernels import from_numpy
from schemaops.engine.stats.arrays import Integers, comparable
from schemaops.findings import MOST_EXAMPLES

MOST_TALLIED = 1000
_MAX_PLACES = 5000


class Tallied(NamedTuple):
    first_position: int
    rows: int


class Tally(NamedTuple):
    rows: int = 0
    places: tuple[int, ...] = ()
    # Past MOST_TALLIED distinct values the least are kept. Those are among the least of every
    # block too, so their counts stay exact.
    values: dict[Any, Tallied] = {}
    complete: bool = True
    greatest: Any = None
    # Every row's place, or none if there are too many.
    all_places: tuple[int, ...] = ()

    @classmethod
    def of(cls, places: Integers, values: pa.Array | None = None) -> Self:
        """`places` ascend, and `values` holds the cell at each."""
        tally = cls(len(places), tuple(places[:MOST_EXAMPLES].tolist()))
        if len(places) <= _MAX_PLACES:
            tally = tally._replace(all_places=tuple(places.tolist()))
        if values is None or values.null_count == len(values) or pa.types.is_nested(values.type):
            return tally
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if values.null_count:
            places, values = places[values.is_valid().to_numpy(False)], values.drop_null()
        encoded = comparable(values).dictionary_encode()
        distinct = encoded.dictionary
        codes = encoded.indices.to_numpy()
        _, first, counts = np.unique(codes, return_index=True, return_counts=True)
        kept = np.arange(len(distinct))
        if len(distinct) > MOST_TALLIED:
            kept = pc.partition_nth_indices(distinct, MOST_TALLIED).to_numpy()[:MOST_TALLIED]
        tallied = map(Tallied, places[first[kept]].tolist(), counts[kept].tolist())
        return tally._replace(
            values=dict(zip(distinct.take(from_numpy(kept)).to_pylist(), tallied, strict=True)),
            complete=len(kept) == len(distinct),
            greatest=pc.max(distinct).as_py(),
        )

    def merge(self, other: Self) -> Self:
        if not self.rows or not other.rows:
            return self if self.rows else other
        values = other.values | self.values
        for value in self.values.keys() & other.values.keys():
            ours, theirs = self.values[value], other.values[value]
            values[value] = Tallied(
                min(ours.first_position, theirs.first_position), ours.rows + theirs.rows
            )
        return type(self)(
            self.rows + other.rows,
            tuple(sorted(self.places + other.places)[:MOST_EXAMPLES]),
            {value: values[value] for value in sorted(values)[:MOST_TALLIED]},
            self.complete and other.complete and len(values) <= MOST_TALLIED,
            max((t.greatest for t in (self, other) if t.greatest is not None), default=None),
            tuple(sorted(self.all_places + other.all_places))
            if self.rows + other.rows <= _MAX_PLACES
            else (),
        )

    def counts(self) -> dict[Any, int]:
        """Return rows per value, in order of first appearance."""
        return {value: t.rows for value, t in sorted(self.values.items(), key=lambda item: item[1])}
