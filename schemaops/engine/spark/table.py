"""A snapshot on Spark. Whatever grows with the rows stays in the shuffle, off the driver."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from schemaops.engine.keys import HashKeys
from schemaops.engine.measures import Measure, Rows
from schemaops.engine.profile import NO_ROWS
from schemaops.engine.scan import merge_all, union
from schemaops.engine.spark import keys
from schemaops.engine.spark.fold import Batches, State, fold
from schemaops.engine.spark.partitions import Partitions
from schemaops.engine.spark.session import Frame, shuffle_partitions
from schemaops.engine.table import Join, Matches, Table
from schemaops.engine.tasks import gather
from schemaops.errors import SchemaopsError, UnanswerableError
from schemaops.findings import Location
from schemaops.readers.cells import ARROW_TYPES
from schemaops.schema.column import Column, ColumnType
from schemaops.stats.tally import Tally


class SparkTable(Table):
    def __init__(self, partitions: Partitions) -> None:
        super().__init__()
        self._partitions = partitions

    def _scan(self, measures: list[Measure[Any]]) -> list[Any]:
        try:
            frame, partitions, blocks = self._partitions.read(
                union(measure.reads() for measure in measures),
                union(measure.parts() for measure in measures),
            )

            def scan(batches: Batches) -> Iterator[Any]:
                return ([measure.scan(block) for measure in measures] for block in blocks(batches))

            merged = fold(frame, partitions, scan, lambda *both: merge_all(measures, both))
        except SchemaopsError as error:
            return [error] * len(measures)
        # Spark runs nothing for a frame that it knows to be empty.
        return merged or next(scan(iter(())))

    def locate(self, places: Sequence[int]) -> list[Location]:
        return self._partitions.locate(places)

    async def _keys(self, columns: Sequence[str], nulls: bool, exact: bool = True) -> Frame:
        # A scan names an unreadable file and its line, which a failed shuffle could not.
        await self.layout()
        frame, _, blocks = self._partitions.read(set(columns), None)
        emit = partial(keys.key_batches, blocks, HashKeys(tuple(columns), nulls), exact)
        return frame.mapInArrow(emit, keys.KEYED if exact else keys.HASHED)

    def _listed_type(self, columns: Sequence[str]) -> ColumnType | None:
        """Only a key of one flat column lists its values."""
        if len(columns) != 1:
            return None
        column = self._partitions.declared.get(columns[0]) or Column(type="any")
        return column.type if column.type in ARROW_TYPES else None

    async def repeats(self, columns: Sequence[str], nulls: bool = False) -> Tally:
        rows = await self._keys(columns, nulls)
        later = rows.selectExpr("place", "key", _occurrence("key")).where("occurrence > 0")
        tallies = partial(keys.tallies, self._listed_type(columns))
        return _fold_shuffled(later, tallies, Tally.merge) or Tally()

    async def matches(
        self,
        columns: Sequence[str],
        other: Self,
        other_columns: Sequence[str],
        nulls: bool = False,
        list_missing: bool = False,
    ) -> Matches:
        their_keys = _on_spark(other)._keys(other_columns, nulls)
        ours, theirs = await gather(self._keys(columns, nulls), their_keys)
        known = theirs.selectExpr("key as known").distinct().selectExpr("known", "1 as mark")
        # Spark cannot tell the size of what Python yields, and would broadcast it by the driver.
        joined = ours.join(known.hint("merge"), ours["key"].eqNullSafe(known["known"]), "left")
        marked = joined.selectExpr("place", "key", "mark is not null as found")
        tallies = partial(keys.match_tallies, self._listed_type(columns), list_missing)
        return _fold_shuffled(marked, tallies, keys.merge_matches) or Matches(Tally(), Tally())

    async def join(
        self, key: Sequence[str], other: Self, columns: Sequence[str], most: int
    ) -> Join:
        their_keys = _on_spark(other)._keys(key, False)
        ours, theirs = await gather(self._keys(key, False), their_keys)
        both = _per_key(ours, "our").join(
            _per_key(theirs, "their").drop("hash").hint("merge"), "key"
        )
        found = _fold_shuffled(both.drop("key"), partial(keys.paired, most), keys.Paired.merge)
        places = found.chosen.places if found else np.zeros((0, 2), np.int64)
        left, right = await gather(
            self.rows(places[:, 0], columns), other.rows(places[:, 1], columns)
        )
        pairs, (ours_shared, theirs_shared) = (
            (found.pairs, found.shared.tolist()) if found else (0, (0, 0))
        )
        our_rows, their_rows = (await self.layout()).rows, (await other.layout()).rows
        unmatched = our_rows - ours_shared, their_rows - theirs_shared
        return Join(pairs, left, right, unmatched, (ours_shared - pairs, theirs_shared - pairs))

    async def sample(self, columns: Sequence[str], most: int) -> Rows:
        rows = await self._keys(columns, True, exact=False)
        numbered = rows.selectExpr("*", _occurrence("hash"))
        least = _fold_shuffled(numbered, partial(keys.sampled, most), keys.Least.merge)
        return await self.rows(least.places[:, 0] if least else [], columns)


def _on_spark(table: Table) -> SparkTable:
    if not isinstance(table, SparkTable):
        raise UnanswerableError(NO_ROWS)
    return table


def _occurrence(key: str) -> str:
    return f"row_number() over (partition by {key} order by place) - 1 as occurrence"


def _per_key(rows: Frame, side: str) -> Frame:
    from pyspark.sql import functions

    return rows.groupBy("key").agg(
        functions.min("hash").alias("hash"),
        functions.count("*").alias(f"{side}_rows"),
        functions.min("place").alias(f"{side}_place"),
    )


def _fold_shuffled(
    frame: Frame, scan: Callable[[Batches], Iterable[State]], merge: Callable[[State, State], State]
) -> State | None:
    """A shuffle loses the order of the files, so `merge` must not depend on it."""
    return fold(frame, shuffle_partitions(frame.sparkSession), scan, merge)
