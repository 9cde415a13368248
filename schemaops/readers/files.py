"""Find the files that a snapshot's path names."""

import glob
import os

from schemaops.cache import Inputs
from schemaops.errors import SchemaopsError
from schemaops.readers.reader import DataFile


def files_in_repository(inputs: Inputs, pattern: str) -> list[DataFile]:
    paths = inputs.expand(pattern)
    if not paths:
        raise SchemaopsError("No such file. Restore it, or correct the schema's path.", pattern)
    return [DataFile(path, inputs.local(path)) for path in paths]


def files_anywhere(typed: str) -> list[DataFile]:
    """For a file, folder or glob that the user typed."""
    pattern = os.path.join(glob.escape(typed), "**", "[!_]*") if os.path.isdir(typed) else typed
    found = [typed] if os.path.isfile(typed) else sorted(glob.glob(pattern, recursive=True))
    files = [DataFile(path, os.path.abspath(path)) for path in found if os.path.isfile(path)]
    if not files:
        raise SchemaopsError("No such file.", typed)
    return files
