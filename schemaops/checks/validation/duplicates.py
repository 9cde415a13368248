"""Detect more duplicate rows than chance explains, as when a file is loaded twice."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.validation.wording import rows_of
from schemaops.core.text import percent, quote
from schemaops.data.readers.block import Block
from schemaops.engine.measures import Measure
from schemaops.engine.stats.arrays import Hashes
from schemaops.engine.stats.hashing import hash_rows

# Real tables hold a few repeats, such as the bookings of one travel party.
_MIN_SHARE, _MIN_REPEATS = 0.1, 10
# Duplicates are beyond chance if independent columns would duplicate less than this share of rows.
_MAX_CHANCE = 0.01
_SKETCH_SIZE, _SCREENED_COLUMNS = 2048, 3


class Screen(NamedTuple):
    """A cheap, fixed-size estimate of how many rows are duplicates."""

    # The least distinct hashes of a few columns: a k-minimum-values sketch.
    hashes: Hashes
    # The log of the chance that two rows are equal if their columns are independent.
    log_chance: float

    @property
    def distinct(self) -> float:
        is_exact = len(self.hashes) < _SKETCH_SIZE
        return len(self.hashes) if is_exact else _SKETCH_SIZE * 2.0**64 / float(self.hashes[-1])


class ScreenRows(Measure[Screen], frozen=True):
    # The first few are hashed for the sketch, and all count towards `log_chance`.
    columns: tuple[str, ...]

    def reads(self) -> Collection[str]:
        return self.columns

    def scan(self, block: Block) -> Screen:
        screened = (block.cells(name).values for name in self.columns[:_SCREENED_COLUMNS])
        hashes = np.sort(hash_rows(screened, block.rows))
        least = hashes[np.diff(hashes, prepend=~hashes[:1]) != 0][:_SKETCH_SIZE]
        log_chance, rows = 0.0, min(block.rows, _SKETCH_SIZE)
        for name in self.columns if rows and not block.first_position else ():
            cells = hash_rows([block.cells(name).values[:rows]], rows)
            shares = np.unique(cells, return_counts=True)[1] / rows
            if (log_chance := log_chance + math.log(np.square(shares).sum())) < -50:
                break
        return Screen(least, log_chance)

    def merge(self, left: Screen, right: Screen) -> Screen:
        hashes = np.unique(np.concatenate([left.hashes, right.hashes]), return_counts=True)[0]
        return Screen(hashes[:_SKETCH_SIZE], min(left.log_chance, right.log_chance))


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
    screen, layout = await snapshot.table.measure(ScreenRows(tuple(varied_first))), await asked
    rows, names = layout.rows, [name for name in varied_first if name in layout.columns]
    least = max(_MIN_SHARE * rows, _MIN_REPEATS)
    if rows - screen.distinct < least or rows * math.exp(screen.log_chance) > _MAX_CHANCE:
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
