"""Detect shifts in the joint distribution of two columns: within a slice, or in their relation."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from schemaops.checks.skew.column_kinds import ColumnKind
from schemaops.checks.skew.pair import Pair
from schemaops.checks.skew.rows import Rows, Variable, count
from schemaops.checks.skew.shifts import MIN_CHANGE, ShareTest, Shift, Sides
from schemaops.checks.slices import MAX_NUMERIC_LEVELS, Partition, partitions
from schemaops.engine.stats.arrays import Floats, Integers, Mask
from schemaops.engine.stats.ranks import quantile_bins

# Limits on the search, to about a second: column-partition pairs, and those pairs times rows.
_MAX_PAIRS, _MAX_WORK, _MIN_PARTITIONS = 3000, 60_000_000, 4
_MIN_SLICE_ROWS = 20
# The values whose own shares are tested in a slice: how many at most, and the rows that each needs.
_MAX_VALUES, _MIN_VALUE_ROWS = 200, 4
_BINS = 12
# Pairs grow with the square of the columns, so a wide table is tested in batches of this many.
_MAX_TOGETHER = 500
# Shifts kept for each column: enough to identify the cause, even if all columns changed.
_MAX_KEPT = 50


class _Cells(NamedTuple):
    """A column's histogram cells: one per common value, bins for the rest, and null last."""

    of_code: Integers
    # The cells that hold a single value or null and, for numbers, those that end a quantile bin.
    values: Integers
    cuts: Integers


class Joint:
    def __init__(self, pair: Pair, rows: Rows, kinds: Mapping[str, ColumnKind]) -> None:
        self._rows, self._kinds = rows, {n: k for n, k in kinds.items() if rows.has_flat(n)}
        found = self._partitions(pair) if self._kinds else []
        # Declared, categorical and numeric slices each get their own multiple-testing correction,
        # so that the many numeric ranges do not reduce the power of the others.
        self._families: dict[tuple[bool, bool], list[Partition]] = {}
        for partition in found:
            by_number = not partition.declared and rows[partition.columns[0]].is_numeric
            self._families.setdefault((partition.declared, by_number), []).append(partition)

    def shifts(
        self, sides: Sides, test: ShareTest, like: Collection[Shift] | None = None
    ) -> Iterator[Shift]:
        """Yield shifts within slices and in correlations. `like` limits the columns tested."""
        wanted = {(shift.column, shift.others) for shift in like or () if shift.slice}
        for name, kind in self._kinds.items():
            for (_, by_number), family in self._families.items():
                others = [by for by in family if name not in by.columns]
                if any(like is None or (name, by.columns) in wanted for by in others):
                    own = test.indirect().divided(4 if by_number else 1)
                    yield from self._in_slices(name, kind, others, sides, own)
        numbers = [name for name, kind in self._kinds.items() if kind == "number"]
        related = set(numbers) if like is None else {s.column for s in like if not s.slice}
        for start in range(0, len(numbers) if related else 0, _MAX_TOGETHER):
            run = numbers[start : start + _MAX_TOGETHER]
            yield from self._relations(run, related, sides, test.indirect())

    def _partitions(self, pair: Pair) -> list[Partition]:
        rows = self._rows
        categories = [name for name, kind in self._kinds.items() if kind == "category"]
        numbers = [name for name, kind in self._kinds.items() if kind == "number"]
        pairs = min(_MAX_PAIRS, _MAX_WORK // len(rows.table))
        limit = max(_MIN_PARTITIONS, pairs // len(self._kinds))
        if len(categories) + len(numbers) > limit:
            # A wide table cannot be sliced by every column, so drop the continuous ones first.
            numbers = [name for name in numbers if rows[name].distinct <= MAX_NUMERIC_LEVELS]
        if len(search := categories + numbers) > limit:
            pair.skipped(
                f"Slices were searched by {limit} of {len(search):,} columns. List those that "
                "matter under `slices`."
            )
        snapshots = pair.before, pair.after
        return partitions(
            pair.dataset, rows.table, snapshots, search[:limit], _MIN_SLICE_ROWS, True
        )

    def _in_slices(
        self,
        name: str,
        column_kind: ColumnKind,
        family: Sequence[Partition],
        sides: Sides,
        test: ShareTest,
    ) -> Iterator[Shift]:
        """Yield the strongest shift of each kind in each partition."""
        variable = self._rows[name]
        cells = _cells(variable, column_kind)
        width = int(cells.of_code[-1]) + 1
        # Rows by side, slice and cell. Rows on neither side, or in no slice, are counted apart.
        cell_and_side = 3 * cells.of_code[variable.codes] + np.where(sides[0], 0, 2 - sides[1])
        counted = [
            np.bincount(by.codes * (3 * width) + cell_and_side, minlength=size)[:size]
            for by in family
            for size in [3 * width * len(by.slices)]
        ]
        counts = np.concatenate(counted).reshape(-1, width, 3).transpose(2, 0, 1)[:2]
        slices = [(by, code) for by in family for code in range(len(by.slices))]
        totals = counts.sum(2, keepdims=True)
        filled = totals - counts[..., -1:]
        for kind, tested, hits, sizes in (
            ("slice null", cells.values[-1:], counts[..., -1:], totals),
            ("slice value", cells.values[:-1], counts[..., cells.values[:-1]], filled),
            ("slice cut", cells.cuts, counts.cumsum(2)[..., cells.cuts], filled),
        ):
            seen = set()
            found = test.run(name, kind, hits, sizes)
            if kind == "slice value" and column_kind == "number":
                # A spike in one default value is the likeliest fault, so test it more leniently.
                rose = hits[1] * sizes[0] > hits[0] * sizes[1]
                found = test.divided(1 / 8).run(name, kind, hits, sizes, rose)
            for at, shift in islice(found, _MAX_KEPT):
                (by, code), cell = slices[at // len(tested)], tested[at % len(tested)]
                if shift.size >= MIN_CHANGE and id(by) not in seen:
                    seen.add(id(by))
                    shift.others, shift.declared = by.columns, by.declared
                    shift.slice, shift.in_slice = by.slices[code], by.codes == code
                    shift.indicator = partial(_in_cell, variable, cells, kind, cell)
                    yield shift

    def _relations(
        self, run: Sequence[str], names: Collection[str], sides: Sides, test: ShareTest
    ) -> Iterator[Shift]:
        """Detect changed correlations between numeric columns, using Blomqvist's beta."""
        signs = np.array([_signs(self._rows[name]) for name in run], np.float32)
        agreeing, known = [], []
        for side in sides:
            own = signs[:, side]
            # Sums of ones are exact, in whatever order a machine adds them.
            known.append(
                np.abs(own) @ np.abs(own).T if (own == 0).any() else count((side, side))[0]
            )
            agreeing.append((own @ own.T + known[-1]) / 2)
        hits = np.array(agreeing)
        sizes = np.array([np.broadcast_to(size, hits.shape[1:]) for size in known])
        for i, name in enumerate(run):
            found = test.run(name, "relation", hits[:, i], sizes[:, i]) if name in names else ()
            for j, shift in islice(found, _MAX_KEPT):
                shift.others = (run[j],)
                shift.indicator = partial(_agree, self._rows[name], self._rows[run[j]])
                yield shift


def _cells(variable: Variable, kind: ColumnKind) -> _Cells:
    counts = variable.counts
    least = max(
        _MIN_VALUE_ROWS, int(np.sort(counts)[-_MAX_VALUES:][0]) * (len(counts) > _MAX_VALUES) + 1
    )
    if kind == "open":
        least = max(least, int(MIN_CHANGE * len(variable.codes)))
    is_common = (counts >= least) & (kind in ("number", "category", "open"))
    is_common[-1] = True
    starts_bin = np.zeros(len(counts), np.bool_)
    if kind == "number" and variable.distinct > 2:
        starts_bin[1:-1] = np.diff(quantile_bins(counts[:-1], _BINS)) > 0
    starts_cell = is_common | starts_bin | np.append(True, is_common[:-1])
    cell = starts_cell.cumsum() - 1
    return _Cells(cell, cell[is_common], cell[starts_bin] - 1)


def _in_cell(variable: Variable, cells: _Cells, kind: str, cell: int) -> Floats:
    own = cells.of_code[variable.codes]
    hits: Mask = own <= cell if kind == "slice cut" else own == cell
    return hits.astype(np.float64) if kind == "slice null" else variable.indicator(hits)


def _signs(variable: Variable) -> Floats:
    """Return -1 below the median, 1 above it and 0 for null. Ties go to the smaller side."""
    counts = variable.counts[:-1]
    is_above = counts.cumsum() - counts / 2 > counts.sum() / 2
    signs: Floats = np.append(np.where(is_above, 1.0, -1.0), 0)[variable.codes]
    return signs


def _agree(one: Variable, other: Variable) -> Floats:
    product = _signs(one) * _signs(other)
    return np.where(product, product > 0, np.nan)
