"""Delimited text."""

from collections.abc import Collection, Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from schemaops.errors import SchemaopsError
from schemaops.readers.block import Block, Lines, Oddity, Original
from schemaops.readers.chunks import line_ends, refuse_conflict
from schemaops.readers.dialect import Dialect, find_dialect
from schemaops.readers.kernels import Bytes, Offsets, trimmed, whole
from schemaops.readers.lines import LineReader, slices
from schemaops.readers.numbers import Mark
from schemaops.readers.reader import Part
from schemaops.readers.records import (
    Mask,
    Records,
    covered,
    last_record_end,
    may_have_blank_rows,
)
from schemaops.readers.spelling import find_mark, with_formats
from schemaops.readers.times import TIMESTAMP
from schemaops.schema.column import Column
from schemaops.schema.values import FALSE_WORDS, TRUE_WORDS
from schemaops.text import counted

# Arrow's parser takes no cell as one of these that the grammar would read otherwise, hex aside.
_PARSED = {
    "integer": pa.int64(),
    "number": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": TIMESTAMP,
}
_CATEGORY = pa.dictionary(pa.int32(), pa.string())
_TRUE, _FALSE = (
    [case(word) for word in words for case in (str.lower, str.upper, str.title)]
    for words in (TRUE_WORDS, FALSE_WORDS)
)
_SAMPLED_BYTES = 16 * 1024


class _Rows(NamedTuple):
    """Text in which every record is a row with the right number of cells."""

    text: Bytes
    # Where each row starts in the chunk, and on which line of the file.
    starts: Offsets
    lines: Offsets
    oddities: dict[Oddity, Lines]


class CsvReader(LineReader):
    dialect: Dialect
    _mark: Mark
    _columns: Mapping[str, Column]

    def parts(self) -> Iterator[Part]:
        if self._is_empty:
            return iter([lambda _: iter([Block({}, 0, [], self.file.path, self.declared)])])
        return super().parts()

    @cached_property
    def _is_empty(self) -> bool:
        """Settle how the file is written, before any thread reads it."""
        head = self.text.head()
        dialect = find_dialect(head, self.file.path, self.spec, self.declared)
        if dialect is None:
            return True
        self.dialect = dialect
        self._names = [name for name in dialect.names if name is not None]
        ends = line_ends(head)
        start = int(np.append(0, ends + 1)[min(dialect.head_lines, len(ends))])
        self._head = bytes(head if dialect.head_lines > len(ends) else head[:start])
        # Columns in which Arrow's parser has met a cell that it cannot type.
        self._untypable: set[str] = set()
        self._learn_spelling(head[len(self._head) :])
        return False

    def _learn_spelling(self, body: bytearray) -> None:
        def sample(size: int, names: list[str]) -> dict[str, pa.Array]:
            text = body[:size] + b"\n" * (size >= len(body))
            del text[self.cut(text) :]
            types = dict.fromkeys(names, pa.string())
            return self._arrow(np.frombuffer(text, np.uint8), types, lenient=True)[0]

        delimiter, declared = chr(self.dialect.syntax.delimiter), self.declared
        everything = cache(lambda: sample(len(body), self._names))
        self._mark = find_mark(b"\n" + body, delimiter, self.spec, declared, everything)
        dated = [
            name
            for name in self._names
            if name in declared
            and declared[name].type in ("date", "timestamp")
            and not declared[name].format
        ]
        glimpse = sample(_SAMPLED_BYTES, dated) if dated else {}
        unusual = [name for name in dated if not _starts_as_iso(glimpse[name])]
        self._columns = with_formats(declared, {name: everything()[name] for name in unusual})

    def cut(self, data: bytearray) -> int:
        start = len(self._head) if data.startswith(self._head) else 0
        end = last_record_end(data[start:] if start else data, self.dialect.syntax)
        return start + end if end else 0

    def parse(
        self, data: bytearray, first_line: int, columns: Collection[str] | None
    ) -> tuple[Block, Offsets]:
        is_first, terminated = first_line == 1, data.endswith((b"\n", b"\r"))
        if is_first:
            data, first_line = data[len(self._head) :], 1 + self.dialect.head_lines
        if data and not terminated:
            data = data + (b"\r\n" if self._head.endswith(b"\r\n") else b"\n")
        wanted = [name for name in self._names if columns is None or name in columns]
        raw, rows = self._parse_regular(data, first_line, wanted) or self._parse_irregular(
            data, first_line, wanted, terminated
        )
        block = Block(raw, len(rows.lines), self._names, self.file.path, self._columns)
        block.typed, block.mark, block.oddities = False, self._mark, rows.oddities
        if is_first and self.dialect.title_lines:
            block.oddities["title"] = self.noted(self.dialect.title_lines)
        if self.verbatim:
            every = Records.of(np.frombuffer(data, np.uint8), line_ends(data), self.dialect.syntax)
            kept = slices(data, every.starts).take(every.starts.searchsorted(rows.starts))
            block.original = Original(self._head, kept)
        return block, rows.lines

    def _parse_regular(
        self, data: bytearray, first_line: int, wanted: list[str]
    ) -> tuple[dict[str, pa.Array], _Rows] | None:
        """Parse text in which each line is a whole row. Return None for any other."""
        array, ends, syntax = np.frombuffer(data, np.uint8), line_ends(data), self.dialect.syntax
        if len(self.dialect.names) == 1:
            refuse_conflict(data, self.file.path, first_line)
        if not data or syntax.padded or may_have_blank_rows(array, ends, syntax):
            return None
        if last_record_end(data + b"\n" if data.endswith(b"\r") else data, syntax) < len(data):
            return None
        try:
            raw, count = self._typed(array, wanted, _may_have_hex(data))
        except pa.ArrowInvalid:
            return None
        rows = _Rows(array, np.append(0, ends[:-1] + 1), np.arange(len(ends)) + first_line, {})
        return (raw, rows) if count == len(ends) else self._checked(raw, data, first_line)

    def _checked(
        self, raw: dict[str, pa.Array], data: bytearray, first_line: int
    ) -> tuple[dict[str, pa.Array], _Rows]:
        records = self._records(data, first_line)
        return raw, _Rows(
            records.array, records.starts, records.lines(records.starts) + first_line, {}
        )

    def _records(self, data: bytearray, first_line: int) -> Records:
        records = Records.of(np.frombuffer(data, np.uint8), line_ends(data), self.dialect.syntax)
        if (position := records.unclosed_quote()) is not None:
            line = first_line + int(records.line_ends.searchsorted(position))
            message = "A quote opens on this line and is not closed. Is the file cut short?"
            raise SchemaopsError(message, self.file.path, line)
        return records

    def _parse_irregular(
        self, data: bytearray, first_line: int, wanted: list[str], terminated: bool
    ) -> tuple[dict[str, pa.Array], _Rows]:
        rows = self._regularised(data, first_line, terminated)
        return self._typed(rows.text, wanted, _may_have_hex(data))[0], rows

    def _regularised(self, data: bytearray, first_line: int, terminated: bool) -> _Rows:
        """Drop blank rows, trailing delimiters and padding, and fill out short rows."""
        records, width = self._records(data, first_line), len(self.dialect.names)
        array, starts, stops = records.array, records.starts, records.stops
        lines = records.lines(starts) + first_line
        if not data:
            return _Rows(array, starts, lines, {})
        blank, (delimiters, firsts) = records.blank(width), records.delimiters()
        cells = np.diff(firsts) + 1
        long, short = (cells > width) & ~blank, (cells < width) & ~blank
        surplus = covered(len(array), delimiters[firsts[:-1][long] + width - 1], stops[long])
        filled = surplus & ~self.dialect.syntax.table(b' \t"')[array]
        faulty = np.logical_or.reduceat(filled, starts) | (short & (cells < self._fewest_cells))
        faulty[-1] |= short[-1] and not terminated and short.sum() == 1
        if short.any() or faulty.any():
            refuse_conflict(data, self.file.path, first_line)
        if faulty.any():
            raise self._ragged(int(cells[faulty][0]), int(lines[faulty][0]))
        dropped = surplus | covered(len(array), *records.padding())
        dropped |= covered(len(array), starts[blank], np.append(starts[1:], len(array))[blank])
        gaps = np.repeat(stops[short], width - cells[short])
        text = np.insert(array, gaps, self.dialect.syntax.delimiter)
        odd: dict[Oddity, Mask] = {"blank": blank, "short": short}
        oddities = {kind: self.noted(lines[mask]) for kind, mask in odd.items() if mask.any()}
        return _Rows(
            text[~np.insert(dropped, gaps, False)], starts[~blank], lines[~blank], oddities
        )

    @cached_property
    def _fewest_cells(self) -> int:
        """Spreadsheets leave out a row's last cells when they are empty."""
        names, declared = self.dialect.names, self.declared
        required = [
            i for i, n in enumerate(names, 1) if n in declared and not declared[n].allows_null
        ]
        return max([len(names) // 2 + 1, *required])

    def _ragged(self, cells: int, line: int) -> SchemaopsError:
        width = len(self.dialect.names)
        cause = "Is a delimiter in a cell not quoted?" if cells > width else "Is it cut short?"
        message = f"This row has {counted(cells, 'cell')}, but there should be {width:,}. {cause}"
        return SchemaopsError(message, self.file.path, line)

    def _typed(
        self, text: Bytes, wanted: list[str], hexed: bool
    ) -> tuple[dict[str, pa.Array], int]:
        """Let Arrow type the columns that it can, which spares a copy of their text."""
        while True:
            types = {name: self._parsed_type(name, hexed) for name in wanted}
            try:
                return self._arrow(text, types)
            except pa.ArrowInvalid as error:
                number = str(error).removeprefix("In CSV column #").partition(":")[0]
                name = self.dialect.names[int(number)] if number.isdecimal() else None
                if name is None or types[name] == pa.string():
                    raise
                # With many such columns, finding each would cost more than it saves.
                self._untypable.update(self._names if len(self._untypable) > 2 else [name])

    def _parsed_type(self, name: str, hexed: bool) -> pa.DataType:
        column = self._columns.get(name)
        if not column or self.verbatim or name in self._untypable:
            return pa.string()
        if column.type == "string":
            return _CATEGORY if column.enum else pa.string()
        unusual = column.type in ("integer", "number") and self._mark in (Mark.COMMA, Mark.DOUBTFUL)
        if (
            unusual
            or column.missing_values
            or column.format
            or (hexed and column.type == "integer")
        ):
            return pa.string()
        return _PARSED.get(column.type, pa.string())

    def _arrow(
        self, text: Bytes, types: dict[str, pa.DataType], lenient: bool = False
    ) -> tuple[dict[str, pa.Array], int]:
        """With `lenient`, rows that do not parse are passed over: that is for samples only."""
        if lenient:
            try:
                text = self._regularised(bytearray(text), 1, True).text
            except SchemaopsError:
                text = text[:0]
        if not len(text):
            return {name: pa.array([], pa.string()) for name in types}, 0
        names = ["\0" if name is None else name for name in self.dialect.names]
        read = types or {names[0]: pa.string()}
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(text) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=chr(self.dialect.syntax.delimiter), ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=read,
                include_columns=list(read),
                null_values=[""],
                strings_can_be_null=True,
                true_values=_TRUE,
                false_values=_FALSE,
            ),
        )
        columns = zip(types.items(), map(whole, table.columns), strict=False)
        textual = (pa.string(), _CATEGORY)
        return {n: trimmed(c) if kind in textual else c for (n, kind), c in columns}, len(table)


def _starts_as_iso(text: pa.Array) -> bool:
    cells = text.drop_null()[:5].to_pylist()
    return bool(cells) and all(cell[4:5] == cell[7:8] == "-" for cell in cells)


def _may_have_hex(data: bytearray) -> bool:
    if b"x" not in data and b"X" not in data:
        return False
    array = np.frombuffer(data, np.uint8)
    return bool((array[np.flatnonzero(array | 32 == ord("x")) - 1] == ord("0")).any())
