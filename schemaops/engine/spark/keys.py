"""What executors do before and after a shuffle of keys."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.engine.keys import HashKeys, sample_priority
from schemaops.engine.spark.fold import Batches
from schemaops.engine.table import Matches
from schemaops.readers.block import Block
from schemaops.readers.cells import ARROW_TYPES, read_cells
from schemaops.schema.column import Column, ColumnType
from schemaops.stats.arrays import Hashes, Integers, comparable
from schemaops.stats.tally import Tally

# Integers are not equally wide in every block, and booleans have no bytes of their own.
_AS_TEXT = ("integer", "boolean")
HASHED = "place long, hash long"
KEYED = f"{HASHED}, key binary"


def key_batches(
    blocks: Callable[[Batches], Iterator[Block]], keys: HashKeys, exact: bool, batches: Batches
) -> Batches:
    """Yield each row's place and hash and, if `exact`, bytes that only an equal key shares."""
    for block in blocks(batches):
        if not block.rows:
            continue
        hashed = keys.scan(block)
        places = hashed.places()
        columns = {"place": places, "hash": hashed.hashes().view(np.int64)}
        if exact:
            key = _joined([_as_bytes(block, name) for name in keys.columns], block.rows)
            columns["key"] = key.take(places - block.first_place)
        yield pa.record_batch(columns)


def _as_bytes(block: Block, name: str) -> pa.Array:
    values = comparable(block.column(name))
    if name in block.declared and block.declared[name].type in _AS_TEXT:
        values = values.cast(pa.string())
    elif _is_fixed(values.type):
        values = values.view(pa.binary(values.type.byte_width))
    return values.cast(pa.binary())


def _from_bytes(keys: pa.Array, type_: ColumnType) -> pa.Array:
    if type_ in _AS_TEXT:
        return read_cells(keys.cast(pa.string()), Column(type=type_)).values
    kind = ARROW_TYPES[type_]
    return keys.cast(pa.binary(kind.byte_width)).view(kind) if _is_fixed(kind) else keys.cast(kind)


def _is_fixed(kind: pa.DataType) -> bool:
    return bool(pa.types.is_decimal(kind) or (pa.types.is_primitive(kind) and kind != pa.null()))


def _joined(columns: Sequence[pa.Array], rows: int) -> pa.Array:
    if len(columns) < 2:
        return columns[0] if columns else pa.nulls(rows, pa.binary())
    # Each cell follows its length, so that ("ab", "c"), ("a", "bc") and nulls all stay apart.
    lengths = (pc.binary_length(cells).cast(pa.string()).cast(pa.binary()) for cells in columns)
    pieces = [piece for pair in zip(lengths, columns, strict=True) for piece in pair]
    return pc.binary_join_element_wise(*pieces, b":", null_handling="replace")


def _tally(batch: pa.RecordBatch, kind: ColumnType | None) -> Tally:
    batch = batch.sort_by("place")
    values = None if kind is None else _from_bytes(batch["key"], kind)
    return Tally.of(batch["place"].to_numpy(), values)


def tallies(kind: ColumnType | None, batches: Batches) -> Iterator[Tally]:
    """`kind` is the type of a key whose values are to be listed."""
    return (_tally(batch, kind) for batch in batches)


def match_tallies(
    kind: ColumnType | None, list_missing: bool, batches: Batches
) -> Iterator[Matches]:
    for batch in batches:
        found, missing = batch.filter(batch["found"]), batch.filter(pc.invert(batch["found"]))
        yield Matches(_tally(found, kind), _tally(missing, kind if list_missing else None))


def merge_matches(left: Matches, right: Matches) -> Matches:
    return Matches(*map(Tally.merge, left, right))


class Least(NamedTuple):
    """The `most` entries of least rank, in order. An entry is a row of places."""

    most: int
    ranks: Hashes
    places: Integers

    @classmethod
    def of(cls, most: int, ranks: Hashes, places: Integers) -> Self:
        order = np.lexsort((places[:, 0], ranks))[:most]
        return cls(most, ranks[order], places[order])

    def merge(self, other: Self) -> Self:
        # Once it is full, few entries of a later batch can still get in.
        full = 0 < self.most == len(self.ranks)
        rivals = other.ranks <= self.ranks[-1] if full else slice(None)
        ranks = np.concatenate([self.ranks, other.ranks[rivals]])
        return self.of(self.most, ranks, np.concatenate([self.places, other.places[rivals]]))


def sampled(most: int, batches: Batches) -> Iterator[Least]:
    for batch in batches:
        hashes = batch["hash"].to_numpy().view(np.uint64)
        ranks = sample_priority(hashes, batch["occurrence"].to_numpy())
        yield Least.of(most, ranks, batch["place"].to_numpy()[:, None])


class Paired(NamedTuple):
    pairs: int
    # Rows whose key both sides have, as (ours, theirs).
    shared: Integers
    chosen: Least

    def merge(self, other: Self) -> Self:
        chosen = self.chosen.merge(other.chosen)
        return type(self)(self.pairs + other.pairs, self.shared + other.shared, chosen)


def paired(most: int, batches: Batches) -> Iterator[Paired]:
    """The batches have a row for each key that both sides have."""
    for batch in batches:
        rows, places = (
            np.column_stack([batch[f"{side}_{name}"].to_numpy() for side in ("our", "their")])
            for name in ("rows", "place")
        )
        once = (rows == 1).all(axis=1)
        hashes = batch["hash"].to_numpy().view(np.uint64)
        yield Paired(int(once.sum()), rows.sum(axis=0), Least.of(most, hashes[once], places[once]))
