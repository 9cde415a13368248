"""Recognise lists of conversation turns, and infer the order in which their roles follow."""

from collections import Counter

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from schemaops.checks.validation.constraints.order import Transitions
from schemaops.checks.validation.violations import Level, Steps
from schemaops.data.readers.block import Block
from schemaops.data.readers.json_values import is_map
from schemaops.engine.expressions.functions import truth
from schemaops.engine.expressions.terms import column_term, field_term
from schemaops.engine.measures import ColumnSum
from schemaops.engine.stats.arrays import Integers, to_mask
from schemaops.engine.table import Table
from schemaops.engine.tasks import gather
from schemaops.schema.column import Column
from schemaops.schema.order import ItemOrder

MAX_ROLES = 12
# An unseen transition is forbidden if its expected count in shuffled items is at least this.
MIN_EXPECTED = 6
# So is any unseen one from a value with this many transitions, none seen in just one row.
MIN_FOR_CLOSED = 30


class _CountTransitions(ColumnSum[Integers], frozen=True):
    """Count transitions between consecutive items, in total and by row, as two matrices."""

    steps: Steps
    field: str
    values: tuple[str, ...]

    def scan(self, block: Block) -> Integers:
        found = Transitions.of(Level.of(block, self.column, self.steps).cells.values, self.field)
        (before, after), size = found.codes(self.values), len(self.values) + 2
        pairs = before * size + after
        once_a_row = np.unique(found.rows * size**2 + pairs) % size**2
        counts = [np.bincount(each, minlength=size**2) for each in (pairs, once_a_row)]
        return np.reshape(counts, (2, size, size))


class _CountFilled(ColumnSum[Counter[tuple[str, ...]]], frozen=True):
    """Counts a list column's structs, grouped by which of `fields` are non-empty."""

    steps: Steps
    fields: tuple[str, ...]

    def scan(self, block: Block) -> Counter[tuple[str, ...]]:
        items = Level.of(block, self.column, self.steps).cells.values.flatten()
        fields = dict(zip(items.type.names, items.flatten(), strict=True))
        filled = np.array([to_mask(truth(fields[name])) for name in self.fields])
        combinations, counts = np.unique(filled, axis=1, return_counts=True)
        names = (tuple(np.array(self.fields)[each].tolist()) for each in combinations.T)
        return Counter(dict(zip(names, counts.tolist(), strict=True)))


async def infer_turns(table: Table, name: str, steps: Steps, column: Column) -> dict[str, str]:
    """Infer an `order` for a list of conversation turns, and return assertions about them."""
    fields = (column.items and column.items.columns) or {}
    roles = {
        key: tuple(map(str, field.enum))
        for key, field in fields.items()
        if field.type == "string" and 1 < len(field.enum or ()) <= MAX_ROLES and field.enum
    }
    counted = await gather(
        *(table.measure(_CountTransitions(name, steps, *r)) for r in roles.items())
    )
    matrices = dict(zip(roles, counted, strict=True))
    strengths = {key: _ruled_out(counts) for key, (counts, _) in matrices.items()}
    role = max(strengths, key=strengths.__getitem__, default=None)
    # A map's entries may be stored in any order.
    if role is None or not strengths[role] or is_map(column):
        return {}
    counts, rows = matrices[role]
    column.order = _order(role, roles[role], counts, rows)
    if not counts[-2].any() and counts[:-2].sum(axis=1).min() > 1:
        # A format fixes its roles, so a rare one is no sign of more to come.
        fields[role].tolerance = 0
    return await _never_empty(table, name, steps, fields) if None not in steps else {}


def _expected(counts: Integers) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the expected counts of transitions and of last values, if items were shuffled."""
    shares = counts[:, :-2].sum(axis=0) / counts[:, :-1].sum()
    return np.outer(counts[:, :-1].sum(axis=1), shares), counts[:, -1].sum() * shares


def _ruled_out(counts: Integers) -> float:
    """Measure the evidence for an order: the total expected count of unseen transitions."""
    expected = _expected(counts)[0][:-2]
    return float(expected[(counts[:-2, :-2] == 0) & (expected >= MIN_EXPECTED)].sum())


def _order(field: str, values: tuple[str, ...], counts: Integers, rows: Integers) -> ItemOrder:
    def allowed(seen: Integers, expected: NDArray[np.float64]) -> list[str] | None:
        # Good-Turing: what was seen once tells how often a fresh row brings something new.
        is_closed = seen.sum() >= MIN_FOR_CLOSED and not (seen == 1).any()
        is_allowed = (seen > 0) | ((expected < MIN_EXPECTED) & (not is_closed))
        return None if is_allowed.all() else pa.array(values).filter(is_allowed).to_pylist()

    following, last = _expected(counts)
    after = {value: allowed(rows[n, :-2], following[n]) for n, value in enumerate(values)}
    for n, value in enumerate(values):
        # Longer conversations may come, but where no role has two turns running, nor does the last.
        if rows[n, -1] >= MIN_FOR_CLOSED and not rows[n, :-2].any() and not rows[:-2, :-2].trace():
            after[value] = [other for other in values if other != value]
    return ItemOrder(
        by=field,
        first=allowed(rows[-1, :-2], following[-1]),
        last=allowed(rows[:-2, -1], last),
        after={value: nexts for value, nexts in after.items() if nexts is not None},
    )


async def _never_empty(
    table: Table, name: str, steps: Steps, fields: dict[str, Column]
) -> dict[str, str]:
    """Infer an assertion that each turn fills some optional field, such as text or a tool call."""
    optional = [
        k for k, f in fields.items() if f.nullable and f.type in ("string", "list", "struct")
    ]
    if len(optional) < 2 or any(f.max_length and not f.nullable for f in fields.values()):
        return {}
    left = await table.measure(_CountFilled(name, steps, tuple(optional)))
    if () in left:
        return {}
    needed = []
    while left:
        needed.append(max(optional, key=lambda k: sum(n for has, n in left.items() if k in has)))
        left = Counter({has: n for has, n in left.items() if needed[-1] not in has})
    turns = column_term(name) + "".join(field_term(str(step)) for step in steps)
    test = " or ".join(f"turn{field_term(key)}" for key in needed)
    return {
        f"no_empty_turn_in_{'_'.join([name, *map(str, steps)])}": f"all({test} for turn in {turns})"
    }
