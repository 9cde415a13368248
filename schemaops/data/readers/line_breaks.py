"""Find and count the lines in UTF-8 text. As in editors, LF, CRLF and CR each end one."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers.kernels import Bytes, Offsets

LF, CR = 10, 13
_CACHED_BYTES = 2**18
# A malformed record: where its bytes start and stop, and what is wrong.
Fault = tuple[int, int, str]


def line_ends(data: bytes) -> Offsets:
    """Return the position of each line break's last byte."""
    array = np.frombuffer(data, np.uint8)
    if b"\r" not in data:
        return np.flatnonzero(array == LF)
    ends = array == CR
    ends[:-1] &= array[1:] != LF
    return np.flatnonzero(ends | (array == LF))


def overlapping_pieces(data: bytes, overlap: int = 1) -> Iterator[Bytes]:
    """Split bytes into CPU-cache-sized pieces, each overlapping the start of the next."""
    array = np.frombuffer(data, np.uint8)
    return (array[at : at + _CACHED_BYTES + overlap] for at in range(0, len(array), _CACHED_BYTES))


def count_lines(data: bytes) -> int:
    count, has_returns = int(data.endswith(b"\r")), b"\r" in data
    for piece in overlapping_pieces(data):
        feeds = piece == LF
        count += int(np.count_nonzero(feeds[:_CACHED_BYTES]))
        if has_returns:
            # A CR counts only if no LF follows it.
            count += int(np.count_nonzero((piece[:-1] == CR) > feeds[1:]))
    return count


def first_lines(data: bytes, count: int) -> bytes:
    end = 0
    for _, line_break in zip(range(count), re.finditer(rb"\r\n?|\n|\Z", data), strict=False):
        end = line_break.end()
    return data[:end]


def after_last_line(data: bytes, *, end: int | None = None) -> int:
    """Return the offset after the last line break. A final CR is ignored: it may start a CRLF."""
    feed = data.rfind(b"\n", 0, end)
    return max(feed, data.rfind(b"\r", feed + 1, len(data) - 1 if end is None else end)) + 1


def blanked(data: bytes, faults: Iterable[Fault]) -> bytes:
    """Overwrite records with spaces, so that the others keep their offsets and line numbers."""
    text = bytearray(data)
    for start, stop, _ in faults:
        text[start:stop] = re.sub(rb"[^\r\n]", b" ", data[start:stop])
    return bytes(text)


def refuse_conflict(data: bytes, path: str, first_line: int = 1) -> None:
    if (b"<" in data or b">" in data) and (marker := re.search(rb"(?m)^(?:<{7}|>{7}) ", data)):
        line = first_line + count_lines(data[: marker.start()])
        raise SchemaopsError("This is a merge-conflict marker. Resolve the conflict.", path, line)
