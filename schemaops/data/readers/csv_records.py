"""Find the records and cells of delimited text with numpy, by the rules of Arrow's parser."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from schemaops.data.readers.kernels import Bytes, Offsets
from schemaops.data.readers.line_breaks import CR, LF, after_last_line, line_ends

Mask = NDArray[np.bool_]
SPACE = ord(" ")
# UTF-8 never has this byte, so it stands for the quote of a file that has none.
NO_QUOTE = 0xFF
_MAX_PROBED_BYTES = 64


class Syntax(NamedTuple):
    delimiter: int
    # Spaces may stand between a delimiter and an opening quote.
    padded: bool = False
    quote: int = ord('"')
    # A backslash escapes a quote, delimiter, line break or backslash. Any other is kept.
    escape: bool = False

    @property
    def quote_char(self) -> str | None:
        return None if self.quote == NO_QUOTE else chr(self.quote)

    @property
    def blanks(self) -> Mask:
        """A look-up table for the bytes that an empty row may have."""
        return self.table(bytes([*b" \t", self.quote]))

    @property
    def _escapable(self) -> bytes:
        return re.escape(bytes([self.quote, self.delimiter, *b"\\\r\n"]))

    def masked(self, data: bytes) -> bytes:
        """Overwrite each escape sequence, so that only structural characters remain."""
        if not self.escape:
            return data
        # The text's last line break always ends a record.
        return re.sub(rb"\\[%b](?!\Z)" % self._escapable, b"__", data)

    def for_parser(self, data: bytes) -> bytes:
        """Double the backslashes that escape nothing, as in `\\N`, which parsers would drop."""
        return re.sub(rb"(\\[%b](?!\Z))|(\\)" % self._escapable, rb"\1\2\2", data)

    def table(self, others: bytes) -> Mask:
        """Return a mask by byte value that is true for the delimiter, CR, LF and `others`."""
        table = np.zeros(256, np.bool_)
        table[[self.delimiter, LF, CR, *others]] = True
        return table


class Quotes(NamedTuple):
    """The odd-length runs of quote characters in a text: those that open or close a cell."""

    starts: Offsets
    ends: Offsets
    # Where the spaces before each run begin.
    padding: Offsets
    # At a cell's start a run opens or closes; anywhere else it leaves the parser outside.
    resets: Mask
    # Whether the parser is within quotes before the first run, and after each.
    within: Mask

    @classmethod
    def of(cls, array: Bytes, syntax: Syntax) -> "Quotes":
        quotes = np.flatnonzero(array == syntax.quote)
        starts, ends = quote_runs(quotes, odd=True)
        padding = starts
        if syntax.padded:
            others = np.append(-1, np.flatnonzero(array != SPACE))
            padding = others[others.searchsorted(starts) - 1] + 1
        resets = ~syntax.table(b"")[array[padding - 1]] & (padding > 0)
        within = np.zeros(len(starts) + 1, np.bool_)
        if resets[::2].any():
            runs = np.arange(len(starts))
            within[1:] = (runs - np.maximum.accumulate(np.where(resets, runs, -1))) & 1
        else:
            # No quote strays, so they open and close in turn.
            within[1::2] = True
        return cls(starts, ends, padding, resets, within)

    def outside(self, positions: Offsets) -> Mask:
        found: Mask = ~self.within[self.starts.searchsorted(positions)]
        return found


def quote_runs(positions: Offsets, odd: bool) -> tuple[Offsets, Offsets]:
    """Return the starts and ends of the odd- or even-length runs of consecutive positions."""
    apart = np.ones(len(positions) + 1, np.bool_)
    apart[1:-1] = positions[1:] != positions[:-1] + 1
    starts, ends = positions[apart[:-1]], positions[apart[1:]] + 1
    kept = ((ends - starts) & 1) == odd
    return (starts, ends) if kept.all() else (starts[kept], ends[kept])


def last_record_end(data: bytes, syntax: Syntax, whole: bool) -> int:
    """Return where the last full record ends, or 0. `whole` means `data` starts a record."""
    if syntax.escape and not whole:
        return 0
    data = syntax.masked(data + b"_")[:-1] if syntax.escape else data
    end = after_last_line(data)
    if data.find(syntax.quote, 0, end) < 0:
        return end if whole or syntax.quote == NO_QUOTE else 0
    # Text that starts anywhere may start within a run of quotes or spaces.
    start = 0 if whole else len(data) - len(data.lstrip(bytes([syntax.quote, SPACE])))
    text = data[start:end]
    quotes, ends = Quotes.of(np.frombuffer(text, np.uint8), syntax), line_ends(text)
    if not whole:
        known = quotes.starts[quotes.resets]
        ends = ends[ends > known[0]] if len(known) else ends[:0]
    ends = ends[quotes.outside(ends)]
    return start + int(ends[-1]) + 1 if len(ends) else 0


def may_have_blank_rows(array: Bytes, ends: Offsets, syntax: Syntax) -> bool:
    """Quickly check whether any line may be blank. The text must end with a line break."""
    empty, positions = syntax.blanks, np.append(0, ends[:-1] + 1)
    for _ in range(_MAX_PROBED_BYTES):
        found = array[positions]
        positions = positions[empty[found]] + 1
        if not len(positions):
            return False
        if ((found == LF) | (found == CR)).any():
            break
    return True


class Records(NamedTuple):
    """The record boundaries of delimited text, which must end with a line break."""

    # With its escape sequences masked.
    array: Bytes
    syntax: Syntax
    quotes: Quotes
    line_ends: Offsets
    starts: Offsets
    # Where each record's line break begins.
    stops: Offsets

    @classmethod
    def of(cls, data: bytes, syntax: Syntax) -> "Records":
        array, ends = np.frombuffer(syntax.masked(data), np.uint8), line_ends(data)
        quotes = Quotes.of(array, syntax)
        last = ends[quotes.outside(ends) & (array[ends] <= CR)]
        starts = np.append(0, last + 1)[:-1]
        stops = last - ((array[last] == LF) & (array[last - 1] == CR) & (last > starts))
        return cls(array, syntax, quotes, ends, starts, stops)

    def lines(self, positions: Offsets) -> Offsets:
        """Return how many lines precede each position."""
        return self.line_ends.searchsorted(positions)

    def blank(self, width: int) -> Mask:
        # `""` is how a file of one column writes a missing cell.
        empty = self.syntax.blanks if width > 1 else self.syntax.table(b" \t")
        if not may_have_blank_rows(self.array, self.line_ends, self.syntax):
            return np.zeros(len(self.starts), np.bool_)
        filled = ~empty.take(self.array)
        quoted = np.flatnonzero(self.quotes.within[1:])
        filled[self.quotes.starts[quoted]] = True
        found: Mask = ~np.logical_or.reduceat(filled, self.starts)
        return found

    def delimiters(self) -> tuple[Offsets, Offsets]:
        """Return the unquoted delimiters' positions, and each record's offset into them."""
        positions = np.flatnonzero(self.array == self.syntax.delimiter)
        if len(self.quotes.starts):
            positions = positions[self.quotes.outside(positions)]
        return positions, np.append(positions.searchsorted(self.starts), len(positions))

    def quoted_cells(self, width: int) -> Mask:
        """Return, by row and column, which cells are in quotes. Rows are `width` wide, or blank."""
        positions, firsts = self.delimiters()
        inner = np.append(positions, 0).take(firsts[:-1, None] + np.arange(width - 1), mode="clip")
        firsts = np.column_stack([self.starts, inner + 1]).clip(max=len(self.array) - 1)
        lasts = np.column_stack([inner, self.stops]) - 1
        quote = self.syntax.quote
        found: Mask = (self.array[firsts] == quote) & (self.array[lasts] == quote)
        return found

    def padding(self) -> tuple[Offsets, Offsets]:
        """Return the spans of spaces before opening quotes."""
        quotes = self.quotes
        opening = quotes.within[1:] & (quotes.padding < quotes.starts)
        return quotes.padding[opening], quotes.starts[opening]
