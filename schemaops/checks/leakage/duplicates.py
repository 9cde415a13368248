"""Find test and held-out rows that also occur in training, and report each row only once."""

from collections.abc import Awaitable, Sequence
from itertools import product
from typing import Any

import numpy as np

from schemaops.checks.context import Dataset, Snapshot, Tasks
from schemaops.checks.leakage.copies.evaluation import Evaluation, columns_for, index_evaluation
from schemaops.checks.leakage.copies.find import find_copies, text_search
from schemaops.checks.leakage.copies.report import (
    check_texts_within,
    check_vectors_within,
    describe_rows,
    report_chance,
    report_copies,
    report_pairs,
    severity_of,
)
from schemaops.checks.leakage.copies.search import NO_ROWS, HashIndex, Pairs, Search, find_rows
from schemaops.checks.leakage.copies.text import SearchTexts
from schemaops.checks.leakage.equal_rows import EqualRows, compare_rows, equal_in, samples_of
from schemaops.checks.leakage.near_duplicates import check_near_duplicates
from schemaops.checks.leakage.overlap import check_ids, id_columns
from schemaops.core.errors import SchemaopsError, UnanswerableError
from schemaops.core.text import quote
from schemaops.engine.keys import HashKeys
from schemaops.engine.stats.arrays import Integers
from schemaops.engine.tasks import gather
from schemaops.findings import Finding


def duplicate_tasks(dataset: Dataset) -> Tasks:
    trainings, tests = dataset.of_kind("training"), dataset.of_kind("test")
    evaluations = []
    for snapshot in [*tests, *dataset.held_out.values()]:
        # Indexed before the other checks start, so that the search shares their scan of training.
        try:
            evaluations.append(dataset.engine.run(index_evaluation(dataset, snapshot)))
        except SchemaopsError as error:
            dataset.failed(error)
        except UnanswerableError as error:
            dataset.skipped(f"Some leakage checks were skipped: {error}.", check="leakage")
    if dataset.held_out and not trainings:
        dataset.skipped("There is no training snapshot to search for copies.", check="leakage")
    search = text_search(dataset, evaluations)
    for training, evaluation in product(trainings, evaluations):
        check = _check_test if evaluation.snapshot.kind == "test" else _check_held_out
        yield check(dataset, training, evaluation, search)
    vectors = columns_for(dataset, "vector", "feature")
    for snapshot in (s for s in [*trainings, *tests] if s.table.has_rows):
        if search.sampled:
            own = search if snapshot.kind == "training" else text_search(dataset, [])
            yield check_texts_within(dataset, snapshot, own)
        if vectors:
            yield check_vectors_within(dataset, snapshot, vectors)


async def contaminated_rows(dataset: Dataset, training: Snapshot, finding: Finding) -> Integers:
    """Return the positions of the training rows whose removal clears a finding about copies."""
    test = (dataset.snapshots | dataset.held_out)[finding.snapshot or ""]

    async def sharing(columns: Sequence[str], nulls: bool) -> Integers:
        keys = await test.table.measure(HashKeys(tuple(columns), nulls))
        index = HashIndex(*np.unique(keys.hashes(), return_index=True))
        found = await training.table.measure(Search(tuple(columns), index.match_rows, True))
        return found.training

    if (finding.rule, finding.subject) == ("split-overlap", training.name):
        return await sharing(id_columns(dataset), False)
    evaluation = await index_evaluation(dataset, test)
    is_conflict = finding.rule == "conflicting-labels"
    if is_conflict or finding.subject == f"rows of {training.name}":
        equal = await compare_rows(dataset, training, evaluation, Pairs())
        return await sharing(equal.features + ([] if is_conflict else equal.labels), True)
    search = text_search(dataset, [evaluation], every_copy=True)
    copies = await find_copies(dataset, training, evaluation, search)
    by_content = {"bytes": copies.blobs, "text": copies.texts, "vector": copies.vectors}
    return by_content.get((finding.subject or "").partition(" in ")[0], Pairs()).training


async def _check_held_out(
    dataset: Dataset, training: Snapshot, evaluation: Evaluation, search: SearchTexts
) -> None:
    snapshot = evaluation.snapshot
    copies = await find_copies(dataset, training, evaluation, search)
    if not copies.was_searched:
        message = "It has no text, bytes or vectors that training's features or labels could hold."
        dataset.skipped(message, snapshot.name, "leakage")
    await report_copies(dataset, training, snapshot, copies, NO_ROWS)
    by_chance = copies.by_chance.firsts().without(copies.beyond_chance().evaluation)
    await report_chance(dataset, training, snapshot, by_chance, by_chance.size)


async def _check_test(
    dataset: Dataset, training: Snapshot, evaluation: Evaluation, search: SearchTexts
) -> None:
    test = evaluation.snapshot
    asked: list[Awaitable[Any]] = [
        check_ids(dataset, training, test),
        find_copies(dataset, training, evaluation, search),
        # Requested early, even if not needed, so that they share the first scans.
        samples_of(dataset, training, evaluation),
        equal_in(training, test, [] if evaluation.texts else dataset.schema.with_role("feature")),
    ]
    shared_ids, copies, samples, _ = await gather(*asked)
    certain = copies.beyond_chance().firsts()
    counted_rows = NO_ROWS
    if shared_ids:
        key = id_columns(dataset)
        counted_rows = (await find_rows(training, test, certain.evaluation, key, False)).evaluation
    equal = EqualRows()
    if copies.may_have_equal_rows:
        equal = await compare_rows(
            dataset, training, evaluation, certain.without(counted_rows), shared_ids > 0
        )
        await _report_equal(dataset, training, test, equal)
    counted_rows = np.append(counted_rows, equal.certain)
    await report_copies(dataset, training, test, copies, counted_rows)

    if samples and not shared_ids:
        check_near_duplicates(dataset, training, test, samples, certain.evaluation)
    # Rows that share a common value may be among those that are equal in every feature.
    by_chance = copies.by_chance.firsts().without(certain.evaluation)
    if by_chance.size and equal.features:
        counted_equal = await find_rows(training, test, by_chance.evaluation, equal.features)
        by_chance = by_chance.without(counted_equal.evaluation)
    examples = Pairs.joined([by_chance, equal.by_chance.examples]).firsts()
    await report_chance(dataset, training, test, examples, by_chance.size + equal.by_chance.rows)


async def _report_equal(
    dataset: Dataset, training: Snapshot, test: Snapshot, equal: EqualRows
) -> None:
    name = quote(training.name)
    examples, rows, positions = equal.identical
    if rows:
        report_pairs(
            dataset,
            "split-overlap",
            "error" if equal.exceeds_repeats else await severity_of(test, rows),
            f"{name} also holds {await describe_rows(test, rows)}, equal in every "
            f"feature{' and label' if equal.labels else ''}, which chance does not explain.",
            (training, test),
            examples,
            count=rows,
            positions=positions,
            subject=f"rows of {training.name}",
            hint="Drop repeated rows before the split, and oversample only after it.",
        )
    examples, rows, positions = equal.conflicting
    if rows:
        report_pairs(
            dataset,
            "conflicting-labels",
            "warning",
            f"{name} has the features of {await describe_rows(test, rows)}, with another label.",
            (training, test),
            examples,
            count=rows,
            positions=positions,
            columns=equal.labels,
            hint="Find which label is right, and keep the row on one side only.",
        )
