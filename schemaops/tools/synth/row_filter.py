"""Reject generated rows that break a constraint over several columns or rows."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import counted, listing, quote
from schemaops.engine.stats.arrays import Integers, Mask, to_mask
from schemaops.engine.stats.split_hash import part_numbers
from schemaops.schema.load import SchemaFile
from schemaops.tools.synth.arrays import Columns, row_count, stacked_floats, to_array
from schemaops.tools.synth.domains import Domain
from schemaops.tools.synth.keys import KeySet
from schemaops.tools.synth.solver import Solver

# How many rows each constraint rejected, by its place in the schema or by `key` and its columns.
Rejections = Counter[tuple[str, ...]]


class TableState(NamedTuple):
    """The keys used, nulls still allowed and values to refer to, given the rows kept so far."""

    keys: list[KeySet]
    # By column: how many more cells may be null.
    nulls_left: dict[str, int]
    # By column that refers to another of its own table: the values that it may take.
    referable: Columns


class RowFilter:
    def __init__(
        self,
        file: SchemaFile,
        domains: Mapping[str, Domain],
        solver: Solver,
        names: list[str],
        snapshot: str | None,
    ) -> None:
        """Set up the filter for a snapshot whose columns are `names`."""
        self._file, self._domains, self._solver = file, domains, solver
        self._names, self._snapshot = names, snapshot
        self.parents = own_references(file)

    def initial_state(self, keys: list[KeySet], count: int) -> TableState:
        """Return the starting state for a table of `count` rows."""
        limits = {name: domain.column.max_null_share for name, domain in self._domains.items()}
        spare = {name: int(limit * count) for name, limit in limits.items() if limit is not None}
        return TableState(
            keys, spare, {n: pa.nulls(0, self._domains[n].type) for n in self.parents}
        )

    def updated_state(self, state: TableState, rows: Columns) -> TableState:
        every_row = np.arange(row_count(rows))
        return TableState(
            [used.extended(rows, every_row) for used in state.keys],
            {name: spare - rows[name].null_count for name, spare in state.nulls_left.items()},
            {name: self.referable(state, rows, name) for name in self.parents},
        )

    def referable(self, state: TableState, rows: Columns, name: str) -> pa.Array:
        """Return the values that a self-referencing column may take: earlier rows first."""
        parents, type_ = rows[self.parents[name]], self._domains[name].type
        if parents.type != type_:
            parents = to_array(parents.to_pylist(), type_)
        return pa.concat_arrays([state.referable[name], parents])

    def passing(
        self, rows: Columns, state: TableState, order: Integers, max_rows: int
    ) -> tuple[Integers, Rejections]:
        """Return up to `max_rows` rows that are valid together. Earlier ones in `order` win."""
        schema, rejections = self._file.schema, Rejections()

        def reject(at_fault: Mask, *constraint: str) -> None:
            nonlocal order
            if count := int(at_fault[order].sum()):
                rejections[constraint] += count
                order = order[~at_fault[order]]

        for name, is_false in zip(schema.assertions, self._solver.violations(rows), strict=True):
            reject(is_false, "assertions", name)
        reject(self._are_blank(rows), "columns", self._names[0], "nullable")
        for group, names in schema.one_hot.items():
            if names:
                reject(~self._are_one_hot(rows, names), "one_hot", group)
        reject(~self._are_in_snapshot(rows), "split")
        for used in state.keys:
            reject(used.repeats(rows, order), "key", *used.names)
        for name, spare in state.nulls_left.items():
            nulls = order[to_mask(rows[name].is_null())[order]]
            reject(
                np.isin(np.arange(row_count(rows)), nulls[spare:]),
                "columns",
                name,
                "max_null_share",
            )
        order = order[:max_rows]
        # Rejecting a row also rejects those that refer to it.
        before = None
        while self.parents and before != len(order):
            before = len(order)
            for name in self.parents:
                reject(self._are_dangling(rows, state, order, name), "columns", name, "references")
        return order, rejections

    def _are_blank(self, rows: Columns) -> Mask:
        """Return a mask of the all-null rows, which would be skipped as padding in a CSV file."""
        blank = np.full(row_count(rows), len(self._names) > 1)
        for name in self._names:
            if not blank.any():
                break
            blank &= to_mask(rows[name].is_null())
        return blank

    def _are_one_hot(self, rows: Columns, names: list[str]) -> Mask:
        flags = stacked_floats(rows, names)
        fits = np.isin(flags, (0, 1)) & [self._domains[n].allows(rows[n]) for n in names]
        verdicts: Mask = fits.all(0) & (flags.sum(0) == 1)
        return verdicts

    def _are_in_snapshot(self, rows: Columns) -> Mask:
        split = self._file.schema.split
        if not split or self._snapshot not in split.shares:
            return np.ones(row_count(rows), bool)
        parts = part_numbers([rows[name] for name in split.key], split.salt or "", split.shares)
        verdicts: Mask = parts == sorted(split.shares).index(self._snapshot)
        return verdicts

    def _are_dangling(self, rows: Columns, state: TableState, kept: Integers, name: str) -> Mask:
        parent, cells = self.parents[name], rows[name]
        known = self.referable(state, {parent: rows[parent].take(kept)}, name)
        is_found = to_mask(pc.or_(cells.is_null(), pc.is_in(cells, known)))
        return ~(is_found & self._domains[name].allows(cells))

    def too_few_rows_error(self, rejections: Rejections, found: int, count: int) -> SchemaopsError:
        """Build the error for too few valid rows, naming the constraint that rejected the most."""
        (kind, *names), _ = rejections.most_common(1)[0]
        start = f"Found {f'only {found:,}' if found else 'none'} of {counted(count, 'row')}"
        if kind == "key":
            unique = f"{listing(names)} {'is' if len(names) == 1 else 'are'} unique"
            message = f"{start} in which {unique}. Ask for fewer, or allow more values."
            return self._file.error(message, "columns", names[0])
        if kind == "assertions":
            conflicting = [key[1] for key in rejections if key[0] == kind and key[1] != names[0]]
            others = f"{listing(conflicting)} and " if conflicting else ""
            what = (
                f"the assertion {quote(names[0])} along with {others}the columns' own constraints"
            )
        else:
            key = names[1] if kind == "columns" else kind
            what = f"`{key}` of {quote(names[0])}" if names else f"`{key}`"
        return self._file.error(f"{start} that meet {what}.", kind, *names)


def own_references(file: SchemaFile) -> dict[str, str]:
    """Map each foreign key that refers to its own dataset to the column it refers to."""
    targets = {f"{file.name}.{name}": name for name in file.schema.columns}
    references = {name: column.references for name, column in file.schema.columns.items()}
    return {name: targets[target] for name, target in references.items() if target in targets}
