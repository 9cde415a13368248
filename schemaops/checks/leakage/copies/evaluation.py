"""Index the texts, bytes, files and embeddings of an evaluation set."""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.leakage.copies.search import HashIndex, Pairs, values_in
from schemaops.checks.leakage.copies.text_index import TextIndex
from schemaops.checks.leakage.copies.vectors import VectorIndex, is_varied, vectors_in
from schemaops.data.readers.block import Block
from schemaops.data.readers.kernels import text_bytes
from schemaops.engine.measures import Measure
from schemaops.engine.stats.arrays import Hashes, Integers, to_mask
from schemaops.engine.stats.hashing import hash_rows
from schemaops.schema.column import Column, Role

Content = Literal["text", "bytes", "vector"]
_Find = Callable[[Block, str], Iterator[tuple[Any, Integers]]]
# A column is free text if it averages over this many spaces per cell. Otherwise it holds names.
_MIN_SPACES = 2
# Fewer bytes may be a code or a key.
_MIN_BYTES = 32


class Evaluation(NamedTuple):
    snapshot: Snapshot
    # The columns that hold each kind of content. An index is None where there are none.
    columns: dict[Content, list[str]] = {}
    texts: TextIndex | None = None
    blobs: HashIndex | None = None
    vectors: VectorIndex | None = None


def may_hold(column: Column, content: Content) -> bool:
    if column.type in ("list", "struct") and not column.children:
        return True
    if content == "vector":
        return column.items is not None and column.items.type == "number"
    if column.children:
        return any(may_hold(child, content) for child in column.children.values())
    types = ("binary", "any") if content == "bytes" else ("string", "any")
    return column.type in types and column.enum is None and column.files_in is None


def columns_for(dataset: Dataset, content: Content, *roles: Role) -> tuple[str, ...]:
    columns = dataset.schema.columns
    return tuple(n for n in dataset.schema.with_role(*roles) if may_hold(columns[n], content))


async def index_evaluation(dataset: Dataset, snapshot: Snapshot) -> Evaluation:
    """Index the texts, bytes and vectors in a test set's features, or in all of a benchmark."""
    table, features = snapshot.table, dataset.schema.with_role("feature")
    contents: tuple[Content, ...] = "text", "bytes", "vector"
    if snapshot.kind == "held_out":
        features = []
        candidates = dict.fromkeys(contents, tuple((await table.layout()).columns))
    else:
        candidates = {content: columns_for(dataset, content, "feature") for content in contents}

    def read(content: Content, find: _Find) -> Awaitable[list[_Piece]] | None:
        names = candidates[content]
        return table.measure(_Read(names, find)) if names else None

    answers = {"bytes": read("bytes", _hash_blobs), "vector": read("vector", _varied_vectors)}
    names = candidates["text"]
    spaces = await table.measure(_CountSpaces(names)) if names else Counter()
    prose = candidates["text"] = tuple(name for name in names if spaces[name] > 0)
    answers["text"] = read("text", partial(values_in, kind=pa.string()))
    found = {content: await answer if answer else [] for content, answer in answers.items()}
    columns = {c: list(dict.fromkeys(piece.column for piece in found[c])) for c in contents}
    evaluation = Evaluation(snapshot, {c: names for c, names in columns.items() if names})
    if pieces := found["text"]:
        others = len(set(features) - set(prose))
        evaluation = evaluation._replace(
            texts=TextIndex(*_joined(pieces, pa.concat_arrays), others)
        )
    if pieces := found["bytes"]:
        evaluation = evaluation._replace(blobs=HashIndex(*_joined(pieces, np.concatenate)))
    if pieces := found["vector"]:
        evaluation = evaluation._replace(vectors=VectorIndex(*_joined(pieces, np.concatenate)))
    return evaluation


class _Piece(NamedTuple):
    column: str
    values: Any
    positions: Integers


def _joined(pieces: Sequence[_Piece], join: Callable[..., Any]) -> tuple[Any, Integers]:
    return join([p.values for p in pieces]), np.concatenate([p.positions for p in pieces])


class _Read(Measure[list[_Piece]], frozen=True):
    columns: tuple[str, ...]
    find: _Find

    def reads(self) -> Collection[str]:
        return self.columns

    def scan(self, block: Block) -> list[_Piece]:
        pieces = (_Piece(n, *found) for n in self.columns for found in self.find(block, n))
        return [piece for piece in pieces if len(piece.positions)]

    def merge(self, left: list[_Piece], right: list[_Piece]) -> list[_Piece]:
        left += right
        return left


def _varied_vectors(block: Block, name: str) -> Iterator[tuple[Any, Integers]]:
    vectors, positions = vectors_in(block, name)
    varied = is_varied(vectors)
    yield vectors[varied], positions[varied]


def _hash_blobs(block: Block, name: str) -> Iterator[tuple[Hashes, Integers]]:
    for blobs, positions in values_in(block, name, pa.binary()):
        is_long = to_mask(pc.greater_equal(pc.binary_length(blobs), _MIN_BYTES))
        yield hash_rows([blobs], len(blobs))[is_long], positions[is_long]


def match_blobs(index: HashIndex, block: Block, columns: tuple[str, ...]) -> Pairs:
    found = (index.match(*blobs) for name in columns for blobs in _hash_blobs(block, name))
    return Pairs.joined([Pairs(), *found])


class _CountSpaces(Measure[Counter[str]], frozen=True):
    """Counts each column's spaces beyond the minimum for free text. Positive means free text."""

    columns: tuple[str, ...]

    def reads(self) -> Collection[str]:
        return self.columns

    def scan(self, block: Block) -> Counter[str]:
        excess: Counter[str] = Counter()
        for name in self.columns:
            is_filled = np.zeros(block.rows, np.bool_)
            for texts, positions in values_in(block, name, pa.string()):
                content = text_bytes(texts)
                # Three characters of a script without spaces count as one space.
                spaces, characters = map(np.count_nonzero, (content <= ord(" "), content >= 0xE0))
                excess[name] += int(3 * spaces + characters)
                is_filled[positions - block.first_position] = True
            excess[name] -= 3 * _MIN_SPACES * int(is_filled.sum())
        return excess

    def merge(self, left: Counter[str], right: Counter[str]) -> Counter[str]:
        left.update(right)
        return left
