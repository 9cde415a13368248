"""Match a snapshot's texts against evaluation indexes, and sample them for near duplicates."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from schemaops.checks.leakage.copies.search import NO_ROWS, Pairs, merge_pairs, select, values_in
from schemaops.checks.leakage.copies.text_index import MIN_WORDS_TO_CONTAIN, TextIndex
from schemaops.data.readers.block import Block
from schemaops.data.readers.kernels import from_numpy, text_offsets
from schemaops.engine.measures import Measure
from schemaops.engine.stats.arrays import Hashes, Integers, Mask, first_occurrences, occurrences
from schemaops.engine.stats.shingles import shingle_batches

# The sample for near duplicates within a snapshot: its total bytes, and each text's minimum.
_MAX_SAMPLE_BYTES, _MIN_SAMPLED_BYTES = 2 * 2**20, 40


class TextSample(NamedTuple):
    """A sample of the texts with the lowest MinHash, so similar texts tend to be drawn together."""

    texts: pa.Array = pa.nulls(0, pa.string())
    positions: Integers = NO_ROWS
    priorities: Hashes = NO_ROWS.view(np.uint64)
    # Texts with this priority or higher were left out of the sample.
    limit: int = 2**64 - 1

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        """Merge samples, dropping repeated texts and trimming to the size limit."""
        limit = min(piece.limit for piece in pieces)
        texts = pa.concat_arrays([piece.texts for piece in pieces])
        positions = np.concatenate([piece.positions for piece in pieces])
        priorities = np.concatenate([piece.priorities for piece in pieces])
        order = np.lexsort((positions, priorities))
        order = order[priorities[order] < np.uint64(limit)]
        # Equal texts have equal priorities, so only those that tie need comparing.
        tied = np.flatnonzero(occurrences(priorities[order]) > 1)
        codes = texts.take(from_numpy(order[tied])).dictionary_encode().indices.to_numpy()
        order = np.delete(order, np.delete(tied, first_occurrences(codes)))
        beyond = order[np.diff(text_offsets(texts))[order].cumsum() > _MAX_SAMPLE_BYTES]
        limit = min([limit, *priorities[beyond[:1]].tolist()])
        kept = order[priorities[order] < np.uint64(limit)]
        return cls(texts.take(from_numpy(kept)), positions[kept], priorities[kept], limit)

    @property
    def is_complete(self) -> bool:
        return self.limit == TextSample().limit

    def near_duplicates(self) -> Pairs:
        """Pair rows with an earlier row whose text is nearly, but not exactly, the same."""
        if len(self.texts) < 2:
            return Pairs()
        index = TextIndex(self.texts, self.positions, among_themselves=True)
        found = []
        for first, batch in shingle_batches(self.texts):
            positions = self.positions[first : first + len(batch.ends)]
            found += [index.equal(batch, positions), index.contained(batch, positions)[0]]
        return Pairs.joined(found).later_first()


class TextMatches(NamedTuple):
    # For each index: the exact matches, the near-contained texts, and the long verbatim quotes.
    equal: list[Pairs]
    contained: list[Pairs]
    verbatim: list[Pairs]
    sample: TextSample


class SearchTexts(Measure[TextMatches], frozen=True):
    """Scans a snapshot's texts against all indexes at once, so that each text is hashed once."""

    columns: tuple[str, ...]
    indexes: tuple[TextIndex, ...]
    # The columns in which near duplicates are sought.
    sampled: tuple[str, ...]
    every_copy: bool = False

    def reads(self) -> Collection[str]:
        return self.columns

    def scan(self, block: Block) -> TextMatches:
        nothing = [Pairs()] * len(self.indexes)
        pieces = [TextMatches(nothing, nothing, nothing, TextSample())]
        for name in self.columns:
            for texts, positions in values_in(block, name, pa.string()):
                pieces += self._search(texts, positions, name in self.sampled)
        return self._joined(pieces)

    def _search(
        self, texts: pa.Array, positions: Integers, is_sampled: bool
    ) -> Iterator[TextMatches]:
        if not self.indexes:
            texts, positions = select(texts, positions, _is_long(texts))
        for first, batch in shingle_batches(texts):
            own = slice(first, first + len(batch.ends))
            # The text's own hash breaks the ties that a template causes.
            low = np.minimum.reduceat(batch.hashes, batch.starts)
            priorities = low ^ (batch.text_hashes >> np.uint64(40))
            has_words = batch.ends - batch.starts >= MIN_WORDS_TO_CONTAIN
            chosen = _is_long(texts[own]) & has_words & is_sampled
            inside = [index.contained(batch, positions[own]) for index in self.indexes]
            yield TextMatches(
                [index.equal(batch, positions[own]) for index in self.indexes],
                [contained for contained, _ in inside],
                [verbatim for _, verbatim in inside],
                TextSample(*select(texts[own], positions[own], chosen), priorities[chosen]),
            )

    def merge(self, left: TextMatches, right: TextMatches) -> TextMatches:
        return self._joined([left, right])

    def _joined(self, pieces: list[TextMatches]) -> TextMatches:
        equal, contained, verbatim, samples = zip(*pieces, strict=True)
        return TextMatches(
            [merge_pairs(own, self.every_copy) for own in zip(*equal, strict=True)],
            [merge_pairs(own, self.every_copy) for own in zip(*contained, strict=True)],
            [merge_pairs(own, self.every_copy) for own in zip(*verbatim, strict=True)],
            TextSample.joined(samples),
        )


def _is_long(texts: pa.Array) -> Mask:
    return np.diff(text_offsets(texts)) >= _MIN_SAMPLED_BYTES
