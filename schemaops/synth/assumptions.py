"""Work out the constraint that failing code took for granted, by trying values near the fault."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from schemaops.findings import Edit
from schemaops.privacy import to_cell
from schemaops.schema.column import NUMERIC, ORDERED
from schemaops.synth.domains import Domain
from schemaops.synth.naming import column_term, unused_name
from schemaops.synth.rows import Row
from schemaops.synth.scales import Scale
from schemaops.synth.shrink import Bench
from schemaops.text import listing, quote
from schemaops.yamltext.write import scalar

_MOST_CATEGORIES = 300
_RELATIONS: dict[str, Callable[[Any, Any], bool]] = {
    "!=": lambda a, b: a != b,
    ">=": lambda a, b: a >= b,
    "<=": lambda a, b: a <= b,
    ">": lambda a, b: a > b,
    "<": lambda a, b: a < b,
}


class _Probe(NamedTuple):
    """A cell, or a part of a nested one, with a value that fails there and one that passes."""

    bench: Bench
    domain: Domain
    name: str
    bad: Any
    good: Any
    # Makes the row that holds a value in this place.
    place: Callable[[Any], Row]

    def fails(self, *values: Any) -> bool:
        return self.bench.run([self.place(value) for value in values]) is not None

    def edit(self, key: str, value: Any) -> list[Edit]:
        summary = f"Set `{key}` of {quote(self.name)} to {quote(scalar(value))}"
        return [Edit("set", (*self.domain.keys, key), to_cell(value), summary)]


def assumed(bench: Bench, row: Row, names: list[str], drawn: list[Row]) -> list[Edit]:
    """Return the edits that would rule out the row, whose cells in `names` make it fail."""
    if len(names) == 2:
        return _relation(bench, row, names, drawn)
    if len(names) != 1:
        return []
    (name,) = names
    domain, donor = bench.source.domains[name], bench.donor
    return _explain(
        _Probe(bench, domain, name, row[name], donor[name], lambda v: donor | {name: v})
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
    if domain.scale:
        return _bound(probe, domain.scale)
    inner = next((part for part in _parts(probe) if part.fails(part.bad)), None)
    if inner:
        return _explain(inner)
    return [] if column.type == "struct" else _length(probe)


def _parts(probe: _Probe) -> Iterator[_Probe]:
    domain, good, place = probe.domain, probe.good, probe.place
    for name, field in domain.fields.items():

        def in_field(value: Any, name: str = name) -> Row:
            return place(good | {name: value})

        yield _Probe(
            probe.bench, field, f"{probe.name}.{name}", probe.bad[name], good[name], in_field
        )
    for item in probe.bad if domain.items and good else ():
        assert domain.items
        yield _Probe(
            probe.bench,
            domain.items,
            f"{probe.name}[]",
            item,
            good[0],
            lambda v: place([v, *good[1:]]),
        )


def _categories(probe: _Probe, pool: list[Any]) -> list[Edit]:
    tried = pool if len(pool) <= _MOST_CATEGORIES else [probe.bad]
    refused = [value for value in tried if probe.fails(value)]
    listed = probe.domain.column.enum
    if listed is None or not refused:
        return []
    summary = f"Take {listing(refused)} out of the `enum` of {quote(probe.name)}"
    places = [number for number, value in enumerate(listed) if value in refused]
    return [Edit("remove", (*probe.domain.keys, "enum", n), None, summary) for n in places[::-1]]


def _bound(probe: _Probe, scale: Scale) -> list[Edit]:
    def at(steps: int) -> Any:
        return scale.value(round(steps * scale.step, scale.digits))

    bad, good = (round(scale.position(value) / scale.step) for value in (probe.bad, probe.good))
    key, end = ("minimum", scale.low) if probe.bad < probe.good else ("maximum", scale.high)
    if not probe.fails(scale.value(end)):
        # Values beyond it pass again, as when dividing by zero.
        if probe.domain.is_nested:
            return []
        literal = to_cell(probe.bad)
        text = literal if probe.domain.column.type in NUMERIC else repr(literal)
        return _assertion(
            probe.bench, f"{probe.name}_is_usable", f"{column_term(probe.name)} != {text}"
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


def _relation(bench: Bench, row: Row, names: list[str], drawn: list[Row]) -> list[Edit]:
    """Find the weakest comparison of two columns under which all the drawn pairs pass."""
    a, b = names
    types = {bench.source.domains[name].column.type for name in names}
    comparable = types <= {*NUMERIC} or (len(types) == 1 and types <= {*ORDERED})
    if not comparable or None in (row[a], row[b]):
        return []
    pairs = [bench.with_cells(r, names) for r in drawn if None not in (r[a], r[b])]
    # The rows may also fail on one column alone, which is another finding.
    failure = bench.run([bench.with_cells(row, names)])
    for sign, holds in _RELATIONS.items():
        meeting = [pair for pair in pairs if holds(pair[a], pair[b])]
        if failure and meeting and not holds(row[a], row[b]):
            now = bench.run(meeting)
            if now is None or now.signature != failure.signature:
                return _assertion(
                    bench, f"{a}_fits_{b}", f"{column_term(a)} {sign} {column_term(b)}"
                )
    return []


def _assertion(bench: Bench, name: str, text: str) -> list[Edit]:
    name = unused_name(name, bench.source.file.schema.assertions)
    return [Edit("set", ("assertions", name), text, f"Assert {quote(text)}")]
