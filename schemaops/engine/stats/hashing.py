"""A fast 64-bit hash of Arrow values. It is internal: never stored, and free to change."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from schemaops.data.readers.kernels import stored_as, text_bytes, text_offsets
from schemaops.data.readers.numbers import WIDE_INTEGER
from schemaops.engine.stats.arrays import Hashes, Integers, comparable, ranges, to_mask

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))
_NULL = np.uint64(0x5851F42D4C957F2D)
# Each 8 bytes of the longest cell cost a numpy round, so longer cells are hashed another way.
_LONG_CELL = 192
# Lists are hashed in pieces of this many items, which stay within the processor's cache.
_CACHED_ITEMS = 2**16
_BYTE_MASKS = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


def mix(words: Hashes) -> Hashes:
    """Scramble 64-bit words in place with the SplitMix64 finaliser, which is invertible."""
    for shift, factor in _ROUNDS:
        words ^= words >> np.uint64(shift)
        if factor != 1:
            words *= np.uint64(factor)
    return words


def hash_rows(columns: Iterable[pa.Array], rows: int) -> Hashes:
    hashes = np.zeros(rows, np.uint64)
    for values in columns:
        hashes += GOLDEN
        hashes ^= _words(values)
        mix(hashes)
    return hashes


def _words(values: pa.Array) -> Hashes:
    """Return a 64-bit word for each value: its own bits if they fit, or else a hash."""
    if values.null_count == len(values):
        return np.full(len(values), _NULL)
    if pa.types.is_dictionary(values.type):
        words = _words(values.dictionary)[values.indices.fill_null(0).to_numpy()]
    elif pa.types.is_struct(values.type):
        words = hash_rows(values.flatten(), len(values))
    elif hasattr(values, "value_lengths") and not pa.types.is_map(values.type):
        words = _hash_lists(values)
    else:
        words = _flat_words(comparable(values))
    return np.where(to_mask(values.is_null()), _NULL, words) if values.null_count else words


def _flat_words(values: pa.Array) -> Hashes:
    if pa.types.is_boolean(values.type):
        values = values.cast(pa.int8())
    if values.type == WIDE_INTEGER:
        # A small integer hashes as it would in a block that holds no huge one.
        low, high = stored_as(values, "2i8").T
        words: Hashes = low.view(np.uint64) ^ ((high - (low >> 63)).view(np.uint64) * GOLDEN)
        return words
    if pa.types.is_primitive(values.type):
        return stored_as(values, f"u{values.type.byte_width}").astype(np.uint64, copy=False)
    if pa.types.is_decimal(values.type):
        values = values.cast(pa.string())
    return _hash_bytes(values.cast(pa.binary()))


def _hash_lists(values: pa.Array) -> Hashes:
    """Sum the hashes of each list's items, each mixed with its position."""
    lengths, items = values.value_lengths().fill_null(0).to_numpy(), values.flatten()
    if len(items) > _CACHED_ITEMS and len(values) > 1:
        middle = len(values) // 2
        return np.append(_hash_lists(values[:middle]), _hash_lists(values[middle:]))
    if pa.types.is_floating(items.type):
        items = items.cast(pa.float64())
    elif pa.types.is_integer(items.type):
        items = items.cast(pa.int64(), safe=False)
    if len(items) and lengths.min() == lengths.max():
        # Vectors of one length form a matrix, whose columns are the positions.
        steps = np.arange(1, lengths[0] + 1, dtype=np.uint64) * GOLDEN
        return np.asarray(mix(_words(items).reshape(len(values), -1) + steps).sum(axis=1))
    ends = lengths.cumsum()
    positions = np.arange(1, len(items) + 1) - np.repeat(ends - lengths, lengths)
    totals = np.zeros(len(items) + 1, np.uint64)
    mix(_words(items) + positions.astype(np.uint64) * GOLDEN).cumsum(out=totals[1:])
    sums: Hashes = totals[ends] - totals[ends - lengths]
    return sums


def _hash_bytes(values: pa.Array) -> Hashes:
    offsets = text_offsets(values)
    content = np.append(text_bytes(values), np.zeros(8, np.uint8))
    # The 8 bytes that start at each byte.
    windows = np.ndarray((len(content) - 7,), "<u8", content, strides=(1,))
    starts, lengths = (offsets[:-1] - offsets[0]).astype(np.int64), np.diff(offsets)
    hashes = lengths.astype(np.uint64) * GOLDEN
    if len(long := np.flatnonzero(lengths > _LONG_CELL)):
        # The sum of the cell's words, each mixed with its position. The last overlaps another.
        counts = (lengths[long] - 1) // 8
        steps = ranges(np.zeros_like(long), counts) * 8
        words = mix(windows[steps + starts[long].repeat(counts)] ^ steps.view(np.uint64) * GOLDEN)
        hashes[long] += np.add.reduceat(words, counts.cumsum() - counts)
        hashes[long] = mix(mix(hashes[long]) ^ windows[starts[long] + lengths[long] - 8])
    active, done = np.flatnonzero((lengths > 0) & (lengths <= _LONG_CELL)), 0
    while len(active):
        rows = slice(None) if len(active) == len(values) else active
        left = lengths[rows] - done
        words = windows[starts[rows] + done] & _BYTE_MASKS[np.minimum(left, 8)]
        hashes[rows] = mix(hashes[rows] ^ words)
        active, done = active[left > 8], done + 8
    return hashes


def shuffled(count: int, seed: int = 0) -> Integers:
    """Return a permutation that, unlike those of numpy's generators, is the same in any version."""
    return np.argsort(mix((np.arange(count, dtype=np.uint64) + seed * count + 1) * GOLDEN))


def subsample(rows: Integers, size: int) -> Integers:
    """Return a seeded random sample of at most `size` rows, in their original order."""
    return rows if len(rows) <= size else rows[np.sort(shuffled(len(rows))[:size])]
