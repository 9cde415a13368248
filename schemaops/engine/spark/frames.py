"""Read a Spark DataFrame as a snapshot, with one part for each partition."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import Self

import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers.batches import block_of
from schemaops.data.readers.block import PART_SHIFT, Block
from schemaops.data.readers.reader import check_names
from schemaops.engine.spark.fold import Batches
from schemaops.engine.spark.partitions import Partitions, Reading
from schemaops.engine.spark.session import Frame, collect
from schemaops.findings import Location
from schemaops.schema.column import Column

# Spark's row ids are `partition << 33 | row within the partition`.
_ID_SHIFT = 33


class FramePartitions(Partitions):
    """A context manager that caches the frame, so that every scan sees the same rows.

    Where caching is refused, as on Databricks serverless, it checks that the rows did not change.
    """

    def __init__(self, frame: Frame, label: str, declared: Mapping[str, Column]) -> None:
        self._names, self._label, self._declared = list(frame.columns), label, declared
        check_names(self._names, label)
        # Columns go by position, since Spark reads dots and backticks in names and ignores case.
        numbered = frame.toDF(*(f"c{number}" for number in range(len(self._names))))
        self._frame = numbered.selectExpr("monotonically_increasing_id() as id", "*")
        self._first_checksum: int | None = None

    def __enter__(self) -> Self:
        from pyspark.errors import PySparkException

        try:
            self._frame.persist()
        except PySparkException:
            self._first_checksum = self._checksum()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self._first_checksum is None:
            self._frame.unpersist()
        elif not failure and self._checksum() != self._first_checksum:
            raise SchemaopsError(
                "This DataFrame cannot be cached here, and its rows or their order changed "
                "between scans. Save it as a table, and check that.",
                self._label,
            )

    def _checksum(self) -> int:
        # The rows are hashed as JSON, since Spark refuses to hash a map.
        hashed = self._frame.selectExpr("bit_xor(xxhash64(to_json(struct(*))))")
        return collect(hashed)[0][0] or 0

    @cached_property
    def _starts(self) -> list[int]:
        """The number of rows before each partition, followed by the total."""
        parts = self._frame.selectExpr(f"shiftright(id, {_ID_SHIFT}) as part")
        rows = dict(map(tuple, collect(parts.groupBy("part").count())))
        return [0, *accumulate(rows.get(part, 0) for part in range(max(rows, default=0) + 1))]

    def read(self, columns: Collection[str] | None, parts: Collection[int] | None) -> Reading:
        read = {f"c{i}": n for i, n in enumerate(self._names) if columns is None or n in columns}
        blocks = partial(_blocks, list(read.values()), self._names, self._label, self._declared)
        frame, starts = self._frame.select("id", *read), self._starts
        if parts is not None:
            frame = frame.where(f"shiftright(id, {_ID_SHIFT}) in ({', '.join(map(str, parts))})")
        return Reading(frame, len(starts) - 1, blocks)

    def locate(self, positions: Sequence[int]) -> list[Location]:
        split = (divmod(position, 1 << PART_SHIFT) for position in positions)
        return [Location(self._label, row=self._starts[part] + row + 1) for part, row in split]


def _blocks(
    read: list[str], names: list[str], label: str, declared: Mapping[str, Column], batches: Batches
) -> Iterator[Block]:
    empty = True
    for batch in filter(len, batches):
        ids, *columns = batch.columns
        part, row = divmod(ids[0].as_py(), 1 << _ID_SHIFT)
        named = pa.record_batch(columns, names=read)
        block = block_of(named, declared, label, part << PART_SHIFT | row, names)
        # A batch without columns does not know its length.
        block.rows = len(batch)
        yield block
        empty = False
    if empty:
        yield Block({}, 0, names, label, declared)
