"""Read JSON Lines: one object on each line."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers.block import Original
from schemaops.data.readers.chunks import HEAD_BYTES
from schemaops.data.readers.json_rows import JsonRows, with_date_formats
from schemaops.data.readers.kernels import Offsets
from schemaops.data.readers.line_breaks import Fault, after_last_line, line_ends
from schemaops.data.readers.reader import Part
from schemaops.data.readers.text_reader import Parsed, TextReader, slices
from schemaops.schema.column import Column

_FIRST = np.array([0])


class JsonLinesReader(TextReader):
    _columns: Mapping[str, Column] | None = None

    def parts(self) -> Iterator[Part]:
        if self._columns is None:
            self._columns = with_date_formats(self.declared, self._first_rows)
        return super().parts()

    def _first_rows(self) -> JsonRows:
        return self._split(self.text.head(HEAD_BYTES))[0]

    def cut(self, data: bytes, whole: bool) -> int:
        return after_last_line(data)

    def parse(self, data: bytes, columns: Collection[str] | None) -> Parsed:
        rows, text, blank_lines = self._split(data)
        block = rows.block(self._columns or self.declared, columns)
        if self.verbatim:
            block.original = Original(b"", text.take(rows.lines - 1))
        return Parsed(block, rows.lines, {"blank": blank_lines})

    def faults(self, data: bytes) -> Iterator[Fault]:
        rows = self._split(data)[0]
        for start, stop in zip(rows.starts.tolist(), rows.stops.tolist(), strict=True):
            line = data[start:stop].rstrip(b"\r")
            try:
                # Parsed alone, since an error counts all the lines before it.
                JsonRows(rows.path, line, _FIRST, np.array([len(line)]), _FIRST).record(0)
            except SchemaopsError as error:
                yield start, start + len(line), error.message

    def _split(self, data: bytes) -> tuple[JsonRows, pa.Array, Offsets]:
        """Return the rows, the text of every line, and the numbers of the blank ones."""
        if data and not data.endswith((b"\n", b"\r")):
            data += b"\n"
        stops = line_ends(data)
        starts = np.append(0, stops + 1)[:-1]
        text = slices(data, starts)
        blank = pc.ascii_is_space(text.view(pa.string())).to_numpy(zero_copy_only=False)
        lines = np.arange(1, len(starts) + 1)
        rows = JsonRows(self.file.path, data, starts[~blank], stops[~blank], lines[~blank])
        return rows, text, lines[blank]
