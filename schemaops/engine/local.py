"""The single-machine engine. It finds candidate rows by hash, then compares their values."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers.block import PART_SHIFT, Block
from schemaops.data.readers.kernels import from_numpy
from schemaops.data.readers.reader import Part
from schemaops.data.readers.source import Source
from schemaops.engine.keys import HashKeys, KeyHashes, ascending_among, repeated
from schemaops.engine.measures import Fetch, Measure, Rows
from schemaops.engine.scan import map_in_order, merge_all, scan_blocks, union
from schemaops.engine.stats.arrays import Integers, first_occurrences, group_codes, shared_codes
from schemaops.engine.stats.tally import Tally
from schemaops.engine.table import Engine, Join, Matches, Table
from schemaops.engine.tasks import Answer, gather
from schemaops.findings import MAX_EXAMPLES, Location

# Snapshots up to this many bytes on disk stay in memory between scans.
KEPT_BYTES = 16 * 2**20


class LocalTable(Table):
    source: Source

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._kept: dict[int, list[Block]] | None = None
        self._sampled: dict[tuple[HashKeys, int], Integers] = {}
        self._error: SchemaopsError | None = None

    def _scan(self, measures: list[Measure[Any]]) -> list[Any]:
        if not self._error:
            try:
                return self._scan_parts(measures)
            except SchemaopsError as error:
                self._error = error
        return [self._error] * len(measures)

    def _scan_parts(self, measures: list[Measure[Any]]) -> list[Any]:
        if self._kept is not None:
            kept = (blocks for _, blocks in sorted(self._kept.items()))
            states = map_in_order(lambda blocks: scan_blocks(measures, blocks), kept)
            return merge_all(measures, states) or []
        keep = self.source.size <= KEPT_BYTES
        columns = None if keep else union(measure.reads() for measure in measures)
        numbers = None if keep else union(measure.parts() for measure in measures)
        read: dict[int, list[Block]] = {}
        fetches = [measure for measure in measures if isinstance(measure, Fetch)]

        def scan(numbered: tuple[int, Part]) -> list[Any] | None:
            number, part = numbered
            if keep:
                read[number] = list(part(columns))
                return scan_blocks(measures, read[number])
            if len(fetches) == len(measures):
                # The few rows kept of each part would pin the freed memory around them.
                pa.default_memory_pool().release_unused()
                start, stop = number << PART_SHIFT, (number + 1) << PART_SHIFT
                wanted = np.concatenate([fetch.within(start, stop) for fetch in fetches])
                # Without the counts, numpy first imports its masked arrays.
                rows = np.unique(wanted, return_counts=True)[0] - start
                if selected := self.source.select(number, rows, columns):
                    return scan_blocks(measures, selected)
            return scan_blocks(measures, part(columns))

        parts = (p for p in enumerate(self.source.parts()) if numbers is None or p[0] in numbers)
        merged = merge_all(measures, map_in_order(scan, parts))
        self._kept = read if keep else None
        return merged or []

    def locate(self, positions: Sequence[int]) -> list[Location]:
        return self.source.locate(positions)

    def _keys(self, columns: Sequence[str], nulls: bool) -> Answer[KeyHashes]:
        return self.measure(HashKeys(tuple(columns), nulls))

    async def repeats(self, columns: Sequence[str], nulls: bool = False) -> Tally:
        keys = await self._keys(columns, nulls)
        suspects = repeated(keys.sorted_hashes())
        if not len(suspects):
            return Tally()
        keys = keys.among(suspects)
        positions, integers = keys.positions(), keys.integers()
        if integers is None:
            rows = await self.rows(positions, columns)
        else:
            rows = Rows(pa.table([from_numpy(integers)], names=columns), positions)
        first = first_occurrences(group_codes(rows.table))
        return _tally(rows, np.delete(np.arange(len(rows.positions)), first), self.source)

    async def matches(
        self,
        columns: Sequence[str],
        other: Self,
        other_columns: Sequence[str],
        nulls: bool = False,
        list_missing: bool = False,
    ) -> Matches:
        ours, theirs = await gather(self._keys(columns, nulls), other._keys(other_columns, nulls))
        hashes = ours.sorted_hashes()
        shared = hashes[ascending_among(hashes, theirs.sorted_hashes())]
        fetched = (ours if list_missing else ours.among(shared)).positions()
        unfetched = fetched[:0] if list_missing else ours.among(shared, invert=True).positions()
        missing = Tally(len(unfetched), tuple(unfetched[:MAX_EXAMPLES].tolist()))
        if not len(fetched):
            return Matches(Tally(), missing)
        left, right = await gather(
            self.rows(fetched, columns), other.rows(theirs.among(shared).positions(), other_columns)
        )
        our_codes, their_codes = shared_codes(left.table, right.table)
        found = np.isin(our_codes, their_codes)
        return Matches(
            _tally(left, np.flatnonzero(found), self.source),
            missing.merge(_tally(left, np.flatnonzero(~found), self.source)),
        )

    async def join(
        self, key: Sequence[str], other: Self, columns: Sequence[str], size: int
    ) -> Join:
        layouts = self.layout(), other.layout()
        ours, theirs = await gather(self._keys(key, False), other._keys(key, False))
        ours = ours.among(theirs.sorted_hashes())
        theirs = theirs.among(ours.sorted_hashes())
        left, right = await gather(
            self.rows(ours.positions(), key), other.rows(theirs.positions(), key)
        )

        our_codes, their_codes = shared_codes(left.table, right.table)
        code_count = len(our_codes) + len(their_codes)
        our_counts = np.bincount(our_codes, minlength=code_count)
        their_counts = np.bincount(their_codes, minlength=code_count)
        paired = np.flatnonzero(((our_counts == 1) & (their_counts == 1))[our_codes])
        chosen = paired[np.argsort(ours.hashes()[paired], kind="stable")[:size]]
        their_position_by_code = np.zeros(code_count, np.int64)
        their_position_by_code[their_codes] = right.positions
        left, right = await gather(
            self.rows(left.positions[chosen], columns),
            other.rows(their_position_by_code[our_codes[chosen]], columns),
        )

        ours_shared = int(our_counts[their_counts > 0].sum())
        theirs_shared = int(their_counts[our_counts > 0].sum())
        our_rows, their_rows = (layout.rows for layout in await gather(*layouts))
        unmatched = our_rows - ours_shared, their_rows - theirs_shared
        pairs = len(paired)
        return Join(pairs, left, right, unmatched, (ours_shared - pairs, theirs_shared - pairs))

    async def sample(self, columns: Sequence[str], size: int, filled: str | None = None) -> Rows:
        hashing = HashKeys(tuple(columns), True, filled)
        keys, asked = await self.measure(hashing), (hashing, size)
        if asked not in self._sampled:
            self._sampled[asked] = keys.sample(size)
        return await self.rows(self._sampled[asked], columns)


class LocalEngine(Engine):
    def _table(self, source: Source) -> Table:
        return LocalTable(source)


def _tally(rows: Rows, chosen: Integers, source: Source) -> Tally:
    single = rows.table.num_columns == 1
    values = rows.table.column(0).combine_chunks().take(from_numpy(chosen)) if single else None
    # A shuffle keeps only a few positions for each key, and the engines must agree.
    return Tally.of(rows.positions[chosen], values, source.lists_rows)._replace(all_positions=())
