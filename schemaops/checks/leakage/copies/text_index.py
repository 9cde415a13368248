"""An index of word n-grams (shingles) that finds evaluation texts contained in other texts."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from schemaops.checks.leakage.copies.search import BloomFilter, HashIndex, Pairs, merge_pairs
from schemaops.checks.leakage.copies.text_shingles import MIN_WORDS, shingled
from schemaops.engine.keys import repeated
from schemaops.engine.stats.arrays import (
    Hashes,
    Integers,
    Mask,
    first_occurrences,
    occurrences,
)
from schemaops.engine.stats.shingles import SHINGLE_WORDS, Shingles

# A text is found where this share of its shingles, by weight, is in one row.
_MIN_CONTAINMENT = 0.7
# A shingle that more rows than this share, or all, belongs to a prompt template. One that overlaps
# a template counts for less, since a copy may lack the template.
_MAX_SHARING_ROWS, _TEMPLATE_EDGE_WEIGHT = 10, 0.25
# Minimum lengths in non-template words: to match by containment and not only equality, and to be
# searched for when not the row's longest text.
MIN_WORDS_TO_CONTAIN, _MIN_SECONDARY_WORDS = 8, 16
# No two authors write the same text of so many words by chance.
_MIN_VERBATIM_WORDS = 20
# Shared text is a passage, and no template, if training has it beside other texts in at most so
# many rows, and in at most half of its rows.
_MAX_PASSAGE_ROWS = 100


class TextCopies(NamedTuple):
    """The rows in which an index's texts were found."""

    equal: Pairs
    contained: Pairs
    # Word for word: the long texts, and the short ones whose context is there too.
    verbatim: Pairs
    in_context: Pairs
    # For each context, how often it is in a row that holds none of the indexed texts.
    context_rows: Integers

    @classmethod
    def joined(cls, pieces: Sequence[Self], every_copy: bool) -> Self:
        *pairs, context_rows = zip(*pieces, strict=True)
        return cls._make([*(merge_pairs(own, every_copy) for own in pairs), sum(context_rows)])


class TextIndex:
    def __init__(
        self,
        texts: pa.Array,
        positions: Integers,
        other_features: int = 0,
        among_themselves: bool = False,
    ) -> None:
        """Index texts, whose rows are at `positions`.

        The more `other_features` a row has, the longer its text must be to identify it.
        """
        hashes, words, sizes, shingles, owners, strides = shingled(texts)
        _, rows = np.unique(positions, return_inverse=True)
        row_hashes = np.zeros(rows.max() + 1, np.uint64)
        np.add.at(row_hashes, rows, hashes)
        # Rows with the same texts count as one, so a repeated row is not taken for a template.
        _, distinct_rows = np.unique(row_hashes[rows], return_inverse=True)
        sharing = _rows_sharing(shingles, distinct_rows[owners])
        max_sharing = np.clip(distinct_rows.max(), 2, _MAX_SHARING_ROWS)
        weights = np.where(sharing <= max_sharing, strides / sharing, 0)
        counts = np.bincount(owners, minlength=len(hashes))
        totals = np.bincount(owners, weights, len(hashes))
        text_sharing = _rows_sharing(hashes, distinct_rows)
        own_words = (
            words * (totals + 1 / text_sharing) / (np.bincount(owners, strides, len(words)) + 1)
        )

        longest = np.zeros(len(row_hashes))
        np.maximum.at(longest, rows, own_words)
        is_long = (own_words >= MIN_WORDS_TO_CONTAIN) & (counts >= SHINGLE_WORDS - 1)
        is_searched = (own_words == longest[rows]) & (words > 0)
        is_substantial = own_words >= np.minimum(_MIN_SECONDARY_WORDS, longest[rows] / 8)
        # A system prompt or a passage that several rows have is context, and identifies none.
        is_own = (text_sharing <= 2) & (sizes == SHINGLE_WORDS)
        is_searched |= is_own & is_long & is_substantial
        is_stock = ~is_long & (words < max(MIN_WORDS, other_features + 1))

        self.row_hashes = row_hashes
        # The rows with a text to search for, and those whose text is just a common phrase.
        self.rows = positions[is_searched]
        self.stock_rows = positions[is_searched & is_stock]
        self._equal = HashIndex(hashes[is_searched], positions[is_searched])
        self._hashes, self._own_words = hashes, own_words

        # A row's context is known by one shingle from deep inside it, the one that fewest share.
        is_border, ends = (sharing <= 2) | among_themselves, counts.cumsum()[counts > 0]
        is_border[ends - 1] = is_border[ends - counts[counts > 0]] = True
        inside = np.flatnonzero(~_overlaps(_overlaps(is_border, owners), owners))
        inside = inside[np.lexsort((shingles[inside], sharing[inside]))]
        inside = inside[first_occurrences(rows[owners[inside]])]
        contexts, self._context_of = np.unique(shingles[inside], return_inverse=True)
        self._context_rows = positions[owners[inside]]
        # A text that is too short to identify its row may do so together with that context.
        is_short = np.where(is_searched, ~is_long, is_own & (is_long | is_substantial))
        is_short &= np.isin(positions, self._context_rows)
        self._short = HashIndex(hashes[is_short], positions[is_short])
        self._sizes = {SHINGLE_WORDS, *sizes[is_short & (counts > 0)].tolist()}

        is_indexed = np.zeros(len(hashes), np.bool_)
        candidates = np.flatnonzero(is_searched & is_long | is_short)
        is_indexed[candidates[first_occurrences(hashes[candidates])]] = True
        is_edge = _overlaps(weights == 0, owners)
        weights[is_edge] *= _TEMPLATE_EDGE_WEIGHT
        # A short text must be whole, but for the shingles that only join it to its context.
        weights[is_edge & is_short[owners] & _overlaps(~is_edge, owners)] = 0
        is_kept = is_indexed[owners] & (weights > 0)
        self._is_long, self._owners, self._contexts = is_long, owners, len(contexts)
        self._counts = np.bincount(owners[is_kept], minlength=len(hashes))
        self._totals = np.bincount(owners, weights, len(hashes))
        self._running = _running_total(is_kept, np.int32), _running_total(weights, np.float64)
        # When searching texts against each other, a unique shingle could only match itself.
        is_kept = is_kept & (sharing > 1) if among_themselves else is_kept
        # These have an element for each word, and sorting the index takes as much again.
        del sharing, weights, strides
        # A shingle's entry is its place among those of all texts. A context's is negative.
        entries = np.append(np.flatnonzero(is_kept), ~np.arange(len(contexts)))
        shingles = np.append(shingles[is_kept], contexts)
        self._entries, self._filter = HashIndex(shingles, entries), BloomFilter(shingles)

    def look_up(self, batch: Shingles, positions: Integers) -> tuple[Pairs, Pairs]:
        """Pair the equal texts, and the entries, that a batch holds with its rows' `positions`."""
        found = []
        for hashes in map(batch.ngrams, self._sizes):
            hits = self._filter.candidates(hashes)
            entries, hits = self._entries.match(hashes[hits], hits)
            found.append(Pairs(entries, positions[batch.ends.searchsorted(hits)]))
        return self._equal.match(batch.text_hashes, positions), Pairs.joined(found)

    def copies(self, looked_up: Sequence[tuple[Pairs, Pairs]]) -> TextCopies:
        """Find the texts that rows hold, given `look_up` of all the texts of those rows."""
        equal, hits = map(Pairs.joined, zip((Pairs(), Pairs()), *looked_up, strict=True))
        hits = hits.where(np.lexsort(hits))
        owners, rows, counts, weights = self._held(hits.where(hits.evaluation >= 0))
        missing, hashes = self._counts[owners] - counts, self._hashes[owners]
        # One changed word breaks several shingles, which is a large share of a brief text's.
        is_one_edit = (missing <= SHINGLE_WORDS) & (weights >= MIN_WORDS_TO_CONTAIN)
        is_most = weights >= _MIN_CONTAINMENT * self._totals[owners]
        is_found, is_whole = (is_one_edit | is_most) & self._is_long[owners], missing == 0
        is_verbatim = is_whole & (self._own_words[owners] >= _MIN_VERBATIM_WORDS)
        short = self._short.match(hashes[is_whole], rows[is_whole])
        held = hits.where(hits.evaluation < 0)
        needed = short.training * self._contexts + self._context(short)
        short = short.where(np.isin(needed, held.training * self._contexts + ~held.evaluation))
        unmatched = ~np.isin(held.training, np.append(short.training, rows[is_found]))
        return TextCopies(
            equal,
            self._equal.match(hashes[is_found], rows[is_found]),
            self._equal.match(hashes[is_verbatim], rows[is_verbatim]),
            short,
            np.bincount(~held.evaluation[unmatched], minlength=self._contexts),
        )

    def _held(self, hits: Pairs) -> tuple[NDArray[Any], ...]:
        """Return each text and row with a hit, and the number and weight of the shingles held."""
        entries, rows = hits
        owners = self._owners[entries]
        is_first = (np.diff(owners, prepend=-1) != 0) | (np.diff(rows, prepend=-1) != 0)
        # Hits this close leave out no word: the shingles between them were cut, as by a cell's end.
        steps = np.diff(entries, prepend=0)
        since = entries + 1 - np.where(is_first | (steps > SHINGLE_WORDS), 1, steps)
        codes = is_first.cumsum() - 1
        counts, weights = (np.bincount(codes, s[entries + 1] - s[since]) for s in self._running)
        return owners[is_first], rows[is_first], counts, weights

    def _context(self, pairs: Pairs) -> Integers:
        return self._context_of[self._context_rows.searchsorted(pairs.evaluation)]

    def beside_passage(self, found: TextCopies, training_rows: int) -> Pairs:
        """Return the short texts that were found in a context which is no template of training."""
        others = found.context_rows[self._context(found.in_context)]
        return found.in_context.where(others <= min(_MAX_PASSAGE_ROWS, training_rows / 2))


def _running_total(values: NDArray[Any], dtype: type[np.number]) -> NDArray[Any]:
    totals = np.zeros(len(values) + 1, dtype)
    values.cumsum(dtype=dtype, out=totals[1:])
    return totals


def _overlaps(chosen: Mask, owners: Integers) -> Mask:
    """Mark the shingles that have a word in common with a chosen one."""
    overlaps = chosen.copy()
    for gap in range(1, SHINGLE_WORDS):
        same_text = owners[gap:] == owners[:-gap]
        overlaps[gap:] |= chosen[:-gap] & same_text
        overlaps[:-gap] |= chosen[gap:] & same_text
    return overlaps


def _rows_sharing(hashes: Hashes, rows: Integers) -> NDArray[np.int32]:
    """Return for each hash the number of different rows that have it."""
    # Most hashes occur once, and a plain sort is the quickest way to set those aside.
    sharing = np.ones(len(hashes), np.int32)
    shared = BloomFilter(repeated(np.sort(hashes))).candidates(hashes)
    _, once, codes = np.unique(
        hashes[shared] + rows[shared].view(np.uint64), return_index=True, return_inverse=True
    )
    sharing[shared] = occurrences(hashes[shared][once])[codes]
    return sharing
