"""Detect a delimited file's delimiter and header: by the schema's names, or else by its shape."""

import csv
import io
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice, tee
from typing import NamedTuple

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import fold_name
from schemaops.data.readers.block import Irregularity
from schemaops.data.readers.csv_records import NO_QUOTE, Syntax
from schemaops.data.readers.csv_titles import MAX_TITLE_ROWS, NUMERAL, Row, count_titles
from schemaops.data.readers.line_breaks import first_lines, refuse_conflict
from schemaops.data.readers.reader import check_names
from schemaops.schema.column import Column
from schemaops.schema.snapshot import SnapshotSpec

_SAMPLED_ROWS = 2 * MAX_TITLE_ROWS
_SAMPLED_BYTES = 32 * 1024
# Sampling a wide table stops at this many cells, once it has this many rows.
_SAMPLED_CELLS, _MIN_SAMPLED_ROWS = 20_000, 10
# Stands for the delimiter of a file that has one column.
_NO_DELIMITER = "\x1f"
_FIRST_ROWS = 5
# A cell of the line that psql, sqlcmd and Markdown draw below the header.
_RULE = re.compile(r":?--[-+]*:?|")


class Dialect(NamedTuple):
    syntax: Syntax
    # One for each cell of a row; None for pandas' index, which is not read.
    names: list[str | None]
    # The lines before the first row, and those among them where something is skipped.
    head_lines: int
    skipped: dict[Irregularity, list[int]]
    # The cells of the first few rows of data.
    first_rows: list[list[str]]
    quotes_names: bool = False


class _Candidate(NamedTuple):
    delimiter: str
    rows: list[Row]
    # Which row is the header or, without one, the first of the data.
    start: int
    # How many of the schema's names that row has.
    matched: int = 0
    # Compared after `matched`.
    score: tuple[float, ...] = ()


def find_dialect(
    head: bytes, path: str, spec: SnapshotSpec, declared: Mapping[str, Column]
) -> Dialect | None:
    """Detect a delimited file's syntax and header. Return None if it has only blank lines."""
    if re.match(rb"(?:[^\0]\0){2}|(?:\0[^\0]){2}", head):
        message = "This looks like UTF-16. Set the snapshot's `encoding` to `utf-16`."
        raise SchemaopsError(message, path, 1)
    line_end = head.find(b"\n", _SAMPLED_BYTES)
    refuse_conflict(head[: max(line_end, _SAMPLED_BYTES)].partition(b'"')[0], path, 1)
    known = {fold_name(name) for name in declared}
    best = _best_candidate(head, spec, known)
    if not best.rows:
        if re.search(rb'[^\s,;|"]', head):
            raise SchemaopsError("The first row is too long. Is a quote left open?", path, 1)
        return None
    first, *later = best.rows[best.start :]
    syntax, titles = _syntax(head, best, spec), [row.line for row in best.rows[: best.start]]
    skipped: dict[Irregularity, list[int]] = {"title": titles}
    if not spec.header:
        names = _positional([first, *later], declared, path)
        rows = _whole_rows([first, *later], names)
        return Dialect(syntax, names, first.line - 1, skipped, rows)
    if declared and known.isdisjoint(map(fold_name, first.cells)):
        _refuse_data_as_header(first, declared, path)
    header = first_lines(head, first.last_line)[len(first_lines(head, first.line - 1)) :]
    quotes_names, head_lines = header.lstrip().startswith(bytes([syntax.quote])), first.last_line
    if later and "---" in "".join(later[0].cells) and all(map(_RULE.fullmatch, later[0].cells)):
        titles.append(head_lines := later.pop(0).line)
    if (quotes_names or best.delimiter == "\t") and _has_row_names(first, later):
        first = first._replace(cells=["", *first.cells], span=first.span + 1)
    names = _header_names(first, declared, path)
    if first.cells[0] in ("", "Unnamed: 0") and names[0] not in declared and len(names) > 1:
        # Skip an unnamed first column if it holds row numbers, or if the schema omits it.
        is_index = all(re.fullmatch(r"\d*", row.cells[0]) for row in later if row.span > 1)
        if is_index or declared:
            names[0], skipped["index" if is_index else "unnamed"] = None, [first.line]
    return Dialect(syntax, names, head_lines, skipped, _whole_rows(later, names), quotes_names)


def _has_row_names(header: Row, rows: list[Row]) -> bool:
    """Whether each row starts with a name that has no header cell, as R's `write.table` writes."""
    width = len(header.cells) + 1
    return (
        all(len(row.cells) == width and row.cells[0] for row in rows)
        and any(row.span == width for row in rows)
        and len({row.cells[0] for row in rows}) == len(rows)
    )


def _whole_rows(rows: list[Row], names: list[str | None]) -> list[list[str]]:
    return [row.cells for row in rows[:_FIRST_ROWS] if len(row.cells) == len(names)]


def _syntax(head: bytes, best: _Candidate, spec: SnapshotSpec) -> Syntax:
    delimiter, (first, *later) = best.delimiter, best.rows[best.start :]
    if len(first.cells) == 1 and not spec.delimiter:
        # In a file of one column, a comma is part of the cell if it can be part of a number.
        numeric = all(NUMERAL.fullmatch(delimiter.join(row.cells)) for row in later)
        delimiter = _NO_DELIMITER if numeric or delimiter != "," else delimiter
    syntax = _stated_syntax(delimiter, spec)
    padded = delimiter != " " and any(
        bytes([syntax.delimiter, *spaces, syntax.quote]) in head[:_SAMPLED_BYTES]
        for spaces in (b" ", b"  ")
    )
    return syntax._replace(padded=padded)


def _stated_syntax(delimiter: str, spec: SnapshotSpec) -> Syntax:
    quote = ord(spec.quote_char) if spec.quote_char else NO_QUOTE
    return Syntax(ord(delimiter), quote=quote, escape=bool(spec.escape))


def _best_candidate(head: bytes, spec: SnapshotSpec, known: set[str]) -> _Candidate:
    offered = spec.delimiter or [d for d in "\t;|," if d.encode() in head] or ","
    # R's `write.table` puts spaces between quoted names.
    if not spec.delimiter and re.match(rb'"[^"\n]*"( "[^"\n]*")+\r?\n', head):
        offered = " "

    def best_of(rows: int) -> _Candidate:
        candidates = (
            _candidate(_sample(head, _stated_syntax(d, spec), rows), d, spec, known)
            for d in offered
        )
        return max(candidates, key=lambda candidate: (candidate.matched, candidate.score))

    # A first row with all the schema's names decides at once, which saves time on many small files.
    if spec.header and len(known) > 1:
        best = best_of(1 + _FIRST_ROWS)
        if best.matched == len(known) and not best.start:
            return best
    return best_of(_SAMPLED_ROWS)


def _sample(head: bytes, syntax: Syntax, max_rows: int) -> list[Row]:
    delimiter, head = chr(syntax.delimiter), syntax.for_parser(head) if syntax.escape else head
    text = io.TextIOWrapper(io.BytesIO(head), "utf-8", newline="")
    lines, own_lines = tee(text)
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        quotechar=syntax.quote_char,
        quoting=csv.QUOTE_MINIMAL if syntax.quote_char else csv.QUOTE_NONE,
        escapechar="\\" if syntax.escape else None,
        skipinitialspace=delimiter != " ",
    )
    rows: list[Row] = []
    line, cells_seen = 1, 0
    # A cell beyond the csv module's size limit ends the sample.
    with suppress(csv.Error):
        for record in reader:
            cells = list(map(str.strip, record))
            written = "".join(islice(own_lines, reader.line_num + 1 - line))
            if filled := len(cells) - cells.count(""):
                span = next(i for i in range(len(cells), 0, -1) if cells[i - 1])
                spaced = written.count(f"{delimiter} ") >= span - 1 > 0
                rows.append(Row(line, reader.line_num, cells, filled, span, spaced))
            line, cells_seen = reader.line_num + 1, cells_seen + len(cells)
            enough_cells = cells_seen > _SAMPLED_CELLS and len(rows) > _MIN_SAMPLED_ROWS
            if len(rows) == max_rows or enough_cells:
                break
    return rows


def _candidate(rows: list[Row], delimiter: str, spec: SnapshotSpec, known: set[str]) -> _Candidate:
    if not rows:
        return _Candidate(delimiter, rows, 0)
    start, matched = count_titles(rows, spec.header), 0
    if spec.header and known:
        start, matched = _row_with_names(rows, known, start)
    first = rows[start]
    width = len(first.cells)
    if not spec.header:
        matched = len(known) in (width, first.span)
    agreeing = sum(len(row.cells) in (width, first.span, width + 1) for row in rows[start:])
    # Commas also occur within numbers, so they lose a tie in a file without a header.
    tie = width if spec.header else 0
    return _Candidate(delimiter, rows, start, matched, (width > 1, agreeing / len(rows), tie))


def _row_with_names(rows: list[Row], known: set[str], by_shape: int) -> tuple[int, int]:
    """Return the index of the row that has the most of the schema's names, and their count."""
    start, matched = by_shape, 0
    for number, row in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        found = len(known.intersection(map(fold_name, row.cells)))
        # Rows as full as this one may be data, which must not be skipped.
        below_titles = number == by_shape or all(
            above.filled < max(row.filled, 2) for above in rows[:number]
        )
        if found > matched and (not number or (below_titles and 2 * found >= row.filled)):
            start, matched = number, found
        if matched == len(known) or matched >= max(2, row.filled):
            break
    return start, matched


def _refuse_data_as_header(row: Row, declared: Mapping[str, Column], path: str) -> None:
    """Raise if the header looks like data, which would otherwise be printed as column names."""
    is_title = row.filled == 1 < len(declared)
    private = any(column.holds_sensitive for column in declared.values())
    if private or is_title or any(NUMERAL.fullmatch(cell) or "@" in cell for cell in row.cells):
        message = (
            "This row names none of the schema's columns. If the file has no header, set the "
            "snapshot's `header: false`; if its cells are separated oddly, set `delimiter`."
        )
        raise SchemaopsError(message, path, row.line)


def _header_names(header: Row, declared: Mapping[str, Column], path: str) -> list[str | None]:
    cells = header.cells[: header.span]
    # A name may be declared with the spaces that the file has around it.
    padded_names = {name.strip(): name for name in declared if name.strip() not in declared}
    names = [padded_names.get(cell, cell) or f"column_{i}" for i, cell in enumerate(cells, 1)]
    if len(set(names)) < len(names) and any(map(NUMERAL.fullmatch, names)) and not declared:
        raise no_header(path, header.line)
    check_names(names, path, header.line)
    return list(names)


def no_header(path: str, line: int) -> SchemaopsError:
    message = "The first row looks like data. Give the file a header, or pass `--no-header`."
    return SchemaopsError(message, path, line)


def _positional(rows: list[Row], declared: Mapping[str, Column], path: str) -> list[str | None]:
    width, span = len(rows[0].cells), max(row.span for row in rows)
    if not declared:
        names = [f"column_{number}" for number in range(1, min(width, span) + 1)]
        check_names(names, path, rows[0].line)
        return list(names)
    unlabelled = [name for name, column in declared.items() if column.role != "label"]
    for names in (list(declared), unlabelled):
        if len(names) == width or span <= len(names) < width:
            return list(names)
    message = f"This row has {width:,} cells, but the schema has {len(declared):,} columns."
    raise SchemaopsError(f"{message} Without a header they must agree.", path, rows[0].line)
