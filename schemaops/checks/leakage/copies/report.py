"""Report evaluation rows that are duplicated in training, with their lines in both."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.leakage.copies.evaluation import Content
from schemaops.checks.leakage.copies.find import Copies
from schemaops.checks.leakage.copies.search import Pairs
from schemaops.checks.leakage.copies.text import SearchTexts
from schemaops.checks.leakage.copies.vectors import near_vectors
from schemaops.checks.sample import sample_of
from schemaops.core.text import counted, percent, quote
from schemaops.data.readers.kernels import whole
from schemaops.engine.stats.arrays import Integers
from schemaops.findings import MAX_EXAMPLES, Severity

# Independent sets may share a few rows. It is an error from this count, or this share.
_MIN_ROWS_FOR_ERROR, _MIN_SHARE_FOR_ERROR = 10, 0.02


async def describe_rows(test: Snapshot, rows: int) -> str:
    """Format a row count, as in "3 rows (0.06%) of `test`"."""
    total = (await test.table.layout()).rows
    return f"{counted(rows, 'row')} ({percent(rows / total)}) of {quote(test.name)}"


async def severity_of(evaluation: Snapshot, rows: int) -> Severity:
    total = (await evaluation.table.layout()).rows
    return "error" if rows >= min(_MIN_ROWS_FOR_ERROR, _MIN_SHARE_FOR_ERROR * total) else "warning"


def report_pairs(
    dataset: Dataset,
    rule: str,
    severity: Severity,
    message: str,
    sides: tuple[Snapshot, Snapshot],
    pairs: Pairs,
    **fields: Any,
) -> None:
    """Report matching rows, with their locations in both `sides`: (training, evaluation)."""
    training, evaluation = sides
    shown = pairs.where(slice(MAX_EXAMPLES))
    locations = evaluation.table.locate(shown.evaluation.tolist())
    order = np.argsort(shown.training)
    located = training.table.locate(shown.training[order].tolist())
    counterparts = [located[number] for number in np.argsort(order)] if located else []
    if locations and counterparts:
        ours, theirs = str(locations[0]), str(counterparts[0])
        message += f" {quote(ours, len(ours))} matches {quote(theirs, len(theirs))}."
    fields.setdefault("count", pairs.size)
    fields.setdefault("positions", pairs.evaluation)
    fields.setdefault("subject", training.name)
    fields |= {"locations": locations, "counterparts": counterparts}
    dataset.report(rule, severity, message, snapshot=evaluation, **fields)


async def report_copies(
    dataset: Dataset, training: Snapshot, snapshot: Snapshot, copies: Copies, reported: Integers
) -> None:
    """Report the evaluation rows copied in training, once each, except those already `reported`."""
    name = quote(training.name)
    cases: Sequence[tuple[Content, Pairs, str, str]] = (
        ("bytes", copies.blobs, "split-overlap", "the same bytes as {}"),
        ("text", copies.texts, "contamination", "the text of {}, as it is or lightly changed"),
        ("vector", copies.vectors, "near-duplicates", "the vector of {}, but for rounding"),
    )
    is_benchmark = snapshot.kind == "held_out"
    hint = "Remove the copies from training with `schemaops filter`, " + (
        "and keep the benchmark as it is."
        if is_benchmark
        else "or keep the versions of one row on one side."
    )
    for content, found, rule, wording in cases:
        pairs = found.firsts().without(reported)
        reported = np.append(reported, pairs.evaluation)
        # A random split can separate equal rows, but a benchmark's text can only have been copied.
        is_copied = is_benchmark and np.isin(pairs.evaluation, copies.verbatim.evaluation).any()
        if pairs.size:
            report_pairs(
                dataset,
                "contamination" if is_benchmark else rule,
                "error" if is_copied else await severity_of(snapshot, pairs.size),
                f"{name} holds {wording.format(await describe_rows(snapshot, pairs.size))}.",
                (training, snapshot),
                pairs,
                subject=f"{content} in {training.name}",
                hint=hint,
            )


async def report_chance(
    dataset: Dataset, training: Snapshot, evaluation: Snapshot, examples: Pairs, rows: int
) -> None:
    if rows:
        report_pairs(
            dataset,
            "contamination" if evaluation.kind == "held_out" else "split-overlap",
            "note",
            f"{quote(training.name)} also holds {await describe_rows(evaluation, rows)}, which is "
            "put down to chance: such values are common.",
            (training, evaluation),
            examples,
            count=rows,
            subject=f"chance in {training.name}",
        )


async def check_texts_within(dataset: Dataset, snapshot: Snapshot, search: SearchTexts) -> None:
    sample = (await snapshot.table.measure(search)).sample
    await _report_within(dataset, snapshot, "text", sample.near_duplicates(), sample.is_complete)


async def check_vectors_within(dataset: Dataset, snapshot: Snapshot, names: Sequence[str]) -> None:
    table, positions = await sample_of(dataset, snapshot)
    pairs = Pairs.joined([near_vectors(whole(table[name]), positions) for name in names]).firsts()
    is_complete = len(positions) == (await snapshot.table.layout()).rows
    await _report_within(dataset, snapshot, "vector", pairs, is_complete)


async def _report_within(
    dataset: Dataset, snapshot: Snapshot, content: Content, pairs: Pairs, is_complete: bool
) -> None:
    if pairs.size:
        report_pairs(
            dataset,
            "near-duplicates",
            "note",
            f"In {'' if is_complete else 'at least '}{await describe_rows(snapshot, pairs.size)}, "
            f"the {content} is nearly that of an earlier row.",
            (snapshot, snapshot),
            pairs,
            subject=f"{content} within",
            hint="Keep one of each, unless they are meant as variants.",
        )
