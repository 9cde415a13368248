"""Shrink a failing table to the row and the columns that cause the failure.

Training code often fails on a lone row, which has no variance and only one class. So each
candidate is tested together with background rows that are known to pass.
"""

from collections.abc import Callable
from typing import TypeVar

from schemaops.tools.synth.function import Failure, FunctionUnderTest
from schemaops.tools.synth.rows import Row, RowSource

_MAX_CALLS_FOR_BACKGROUND = 200
_BACKGROUND_ROWS = 32
# If more chunks than this are all needed for a failure, no single row is at fault.
_MAX_FAILING_CHUNKS = 16


T = TypeVar("T")


def minimised(items: list[T], fails: Callable[[list[T]], object]) -> list[T]:
    """Shrink a failing list by delta debugging: drop ever smaller chunks while the rest fails."""
    size = len(items)
    while size > 1 and len(items) <= _MAX_FAILING_CHUNKS * size:
        size, start = (min(size, len(items)) + 1) // 2, 0
        while start < len(items) and size < len(items):
            rest = items[:start] + items[start + size :]
            items, start = (rest, start) if fails(rest) else (items, start + size)
    return items


class Shrinker:
    def __init__(self, subject: FunctionUnderTest, source: RowSource) -> None:
        self._function_under_test, self.source = subject, source
        self.background: list[Row] = []
        # A passing row, into which the cells under suspicion are copied.
        self.base_row: Row = {}

    def run(self, rows: list[Row]) -> Failure | None:
        return self._function_under_test.call(self.source.table([*self.background, *rows]))

    def find_background(self, ordinary: list[Row], varied: list[Row]) -> bool:
        """Find passing rows to use as background and base row. Return False if none pass."""
        waiting = [varied, ordinary]
        for _ in range(_MAX_CALLS_FOR_BACKGROUND):
            if not waiting or len(self.background) >= _BACKGROUND_ROWS:
                break
            rows = waiting.pop()
            if self.run(rows) is None:
                self.background += rows
            elif len(rows) > 1:
                waiting += [rows[len(rows) // 2 :], rows[: len(rows) // 2]]
        if not self.background:
            return False
        self.base_row = self.background.pop()
        # The background may need the base row to pass, as when it is the only row of its class.
        if self.background and self.run([]):
            self.background.append(self.base_row)
        return True

    def minimal_columns(self, row: Row, failure: Failure) -> list[str]:
        """Return the columns whose cells must stay for the row to fail in the same way."""

        def fails(names: list[str]) -> bool:
            now = self.run([self.with_cells(row, names)])
            return now is not None and now.signature == failure.signature

        def is_valid_and_fails(names: list[str]) -> bool:
            return not self.source.breaks_assertion(self.with_cells(row, names)) and fails(names)

        differing = [name for name in self.source.names if row[name] != self.base_row[name]]
        # A row that breaks an assertion may fail for that reason, so those are tried last.
        return minimised(minimised(differing, is_valid_and_fails), fails)

    def with_equal_column(self, row: Row, names: list[str]) -> list[str]:
        """Add a second column if the one cell fails only because it equals that column's."""
        if len(names) != 1 or row[names[0]] is None:
            return names
        (culprit,) = names
        value, order = row[culprit], self.source.names
        for name in order:
            if name != culprit and self.source.domains[name].value_range and row[name] == value:
                other = next((r for r in self.background if r[name] not in (None, value)), None)
                if other and self.run([row | {name: other[name]}]) is None:
                    return sorted([name, culprit], key=order.index)
        return names

    def with_cells(self, row: Row, names: list[str]) -> Row:
        """Return the base row, with the row's cells in those columns."""
        return self.base_row | {name: row[name] for name in names}
