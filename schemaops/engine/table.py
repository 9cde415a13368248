"""The `Table` and `Engine` interfaces. An unsupported query raises `UnanswerableError`."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Hashable, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa

from schemaops.data.readers.kernels import from_numpy
from schemaops.data.readers.source import Source
from schemaops.engine.checkpoints import Checkpoints
from schemaops.engine.layout import Layout, ReadLayout
from schemaops.engine.measures import Fetch, Measure, Rows, State, Summarise
from schemaops.engine.stats.arrays import Integers
from schemaops.engine.stats.summary import Summary
from schemaops.engine.stats.tally import Tally
from schemaops.engine.tasks import Answer, drive
from schemaops.findings import Location
from schemaops.git.cache import StateStore

T = TypeVar("T")


class Matches(NamedTuple):
    """Tallies of the rows whose key is found in the other table, and of those where it is not."""

    found: Tally
    missing: Tally


class Join(NamedTuple):
    """An inner join of two tables on the keys that occur exactly once in each."""

    pairs: int
    # Row by row; all pairs, or as many as were asked for, chosen by the hash of their key.
    ours: Rows
    theirs: Rows
    # Rows left out, as (ours, theirs): their key is null or absent from the other side,
    # or it is on both sides but repeats on either.
    unmatched: tuple[int, int]
    repeated: tuple[int, int]


class Table(ABC):
    # False for a profile.
    has_rows = True

    def __init__(self, source: Source | None = None) -> None:
        self._answers: dict[Measure[Any], Answer[Any]] = {}
        self._pending: list[Measure[Any]] = []
        # A cache of results that were derived from several measures.
        self.derived: dict[Hashable, Any] = {}
        # The files that it was opened from, if any.
        self.source = source
        self.checkpoints: Checkpoints | None = None
        self.lists_rows = False

    def measure(self, measure: Measure[State]) -> Answer[State]:
        if measure not in self._answers:
            self._answers[measure] = Answer()
            self._pending.append(measure)
        return self._answers[measure]

    def layout(self) -> Answer[Layout]:
        return self.measure(ReadLayout())

    def summary(self, column: str) -> Answer[Summary]:
        return self.measure(Summarise(column))

    async def rows(
        self,
        positions: Sequence[int] | Integers,
        columns: Sequence[str],
        fetch: type[Fetch] = Fetch,
        remember: bool = True,
    ) -> Rows:
        """Return the rows at the positions, in the order given."""
        wanted = np.asarray(positions, np.int64)
        ascending, order = np.unique(wanted, return_inverse=True)
        measure = fetch(ascending.tobytes(), tuple(columns))
        pieces = await self.measure(measure)
        if not remember:
            self._answers.pop(measure, None)
        table = pa.concat_tables(pieces, promote_options="permissive")
        return Rows(table.take(from_numpy(order)).combine_chunks() if columns else table, wanted)

    def answer_pending(self) -> None:
        measures, self._pending = self._pending, []
        for measure, state in zip(measures, self._scan(measures) if measures else [], strict=True):
            answer = self._answers[measure]
            (answer.fail if isinstance(state, Exception) else answer.give)(state)

    @abstractmethod
    def _scan(self, measures: list[Measure[Any]]) -> list[Any]:
        """Run the measures in one scan. Return each one's result, or its exception."""

    @abstractmethod
    def locate(self, positions: Sequence[int]) -> list[Location]: ...

    # These operations need memory that grows with the rows, so each engine implements its own. All
    # counts are exact.

    @abstractmethod
    async def repeats(self, columns: Sequence[str], nulls: bool = False) -> Tally:
        """Tally the rows that repeat an earlier row's key. Null keys count only with `nulls`."""

    @abstractmethod
    async def matches(
        self,
        columns: Sequence[str],
        other: Self,
        other_columns: Sequence[str],
        nulls: bool = False,
        list_missing: bool = False,
    ) -> Matches:
        """Tally the rows whose key is, and is not, in `other`. `list_missing` reads every row."""

    @abstractmethod
    async def join(
        self, key: Sequence[str], other: Self, columns: Sequence[str], size: int
    ) -> Join: ...

    @abstractmethod
    async def sample(self, columns: Sequence[str], size: int, filled: str | None = None) -> Rows:
        """Return a random sample of up to `size` rows, independent of their order in the files.

        With `filled`, one of the columns, only rows that have a value there are drawn.
        """


class Engine(ABC):
    def __init__(self) -> None:
        self._tables: list[Table] = []
        # Where the states of its tables may be cached.
        self.states: StateStore | None = None
        # Whether tallies keep the position of every row, and not just of examples.
        self.lists_rows = False

    def open(self, source: Source) -> Table:
        source.lists_rows |= self.lists_rows
        return self.adopt(self._table(source))

    def adopt(self, table: Table) -> Table:
        table.lists_rows = self.lists_rows
        self._tables.append(table)
        return table

    @abstractmethod
    def _table(self, source: Source) -> Table: ...

    def run(self, task: Awaitable[T]) -> T:
        return drive(task, self._answer_pending)

    def _answer_pending(self) -> None:
        for table in self._tables:
            table.answer_pending()
