"""Check a column's statistics against their bounds, and that it is standardised."""

import math
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from schemaops.checks.context import Dataset, Snapshot, Tasks
from schemaops.checks.limits import Limit, limits_of
from schemaops.checks.validation.one_hot import check_one_hot, one_hot_groups
from schemaops.checks.validation.unchecked import report_no_values, report_unchecked
from schemaops.core.text import exact_figure, figure, quote, significant
from schemaops.data.readers.block import Block
from schemaops.engine.measures import ColumnMeasure
from schemaops.engine.stats.summary import Frequent, Summary
from schemaops.engine.stats.words import split_words
from schemaops.engine.tasks import gather
from schemaops.findings import Edit, Keys
from schemaops.schema.bounds import Bounds
from schemaops.schema.column import SCALAR
from schemaops.schema.skew import Statistics
from schemaops.schema.values import typed_value

# Standard errors by which a standardised column's mean or deviation may be off.
_MAX_STANDARD_ERRORS = 4.5
# However many rows there are, a smaller difference is allowed.
_MIN_TOLERANCE = 0.05
# A proposed bound lies this share of the excess beyond what was seen.
_MOVED_BOUND_MARGIN = 0.1

_Interval = tuple[float, float]
_UNKNOWN: _Interval = (-math.inf, math.inf)


class CountWords(ColumnMeasure[Frequent], frozen=True):
    def scan(self, block: Block) -> Frequent:
        return Frequent.of(split_words(block.column(self.column))[0])


class _Statistic(NamedTuple):
    """A column statistic and its bounds. Its value is an interval, as sketches are inexact."""

    keys: Keys
    noun: str
    bounds: Bounds
    interval: _Interval
    # False for a statistic that only counts the values, or compares them with each other.
    reveals_values: bool = True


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
        # An upper bound alone holds of no values, but for the mean.
        others = (
            stats.deviation,
            stats.distinct,
            *stats.percentiles.values(),
            *stats.shares.values(),
        )
        needs_values = stats.mean or any(b and b.minimum is not None for b in others)
        if needs_values and summary.rows and name in (await snapshot.table.layout()).columns:
            what, at = f"The `stats` key of {quote(name)}", ("columns", name, "stats")
            report_no_values(dataset, snapshot, what, at, [name])
        return
    for statistic in _statistics(dataset, name, stats, summary):
        is_open = any(
            limit.is_between(*statistic.interval) for limit in limits_of(statistic.bounds)
        )
        if statistic.keys == ("distinct",) and is_open and snapshot.table.has_rows:
            # An exact count takes memory for every row, so the sketch is asked first.
            distinct = summary.filled - (await snapshot.table.repeats([name])).rows
            statistic = statistic._replace(interval=(distinct, distinct))
        _check_statistic(dataset, snapshot, name, statistic)
    if stats.most_frequent is not None:
        expected = _typed(dataset, name, stats.most_frequent, "most_frequent")
        _check_most_frequent(dataset, snapshot, name, "most_frequent", expected, summary.frequent)


def _statistics(
    dataset: Dataset, name: str, stats: Statistics, summary: Summary
) -> Iterator[_Statistic]:
    """Yield the statistics on which the column has bounds."""
    moments = summary.moments
    for key in ("mean", "deviation"):
        if bounds := getattr(stats, key):
            value = getattr(moments, key)
            yield _Statistic((key,), key, bounds, (value, value) if moments.size else _UNKNOWN)
    for key, bounds in stats.percentiles.items():
        ends = _percentile(summary, float(key))
        yield _Statistic(("percentiles", key), f"percentile {key}", bounds, ends)
    if stats.max_z_score is not None:
        bounds, ends = Bounds(maximum=stats.max_z_score), _largest_z_score(summary)
        yield _Statistic(("max_z_score",), "largest z-score", bounds, ends, reveals_values=False)
    if stats.distinct:
        ends = _distinct_count(summary)
        yield _Statistic(
            ("distinct",), "number of values", stats.distinct, ends, reveals_values=False
        )
    rows = summary.frequent.as_dict() if stats.shares else {}
    for key, bounds in stats.shares.items():
        count = rows.get(_typed(dataset, name, key, "shares", key), 0)
        ends = count / summary.filled, (count + summary.frequent.error) / summary.filled
        value = "a value" if dataset.schema.columns[name].sensitive else quote(key)
        yield _Statistic(("shares", key), f"share of {value}", bounds, ends)


def _percentile(summary: Summary, percentile: float) -> _Interval:
    histogram = summary.histogram
    if not histogram or not len(histogram.keys):
        return _UNKNOWN
    low, high = histogram.edges()
    at = high.searchsorted(histogram.quantiles(percentile / 100))
    return max(float(low[at]), float(summary.minimum)), min(float(high[at]), float(summary.maximum))


def _largest_z_score(summary: Summary) -> _Interval:
    moments = summary.moments
    if not moments.size or summary.minimum is None:
        return _UNKNOWN
    furthest = max(moments.mean - float(summary.minimum), float(summary.maximum) - moments.mean)
    score = furthest / (moments.deviation or 1)
    return score, score


def _distinct_count(summary: Summary) -> _Interval:
    _, counts, error = summary.frequent
    listed, unlisted_rows = len(counts), summary.filled - int(counts.sum())
    # Any value, listed or dropped, accounts for at most `error` of the unlisted rows.
    lower_bound = math.ceil(unlisted_rows / max(error, 1))
    return max(listed, lower_bound), listed + unlisted_rows


def _check_statistic(
    dataset: Dataset, snapshot: Snapshot, name: str, statistic: _Statistic
) -> None:
    low, high = statistic.interval
    for limit in limits_of(statistic.bounds):
        if limit.is_between(low, high) and not snapshot.table.has_rows:
            what = f"The {limit.key} {statistic.noun} of {quote(name)}"
            at = "columns", name, "stats", *statistic.keys
            report_unchecked(dataset, snapshot, what, at, is_error=math.isinf(low))
        elif limit.is_between(low, high):
            message = f"The {statistic.noun} of {quote(name)} is not known exactly enough to check."
            dataset.skipped(message, snapshot.name, "validation")
        elif limit.is_broken_by(low):
            _report(dataset, snapshot, name, statistic, limit)


def _report(
    dataset: Dataset, snapshot: Snapshot, name: str, statistic: _Statistic, limit: Limit
) -> None:
    key, bound, seen = limit.key, limit.threshold, min(statistic.interval, key=limit.excess)
    keys: Keys = "columns", name, "stats", *statistic.keys
    if statistic.keys != ("max_z_score",):
        keys += (key,)
    disclosure = dataset.disclosure(name, snapshot)
    hidden = statistic.reveals_values and disclosure.sensitive
    moved = significant(seen + _MOVED_BOUND_MARGIN * (seen - bound), 6)
    summary = f"Move the {key} {statistic.noun} of {quote(name)} to {exact_figure(moved)}"
    dataset.report(
        "statistic-out-of-range",
        "error",
        f"The {statistic.noun} of {quote(name)} should be at "
        f"{'least' if key == 'minimum' else 'most'} {exact_figure(bound)}, but is "
        f"{'not' if hidden else figure(seen, 6)}.",
        snapshot=snapshot,
        columns=[name],
        at=keys,
        subject=" ".join(map(str, statistic.keys[:1] if hidden else statistic.keys)),
        size=disclosure._replace(sensitive=hidden).amount(abs(seen - bound)),
        direction="low" if key == "minimum" else "high",
        hint="Check the step that computes the column, or move the bound.",
        edits=[] if hidden else [Edit("set", keys, moved, summary, "a moved bound may hide a bug")],
    )


async def _check_word(dataset: Dataset, snapshot: Snapshot, name: str, word: str) -> None:
    if not snapshot.table.has_rows:
        what = f"The most frequent word of {quote(name)}"
        report_unchecked(dataset, snapshot, what, ("columns", name, "stats", "most_frequent_word"))
        return
    words = await snapshot.table.measure(CountWords(name))
    _check_most_frequent(dataset, snapshot, name, "most_frequent_word", word.lower(), words)


def _check_most_frequent(
    dataset: Dataset, snapshot: Snapshot, name: str, key: str, expected: Any, frequent: Frequent
) -> None:
    rows = frequent.as_dict()
    top = min(rows, key=lambda value: (-rows[value], value), default=expected)
    lead = rows.get(top, 0) - rows.get(expected, 0)
    if lead > frequent.error:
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
            size=round(lead / sum(rows.values()), 6),
            shown=shown,
            hint="Check the step that cleans or encodes the column.",
        )


async def _check_standardised(
    dataset: Dataset, snapshot: Snapshot, name: str, groups: list[str]
) -> None:
    """Check for mean 0 and standard deviation 1, within its and the baseline's sampling error."""
    baseline, split = dataset.baseline or snapshot, dataset.schema.split
    # A later period differs by more than sampling error. The skew check knows by how much.
    if split and split.by == "time" and snapshot.name != baseline.name:
        return
    own, fitted = await gather(snapshot.table.summary(name), baseline.table.summary(name))
    moments = own.moments
    gaps = abs(moments.mean), abs(moments.deviation - 1)
    if moments.size < 2 or all(gap <= _MIN_TOLERANCE for gap in gaps):
        return
    sizes = [moments.size, fitted.moments.size or moments.size]
    # Rows of one group are not independent, so the sample size is the number of groups.
    for group in groups[:1]:
        summaries = await gather(snapshot.table.summary(group), baseline.table.summary(group))
        sizes = [
            size if seen.frequent.error else min(size, len(seen.frequent.counts) or size)
            for size, seen in zip(sizes, summaries, strict=True)
        ]
    mean_error = (1 / sizes[0] + 1 / sizes[1]) ** 0.5
    # The error of a standard deviation grows with the kurtosis, which is taken as at least 3.
    deviation_error = mean_error * (max(_kurtosis(own), _kurtosis(fitted), 3) - 1) ** 0.5 / 2
    allowed = [
        max(_MAX_STANDARD_ERRORS * error, _MIN_TOLERANCE) for error in (mean_error, deviation_error)
    ]
    if gaps[0] <= allowed[0] and gaps[1] <= allowed[1]:
        return
    disclosure = dataset.disclosure(name, snapshot)
    seen = f"has {figure(moments.mean)} and {figure(moments.deviation)}"
    largest_gap = max(gaps) if all(map(math.isfinite, gaps)) else sys.float_info.max
    dataset.report(
        "not-standardised",
        "error",
        f"{quote(name)} should have mean 0 and deviation 1 within sampling error, but "
        f"{'does not' if disclosure.sensitive else seen}.",
        snapshot=snapshot,
        columns=[name],
        at=("columns", name, "standardised"),
        symptom="changed",
        size=disclosure.amount(largest_gap),
        hint="Check that the scaler that was fitted to the training data was applied, once.",
    )


def _kurtosis(summary: Summary) -> float:
    moments, histogram = summary.moments, summary.histogram
    if not histogram or not 0 < moments.deviation < math.inf:
        return 0
    scores = (histogram.edges()[0] - moments.mean) / moments.deviation
    return float(np.average(np.square(np.square(scores)), weights=histogram.counts))
