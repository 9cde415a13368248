"""Decompress and decode a text file, and split it into UTF-8 chunks of whole records."""

import codecs
import io
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from functools import partial

import numpy as np
import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import quote
from schemaops.data.readers.kernels import Offsets
from schemaops.data.readers.line_breaks import after_last_line, count_lines, line_ends
from schemaops.data.readers.reader import DataFile

CHUNK_BYTES = 6 * 2**20
# How much of a file is sampled to detect its dialect and formats.
HEAD_BYTES = 2**20
MAX_ROW_BYTES = 64 * 2**20
_TAIL_BYTES, _RETRY_BYTES = 4096, 256
_MIN_CHUNKS_TO_TAPER = 8
# How much larger than its file compressed text is taken to be.
_EXPANSION = 16
_COMPRESSIONS = {"gzip": rb"\x1f\x8b", "zstd": rb"\x28\xb5\x2f\xfd", "bz2": rb"BZh[1-9]1AY&SY"}
# Given some text, and whether it starts where a record does, return where its last whole record
# ends: 0 if there is none, or if that is unknown.
Cut = Callable[[bytes, bool], int]
_Read = Callable[[int], bytes]


def compression_of(file: pa.NativeFile) -> str | None:
    start = file.read(10)
    file.seek(0)
    return next((name for name, magic in _COMPRESSIONS.items() if re.match(magic, start)), None)


def too_long(path: str, line: int) -> SchemaopsError:
    message = f"This row is over {MAX_ROW_BYTES >> 20} MB. Is a quote left open?"
    return SchemaopsError(message, path, line)


def _cut_in_tail(cut: Cut, tail: bytes, size: int) -> int:
    """Find the last record boundary from a chunk's last lines, to avoid scanning all of it."""
    end = cut(tail, False)
    return end and size - len(tail) + end


class TextFile:
    def __init__(self, file: DataFile, encoding: str) -> None:
        self._file, self._encoding = file, encoding
        try:
            "".encode(encoding)
            self._is_utf8 = codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
        except (LookupError, ValueError):
            message = f"{quote(encoding)} is not a known `encoding`. Try `cp1252` or `utf-16`."
            raise SchemaopsError(message, file.path) from None
        # The offset and size of each chunk, in a file that can be read from any point.
        self._spans: list[tuple[int, int]] = []
        self._lines: dict[int, int] = {}
        self._lines_before = {0: 0}

    @property
    def size(self) -> int:
        with self._file.open() as file:
            return int(file.size()) * (_EXPANSION if compression_of(file) else 1)

    def head(self, size: int) -> bytes:
        """Return the complete lines in the first `size` bytes, and at least one line."""
        with closing(self._streamed(lambda text, _: after_last_line(text), b"", size)) as chunks:
            data = next(chunks)
        return self._validated(data, lambda: 0)

    def chunks(
        self, cut: Cut, head: bytes = b"", row_bytes: int = 0
    ) -> Iterator[Callable[[], bytes]]:
        """Yield a function that reads each chunk after `head`. There is at least one chunk."""
        # Each column of each chunk has a cost of its own, so wide rows need larger chunks.
        size = CHUNK_BYTES * min(8, 1 + row_bytes // 2000)
        self._lines_before[0] = count_lines(head)
        with self._file.open() as file:
            if self._is_utf8 and not self._file.piped and not compression_of(file):
                start = len(head) + len(codecs.BOM_UTF8) * (file.read(3) == codecs.BOM_UTF8)
                yield from (
                    partial(self._read, n) for n in self._plan_chunks(file, cut, start, size)
                )
                return
        for number, data in enumerate(self._streamed(cut, head, size)):
            self.note_lines(number, data)
            yield partial(self._validated, data, partial(self.lines_before, number))

    def lines_of(self, number: int, lines: Offsets) -> bytes | None:
        """Reread some lines (from 0) of a chunk. Return None if impossible or not faster."""
        if number >= len(self._spans) or 2 * len(lines) > self._lines.get(number, np.inf):
            return None
        data = self._bytes(number)
        ends = line_ends(data)
        self.note_lines(number, data, len(ends))
        edges = np.concatenate([[0], ends + 1, [len(data)]])
        spans = zip(edges[lines].tolist(), edges[1:][lines].tolist(), strict=True)
        return b"".join(data[start:stop] for start, stop in spans)

    def note_lines(self, number: int, data: bytes, count: int | None = None) -> None:
        """Remember how many lines a chunk has, so that it need not be read again to count them."""
        if number not in self._lines:
            self._lines[number] = count_lines(data) if count is None else count

    def lines_before(self, number: int) -> int:
        """Count the lines before a chunk. This is lazy, so that chunks can be read in parallel."""
        known = next(n for n in range(number, -1, -1) if n in self._lines_before)
        for n in range(known, number):
            if n not in self._lines:
                self.note_lines(n, self._bytes(n))
            self._lines_before[n + 1] = self._lines_before[n] + self._lines[n]
        return self._lines_before[number]

    def _plan_chunks(self, file: pa.NativeFile, cut: Cut, start: int, size: int) -> Iterator[int]:
        """Find each chunk's byte range and yield its number. Threads do the reading later."""
        number = 0
        while not number or start < file.size():
            if number == len(self._spans):
                self._spans.append((start, self._next_size(file, cut, start, size)))
            start = sum(self._spans[number])
            yield number
            number += 1

    def _next_size(self, file: pa.NativeFile, cut: Cut, start: int, size: int) -> int:
        left = file.size() - start
        if file.size() > _MIN_CHUNKS_TO_TAPER * size and left > size // 2:
            # Chunks shrink towards the end of a large file, so that threads finish together.
            size = min(size, max(size // 4, left // 3))
        while size < left:
            tail = file.read_at(min(size, _TAIL_BYTES), start + max(0, size - _TAIL_BYTES))
            if end := _cut_in_tail(cut, tail, size) or cut(file.read_at(size, start), True):
                return end
            self._check_row_size(size, len(self._spans))
            size *= 2
        return int(left)

    def _bytes(self, number: int) -> bytes:
        start, size = self._spans[number]
        with self._file.open() as file:
            data: bytes = file.read_at(size, start)
        if len(data) < size:
            raise SchemaopsError("The file changed while it was being read.", self._file.path)
        return data

    def _read(self, number: int) -> bytes:
        return self._validated(self._bytes(number), partial(self.lines_before, number))

    def _streamed(self, cut: Cut, head: bytes, size: int) -> Generator[bytes, None, None]:
        with self._file.open() as file:
            read = partial(self._read_or_explain, self._decoder(file))
            data, given = b"", 0
            while len(data) < len(head) + len(codecs.BOM_UTF8) and (more := read(len(head) + 4)):
                data += more
            data = data.removeprefix(codecs.BOM_UTF8)[len(head) :]
            while more := read(max(size, len(data))):
                data += more
                if len(data) < size:
                    continue
                tail = data[-_TAIL_BYTES:]
                if end := _cut_in_tail(cut, tail, len(data)) or cut(data, True):
                    yield data[:end]
                    data, given = data[end:], given + 1
                else:
                    self._check_row_size(len(data), given)
            if data or not given:
                yield data

    def _check_row_size(self, size: int, number: int) -> None:
        if size >= MAX_ROW_BYTES:
            raise too_long(self._file.path, self.lines_before(number) + 1)

    def _validated(self, data: bytes, lines_before: Callable[[], int]) -> bytes:
        if not data.isascii():
            try:
                data.decode()
            except UnicodeDecodeError as error:
                line = lines_before() + count_lines(data[: error.start]) + 1
                raise self._undecodable(line) from None
        return data

    def _decoder(self, file: pa.NativeFile, errors: str = "surrogateescape") -> _Read:
        """Return a function that reads the file as decompressed UTF-8.

        Bytes that cannot be decoded stay invalid, so that `_validated` finds their line.
        """
        compression = compression_of(file)
        stream = pa.CompressedInputStream(file, compression) if compression else file
        if self._is_utf8:
            return lambda size: stream.read(size)
        text = io.TextIOWrapper(stream, self._encoding, errors, newline="")
        return lambda size: text.read(size).encode(errors="surrogatepass")

    def _read_or_explain(self, read: _Read, size: int) -> bytes:
        try:
            return read(size)
        except UnicodeError:
            raise self._undecodable(self._last_readable_line()) from None
        except OSError as error:
            if error.errno:
                raise
            message = "The file is damaged or cut short at about this line."
            raise SchemaopsError(message, self._file.path, self._last_readable_line()) from None

    def _last_readable_line(self) -> int | None:
        """Find the line at which reading fails, by rereading the file in small steps."""
        if self._file.piped:
            return None
        line = 1
        with self._file.open() as file, suppress(OSError, UnicodeError):
            read = self._decoder(file, "replace")
            while data := read(_RETRY_BYTES):
                good, replacement, _ = data.partition(b"\0" if self._is_utf8 else "\ufffd".encode())
                line += good.count(b"\n")
                if replacement:
                    break
        return line

    def _undecodable(self, line: int | None) -> SchemaopsError:
        return SchemaopsError(
            f"This is not valid {quote(self._encoding)}. Set the snapshot's `encoding` "
            "(`--encoding` for `init`), such as `cp1252` or `utf-16`.",
            self._file.path,
            line,
        )
