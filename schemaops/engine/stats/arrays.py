"""Convert between Arrow and numpy arrays, and encode values for comparison and grouping."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from schemaops.data.readers.kernels import from_numpy, null_unless

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]


def to_mask(mask: pa.Array) -> Mask:
    """Convert an Arrow boolean array to a numpy mask, with null as False."""
    found: Mask = (mask.fill_null(False) if mask.null_count else mask).to_numpy(False)
    return found


def to_floats(values: pa.Array) -> Floats:
    """Convert to numpy floats: NaN for null, and days or microseconds since 1970 for times."""
    if pa.types.is_date32(values.type):
        values = values.view(pa.int32())
    elif pa.types.is_timestamp(values.type):
        values = values.view(pa.int64())
    floats: Floats = values.cast(pa.float64(), safe=False).to_numpy(False)
    return floats


def comparable(values: pa.Array) -> pa.Array:
    """Return a flat array in which equal values, and only those, have equal bytes."""
    if pa.types.is_list(values.type) and values.type.value_type in (pa.float64(), pa.int64()):
        return _packed(values)
    if pa.types.is_struct(values.type) and values.type.num_fields:
        return _joined_fields(values)
    if pa.types.is_nested(values.type):
        return pa.array([v if v is None else repr(v) for v in values.to_pylist()], pa.string())
    # Adding zero turns -0.0 into 0.0.
    return pc.add(values, 0.0) if pa.types.is_floating(values.type) else values


def as_scalars(values: pa.Array) -> pa.Array:
    """Convert a column to comparable scalars. A list or struct becomes True, or stays null."""
    if pa.types.is_nested(values.type) or pa.types.is_null(values.type):
        return pc.if_else(values.is_valid(), True, pa.scalar(None, pa.bool_()))
    return comparable(values)


def as_numbers(values: pa.Array) -> Floats:
    """Convert a column to floats, with NaN for null and infinity. It may share `values`' memory."""
    numbers = to_floats(as_scalars(values) if pa.types.is_nested(values.type) else values)
    infinite = np.isinf(numbers)
    return np.where(infinite, np.nan, numbers) if infinite.any() else numbers


def _packed(lists: pa.Array) -> pa.Array:
    """Encode each list of numbers as bytes: 8 for each item, and 1 for its validity."""
    items = comparable(lists.flatten())
    packed = np.empty(len(items), [("value", "<i8"), ("valid", "?")])
    packed["value"] = items.view(pa.int64()).fill_null(0).to_numpy()
    packed["valid"] = to_mask(items.is_valid())
    ends = np.append(0, pc.list_value_length(lists).fill_null(0).to_numpy().cumsum())
    offsets = pa.py_buffer(ends.astype(np.int64) * packed.itemsize)
    buffers = [lists.is_valid().buffers()[1], offsets, pa.py_buffer(packed.view(np.uint8))]
    return pa.Array.from_buffers(pa.large_binary(), len(lists), buffers)


def _joined_fields(structs: pa.Array) -> pa.Array:
    """Encode each struct as bytes: the name, length and content of each non-null field."""
    fields, pieces = dict(zip(structs.type.names, structs.flatten(), strict=True)), []
    for name in sorted(fields):
        content = comparable(fields[name])
        is_bytes = content.type in (pa.binary(), pa.large_binary())
        content = (content if is_bytes else content.cast(pa.string(), safe=False)).cast(pa.binary())
        length = pc.binary_length(content).cast(pa.string()).cast(pa.binary())
        pieces.append(pc.binary_join_element_wise(ascii(name).encode(), length, content, b":"))
    joined = pc.binary_join_element_wise(*pieces, b"", null_handling="replace")
    return null_unless(joined, structs.is_valid())


def group_codes(table: pa.Table) -> Integers:
    """Give equal rows equal numbers, from 0. Nulls equal each other."""
    codes = np.zeros(len(table), np.int64)
    for column in table.columns:
        encoded = comparable(column.combine_chunks()).dictionary_encode("encode")
        crossed = codes * len(encoded.dictionary) + encoded.indices.to_numpy()
        codes = from_numpy(crossed).dictionary_encode().indices.to_numpy().astype(np.int64)
    return codes


def crossed_ranks(first: Integers, second: NDArray[np.integer]) -> Integers:
    """Return each row's dense rank when sorted by one column of codes and then by another."""
    return np.unique(first * (int(second.max(initial=0)) + 1) + second, return_inverse=True)[1]


def ranges(firsts: Integers, counts: Integers) -> Integers:
    """Concatenate `range(first, first + count)` for each pair."""
    joined: Integers = np.arange(counts.sum()) + (firsts - counts.cumsum() + counts).repeat(counts)
    return joined


def first_occurrences(keys: Hashes | Integers) -> Integers:
    """Return the index of each distinct key's first occurrence, sorted by key."""
    # `np.unique` would use a stable sort, which is several times slower.
    order, is_first = np.argsort(keys), np.ones(len(keys), np.bool_)
    ascending = keys[order]
    np.not_equal(ascending[1:], ascending[:-1], out=is_first[1:])
    return np.minimum.reduceat(order, np.flatnonzero(is_first))


def occurrences(keys: Hashes | Integers) -> Integers:
    """Return, for each element, how many times its key occurs."""
    _, codes, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[codes]


def shared_codes(left: pa.Table, right: pa.Table) -> tuple[Integers, Integers]:
    """Return the `group_codes` of two tables, in which equal rows of either have equal numbers."""
    both = [left, right.rename_columns(left.column_names)]
    codes = group_codes(pa.concat_tables(both, promote_options="permissive"))
    return codes[: len(left)], codes[len(left) :]
