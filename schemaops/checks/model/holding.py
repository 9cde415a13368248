"""Bring a few columns into memory: all their rows or, of a large snapshot, a bounded sample."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from msgspec import Struct

from schemaops.checks.model.census import Ids, Labelled
from schemaops.data.readers.block import Block
from schemaops.engine.measures import Measure
from schemaops.engine.stats.arrays import Floats, Integers, to_mask
from schemaops.engine.stats.hashing import hash_rows
from schemaops.engine.table import Table


class HeldRows(NamedTuple):
    """Rows in the order of the files."""

    table: pa.Table
    places: Integers
    # How many of the snapshot's rows each stands for: 1 unless it was sampled.
    stands_for: Floats


class Sampling(Struct, frozen=True):
    """Each row's chance to be held. Scarce labels have a rate of their own, so none is wasted."""

    labelled: Labelled
    labelled_rate: float
    unlabelled_rate: float
    # Rows that share a value of this column are held together, or not at all.
    group: str | None = None

    @property
    def holds_all(self) -> bool:
        return self.labelled_rate == self.unlabelled_rate == 1

    def rates(self, block: Block) -> Floats:
        return np.where(self.labelled.rows_in(block), self.labelled_rate, self.unlabelled_rate)

    def draws(self, block: Block, places: Integers) -> Floats:
        """Return a repeatable number between 0 and 1 for each row."""
        hashes = hash_rows([pa.array(places)], block.rows)
        if self.group:
            groups = block.column(self.group)
            hashes = np.where(to_mask(groups.is_valid()), hash_rows([groups], block.rows), hashes)
        return hashes / 2.0**64


class _Hold(Measure[list[HeldRows]], frozen=True):
    columns: tuple[str, ...]
    choice: Sampling | Ids | None

    def reads(self) -> tuple[str, ...]:
        return self.columns

    def scan(self, block: Block) -> list[HeldRows]:
        table = pa.table({name: block.column(name) for name in self.columns})
        places, rates = block.first_position + np.arange(block.rows), np.ones(block.rows)
        if isinstance(self.choice, Ids):
            chosen = self.choice.rows_in(block)
        elif self.choice and not self.choice.holds_all:
            rates = self.choice.rates(block)
            chosen = self.choice.draws(block, places) < rates
        else:
            return [HeldRows(table, places, rates)]
        return [HeldRows(table.filter(chosen), places[chosen], 1 / rates[chosen])]

    def merge(self, left: list[HeldRows], right: list[HeldRows]) -> list[HeldRows]:
        # The first piece tells the columns' types. Other empty ones would grow with the rows.
        left += (piece for piece in right if len(piece.places))
        return left


async def hold_rows(
    table: Table, columns: Iterable[str | None], choice: Sampling | Ids | None = None
) -> HeldRows:
    """Return those of the columns that the files have. They include any that `choice` reads."""
    layout = table.layout()
    names = tuple(dict.fromkeys(name for name in columns if name is not None))
    tables, places, stands_for = zip(*await table.measure(_Hold(names, choice)), strict=True)
    present = (await layout).columns
    whole = pa.concat_tables(tables, promote_options="permissive")
    return HeldRows(
        whole.select([name for name in names if name in present]),
        np.concatenate(places),
        np.concatenate(stands_for),
    )
