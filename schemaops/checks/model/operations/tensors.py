"""Count NaN, infinity and zeros in .safetensors, .npz and .npy files, in bounded memory.

Floats are judged by their bits, which serves the formats that numpy has no type for.
"""

import json
import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import quote
from schemaops.data.readers.reader import DataFile

SUFFIXES = (".safetensors", ".npz", ".npy")
BUFFER_BYTES = 2**20
# The format's own limit.
MAX_HEADER_BYTES = 100_000_000
# numpy's limit, which keeps the product of a shape quick to work out.
MAX_DIMENSIONS = 64


class _NumberFormat(NamedTuple):
    """A number's binary format: its unsigned integer dtype, and the bits of infinity and NaN."""

    word: str
    infinity: int | None = None
    nan: int | None = None


def _ieee(size: int, exponent_bits: int, order: str = "<") -> _NumberFormat:
    infinity = ((1 << exponent_bits) - 1) << (8 * size - 1 - exponent_bits)
    return _NumberFormat(f"{order}u{size}", infinity, infinity + 1)


_EXPONENT_BITS = {2: 5, 4: 8, 8: 11}
_SAFETENSORS = {
    **{f"F{8 * size}": _ieee(size, bits) for size, bits in _EXPONENT_BITS.items()},
    **{f"{sign}{8 * size}": _NumberFormat(f"<u{size}") for sign in "IU" for size in (1, 2, 4, 8)},
    "BF16": _ieee(2, 8),
    "F8_E5M2": _ieee(1, 5),
    "F8_E4M3": _NumberFormat("u1", nan=0x7F),
    "BOOL": _NumberFormat("u1"),
}


class Tensor(NamedTuple):
    name: str
    size: int
    nans: int = 0
    infinities: int = 0
    zeros: int = 0
    # Its type, if that is one whose values cannot be judged.
    unread_type: str | None = None


class _DamagedError(Exception):
    pass


def read_tensors(file: DataFile) -> list[Tensor]:
    suffix = os.path.splitext(file.path)[1].lower()
    if suffix not in SUFFIXES:
        raise SchemaopsError(
            "Only .safetensors, .npz and .npy files are read. Other formats may hold pickles, "
            "which can run code: export the arrays to one of these.",
            file.path,
        )
    try:
        with open(file.local, "rb") as stream:
            if suffix == ".npy":
                return [_npy(stream, os.path.basename(file.path))]
            return list(_npz(stream) if suffix == ".npz" else _safetensors(stream))
    except _DamagedError as error:
        cause = str(error)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        cause = "it is not a whole, unencrypted zip archive"
    except OSError as error:
        cause = error.strerror or "it is damaged"
    raise SchemaopsError(f"Cannot read this as {suffix}: {cause}.", file.path)


def _count(stream: IO[bytes], name: str, size: int, format_: _NumberFormat) -> Tensor:
    word = np.dtype(format_.word)
    nans = infinities = zeros = 0
    for start in range(0, size * word.itemsize, BUFFER_BYTES):
        wanted = min(BUFFER_BYTES, size * word.itemsize - start)
        piece = stream.read(wanted)
        if len(piece) < wanted:
            raise _DamagedError(f"it ends in the middle of {quote(name)}")
        words = np.frombuffer(piece, word)
        if format_.nan is not None:
            # Without the sign bit, infinity and NaN are the largest words.
            words = words & word.type(np.iinfo(word).max >> 1)
            if int(words.max()) >= (format_.infinity or format_.nan):
                nans += int(np.count_nonzero(words >= word.type(format_.nan)))
                if format_.infinity:
                    infinities += int(np.count_nonzero(words == word.type(format_.infinity)))
        zeros += len(words) - int(np.count_nonzero(words))
    return Tensor(name, size, nans, infinities, zeros)


def _npz(stream: IO[bytes]) -> Iterator[Tensor]:
    with zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            if not member.filename.endswith("/"):
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    # The other methods are unpacked whole, however little is asked for.
                    raise _DamagedError("it is compressed in a way that numpy does not write")
                with archive.open(member) as inner:
                    yield _npy(inner, member.filename.removesuffix(".npy"))


def _npy(stream: IO[bytes], name: str) -> Tensor:
    try:
        version = npy.read_magic(stream)
        read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(_BoundedReader(stream))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError, tokenize.TokenError):
        raise _DamagedError(f"{quote(name)} has no valid header") from None
    if dtype.hasobject:
        raise _DamagedError(
            f"{quote(name)} is pickled, and pickles are never loaded. Save plain arrays"
        )
    if min(shape, default=0) < 0:
        raise _DamagedError(f"{quote(name)} has no valid header")
    # A complex number is two floats.
    parts = 2 if dtype.kind == "c" else 1
    size, width, order = math.prod(shape) * parts, dtype.itemsize // parts, dtype.str[0]
    if dtype.kind in "fc" and width in _EXPONENT_BITS:
        return _count(stream, name, size, _ieee(width, _EXPONENT_BITS[width], order))
    if dtype.kind in "iub":
        return _count(stream, name, size, _NumberFormat(f"u{width}"))
    # numpy has no bfloat16, and saves the one that JAX and TensorFlow use as two raw bytes.
    if dtype.str[1:] == "V2" and not dtype.names:
        return _count(stream, name, size, _SAFETENSORS["BF16"])
    return Tensor(name, size, unread_type=dtype.name)


class _BoundedReader(NamedTuple):
    """A stream that refuses huge reads, since numpy trusts the header length in the file."""

    stream: IO[bytes]

    def read(self, size: int = -1, /) -> bytes:
        if not 0 <= size <= BUFFER_BYTES:
            raise ValueError
        return self.stream.read(size)


def _safetensors(stream: IO[bytes]) -> Iterator[Tensor]:
    length = int.from_bytes(stream.read(8), "little")
    data_bytes = os.fstat(stream.fileno()).st_size - 8 - length
    if length > MAX_HEADER_BYTES or data_bytes < 0:
        raise _DamagedError("its header is cut short, or the file is in another format")
    try:
        header = json.loads(stream.read(length).decode())
        entries = [_entry(name, entry) for name, entry in header.items() if name != "__metadata__"]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise _DamagedError("its header is not valid") from None
    reached = 0
    for start, end, name, size, type_ in sorted(entries):
        format_ = _SAFETENSORS.get(type_)
        if end > data_bytes:
            raise _DamagedError(f"it ends in the middle of {quote(name)}")
        if start < reached or (format_ and end - start != size * np.dtype(format_.word).itemsize):
            raise _DamagedError(f"the offsets of {quote(name)} overlap or do not fit its shape")
        reached = end
        stream.seek(8 + length + start)
        yield (
            _count(stream, name, size, format_)
            if format_
            else Tensor(name, size, unread_type=type_)
        )


def _entry(name: str, entry: Any) -> tuple[int, int, str, int, str]:
    """Return a tensor's first and last offset, its name, its count of numbers and its type."""
    (start, end), shape = entry["data_offsets"], entry["shape"]
    if (
        len(shape) > MAX_DIMENSIONS
        or not all(type(n) is int and n >= 0 for n in (start, end, *shape))
        or end < start
    ):
        raise ValueError
    # JSON can spell half a surrogate pair, which no output could encode.
    return start, end, name.encode(errors="replace").decode(), math.prod(shape), str(entry["dtype"])
