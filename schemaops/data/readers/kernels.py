"""Small, fast operations on Arrow arrays."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.int64]
_PROBE = 16
# Files that were joined end to end have a BOM at the start of some rows.
PADDING = " \t\u00a0\ufeff"


def null_where(values: pa.Array, mask: pa.Array) -> pa.Array:
    """Return the values with null where the mask is true."""
    return pc.if_else(mask, pa.scalar(None, values.type), values) if mask.true_count else values


def null_unless(values: pa.Array, mask: pa.Array) -> pa.Array:
    """Return the values with null where the mask is false."""
    return null_where(values, pc.invert(mask))


def matches(text: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def cast_all(text: pa.Array, target: pa.DataType) -> pa.Array | None:
    """Cast an array, or return None if any value cannot be cast."""
    try:
        # Arrow formats an error for each bad cell, which is slow when all are bad.
        if len(text) > _PROBE:
            text[:_PROBE].cast(target)
        return text.cast(target)
    except pa.ArrowInvalid:
        return None


def from_numpy(numbers: NDArray[np.number]) -> pa.Array:
    """Wrap a numpy array as an Arrow array, avoiding `pa.array`'s slow import of `numpy.ma`."""
    content = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, content])


def stored_as(values: pa.Array, dtype: DTypeLike) -> NDArray[Any]:
    """Return a zero-copy numpy view of fixed-width values. Null slots hold arbitrary data."""
    kind = np.dtype(dtype)
    return np.frombuffer(
        values.buffers()[1] or b"", kind, len(values), values.offset * kind.itemsize
    )


def surely_finite(floats: pa.Array) -> bool:
    """Quickly check that all floats are finite. Garbage in a null slot may give a wrong False."""
    return bool(np.isfinite(stored_as(floats, f"f{floats.type.byte_width}")).all())


def text_offsets(text: pa.Array) -> NDArray[np.int32]:
    if not len(text):
        return np.zeros(1, np.int32)
    return np.frombuffer(text.buffers()[1], np.int32, len(text) + 1, text.offset * 4)


def text_bytes(text: pa.Array) -> Bytes:
    offsets = text_offsets(text)
    return np.frombuffer(text.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]


def trimmed(text: pa.Array) -> pa.Array:
    """Drop the spaces around each cell."""
    if pa.types.is_dictionary(text.type):
        words = text.dictionary
        return text if trimmed(words) is words else trimmed(text.dictionary_decode())
    # As signed bytes, spaces and everything outside ASCII are the smallest.
    if text_bytes(text).view(np.int8).min(initial=127) > ord(" "):
        return text
    offsets, content = text_offsets(text), text_bytes(text).view(np.int8)
    starts = offsets - offsets[0]
    if min(content.take(edge, mode="clip").min() for edge in (starts, starts - 1)) > ord(" "):
        return text
    shorter = pc.utf8_trim(text, PADDING)
    return text if len(text_bytes(shorter)) == len(text_bytes(text)) else shorter


def whole(column: pa.ChunkedArray) -> pa.Array:
    """Return a chunked array as one array, without copying if it has only one chunk."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def concatenated(arrays: list[pa.Array]) -> pa.Array:
    """Join one column's values from several blocks, of which some may hold wide integers."""
    wide = next((a.type for a in arrays if pa.types.is_decimal(a.type)), None)
    return pa.concat_arrays([a.cast(wide) for a in arrays] if wide else arrays)
