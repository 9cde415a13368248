"""From a failing table to the row and the columns at fault.

Training code often needs company: one row has no deviation, and only one class. So a suspect is
always tried beside a background of rows that are known to pass.
"""

from schemaops.synth.rows import Row, RowSource
from schemaops.synth.subject import Failure, Subject

_MOST_CALLS_FOR_BACKGROUND = 200
_ENOUGH_BACKGROUND = 32


class Bench:
    def __init__(self, subject: Subject, source: RowSource) -> None:
        self._subject, self.source = subject, source
        self.background: list[Row] = []
        # A row that passes, and lends its cells to suspects.
        self.donor: Row = {}

    def run(self, rows: list[Row]) -> Failure | None:
        return self._subject.call(self.source.table([*self.background, *rows]))

    def settle(self, ordinary: list[Row], varied: list[Row]) -> bool:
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
        if self.background and self.run([]):
            self.background.append(self.donor)
        return True

    def fewest_rows(self, rows: list[Row]) -> list[Row]:
        """`rows` fail. Drop ever smaller runs of them for as long as the rest still does."""
        size = len(rows)
        while size > 1 and len(rows) > 1:
            size = min(size + 1, len(rows) + 1) // 2
            start = 0
            while start < len(rows) and size < len(rows):
                rest = rows[:start] + rows[start + size :]
                if self.run(rest):
                    rows = rest
                else:
                    start += size
                if len(rows) <= size:
                    break
            if len(rows) > 16 * size:
                # It takes many rows, so no single one is at fault.
                break
        return rows

    def fewest_columns(self, row: Row, failure: Failure) -> list[str]:
        """Return the columns whose cells must stay for the row to fail in the same way."""
        guilty = [name for name in self.source.names if row[name] != self.donor[name]]
        # A row that breaks an assertion may fail for that reason, so those are tried last.
        for must_hold in (True, False):
            size = len(guilty)
            while size:
                for run in [guilty[i : i + size] for i in range(0, len(guilty), size)]:
                    rest = [name for name in guilty if name not in run]
                    suspect = self.with_cells(row, rest)
                    if not rest or (must_hold and self.source.breaks_assertion(suspect)):
                        continue
                    if (now := self.run([suspect])) and now.signature == failure.signature:
                        guilty = rest
                size //= 2
        return guilty

    def with_twin(self, row: Row, names: list[str]) -> list[str]:
        """A lone culprit may fail only because it happens to equal another of the donor's cells."""
        if len(names) != 1 or row[names[0]] is None:
            return names
        for twin in self.source.names:
            if twin not in names and self.source.domains[twin].scale and row[twin] == row[names[0]]:
                other = next((r for r in self.background if r[twin] not in (None, row[twin])), None)
                if other and self.run([row | {twin: other[twin]}]) is None:
                    return [name for name in self.source.names if name in (twin, *names)]
        return names

    def with_cells(self, row: Row, names: list[str]) -> Row:
        return self.donor | {name: row[name] for name in names}
