"""What engineered features promise: bounds on statistics, z-scores and one-hot encodings."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from schemaops.checks.context import Dataset, Snapshot, Tasks
from schemaops.checks.validation.one_hot import check_one_hot, one_hot_groups
from schemaops.engine.measures import ColumnMeasure
from schemaops.engine.tasks import gather
from schemaops.findings import Edit, Keys
from schemaops.readers.block import Block
from schemaops.schema.column import SCALAR
from schemaops.schema.skew import StatBounds, Statistics
from schemaops.schema.values import typed_value
from schemaops.stats.summary import Frequent, Summary
from schemaops.stats.words import split_words
from schemaops.text import quote

# Standard errors by which a standardised column's mean or deviation may be off.
_MOST_ERRORS = 4.5
# However many rows there are, less than this is no fault.
_LEAST_SLACK = 0.05
_UNKNOWN: tuple[float, float] = (-np.inf, np.inf)


class CountWords(ColumnMeasure[Frequent], frozen=True):
    def scan(self, block: Block) -> Frequent:
        return Frequent.of(split_words(block.column(self.column))[0])


class _Figure(NamedTuple):
    """A statistic, which a sketch may know only to lie between two numbers."""

    keys: Keys
    noun: str
    bounds: StatBounds | None
    low: float
    high: float
    # Whether it tells of the column's values, rather than only counting them.
    is_telling: bool = True


def statistics_tasks(dataset: Dataset) -> Tasks:
    groups = dataset.schema.with_role("group")
    encodings = one_hot_groups(dataset.file)
    for snapshot in dataset.snapshots.values():
        for at, names in encodings.items():
            yield check_one_hot(dataset, snapshot, at, names)
        for name, column in dataset.schema.columns.items():
            if column.standardised and not column.deprecated:
                yield _check_standardised(dataset, snapshot, name, groups)
            if column.stats and not column.deprecated:
                yield _check_bounds(dataset, snapshot, name, column.stats)
                if word := column.stats.most_frequent_word:
                    yield _check_word(dataset, snapshot, name, word)


def _typed(dataset: Dataset, name: str, text: str, *keys: str) -> object:
    type_ = dataset.schema.columns[name].type
    try:
        return typed_value(text, type_ if type_ in SCALAR else "string")
    except ValueError as error:
        raise dataset.file.error(str(error), "columns", name, "stats", *keys) from None


async def _check_bounds(dataset: Dataset, snapshot: Snapshot, name: str, stats: Statistics) -> None:
    summary = await snapshot.table.summary(name)
    if not summary.filled:
        return
    for figure in _figures(dataset, name, stats, summary):
        if figure.bounds:
            _judge(dataset, snapshot, name, figure, figure.bounds)
    if stats.most_frequent is not None:
        expected = _typed(dataset, name, stats.most_frequent, "most_frequent")
        _check_commonest(dataset, snapshot, name, "most_frequent", expected, summary.frequent)


def _figures(dataset: Dataset, name: str, stats: Statistics, summary: Summary) -> Iterator[_Figure]:
    moments, frequent, histogram = summary.moments, summary.frequent, summary.histogram
    known = bool(moments.size)
    for key in ("mean", "deviation"):
        value = getattr(moments, key)
        yield _Figure((key,), key, getattr(stats, key), *((value, value) if known else _UNKNOWN))
    for key, bounds in stats.percentiles.items():
        ends = _UNKNOWN
        if histogram and len(histogram.keys):
            low, high = histogram.edges()
            at = high.searchsorted(histogram.quantiles(float(key) / 100))
            least, most = float(summary.minimum), float(summary.maximum)
            ends = max(float(low[at]), least), min(float(high[at]), most)
        yield _Figure(("percentiles", key), f"percentile {key}", bounds, *ends)
    if stats.max_z_score is not None:
        ends = _UNKNOWN
        if known and summary.minimum is not None:
            furthest = max(
                moments.mean - float(summary.minimum), float(summary.maximum) - moments.mean
            )
            ends = (furthest / (moments.deviation or 1),) * 2
        yield _Figure(
            ("max_z_score",), "largest z-score", StatBounds(maximum=stats.max_z_score), *ends, False
        )
    listed = len(frequent.counts)
    unlisted = summary.filled - int(frequent.counts.sum())
    # A value that the sketch dropped has at most `error` rows.
    fewest = max(
        listed, -(-(unlisted - listed * frequent.error) // max(frequent.error, 1)) + listed
    )
    yield _Figure(
        ("distinct",), "number of values", stats.distinct, fewest, listed + unlisted, False
    )
    rows = frequent.as_dict() if stats.shares else {}
    for key, bounds in stats.shares.items():
        count = rows.get(_typed(dataset, name, key, "shares", key), 0)
        ends = count / summary.filled, (count + frequent.error) / summary.filled
        noun = (
            "share of a value"
            if dataset.schema.columns[name].sensitive
            else f"share of {quote(key)}"
        )
        yield _Figure(("shares", key), noun, bounds, *ends)


def _judge(
    dataset: Dataset, snapshot: Snapshot, name: str, figure: _Figure, bounds: StatBounds
) -> None:
    # Summing floats leaves a mean of 0.1s a hair off 0.1.
    low, high = (float(f"{end:.12g}") for end in (figure.low, figure.high))
    broken = bounds.broken_by(low)
    if broken != bounds.broken_by(high) or (broken is None and np.isinf(high)):
        message = f"The {figure.noun} of {quote(name)} is not known exactly enough to check."
        dataset.skipped(message, snapshot.name)
    elif broken:
        key, bound = broken
        seen = high if key == "minimum" else low
        keys = (
            "columns",
            name,
            "stats",
            *figure.keys,
            *([key] if figure.keys != ("max_z_score",) else []),
        )
        hidden = figure.is_telling and dataset.schema.columns[name].sensitive
        beyond = float(f"{seen + 0.1 * (seen - bound):.6g}")
        summary = f"Move the {key} {figure.noun} of {quote(name)} to {beyond:g}"
        dataset.report(
            "statistic-out-of-range",
            "error",
            f"The {figure.noun} of {quote(name)} should be at "
            f"{'least' if key == 'minimum' else 'most'} {bound:g}, but is "
            f"{'not' if hidden else f'{seen:.6g}'}.",
            snapshot=snapshot,
            columns=[name],
            at=keys,
            subject=" ".join(map(str, figure.keys[: 1 if hidden else 2])),
            size=None if hidden else float(f"{abs(seen - bound):.6g}"),
            hint="Check the step that computes the column, or move the bound.",
            edits=[]
            if hidden
            else [Edit("set", keys, beyond, summary, "a moved bound may hide a bug")],
        )


async def _check_word(dataset: Dataset, snapshot: Snapshot, name: str, word: str) -> None:
    words = await snapshot.table.measure(CountWords(name))
    _check_commonest(dataset, snapshot, name, "most_frequent_word", word.lower(), words)


def _check_commonest(
    dataset: Dataset, snapshot: Snapshot, name: str, key: str, expected: Any, frequent: Frequent
) -> None:
    rows = frequent.as_dict()
    top = min(rows, key=lambda value: (-rows[value], value), default=expected)
    if rows.get(top, 0) > rows.get(expected, 0) + frequent.error:
        shown = dataset.shown(name, {top: rows[top]}, snapshot)
        wanted = "the declared one" if dataset.schema.columns[name].sensitive else quote(expected)
        dataset.report(
            "wrong-most-frequent",
            "error",
            f"The most frequent {'word' if key.endswith('word') else 'value'} of {quote(name)} "
            f"should be {wanted}, but is {quote(top) if shown else 'another'}.",
            snapshot=snapshot,
            columns=[name],
            at=("columns", name, "stats", key),
            subject=key,
            shown=shown,
            hint="Check the step that cleans or encodes the column.",
        )


async def _check_standardised(
    dataset: Dataset, snapshot: Snapshot, name: str, groups: list[str]
) -> None:
    """The scaler was fitted to the baseline, so its sampling error counts too."""
    baseline, split = dataset.baseline or snapshot, dataset.schema.split
    if split and split.by == "time" and snapshot.name != baseline.name:
        return
    own, fitted = await gather(snapshot.table.summary(name), baseline.table.summary(name))
    moments = own.moments
    if moments.size < 2:
        return
    sizes = [moments.size, fitted.moments.size or moments.size]
    # A feature of the group varies by chance as if each group were one row.
    for group in groups[:1]:
        summaries = await gather(snapshot.table.summary(group), baseline.table.summary(group))
        sizes = [
            size if seen.frequent.error else min(size, len(seen.frequent.counts) or size)
            for size, seen in zip(sizes, summaries, strict=True)
        ]
    error = (1 / sizes[0] + 1 / sizes[1]) ** 0.5
    # A deviation is the less certain, the heavier the tails.
    tails = (max(_kurtosis(own), _kurtosis(fitted), 3) - 1) ** 0.5 / 2
    gaps = abs(moments.mean), abs(moments.deviation - 1)
    slack = _MOST_ERRORS * error, _MOST_ERRORS * error * tails
    if any(not gap <= max(most, _LEAST_SLACK) for gap, most in zip(gaps, slack, strict=True)):
        hidden = dataset.schema.columns[name].sensitive
        seen = "does not" if hidden else f"has {moments.mean:.3g} and {moments.deviation:.3g}"
        dataset.report(
            "not-standardised",
            "error",
            f"{quote(name)} should have mean 0 and deviation 1 within sampling error, but {seen}.",
            snapshot=snapshot,
            columns=[name],
            at=("columns", name, "standardised"),
            size=None if hidden or not np.isfinite(gaps).all() else float(f"{max(gaps):.4g}"),
            hint="Check that the scaler that was fitted to the training data was applied, once.",
        )


def _kurtosis(summary: Summary) -> float:
    moments, histogram = summary.moments, summary.histogram
    if not histogram or not 0 < moments.deviation < np.inf:
        return 0
    scores = (histogram.edges()[0] - moments.mean) / moments.deviation
    return float(np.average(scores**4, weights=histogram.counts))
