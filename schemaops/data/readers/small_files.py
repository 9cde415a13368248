"""Concatenate the blocks of small files, since each block has a fixed overhead."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import pyarrow as pa

from schemaops.data.readers.block import Block


def joined(blocks: Iterable[Block]) -> Iterator[Block]:
    """Concatenate consecutive blocks of the same layout. Each must have all its file's columns."""
    for _, group in groupby(blocks, _how_read):
        alike = list(group)
        try:
            yield _concatenated(alike)
        except pa.ArrowException:
            # There are more categories than the dictionary's index type can hold.
            yield from alike


def _how_read(block: Block) -> tuple[object, ...]:
    types = {name: values.type for name, values in block.raw.items()}
    return block.names, types, block.declared, block.typed, block.mark


def _concatenated(blocks: list[Block]) -> Block:
    first = blocks[0]
    raw = {name: pa.concat_arrays([block.raw[name] for block in blocks]) for name in first.raw}
    whole = Block(raw, sum(block.rows for block in blocks), first.names, first.path, first.declared)
    whole.typed, whole.mark = first.typed, first.mark
    whole.paths = [block.path for block in blocks]
    for block in blocks:
        for kind, lines in block.irregularities.items():
            earlier = whole.irregularities.get(kind)
            whole.irregularities[kind] = earlier.merge(lines) if earlier else lines
    return whole
