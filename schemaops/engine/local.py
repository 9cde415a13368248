"""The single-machine engine. It finds candidate rows by hash, then compares their values."""

from collections.abc import Collection, Sequence
from typing import Any, Self

import numpy as np

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers.kernels import from_numpy
from schemaops.data.readers.source import Source
from schemaops.engine.integer_keys import ReadIntegerKeys, Runs, repeated_keys
from schemaops.engine.keys import HashKeys, KeyHashes, ascending_among, repeated
from schemaops.engine.measures import FetchSample, Measure, Rows, State
from schemaops.engine.scan import Scanner, union
from schemaops.engine.stats.arrays import Integers, first_occurrences, group_codes, shared_codes
from schemaops.engine.stats.tally import Tally
from schemaops.engine.table import Engine, Join, Matches, Table
from schemaops.engine.tasks import Answer, gather
from schemaops.findings import MAX_EXAMPLES, Location


class _FromKeys(Measure[State], frozen=True):
    """A result that needs the keys of all rows. Caching it spares loading and sorting them."""

    keys: HashKeys | ReadIntegerKeys

    def reads(self) -> Collection[str]:
        return self.keys.reads()

    def of(self, keys: Any) -> State:
        raise NotImplementedError


class _RepeatedKeys(_FromKeys[KeyHashes], frozen=True):
    def of(self, keys: KeyHashes) -> KeyHashes:
        suspects = repeated(keys.sorted_hashes())
        return keys.among(suspects) if len(suspects) else KeyHashes([])


class _RepeatedIntegers(_FromKeys[Rows | None], frozen=True):
    keys: ReadIntegerKeys

    def of(self, keys: Runs) -> Rows | None:
        return None if None in keys else repeated_keys([*filter(None, keys)], self.keys.column)


class _SamplePositions(_FromKeys[Integers], frozen=True):
    size: int

    def of(self, keys: KeyHashes) -> Integers:
        return keys.sample(self.size)


class LocalTable(Table):
    source: Source

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._scanner = Scanner(source)
        self._states: dict[Measure[Any], Any] = {}
        self._error: SchemaopsError | None = None

    def _scan(self, measures: list[Measure[Any]]) -> list[Any]:
        if not self._error:
            try:
                return self._states_of(measures)
            except SchemaopsError as error:
                self._error = error
        return [self._error] * len(measures)

    def _states_of(self, measures: list[Measure[Any]]) -> list[Any]:
        cache, states = self.checkpoints, self._states.copy()
        derived = [measure for measure in measures if isinstance(measure, _FromKeys)]
        for measure in derived:
            if cache and (known := cache.load_answer(measure)) is not None:
                states[measure] = known
        needed = (m.keys if isinstance(m, _FromKeys) else m for m in measures if m not in states)
        unknown = [measure for measure in dict.fromkeys(needed) if measure not in states]
        if cache and len(self.source.files) == 1:
            # Keys are large, and the results derived from them serve until the file changes.
            cache.unsaved = set(unknown).difference(measures)
        states |= self._scanner.scan(unknown, union(m.reads() for m in measures), cache)
        self._states = {m: state for m, state in states.items() if isinstance(m, HashKeys)}
        for measure in derived:
            if measure not in states:
                states[measure] = measure.of(states[measure.keys])
                if cache:
                    cache.store_answer(measure, states[measure])
        return [states[measure] for measure in measures]

    def locate(self, positions: Sequence[int]) -> list[Location]:
        return (self.checkpoints or self.source).locate(positions) if len(positions) else []

    def _keys(self, columns: Sequence[str], nulls: bool) -> Answer[KeyHashes]:
        return self.measure(HashKeys(tuple(columns), nulls))

    async def repeats(self, columns: Sequence[str], nulls: bool = False) -> Tally:
        rows = await self._possible_repeats(columns, nulls)
        if rows is None or not len(rows.positions):
            return Tally()
        first = first_occurrences(group_codes(rows.table))
        return _tally(rows, np.delete(np.arange(len(rows.positions)), first), self.source)

    async def _possible_repeats(self, columns: Sequence[str], nulls: bool) -> Rows | None:
        """Return the rows that share a key, or only its hash, with another row."""
        declared = self.source.declared.get(columns[0]) if len(columns) == 1 else None
        if declared and declared.type == "integer" and not nulls:
            rows = await self.measure(_RepeatedIntegers(ReadIntegerKeys(columns[0])))
            # Integers beyond 64 bits are hashed like any other key.
            if rows is not None:
                return rows
        keys = await self.measure(_RepeatedKeys(HashKeys(tuple(columns), nulls)))
        return await self.rows(keys.positions(), columns) if keys.runs else None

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
        positions = await self.measure(_SamplePositions(hashing, size))
        return await self.rows(positions, columns, FetchSample)


class LocalEngine(Engine):
    def _table(self, source: Source) -> Table:
        return LocalTable(source)


def _tally(rows: Rows, chosen: Integers, source: Source) -> Tally:
    single = rows.table.num_columns == 1
    values = rows.table.column(0).combine_chunks().take(from_numpy(chosen)) if single else None
    return Tally.of(rows.positions[chosen], values, source.lists_rows)
