"""Read CSV, TSV and other delimited text with Arrow's parser."""

from collections.abc import Collection, Iterator, Mapping
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers.block import Block, Original
from schemaops.data.readers.cells import UNDECLARED
from schemaops.data.readers.chunks import HEAD_BYTES
from schemaops.data.readers.csv_dialect import Dialect, find_dialect
from schemaops.data.readers.csv_quoting import QuotingError, has_inner_quote
from schemaops.data.readers.csv_records import Records, last_record_end, may_have_blank_rows
from schemaops.data.readers.csv_rows import FOOTER, FOOTER_BYTES, RowParser
from schemaops.data.readers.kernels import Bytes, Offsets, null_where, text_bytes, trimmed, whole
from schemaops.data.readers.line_breaks import (
    CR,
    Fault,
    after_last_line,
    blanked,
    count_lines,
    first_lines,
    line_ends,
    overlapping_pieces,
    refuse_conflict,
)
from schemaops.data.readers.locale_formats import (
    find_mark,
    starts_as_iso,
    unformatted,
    with_formats,
)
from schemaops.data.readers.numbers import DecimalMark
from schemaops.data.readers.reader import Part
from schemaops.data.readers.text_reader import Parsed, TextReader, slices
from schemaops.data.readers.times import TIMESTAMP
from schemaops.schema.column import Column
from schemaops.schema.values import FALSE_WORDS, TRUE_WORDS

# For these types, Arrow's parser agrees with ours on every cell that it accepts, except for hex.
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
_SHORT_CELL = 10


class CsvReader(TextReader):
    dialect: Dialect
    _is_empty: bool | None = None
    _mark: DecimalMark
    _columns: Mapping[str, Column]

    def parts(self) -> Iterator[Part]:
        if self._is_empty is None:
            self._is_empty = not self._detect_dialect()
        if self._is_empty:
            return iter([lambda _: iter([Block({}, 0, [], self.file.path, self.declared)])])
        return super().parts()

    def can_select(self, part: int) -> bool:
        return part in self._row_lines and self._row_lines[part] is None

    def select(self, part: int, rows: Offsets) -> Part | None:
        data = self.text.lines_of(part, rows)
        return (lambda columns: iter([self.parse(data, columns).block])) if data else None

    def _detect_dialect(self) -> bool:
        """Detect the dialect, before any thread reads the file. Return whether it has any text."""
        path, declared, start = self.file.path, self.declared, self.text.head(HEAD_BYTES)
        dialect = find_dialect(start, path, self.spec, declared)
        if dialect is None:
            if len(start) >= HEAD_BYTES // 2:
                raise SchemaopsError("The file starts with nothing but blank rows.", path, 1)
            return False
        self.dialect, self.head_irregularities = dialect, dialect.skipped
        self.head = first_lines(start, dialect.head_lines)
        self._names = [name for name in dialect.names if name is not None]
        width, numbered = len(dialect.names), enumerate(dialect.names, 1)
        self.row_bytes = min(len(start) // max(count_lines(start), 1), _SHORT_CELL * width)
        required = [
            i
            for i, name in numbered
            if name and name in declared and not declared[name].allows_null
        ]
        min_cells = max([width // 2 + 1, *required])
        may_be_unquoted = not self.spec.quote and not dialect.quotes_names
        self._rows = RowParser(path, dialect.syntax, width, min_cells, may_be_unquoted)
        # Columns in which Arrow's parser has met a cell that it cannot type.
        self._untypable: set[str] = set()
        self._detect_formats(start[len(self.head) :])
        return True

    def _detect_formats(self, body: bytes) -> None:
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
        text = (blanked(body, self.faults(body)) if self.skips_malformed else body) + b"\n"
        try:
            rows = self._rows.normalise(text[: self.cut(text, True)]).text
        except SchemaopsError:
            # The error is reported, with its line, when the rows are read.
            rows = np.zeros(0, np.uint8)
        return self._arrow(rows, dict.fromkeys(self._names, pa.string()))[0]

    def cut(self, data: bytes, whole: bool) -> int:
        return last_record_end(data, self.dialect.syntax, whole)

    def faults(self, data: bytes) -> Iterator[Fault]:
        terminated = data.endswith((b"\n", b"\r"))
        data += b"" if terminated else b"\n"
        # A quote that is left open hides the faults after it, so look until there are none.
        while True:
            try:
                self._rows.normalise(data, terminated)
                return
            except QuotingError as error:
                if not (found := set(error.faults)):
                    return
            yield from found
            data = blanked(data, found)

    def parse(self, data: bytes, columns: Collection[str] | None) -> Parsed:
        terminated = not data or data.endswith((b"\n", b"\r"))
        if not terminated:
            data += b"\r\n" if self.head.endswith(b"\r\n") else b"\n"
        if self._rows.width == 1:
            refuse_conflict(data, self.file.path)
        wanted = [name for name in self._names if columns is None or name in columns]
        parsed = self._parse_regular(data, wanted)
        if parsed is None:
            text, lines, irregularities = self._rows.normalise(data, terminated)
            raw, _ = self._typed(text, wanted, _may_have_hex(data))
            parsed = Parsed(self._block(raw, len(lines)), lines, irregularities)
        if self.verbatim:
            records = self._rows.records(data)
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
        """Parse a chunk on the fast path. Return None if it has blank, ragged or padded rows."""
        array, syntax = np.frombuffer(data, np.uint8), self.dialect.syntax
        if not data or syntax.padded or FOOTER.search(data[-FOOTER_BYTES:]):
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
        records = self._rows.records(data)
        if rows != len(records.starts):
            return None
        return Parsed(self._block(raw, rows), records.lines(records.starts) + 1, {})

    def _has_a_row_a_line(self, data: bytes, raw: dict[str, pa.Array], rows: int) -> bool:
        syntax = self.dialect.syntax
        if syntax.escape or (syntax.quote in data and has_inner_quote(data, syntax)):
            return False
        # A row can go on past its line only within quotes, and then a text cell holds the break.
        has_every_cell = len(raw) == self._rows.width
        if syntax.quote not in data or (
            has_every_cell and not any(map(_may_hold_breaks, raw.values()))
        ):
            return True
        # With as many rows as lines, only the last could leave a quote open.
        last = data[after_last_line(data, end=len(data) - 2) :].rstrip(b"\r\n") + b"\n"
        return rows == count_lines(data) and bool(self.cut(last, True))

    def _typed(
        self, text: Bytes, wanted: list[str], has_hex: bool
    ) -> tuple[dict[str, pa.Array], int]:
        """Parse with Arrow's type conversion, falling back to text for columns that it rejects."""
        while True:
            types = {name: self._parsed_type(name, has_hex) for name in wanted}
            try:
                return self._arrow(text, types)
            except pa.ArrowInvalid as error:
                number = str(error).removeprefix("In CSV column #").partition(":")[0]
                name = self.dialect.names[int(number)] if number.isdecimal() else None
                if name is None or types[name] == pa.string():
                    raise
                # With many such columns, finding each would cost more than it saves.
                self._untypable.update(self._names if len(self._untypable) > 2 else [name])

    def _parsed_type(self, name: str, has_hex: bool) -> pa.DataType:
        column = self._columns.get(name)
        if not column or self.verbatim or name in self._untypable:
            return pa.string()
        if column.type == "string":
            return _CATEGORY if column.enum and not column.keeps_empty else pa.string()
        unusual = column.type == "number" and self._mark in (
            DecimalMark.COMMA,
            DecimalMark.AMBIGUOUS,
        )
        if (
            unusual
            or column.missing_values
            or column.format
            or (has_hex and column.type == "integer")
        ):
            return pa.string()
        return _PARSED.get(column.type, pa.string())

    def _arrow(self, text: Bytes, types: dict[str, pa.DataType]) -> tuple[dict[str, pa.Array], int]:
        if not len(text):
            return {name: pa.array([], pa.string()) for name in types}, 0
        names = ["\0" if name is None else name for name in self.dialect.names]
        read, syntax = types or {names[0]: pa.string()}, self.dialect.syntax
        table = pyarrow.csv.read_csv(
            pa.py_buffer(syntax.for_parser(text.tobytes()) if syntax.escape else text),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(text) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=chr(syntax.delimiter),
                quote_char=syntax.quote_char or False,
                escape_char="\\" if syntax.escape else False,
                ignore_empty_lines=False,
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
        columns = dict(zip(types, map(whole, table.columns), strict=False))
        return self._unpadded(columns, text), len(table)

    def _unpadded(self, columns: dict[str, pa.Array], text: Bytes) -> dict[str, pa.Array]:
        """Drop the spaces around unquoted cells. Within quotes they are part of the value."""
        syntax = self.dialect.syntax
        has_quotes = cache(lambda: syntax.quote in text)
        quoted = cache(lambda: Records.of(text.tobytes(), syntax).quoted_cells(self._rows.width))
        for name, cells in columns.items():
            column = self.declared.get(name, UNDECLARED)
            bare = trimmed(cells) if cells.type in _TEXTUAL else cells
            written = cells.fill_null("") if column.keeps_empty else cells
            if column.keeps_empty:
                # Many writers spell null and "" alike, so a column with no nulls has "".
                bare = trimmed(written)
                bare = null_where(bare, pc.equal(bare, "")) if column.allows_null else bare
            if bare is not written and has_quotes():
                in_quotes = pa.array(quoted()[:, self.dialect.names.index(name)])
                bare = pc.if_else(in_quotes, written.cast(pa.string()), bare)
            columns[name] = bare
        return columns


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
