"""Infer the constraint that failing code assumed, by trying values near the failing one."""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from schemaops.core.privacy import to_cell
from schemaops.core.text import listing, quote, unused_name
from schemaops.engine.expressions.terms import column_term
from schemaops.findings import Edit
from schemaops.schema.column import NUMERIC, ORDERED
from schemaops.schema.yamltext.write import scalar
from schemaops.tools.synth.domains import Domain
from schemaops.tools.synth.ranges import OrderedRange
from schemaops.tools.synth.rows import Row
from schemaops.tools.synth.shrink import Shrinker

_MAX_CATEGORIES = 300
# The weakest comes first.
_RELATIONS: dict[str, Callable[[Any, Any], bool]] = {
    "!=": operator.ne,
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}


class _Probe(NamedTuple):
    """A cell, or a part of a nested one, with a value that fails there and one that passes."""

    shrinker: Shrinker
    domain: Domain
    name: str
    bad: Any
    good: Any
    # Builds a row with the given value in this cell.
    place: Callable[[Any], Row]

    def fails(self, *values: Any) -> bool:
        return self.shrinker.run([self.place(value) for value in values]) is not None

    def edit(self, key: str, value: Any) -> list[Edit]:
        summary = f"Set `{key}` of {quote(self.name)} to {quote(scalar(value))}"
        return [Edit("set", (*self.domain.keys, key), to_cell(value), summary)]


def infer_constraint(
    shrinker: Shrinker, row: Row, names: list[str], drawn: list[Row]
) -> list[Edit]:
    """Return the edits that would rule out the row, whose cells in `names` make it fail."""
    if len(names) == 2:
        return _relation(shrinker, row, names, drawn)
    if len(names) != 1:
        return []
    (name,) = names
    domain, base_row = shrinker.source.domains[name], shrinker.base_row
    return _explain(
        _Probe(shrinker, domain, name, row[name], base_row[name], lambda v: base_row | {name: v})
    )


def _explain(probe: _Probe) -> list[Edit]:
    domain, column = probe.domain, probe.domain.column
    if probe.bad is None:
        summary = f"Require {quote(probe.name)} to be filled"
        given = {"nullable": column.nullable, "max_null_share": column.max_null_share is not None}
        return [Edit("remove", (*domain.keys, key), None, summary) for key in given if given[key]]
    if probe.good is None or column.references:
        return []
    if domain.pool is not None:
        return _categories(probe, domain.pool.to_pylist())
    if domain.value_range:
        return _bound(probe, domain.value_range)
    inner = next((part for part in _parts(probe) if part.fails(part.bad)), None)
    if inner:
        return _explain(inner)
    return [] if column.type == "struct" else _length(probe)


def _parts(probe: _Probe) -> Iterator[_Probe]:
    """Split a failing nested value into its fields or items, to test each of them alone."""
    shrinker, domain, name, bad, good, place = probe

    def with_field(field: str, value: Any) -> Row:
        return place(good | {field: value})

    def with_first_item(value: Any) -> Row:
        return place([value, *good[1:]])

    for field, inner in domain.fields.items():
        in_field = partial(with_field, field)
        yield _Probe(shrinker, inner, f"{name}.{field}", bad[field], good[field], in_field)
    if domain.items and good:
        for item in bad:
            yield _Probe(shrinker, domain.items, f"{name}[]", item, good[0], with_first_item)


def _categories(probe: _Probe, pool: list[Any]) -> list[Edit]:
    tried = pool if len(pool) <= _MAX_CATEGORIES else [probe.bad]
    rejected = [value for value in tried if probe.fails(value)]
    listed = probe.domain.column.enum
    if listed is None or not rejected:
        return []
    summary = f"Take {listing(rejected)} out of the `enum` of {quote(probe.name)}"
    indices = [number for number, value in enumerate(listed) if value in rejected]
    return [Edit("remove", (*probe.domain.keys, "enum", n), None, summary) for n in indices[::-1]]


def _bound(probe: _Probe, value_range: OrderedRange) -> list[Edit]:
    def at(steps: int) -> Any:
        return value_range.value(round(steps * value_range.step, value_range.digits))

    bad, good = (
        round(value_range.position(value) / value_range.step) for value in (probe.bad, probe.good)
    )
    key, end = (
        ("minimum", value_range.low) if probe.bad < probe.good else ("maximum", value_range.high)
    )
    if not probe.fails(value_range.value(end)):
        # Values beyond it pass again, as when dividing by zero.
        if probe.domain.is_nested:
            return []
        literal = to_cell(probe.bad)
        text = literal if probe.domain.column.type in NUMERIC else repr(literal)
        return _assertion(
            probe.shrinker, f"{probe.name}_is_usable", f"{column_term(probe.name)} != {text}"
        )
    good = _last_passing(good, bad, lambda steps: probe.fails(at(steps)))
    bound = at(good)
    return probe.edit(key, int(bound) if isinstance(bound, float) and bound.is_integer() else bound)


def _length(probe: _Probe) -> list[Edit]:
    def fails(length: int) -> bool:
        return probe.fails((probe.good * (length + 1))[:length])

    bad, good = len(probe.bad), len(probe.good)
    if bad == good or not good or not fails(bad):
        return []
    return probe.edit("min_length" if bad < good else "max_length", _last_passing(good, bad, fails))


def _last_passing(good: int, bad: int, fails: Callable[[int], bool]) -> int:
    while abs(good - bad) > 1:
        middle = (good + bad) // 2
        good, bad = (good, middle) if fails(middle) else (middle, bad)
    return good


def _relation(shrinker: Shrinker, row: Row, names: list[str], drawn: list[Row]) -> list[Edit]:
    """Find the weakest comparison of two columns under which all the drawn pairs pass."""
    a, b = names
    types = {shrinker.source.domains[name].column.type for name in names}
    comparable = types <= {*NUMERIC} or (len(types) == 1 and types <= {*ORDERED})
    if not comparable or None in (row[a], row[b]):
        return []
    pairs = [shrinker.with_cells(r, names) for r in drawn if None not in (r[a], r[b])]
    failure = shrinker.run([shrinker.with_cells(row, names)])
    if failure is None:
        return []
    for sign, holds in _RELATIONS.items():
        meeting = [pair for pair in pairs if holds(pair[a], pair[b])]
        if meeting and not holds(row[a], row[b]):
            now = shrinker.run(meeting)
            # The rows may also fail on one column alone, which is another finding.
            if now is None or now.signature != failure.signature:
                return _assertion(
                    shrinker, f"{a}_fits_{b}", f"{column_term(a)} {sign} {column_term(b)}"
                )
    return []


def _assertion(shrinker: Shrinker, name: str, text: str) -> list[Edit]:
    name = unused_name(name, shrinker.source.file.schema.assertions)
    return [Edit("set", ("assertions", name), text, f"Assert {quote(text)}")]
