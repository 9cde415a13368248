"""Match a snapshot's texts against evaluation indexes, and sample them for near duplicates."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from schemaops.checks.leakage.copies.search import NO_ROWS, Pairs, select, values_in
from schemaops.checks.leakage.copies.text_index import MIN_WORDS_TO_CONTAIN, TextCopies, TextIndex
from schemaops.data.readers.block import Block
from schemaops.data.readers.kernels import from_numpy, text_offsets
from schemaops.engine.measures import Measure
from schemaops.engine.stats.arrays import Hashes, Integers, Mask, first_occurrences, occurrences
from schemaops.engine.stats.shingles import Shingles, shingle_batches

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
        batches = shingle_batches(self.texts)
        found = index.copies([index.look_up(batch, self.positions[own]) for own, batch in batches])
        return Pairs.joined([found.equal, found.contained]).later_first()


class TextMatches(NamedTuple):
    copies: list[TextCopies]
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
        looked_up: dict[TextIndex, list[tuple[Pairs, Pairs]]] = {i: [] for i in self.indexes}
        samples = [TextSample()]
        for name in self.columns:
            for values in values_in(block, name, pa.string()):
                texts, positions = select(*values, _is_long(values[0]) | bool(self.indexes))
                for own, batch in shingle_batches(texts):
                    for index, found in looked_up.items():
                        found.append(index.look_up(batch, positions[own]))
                    if name in self.sampled:
                        samples.append(_sampled(texts[own], positions[own], batch))
        copies = [TextCopies.joined([i.copies(looked_up[i])], self.every_copy) for i in looked_up]
        return TextMatches(copies, TextSample.joined(samples))

    def merge(self, left: TextMatches, right: TextMatches) -> TextMatches:
        both = zip(left.copies, right.copies, strict=True)
        copies = [TextCopies.joined(own, self.every_copy) for own in both]
        return TextMatches(copies, TextSample.joined([left.sample, right.sample]))


def _sampled(texts: pa.Array, positions: Integers, batch: Shingles) -> TextSample:
    # The text's own hash breaks the ties that a template causes.
    low = np.minimum.reduceat(batch.hashes, batch.starts)
    priorities = low ^ (batch.text_hashes >> np.uint64(40))
    chosen = _is_long(texts) & (batch.ends - batch.starts >= MIN_WORDS_TO_CONTAIN)
    return TextSample(*select(texts, positions, chosen), priorities[chosen])


def _is_long(texts: pa.Array) -> Mask:
    return np.diff(text_offsets(texts)) >= _MIN_SAMPLED_BYTES
