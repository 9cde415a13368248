"""A sampled column, and how much of a label it explains out of fold."""

import math
from functools import cached_property

import numpy as np
import pyarrow as pa

from schemaops.engine.stats.arrays import Floats, Integers, Mask, as_numbers
from schemaops.engine.stats.ranks import Ranked

# A number with more distinct values than this is treated as continuous, and otherwise as classes.
MAX_CLASSES = 20
MIN_ROWS_PER_CLASS = 10
# Only this many classes are scored separately. The rarest are merged into one.
_MAX_SCORED_CLASSES = 50
_MAX_BINS = 64
# Each bin's mean is shrunk towards the overall mean as if by this many rows.
_PRIOR_ROWS = 2
_MIN_REDUNDANT_CORRELATION = 0.9


class SampledColumn(Ranked):
    def __init__(self, name: str, values: pa.Array | pa.ChunkedArray) -> None:
        super().__init__(values)
        self.name, self.rows, self.nulls = name, len(values), int(self.counts[-1])
        self.is_time: bool = pa.types.is_temporal(values.type)
        self.is_text: bool = pa.types.is_string(values.type) or pa.types.is_binary(values.type)
        max_classes = min(MAX_CLASSES, self.rows // MIN_ROWS_PER_CLASS)
        self.is_categorical = self.is_text or self.distinct <= max_classes

    def value(self, code: int | np.integer) -> object:
        return self.levels[int(code)].as_py() if code < self.distinct else None

    @property
    def filled(self) -> Mask:
        return self.codes < self.distinct

    @cached_property
    def numbers(self) -> Floats:
        return as_numbers(self.values)

    @cached_property
    def percentiles(self) -> Floats:
        return self.ranks(null=0.5)

    def quantiles(self) -> Integers:
        count = min(int(math.sqrt(self.rows) / 1.5), _MAX_BINS)
        return self.codes.astype(np.int64) if self.distinct <= count else self.bins(count)

    def groups(self) -> Integers:
        """Each row's group for scoring: text by value, and numbers by quantile."""
        return self.codes.astype(np.int64) if self.is_text else self.quantiles()


class Scorer:
    """Scores a feature by the leave-one-out R² of predicting the label's mean in each of its bins.

    For classification, that is the Brier skill score. A continuous label is replaced by its ranks,
    so that outliers do not dominate.
    """

    def __init__(self, label: SampledColumn) -> None:
        if label.is_categorical:
            by_size = np.argsort(np.argsort(-label.counts, kind="stable"))
            self._classes = np.minimum(by_size, _MAX_SCORED_CLASSES - 1)[label.codes]
            self._targets = np.ones(label.rows)
        else:
            self._classes, self._targets = np.zeros(label.rows, np.int64), label.percentiles
        # A row's target is a vector: one-hot for classes, and of length 1 for a quantity.
        self._mean = np.bincount(self._classes, self._targets) / label.rows
        cross = 2 * self._targets * self._mean[self._classes]
        self._squared_deviations = self._targets**2 - cross + (self._mean**2).sum()

    def score(self, groups: Integers) -> float:
        rows, width = np.bincount(groups), len(self._mean)
        sums = np.bincount(groups * width + self._classes, self._targets, len(rows) * width)
        squared_sums = ((sums.reshape(-1, width) - rows[:, None] * self._mean) ** 2).sum(axis=1)
        squares = np.bincount(groups, self._squared_deviations)
        # A row's error is `own * deviation - sum / others`. This is its square, summed by group.
        others = rows - 1 + _PRIOR_ROWS
        own = 1 + 1 / others
        errors = squares * own**2 + squared_sums * (rows / others - 2 * own) / others
        return max(1 - float(errors.sum() / squares.sum()), 0.0)


def correlation(left: Floats, right: Floats) -> float:
    left, right = left - left.mean(), right - right.mean()
    scale = math.sqrt(float((left @ left) * (right @ right)))
    return float(left @ right) / scale if scale else 0.0


def are_redundant(one: SampledColumn, other: SampledColumn) -> bool:
    """Whether two columns have a high absolute rank correlation."""
    return abs(correlation(one.percentiles, other.percentiles)) >= _MIN_REDUNDANT_CORRELATION


def unfitted_r2(estimates: Floats, truths: Floats) -> float:
    """The R² of using `estimates` directly as predictions; 0 if most rows have a null in either."""
    usable = ~np.isnan(estimates) & ~np.isnan(truths)
    if usable.mean() < 0.5:
        return 0.0
    with np.errstate(all="ignore"):
        r2 = 1 - ((truths - estimates)[usable] ** 2).mean() / truths[usable].var()
    return float(r2) if np.isfinite(r2) else 0.0
