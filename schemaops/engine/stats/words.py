"""Tokenize a text column into lower-case words."""

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.engine.stats.arrays import Integers


def split_words(texts: pa.Array) -> tuple[pa.Array, Integers]:
    """Return every word in lower case, and the index of its row."""
    pieces = pc.split_pattern_regex(pc.utf8_lower(texts.cast(pa.string())), r"[^\pL\pN\pM_']+")
    words = pieces.flatten()
    real = pc.not_equal(words, "")
    return words.filter(real), pc.list_parent_indices(pieces).filter(real).to_numpy()
