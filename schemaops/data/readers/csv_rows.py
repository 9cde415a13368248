"""Normalise irregular delimited text, so that each record is a row of the same width."""

import re
from typing import NamedTuple

import numpy as np

from schemaops.core.text import counted
from schemaops.data.readers.block import Irregularity
from schemaops.data.readers.csv_quoting import (
    QuotingError,
    check_no_merged_rows,
    check_quotes_close,
    quoting_error,
)
from schemaops.data.readers.csv_records import Mask, Records, Syntax
from schemaops.data.readers.kernels import Bytes, Offsets
from schemaops.data.readers.line_breaks import refuse_conflict
from schemaops.data.readers.text_reader import positions_within

# The row count that psql and sqlcmd print below a result.
FOOTER = re.compile(rb"(?m)^\(\d+ rows?(?: affected)?\)\s*\Z")
FOOTER_BYTES = 64


class NormalisedRows(NamedTuple):
    text: Bytes
    # The line that each row starts on, from 1.
    lines: Offsets
    irregularities: dict[Irregularity, Offsets]


class RowParser(NamedTuple):
    """Splits the text of one file into rows of a known width."""

    path: str
    syntax: Syntax
    width: int
    # The fewest cells a row may have, since spreadsheets omit trailing empty cells.
    min_cells: int
    # Neither the schema nor the header shows that the file uses quoting.
    may_be_unquoted: bool

    def records(self, data: bytes) -> Records:
        records = Records.of(data, self.syntax)
        check_quotes_close(records, data, self.width, self.path)
        if self.may_be_unquoted:
            check_no_merged_rows(records, self.width, self.path)
        return records

    def normalise(self, data: bytes, terminated: bool = True) -> NormalisedRows:
        """Drop blank rows, a footer, trailing delimiters and padding, and fill out short rows."""
        records, width = self.records(data), self.width
        array, starts, stops = np.frombuffer(data, np.uint8), records.starts, records.stops
        lines = records.lines(starts) + 1
        if not data:
            return NormalisedRows(array, lines, {})
        blank, (delimiters, firsts) = records.blank(width), records.delimiters()
        footer = FOOTER.search(data, max(0, len(data) - FOOTER_BYTES))
        is_footer = starts == (footer.start() if footer else -1)
        irregularities: dict[Irregularity, Offsets] = {
            "blank": lines[blank],
            "footer": lines[is_footer],
        }
        blank, cells = blank | is_footer, np.diff(firsts) + 1
        long, short = (cells > width) & ~blank, (cells < width) & ~blank
        # A long row's bytes after its last proper cell, which must all be punctuation.
        surplus = positions_within(delimiters[firsts[:-1][long] + width - 1], stops[long])
        filled = surplus[~self.syntax.blanks[array[surplus]]]
        faulty: Mask = short & (cells < self.min_cells)
        faulty[starts.searchsorted(filled, "right") - 1] = True
        # If only the last row is short, and it lacks its line break, the file was cut off.
        faulty[-1] |= short[-1] and not terminated and short.sum() == 1
        if short.any() or faulty.any():
            refuse_conflict(data, self.path)
        if faulty.any():
            first = np.flatnonzero(faulty)[0]
            text = data[starts[first] : stops[first] + 1]
            error = self._ragged(text, int(cells[first]), int(lines[first]))
            error.faults = zip(
                starts[faulty], stops[faulty], map(self._count, cells[faulty]), strict=True
            )
            raise error
        kept = np.ones(len(array), np.bool_)
        kept[surplus] = kept[positions_within(*records.padding())] = False
        kept[positions_within(starts[blank], np.append(starts[1:], len(array))[blank])] = False
        # Where the delimiters that short rows lack go.
        gaps = np.repeat(stops[short], width - cells[short])
        if len(gaps):
            array, kept = np.insert(array, gaps, self.syntax.delimiter), np.insert(kept, gaps, True)
        return NormalisedRows(array[kept], lines[~blank], irregularities | {"short": lines[short]})

    def _ragged(self, text: bytes, cells: int, line: int) -> QuotingError:
        cause = "Is a delimiter in a cell not quoted?" if cells > self.width else "Is it cut short?"
        return quoting_error(f"{self._count(cells)} {cause}", text, self.syntax, self.path, line)

    def _count(self, cells: int) -> str:
        return f"This row has {counted(cells, 'cell')}, but there should be {self.width:,}."
