"""A snapshot on Spark. Anything that grows with the row count stays on the executors."""

import operator
from collections.abc import Iterator, Sequence
from functools import partial
from math import ceil
from typing import Any, Self

import numpy as np
import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers.block import Block
from schemaops.data.readers.source import Source
from schemaops.engine.keys import HashKeys
from schemaops.engine.measures import ColumnMeasure, ColumnSum, Measure, Rows
from schemaops.engine.profile import refuse_rows
from schemaops.engine.scan import merge_all, union
from schemaops.engine.spark import keys
from schemaops.engine.spark.fold import Batches, State, fold
from schemaops.engine.spark.partitions import Partitions, Reading
from schemaops.engine.spark.session import TASKS_PER_CORE, cores
from schemaops.engine.spark.shuffle import (
    BUCKET_BYTES,
    ENTRY_BYTES,
    BucketMeasure,
    KeyReader,
    shuffle,
)
from schemaops.engine.stats.arrays import Integers
from schemaops.engine.stats.tally import Tally
from schemaops.engine.table import Join, Matches, Table
from schemaops.engine.tasks import gather
from schemaops.findings import Location


class _CountBytes(ColumnSum[int], frozen=True):
    def scan(self, block: Block) -> int:
        values = block.cells(self.column).values
        # An estimate will do, and it spares decoding a dictionary.
        distinct = values.dictionary if pa.types.is_dictionary(values.type) else values
        return int(distinct.nbytes * len(values) // max(1, len(distinct)))


class SparkTable(Table):
    def __init__(self, partitions: Partitions, source: Source | None = None) -> None:
        super().__init__(source)
        self._partitions = partitions
        # Several checks may ask the same, and each shuffle is a pass over the rows.
        self._shuffled: dict[object, Any] = {}
        self._sampled: dict[tuple[HashKeys, int], Integers] = {}

    def answer_pending(self) -> None:
        # A shuffle needs the sizes of its columns, so measure them in a scan that reads them.
        for measure in list(self._pending):
            if isinstance(measure, ColumnMeasure) and measure.parts() is None:
                self.measure(_CountBytes(measure.column))
        super().answer_pending()

    def _scan(self, measures: list[Measure[Any]]) -> list[Any]:
        try:
            frame, partitions, blocks = self._partitions.read(
                union(measure.reads() for measure in measures),
                union(measure.parts() for measure in measures),
            )
            lists_rows = self.lists_rows

            def scan(batches: Batches) -> Iterator[Any]:
                for block in blocks(batches):
                    block.lists_rows = lists_rows
                    yield [measure.scan(block) for measure in measures]

            merged = fold(frame, partitions, scan, lambda *both: merge_all(measures, both))
        except SchemaopsError as error:
            return [error] * len(measures)
        # Spark runs nothing for a frame that it knows to be empty.
        return merged or next(scan(iter(())))

    def locate(self, positions: Sequence[int]) -> list[Location]:
        return self._partitions.locate(positions)

    async def repeats(self, columns: Sequence[str], nulls: bool = False) -> Tally:
        ours = self, HashKeys(tuple(columns), nulls)
        return await self._shuffle(keys.FindRepeats(self.lists_rows), ours) or Tally()

    async def matches(
        self,
        columns: Sequence[str],
        other: Self,
        other_columns: Sequence[str],
        nulls: bool = False,
        list_missing: bool = False,
    ) -> Matches:
        ours = self, HashKeys(tuple(columns), nulls)
        theirs = other, HashKeys(tuple(other_columns), nulls)
        matches = await self._shuffle(keys.FindMatches(list_missing, self.lists_rows), ours, theirs)
        return matches or Matches(Tally(), Tally())

    async def join(
        self, key: Sequence[str], other: Self, columns: Sequence[str], size: int
    ) -> Join:
        hashing = HashKeys(tuple(key), nulls=False)
        found = await self._shuffle(keys.FindPairs(size), (self, hashing), (other, hashing))
        pairs, ours_shared, theirs_shared = found[:3] if found else (0, 0, 0)
        our_positions, their_positions = found.chosen.pairs.T if found else ([], [])
        left, right = await gather(
            self.rows(our_positions, columns), other.rows(their_positions, columns)
        )
        our_rows, their_rows = (await self.layout()).rows, (await other.layout()).rows
        unmatched = our_rows - ours_shared, their_rows - theirs_shared
        return Join(pairs, left, right, unmatched, (ours_shared - pairs, theirs_shared - pairs))

    async def sample(self, columns: Sequence[str], size: int, filled: str | None = None) -> Rows:
        hashing = HashKeys(tuple(columns), True, filled)
        asked = hashing, size
        sampled = await self._shuffle(keys.DrawSample(size), (self, hashing), exact=False)
        if asked not in self._sampled:
            chosen = sampled.pairs if sampled else np.zeros((0, 2), np.int64)
            self._sampled[asked] = self._positions_of(chosen, hashing)
        return await self.rows(self._sampled[asked], columns)

    def _positions_of(self, chosen: Integers, hashing: HashKeys) -> Integers:
        """Return the sampled rows' positions. Heavily repeated rows need another pass."""
        entry_positions, within = chosen.T
        positions: Integers | None = None
        if within.any():
            reading, reader = self._read_keys(hashing, exact=False)
            scan = partial(keys.sampled_positions, reader, chosen)
            positions = fold(reading.frame, reading.partitions, scan, operator.add)
        return entry_positions if positions is None else positions

    async def _shuffle(
        self,
        measure: BucketMeasure[State],
        *sides: tuple["SparkTable", HashKeys],
        exact: bool = True,
    ) -> State | None:
        if not all(table.has_rows for table, _ in sides):
            await refuse_rows()
        # This scan also names an unreadable file and its line, which a failed shuffle could not.
        sizes = await gather(*(t._key_bytes(k.columns if exact else ()) for t, k in sides))
        if (measure, sides) not in self._shuffled:
            readings = [table._read_keys(hashing, exact) for table, hashing in sides]
            min_buckets = TASKS_PER_CORE * cores(readings[0][0].frame.sparkSession)
            buckets = max(min_buckets, ceil(sum(sizes) / BUCKET_BYTES))
            self._shuffled[measure, sides] = shuffle(readings, buckets, measure)
        state: State | None = self._shuffled[measure, sides]
        return state

    async def _key_bytes(self, columns: Sequence[str]) -> int:
        layout, sizes = self.layout(), [self.measure(_CountBytes(name)) for name in columns]
        return ENTRY_BYTES * (await layout).rows + sum(await gather(*sizes))

    def _read_keys(self, hashing: HashKeys, exact: bool) -> tuple[Reading, KeyReader]:
        reading = self._partitions.read(set(hashing.columns), None)
        return reading, KeyReader(reading.blocks, hashing, exact, exact and self.lists_rows)
