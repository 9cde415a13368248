"""Choose the word n-grams (shingles) by which each evaluation text is indexed."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from schemaops.checks.leakage.copies.search import BloomFilter
from schemaops.engine.keys import repeated
from schemaops.engine.stats.arrays import Floats, Hashes, Integers, first_occurrences, ranges
from schemaops.engine.stats.shingles import SHINGLE_WORDS, shingle_batches

# A text of fewer words is a common phrase.
MIN_WORDS = 3
# Of the shingles that one text alone has, at most this many are indexed, in evenly spaced runs.
_MAX_UNIQUE_SHINGLES, _RUN_SHINGLES = 1024, 16


class Shingled(NamedTuple):
    """Texts as hashed word n-grams. `owners` gives the index of each shingle's text."""

    hashes: Hashes
    words: Floats
    # The number of tokens in each of a text's n-grams: fewer than a shingle's, if it has no more.
    sizes: Integers
    shingles: Hashes
    owners: Integers
    # How many of its text's shingles each one stands for.
    strides: NDArray[np.int32]


def shingled(texts: pa.Array) -> Shingled:
    """Return each text's distinct shingles, in order."""
    pieces = []
    for own, batch in shingle_batches(texts):
        sizes = np.clip(batch.ends - batch.starts, MIN_WORDS, SHINGLE_WORDS)
        counts = np.maximum(batch.ends - batch.starts - sizes + 1, 0)
        for size in set(sizes.tolist()) - {SHINGLE_WORDS}:
            starts = batch.starts[sizes == size]
            batch.hashes[starts] = batch.ngrams(size)[starts]
        shingles = batch.hashes[ranges(batch.starts, counts)]
        owners = np.arange(own.start, own.stop, dtype=np.int32).repeat(counts)
        once = np.sort(first_occurrences(shingles + owners.astype(np.uint64)))
        strides = np.broadcast_to(np.int32(1), len(once))
        pieces.append(
            Shingled(batch.text_hashes, batch.words(), sizes, shingles[once], owners[once], strides)
        )
    if any(piece.words.max() > _MAX_UNIQUE_SHINGLES for piece in pieces):
        shingles = np.concatenate([piece.shingles for piece in pieces])
        shingles.sort()
        shared = BloomFilter(repeated(shingles))
        del shingles
        pieces = [_thinned(piece, shared) for piece in pieces]
    return Shingled(*map(np.concatenate, zip(*pieces, strict=True)))


def _thinned(texts: Shingled, shared: BloomFilter) -> Shingled:
    """Sample each long text's unique shingles. The shared ones stay, since they show a template."""
    is_kept = np.zeros(len(texts.shingles), np.bool_)
    is_kept[shared.candidates(texts.shingles)] = True
    unique, strides = np.flatnonzero(~is_kept), texts.strides.copy()
    counts = np.unique(texts.owners[unique], return_counts=True)[1]
    strides[unique] = np.ceil(counts / _MAX_UNIQUE_SHINGLES).repeat(counts)
    is_kept[unique] = ranges(np.zeros_like(counts), counts) // _RUN_SHINGLES % strides[unique] == 0
    return texts._replace(
        shingles=texts.shingles[is_kept], owners=texts.owners[is_kept], strides=strides[is_kept]
    )
