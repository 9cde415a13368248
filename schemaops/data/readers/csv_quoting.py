"""Refuse delimited text whose quotes would garble a cell or merge rows, and name the fix."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers.csv_records import Records, Syntax, quote_runs
from schemaops.data.readers.kernels import Offsets
from schemaops.data.readers.line_breaks import CR, Fault, overlapping_pieces


class QuotingError(SchemaopsError):
    """A read error that changing the snapshot's `quote` or `escape` may fix."""

    # The settings under which the file may be well formed, for `init` to try.
    alternatives: Sequence[dict[str, str]] = ()
    # The records that have this fault, where it is clear where each ends.
    faults: Iterable[Fault] = ()


def quoting_error(message: str, text: bytes, syntax: Syntax, path: str, line: int) -> QuotingError:
    """Return an error that suggests the `quote` or `escape` settings that may fit a bad row."""
    alternatives, delimiter = [], re.escape(bytes([syntax.delimiter]))
    escaped = not syntax.escape and re.search(rb"\\(?:[\"'\r\n]|%b)" % delimiter, text)
    if escaped:
        alternatives.append({"escape": "\\"})
        message += " If backslashes escape characters, set the snapshot's `escape: \\`."
    if syntax.quote != ord("'") and re.search(rb"(?:^|%b) *'" % delimiter, text):
        alternatives.append({"quote": "'"})
        message += " If apostrophes enclose cells, set the snapshot's `quote: \"'\"`."
    if syntax.quote in text:
        # A CSV file is far more often damaged than written without quoting.
        if syntax.delimiter != ord(","):
            alternatives.append({"quote": "none"})
        message += " If quotes are ordinary characters here, set the snapshot's `quote: none`."
    error = QuotingError(message, path, line)
    error.alternatives = alternatives
    return error


def has_inner_quote(data: bytes, syntax: Syntax) -> bool:
    """A quick test for a quote that may close a cell before its end, as in `"a"b` or `""a`."""
    if data.startswith(bytes([syntax.quote] * 2)):
        return True
    for piece in overlapping_pieces(data, 3):
        quotes = piece == syntax.quote
        ordinary = piece != syntax.delimiter
        ordinary &= piece > CR
        doubled = quotes[1:-2] & quotes[2:-1]
        if doubled.any() and (doubled & ordinary[3:] & ~ordinary[:-3]).any():
            return True
        np.greater(ordinary, quotes, out=ordinary)
        inner = quotes[1:-1]
        inner &= ordinary[2:]
        inner &= ordinary[:-2]
        if inner.any():
            return True
    return False


def check_quotes_close(records: Records, data: bytes, width: int, path: str) -> None:
    """Raise unless every quoted cell ends at its closing quote."""
    quotes, array = records.quotes, records.array
    opening = np.flatnonzero(quotes.within[1:-1])
    self_closing, ends = _self_closing_runs(records)
    starts = np.append(quotes.starts[opening], self_closing)
    after = closed = np.append(quotes.ends[opening + 1], ends)
    while (spaces := (array[after] == ord(" ")) & (records.syntax.delimiter != ord(" "))).any():
        after = after + spaces
    faulty = np.flatnonzero(~records.syntax.table(b"")[array[after]])
    if not len(faulty) and not quotes.within[-1]:
        return
    positions = quotes.starts[-1:]
    if len(faulty):
        first = faulty[starts[faulty].argmin()]
        positions = np.array([starts[first], closed[first] - 1])
    lines = records.lines(positions)
    if len(faulty) and lines[0] == lines[1]:
        message = "A cell goes on after its closing quote. Double each quote inside a cell."
    else:
        message = "A quote opens on this line and is not closed. Is the file cut short?"
    start = records.line_ends[lines[0] - 1] + 1 if lines[0] else 0
    text = data[start : records.line_ends[lines[-1]]]
    error = quoting_error(message, text, records.syntax, path, int(lines[0]) + 1)
    spans = sorted(zip(starts[faulty], closed[faulty] - 1, strict=True))
    error.faults = _misquoted(records, data, width, spans or [(positions[0], len(data))])
    raise error


def _misquoted(
    records: Records, data: bytes, width: int, cells: list[tuple[int, int]]
) -> Iterator[Fault]:
    """Yield the records with misquoted cells, up to the first whose quote is left open."""
    for opening, closing in cells:
        line, last_line = records.lines(np.array([opening, closing]))
        record = records.stops.searchsorted(opening)
        if line == last_line and record < len(records.stops):
            start, stop = int(records.starts[record]), int(records.stops[record])
            yield start, stop, "A cell goes on after its closing quote."
            continue
        start = int(records.line_ends[line - 1]) + 1 if line else 0
        text = data[start : records.line_ends[line]].rstrip(b"\r")
        # Otherwise the next lines may be the rest of this cell, and must not pass for rows.
        if text.count(records.syntax.delimiter) >= width - 1 or line == len(records.line_ends) - 1:
            yield start, start + len(text), "A quote is not closed."
        return


def _self_closing_runs(records: Records) -> tuple[Offsets, Offsets]:
    """Return where each even run of quotes that begins a cell starts and ends."""
    array, syntax = records.array, records.syntax
    starts, ends = quote_runs(np.flatnonzero(array == syntax.quote), odd=False)
    # Index -1 is the text's last line break, which stands in for one before its start.
    begins_cell = syntax.table(b"")[array[starts - 1]] & records.quotes.outside(starts)
    return starts[begins_cell], ends[begins_cell]


def check_no_merged_rows(records: Records, width: int, path: str) -> None:
    """Raise if a stray quote seems to have merged several complete rows into one."""
    ends = records.line_ends
    if len(records.starts) == len(ends) or width == 1:
        return
    delimiters = np.flatnonzero(records.array == records.syntax.delimiter)
    cells = np.diff(delimiters.searchsorted(ends), prepend=0) + 1
    is_row, is_blank = cells == width, np.diff(ends, prepend=-1) <= len(b"\r\n")
    first_lines = records.lines(records.starts)
    rows = np.add.reduceat(is_row, first_lines, dtype=np.int64)
    needs_quotes = np.logical_or.reduceat(~is_row & ~is_blank, first_lines)
    # One short row among many whole ones does not make them text.
    spans = np.diff(first_lines, append=len(ends))
    merged = (rows > 1) & (~needs_quotes | (rows > 0.9 * spans))
    # Prose has the right number of commas by chance, but then other rows show that quotes count:
    # they enclose a delimiter, a line break or a doubled quote.
    is_quote = records.array == records.syntax.quote
    doubled = np.flatnonzero(is_quote[:-1] & is_quote[1:])
    enclosing = ~merged & ((needs_quotes & (spans > 1)) | (cells[first_lines] > width))
    evidence = np.count_nonzero(enclosing) + np.count_nonzero(~records.quotes.outside(doubled))
    if (rows[merged] - 1).sum() > evidence:
        first = np.flatnonzero(merged)[0]
        raise QuotingError(
            f"A quote here joins {spans[first]:,} lines into one row, though each looks like a row "
            "of its own. Set the snapshot's `quote: none` if quotes are ordinary characters, or "
            "`quote: '\"'` if this is one row.",
            path,
            int(first_lines[first]) + 1,
        )
