"""Copy what can be read only once, such as a pipe or a query's result, to a temporary file."""

import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from typing import IO, Any, Self

import pyarrow as pa

from schemaops.data.readers.reader import DataFile


class _TemporaryPath(str):
    """The path of a temporary file, which is deleted when the path is garbage-collected."""

    def __new__(cls) -> Self:
        descriptor, name = tempfile.mkstemp(prefix="schemaops-")
        os.close(descriptor)
        path = super().__new__(cls, name)
        weakref.finalize(path, _remove, name)
        return path

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        """Pickle as a plain string, so that a Spark executor's copy does not delete the file."""
        return str, (str(self),)


def _remove(name: str) -> None:
    with suppress(OSError):
        os.remove(name)


def copy_of_stream(stream: IO[bytes] | Any, shown: str) -> DataFile:
    with open(path := _TemporaryPath(), "wb") as file:
        shutil.copyfileobj(stream, file)
    return DataFile(shown, path)


def copy_of_batches(batches: pa.RecordBatchReader, shown: str) -> DataFile:
    options = pa.ipc.IpcWriteOptions(compression="lz4")
    with (
        open(path := _TemporaryPath(), "wb") as file,
        pa.ipc.new_stream(file, batches.schema, options=options) as writer,
    ):
        for batch in batches:
            writer.write_batch(batch)
    return DataFile(shown, path)
