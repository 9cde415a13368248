"""Generate rows: sample each column, repair the assertions, and reject rows that are invalid."""

import math
from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.validation.assertions import parse_assertions
from schemaops.core.text import counted, quote
from schemaops.engine.stats.arrays import Integers, to_mask
from schemaops.schema.load import SchemaFile
from schemaops.tools.synth.arrays import (
    Columns,
    random_integers,
    replaced,
    row_count,
    seeded,
    stacked_floats,
    take_rows,
    with_rows,
)
from schemaops.tools.synth.domains import Domain
from schemaops.tools.synth.keys import KeySet, without_repeats
from schemaops.tools.synth.row_filter import Rejections, RowFilter, TableState
from schemaops.tools.synth.solver import Solver
from schemaops.tools.synth.statistics import StatisticsFitter, holds_per_chunk

Row = dict[str, Any]
# "one edge" puts one edge case in each row, so it reaches code that drops rows with nulls.
Style = Literal["varied", "ordinary", "one edge"]
_MIN_BATCH_ROWS = 32
_CELLS_PER_CHUNK = 1_000_000
_MAX_CHUNK_ROWS = 50_000
# Enough for a narrow bound on a share, and for the slack that a standardised column is given.
_FITTED_CHUNK_ROWS = 100_000
_MAX_EMPTY_BATCHES = 6
# Each try is slow with more assertions, so a first batch that fails whole ends the search.
_MAX_ASSERTIONS_TO_RETRY = 100
_MAX_FITTING_ROUNDS = 20


class RowSource:
    """Generates valid rows for a schema, with keys unique across all calls."""

    def __init__(
        self,
        file: SchemaFile,
        seed: int,
        pools: Mapping[str, list[Any]],
        snapshot: str | None = None,
        avoid_formulas: bool = False,
    ) -> None:
        """Set up generation. `pools` holds the values that each foreign key may take."""
        self.file, schema = file, file.schema
        self.names = [n for n in schema.columns if not (snapshot and schema.may_lack(snapshot, n))]
        if not self.names:
            raise file.error("There are no columns to draw.", "columns")
        self.domains = {
            name: Domain(file, column, ("columns", name), pools.get(name), avoid_formulas)
            for name, column in schema.columns.items()
        }
        self._with_statistics = [
            name
            for name in self.names
            if (column := schema.columns[name]).stats or column.standardised
            if not column.deprecated and column.type not in ("list", "struct")
        ]
        # A generator for each column, so that a new column leaves the others' values alone, and
        # for each snapshot, so that test rows are no copies of training rows.
        self._randoms = {name: seeded(f"{seed} {snapshot} {name}") for name in schema.columns}
        assertions = {n: e.given(date.today(), {}) for n, e in parse_assertions(file).items()}
        self._solver = Solver(assertions, self.domains, seeded(f"{seed} {snapshot}"))
        self._filter = RowFilter(file, self.domains, self._solver, self.names, snapshot)
        self._keys = [KeySet(names) for names in map(tuple, schema.keys())]
        # Each column starts with its edges, so that none is left to chance.
        self._edges = {
            name: domain.edges.take(self._randoms[name].permutation(len(domain.edges)))
            for name, domain in self.domains.items()
        }
        self._edges_given = self._lone_edges_given = 0

    @property
    def edge_count(self) -> int:
        return sum(len(self._edges[name]) for name in self.names)

    def tables(self, count: int) -> Iterator[pa.Table]:
        """Yield `count` varied rows that also meet `stats` and `standardised`, in chunks."""
        chunks = math.ceil(count / self._chunk_rows(count))
        for chunk in range(chunks):
            done = count * chunk // chunks
            size = count * (chunk + 1) // chunks - done
            state = self._filter.initial_state(self._keys, size)
            rows, rejections = self._draw(size, "varied", state)
            if row_count(rows) < size:
                raise self._filter.too_few_rows_error(rejections, done + row_count(rows), count)
            rows = self._fit_statistics(rows, state, count)
            self._keys = self._filter.updated_state(state, rows).keys
            yield pa.table({name: rows[name] for name in self.names})

    def rows(self, count: int, style: Style) -> list[Row]:
        """Generate up to `count` rows, ignoring `stats`; fewer if the unique keys run out."""
        state = self._filter.initial_state(self._keys, count)
        rows, rejections = self._draw(count, style, state)
        if row_count(rows) < count and all(kind != "key" for kind, *_ in rejections):
            raise self._filter.too_few_rows_error(rejections, row_count(rows), count)
        self._keys = self._filter.updated_state(state, rows).keys
        drawn: list[Row] = pa.table(rows).to_pylist()
        return drawn

    def table(self, rows: list[Row]) -> pa.Table:
        return pa.table(self._columns(rows, self.names))

    def breaks_assertion(self, row: Row) -> bool:
        return bool(self._solver.violations(self._columns([row], list(row))).any())

    def _columns(self, rows: list[Row], names: list[str]) -> Columns:
        return {n: pa.array([row[n] for row in rows], self.domains[n].type) for n in names}

    def _chunk_rows(self, count: int) -> int:
        if not self._with_statistics:
            weight = sum(domain.weight for domain in self.domains.values())
            return min(_MAX_CHUNK_ROWS, max(_MIN_BATCH_ROWS, _CELLS_PER_CHUNK // weight))
        keyed = {name for used in self._keys for name in used.names}
        if all(
            n not in keyed and holds_per_chunk(self.domains[n].column)
            for n in self._with_statistics
        ):
            return _FITTED_CHUNK_ROWS
        return max(count, 1)

    def _draw(self, count: int, style: Style, state: TableState) -> tuple[Columns, Rejections]:
        """Return the rows and, if they are too few, the constraints that rejected the others."""
        parts = [self._columns([], list(self.domains))]
        needed, empty_batches, rejections = count, 0, Rejections()
        size = count
        while needed and empty_batches < _MAX_EMPTY_BATCHES:
            size = min(_MAX_CHUNK_ROWS, max(size, _MIN_BATCH_ROWS))
            rows = self._solver.repair(self._batch(size, min(size, needed), style, state))
            kept, rejected = self._filter.passing(rows, state, np.arange(size), needed)
            if len(kept):
                parts.append(take_rows(rows, kept))
                state = self._filter.updated_state(state, parts[-1])
                needed, empty_batches, rejections = needed - len(kept), 0, Rejections()
            else:
                empty_batches, rejections = empty_batches + 1, rejections + rejected
                if needed == count and len(self.file.schema.assertions) > _MAX_ASSERTIONS_TO_RETRY:
                    break
            # Enough for the rest at this batch's rate of success, but at most twice as many.
            size = min(2 * size, math.ceil(needed * size / max(len(kept), 0.5)))
        return {n: pa.concat_arrays([part[n] for part in parts]) for n in self.domains}, rejections

    def _batch(self, size: int, needed: int, style: Style, state: TableState) -> Columns:
        """Draw `size` candidate rows. Those after the first `needed` replace rejected ones."""
        rows = {}
        for name, domain in self.domains.items():
            random = self._randoms[name]
            if style == "varied":
                edges = self._edges[name][self._edges_given :][:needed]
                rest = domain.draw(random, size - len(edges), domain.varied)
                rows[name] = pa.concat_arrays([edges, rest])
            else:
                rows[name] = domain.draw(random, size, domain.ordinary)
        if style == "varied":
            self._edges_given += needed
        elif style == "one edge":
            self._place_lone_edges(rows, needed)
        rows = self._with_one_hot_groups(rows)
        for used in state.keys:
            rows = without_repeats(rows, needed, used, self.domains, self._randoms[used.names[0]])
        for name in self._filter.parents:
            # Each row refers to itself or to an earlier one.
            referable = self._filter.referable(state, rows, name)
            own_indices = np.arange(len(referable) - size, len(referable))
            indices = random_integers(self._randoms[name], size, 0, own_indices)
            rows[name] = referable.take(pa.array(indices, mask=to_mask(rows[name].is_null())))
        return rows

    def _place_lone_edges(self, rows: Columns, count: int) -> None:
        """Put one edge case in each of the first `count` rows, cycling through the columns."""
        ranked = sorted((n, name) for name in self.names for n in range(len(self._edges[name])))
        for row, (number, name) in enumerate(ranked[self._lone_edges_given :][:count]):
            rows[name] = replaced(rows[name], np.array([row]), self._edges[name].slice(number, 1))
        self._lone_edges_given += count

    def _with_one_hot_groups(self, rows: Columns, before: Columns | None = None) -> Columns:
        """Set exactly one column of each one-hot group, favouring changes made since `before`."""
        rows, count = dict(rows), row_count(rows)
        for names in filter(None, self.file.schema.one_hot.values()):
            priorities = self._randoms[names[0]].random_sample((len(names), count))
            if before:
                now, earlier = (stacked_floats(each, names) == 1 for each in (rows, before))
                # Newly set comes first, then still set, still clear and newly cleared.
                priorities += 3 * now - earlier
            winners = priorities.argmax(axis=0)
            rows |= {n: self.domains[n].flags(winners == place) for place, n in enumerate(names)}
        return rows

    def _fit_statistics(self, rows: Columns, state: TableState, total: int) -> Columns:
        for _ in range(_MAX_FITTING_ROUNDS + 1):
            fitters = {
                name: StatisticsFitter(self.domains[name], rows[name], self._randoms[name])
                for name in self._with_statistics
                if rows[name].null_count < len(rows[name])
            }
            unmet = {name: keys for name, fitter in fitters.items() if (keys := fitter.unmet())}
            if not unmet:
                return rows
            fitted = {name: fitters[name].fitted() for name in unmet}
            differ = [to_mask(pc.not_equal(cells, rows[name])) for name, cells in fitted.items()]
            changed = np.flatnonzero(np.logical_or.reduce(differ))
            if not len(changed):
                break
            rows = self._apply_valid_changes(rows, rows | fitted, changed, state)
        name, keys = next(iter(unmet.items()))
        message = (
            f"Found no table of {counted(total, 'row')} that meets {quote('.'.join(keys))} "
            f"of {quote(name)} along with the other constraints."
        )
        raise self.file.error(message, "columns", name, *keys)

    def _apply_valid_changes(
        self, old: Columns, new: Columns, changed: Integers, state: TableState
    ) -> Columns:
        """Keep each changed row that, once repaired, meets the other constraints."""
        count, before = row_count(old), take_rows(old, changed)
        after = self._with_one_hot_groups(take_rows(new, changed), before)
        # Other columns change first, since a change to a fitted one undoes the fit.
        after = self._solver.repair(self._solver.repair(after, fixed=self._with_statistics))
        accepted = np.ones(len(changed), bool)
        for parent in self._filter.parents.values():
            # Other rows may refer to it.
            accepted &= to_mask(pc.equal(before[parent], after[parent]))
        while True:
            rows = with_rows(old, changed[accepted], take_rows(after, np.flatnonzero(accepted)))
            # Unchanged rows go first, so that they win any clash.
            order = np.isin(np.arange(count), changed[accepted]).argsort(kind="stable")
            passes = np.isin(changed, self._filter.passing(rows, state, order, count)[0])
            if passes[accepted].all():
                return rows
            accepted &= passes
