"""Read one sheet of a workbook as the CSV that it would be saved as, with each value in full."""

import csv
import io
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, timedelta
from functools import cached_property, partial
from typing import Any

from schemaops.core.errors import SchemaopsError
from schemaops.core.extras import import_extra
from schemaops.data.readers.chunks import TextFile
from schemaops.data.readers.csv import CsvReader
from schemaops.data.readers.csv_titles import MAX_TITLE_ROWS
from schemaops.data.readers.line_breaks import count_lines, first_lines
from schemaops.data.readers.numbers import DecimalMark
from schemaops.data.readers.reader import Part, choose_table
from schemaops.data.readers.temporary import copy_of_stream
from schemaops.data.readers.text_reader import Parsed
from schemaops.findings import Location

_MAX_EXACT_INTEGER = 2**63


class ExcelReader(CsvReader):
    """Reads a sheet by converting it to CSV, so that titles and blank rows are handled alike."""

    @cached_property
    def text(self) -> TextFile:
        sheet, content = self._open_sheet(), io.BytesIO()
        self._sheet, self._first_column = sheet.name, sheet.start[1] if sheet.start else 0
        # The line of the text that each row starts on, since a cell may hold line breaks.
        self._first_lines = array("q", [1])
        # The columns that have a stored date, and those that have a stored fraction.
        self._stored: dict[type, set[int]] = defaultdict(set)
        writer = csv.writer(row := io.StringIO(newline=""))
        for cells in sheet.iter_rows(preserve_errors=True) if sheet.start else ():
            writer.writerow(map(self._cell_text, cells, range(len(cells))))
            content.write(line := row.getvalue().encode())
            self._first_lines.append(self._first_lines[-1] + count_lines(line))
            row.truncate(row.seek(0))
        content.seek(0)
        self.spec = replace(self.spec, delimiter=",", quote='"', escape=None)
        return TextFile(copy_of_stream(content, self.file.path), "utf-8")

    def _open_sheet(self) -> Any:
        calamine = import_extra("python_calamine", "excel", self.file.path)
        try:
            with self.file.open() as file:
                book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(file.read()))
            sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
            names = [sheet.name for sheet in sheets]
            load = partial(book.get_sheet_by_name, load_merged_cells=False)
            if self.spec.sheet is None and len(names) > 1:
                shown = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
                names = [name for name in shown if self._has_table(load(name))] or names
            return load(choose_table("sheet", self.spec.sheet, names, self.file))
        except calamine.PasswordError:
            message = "The workbook has a password. Save a copy without one."
        except calamine.CalamineError:
            message = "This is a damaged workbook, or an archive or document that is no workbook."
        raise SchemaopsError(message, self.file.path)

    def _has_table(self, sheet: Any) -> bool:
        """Whether a sheet has data and, given a schema, a row with half of its column names."""
        rows = sheet.to_python(nrows=MAX_TITLE_ROWS + 1)
        return any(2 * len(self.declared.keys() & row) >= len(self.declared) for row in rows)

    def _cell_text(self, cell: Any, column: int) -> str:
        if isinstance(cell, float):
            if cell.is_integer() and abs(cell) < _MAX_EXACT_INTEGER:
                return str(int(cell))
            self._stored[float].add(column)
            return str(cell).replace(".", self.spec.decimal_mark or ".")
        if isinstance(cell, date):
            self._stored[date].add(column)
        if isinstance(cell, timedelta):
            return self._cell_text(cell.total_seconds(), column)
        # An error, such as `#DIV/0!`, has its text in `value`.
        return str(cell).lower() if isinstance(cell, bool) else str(getattr(cell, "value", cell))

    def _detect_formats(self, body: bytes) -> None:
        """Detect date formats and the decimal mark, except where Excel stores typed values."""
        dated = {name for i, name in enumerate(self.dialect.names) if i in self._stored[date]}
        self.declared = {
            name: replace(column, format=None) if name in dated else column
            for name, column in self.declared.items()
        }
        super()._detect_formats(body)
        if self._stored[float]:
            self._mark = DecimalMark(self.spec.decimal_mark or "unknown")

    def parts(self) -> Iterator[Part]:
        def read(part: Part) -> Part:
            def blocks(columns: Any) -> Any:
                with self._errors_by_row():
                    yield from part(columns)

            return blocks

        with self._errors_by_row():
            return map(read, super().parts())

    def parse(self, data: bytes, columns: Collection[str] | None) -> Parsed:
        parsed = super().parse(data, columns)
        if original := parsed.block.original:
            # A sheet's rows are copied without its titles, which others would take for the header.
            row = bisect_right(self._first_lines, self.dialect.head_lines) - self.spec.header
            titles = first_lines(self.head, self._first_lines[row] - 1)
            parsed.block.original = original._replace(head=self.head[len(titles) :])
        return parsed

    @contextmanager
    def _errors_by_row(self) -> Iterator[None]:
        try:
            yield
        except SchemaopsError as error:
            error.line = error.line and self.location(error.line).row
            raise

    def location(self, line: int) -> Location:
        row = bisect_right(self._first_lines, line)
        return Location(self.file.path, row=row, sheet=self._sheet)

    def column_letters(self, name: str) -> str | None:
        self.parts()
        if name not in self.dialect.names:
            return None
        number, letters = self._first_column + self.dialect.names.index(name) + 1, ""
        while number:
            number, digit = divmod(number - 1, 26)
            letters = chr(ord("A") + digit) + letters
        return letters
