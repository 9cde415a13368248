"""A source's rows, piece by piece, each with the position that its key hashes to."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.data.readers.reader import DataFile
from schemaops.data.readers.source import Source
from schemaops.engine.stats.arrays import Floats, Mask
from schemaops.engine.stats.split_hash import Purpose, key_text, positions
from schemaops.schema.column import require_columns
from schemaops.tools.sampling.piece import Piece
from schemaops.tools.sampling.plan import Plan


class Hashed(NamedTuple):
    piece: Piece
    positions: Floats
    # The rows whose key is empty, as they were read.
    keyless: int = 0

    def where(self, mask: Mask) -> "Hashed":
        return Hashed(self.piece.where(mask), self.positions[mask])


_Keyed = tuple[Piece, list[pa.Array]]


def hashed_rows(plan: Plan, files: Sequence[DataFile], purpose: Purpose) -> Iterator[Hashed]:
    """One piece is read while the last is hashed and written.

    Hashing holds the interpreter, so more threads would only hold more rows in memory.
    """
    keyed = _keyed_pieces(plan, files)
    with ThreadPoolExecutor(1) as pool:
        ahead = pool.submit(next, keyed, None)
        while found := ahead.result():
            ahead = pool.submit(next, keyed, None)
            piece, texts = found
            keyless = pc.equal(pc.binary_join_element_wise(*texts, ""), "").true_count
            yield Hashed(piece, positions(texts, plan.salt, purpose), keyless)


def _keyed_pieces(plan: Plan, files: Sequence[DataFile]) -> Iterator[_Keyed]:
    by_path = {file.path: file for file in files}
    for part in Source(files, plan.spec, plan.declared, verbatim=True).parts():
        for block in part(plan.key):
            if not block.rows:
                continue
            piece = Piece.of(by_path[block.path], block)
            # A JSON key may first appear in a later row.
            if piece.kind != "json":
                require_columns(plan.key, block.names, block.path)
            cells = (block.column(n) if n in plan.declared else block.stored(n) for n in plan.key)
            yield piece, [key_text(column) for column in cells]
