"""Read the rows that have certain keys, or a share of all keys, in one scan."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from schemaops.data.readers.block import Block
from schemaops.engine.keys import is_among
from schemaops.engine.measures import Measure, Rows
from schemaops.engine.stats.hashing import hash_rows
from schemaops.engine.table import Table


class _Select(Measure[list[Rows]], frozen=True):
    """Selects the rows whose key hash is in `sorted_hashes` or in the lowest `share` of hashes."""

    columns: tuple[str, ...]
    key: tuple[str, ...]
    sorted_hashes: bytes
    share: float

    def reads(self) -> tuple[str, ...]:
        return self.columns

    def scan(self, block: Block) -> list[Rows]:
        hashes = hash_rows(map(block.column, self.key), block.rows)
        chosen = is_among(hashes, np.frombuffer(self.sorted_hashes, np.uint64))
        chosen |= hashes / 2.0**64 <= self.share
        table = pa.table({name: block.column(name) for name in self.columns})
        return [Rows(table.filter(chosen), block.first_position + np.flatnonzero(chosen))]

    def merge(self, left: list[Rows], right: list[Rows]) -> list[Rows]:
        return left + [rows for rows in right if len(rows.table)]


async def select_by_key(
    table: Table, columns: list[str], key: Sequence[str] = (), hashes: bytes = b"", share: float = 1
) -> Rows:
    measure = _Select(tuple(columns), tuple(key), hashes, share)
    tables, positions = zip(*await table.measure(measure), strict=True)
    return Rows(pa.concat_tables(tables, promote_options="permissive"), np.concatenate(positions))


async def rows_with_keys(table: Table, columns: list[str], keys: pa.Table) -> Rows:
    """Read the rows that have one of these keys. A hash collision only adds a row."""
    hashes = hash_rows((column.combine_chunks() for column in keys.columns), len(keys))
    return await select_by_key(
        table, columns, keys.column_names, np.sort(hashes).tobytes(), share=-1
    )
