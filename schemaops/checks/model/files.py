"""Find the files that the `model` key names, with errors that say what to correct."""

from collections.abc import Iterator
from contextlib import contextmanager

from schemaops.checks.context import Dataset
from schemaops.core.errors import AbsentError, NotPulledError, SchemaopsError
from schemaops.core.paths import beside
from schemaops.core.text import quote
from schemaops.data.readers.files import files_in_repository
from schemaops.data.readers.reader import DataFile
from schemaops.findings import Keys


@contextmanager
def named_at(dataset: Dataset, written: str, at: Keys) -> Iterator[None]:
    """Point an error in finding a path at the line of the schema that names it."""
    try:
        yield
    except SchemaopsError as error:
        if error.line or isinstance(error, NotPulledError):
            raise
        message = f"{quote(written)}: {error.message}"
        if isinstance(error, AbsentError) and "/" in dataset.file.path:
            message += " Paths are relative to the schema file."
        raise dataset.file.error(message, *at) from None


def find_files(dataset: Dataset, written: str, at: Keys) -> list[DataFile]:
    with named_at(dataset, written, at):
        return files_in_repository(dataset.inputs, beside(dataset.file.path, written))
