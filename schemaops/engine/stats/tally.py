"""Count the rows that violate a rule, keeping example positions and values."""

import zlib
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.data.readers.kernels import from_numpy
from schemaops.engine.stats.arrays import Integers, comparable
from schemaops.findings import MAX_EXAMPLES

MAX_TALLIED = 1000


class Tallied(NamedTuple):
    first_position: int
    rows: int


class Tally(NamedTuple):
    rows: int = 0
    positions: tuple[int, ...] = ()
    # Beyond MAX_TALLIED distinct values, the smallest are kept. Every block keeps those too, so
    # their counts stay exact.
    values: dict[Any, Tallied] = {}
    complete: bool = True
    greatest: Any = None
    # Where in the first row the fault lies, if it is inside a list: `messages[3].role`.
    first_item: str | None = None
    # On request, every row's position however many there are, delta-encoded and compressed.
    packed: tuple[bytes, ...] = ()

    @classmethod
    def of(cls, positions: Integers, values: pa.Array | None = None, pack: bool = False) -> Self:
        """Tally the rows at ascending `positions`, where `values` holds the cell of each."""
        tally = cls(len(positions), tuple(positions[:MAX_EXAMPLES].tolist()))
        if pack:
            tally = tally._replace(packed=(zlib.compress(np.diff(positions, prepend=0).data, 1),))
        if values is None or values.null_count == len(values) or pa.types.is_nested(values.type):
            return tally
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if values.null_count:
            positions, values = positions[values.is_valid().to_numpy(False)], values.drop_null()
        encoded = comparable(values).dictionary_encode()
        distinct = encoded.dictionary
        codes = encoded.indices.to_numpy()
        _, first, counts = np.unique(codes, return_index=True, return_counts=True)
        kept = np.arange(len(distinct))
        if len(distinct) > MAX_TALLIED:
            kept = pc.partition_nth_indices(distinct, MAX_TALLIED).to_numpy()[:MAX_TALLIED]
        tallied = map(Tallied, positions[first[kept]].tolist(), counts[kept].tolist())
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
            tuple(sorted(self.positions + other.positions)[:MAX_EXAMPLES]),
            {value: values[value] for value in sorted(values)[:MAX_TALLIED]},
            self.complete and other.complete and len(values) <= MAX_TALLIED,
            max((t.greatest for t in (self, other) if t.greatest is not None), default=None),
            min(self, other, key=lambda tally: tally.positions).first_item,
            self.packed + other.packed,
        )

    def unpacked(self) -> Integers:
        """Return every row's position if they were kept with `pack`, or else the examples."""
        if not self.packed:
            return np.array(self.positions, np.int64)
        steps = (np.frombuffer(zlib.decompress(piece), np.int64) for piece in self.packed)
        return np.concatenate([*map(np.cumsum, steps)])

    def counts(self) -> dict[Any, int]:
        """Return each value's row count, in order of first appearance."""
        return {value: t.rows for value, t in sorted(self.values.items(), key=lambda item: item[1])}
