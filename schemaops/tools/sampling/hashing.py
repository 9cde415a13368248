"""Read a source in batches, and hash each row's key to a number from 0 to 1."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.data.readers.reader import DataFile
from schemaops.data.readers.source import Source
from schemaops.engine.stats.arrays import Floats, Mask
from schemaops.engine.stats.split_hash import Purpose, key_text, positions
from schemaops.schema.column import require_columns
from schemaops.tools.sampling.batches import RawBatch
from schemaops.tools.sampling.plan import Plan


class HashedBatch(NamedTuple):
    batch: RawBatch
    positions: Floats
    # The rows whose key is empty, as they were read.
    empty_keys: int = 0

    def where(self, mask: Mask) -> "HashedBatch":
        return HashedBatch(self.batch.where(mask), self.positions[mask])


_Keyed = tuple[RawBatch, list[pa.Array]]


def hashed_rows(plan: Plan, files: Sequence[DataFile], purpose: Purpose) -> Iterator[HashedBatch]:
    """Yield batches of rows with their key hashes, reading one batch ahead in a thread.

    Hashing holds the GIL, so more threads would only hold more rows in memory.
    """
    keyed = _batches_with_keys(plan, files)
    with ThreadPoolExecutor(1) as pool:
        ahead = pool.submit(next, keyed, None)
        while found := ahead.result():
            ahead = pool.submit(next, keyed, None)
            batch, texts = found
            empty_keys = pc.equal(pc.binary_join_element_wise(*texts, ""), "").true_count
            yield HashedBatch(batch, positions(texts, plan.salt, purpose), empty_keys)


def _batches_with_keys(plan: Plan, files: Sequence[DataFile]) -> Iterator[_Keyed]:
    by_path = {file.path: file for file in files}
    for part in Source(files, plan.spec, plan.declared, verbatim=True).parts():
        for block in part(plan.key):
            if not block.rows:
                continue
            batch = RawBatch.of(by_path[block.path], block)
            # A JSON key may first appear in a later row.
            if batch.kind != "json":
                require_columns(plan.key, block.names, block.path)
            cells = (block.column(n) if n in plan.declared else block.stored(n) for n in plan.key)
            yield batch, [key_text(column) for column in cells]
