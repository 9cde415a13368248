"""Choose rows by the salted hash of their key, in one pass over a source of any size."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.engine.scan import map_in_order
from schemaops.errors import SchemaopsError
from schemaops.readers.block import Block
from schemaops.readers.reader import DataFile, Part
from schemaops.readers.source import Source
from schemaops.sampling.delivery import Delivery
from schemaops.sampling.piece import Piece
from schemaops.sampling.piped import files_of
from schemaops.sampling.plan import Plan
from schemaops.stats.arrays import Floats
from schemaops.stats.split_hash import Purpose, key_text, parts_at, positions
from schemaops.text import counted, did_you_mean, listing, quote


class Outcome(NamedTuple):
    read: int
    # Rows by output.
    written: dict[str, int]
    warnings: list[str]


class _Hashed(NamedTuple):
    piece: Piece
    positions: Floats
    keyless: int = 0

    def where(self, mask: np.ndarray) -> "_Hashed":
        return _Hashed(self.piece.where(mask), self.positions[mask])


# Turns the source's rows into those of each output, by its number.
_Chooser = Callable[[Iterator[_Hashed]], Iterator[tuple[int, Piece]]]


def sample_share(plan: Plan, share: float) -> Outcome:
    return _run(
        plan, "sample", lambda all_: ((0, h.piece.where(h.positions < share)) for h in all_)
    )


def sample_rows(plan: Plan, most: int) -> Outcome:
    """Keep the keys with the least hashes, each with all its rows, for as long as they fit."""

    def choose(all_: Iterator[_Hashed]) -> Iterator[tuple[int, Piece]]:
        kept: list[_Hashed] = []
        limit, held = 1.0, 0
        for hashed in all_:
            hashed = hashed.where(hashed.positions < limit)
            kept += [hashed] if len(hashed.positions) or not kept else []
            held += len(hashed.positions)
            if held > 2 * most:
                kept, limit, held = *_least(kept, most, limit), most
        kept, _ = _least(kept, most, limit)
        if not any(len(hashed.positions) for hashed in kept):
            message = f"The first key alone has more than {counted(most, 'row')}."
            raise SchemaopsError(f"{message} Ask for more, or choose a key that repeats less.")
        return ((0, hashed.piece) for hashed in kept)

    return _run(plan, "sample", choose)


def _least(kept: list[_Hashed], most: int, limit: float) -> tuple[list[_Hashed], float]:
    every = np.concatenate([hashed.positions for hashed in kept])
    if len(every) > most:
        limit = float(np.partition(every, most)[most])
    return [hashed.where(hashed.positions < limit) for hashed in kept], limit


def split(plan: Plan, shares: Mapping[str, float]) -> Outcome:
    """The plan's outputs are in the order of the sorted names."""

    def choose(all_: Iterator[_Hashed]) -> Iterator[tuple[int, Piece]]:
        for hashed in all_:
            parts = parts_at(hashed.positions, shares)
            yield from ((part, hashed.piece.where(parts == part)) for part in range(len(shares)))

    return _run(plan, "split", choose)


def _run(plan: Plan, purpose: Purpose, choose: _Chooser) -> Outcome:
    with ExitStack() as stack:
        files = stack.enter_context(files_of(plan.source))
        _spare_source(plan, files)
        delivery = stack.enter_context(Delivery(plan, files))
        read = keyless = 0

        def counting(all_: Iterator[_Hashed]) -> Iterator[_Hashed]:
            nonlocal read, keyless
            for hashed in all_:
                read, keyless = read + len(hashed.positions), keyless + hashed.keyless
                delivery.notice(hashed.piece)
                yield hashed
            if not read:
                raise SchemaopsError("There are no rows, so nothing was written.", plan.source)
            _require(plan.key, delivery.names, plan.source)
            if keyless == read:
                raise SchemaopsError(
                    f"The key {listing(plan.key)} is empty in every row.", plan.source
                )

        for output, piece in choose(counting(_hashed(plan, files, purpose))):
            delivery.add(output, piece)
        if not any(delivery.rows):
            message = f"None of {counted(read, 'row')} was chosen, so nothing was written."
            raise SchemaopsError(f"{message} Ask for a larger share.", plan.source)
        written, warnings = delivery.finish()
    if keyless:
        warnings.append(f"The key is empty in {counted(keyless, 'row')}, which all share one fate.")
    warnings += [f"No row fell to {quote(path)}." for path, rows in written.items() if not rows]
    return Outcome(read, written, warnings)


def _hashed(plan: Plan, files: Sequence[DataFile], purpose: Purpose) -> Iterator[_Hashed]:
    by_path = {file.path: file for file in files}

    def of_block(block: Block) -> _Hashed:
        piece = Piece.of(by_path[block.path], block)
        if piece.kind != "json":
            _require(plan.key, block.names, block.path)
        cells = (block.column(n) if n in plan.declared else block.stored(n) for n in plan.key)
        texts = [key_text(column) for column in cells]
        empty = pc.equal(pc.binary_join_element_wise(*texts, ""), pa.scalar("")).true_count
        return _Hashed(piece, positions(texts, plan.salt, purpose), empty)

    def of_part(part: Part) -> list[_Hashed]:
        return [of_block(block) for block in part(plan.key) if block.rows]

    for hashed in map_in_order(of_part, Source(files, plan.spec, plan.declared, True).parts()):
        yield from hashed


def _require(key: Sequence[str], names: Sequence[str], path: str) -> None:
    for name in key:
        if name not in names:
            raise SchemaopsError(
                f"There is no column {quote(name)}.{did_you_mean(name, names)}", path
            )


def _spare_source(plan: Plan, files: Sequence[DataFile]) -> None:
    read = [os.fstat(0)] if plan.source == "-" else [os.stat(file.local) for file in files]
    for output in plan.outputs:
        if os.path.exists(output) and any(os.path.samestat(os.stat(output), stat) for stat in read):
            raise SchemaopsError("This is the source. Write the rows somewhere else.", output)
