"""Delimited text."""

from collections.abc import Collection, Iterator, Mapping
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.csv

from schemaops.errors import SchemaopsError
from schemaops.readers.block import Block, Original
from schemaops.readers.chunks import HEAD_BYTES
from schemaops.readers.dialect import Dialect, find_dialect
from schemaops.readers.kernels import Bytes, text_bytes, trimmed, whole
from schemaops.readers.line_breaks import (
    CR,
    after_last_line,
    count_lines,
    first_lines,
    line_ends,
    overlapping_pieces,
    refuse_conflict,
)
from schemaops.readers.lines import LineReader, Parsed, slices
from schemaops.readers.numbers import Mark
from schemaops.readers.reader import Part
from schemaops.readers.records import last_record_end, may_have_blank_rows
from schemaops.readers.rows import Shape
from schemaops.readers.spelling import find_mark, starts_as_iso, unformatted, with_formats
from schemaops.readers.times import TIMESTAMP
from schemaops.schema.column import Column
from schemaops.schema.values import FALSE_WORDS, TRUE_WORDS

# Arrow's parser takes no cell as one of these that the grammar would read otherwise, hex aside.
_PARSED = {
    "integer": pa.int64(),
    "number": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": TIMESTAMP,
}
_CATEGORY = pa.dictionary(pa.int32(), pa.string())
_TEXTUAL = (pa.string(), _CATEGORY)
_TRUE, _FALSE = (
    [case(word) for word in words for case in (str.lower, str.upper, str.title)]
    for words in (TRUE_WORDS, FALSE_WORDS)
)
_LOWER_CASE_BIT = 32


class CsvReader(LineReader):
    dialect: Dialect
    _is_empty: bool | None = None
    _mark: Mark
    _columns: Mapping[str, Column]

    def parts(self) -> Iterator[Part]:
        if self._is_empty is None:
            self._is_empty = not self._learn_dialect()
        if self._is_empty:
            return iter([lambda _: iter([Block({}, 0, [], self.file.path, self.declared)])])
        return super().parts()

    def _learn_dialect(self) -> bool:
        """Settle how the file is written, before any thread reads it. Say if it has any text."""
        path, declared, start = self.file.path, self.declared, self.text.head(HEAD_BYTES)
        dialect = find_dialect(start, path, self.spec, declared)
        if dialect is None:
            if len(start) >= HEAD_BYTES // 2:
                raise SchemaopsError("The file starts with nothing but blank rows.", path, 1)
            return False
        self.dialect, self.title_lines = dialect, dialect.title_lines
        self.head = first_lines(start, dialect.head_lines)
        self._names = [name for name in dialect.names if name is not None]
        width, numbered = len(dialect.names), enumerate(dialect.names, 1)
        self.width = width
        required = [
            i
            for i, name in numbered
            if name and name in declared and not declared[name].allows_null
        ]
        self._shape = Shape(path, dialect.syntax, width, max([width // 2 + 1, *required]))
        # Columns in which Arrow's parser has met a cell that it cannot type.
        self._untypable: set[str] = set()
        self._learn_spelling(start[len(self.head) :])
        return True

    def _learn_spelling(self, body: bytes) -> None:
        dialect, declared = self.dialect, self.declared
        as_text = cache(lambda: self._as_text(body))
        self._mark = find_mark(body, chr(dialect.syntax.delimiter), self.spec, declared, as_text)
        dated = set(unformatted(declared))
        unusual = [
            name
            for index, name in enumerate(dialect.names)
            if name in dated
            and not starts_as_iso([row[index] for row in dialect.first_rows if row[index]])
        ]
        self._columns = with_formats(declared, {name: as_text()[name] for name in unusual})

    def _as_text(self, body: bytes) -> dict[str, pa.Array]:
        """Parse the whole rows at the start of the file, without typing them."""
        text = body + b"\n"
        try:
            rows = self._shape.regularised(text[: self.cut(text, True)]).text
        except SchemaopsError:
            # It is told, with its line, when the rows are read.
            rows = np.zeros(0, np.uint8)
        return self._arrow(rows, dict.fromkeys(self._names, pa.string()))[0]

    def cut(self, data: bytes, whole: bool) -> int:
        return last_record_end(data, self.dialect.syntax, whole)

    def parse(self, data: bytes, columns: Collection[str] | None) -> Parsed:
        terminated = not data or data.endswith((b"\n", b"\r"))
        if not terminated:
            data += b"\r\n" if self.head.endswith(b"\r\n") else b"\n"
        if self._shape.width == 1:
            refuse_conflict(data, self.file.path)
        wanted = [name for name in self._names if columns is None or name in columns]
        parsed = self._parse_regular(data, wanted)
        if parsed is None:
            text, lines, oddities = self._shape.regularised(data, terminated)
            raw, _ = self._typed(text, wanted, _may_have_hex(data))
            parsed = Parsed(self._block(raw, len(lines)), lines, oddities)
        if self.verbatim:
            records = self._shape.records(data)
            rows = slices(data, records.starts)
            if parsed.lines is not None:
                rows = rows.take(records.lines(records.starts).searchsorted(parsed.lines - 1))
            parsed.block.original = Original(self.head, rows)
        return parsed

    def _block(self, raw: dict[str, pa.Array], rows: int) -> Block:
        block = Block(raw, rows, self._names, self.file.path, self._columns)
        block.typed, block.mark = False, self._mark
        return block

    def _parse_regular(self, data: bytes, wanted: list[str]) -> Parsed | None:
        """Parse text in which each record is a whole row. Return None for any other."""
        array, syntax = np.frombuffer(data, np.uint8), self.dialect.syntax
        if not data or syntax.padded:
            return None
        try:
            raw, rows = self._typed(array, wanted, _may_have_hex(data))
        except pa.ArrowInvalid:
            return None
        # A blank row would have left a null in every typed column.
        full = any(not a.null_count and a.type not in _TEXTUAL for a in raw.values())
        if not full and may_have_blank_rows(array, line_ends(data), syntax):
            return None
        if self._has_a_row_a_line(data, raw, rows):
            return Parsed(self._block(raw, rows), None, {})
        records = self._shape.records(data)
        if rows != len(records.starts):
            return None
        return Parsed(self._block(raw, rows), records.lines(records.starts) + 1, {})

    def _has_a_row_a_line(self, data: bytes, raw: dict[str, pa.Array], rows: int) -> bool:
        # A row can go on past its line only within quotes, and then a text cell holds the break.
        has_every_cell = len(raw) == self.width
        if b'"' not in data or (has_every_cell and not any(map(_may_hold_breaks, raw.values()))):
            return True
        # With as many rows as lines, only the last could leave a quote open.
        last = data[after_last_line(data, end=len(data) - 2) :].rstrip(b"\r\n") + b"\n"
        return rows == count_lines(data) and bool(self.cut(last, True))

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
        unusual = column.type == "number" and self._mark in (Mark.COMMA, Mark.DOUBTFUL)
        if (
            unusual
            or column.missing_values
            or column.format
            or (hexed and column.type == "integer")
        ):
            return pa.string()
        return _PARSED.get(column.type, pa.string())

    def _arrow(self, text: Bytes, types: dict[str, pa.DataType]) -> tuple[dict[str, pa.Array], int]:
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
        return {n: trimmed(c) if kind in _TEXTUAL else c for (n, kind), c in columns}, len(table)


def _may_hold_breaks(cells: pa.Array) -> bool:
    text = cells.dictionary if cells.type == _CATEGORY else cells
    return bool(text.type == pa.string() and text_bytes(text).min(initial=255) <= CR)


def _may_have_hex(data: bytes) -> bool:
    if b"x" not in data and b"X" not in data:
        return False
    return any(
        ((piece[:-1] == ord("0")) & (piece[1:] | _LOWER_CASE_BIT == ord("x"))).any()
        for piece in overlapping_pieces(data)
    )
