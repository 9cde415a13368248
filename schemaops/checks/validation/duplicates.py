"""Detect more duplicate rows than chance explains, as when a file is loaded twice."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.validation.wording import rows_of
from schemaops.core.text import percent, quote
from schemaops.data.readers.block import Block
from schemaops.engine.measures import Measure
from schemaops.engine.stats.arrays import Hashes, Integers
from schemaops.engine.stats.hashing import hash_rows

# Real tables hold a few repeats, such as the bookings of one travel party.
_MIN_SHARE, _MIN_REPEATS = 0.1, 10
# Chance is worked out for independent columns. Real ones are correlated, and agree more often.
_MIN_TIMES_CHANCE = 100
# Free text of this many bytes is not written twice by chance.
_LONG_TEXT = 40
_SAMPLE_SIZE, _SCREENED_COLUMNS = 2048, 3


class RowCounts(NamedTuple):
    # The least distinct row hashes, a k-minimum-values sketch, and the rows of each.
    hashes: Hashes
    counts: Integers
    # The chance that two rows are equal if their columns are independent.
    chance: float

    def is_beyond_chance(self, repeats: float, rows: int) -> bool:
        return repeats > _MIN_TIMES_CHANCE * self.chance * rows**2 / 2


class CountRows(Measure[RowCounts], frozen=True):
    columns: tuple[str, ...]
    # How many hashes are kept, and how many of the columns go into them.
    size: int
    hashed: int | None = None

    def reads(self) -> Collection[str]:
        return self.columns

    def scan(self, block: Block) -> RowCounts:
        cells = (block.cells(name).values for name in self.columns[: self.hashed])
        hashes, counts = np.unique(hash_rows(cells, block.rows), return_counts=True)
        chance = 1.0
        for name in self.columns if block.rows > 1 and not block.first_position else ():
            if (chance := chance * _chance_of_tie(block.cells(name).values[:_SAMPLE_SIZE])) < 1e-24:
                break
        return RowCounts(hashes[: self.size], counts[: self.size], chance)

    def merge(self, left: RowCounts, right: RowCounts) -> RowCounts:
        hashes = np.concatenate([left.hashes, right.hashes])
        order = np.argsort(hashes, kind="stable")
        hashes, counts = hashes[order], np.concatenate([left.counts, right.counts])[order]
        starts = np.flatnonzero(np.diff(hashes, prepend=~hashes[:1]))
        counts = np.add.reduceat(counts, starts)[: self.size]
        return RowCounts(hashes[starts[: self.size]], counts, min(left.chance, right.chance))


def _chance_of_tie(cells: pa.Array) -> float:
    """Estimate the chance that two cells of a column are equal."""
    rows = len(cells)
    counts = np.unique(hash_rows([cells], rows), return_counts=True)[1]
    is_varied_text = pa.types.is_string(cells.type) and len(counts) > rows / 4
    if is_varied_text and cells.nbytes > _LONG_TEXT * rows:
        return float(cells.null_count / rows) ** 2
    return float(counts @ (counts - 1) + 1) / (rows * (rows - 1))


async def check_duplicates(dataset: Dataset, snapshot: Snapshot) -> None:
    schema = dataset.schema
    # A repeated row would repeat its key, which `duplicate-key` reports.
    if schema.keys():
        return
    varied_first = sorted(
        (name for name, column in schema.columns.items() if not column.deprecated),
        key=lambda n: (bool(schema.columns[n].enum), schema.columns[n].type != "number"),
    )
    asked = snapshot.table.layout()
    screen = CountRows(tuple(varied_first), _SAMPLE_SIZE, _SCREENED_COLUMNS)
    seen, layout = await snapshot.table.measure(screen), await asked
    rows, names = layout.rows, [name for name in varied_first if name in layout.columns]
    is_exact, least = len(seen.hashes) < _SAMPLE_SIZE, max(_MIN_SHARE * rows, _MIN_REPEATS)
    distinct = len(seen.hashes) if is_exact else _SAMPLE_SIZE * 2.0**64 / float(seen.hashes[-1])
    # Where even a table that was loaded twice could be chance, an exact count tells nothing.
    if rows - distinct < least or not seen.is_beyond_chance(rows / 2, rows):
        return
    repeats = await snapshot.table.repeats(names, nulls=True)
    if repeats.rows < least:
        return
    message, baseline = f"{rows_of(repeats, rows)} repeat an earlier row exactly", dataset.baseline
    is_compared = baseline and baseline.name != snapshot.name and baseline.table.has_rows
    if baseline and is_compared:
        usual = (await baseline.table.repeats(names, nulls=True)).rows
        usual_share = usual / max((await baseline.table.layout()).rows, 1)
        if repeats.rows / rows < 2 * usual_share:
            return
        message += f", against {percent(usual_share)} in {quote(baseline.name)}"
    dataset.report(
        "duplicate-rows",
        "error" if is_compared else "warning",
        f"{message}.",
        snapshot=snapshot,
        tally=repeats,
        hint="Look for a file that was loaded twice, or a join that multiplies rows.",
    )
