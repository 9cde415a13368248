"""Tests of free text: its length, its form and its words."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.skew.cells import LEAST_CONTENT_EFFECT, TESTS, filled_cells, quantity_signals
from schemaops.checks.skew.rows import Rows, count_by_side
from schemaops.checks.skew.signals import FEWEST_ROWS, Signal, share_signal, strongest_share
from schemaops.core.text import percent
from schemaops.engine.stats.arrays import Mask, to_floats, to_mask
from schemaops.engine.stats.words import split_words

_LONGEST_TEXT = 2000
_THREE_WORDS = r"\S\s+\S+\s+\S"
# Serial numbers in a token gain digits by being new, but do not make it this much longer.
_MOST_TOKEN_GROWTH = 1.5
_FORMS = {
    "have no capital letter": r"^\P{Lu}*$",
    "have no small letter": r"^\P{Ll}*$",
    "start or end with a space": r"^\s|\s$",
    "hold garbled characters": r"\x{FFFD}|Ã[\x{80}-\x{BF}]|â€",
    "hold markup": r"</\w+>|<br|&(?:amp|lt|gt|quot|nbsp|#\d+);",
}
# A word is tested if this many texts have it, and its share of them moved this much.
_FEWEST_TEXTS, _LEAST_WORD_CHANGE = 5, 0.03
_LEAST_UNSEEN_PERCENT = 2


def text_signals(rows: Rows, name: str) -> Iterator[Signal]:
    texts, is_after = filled_cells(rows, name)
    sizes = int((~is_after).sum()), int(is_after.sum())
    if min(sizes) < FEWEST_ROWS:
        return
    lengths = to_floats(pc.utf8_length(texts))
    if lengths.max() > _LONGEST_TEXT:
        texts = pc.utf8_slice_codeunits(texts, 0, _LONGEST_TEXT)
    is_prose = to_mask(pc.match_substring_regex(texts, _THREE_WORDS))[~is_after].mean() > 0.5
    old, new = np.median(lengths[~is_after]), np.median(lengths[is_after])
    if is_prose or not old <= new < _MOST_TOKEN_GROWTH * old:
        template = "the {} length went from {} to {} characters"
        yield from quantity_signals(name, "length", lengths, is_after, template)
    for form, pattern in _FORMS.items():
        hits = count_by_side(to_mask(pc.match_substring_regex(texts, pattern)), is_after)
        kind, tests = f"content:{form}", TESTS * len(_FORMS)
        if signal := share_signal(name, kind, hits, sizes, tests, LEAST_CONTENT_EFFECT):
            signal.words = (
                f"the share of values that {form} went from {percent(signal.before)} to "
                f"{percent(signal.after)}"
            )
            yield signal
    if is_prose:
        yield from _word_signals(name, texts, is_after, sizes)


def _word_signals(
    name: str, texts: pa.Array, is_after: Mask, sizes: tuple[int, int]
) -> Iterator[Signal]:
    words, row = split_words(texts)
    encoded = words.dictionary_encode()
    word, vocabulary = encoded.indices.to_numpy(), max(len(encoded.dictionary), 1)
    # A word counts once in each text, since texts are independent and words are not.
    pairs = np.sort(row * vocabulary + word)
    row, word = np.divmod(pairs[np.diff(pairs, prepend=-1) != 0], vocabulary)
    in_baseline = ~is_after[row]
    old, new = (np.bincount(word[s], minlength=vocabulary) for s in (in_baseline, ~in_baseline))
    common = old + new >= _FEWEST_TEXTS
    changed = common & (np.abs(new / sizes[1] - old / sizes[0]) >= _LEAST_WORD_CHANGE)
    tests = TESTS * float(common.sum())
    if found := strongest_share(name, "content:word", (old, new), sizes, tests, changed):
        at, signal = found
        signal.value = encoded.dictionary[at].as_py()
        yield signal
    # Each baseline text is held against all the others, as a new one is against them all.
    unseen = np.bincount(row, old[word] == in_baseline, len(texts))
    percents = 100 * unseen / np.maximum(np.bincount(row, minlength=len(texts)), 1)
    if percents[is_after].mean() >= percents[~is_after].mean() + _LEAST_UNSEEN_PERCENT:
        template = "the {} share of words that the baseline lacks went from {}% to {}%"
        yield from quantity_signals(name, "unseen words", percents, is_after, template)
