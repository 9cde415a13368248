"""An index that finds embeddings that are equal apart from rounding."""

import numpy as np
import pyarrow as pa

from schemaops.checks.leakage.copies.search import NO_ROWS, HashIndex, Pairs, select, stored
from schemaops.data.readers.arrow_types import UNTYPED, is_list, plain
from schemaops.data.readers.block import Block
from schemaops.data.readers.kernels import cast_all
from schemaops.engine.stats.arrays import Floats, Integers, Mask, to_floats

# A shorter list of numbers, or one with fewer distinct ones, may be equal by chance.
_MIN_DIMENSIONS = 8
# Only the first dimensions are compared. Each band of them gives the index one key.
_MAX_DIMENSIONS, _BAND = 128, 16
# Numbers are equal within this share of a dimension's spread, and bfloat16's relative error.
_TOLERANCE, _RELATIVE_ERROR = 0.03, 2**-8


def vectors_in(block: Block, name: str) -> tuple[Floats, Integers]:
    return vectors_of(stored(block, name), np.arange(block.rows) + block.first_position)


def vectors_of(lists: pa.Array, positions: Integers) -> tuple[Floats, Integers]:
    """Convert lists of floats to a matrix, cut or zero-padded, and return the rows' positions."""
    lists = plain(lists)
    if is_list(lists.type) and lists.type.value_type == UNTYPED:
        lists = cast_all(lists, pa.list_(pa.float64())) or lists
    if not is_list(lists.type) or not pa.types.is_floating(lists.type.value_type):
        return np.zeros((0, _MAX_DIMENSIONS), np.float32), NO_ROWS
    lengths = lists.value_lengths().fill_null(0).to_numpy()
    is_long = lengths >= _MIN_DIMENSIONS
    lists, positions = select(lists, positions, is_long)
    lengths, dimensions = lengths[is_long, None], np.arange(_MAX_DIMENSIONS)
    items = lengths.cumsum()[:, None] - lengths + dimensions
    with np.errstate(over="ignore"):
        vectors = to_floats(lists.flatten()).take(items, mode="clip").astype(np.float32)
    return np.where((dimensions < lengths) & np.isfinite(vectors), vectors, 0), positions


def is_varied(vectors: Floats) -> Mask:
    distinct: Mask = np.count_nonzero(np.diff(np.sort(vectors)), axis=1) >= _MIN_DIMENSIONS
    return distinct


class VectorIndex:
    """Finds nearly equal vectors by locality-sensitive hashing of their centred signs."""

    def __init__(self, vectors: Floats, positions: Integers) -> None:
        _, first, codes = np.unique(vectors, axis=0, return_index=True, return_inverse=True)
        self.hashes, self._vectors = codes.ravel().view(np.uint64), vectors[first]
        self._rows = HashIndex(self.hashes, positions)
        self._mean = self._vectors.mean(axis=0, dtype=np.float64)
        self._spread = self._vectors.std(axis=0, dtype=np.float64)
        self._bands = sorted({int(column) // _BAND for column in np.flatnonzero(vectors.any(0))})
        keys = [self._keys(self._vectors, band) for band in self._bands]
        self._orders = [np.argsort(own) for own in keys]
        self._sorted = [own[order] for own, order in zip(keys, self._orders, strict=True)]

    def _keys(self, vectors: Floats, band: int) -> Floats:
        """Return each vector's sort key: its hash bucket, plus an offset to order the bucket."""
        own = slice(band * _BAND, (band + 1) * _BAND)
        centred = vectors[:, own] - self._mean[own]
        buckets = (centred > 0) @ 2.0 ** np.arange(2, _BAND + 2)
        keys: Floats = buckets + np.arctan(centred.sum(axis=1))
        return keys

    def match(self, vectors: Floats, positions: Integers) -> Pairs:
        pieces = [Pairs()]
        for band, order, keys in zip(self._bands, self._orders, self._sorted, strict=True):
            own = self._keys(vectors, band)
            after = keys.searchsorted(own)
            for side in (after - 2, after - 1, after, after + 1):
                rows = np.flatnonzero(np.abs(keys.take(side, mode="clip") - own) < 0.5)
                found = order.take(side[rows], mode="clip")
                close = self._are_close(self._vectors[found], vectors[rows])
                pieces.append(Pairs(found[close], positions[rows[close]]))
        found, positions = np.unique(np.array(Pairs.joined(pieces)), axis=1)
        return self._rows.match(found.astype(np.uint64), positions)

    def match_block(self, block: Block, columns: tuple[str, ...]) -> Pairs:
        return Pairs.joined([self.match(*vectors_in(block, name)) for name in columns])

    def _are_close(self, ours: Floats, theirs: Floats) -> Mask:
        rounding = np.maximum(_rounding_error(ours), _rounding_error(theirs))[:, None]
        allowed = _TOLERANCE * self._spread + _RELATIVE_ERROR * np.abs(ours) + rounding
        close: Mask = (np.abs(ours - theirs) <= allowed).all(axis=1)
        return close


def near_vectors(lists: pa.Array, positions: Integers) -> Pairs:
    """Pair rows with an earlier row whose vector differs, but only by rounding."""
    vectors, positions = vectors_of(lists, positions)
    order = np.argsort(positions)
    kept = order[np.unique(vectors[order], axis=0, return_index=True)[1]]
    kept = kept[is_varied(vectors[kept])]
    if not len(kept):
        return Pairs()
    distinct = vectors[kept], positions[kept]
    return VectorIndex(*distinct).match(*distinct).later_first()


def _rounding_error(vectors: Floats) -> Floats:
    """Estimate each vector's rounding error: half of its last decimal place, or 0 if unrounded."""
    errors = np.zeros(len(vectors))
    for unit in (1e-4, 1e-3, 1e-2, 1e-1):
        # The first dimensions rule out most vectors.
        rows = np.flatnonzero(_are_multiples(vectors[:, :2], unit))
        errors[rows[_are_multiples(vectors[rows], unit)]] = unit / 2
    return errors


def _are_multiples(vectors: Floats, unit: float) -> Mask:
    units = vectors.astype(np.float64) / unit
    return np.asarray((np.abs(units - units.round()) < 0.01).all(axis=1))
