"""Tests within each slice: of each common value's share, of nulls, and of cumulative shares."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from schemaops.checks.skew.nature import Nature
from schemaops.checks.skew.rows import Rows
from schemaops.checks.skew.signals import LEAST_EFFECT, RowScores, Signal, cohens_h
from schemaops.checks.slices import Partition
from schemaops.engine.stats.arrays import Floats, Integers, Mask
from schemaops.engine.stats.tails import fisher_tail, normal_threshold, share_scores

# Twice what a whole column needs, since some slice of real traffic is always a little off.
_LEAST_SLICE_EFFECT = 2 * LEAST_EFFECT
_LEAST_SLICE_CHANGE = 0.02
# The values whose own shares are tested: how many at most, and the rows that each needs.
_MOST_VALUES, _FEWEST_VALUE_ROWS = 200, 4
_LEAST_OPEN_SHARE = 0.005
_BINS = 12
# No weaker result could be significant, and no stronger one needs the exact test.
_LEAST_Z, _CERTAIN_Z = 3.5, 8
# A value counts as a test if chance would put all its rows on one side less often than this.
_TESTABLE_CHANCE = 1e-5
# Shares of the budget. Outages follow what users declare, then categories, and seldom numbers.
_DECLARED_WEIGHT, _CATEGORY_WEIGHT, _NUMBER_WEIGHT, _RANGE_WEIGHT = 4, 1, 0.3, 0.1


class _Cells(NamedTuple):
    """A column's rows by cell: a common value, all other values within one bin, or (last) null."""

    of_row: Integers
    # By cell: whether it is one value, or null.
    is_value: Mask
    # For numbers: the cells after which to cut.
    cuts: Integers

    @property
    def null(self) -> int:
        return len(self.is_value) - 1


def slice_signals(
    rows: Rows, partitions: Sequence[Partition], natures: Mapping[str, Nature]
) -> Iterator[Signal]:
    """Yield the strongest signal of each kind for each column and partition."""
    weights = [_weight(rows, partition) for partition in partitions]
    for name, nature in natures.items():
        if others := [at for at, by in enumerate(partitions) if name not in by.columns]:
            tests = [sum(weights) / weights[at] for at in others]
            yield from _test(rows, name, nature, [partitions[at] for at in others], tests)


def _weight(rows: Rows, partition: Partition) -> float:
    if partition.declared:
        return _DECLARED_WEIGHT
    (name,) = partition.columns
    if not rows.is_numeric(name):
        return _CATEGORY_WEIGHT
    return _RANGE_WEIGHT if isinstance(partition.slices[0].labels[name], str) else _NUMBER_WEIGHT


def _cells(rows: Rows, name: str, nature: Nature) -> _Cells:
    codes, counts = rows.levels(name).codes, rows.levels(name).counts
    fewest: float = _FEWEST_VALUE_ROWS
    if np.count_nonzero(counts >= fewest) > _MOST_VALUES:
        fewest = int(np.sort(counts)[-_MOST_VALUES - 1]) + 1
    if nature == "open":
        fewest = max(fewest, _LEAST_OPEN_SHARE * len(codes))
    is_common = (counts >= fewest) & (nature in ("number", "category", "open"))
    is_common[-1] = True
    starts_bin = np.zeros(len(counts), np.bool_)
    if nature == "number":
        bins = np.floor((counts.cumsum() - counts / 2) * _BINS / max(counts[:-1].sum(), 1))
        starts_bin[1:-1] = bins[1:-1] > bins[:-2]
    starts_cell = is_common | starts_bin
    starts_cell[1:] |= is_common[:-1]
    starts_cell[0] = True
    cell = starts_cell.cumsum() - 1
    return _Cells(cell.take(codes), is_common[starts_cell], cell[starts_bin] - 1)


def _test(
    rows: Rows, name: str, nature: Nature, partitions: Sequence[Partition], tests: Sequence[float]
) -> Iterator[Signal]:
    """The slices of all partitions are stacked, since numpy's cost is mostly by the call."""
    cells = _cells(rows, name, nature)
    counts = _count(cells, rows.is_after, partitions)
    starts = np.cumsum([0, *(len(partition.slices) for partition in partitions)])
    totals = counts.sum(2, keepdims=True)
    filled = totals - counts[..., -1:]
    values = np.flatnonzero(cells.is_value)
    # A number stuck on one value is the likeliest outage, and has more of the budget.
    value_kind = "slice-value" if nature == "number" else "slice-share"
    # Null's share is of all rows, and the others' of those that have a value.
    value_sizes = np.where(values == cells.null, totals, filled)
    kinds = [(value_kind, values, counts[..., values], value_sizes)]
    if len(cells.cuts):
        below = counts.cumsum(2)[..., cells.cuts]
        kinds.append(("slice-cut", cells.cuts, below, filled.repeat(len(cells.cuts), 2)))
    for kind, tested, hits, sizes in kinds:
        is_cut = kind == "slice-cut"
        for best in _strongest(hits, sizes, starts, is_cut):
            partition = partitions[best.partition]
            yield Signal(
                name,
                kind,
                best.z,
                tests[best.partition] * len(partition.slices) * best.tests,
                float(cohens_h(*best.shares)),
                *best.shares,
                row_scores=_row_scores(name, nature, int(tested[best.share]), is_cut),
                others=partition.columns,
                slice=partition.slices[best.slice],
                in_slice=partition.codes == best.slice,
                declared=partition.declared,
            )


def _row_scores(name: str, nature: Nature, cell: int, is_cut: bool) -> RowScores:
    def row_scores(rows: Rows) -> Floats:
        cells = _cells(rows, name, nature)
        is_hit = cells.of_row <= cell if is_cut else cells.of_row == cell
        return is_hit.astype(np.float64) if cell == cells.null else rows.scores(name, is_hit)

    return row_scores


def _count(cells: _Cells, is_after: Mask, partitions: Sequence[Partition]) -> Floats:
    """Rows by side, slice and cell."""
    width, cell_and_side = 2 * len(cells.is_value), 2 * cells.of_row + is_after
    counted = []
    for partition in partitions:
        size = len(partition.slices) * width
        # Rows that are in no slice are counted past the end.
        counted.append(np.bincount(partition.codes * width + cell_and_side, minlength=size)[:size])
    counts = np.concatenate(counted).reshape(-1, len(cells.is_value), 2)
    return counts.transpose(2, 0, 1).astype(np.float64, order="C")


class _Best(NamedTuple):
    partition: int
    # Places among the partition's slices, and among the shares that were tested.
    slice: int
    share: int
    z: float
    # Within the slice.
    tests: float
    shares: tuple[float, float]


def _strongest(hits: Floats, sizes: Floats, starts: Integers, is_cut: bool) -> Iterator[_Best]:
    """`hits` and `sizes` are by side, slice and share. Each partition begins at its `starts`."""
    pooled, total = hits[0] + hits[1], sizes[0] + sizes[1]
    # Pearson's z overstates, and is cheap: it picks the few shares that are worth a closer look.
    excess = np.maximum(np.abs(hits[1] * sizes[0] - hits[0] * sizes[1]) - total / 2, 0)
    variance = np.maximum(sizes[0] * sizes[1] * pooled * (total - pooled), 1)
    slices, shares = np.nonzero(excess**2 * total > _LEAST_Z**2 * variance)
    if not len(slices):
        return
    (old_hits, new_hits), (old_rows, new_rows) = hits[:, slices, shares], sizes[:, slices, shares]
    old, new = old_hits / old_rows, new_hits / new_rows
    is_real = (cohens_h(old, new) >= _LEAST_SLICE_EFFECT) & (abs(new - old) >= _LEAST_SLICE_CHANGE)
    z = np.abs(share_scores(new_hits, new_rows, old_hits, old_rows)) * is_real
    tests: Floats = np.full(len(z), float(hits.shape[2]))
    if not is_cut:
        # As for whole columns: half of the budget evenly, and half by rows.
        smaller_side = np.maximum(sizes.min(0), 1) / np.maximum(total, 2)
        testable = (pooled * np.log(smaller_side) <= np.log(_TESTABLE_CHANCE)).sum(1)
        tests = 2 / (1 / np.maximum(testable[slices], 1) + (pooled / total.clip(1))[slices, shares])
    strength, owners = z**2 / 2 - np.log(tests), starts.searchsorted(slices, "right") - 1
    for partition in sorted(set(owners[z >= _LEAST_Z].tolist())):
        at = int(np.argmax(np.where(owners == partition, strength, -np.inf)))
        score = float(z[at])
        if score < _LEAST_Z:
            continue
        if score < _CERTAIN_Z:
            sides = (int(old_hits[at]), int(old_rows[at])), (int(new_hits[at]), int(new_rows[at]))
            low, high = sides if new[at] > old[at] else sides[::-1]
            score = normal_threshold(fisher_tail(*high, *low))
        slice_, both = int(slices[at] - starts[partition]), (float(old[at]), float(new[at]))
        yield _Best(partition, slice_, int(shares[at]), score, float(tests[at]), both)
