"""Compare two versions of an output: as tables where they are, or else as bytes."""

import gzip
import hashlib
import zipfile
import zlib
from pathlib import Path

from schemaops.core.text import counted
from schemaops.tools.replay.difference import Difference
from schemaops.tools.replay.tables import compare_tables

_CHUNK = 2**20


def compare(name: str, first: Path | None, second: Path | None) -> Difference | None:
    if first is None or second is None:
        words = "is written by one run but not by the other"
        return None if first is second else Difference("output-differs", "error", words)
    offset = _first_difference(first, second)
    if offset is None:
        return None
    if difference := compare_tables(name, first, second):
        return difference
    if (contents := _archived(first)) and contents == _archived(second):
        words = "has the same contents in both runs, in archives that differ in their timestamps"
        return Difference("output-encoding", "note", words)
    words = f"differs between two runs from byte {offset + 1:,} on"
    size, other_size = first.stat().st_size, second.stat().st_size
    if size != other_size:
        words += f", and has {counted(size, 'byte')}, then {other_size:,}"
    return Difference("output-differs", "error", words)


def _first_difference(first: Path, second: Path) -> int | None:
    """Return the offset of the first byte that differs, or None if the files are equal."""
    with first.open("rb") as one, second.open("rb") as other:
        offset = 0
        while (a := one.read(_CHUNK)) == (b := other.read(_CHUNK)):
            if not a:
                return None
            offset += len(a)
    unequal = (i for i, pair in enumerate(zip(a, b, strict=False)) if pair[0] != pair[1])
    return offset + next(unequal, min(len(a), len(b)))


def _archived(path: Path) -> object:
    """Return a fingerprint of a zip or gzip file's contents that ignores timestamps."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                return [(m.filename, m.file_size, m.CRC) for m in archive.infolist()]
        with gzip.open(path) as file:
            return hashlib.file_digest(file, "sha256").digest()
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error):
        return None
