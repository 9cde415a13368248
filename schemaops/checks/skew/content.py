"""What is inside the cells: the digits of numbers, the words of text, the items of vectors."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.skew.columns import order_signals, share_signal, strongest
from schemaops.checks.skew.rows import Rows, contrast_of
from schemaops.checks.skew.signals import FEWEST_ROWS, LEAST_EFFECT, Signal, chi_squared_z
from schemaops.checks.skew.wording import moved
from schemaops.stats.arrays import Floats, Mask, to_floats, to_mask
from schemaops.stats.vectors import numbers_in
from schemaops.stats.words import split_words
from schemaops.text import percent

# The tests of one text or vector column, among which its part of the budget is divided.
_TESTS = 5
# Rows a side whose words or items are looked at.
MOST_ROWS = 4000
_LONGEST_TEXT = 2000
_MOST_DIRECTIONS = 128
# A shift of this many deviations, over all directions together.
_LEAST_SHIFT = 0.25
_FORMS = {
    "have no capital letter": r"^\P{Lu}*$",
    "have no small letter": r"^\P{Ll}*$",
    "start or end with a space": r"^\s|\s$",
    "hold garbled characters": r"\x{FFFD}|Ã[\x{80}-\x{BF}]|â€",
    "hold markup": r"</\w+>|<br|&(?:amp|lt|gt|quot|nbsp|#\d+);",
}


def rounding_signals(rows: Rows, name: str) -> Iterator[Signal]:
    """A change in the share of numbers that are multiples of a power of ten."""
    floats = rows.floats(name)
    known = np.isfinite(floats) & (floats != 0)
    values, is_after = floats[known], rows.is_after[known]
    sizes = int((~is_after).sum()), int(is_after.sum())
    if min(sizes) < FEWEST_ROWS:
        return
    spread = float(np.diff(np.quantile(values[:MOST_ROWS], [0.1, 0.9]))[0])
    if not 1e-9 < spread < 1e15:
        return
    # Finer steps than these make no difference to a model.
    steps = [10.0 ** (np.floor(np.log10(spread)) - finer) for finer in range(4)]
    multiples = np.array([_is_multiple(values, step) for step in steps])
    hits = multiples[:, ~is_after].sum(1), multiples[:, is_after].sum(1)
    rose = hits[1] / sizes[1] - hits[0] / sizes[0] >= 0.1
    for at, signal in strongest(name, "rounding", hits, sizes, len(steps), rose):
        signal.value = steps[at]
        yield signal


def _is_multiple(values: Floats, step: float) -> Mask:
    error = np.abs(values - np.round(values / step) * step)
    return error <= np.minimum(4e-7 * np.abs(values), step / 100)


def text_signals(rows: Rows, name: str) -> Iterator[Signal]:
    texts, is_after = _some(rows, name)
    sizes = int((~is_after).sum()), int(is_after.sum())
    if min(sizes) < FEWEST_ROWS:
        return
    lengths = to_floats(pc.utf8_length(texts))
    texts = pc.utf8_slice_codeunits(texts, 0, _LONGEST_TEXT)
    is_prose = to_mask(pc.match_substring_regex(texts, r"\S\s+\S+\s+\S"))[~is_after].mean() > 0.5
    # Serial numbers in a token gain digits by being new.
    if is_prose or not 1 <= np.median(lengths[is_after]) / np.median(lengths[~is_after]) < 1.5:
        yield from _measure(
            name, "length", lengths, is_after, "the {} length went from {} to {} characters"
        )
    for form, pattern in _FORMS.items():
        has = to_mask(pc.match_substring_regex(texts, pattern))
        hits = int(has[~is_after].sum()), int(has[is_after].sum())
        signal = share_signal(name, f"content:{form}", hits, sizes, _TESTS * len(_FORMS))
        signal.words = (
            f"the share of values that {form} went from {percent(signal.before)} to "
            f"{percent(signal.after)}"
        )
        if signal.effect >= 2 * LEAST_EFFECT:
            yield signal
    if is_prose:
        yield from _words(name, texts, is_after, sizes)


def _some(rows: Rows, name: str) -> tuple[pa.Array, Mask]:
    filled = ~rows.nulls(name)
    chosen = np.concatenate(
        [np.flatnonzero(filled & side)[:MOST_ROWS] for side in (~rows.is_after, rows.is_after)]
    )
    return rows.values(name).take(chosen), rows.is_after[chosen]


def _measure(name: str, kind: str, values: Floats, is_after: Mask, words: str) -> Iterator[Signal]:
    """Compare a number that is worked out from each cell."""
    bins = contrast_of(pa.array(values, from_pandas=True), is_after).bins
    for signal in order_signals(name, bins) if bins else ():
        sides = values[~is_after], values[is_after]
        statistic, (before, after) = "median", [float(np.nanmedian(side)) for side in sides]
        if abs(after - before) <= 0.05 * abs(before):
            statistic, (before, after) = "mean", [float(np.nanmean(side)) for side in sides]
        if signal.effect >= 2 * LEAST_EFFECT and abs(after - before) > 0.01 * abs(before):
            signal.kind, signal.tests, signal.score = (
                f"content:{kind}",
                2 * _TESTS * signal.tests,
                None,
            )
            signal.words = words.format(statistic, f"{before:.4g}", f"{after:.4g}")
            yield signal


def _words(name: str, texts: pa.Array, is_after: Mask, sizes: tuple[int, int]) -> Iterator[Signal]:
    words, row = split_words(texts)
    encoded = words.dictionary_encode()
    word, vocabulary = encoded.indices.to_numpy(), max(len(encoded.dictionary), 1)
    # A word counts once in each text, since texts are independent and words are not.
    row, word = np.divmod(np.unique(row * vocabulary + word), vocabulary)
    old, new = (np.bincount(word[s], minlength=vocabulary) for s in (~is_after[row], is_after[row]))
    common = old + new >= 5
    changed = common & (np.abs(new / sizes[1] - old / sizes[0]) >= 0.03)
    for at, signal in strongest(
        name, "content:word", (old, new), sizes, _TESTS * float(common.sum()), changed
    ):
        signal.value = encoded.dictionary[at].as_py()
        yield signal
    # Each baseline text is held against all the others, as a new one is against them all.
    unseen = np.bincount(row, old[word] == ~is_after[row], len(texts))
    shares = 100 * unseen / np.maximum(np.bincount(row, minlength=len(texts)), 1)
    if shares[is_after].mean() >= shares[~is_after].mean() + 2:
        wording = "the {} share of words that the baseline lacks went from {}% to {}%"
        yield from _measure(name, "unseen words", shares, is_after, wording)


def vector_signals(rows: Rows, name: str, has_copies: bool) -> Iterator[Signal]:
    lists, is_after = _some(rows, name)
    if min(is_after.sum(), (~is_after).sum()) < FEWEST_ROWS:
        return
    lengths = to_floats(pc.list_value_length(lists))
    yield from _measure(name, "length", lengths, is_after, "the {} length went from {} to {} items")
    items = numbers_in(lists.flatten())
    if lengths.min() != lengths.max() or items.null_count >= len(items) / 2:
        return
    vectors = np.clip(np.nan_to_num(to_floats(items)), -1e100, 1e100).reshape(len(lists), -1)
    norms = np.linalg.norm(vectors, axis=1)
    sizes = int((~is_after).sum()), int(is_after.sum())
    zeros = int((norms[~is_after] == 0).sum()), int((norms[is_after] == 0).sum())
    signal = share_signal(name, "content:zeros", zeros, sizes, _TESTS)
    signal.words = f"all-zero vectors {moved(signal.before, signal.after)} of rows"
    if signal.effect >= LEAST_EFFECT:
        yield signal
    yield from _measure(name, "norm", norms, is_after, "the {} norm went from {} to {}")
    if has_copies:
        # Copies would draw the main directions towards their own side.
        _, first = np.unique(np.column_stack([is_after, vectors]), return_index=True, axis=0)
        vectors, is_after = vectors[first], is_after[first]
    yield from _hotelling(name, vectors, is_after)


def _hotelling(name: str, vectors: Floats, is_after: Mask) -> Iterator[Signal]:
    """Hotelling's test, in the form that needs only the pooled covariance."""
    sizes = int((~is_after).sum()), int(is_after.sum())
    if min(sizes) < FEWEST_ROWS:
        return
    # Clipped, so that no single row can make a direction look shifted.
    scores = np.clip(_whitened(vectors, min(_MOST_DIRECTIONS, min(sizes) // 2)), -3, 3)
    for verb, features in (("moved", scores), ("changed their spread", np.abs(scores))):
        white = _whitened(features, _MOST_DIRECTIONS)
        shift = float(((white[is_after].mean(0) - white[~is_after].mean(0)) ** 2).sum())
        noise, directions = 1 / sizes[0] + 1 / sizes[1], white.shape[1]
        z = round(chi_squared_z(shift / noise, directions), 6)
        effect = round(max(shift - directions * noise, 0) ** 0.5, 4)
        if effect >= _LEAST_SHIFT:
            signal = Signal(name, f"content:{verb}", z, _TESTS, effect, 0, effect)
            signal.words = f"the vectors {verb} by {effect:.2g} deviations"
            signal.counts_copies = False
            yield signal


def _whitened(points: Floats, most: int) -> Floats:
    """Project on the main directions of both sides together, each scaled to deviation 1."""
    centred = points - points.mean(0)
    variances, directions = np.linalg.eigh(centred.T @ centred / len(points))
    kept = np.flatnonzero(variances > 1e-9 * variances.max(initial=0))[-most:]
    white: Floats = centred @ (directions[:, kept] / np.sqrt(variances[kept]))
    return white
