"""Infer a delimited file's `quote` and `escape`, where only one setting reads all of it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar, cast

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers.csv_quoting import QuotingError
from schemaops.schema.snapshot import SnapshotSpec

T = TypeVar("T")


def read_with_quoting(
    read: Callable[[SnapshotSpec], T], spec: SnapshotSpec
) -> tuple[SnapshotSpec, T]:
    """Return the first quoting settings with which `read` succeeds, and its result.

    Settings already in `spec` are kept.
    """
    try:
        return spec, read(spec)
    except QuotingError as error:
        for settings in error.alternatives:
            if not any(getattr(spec, key) for key in settings):
                with suppress(SchemaopsError):
                    return read_with_quoting(read, replace(spec, **cast(Any, settings)))
        raise


def quoting_notes(given: SnapshotSpec, found: SnapshotSpec, path: str) -> list[str]:
    notes = []
    if found.quote != given.quote:
        how = "are ordinary characters" if found.quote == "none" else "are apostrophes"
        notes.append(f"Set `quote`, since the quotes in {path} {how}.")
    if found.escape != given.escape:
        notes.append(f"Set `escape`, since backslashes in {path} escape characters.")
    return notes
