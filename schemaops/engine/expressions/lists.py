"""Index, slice, compare and reduce the lists of all rows at once, through their flattened items."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.data.readers.kernels import null_unless
from schemaops.data.readers.nested import inside, list_lengths
from schemaops.engine.expressions.functions import Operand, as_array, real, truth
from schemaops.engine.stats.arrays import Integers, Mask, to_floats, to_mask


def regrouped(items: pa.Array, parents: Integers, lists: pa.Array) -> pa.Array:
    """Group flattened items back into lists by their rows in `parents`. Null lists stay null."""
    offsets = pa.array(parents.searchsorted(np.arange(len(lists) + 1)), pa.int32())
    return pa.ListArray.from_arrays(offsets, items, mask=lists.is_null())


def item_at(lists: pa.Array, index: Operand) -> pa.Array:
    """Return each list's item at an index, from the end if negative. Out of range gives null."""
    if not pa.types.is_integer(index.type):
        raise TypeError
    lengths = list_lengths(lists)
    wanted = as_array(index, len(lists)).fill_null(2**62).to_numpy()
    wanted = np.where(wanted < 0, wanted + lengths, wanted)
    is_outside = (wanted < 0) | (wanted >= lengths)
    return lists.flatten().take(pa.array(lengths.cumsum() - lengths + wanted, mask=is_outside))


def sliced(lists: pa.Array, start: int | None, stop: int | None, step: int | None) -> pa.Array:
    # `indices` refuses what is no integer.
    if slice(start, stop, step).indices(0)[2] < 0:
        raise ValueError
    items, parents = inside(lists, None)
    index, length = np.arange(len(items)) - parents.searchsorted(parents), list_lengths(lists)
    low, high = (
        end if end >= 0 else (length[parents] + end).clip(0)
        for end in (start or 0, len(items) if stop is None else stop)
    )
    kept = (index >= low) & (index < high) & ((index - low) % (step or 1) == 0)
    return regrouped(items.filter(kept), parents[kept], lists)


def has_item(lists: pa.Array, value: Operand) -> pa.Array:
    items, parents = inside(lists, None)
    value = as_array(value, len(lists))
    found = _any_of(_same(items, value.take(parents)), parents, lists)
    return null_unless(found, value.is_valid())


def are_equal(left: pa.Array, right: pa.Array) -> pa.Array:
    """Compare lists or structs by their contents, in which a null equals a null."""
    if left.type.id != right.type.id:
        raise TypeError
    return null_unless(pa.array(_same(left, right)), pc.and_(left.is_valid(), right.is_valid()))


def _same(left: pa.Array, right: pa.Array) -> Mask:
    same = to_mask(pc.and_(left.is_valid(), right.is_valid()))
    if not pa.types.is_nested(left.type) and not pa.types.is_nested(right.type):
        same = to_mask(pc.equal(left, right))
    elif left.type.id != right.type.id:
        same = np.zeros(len(left), bool)
    elif pa.types.is_list(left.type):
        same = same & (list_lengths(left) == list_lengths(right))
        items, parents = inside(left.filter(same), None)
        same[np.flatnonzero(same)[parents[~_same(items, right.filter(same).flatten())]]] = False
    else:
        ours, theirs = (dict(zip(s.type.names, s.flatten(), strict=True)) for s in (left, right))
        fields = (
            _same(ours[name], theirs[name])
            if name in ours and name in theirs
            else to_mask(field.is_null())
            for name, field in (ours | theirs).items()
        )
        same = reduce(np.logical_and, fields, same)
    return same | to_mask(pc.and_(left.is_null(), right.is_null()))


def _any_of(marked: Mask, parents: Integers, lists: pa.Array) -> pa.Array:
    found = np.bincount(parents[marked], minlength=len(lists)) > 0
    return pa.array(found, mask=to_mask(lists.is_null()))


def _any(lists: pa.Array, negated: bool = False) -> pa.Array:
    """Compute `any` of each list, or `all` if negated, with SQL's three-valued logic."""
    items, parents = inside(lists, None)
    items = pc.xor(truth(items), negated)
    found, unknown = (_any_of(to_mask(m), parents, lists) for m in (items, items.is_null()))
    return pc.xor(null_unless(found, pc.or_(found, pc.invert(unknown))), negated)


def _sum(lists: pa.Array, averaged: bool = False) -> pa.Array:
    items, parents = inside(lists, None)
    if not (pa.types.is_boolean(items.type) or pa.types.is_floating(real(items).type)):
        raise TypeError
    parents = parents[to_mask(items.is_valid())]
    sums = np.bincount(parents, to_floats(items.drop_null()), len(lists)).astype(np.float64)
    if not averaged:
        return pa.array(sums, mask=to_mask(lists.is_null()))
    counts = np.bincount(parents, minlength=len(lists))
    return pa.array(sums / counts.clip(1), mask=counts == 0)


def _first_in_order(order: str, lists: pa.Array) -> pa.Array:
    items, parents = inside(lists, None)
    ranked = pc.array_sort_indices(items, order=order).to_numpy().astype(np.int64)
    rows, first = np.unique(parents[ranked], return_index=True)
    chosen = np.full(len(lists), -1)
    chosen[rows] = ranked[first]
    return items.take(pa.array(chosen, mask=chosen < 0))


# Each turns a list into one value. All but `all` and `any` pass over nulls.
REDUCTIONS: dict[str, Callable[[pa.Array], pa.Array]] = {
    "all": partial(_any, negated=True),
    "any": _any,
    "max": partial(_first_in_order, "descending"),
    "mean": partial(_sum, averaged=True),
    "min": partial(_first_in_order, "ascending"),
    "sum": _sum,
}
