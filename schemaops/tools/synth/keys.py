"""Keep generated keys unique, storing an 8-byte hash of each."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from schemaops.engine.keys import ascending_among
from schemaops.engine.stats.arrays import Hashes, Integers, Mask, to_mask
from schemaops.engine.stats.hashing import hash_rows
from schemaops.tools.synth.arrays import Columns, Random, row_count, take_rows, with_rows
from schemaops.tools.synth.domains import Domain

# An open range is widened to so many values for each key, so that few draws are repeats.
_ROOM_PER_KEY = 4
_MIN_CANDIDATES, _MAX_CANDIDATES = 256, 100_000


class KeySet(NamedTuple):
    """The keys in use, as hashes. Two keys that share a hash only cost a new draw."""

    names: tuple[str, ...]
    # Each is sorted and at most half the size of the one before, so that adding stays cheap.
    runs: tuple[Hashes, ...] = ()

    def repeats(self, rows: Columns, among: Integers) -> Mask:
        """Return a mask of the rows in `among` whose key is already used, or repeats among them."""
        numbers, hashes = self._hashes(rows, among)
        distinct, first = np.unique(hashes, return_index=True)
        is_new = np.ones(len(distinct), bool)
        for run in self.runs:
            is_new &= ~ascending_among(distinct, run)
        repeated = np.zeros(row_count(rows), bool)
        repeated[numbers] = True
        repeated[numbers[first[is_new]]] = False
        return repeated

    def extended(self, rows: Columns, among: Integers) -> "KeySet":
        runs, latest = list(self.runs), np.sort(self._hashes(rows, among)[1])
        while runs and len(runs[-1]) < 2 * len(latest):
            latest = np.sort(np.concatenate([runs.pop(), latest]), kind="stable")
        return KeySet(self.names, (*runs, latest)) if len(latest) else self

    def _hashes(self, rows: Columns, among: Integers) -> tuple[Integers, Hashes]:
        """Return the row indices and hashes of the keys, skipping any that has a null."""
        cells = [rows[name] for name in self.names]
        is_filled = np.logical_and.reduce([to_mask(column.is_valid()) for column in cells])
        numbers = among[is_filled[among]]
        return numbers, hash_rows(cells, row_count(rows))[numbers]


def without_repeats(
    rows: Columns, count: int, used: KeySet, domains: Mapping[str, Domain], random: Random
) -> Columns:
    """Redraw the duplicate keys in the first `count` rows, until no unused key can be found."""
    repeated = used.repeats(rows, np.arange(count))[:count]
    waiting = np.flatnonzero(repeated)
    used = used.extended(rows, np.flatnonzero(~repeated))
    room = _ROOM_PER_KEY * (sum(map(len, used.runs)) + len(waiting))
    size, failed_tries = max(len(waiting), _MIN_CANDIDATES), 0
    # The last free key of N takes about N tries to find.
    while len(waiting) and failed_tries < 2 * room + _MIN_CANDIDATES:
        candidates = {
            name: domains[name].draw(random, size, partial(domains[name].uniform, room=room))
            for name in used.names
        }
        free = np.flatnonzero(~used.repeats(candidates, np.arange(size)))[: len(waiting)]
        rows = with_rows(rows, waiting[: len(free)], take_rows(candidates, free))
        used, waiting = used.extended(candidates, free), waiting[len(free) :]
        failed_tries = 0 if len(free) else failed_tries + size
        size = min(2 * size, _MAX_CANDIDATES)
    return rows
