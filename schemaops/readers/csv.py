"""Delimited text."""

import csv
import io
from collections.abc import Collection, Iterator
from functools import cached_property

import pyarrow as pa
import pyarrow.csv

from schemaops.errors import SchemaopsError
from schemaops.findings import Location
from schemaops.readers.block import Block
from schemaops.readers.reader import Part, Reader


class CsvReader(Reader):
    @cached_property
    def _text(self) -> str:
        with open(self.file.local, encoding=self.spec.encoding, newline="") as file:
            return file.read().removeprefix("\ufeff")

    @cached_property
    def _delimiter(self) -> str:
        return max(",;\t|", key=self._text.partition("\n")[0].count)

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(io.StringIO(self._text, newline=""), delimiter=self._delimiter)
        line = 1
        for record in reader:
            if record:
                yield line, record
            line = reader.line_num + 1

    def parts(self) -> Iterator[Part]:
        yield self._read

    def _read(self, columns: Collection[str] | None) -> Iterator[Block]:
        _, names = next(self._records(), (0, []))
        if not names:
            raise SchemaopsError("The file is empty.", self.file.path)
        table = pyarrow.csv.read_csv(
            io.BytesIO(self._text.encode()),
            parse_options=pyarrow.csv.ParseOptions(
                delimiter=self._delimiter, newlines_in_values=True
            ),
            convert_options=pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string())
            ),
        )
        raw = {name: table[name].combine_chunks() for name in names}
        raw = {name: pa.compute.utf8_trim_whitespace(cells) for name, cells in raw.items()}
        yield Block(raw, len(table), names, self.file.path, self.declared)

    def locate(self, part: int, rows: list[int]) -> list[Location]:
        lines = [line for line, _ in self._records()]
        return [Location(self.file.path, lines[row + 1]) for row in rows]
