"""A text file as UTF-8, in chunks that end where a record does."""

import codecs
import re
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from schemaops.errors import SchemaopsError
from schemaops.readers.kernels import Offsets
from schemaops.readers.reader import DataFile
from schemaops.text import quote

CHUNK_BYTES = 2 * 2**20
LONGEST_ROW = 64 * 2**20
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
LF, CR = 10, 13
_CONFLICT = re.compile(rb"^(?:<{7}|>{7}) ", re.MULTILINE)


class Chunk(NamedTuple):
    first_line: int
    read: Callable[[], bytearray]


def compression_of(file: pa.NativeFile) -> str | None:
    start = file.read(4)
    file.seek(0)
    return next((name for magic, name in _COMPRESSIONS.items() if start.startswith(magic)), None)


def line_ends(data: bytes | bytearray) -> Offsets:
    """Return the position of each line break's last byte."""
    array = np.frombuffer(data, np.uint8)
    if b"\r" not in data:
        return np.flatnonzero(array == LF)
    ends = array == CR
    ends[:-1] &= array[1:] != LF
    return np.flatnonzero(ends | (array == LF))


def count_lines(data: bytes | bytearray) -> int:
    if b"\r" in data:
        return len(line_ends(data))
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == LF))


def after_last_line(data: bytearray, end: int | None = None) -> int:
    """A CR at the very end may be half of a CRLF, so it ends no line yet."""
    end = len(data) if end is None else end
    feed = data.rfind(b"\n", 0, end)
    return max(feed, data.rfind(b"\r", feed + 1, min(end, len(data) - 1))) + 1


def refuse_conflict(data: bytes | bytearray, path: str, first_line: int) -> None:
    if (b"<" in data or b">" in data) and (marker := _CONFLICT.search(data)):
        line = first_line + count_lines(data[: marker.start()])
        raise SchemaopsError("This is a merge-conflict marker. Resolve the conflict.", path, line)


class TextFile:
    def __init__(self, file: DataFile, encoding: str) -> None:
        self._file, self._encoding = file, encoding
        try:
            "".encode(encoding)
            self._is_utf8 = codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
        except (LookupError, ValueError):
            message = f"{quote(encoding)} is not a known `encoding`. Try `cp1252` or `utf-16`."
            raise SchemaopsError(message, file.path) from None
        # Known once a file that can be read from any point has been cut to its end.
        self._chunks: list[Chunk] | None = None

    def head(self) -> bytearray:
        """Return the first lines."""
        chunks = self._cut(after_last_line)
        try:
            return next(chunks).read()
        finally:
            chunks.close()

    def chunks(self, cut: Callable[[bytearray], int]) -> Iterator[Chunk]:
        """`cut` gives the length of the whole records in its argument. There is always a chunk."""
        return iter(self._chunks) if self._chunks else self._cut(cut)

    def _cut(self, cut: Callable[[bytearray], int]) -> Generator[Chunk, None, None]:
        with self._file.open() as file:
            compression = compression_of(file)
            stream = pa.CompressedInputStream(file, compression) if compression else file
            extend = partial(_extend, stream) if self._is_utf8 else self._transcoder(stream)
            rest, line, offset, found = bytearray(), 1, 0, []
            while True:
                data, more = extend(rest, max(CHUNK_BYTES, len(rest)))
                if not offset and data.startswith(codecs.BOM_UTF8):
                    offset = len(codecs.BOM_UTF8)
                    del data[:offset]
                end = cut(data) if more else len(data)
                if not end and len(data) > LONGEST_ROW:
                    message = f"This row is over {LONGEST_ROW >> 20} MB. Is a quote left open?"
                    raise SchemaopsError(message, self._file.path, line)
                rest = data[end:]
                del data[end:]
                if data or not (more or found):
                    found.append(Chunk(line, partial(self._reread, offset, end)))
                    lines = count_lines(data)
                    yield Chunk(line, partial(self._validated, data, line))
                    line, offset = line + lines, offset + end
                if not more:
                    break
        if self._is_utf8 and not compression:
            self._chunks = found

    def _reread(self, offset: int, size: int) -> bytearray:
        with self._file.open() as file:
            file.seek(offset)
            return _extend(file, bytearray(), size)[0]

    def _validated(self, data: bytearray, first_line: int) -> bytearray:
        if not data.isascii():
            try:
                data.decode()
            except UnicodeDecodeError as error:
                raise self._undecodable(first_line + count_lines(data[: error.start])) from None
        return data

    def _transcoder(
        self, stream: pa.NativeFile
    ) -> Callable[[bytearray, int], tuple[bytearray, bool]]:
        decoder, line = codecs.getincrementaldecoder(self._encoding)(), 1

        def extend(start: bytearray, size: int) -> tuple[bytearray, bool]:
            nonlocal line
            content, state = stream.read(size), decoder.getstate()
            try:
                data = decoder.decode(content, final=len(content) < size).encode()
            except UnicodeError as error:
                decoder.setstate(state)
                decoder.errors = "replace"
                good = content[: error.start] if isinstance(error, UnicodeDecodeError) else b""
                lines = count_lines(decoder.decode(good).encode(errors="replace"))
                raise self._undecodable(line + lines) from None
            line += count_lines(data)
            return start + data, len(content) == size

        return extend

    def _undecodable(self, line: int) -> SchemaopsError:
        return SchemaopsError(
            f"This line is not valid {quote(self._encoding)}. Set the snapshot's `encoding` "
            "(`--encoding` for `init`), such as `cp1252` or `utf-16`.",
            self._file.path,
            line,
        )


def _extend(stream: pa.NativeFile, start: bytearray, size: int) -> tuple[bytearray, bool]:
    """Return `start` with up to `size` more bytes, and whether the stream may have more."""
    data = bytearray(len(start) + size)
    data[: len(start)] = start
    with memoryview(data) as view, view[len(start) :] as free:
        got = stream.readinto(free)
    del data[len(start) + got :]
    return data, got == size
