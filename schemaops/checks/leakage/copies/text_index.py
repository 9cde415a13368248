"""An index of word n-grams (shingles) that finds evaluation texts contained in other texts."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from schemaops.checks.leakage.copies.search import HashIndex, Pairs
from schemaops.engine.stats.arrays import (
    Floats,
    Hashes,
    Integers,
    Mask,
    first_occurrences,
    occurrences,
    ranges,
)
from schemaops.engine.stats.hashing import GOLDEN
from schemaops.engine.stats.shingles import SHINGLE_WORDS, Shingles, shingle_batches

# A text is found where this share of its shingles, by weight, is in one other text.
_MIN_CONTAINMENT = 0.7
# A shingle that more rows than this share, or all, belongs to a prompt template. One that overlaps
# a template counts for less, since a copy may lack the template.
_MAX_SHARING_ROWS, _TEMPLATE_EDGE_WEIGHT = 10, 0.25
# Minimum lengths in non-template words: to match by containment and not only equality; to be
# searched for when not the row's longest text; and not to count as a common phrase.
MIN_WORDS_TO_CONTAIN, _MIN_SECONDARY_WORDS, _MIN_WORDS = 8, 16, 3
# No two authors write the same text of so many words by chance.
_MIN_VERBATIM_WORDS = 20
# A very long text is indexed by so many shingles from its start, and as many from its end.
_MAX_END_SHINGLES = 512
_FILTER_SLOTS_PER_SHINGLE, _MAX_FILTER_BITS = 8, 26


class _Shingled(NamedTuple):
    """Texts as hashed word n-grams. `owners` gives the index of each shingle's text."""

    hashes: Hashes
    words: Floats
    shingles: Hashes
    owners: Integers


class _BloomFilter:
    """A small Bloom filter that rules out most shingles before the slower binary search."""

    def __init__(self, hashes: Hashes) -> None:
        bits = min((len(hashes) * _FILTER_SLOTS_PER_SHINGLE).bit_length() + 1, _MAX_FILTER_BITS)
        self._shift, self._slots = np.uint64(64 - bits), np.zeros(2**bits, np.uint8)
        self._slots[hashes >> self._shift] = 1
        self._slots[hashes * GOLDEN >> self._shift] |= 2

    def candidates(self, hashes: Hashes) -> Integers:
        first = self._slots.take((hashes >> self._shift).view(np.int64))
        found = np.flatnonzero((first & 1).view(np.bool_))
        return found[self._slots[hashes[found] * GOLDEN >> self._shift] >= 2]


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
        hashes, words, shingles, owners = _shingle_ends(texts)
        _, rows = np.unique(positions, return_inverse=True)
        row_hashes = np.zeros(rows.max() + 1, np.uint64)
        np.add.at(row_hashes, rows, hashes)
        # Rows with the same texts count as one, so a repeated row is not taken for a template.
        _, distinct_rows = np.unique(row_hashes[rows], return_inverse=True)
        sharing = _rows_sharing(shingles, distinct_rows[owners])
        max_sharing = np.clip(distinct_rows.max(), 2, _MAX_SHARING_ROWS)
        weights = np.where(sharing <= max_sharing, 1 / sharing, 0)
        counts = np.bincount(owners, minlength=len(hashes))
        totals = np.bincount(owners, weights, len(hashes))
        own_words = words * (totals + 1 / _rows_sharing(hashes, distinct_rows)) / (counts + 1)

        longest = np.zeros(len(row_hashes))
        np.maximum.at(longest, rows, own_words)
        is_long = (own_words >= MIN_WORDS_TO_CONTAIN) & (counts >= SHINGLE_WORDS - 1)
        is_searched = (own_words == longest[rows]) & (words > 0)
        # A system prompt or a passage that several rows have is context, and identifies none.
        is_context = _rows_sharing(hashes, distinct_rows) > 2
        is_substantial = own_words >= np.minimum(_MIN_SECONDARY_WORDS, longest[rows] / 8)
        is_searched |= is_long & ~is_context & is_substantial
        is_stock = ~is_long & (words < max(_MIN_WORDS, other_features + 1))

        self.row_hashes = row_hashes
        # The rows with a text to search for, and those whose text is just a common phrase.
        self.rows = positions[is_searched]
        self.stock_rows = positions[is_searched & is_stock]
        self._equal = HashIndex(hashes[is_searched], positions[is_searched])
        self._hashes, self._own_words = hashes, own_words

        is_indexed = np.zeros(len(hashes), np.bool_)
        candidates = np.flatnonzero(is_searched & is_long)
        is_indexed[candidates[first_occurrences(hashes[candidates])]] = True
        weights[_overlaps_template(weights == 0, owners)] *= _TEMPLATE_EDGE_WEIGHT
        is_kept = is_indexed[owners] & (weights > 0)
        self._counts = np.bincount(owners[is_kept], minlength=len(hashes))
        self._totals = np.bincount(owners, weights, len(hashes))
        # When searching texts against each other, a unique shingle could only match itself.
        kept = np.flatnonzero(is_kept & (sharing > 1) if among_themselves else is_kept)
        self._owners, self._weights = owners[kept], weights[kept]
        self._entries = HashIndex(shingles[kept], np.arange(len(kept)))
        self._filter = _BloomFilter(shingles[kept])

    def equal(self, batch: Shingles, positions: Integers) -> Pairs:
        """Find the indexed texts that equal a text in the batch, whose rows are at `positions`."""
        return self._equal.match(batch.text_hashes, positions)

    def contained(self, batch: Shingles, positions: Integers) -> tuple[Pairs, Pairs]:
        """Find the indexed texts that a batch nearly contains, and the long ones quoted in full."""
        hits = self._filter.candidates(batch.hashes)
        entries, hits = self._entries.match(batch.hashes[hits], hits)
        holders = batch.ends.searchsorted(hits)
        once = first_occurrences(holders * len(self._owners) + entries)
        entries, holders = entries[once], holders[once]
        keys, codes = np.unique(
            holders * len(self._hashes) + self._owners[entries], return_inverse=True
        )
        holders, owners = np.divmod(keys, len(self._hashes))
        counts, weights = np.bincount(codes), np.bincount(codes, self._weights[entries])
        # One changed word breaks several shingles, which is a large share of a brief text's.
        is_one_edit = (self._counts[owners] - counts <= SHINGLE_WORDS) & (
            weights >= MIN_WORDS_TO_CONTAIN
        )
        found = is_one_edit | (weights >= _MIN_CONTAINMENT * self._totals[owners])
        whole = (counts == self._counts[owners]) & (self._own_words[owners] >= _MIN_VERBATIM_WORDS)
        hashes, rows = self._hashes[owners], positions[holders]
        match = self._equal.match
        return match(hashes[found], rows[found]), match(hashes[whole], rows[whole])


def _shingle_ends(texts: pa.Array) -> _Shingled:
    """Return each text's distinct shingles, without the middle ones of a very long text."""
    pieces = []
    for first, batch in shingle_batches(texts):
        counts = np.maximum(batch.ends - batch.starts - SHINGLE_WORDS + 1, 0)
        head = np.minimum(counts, _MAX_END_SHINGLES)
        tail = np.minimum(counts - head, _MAX_END_SHINGLES)
        kept = np.append(ranges(batch.starts, head), ranges(batch.starts + counts - tail, tail))
        numbers = np.arange(len(counts)) + first
        shingles, owners = batch.hashes[kept], np.append(numbers.repeat(head), numbers.repeat(tail))
        once = np.sort(first_occurrences(shingles + owners.view(np.uint64)))
        pieces.append((batch.text_hashes, batch.words(), shingles[once], owners[once]))
    return _Shingled(*map(np.concatenate, zip(*pieces, strict=True)))


def _overlaps_template(in_template: Mask, owners: Integers) -> Mask:
    overlaps = in_template.copy()
    for gap in range(1, SHINGLE_WORDS):
        same_text = owners[gap:] == owners[:-gap]
        overlaps[gap:] |= in_template[:-gap] & same_text
        overlaps[:-gap] |= in_template[gap:] & same_text
    return overlaps


def _rows_sharing(hashes: Hashes, rows: Integers) -> Integers:
    """Return for each hash the number of different rows that have it."""
    sharing = occurrences(hashes)
    shared = np.flatnonzero(sharing > 1)
    _, once, codes = np.unique(
        hashes[shared] + rows[shared].view(np.uint64), return_index=True, return_inverse=True
    )
    sharing[shared] = occurrences(hashes[shared][once])[codes]
    return sharing
