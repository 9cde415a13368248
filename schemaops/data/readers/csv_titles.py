"""Detect title rows above a delimited file's header, without a schema."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from schemaops.schema.values import MISSING_MARKERS

MAX_TITLE_ROWS = 50
# A number, or a date in digits.
NUMERAL = re.compile(r"[+-]?[\d.,]*\d\.?([eE][+-]?\d+)?|\d+[-/.]\d+[-/.]\d+.*")
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+")
_TIME_NAME = re.compile(r"(?i)\b(date|time|timestamp|period|day|week|month|quarter|year)\b")
# A column counts as numeric only with at least this many numbers below the header.
_MIN_DATA_ROWS = 2


class Row(NamedTuple):
    """A row that is not blank."""

    line: int
    last_line: int
    cells: list[str]
    filled: int
    # The number of cells up to the last non-empty one.
    span: int
    # Its text has a space after a delimiter, as prose has after a comma.
    spaced: bool


def count_titles(rows: list[Row], has_header: bool) -> int:
    """Return the number of title rows above the header, or above the data if it has none."""
    usual = Counter(row.span for row in rows[len(rows) // 2 :]).most_common(1)[0][0]
    narrow = 0
    for row, following in pairwise(rows[: MAX_TITLE_ROWS + 1]):
        if not _is_narrow_title(row, following, usual, has_header):
            break
        narrow += 1
    if not has_header:
        return narrow
    return _below_wide_titles(rows, narrow) or (0 if _looks_like_data(rows[narrow]) else narrow)


def _is_narrow_title(row: Row, following: Row, usual: int, has_header: bool) -> bool:
    if not has_header:
        return len(row.cells) == 1 < usual
    set_apart = _has_gap(row, following) and row.span < usual
    return set_apart or 2 * row.span <= usual or row.cells[0].startswith(("# ", "sep="))


def _has_gap(row: Row, following: Row) -> bool:
    return following.line > row.last_line + 1


def _looks_like_data(row: Row) -> bool:
    """Whether a row starts with a number or has only numbers, and so is not a header."""
    filled = [cell for cell in row.cells if cell]
    return bool(NUMERAL.fullmatch(row.cells[0])) or all(map(NUMERAL.fullmatch, filled))


def _below_wide_titles(rows: list[Row], start: int) -> int:
    """Return the index of a header below full-width title rows, or 0 if there is none.

    A header has words above a numeric column. So does a row of units or of missing values, so each
    row above it must also look like a title.
    """
    for number in range(start + 1, min(len(rows) - _MIN_DATA_ROWS, MAX_TITLE_ROWS + 1)):
        row = rows[number]
        if _looks_like_names(row) and _heads_numbers(row, rows[number + 1 :]):
            titles = pairwise(rows[start : number + 1])
            are_titles = all(_is_wide_title(*pair, header=row) for pair in titles)
            return number if are_titles or _is_captioned_series(rows[:number], row) else 0
        if _looks_like_data(row):
            break
    return 0


def _is_captioned_series(above: list[Row], header: Row) -> bool:
    """Whether a row is the first to start with a name such as `Date`, below a `Table 1: Fees`."""
    is_time = [bool(_TIME_NAME.search(row.cells[0])) for row in (*above, header)]
    return is_time[-1] and not any(is_time[:-1]) and any(": " in cell for cell in above[0].cells)


def _looks_like_names(row: Row) -> bool:
    # pandas leaves its index unnamed.
    names = row.cells[not row.cells[0] : row.span]
    are_words = not any(NUMERAL.fullmatch(n) or n.lower() in ("", *MISSING_MARKERS) for n in names)
    return are_words and len(set(names)) == len(names)


def _heads_numbers(row: Row, below: list[Row]) -> bool:
    for column in range(row.span):
        cells = [other.cells[column] for other in below if other.span > column]
        cells = [cell for cell in cells if cell.lower() not in ("", *MISSING_MARKERS)]
        if len(cells) >= _MIN_DATA_ROWS and all(map(NUMERAL.fullmatch, cells)):
            return True
    return False


def _is_wide_title(row: Row, following: Row, header: Row) -> bool:
    filled = [cell for cell in row.cells if cell]
    unnamed_index = not row.cells[0] and row.filled == header.span - 1
    return (
        (row.filled < header.filled and not unnamed_index)
        or len(set(filled)) < len(filled)
        or _has_gap(row, following)
        or (row.spaced and not header.spaced)
        or any(_DATE.match(cell) for cell in filled)
        or row.cells[0].endswith(":")
    )
