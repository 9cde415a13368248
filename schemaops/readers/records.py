"""Find the records and cells of delimited text with numpy, by the rules of Arrow's parser."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from schemaops.readers.kernels import Bytes, Offsets
from schemaops.readers.line_breaks import CR, LF, after_last_line, line_ends

Mask = NDArray[np.bool_]
QUOTE, SPACE = ord('"'), ord(" ")
_GLANCED_BYTES = 64


class Syntax(NamedTuple):
    delimiter: int
    # Spaces may stand between a delimiter and an opening quote.
    padded: bool = False

    def table(self, others: bytes) -> Mask:
        """A look-up table that is true for the delimiter, line breaks and the other bytes."""
        table = np.zeros(256, np.bool_)
        table[[self.delimiter, LF, CR, *others]] = True
        return table


class Quotes(NamedTuple):
    """The odd runs of quotes in some text. An even run never opens or closes a cell."""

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
        quotes = np.flatnonzero(array == QUOTE)
        starts, ends = _odd_runs(quotes)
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


def _odd_runs(positions: Offsets) -> tuple[Offsets, Offsets]:
    """Return where each run of an odd number of neighbouring positions starts and ends."""
    apart = np.ones(len(positions) + 1, np.bool_)
    apart[1:-1] = positions[1:] != positions[:-1] + 1
    starts, ends = positions[apart[:-1]], positions[apart[1:]] + 1
    odd = ((ends - starts) & 1).astype(np.bool_)
    return (starts, ends) if odd.all() else (starts[odd], ends[odd])


def last_record_end(data: bytes, syntax: Syntax, whole: bool) -> int:
    """See `chunks.Cut`. From any run of quotes that resets the parser, its state is known."""
    end = after_last_line(data)
    if data.find(b'"', 0, end) < 0:
        return end if whole else 0
    # Text that starts anywhere may start within a run of quotes or spaces.
    start = 0 if whole else len(data) - len(data.lstrip(b'" '))
    text = data[start:end]
    quotes, ends = Quotes.of(np.frombuffer(text, np.uint8), syntax), line_ends(text)
    if not whole:
        known = quotes.starts[quotes.resets]
        ends = ends[ends > known[0]] if len(known) else ends[:0]
    ends = ends[quotes.outside(ends)]
    return start + int(ends[-1]) + 1 if len(ends) else 0


def may_have_blank_rows(array: Bytes, ends: Offsets, syntax: Syntax) -> bool:
    """Look at the first bytes of each line. The text ends with a line break."""
    empty, positions = syntax.table(b' \t"'), np.append(0, ends[:-1] + 1)
    for _ in range(_GLANCED_BYTES):
        found = array[positions]
        positions = positions[empty[found]] + 1
        if not len(positions):
            return False
        if ((found == LF) | (found == CR)).any():
            break
    return True


class Records(NamedTuple):
    """Every record of a text that ends with a line break."""

    array: Bytes
    syntax: Syntax
    quotes: Quotes
    line_ends: Offsets
    starts: Offsets
    # Where each record's line break begins.
    stops: Offsets

    @classmethod
    def of(cls, array: Bytes, ends: Offsets, syntax: Syntax) -> "Records":
        quotes = Quotes.of(array, syntax)
        last = ends[quotes.outside(ends)]
        starts = np.append(0, last + 1)[:-1]
        stops = last - ((array[last] == LF) & (array[last - 1] == CR) & (last > starts))
        return cls(array, syntax, quotes, ends, starts, stops)

    def lines(self, positions: Offsets) -> Offsets:
        """Return how many lines precede each position."""
        return self.line_ends.searchsorted(positions)

    def unclosed_quote(self) -> int | None:
        """Return where a quote opens that is never closed, or only by a later row's opening one."""
        quotes = self.quotes
        opening = np.flatnonzero(quotes.within[1:-1])
        # Those whose closing quote is not at the end of a cell.
        opening = opening[~self.syntax.table(b" ")[self.array[quotes.ends[opening + 1]]]]
        spans_lines = self.lines(quotes.starts[opening]) < self.lines(quotes.starts[opening + 1])
        faulty = [*opening[spans_lines][:1], *([-1] if quotes.within[-1] else [])]
        return int(quotes.starts[faulty[0]]) if faulty else None

    def blank(self, width: int) -> Mask:
        # `""` is how a file of one column writes a missing cell.
        empty = self.syntax.table(b' \t"' if width > 1 else b" \t")
        if not may_have_blank_rows(self.array, self.line_ends, self.syntax):
            return np.zeros(len(self.starts), np.bool_)
        filled = ~empty.take(self.array)
        quoted = np.flatnonzero(self.quotes.within[1:])
        filled[self.quotes.starts[quoted]] = True
        found: Mask = ~np.logical_or.reduceat(filled, self.starts)
        return found

    def delimiters(self) -> tuple[Offsets, Offsets]:
        """Return their positions, and the index of each record's first, with one to end them."""
        positions = np.flatnonzero(self.array == self.syntax.delimiter)
        if len(self.quotes.starts):
            positions = positions[self.quotes.outside(positions)]
        return positions, np.append(positions.searchsorted(self.starts), len(positions))

    def padding(self) -> tuple[Offsets, Offsets]:
        """Return the spans of spaces before opening quotes."""
        quotes = self.quotes
        opening = quotes.within[1:] & (quotes.padding < quotes.starts)
        return quotes.padding[opening], quotes.starts[opening]
