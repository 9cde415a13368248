"""Find an evaluation set's texts, files and embeddings in one training snapshot."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.leakage.copies.evaluation import Content, Evaluation, columns_for, match_blobs
from schemaops.checks.leakage.copies.search import HashIndex, Match, Pairs, Search
from schemaops.checks.leakage.copies.text import SearchTexts
from schemaops.core.errors import UnanswerableError
from schemaops.engine.stats.arrays import Hashes, occurrences
from schemaops.engine.tasks import gather


class Copies(NamedTuple):
    """The evaluation rows that are duplicated in training, by the type of content that matched."""

    # The same bytes, in a cell or in a file that a cell names.
    blobs: Pairs
    texts: Pairs
    vectors: Pairs
    # Matches that are expected by chance: common phrases, and values that many rows share.
    by_chance: Pairs
    # Whether the evaluation set has any content that training could hold.
    was_searched: bool
    # Whether some row may be equal in every feature. A search of texts can rule that out.
    may_have_equal_rows: bool = True
    # The matches in `texts` where a long text occurs word for word.
    verbatim: Pairs = Pairs()

    def beyond_chance(self) -> Pairs:
        return Pairs.joined([self.blobs, self.texts, self.vectors])


def text_search(
    dataset: Dataset, evaluations: Sequence[Evaluation], every_copy: bool = False
) -> SearchTexts:
    indexes = tuple(evaluation.texts for evaluation in evaluations if evaluation.texts)
    sampled = columns_for(dataset, "text", "feature")
    columns = columns_for(dataset, "text", "feature", "label") if indexes else sampled
    return SearchTexts(columns, indexes, sampled, every_copy)


async def find_copies(
    dataset: Dataset, training: Snapshot, evaluation: Evaluation, search: SearchTexts
) -> Copies:
    async def stream(content: Content, match: Match | None) -> Pairs:
        columns = columns_for(dataset, content, "feature", "label")
        if not match or not columns:
            return Pairs()
        return await training.table.measure(Search(columns, match, search.every_copy))

    snapshot, _, text_index, blob_index, vector_index = evaluation
    matches = training.table.measure(search) if text_index else None
    blobs, vectors, files = await gather(
        stream("bytes", partial(match_blobs, blob_index) if blob_index else None),
        stream("vector", vector_index.match_block if vector_index else None),
        _find_files(dataset, training, snapshot),
    )
    layout = await snapshot.table.layout()
    was_searched = any(columns_for(dataset, c, "feature", "label") for c in evaluation.columns)
    was_searched |= any(name in layout.columns for name in _path_columns(dataset))
    copies = Copies(Pairs.joined([blobs, files]), Pairs(), vectors, Pairs(), was_searched)
    if vector_index and _is_attribute(dataset, evaluation, "vector", vector_index.hashes):
        copies = copies._replace(vectors=Pairs(), by_chance=vectors)
    if not text_index or not matches:
        return copies
    found = (await matches).copies[search.indexes.index(text_index)]
    short = text_index.beside_passage(found, (await training.table.layout()).rows)
    texts = Pairs.joined([found.equal, found.contained, short])
    by_chance = np.isin(texts.evaluation, text_index.stock_rows)
    by_chance |= _is_attribute(dataset, evaluation, "text", text_index.row_hashes)
    has_texts = len(set(text_index.rows.tolist())) == layout.rows
    return copies._replace(
        texts=texts.where(~by_chance),
        by_chance=Pairs.joined([copies.by_chance, texts.where(by_chance)]),
        may_have_equal_rows=found.equal.size > 0 or not has_texts,
        verbatim=found.verbatim,
    )


def _is_attribute(
    dataset: Dataset, evaluation: Evaluation, content: Content, hashes: Hashes
) -> bool:
    """Whether the content is an attribute that test rows share, such as a product's description."""
    others = set(dataset.schema.with_role("feature")).difference(evaluation.columns[content])
    # A tag such as the source does not make another example of the same text.
    has_others = any(dataset.schema.columns[name].enum is None for name in others)
    return (
        evaluation.snapshot.kind == "test" and has_others and (occurrences(hashes) > 1).mean() > 0.5
    )


async def _find_files(dataset: Dataset, training: Snapshot, evaluation: Snapshot) -> Pairs:
    if not (names := _path_columns(dataset)):
        return Pairs()
    from schemaops.checks.files import file_digests

    try:
        sides = await gather(*(file_digests(dataset, s, names) for s in (evaluation, training)))
    except UnanswerableError as error:
        dataset.skipped(f"Files were not compared: {error}.", check="leakage")
        return Pairs()
    return HashIndex(*sides[0]).match(*sides[1])


def _path_columns(dataset: Dataset) -> list[str]:
    return [n for n in dataset.schema.with_role("feature") if dataset.schema.columns[n].files_in]
