"""The `order` constraint: which items may start a list, end it and follow each other."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.validation.constraints.base import Breach, Change, Constraint
from schemaops.core.text import quote
from schemaops.data.readers.nested import inside
from schemaops.engine.stats.arrays import Integers, Mask, to_mask
from schemaops.findings import Edit
from schemaops.schema.column import Column
from schemaops.schema.order import ItemOrder

# How findings write a transition, and the ends of a list: `(start) -> user`.
_ARROW, _START, _END = " -> ", "(start)", "(end)"
# Stands for any value that the order does not name.
_OTHER = "(other)"


class Transitions(NamedTuple):
    """The pairs of adjacent list items, as indices into `items`. -1 is a list's start or end."""

    items: pa.Array
    rows: Integers
    before: Integers
    after: Integers

    @classmethod
    def of(cls, lists: pa.Array, field: str | None) -> Self:
        items, parents = inside(lists, None)
        index = np.arange(len(items))
        is_first, is_last = np.diff(parents, prepend=-1) != 0, np.diff(parents, append=-1) != 0
        ends = index[is_last]
        return cls(
            items if field is None else items.flatten()[items.type.get_field_index(field)],
            np.insert(parents, ends + 1, parents[ends]),
            np.insert(np.where(is_first, -1, index - 1), ends + 1, ends),
            np.insert(index, ends + 1, -1),
        )

    def codes(self, values: Sequence[str]) -> tuple[Integers, Integers]:
        """Encode both sides as indices into `[*values, any other value, start or end]`."""
        known = pc.index_in(self.items, pa.array(values, pa.string())).fill_null(len(values))
        codes = np.append(known.to_numpy(), len(values) + 1)
        return codes[self.before], codes[self.after]


def allowed_transitions(order: ItemOrder, values: Sequence[str]) -> Mask:
    """Return the boolean matrix of allowed transitions, indexed by `Transitions.codes`."""
    states = [*values, _OTHER, None]
    return np.array([[order.allows(before, after) for after in states] for before in states])


class Order(Constraint, frozen=True):
    rule: ClassVar[str] = "wrong-order"
    keys: ClassVar[tuple[str, ...]] = ("order",)
    # The keys of `ItemOrder`, in a form that can be hashed.
    by: str | None
    first: tuple[str, ...] | None
    last: tuple[str, ...] | None
    after: tuple[tuple[str, tuple[str, ...]], ...]
    enum: tuple[str, ...] | None

    @classmethod
    def of(cls, column: Column) -> Self | None:
        if (order := column.order) is None:
            return None
        first, last, enum = (
            None if values is None else tuple(map(str, values))
            for values in (order.first, order.last, column.ordered_field.enum)
        )
        after = tuple((value, tuple(values)) for value, values in order.after.items())
        return cls(order.by, first, last, after, enum)

    @cached_property
    def _order(self) -> ItemOrder:
        first, last = (None if ends is None else [*ends] for ends in (self.first, self.last))
        return ItemOrder(first=first, last=last, after={v: [*nexts] for v, nexts in self.after})

    @cached_property
    def _allowed(self) -> Mask:
        return allowed_transitions(self._order, self._order.named)

    def _first_faults(self, lists: pa.Array) -> Transitions:
        """Return the first transition of each list that is not allowed."""
        steps = Transitions.of(lists, self.by)
        # A missing or unknown value has a finding of its own.
        is_valid = steps.items.is_valid()
        if self.enum is not None:
            is_valid = pc.is_in(steps.items, pa.array(self.enum, pa.string()))
        is_judged = np.append(to_mask(is_valid), True)
        is_allowed = self._allowed[steps.codes(self._order.named)]
        faults = np.flatnonzero(~is_allowed & is_judged[steps.before] & is_judged[steps.after])
        first = faults[np.diff(steps.rows[faults], prepend=-1) != 0]
        return Transitions(steps.items, steps.rows[first], steps.before[first], steps.after[first])

    def breaks(self, values: pa.Array) -> pa.Array | None:
        rows = self._first_faults(values).rows
        return pa.array(np.bincount(rows, minlength=len(values)) > 0) if len(rows) else None

    def observed(self, values: pa.Array) -> pa.Array:
        items, rows, before, after = self._first_faults(values)
        sides = (
            items.take(pa.array(index, mask=index < 0)).fill_null(edge)
            for index, edge in ((before, _START), (after, _END))
        )
        by_row = pc.index_in(pa.array(np.arange(len(values))), pa.array(rows))
        return pc.binary_join_element_wise(*sides, _ARROW).take(by_row)

    def item_at_fault(self, value: pa.Array) -> str:
        faults = self._first_faults(value)
        return f"[{max(faults.before[0], faults.after[0])}]"

    def is_public(self, value: Any) -> bool:
        return {*value.split(_ARROW)} <= {_START, _END, *self._order.named, *(self.enum or ())}

    def expectation(self) -> str:
        return f"keep its order{f' by {quote(self.by)}' if self.by else ''}"

    def repair(self, breach: Breach) -> Iterator[Edit]:
        for transition in breach.shown:
            before, _, after = transition.partition(_ARROW)
            keys = (
                ["first"] if before == _START else ["last"] if after == _END else ["after", before]
            )
            yield Edit(
                "insert",
                (*breach.keys, "order", *keys),
                [before if after == _END else after],
                f"Allow {quote(transition)} in {quote(breach.name)}",
                "an item may have been lost, repeated or moved",
            )

    @classmethod
    def changes(cls, old: Column, new: Column) -> Iterator[Change]:
        """Yield the order's changes. If both have one, list only removed and added transitions."""
        if old.order is None or new.order is None or old.order.by != new.order.by:
            if old.order != new.order:
                yield Change("order", new.order is not None, old.order, new.order)
            return
        named = {*old.order.named, *new.order.named}
        values = [None, *map(str, new.ordered_field.enum or [*sorted(named), _OTHER])]
        was, now = (
            {
                f"{before or _START}{_ARROW}{after or _END}"
                for before, after in product(values, values)
                if order.allows(before, after)
            }
            for order in (old.order, new.order)
        )
        if was - now:
            yield Change("order", True, sorted(was - now), [])
        if now - was:
            yield Change("order", False, [], sorted(now - was))
