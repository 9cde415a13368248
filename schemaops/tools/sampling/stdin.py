"""Read standard input as a data file."""

import io
import sys
from collections.abc import Mapping
from typing import Any, BinaryIO

import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers.files import files_anywhere
from schemaops.data.readers.formats import binary_format
from schemaops.data.readers.reader import DataFile
from schemaops.data.readers.temporary import copy_of_stream

NAME = "standard input"
# The readers look at a file's start several times before they read it through.
_BUFFERED_BYTES = 16 * 2**20


def files_of(source: str, chosen: Mapping[str, str]) -> list[DataFile]:
    if source != "-" or chosen or sys.stdin.isatty():
        return files_anywhere(source, chosen)
    pipe = _Pipe(sys.stdin.buffer)
    # Only text can be read in one pass.
    if binary_format(pipe.start[:1024]):
        return [copy_of_stream(_PipeReader(pipe), NAME)]
    return [DataFile(NAME, "", pipe, piped=True)]


class _Pipe:
    def __init__(self, stream: BinaryIO) -> None:
        self.stream, self.start = stream, stream.read(_BUFFERED_BYTES)
        self.position = len(self.start)

    def open_input_file(self, _: str) -> pa.NativeFile:
        return pa.PythonFile(_PipeReader(self), "r")


class _PipeReader(io.RawIOBase):
    def __init__(self, pipe: _Pipe) -> None:
        self._pipe, self._position = pipe, 0

    def read(self, size: int = -1) -> bytes:
        pipe = self._pipe
        content = pipe.start[self._position : None if size < 0 else self._position + size]
        if size < 0 or len(content) < size:
            if self._position + len(content) != pipe.position:
                raise SchemaopsError("The first rows are too long for a pipe. Use a file.", NAME)
            more = pipe.stream.read(size if size < 0 else size - len(content))
            pipe.position += len(more)
            content += more
        self._position += len(content)
        return content

    def seek(self, offset: int, *_: Any) -> int:
        self._position = offset
        return offset

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position
