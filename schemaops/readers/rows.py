"""Make delimited text regular: a row in each record, and the same number of cells in each row."""

from typing import NamedTuple

import numpy as np

from schemaops.errors import SchemaopsError
from schemaops.readers.block import Oddity
from schemaops.readers.kernels import Bytes, Offsets
from schemaops.readers.line_breaks import line_ends, refuse_conflict
from schemaops.readers.lines import positions_within
from schemaops.readers.records import Mask, Records, Syntax
from schemaops.text import counted


class Rows(NamedTuple):
    text: Bytes
    # The line that each row starts on, from 1.
    lines: Offsets
    oddities: dict[Oddity, Offsets]


class Shape(NamedTuple):
    path: str
    syntax: Syntax
    width: int
    # Spreadsheets leave out a row's last cells when they are empty.
    fewest_cells: int

    def records(self, data: bytes) -> Records:
        records = Records.of(np.frombuffer(data, np.uint8), line_ends(data), self.syntax)
        if (position := records.unclosed_quote()) is not None:
            message = "A quote opens on this line and is not closed. Is the file cut short?"
            raise SchemaopsError(
                message, self.path, int(records.line_ends.searchsorted(position)) + 1
            )
        return records

    def regularised(self, data: bytes, terminated: bool = True) -> Rows:
        """Drop blank rows, trailing delimiters and padding, and fill out short rows."""
        records, width = self.records(data), self.width
        array, starts, stops = records.array, records.starts, records.stops
        lines = records.lines(starts) + 1
        if not data:
            return Rows(array, lines, {})
        blank, (delimiters, firsts) = records.blank(width), records.delimiters()
        cells = np.diff(firsts) + 1
        long, short = (cells > width) & ~blank, (cells < width) & ~blank
        # A long row's bytes after its last proper cell, which must all be punctuation.
        surplus = positions_within(delimiters[firsts[:-1][long] + width - 1], stops[long])
        filled = surplus[~self.syntax.table(b' \t"')[array[surplus]]]
        faulty: Mask = short & (cells < self.fewest_cells)
        faulty[starts.searchsorted(filled, "right") - 1] = True
        # If only the last row is short, and it lacks its line break, the file was cut off.
        faulty[-1] |= short[-1] and not terminated and short.sum() == 1
        if short.any() or faulty.any():
            refuse_conflict(data, self.path)
        if faulty.any():
            raise self._ragged(int(cells[faulty][0]), int(lines[faulty][0]))
        kept = np.ones(len(array), np.bool_)
        kept[surplus] = kept[positions_within(*records.padding())] = False
        kept[positions_within(starts[blank], np.append(starts[1:], len(array))[blank])] = False
        # Where the delimiters that short rows lack go.
        gaps = np.repeat(stops[short], width - cells[short])
        if len(gaps):
            array, kept = np.insert(array, gaps, self.syntax.delimiter), np.insert(kept, gaps, True)
        return Rows(array[kept], lines[~blank], {"blank": lines[blank], "short": lines[short]})

    def _ragged(self, cells: int, line: int) -> SchemaopsError:
        cause = "Is a delimiter in a cell not quoted?" if cells > self.width else "Is it cut short?"
        message = f"This row has {counted(cells, 'cell')}, but there should be {self.width:,}."
        return SchemaopsError(f"{message} {cause}", self.path, line)
