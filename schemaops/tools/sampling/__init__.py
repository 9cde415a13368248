"""Choose rows by the salted hash of their key, in one pass over a source of any size."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import counted, listing, quote
from schemaops.data.readers.files import with_shown_paths
from schemaops.data.readers.reader import DataFile
from schemaops.engine.stats.split_hash import Purpose, parts_at
from schemaops.git.overwrite import guarding
from schemaops.schema.column import require_columns
from schemaops.tools.sampling.delivery import Delivery
from schemaops.tools.sampling.hashed import Hashed, hashed_rows
from schemaops.tools.sampling.piece import Piece
from schemaops.tools.sampling.piped import files_of
from schemaops.tools.sampling.plan import Plan


class Outcome(NamedTuple):
    read: int
    # Rows by output.
    written: dict[str, int]
    warnings: list[str]


# Pieces, each with the number of the output that it goes to.
_Chosen = Iterator[tuple[int, Piece]]


def sample_share(plan: Plan, share: float) -> Outcome:
    def choose(source: Iterator[Hashed]) -> _Chosen:
        for hashed in source:
            yield 0, hashed.piece.where(hashed.positions < share)

    return _run(plan, "sample", choose)


def sample_rows(plan: Plan, most: int) -> Outcome:
    """Keep the keys with the least hashes, each with all its rows, for as long as they fit."""

    def choose(source: Iterator[Hashed]) -> _Chosen:
        kept: list[Hashed] = []
        limit, held = 1.0, 0
        for hashed in source:
            kept += _below([hashed], limit)
            held += int((hashed.positions < limit).sum())
            if held > 2 * most:
                limit = _limit_for(kept, most, limit)
                kept, held = _below(kept, limit), most
        kept = _below(kept, _limit_for(kept, most, limit))
        if not kept:
            message = f"The first key alone has more than {counted(most, 'row')}."
            raise SchemaopsError(f"{message} Ask for more, or choose a key that repeats less.")
        return ((0, hashed.piece) for hashed in kept)

    return _run(plan, "sample", choose)


def _limit_for(kept: list[Hashed], most: int, limit: float) -> float:
    """Lower the limit until at most so many rows are below it."""
    if sum(len(hashed.positions) for hashed in kept) <= most:
        return limit
    return float(np.partition(np.concatenate([hashed.positions for hashed in kept]), most)[most])


def _below(pieces: list[Hashed], limit: float) -> list[Hashed]:
    return [each.where(mask) for each in pieces if (mask := each.positions < limit).any()]


def split(plan: Plan, shares: Mapping[str, float]) -> Outcome:
    """The plan's outputs are in the order of the sorted names."""

    def choose(source: Iterator[Hashed]) -> _Chosen:
        for hashed in source:
            parts = parts_at(hashed.positions, shares)
            yield from ((part, hashed.piece.where(parts == part)) for part in range(len(shares)))

    return _run(plan, "split", choose)


def _run(plan: Plan, purpose: Purpose, choose: Callable[[Iterator[Hashed]], _Chosen]) -> Outcome:
    with ExitStack() as stack:
        files = stack.enter_context(files_of(plan.source))
        files = with_shown_paths(files, plan.declared, in_git=False)
        _spare_source(plan, files)
        stack.enter_context(guarding(plan.outputs, [purpose, plan.source], plan.asked.force))
        delivery = stack.enter_context(Delivery(plan, files))
        read = keyless = 0

        def source() -> Iterator[Hashed]:
            nonlocal read, keyless
            for hashed in hashed_rows(plan, files, purpose):
                read, keyless = read + len(hashed.positions), keyless + hashed.keyless
                delivery.notice(hashed.piece)
                yield hashed
            if not read:
                raise SchemaopsError("There are no rows, so nothing was written.", plan.source)
            require_columns(plan.key, delivery.names, plan.source)
            if keyless == read:
                message = f"The key {listing(plan.key)} is empty in every row."
                raise SchemaopsError(message, plan.source)

        for output, piece in choose(source()):
            delivery.add(output, piece)
        if not any(delivery.rows):
            message = f"None of {counted(read, 'row')} was chosen, so nothing was written."
            raise SchemaopsError(f"{message} Ask for a larger share.", plan.source)
        written, warnings = delivery.finish()
    if keyless:
        warnings.append(f"The key is empty in {counted(keyless, 'row')}, which all share one fate.")
    warnings += [f"No row fell to {quote(path)}." for path, rows in written.items() if not rows]
    return Outcome(read, written, warnings)


def _spare_source(plan: Plan, files: Sequence[DataFile]) -> None:
    read = [os.fstat(0)] if plan.source == "-" else [os.stat(file.local) for file in files]
    for output in plan.outputs:
        if os.path.exists(output) and any(os.path.samestat(os.stat(output), stat) for stat in read):
            raise SchemaopsError("This is the source. Write the rows somewhere else.", output)
