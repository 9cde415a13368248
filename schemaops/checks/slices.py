"""Split rows into subgroups by column value or range, and name them without private values."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from schemaops.checks.context import Dataset, Snapshot
from schemaops.core.privacy import to_cell
from schemaops.core.text import quote, significant, spell
from schemaops.engine.stats.arrays import Integers, comparable, crossed_ranks, to_floats
from schemaops.findings import Cell
from schemaops.schema.column import NUMERIC, SCALAR
from schemaops.schema.slices import cuts_by_column

# The label for a value that is not safe to display.
HIDDEN = "(hidden)"
# A column is searched by value if this many of its values hold this share of the rows.
_MAX_LEVELS, _MIN_COVERED = 64, 0.8
# A number with more values than this is cut into quarters rather than sliced by value.
MAX_NUMERIC_LEVELS = 24


class Slice(NamedTuple):
    # For `Finding.slice` and `Measurement.slice`.
    labels: dict[str, Cell]
    rows: int

    def __str__(self) -> str:
        """Return "`country` is `DE` and `age` is `18 to 65`", ready for a message."""
        return " and ".join(f"{quote(n)} is {quote(label)}" for n, label in self.labels.items())


class Partition(NamedTuple):
    """A division of the rows into slices, by the values of one or more columns."""

    columns: tuple[str, ...]
    # Each row's index in `slices`; `len(slices)` where its slice has too few rows.
    codes: Integers
    slices: list[Slice]
    declared: bool


class _Levels(NamedTuple):
    codes: Integers
    labels: list[Cell]


def declared_columns(dataset: Dataset) -> list[str]:
    """Return the columns that the schema's slices use."""
    return list({name: None for spec in dataset.schema.slices for name in cuts_by_column(spec)})


def partitions(
    dataset: Dataset,
    table: pa.Table,
    snapshots: Sequence[Snapshot],
    search: Iterable[str] = (),
    min_rows: int = 30,
    search_ranges: bool = False,
) -> list[Partition]:
    """Divide the rows into the schema's slices, then into slices by each column in `search`.

    `snapshots` are where the rows came from. Of `search`, the columns with few values are used,
    and with `search_ranges` also the quarters of other numbers.
    """
    found, present = {}, set(table.column_names)
    wanted = [(cuts_by_column(spec), True) for spec in dataset.schema.slices]
    wanted += [({name: []}, False) for name in search]
    for crossed, declared in wanted:
        identity = repr(crossed)
        if identity in found or not present.issuperset(crossed) or not len(table):
            continue
        levels = {
            name: own
            for name, cuts in crossed.items()
            if (own := _levels(dataset, table, snapshots, name, cuts, declared, search_ranges))
        }
        if len(levels) == len(crossed):
            codes, slices = _cross(levels, min_rows)
            if slices and (declared or slices[0].rows < len(table)):
                found[identity] = Partition(tuple(crossed), codes, slices, declared)
    return list(found.values())


def range_labels(cuts: Sequence[float]) -> list[str]:
    """Name the ranges between cut points. Each includes its lower end."""
    inner = [f"{spell(low)} to {spell(high)}" for low, high in pairwise(cuts)]
    return [f"below {spell(cuts[0])}", *inner, f"{spell(cuts[-1])} or more"]


def round_cuts(quantiles: Iterable[float]) -> list[float]:
    """Round cut points to the fewest significant digits (at least two) that keep them distinct."""
    exact = sorted({float(cut) for cut in quantiles})
    for digits in range(2, 17):
        rounded = sorted({significant(cut, digits) for cut in exact})
        gaps = [b - a for a, b in pairwise(exact)] or [abs(cut) for cut in exact]
        if len(rounded) == len(exact) and all(
            abs(near - cut) <= min(gaps) / 4 for near, cut in zip(rounded, exact, strict=True)
        ):
            return rounded
    return exact


def _levels(
    dataset: Dataset,
    table: pa.Table,
    snapshots: Sequence[Snapshot],
    name: str,
    cuts: list[float],
    declared: bool,
    search_ranges: bool,
) -> _Levels | None:
    column, values = dataset.schema.columns[name], table.column(name).combine_chunks()
    if column.type not in (*SCALAR, "any"):
        return None
    if cuts:
        return _ranges(values, cuts, hidden=False)
    if column.type in NUMERIC and not column.enum and _is_continuous(values):
        floats = to_floats(values)
        finite = floats[np.isfinite(floats)]
        if not len(finite) or not (declared or search_ranges):
            return None
        quartiles = round_cuts(np.quantile(finite, [0.25, 0.5, 0.75]))
        disclosure = dataset.disclosure(name, *snapshots)
        return _ranges(values, quartiles, not all(disclosure.allows(q, 1) for q in quartiles))
    encoded = comparable(values).dictionary_encode("encode")
    codes = encoded.indices.to_numpy().astype(np.int64)
    counts = np.bincount(codes)
    if not declared and np.sort(counts)[-_MAX_LEVELS:].sum() < _MIN_COVERED * len(codes):
        return None
    levels = encoded.dictionary.to_pylist()
    shown = dataset.shown(name, dict(zip(levels, counts.tolist(), strict=True)), *snapshots)
    labels = [to_cell(level) if level in shown else HIDDEN for level in levels]
    # Sort by value, so that the order of the rows does not matter.
    order = sorted(range(len(levels)), key=lambda i: (levels[i] is None, levels[i]))
    return _Levels(np.argsort(order)[codes], [labels[i] for i in order])


def _is_continuous(numbers: pa.Array) -> bool:
    # The first rows mostly settle it.
    tried = numbers[: 4 * MAX_NUMERIC_LEVELS], numbers
    return any(len(comparable(rows).unique()) > MAX_NUMERIC_LEVELS for rows in tried)


def _ranges(values: pa.Array, cuts: list[float], hidden: bool) -> _Levels:
    floats = to_floats(values)
    codes = np.where(np.isnan(floats), len(cuts) + 1, np.searchsorted(cuts, floats, "right"))
    labels: list[Cell] = [*range_labels(cuts), None]
    return _Levels(codes, [HIDDEN] * len(labels) if hidden else labels)


def _cross(levels: dict[str, _Levels], min_rows: int) -> tuple[Integers, list[Slice]]:
    codes, *others = (level.codes for level in levels.values())
    for other in others:
        codes = crossed_ranks(codes, other)
    counts = np.bincount(codes)
    kept = np.flatnonzero(counts >= min_rows)
    example = np.zeros(len(counts), np.int64)
    example[codes] = np.arange(len(codes))
    slices = [
        Slice({name: own.labels[own.codes[row]] for name, own in levels.items()}, rows)
        for row, rows in zip(example[kept].tolist(), counts[kept].tolist(), strict=True)
    ]
    renumbered = np.full(len(counts), len(kept))
    renumbered[kept] = np.arange(len(kept))
    return renumbered[codes], slices
