"""Hash the word n-grams (shingles) of texts, ignoring case, accents, spacing and punctuation."""

import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from schemaops.data.readers.kernels import Bytes, from_numpy, text_bytes, text_offsets
from schemaops.engine.stats.arrays import Floats, Hashes, Integers, Mask
from schemaops.engine.stats.hashing import GOLDEN

SHINGLE_WORDS = 5
# Texts are hashed in batches of about this size, which stay in the processor's cache.
_BATCH_BYTES = 2**19
# No UTF-8 holds this byte, so it can mark the end of each text.
_END = 0xFF
# Accents and apostrophes do not split a word.
_IGNORED = {*map(chr, [*range(0x300, 0x370), *range(0xFE00, 0xFE10)]), *"'\u2018\u2019"}
# In scripts without spaces, each character is a token: Thai and Lao, Myanmar, Khmer, and CJK.
_UNSPACED = (
    (0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x2E80, 0x9FFF), (0x20000, 0x3FFFF),
)  # fmt: skip
_BYTE_MASKS = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


class Shingles(NamedTuple):
    """The tokens and word n-gram hashes of a batch of texts, with an end token after each text."""

    # The first 8 bytes of each token.
    tokens: Hashes
    # The hash of the two tokens that start at each token.
    pairs: Hashes
    # The hash of the shingle that starts at each token; the largest hash where the text ends first.
    hashes: Hashes
    # For each text, the numbers of its first token and of its end mark, and a hash of all of it.
    starts: Integers
    ends: Integers
    text_hashes: Hashes

    def ngrams(self, size: int) -> Hashes:
        """Return the hash of the 3 or 4 tokens, or the shingle, that start at each token."""
        if size == SHINGLE_WORDS:
            return self.hashes
        count = len(self.tokens)
        return (self.pairs[:count] * GOLDEN + self.pairs[size - 2 :][:count]) * GOLDEN

    def words(self) -> Floats:
        """Return each text's length in words. A word has about 2 CJK characters, or 4 Thai ones."""
        lead = self.tokens & np.uint64(0xFF)
        is_character = (lead >= 0xE0) & (self.tokens < 2**32)
        weights = np.where(is_character, np.where(lead < 0xE2, 0.25, 0.5), 1)
        weights[self.ends] = 0
        return np.add.reduceat(weights, self.starts)


def shingle_batches(texts: pa.Array) -> Iterator[tuple[slice, Shingles]]:
    """Yield which texts each batch has, and their shingles."""
    offsets = text_offsets(texts)[:-1] + np.arange(len(texts))
    firsts = np.flatnonzero(np.diff(offsets // _BATCH_BYTES, prepend=-1)).tolist()
    for first, stop in pairwise([*firsts, len(texts)]):
        yield slice(first, stop), _shingle(_folded(texts[first:stop]))


def _shingle(content: Bytes) -> Shingles:
    in_word = (content - ord("a") < 26) | _is_digit(content) | (content >= 0x80)
    edges = np.flatnonzero(np.diff(in_word, prepend=False))
    firsts, lengths = edges[::2], edges[1::2] - edges[::2]
    tokens = _first_bytes(content, firsts, lengths)
    words = np.zeros(len(tokens) + SHINGLE_WORDS - 1, np.uint64)
    np.multiply(tokens, GOLDEN, out=words[: len(tokens)])
    # A longer word is hashed by its first and last 8 bytes, and its length.
    long = np.flatnonzero(lengths > 8)
    words[long] += _first_bytes(content, firsts[long] + lengths[long] - 8, lengths[long])
    words[long] += lengths[long].view(np.uint64)
    words ^= words >> np.uint64(29)

    # Five words are two pairs and one more. The arithmetic is in place, to stay in the cache.
    pairs = words[:-1] * GOLDEN
    pairs ^= words[1:]
    hashes = pairs[:-3] * GOLDEN
    hashes += pairs[2:-1]
    hashes ^= words[4:]
    hashes *= GOLDEN
    ends = np.flatnonzero(tokens == _END)
    starts = np.append(0, ends[:-1] + 1)
    hashes[np.maximum(ends[:, None] - np.arange(SHINGLE_WORDS), 0)] = np.iinfo(np.uint64).max
    pairs[ends] = 0
    text_hashes = np.add.reduceat(pairs[: len(tokens)], starts)
    return Shingles(tokens, pairs, hashes, starts, ends, text_hashes)


def _first_bytes(content: Bytes, firsts: Integers, lengths: Integers) -> Hashes:
    """Read up to 8 bytes at each offset as a uint64. `content` needs 7 bytes of padding."""
    windows = np.ndarray((len(content) - 7,), "<u8", content, strides=(1,))
    found: Hashes = windows[firsts]
    found &= _BYTE_MASKS.take(lengths, mode="clip")
    return found


def _is_digit(content: Bytes) -> Mask:
    return content - ord("0") < 10


def _folded(texts: pa.Array) -> Bytes:
    """Join the texts in lower case, with an end mark after each.

    Python folds each distinct character that needs it, and Arrow splices the results in.
    """
    content = np.append(text_bytes(texts), np.zeros(8, np.uint8))
    content += (content - ord("A") < 26).view(np.uint8) * np.uint8(ord("a") - ord("A"))
    ends = text_offsets(texts)[1:] - text_offsets(texts)[0]
    places = np.flatnonzero((content >= 0xC0) | (content == ord("'")) | (content == ord(",")))
    in_number = _is_digit(content[places - 1]) & _is_digit(content[places + 1])
    places = places[in_number | (content[places] != ord(","))]
    sizes = 1 + np.searchsorted([0xC0, 0xE0, 0xF0], content[places], "right")
    escapes, escape_sizes = _escapes(content, ends)
    before = places.searchsorted(escapes)
    places, sizes = np.insert(places, before, escapes), np.insert(sizes, before, escape_sizes)
    # A text's end is replaced like a character, but one of no bytes.
    before = places.searchsorted(ends)
    places, sizes = np.insert(places, before, ends), np.insert(sizes, before, 0)
    characters = from_numpy(_first_bytes(content, places, sizes)).dictionary_encode()
    replacements = list(map(_fold_character, characters.dictionary.to_numpy().tolist()))

    cuts = np.column_stack([places, places + sizes]).ravel()
    added = len(content) + np.cumsum(list(map(len, replacements)))
    offsets = np.concatenate([[0], cuts, [len(content)], added], dtype=np.int32)
    buffers = map(pa.py_buffer, (offsets, b"".join([content.data, *replacements])))
    pieces = pa.Array.from_buffers(pa.binary(), len(offsets) - 1, [None, *buffers])
    order = np.arange(len(cuts) + 1)
    order[1::2] = len(order) + characters.indices.to_numpy()
    return text_bytes(pieces.take(from_numpy(order)))


def _escapes(content: Bytes, ends: Integers) -> tuple[Integers, Integers]:
    r"""Return the offset and size of each backslash escape, as JSON stored in a text has them.

    The backslashes before one are dropped too, so `\times` and `\\times` give the same words.
    """
    places = np.flatnonzero(content == ord("\\"))
    if not len(places):
        return places, places
    following = content[places[:, None] + np.arange(1, 6)]
    letter, is_hex = following[:, 0], _is_digit(following) | (following - ord("a") < 6)
    is_code_point = (letter == ord("u")) & is_hex[:, 1:].all(axis=1)
    kinds = [is_code_point, np.isin(letter, [*b"nrt"]), np.isin(letter, [*b"\\'"])]
    sizes = np.select(kinds, [6, 2, 1], 0)
    is_escape = (sizes > 0) & (places + sizes <= ends[ends.searchsorted(places, "right")])
    return places[is_escape], sizes[is_escape]


@cache
def _fold_character(utf8: int) -> bytes:
    if not utf8:
        return bytes([0, _END, 0])
    if utf8 in (ord(","), ord("\\")):
        # Only commas between digits come here, and backslashes that escape one or an apostrophe.
        return b""
    character = utf8.to_bytes(8, "little").rstrip(b"\0").decode(errors="replace")
    if character.startswith("\\"):
        character = character.encode().decode("unicode_escape")
    # Going through upper case makes the Turkish dotless i match its own capital.
    parts = unicodedata.normalize("NFKD", character).upper().casefold()
    return "".join(map(_spaced, parts)).encode()


def _spaced(character: str) -> str:
    category = unicodedata.category(character)
    if character in _IGNORED or category == "Cf":
        return ""
    if category[0] not in "LNM":
        return " "
    is_token = any(first <= ord(character) <= last for first, last in _UNSPACED)
    return f" {character} " if is_token else character
