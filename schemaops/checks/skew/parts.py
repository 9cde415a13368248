"""Tests within each slice: of each common value's share, of nulls, and of cumulative shares."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from schemaops.checks.skew.nature import Nature
from schemaops.checks.skew.rows import Rows
from schemaops.checks.skew.signals import Signal, effect_of
from schemaops.checks.slices import Partition
from schemaops.stats.arrays import Floats, Integers, Mask
from schemaops.stats.tails import fisher_tail, normal_threshold, share_scores

# Twice what a whole column needs, since some slice of real traffic is always a little off.
LEAST_SLICE_EFFECT = 0.2
_LEAST_SLICE_CHANGE = 0.02
_MOST_VALUES = 200
_BINS = 12
# No weaker result could be significant.
_WORTH_KEEPING = 3.5


class _Column(NamedTuple):
    """Rows by cell. A cell is a common value or null, or else all other values within one bin."""

    name: str
    # A number stuck on one value is the likeliest outage, and has more of the budget.
    value_kind: str
    # Twice the row's cell, plus 1 if it is from the later snapshot.
    cells: Integers
    is_value: Mask
    # For numbers: the cells after which to cut.
    cuts: Integers


def slice_signals(
    rows: Rows, partitions: Sequence[Partition], natures: Mapping[str, Nature]
) -> Iterator[Signal]:
    """Yield the strongest signal of each kind for each column and partition."""
    weights = [_weight(rows, partition) for partition in partitions]
    for name, nature in natures.items():
        if others := [at for at, by in enumerate(partitions) if name not in by.columns]:
            tests = [sum(weights) / weights[at] for at in others]
            yield from _test(_cells(rows, name, nature), [partitions[at] for at in others], tests)


def _weight(rows: Rows, partition: Partition) -> float:
    """Outages follow what users declare, then categories, and seldom the values of a number."""
    if partition.declared:
        return 4
    (name,) = partition.columns
    if not rows.is_numeric(name):
        return 1
    return 0.1 if isinstance(partition.slices[0].labels[name], str) else 0.3


def _cells(rows: Rows, name: str, nature: Nature) -> _Column:
    codes, counts = rows.levels(name)
    least = max(
        4, int(np.sort(counts)[-_MOST_VALUES - 1 :][0]) + 1 if len(counts) > _MOST_VALUES else 0
    )
    common = (counts >= least) & (nature in ("number", "category"))
    if nature == "open":
        common = counts >= max(least, 0.005 * len(codes))
    common[-1] = True
    starts = common | np.roll(common, 1)
    cut_before = np.zeros(len(counts), np.bool_)
    if nature == "number":
        bins = (counts.cumsum() - counts / 2) * _BINS // max(counts[:-1].sum(), 1)
        cut_before[1:-1] = np.diff(bins[:-1]) > 0
    cell = (starts | cut_before).cumsum() - 1
    is_value = np.bincount(cell, common) > 0
    kind = "slice-value" if nature == "number" else "slice-share"
    return _Column(name, kind, 2 * cell[codes] + rows.is_after, is_value, cell[cut_before] - 1)


def _test(
    column: _Column, partitions: Sequence[Partition], tests: Sequence[float]
) -> Iterator[Signal]:
    """The slices of all partitions are stacked, since numpy's cost is mostly by the call."""
    cells = len(column.is_value)
    counts = np.concatenate([_count(column, partition) for partition in partitions], axis=1)
    starts = np.cumsum([0, *(len(partition.slices) for partition in partitions)])
    totals = counts.sum(2, keepdims=True)
    filled = totals - counts[..., -1:]
    values = np.flatnonzero(column.is_value)
    # Null's share is of all rows, and the others' of those that have a value.
    sizes = np.where(values == cells - 1, totals, filled)
    below = counts.cumsum(2)[..., column.cuts]
    for kind, events, hits, own_sizes in (
        (column.value_kind, values, counts[..., values], sizes),
        ("slice-cut", column.cuts, below, np.broadcast_to(filled, below.shape)),
    ):
        for best in _strongest(hits, own_sizes, starts, kind != "slice-cut"):
            partition, chosen, cell = (
                partitions[best.partition],
                events[best.event],
                column.cells // 2,
            )
            is_hit = cell == chosen if kind != "slice-cut" else cell <= chosen
            scores = np.where((cell == cells - 1) & (chosen != cells - 1), np.nan, is_hit)
            yield Signal(
                column.name,
                kind,
                best.z,
                tests[best.partition] * len(partition.slices) * best.tests,
                float(effect_of(*best.shares)),
                *best.shares,
                score=lambda _, scores=scores: scores,  # type: ignore[misc]
                others=partition.columns,
                slice=partition.slices[best.code],
                within=partition.codes == best.code,
                declared=partition.declared,
            )


def _count(column: _Column, partition: Partition) -> Floats:
    """Rows by side, slice and cell."""
    slices, cells = len(partition.slices), len(column.is_value)
    places = partition.codes * (2 * cells)
    places += column.cells
    counted = np.bincount(places, minlength=(slices + 1) * 2 * cells).reshape(-1, cells, 2)
    return counted[:slices].transpose(2, 0, 1).astype(np.float64, order="C")


class _Best(NamedTuple):
    partition: int
    code: int
    event: int
    z: float
    # Within the slice.
    tests: float
    shares: tuple[float, float]


def _strongest(hits: Floats, sizes: Floats, starts: Integers, by_value: bool) -> Iterator[_Best]:
    """Both are by side, slice and event. `starts` are the partitions' first slices."""
    (a, b), (n, m) = hits, sizes
    pooled, total = a + b, n + m
    # Pearson's z overstates, and is cheap: it picks the few cells that are worth a closer look.
    excess = np.maximum(np.abs(b * n - a * m) - total / 2, 0)
    worth = excess**2 * total > _WORTH_KEEPING**2 * np.maximum(n * m * pooled * (total - pooled), 1)
    if not worth.any():
        return
    at = np.nonzero(worth)
    shares = a[at] / n[at], b[at] / m[at]
    z = np.abs(share_scores(b[at], m[at], a[at], n[at]))
    z *= effect_of(*shares) >= LEAST_SLICE_EFFECT
    z *= np.abs(shares[1] - shares[0]) >= _LEAST_SLICE_CHANGE
    tests: Floats = np.full(len(z), float(a.shape[1]))
    if by_value:
        # Only values with rows enough to be significant in this slice count as tests.
        side = np.maximum(np.minimum(n, m), 1) / np.maximum(total, 2)
        testable = np.maximum((pooled * np.log(side) <= np.log(1e-5)).sum(1), 1)
        tests = 2 / (1 / testable[at[0]] + pooled[at] / total[at])
    surprise, owners = z**2 / 2 - np.log(tests), starts.searchsorted(at[0], "right") - 1
    for partition in sorted(set(owners[z >= _WORTH_KEEPING].tolist())):
        best = int(np.argmax(np.where(owners == partition, surprise, -np.inf)))
        if z[best] < _WORTH_KEEPING:
            continue
        cell = int(at[0][best]), int(at[1][best])
        sides = [(int(a[cell]), int(n[cell])), (int(b[cell]), int(m[cell]))]
        old, new = float(shares[0][best]), float(shares[1][best])
        low, high = sides if new > old else sides[::-1]
        exact = normal_threshold(fisher_tail(*high, *low)) if z[best] < 8 else float(z[best])
        code = cell[0] - int(starts[partition])
        yield _Best(partition, code, cell[1], exact, float(tests[best]), (old, new))
