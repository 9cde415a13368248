"""Whole rows: drawn column by column, mended for the assertions, and kept if all else holds."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from random import Random
from typing import Any, Literal

import pyarrow as pa

from schemaops.checks.validation.assertions import parse_assertions
from schemaops.errors import SchemaopsError
from schemaops.schema.load import SchemaFile
from schemaops.schema.snapshot import KINDS
from schemaops.schema.values import typed_value
from schemaops.stats.split_hash import part_numbers
from schemaops.synth.domains import Domain, Row
from schemaops.synth.shaping import Shape
from schemaops.synth.solver import Solver
from schemaops.text import counted, did_you_mean, listing, quote

# Daring rows have edges everywhere, and ordinary ones none. Lone ones have one edge each, which
# no other cell can hide from code that drops rows.
Mood = Literal["daring", "ordinary", "lone"]
_FEWEST_IN_BATCH = 32
_MOST_IN_BATCH = 20_000
_MOST_FRUITLESS_BATCHES = 6
_MOST_SHAPING_ROUNDS = 20


class RowSource:
    """Keys stay unique over all the rows that one source gives."""

    def __init__(
        self,
        file: SchemaFile,
        seed: int,
        pools: Mapping[str, list[Any]],
        snapshot: str | None = None,
    ) -> None:
        """`pools` holds the values that foreign keys may take."""
        self.file, schema = file, file.schema
        known = [*schema.snapshots, *KINDS]
        if snapshot is not None and snapshot not in known:
            message = f"There is no snapshot {quote(snapshot)}.{did_you_mean(snapshot, known)}"
            raise file.error(message, "snapshots")
        self._snapshot = snapshot
        self.names = [n for n in schema.columns if not (snapshot and schema.may_lack(snapshot, n))]
        if not self.names:
            raise file.error("There are no columns to draw.", "columns")
        self.domains = {
            name: Domain(file, column, ("columns", name), pools.get(name))
            for name, column in schema.columns.items()
        }
        self.shaped = [
            name
            for name in self.names
            if (column := schema.columns[name]).stats or column.standardised
            if not column.deprecated and column.type not in ("list", "struct")
        ]
        # A generator for each column, so that a new column leaves the others' values alone, and
        # for each snapshot, so that test rows are no copies of training rows.
        self._randoms = {name: Random(f"{seed} {snapshot} {name}") for name in schema.columns}
        self.solver = Solver(parse_assertions(file), self.domains, Random(seed))
        self._untried = {
            name: self._randoms[name].sample(domain.edges, len(domain.edges))
            for name, domain in self.domains.items()
        }
        # Each column's first edge comes last, and is taken first.
        ranked = [(n, name) for name in self.names for n in range(len(self._untried[name]))]
        self.lone_edges = [(name, self._untried[name][n]) for n, name in sorted(ranked)[::-1]]
        keys = map(tuple, schema.keys())
        self._taken: dict[tuple[str, ...], set[str]] = {key: set() for key in keys}
        self._parents = {
            name: parent
            for name, column in schema.columns.items()
            for parent in schema.columns
            if column.references == f"{file.name}.{parent}"
        }
        self._verdicts: dict[tuple[str, Any], bool] = {}
        self._referable: dict[str, set[Any]] = {name: set() for name in self._parents.values()}

    def table(self, rows: list[Row]) -> pa.Table:
        columns = [pa.array([row[n] for row in rows], self.domains[n].type) for n in self.names]
        return pa.table(columns, names=self.names)

    def draw(self, count: int, mood: Mood = "daring", at_most: bool = False) -> list[Row]:
        """With `at_most`, running out of unique keys is no error."""
        kept: list[Row] = []
        spare_nulls = self._spare_nulls(count)
        refusals: Counter[tuple[str, ...]] = Counter()
        fruitless = 0
        while len(kept) < count:
            before = len(kept)
            size = min(_MOST_IN_BATCH, max(count - before, _FEWEST_IN_BATCH << fruitless))
            rows = self._batch(size, mood, count - before)
            broken = self.solver.mend(rows)
            for row, false, placed in zip(rows, broken, self._in_snapshot(rows), strict=True):
                refusal = ("assertions", false[0]) if false else self._refusal(row, spare_nulls)
                if refusal or not placed:
                    refusals[refusal or ("split",)] += 1
                elif len(kept) < count:
                    self._keep(row, spare_nulls)
                    kept.append(row)
            fruitless = 0 if len(kept) > before else fruitless + 1
            if not fruitless:
                refusals.clear()
            elif fruitless == _MOST_FRUITLESS_BATCHES:
                if at_most and any(kind == "key" for kind, *_ in refusals):
                    break
                raise self._unmet(refusals, len(kept), count)
        return kept

    def draw_shaped(self, count: int) -> list[Row]:
        """Draw rows that together also meet `stats` and `standardised`."""
        rows = self.draw(count)
        for round_ in range(_MOST_SHAPING_ROUNDS + 1):
            changes: dict[int, Row] = {}
            unmet = None
            for name in self.shaped:
                filled = [number for number, row in enumerate(rows) if row[name] is not None]
                cells = [rows[number][name] for number in filled]
                shape = Shape(self.domains[name], cells, self._randoms[name]) if cells else None
                if shape and (keys := shape.unmet()):
                    unmet = unmet or (name, *keys)
                    for number, old, new in zip(filled, cells, shape.fitted(), strict=True):
                        if new != old:
                            changes.setdefault(number, {})[name] = new
            if not unmet:
                break
            if not changes or round_ == _MOST_SHAPING_ROUNDS:
                raise self.file.error(
                    f"Found no table of {counted(count, 'row')} that meets "
                    f"{quote('.'.join(unmet[1:]))} of {quote(unmet[0])} "
                    "along with the other constraints.",
                    "columns",
                    *unmet,
                )
            self._change(rows, changes)
        return rows

    def _change(self, rows: list[Row], changes: dict[int, Row]) -> None:
        """Make those changes after which the row, mended, still meets all else."""
        tried = [rows[number] | cells for number, cells in changes.items()]
        for row, cells in zip(tried, changes.values(), strict=True):
            for names in self.file.schema.one_hot.values():
                hot = [n for n in names if cells.get(n)] or [n for n in names if row[n]]
                self._make_one_hot(row, hot or [n for n in names if n not in cells] or names, names)
        broken = self.solver.mend(tried)
        spare_nulls = self._spare_nulls(len(rows))
        for name in spare_nulls:
            spare_nulls[name] -= sum(row[name] is None for row in rows)
        verdicts = zip(changes, tried, broken, self._in_snapshot(tried), strict=True)
        for number, row, false, placed in verdicts:
            old = rows[number]
            if false or not placed or any(row[n] != old[n] for n in self._referable):
                continue
            for key, taken in self._taken.items():
                taken.discard(_identity(old, key) or "")
            for name in spare_nulls:
                spare_nulls[name] += old[name] is None
            rows[number] = old if self._refusal(row, spare_nulls) else row
            self._keep(rows[number], spare_nulls)

    def _spare_nulls(self, count: int) -> dict[str, int]:
        return {
            name: int(domain.column.max_null_share * count)
            for name, domain in self.domains.items()
            if domain.column.max_null_share is not None
        }

    def _make_one_hot(self, row: Row, among: list[str], names: list[str]) -> None:
        hot = self._randoms[names[0]].choice(among) if names else None
        row.update({n: typed_value(int(n == hot), self.domains[n].column.type) for n in names})

    def _batch(self, size: int, mood: Mood, needed: int) -> list[Row]:
        columns, daring = {}, mood == "daring"
        for name, domain in self.domains.items():
            untried = self._untried[name]
            edges = [untried.pop() for _ in range(min(needed, size, len(untried)) if daring else 0)]
            one = partial(domain.daring if daring else domain.ordinary, self._randoms[name])
            columns[name] = edges + domain.draw(size - len(edges), one)
        for number in range(min(needed, size, len(self.lone_edges)) if mood == "lone" else 0):
            name, edge = self.lone_edges.pop()
            columns[name][number] = edge
        rows = [
            dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)
        ]
        for names in self.file.schema.one_hot.values():
            for row in rows:
                self._make_one_hot(row, names, names)
        for key, taken in self._taken.items():
            self._spread(rows[:needed], key, taken)
        for name, parent in self._parents.items():
            for number, row in enumerate(rows):
                if row[name] is not None:
                    row[name] = rows[self._randoms[name].randint(0, number)][parent]
        return rows

    def _spread(self, rows: list[Row], key: tuple[str, ...], taken: set[str]) -> None:
        """Redraw the keys that repeat. The last free one of N takes about N tries to find."""
        seen, room = set(taken), 4 * (len(taken) + len(rows))
        fresh: list[tuple[Any, ...]] = []
        for row in rows:
            tries = 0
            while _identity(row, key) in seen:
                tries += 1
                if tries > 2 * room + 100:
                    return
                if not fresh:
                    draws = (
                        self.domains[n].draw(
                            256, partial(self.domains[n].anywhere, self._randoms[n], room)
                        )
                        for n in key
                    )
                    fresh = list(zip(*draws, strict=True))
                row.update(zip(key, fresh.pop(), strict=True))
            if identity := _identity(row, key):
                seen.add(identity)

    def _in_snapshot(self, rows: list[Row]) -> list[bool]:
        split = self.file.schema.split
        if not split or self._snapshot not in split.shares:
            return [True] * len(rows)
        keys = [pa.array([row[n] for row in rows], self.domains[n].type) for n in split.key]
        numbers = part_numbers(keys, split.salt or "", split.shares)
        placed: list[bool] = (numbers == sorted(split.shares).index(self._snapshot)).tolist()
        return placed

    def _refusal(self, row: Row, spare_nulls: dict[str, int]) -> tuple[str, ...] | None:
        if len(self.names) > 1 and all(row[name] is None for name in self.names):
            # In CSV, that would be a spreadsheet's padding and no row.
            return ("columns", self.names[0], "nullable")
        for key, taken in self._taken.items():
            if _identity(row, key) in taken:
                return ("key", *key)
        for group, names in self.file.schema.one_hot.items():
            ones = sorted(str(float(row[name] or 0)) for name in names)
            fit = all(row[n] is not None and self._fits(n, row[n]) for n in names)
            if names and not (fit and ones == ["0.0"] * (len(names) - 1) + ["1.0"]):
                return ("one_hot", group)
        for name, spare in spare_nulls.items():
            if row[name] is None and not spare:
                return ("columns", name, "max_null_share")
        for name, parent in self._parents.items():
            known = row[name] in (None, row[parent]) or row[name] in self._referable[parent]
            if not known or not self._fits(name, row[name]):
                return ("columns", name, "references")
        return None

    def _fits(self, name: str, value: Any) -> bool:
        if (name, value) not in self._verdicts:
            self._verdicts[name, value] = self.domains[name].allows([value])[0]
        return self._verdicts[name, value]

    def _keep(self, row: Row, spare_nulls: dict[str, int]) -> None:
        for key, taken in self._taken.items():
            if identity := _identity(row, key):
                taken.add(identity)
        for name in spare_nulls:
            spare_nulls[name] -= row[name] is None
        for name, values in self._referable.items():
            values.add(row[name])

    def _unmet(self, refusals: Counter[tuple[str, ...]], found: int, count: int) -> SchemaopsError:
        (kind, *names), _ = refusals.most_common(1)[0]
        start = f"Found {f'only {found:,}' if found else 'none'} of {counted(count, 'row')}"
        if kind == "key":
            message = (
                f"{start} in which {listing(names)} {'is' if len(names) == 1 else 'are'} unique."
            )
            return self.file.error(
                f"{message} Ask for fewer, or allow more values.", "columns", names[0]
            )
        if kind == "assertions":
            rivals = [key[1] for key in refusals if key[0] == kind and key[1] != names[0]]
            message = (
                f"{start} that meet the assertion {quote(names[0])} along with "
                f"{f'{listing(rivals)} and ' if rivals else ''}the columns' own constraints."
            )
            return self.file.error(message, kind, *names)
        what = f"`{names[1] if kind == 'columns' else kind}`" + (
            f" of {quote(names[0])}" if names else ""
        )
        return self.file.error(f"{start} that meet {what}.", kind, *names)


def _identity(row: Row, key: tuple[str, ...]) -> str | None:
    """As for `check`, a key with a null never repeats."""
    cells = [row[name] for name in key]
    return (
        None
        if None in cells
        else repr([c.normalize() if hasattr(c, "normalize") else c for c in cells])
    )
