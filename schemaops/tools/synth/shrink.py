"""From a failing table to the row and the columns at fault.

Training code often needs company: one row has no deviation, and only one class. So a suspect is
always tried beside a background of rows that are known to pass.
"""

from schemaops.tools.synth.rows import Row, RowSource
from schemaops.tools.synth.subject import Failure, Subject

_MOST_CALLS_FOR_BACKGROUND = 200
_ENOUGH_BACKGROUND = 32
# If more runs than this are all needed for a failure, no single row is at fault.
_MOST_NEEDED_RUNS = 16


class Shrinker:
    def __init__(self, subject: Subject, source: RowSource) -> None:
        self._subject, self.source = subject, source
        self.background: list[Row] = []
        # A row that passes, and lends its cells to suspects.
        self.donor: Row = {}

    def run(self, rows: list[Row]) -> Failure | None:
        return self._subject.call(self.source.table([*self.background, *rows]))

    def find_background(self, ordinary: list[Row], varied: list[Row]) -> bool:
        """Find the background and the donor. False if no rows pass at all."""
        waiting = [varied, ordinary]
        for _ in range(_MOST_CALLS_FOR_BACKGROUND):
            if not waiting or len(self.background) >= _ENOUGH_BACKGROUND:
                break
            rows = waiting.pop()
            if self.run(rows) is None:
                self.background += rows
            elif len(rows) > 1:
                waiting += [rows[len(rows) // 2 :], rows[: len(rows) // 2]]
        if not self.background:
            return False
        self.donor = self.background.pop()
        # The background may need the donor to pass, as when it is the only row of its class.
        if self.background and self.run([]):
            self.background.append(self.donor)
        return True

    def fewest_rows(self, rows: list[Row]) -> list[Row]:
        """`rows` fail. Drop ever smaller runs of them for as long as the rest still does."""
        size = len(rows)
        while size > 1 and len(rows) > 1:
            size = (min(size, len(rows)) + 1) // 2
            start = 0
            while start < len(rows) and size < len(rows):
                rest = rows[:start] + rows[start + size :]
                if self.run(rest):
                    rows = rest
                else:
                    start += size
                if len(rows) <= size:
                    break
            if len(rows) > _MOST_NEEDED_RUNS * size:
                break
        return rows

    def fewest_columns(self, row: Row, failure: Failure) -> list[str]:
        """Return the columns whose cells must stay for the row to fail in the same way."""
        at_fault = [name for name in self.source.names if row[name] != self.donor[name]]
        # A row that breaks an assertion may fail for that reason, so those are tried last.
        for must_hold in (True, False):
            size = len(at_fault)
            while size:
                for run in [at_fault[i : i + size] for i in range(0, len(at_fault), size)]:
                    rest = [name for name in at_fault if name not in run]
                    suspect = self.with_cells(row, rest)
                    if not rest or (must_hold and self.source.breaks_assertion(suspect)):
                        continue
                    if (now := self.run([suspect])) and now.signature == failure.signature:
                        at_fault = rest
                size //= 2
        return at_fault

    def with_equal_column(self, row: Row, names: list[str]) -> list[str]:
        """A lone culprit may fail only because it happens to equal another of the donor's cells."""
        if len(names) != 1 or row[names[0]] is None:
            return names
        (culprit,) = names
        value, order = row[culprit], self.source.names
        for name in order:
            if name != culprit and self.source.domains[name].scale and row[name] == value:
                other = next((r for r in self.background if r[name] not in (None, value)), None)
                if other and self.run([row | {name: other[name]}]) is None:
                    return sorted([name, culprit], key=order.index)
        return names

    def with_cells(self, row: Row, names: list[str]) -> Row:
        """Return the donor, with the row's cells in those columns."""
        return self.donor | {name: row[name] for name in names}
