"""Detect shifts in free text: in its length, format and vocabulary."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.skew.quantities import quantity_shifts
from schemaops.checks.skew.rows import Variable, count, flag_shifts, within
from schemaops.checks.skew.shifts import MIN_CHANGE, MIN_ROWS, Detector, ShareTest, Shift, Sides
from schemaops.core.text import percent
from schemaops.engine.stats.amounts import amounts_in
from schemaops.engine.stats.arrays import Floats, Integers, Mask, to_floats, to_mask
from schemaops.engine.stats.garbled import is_garbled
from schemaops.engine.stats.words import split_words

_MAX_CHARACTERS = 2000
_THREE_WORDS = r"\S\s+\S+\s+\S"
# Ids get longer as their serial numbers grow, but by less than this factor.
_MAX_TOKEN_GROWTH = 1.5
_FORMS = {
    "have no capital letter": r"^\P{Lu}*$",
    "have no small letter": r"^\P{Ll}*$",
    "start or end with a space": r"^\s|\s$",
    "hold markup": r"</\w+>|<br|&(?:amp|lt|gt|quot|nbsp|#\d+);",
}


def text_detectors(name: str, texts: pa.Array, sides: Sides) -> list[Detector]:
    known, lengths = to_mask(texts.is_valid()), pc.utf8_length(texts)
    sides = within(sides, known)
    if min(count(sides)) < MIN_ROWS:
        return []
    texts = pc.utf8_slice_codeunits(texts, 0, _MAX_CHARACTERS)
    forms = {words: to_mask(pc.match_substring_regex(texts, f)) for words, f in _FORMS.items()}
    forms["hold garbled characters"] = is_garbled(texts)
    found: list[Detector] = [partial(_form_shifts, name, forms, known)]
    is_prose = to_mask(pc.match_substring_regex(texts, _THREE_WORDS))[sides[0]].mean() > 0.5
    old, new = (np.median(to_floats(lengths)[side]) for side in sides)
    amounts = amounts_in(texts)
    if (is_amount := to_mask(amounts.is_valid()))[sides[0]].mean() > 0.5:
        template = "the {} amount is {ratio}"
        found.append(partial(quantity_shifts, name, "amount", template, Variable(amounts)))
        forms["are amounts with a currency or percent sign"] = is_amount
    elif is_prose or not old <= new < _MAX_TOKEN_GROWTH * old:
        template = "the {} length went from {} to {} characters"
        found.append(partial(quantity_shifts, name, "characters", template, Variable(lengths)))
    if is_prose:
        words = _Tokens(name, "word", *split_words(texts), known)
        found += [words.share_shifts, words.unseen_shifts]
    return found


def item_detector(name: str, lists: pa.Array) -> Detector:
    """Return a detector of shifts in the share of lists that contain each item."""
    rows = pc.list_parent_indices(lists).to_numpy()
    return _Tokens(name, "item", lists.flatten(), rows, to_mask(lists.is_valid())).share_shifts


def _form_shifts(
    name: str, forms: dict[str, Mask], known: Mask, sides: Sides, test: ShareTest
) -> Iterator[Shift]:
    for form, flags in forms.items():
        own = test.indirect().divided(len(forms))
        for _, shift in flag_shifts(name, form, flags[None], known, sides, own):
            shift.words = (
                f"the share of values that {form} went from {percent(shift.before)} to "
                f"{percent(shift.after)}"
            )
            yield shift


class _Tokens:
    """Tests for shifts in the document frequency of words or list items."""

    def __init__(self, name: str, kind: str, tokens: pa.Array, rows: Integers, known: Mask) -> None:
        encoded = tokens.dictionary_encode("encode")
        self._name, self._kind, self._known = name, kind, known
        self._vocabulary, size = encoded.dictionary, max(len(encoded.dictionary), 1)
        pairs = np.sort(rows * size + encoded.indices.to_numpy())
        self._row, self._token = np.divmod(pairs[np.diff(pairs, prepend=-1) != 0], size)

    def _counts(self, side: Mask) -> Integers:
        return np.bincount(self._token[side[self._row]], minlength=len(self._vocabulary))

    def _indicator(self, token: int) -> Floats:
        hits = np.bincount(self._row[self._token == token], minlength=len(self._known))
        return np.where(self._known, hits, np.nan)

    def share_shifts(self, sides: Sides, test: ShareTest) -> Iterator[Shift]:
        (old, new), sizes = map(self._counts, sides), count(within(sides, self._known))
        moved = np.abs(new * sizes[0] - old * sizes[1]) >= MIN_CHANGE * sizes[0] * sizes[1]
        # New tokens are tested separately, so that normal variation in known ones cannot hide them.
        for kind, among in ((self._kind, old > 0), (f"unseen {self._kind}", old == 0)):
            for at, shift in test.best(self._name, kind, (old, new), sizes, moved & among):
                shift.value = self._vocabulary[at].as_py()
                shift.indicator = partial(self._indicator, at)
                yield shift

    def unseen_shifts(self, sides: Sides, test: ShareTest) -> Iterator[Shift]:
        """Yield a rise in the out-of-vocabulary rate. The baseline's own rate is leave-one-out."""
        is_unseen = self._counts(sides[0])[self._token] == sides[0][self._row]
        unseen, total = (np.bincount(self._row, w, len(self._known)) for w in (is_unseen, None))
        percents = Variable(pa.array(100 * unseen / np.maximum(total, 1), mask=~self._known))
        template = "the {} share of words that the baseline lacks went from {}% to {}%"
        sides = within(sides, self._known)
        if all(count(sides)):
            old, new = (to_floats(percents.values)[side].mean() for side in sides)
            if new - old >= 100 * MIN_CHANGE:
                yield from quantity_shifts(self._name, "new words", template, percents, sides, test)
