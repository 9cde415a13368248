"""Hash-partition keys, so that equal keys meet on one executor.

Spark's shuffle has a high cost per row. So keys move in bulk: one Spark row holds, as Arrow bytes,
all the keys that one chunk of the input has for one bucket.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Generic, NamedTuple

import numpy as np
import pyarrow as pa
from msgspec import Struct

from schemaops.data.readers.block import Block
from schemaops.data.readers.kernels import from_numpy
from schemaops.engine.encoding import ipc_stream
from schemaops.engine.keys import HashKeys, is_among, repeated
from schemaops.engine.spark.fold import FAN_IN, STATES, Batches, State, merge_tree, pack_state
from schemaops.engine.spark.partitions import Reading
from schemaops.engine.spark.session import Frame
from schemaops.engine.stats.arrays import Hashes, Integers, Mask, first_occurrences, group_codes
from schemaops.findings import MAX_EXAMPLES

# What a task holds in memory at a time, before the shuffle and after it.
CHUNK_BYTES = 64 * 2**20
BUCKET_BYTES = 128 * 2**20
# Each key is sent with a row position, a hash and a row count.
ENTRY_BYTES = 24
_MESSAGES = "bucket long, side long, first_position long, entries binary"


class KeyReader(NamedTuple):
    """Runs on an executor, and turns one partition into chunks of keys."""

    blocks: Callable[[Batches], Iterator[Block]]
    hashing: HashKeys
    # If false, only hashes are sent, and equal hashes count as equal keys.
    exact: bool
    # If true, every row of a hot key is sent, so that all can be listed.
    lists_rows: bool = False

    def chunks(self, batches: Batches) -> Iterator[pa.Table]:
        """Yield tables of each row's position and hash, and then the columns of its key."""
        tables, size = [], 0
        for table in filter(len, map(self._keys, self.blocks(batches))):
            tables.append(table)
            size += table.nbytes
            if size >= CHUNK_BYTES:
                yield _concatenated(tables)
                tables, size = [], 0
        if tables:
            yield _concatenated(tables)

    def _keys(self, block: Block) -> pa.Table:
        hashed = self.hashing.scan(block)
        positions = hashed.positions()
        columns = {"position": from_numpy(positions), "hash": from_numpy(hashed.hashes())}
        rows = from_numpy(positions - block.first_position)
        for number, name in enumerate(self.hashing.columns if self.exact else ()):
            values = block.column(name)
            columns[f"key{number}"] = values.take(rows) if len(rows) < len(values) else values
        return pa.table(columns)


class Bucket(NamedTuple):
    """The entries of one hash bucket, ordered by table and row position.

    An entry is usually one row. To keep a hot key from filling its bucket, a chunk sends only the
    key's first few rows, and the last of them carries the count of the rest.
    """

    positions: Integers
    hashes: Hashes
    rows: Integers
    # The position of the first entry with the same key.
    codes: Integers
    # Whether it comes from the first of the tables.
    ours: Mask
    keys: pa.Table


class BucketMeasure(Struct, Generic[State], frozen=True):
    """A `Measure` over hash buckets. They are unordered, so `merge` must be commutative."""

    def scan(self, bucket: Bucket) -> State:
        raise NotImplementedError

    def merge(self, left: State, right: State) -> State:
        merged: State = left.merge(right)  # type: ignore[attr-defined]
        return merged


def shuffle(
    sides: Sequence[tuple[Reading, KeyReader]], buckets: int, measure: BucketMeasure[State]
) -> State | None:
    """Shuffle the keys of one or two tables into buckets and measure them. None without keys."""
    messages: list[Frame] = [
        reading.frame.mapInArrow(partial(_bucket_messages, reader, side, buckets), _MESSAGES)
        for side, (reading, reader) in enumerate(sides)
    ]

    def scan(bucket: tuple[pa.Scalar], group: pa.Table) -> pa.Table:
        return pa.table(pack_state(bucket[0].as_py(), measure.scan(_read_bucket(group))))

    states = reduce(lambda a, b: a.union(b), messages).groupBy("bucket").applyInArrow(scan, STATES)
    # These states are small however many columns there are, so the driver can take more.
    return merge_tree(states, buckets, measure.merge, max_collected=FAN_IN)


def rows_before(codes: Integers, rows: Integers) -> Integers:
    """Return for each entry how many earlier rows have its key."""
    order = np.argsort(codes, kind="stable")
    ascending, running = codes[order], rows[order].cumsum() - rows[order]
    before: Integers = np.empty_like(running)
    before[order] = running - running[ascending.searchsorted(ascending)]
    return before


def _bucket_messages(reader: KeyReader, side: int, buckets: int, batches: Batches) -> Batches:
    for chunk in reader.chunks(batches):
        entries = _entries(chunk, reader.lists_rows)
        # numpy sorts narrow integers in linear time.
        bucket_of = (entries["hash"].to_numpy() % buckets).astype(np.min_scalar_type(buckets))
        entries = entries.take(from_numpy(np.argsort(bucket_of, kind="stable")))
        filled, sizes = np.unique(bucket_of, return_counts=True)
        messages = (entries[start:end] for start, end in pairwise([0, *sizes.cumsum()]))
        yield pa.record_batch(
            {
                "bucket": filled.astype(np.int64),
                "side": [side] * len(filled),
                "first_position": [chunk["position"][0].as_py()] * len(filled),
                "entries": [bytes(ipc_stream(message)) for message in messages],
            }
        )


def _entries(chunk: pa.Table, lists_rows: bool) -> pa.Table:
    """Keep the first few rows of each key, and fold the count of the rest into the last kept."""
    codes, rows = _key_codes(chunk), np.ones(len(chunk), np.int64)
    totals = np.bincount(codes)
    if lists_rows or totals.max() <= MAX_EXAMPLES + 1:
        return chunk.append_column("rows", from_numpy(rows))
    before = rows_before(codes, rows)
    rows = np.where(before == MAX_EXAMPLES, totals[codes] - before, 1)
    return chunk.append_column("rows", from_numpy(rows)).filter(before <= MAX_EXAMPLES)


def _read_bucket(messages: pa.Table) -> Bucket:
    messages = messages.sort_by([("side", "ascending"), ("first_position", "ascending")])
    tables = [pa.ipc.open_stream(message.as_buffer()).read_all() for message in messages["entries"]]
    entries = _concatenated(tables)
    return Bucket(
        positions=entries["position"].to_numpy(),
        hashes=entries["hash"].to_numpy(),
        rows=entries["rows"].to_numpy(),
        codes=_key_codes(entries.drop_columns("rows")),
        ours=np.repeat(messages["side"].to_numpy() == 0, list(map(len, tables))),
        keys=entries.drop_columns(["position", "hash", "rows"]),
    )


def _key_codes(chunk: pa.Table) -> Integers:
    """Return the position of the first row with each row's key. Hashes narrow the search."""
    hashes, codes = chunk["hash"].to_numpy(), np.arange(len(chunk), dtype=np.int64)
    candidates = np.flatnonzero(is_among(hashes, repeated(np.sort(hashes))))
    groups = group_codes(chunk.drop_columns("position").take(from_numpy(candidates)))
    codes[candidates] = candidates[first_occurrences(groups)[groups]]
    return codes


def _concatenated(tables: list[pa.Table]) -> pa.Table:
    # Integers are not equally wide in every block.
    return pa.concat_tables(tables, promote_options="permissive")
