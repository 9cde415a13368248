"""The rows that `filter` rejects, and their reasons."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from schemaops.data.readers.remaining import between
from schemaops.engine.stats.arrays import Integers


class Rejects(NamedTuple):
    # All the rows, rejected or not.
    rows: int
    columns: list[str]
    # For each reason, the ascending numbers of its rows, from 0.
    by_reason: dict[str, Integers]

    def counts(self) -> dict[str, int]:
        return {reason: len(rows) for reason, rows in self.by_reason.items()}

    def reasons(self, start: int, size: int) -> pa.Array:
        """Return the reasons of consecutive rows as text, which is null for those that pass."""
        texts = np.full(size, "", object)
        for reason, rows in self.by_reason.items():
            own = between(rows, start, size)
            texts[own] += np.where(texts[own] == "", reason, f"; {reason}")
        return pa.array(texts, pa.string(), mask=texts == "")
