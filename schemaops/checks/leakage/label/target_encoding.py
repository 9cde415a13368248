"""Detect overfitted target encodings: features that predict the label in training but not test."""

import math

import numpy as np
import pyarrow.compute as pc

from schemaops.checks.context import Snapshot
from schemaops.checks.leakage.label.columns import SampledColumn, correlation
from schemaops.checks.leakage.label.search import Leak, Search, labelled_sample
from schemaops.core.text import percent, quote
from schemaops.engine.stats.arrays import Floats, to_mask

_MIN_ROWS, _MIN_SCORE = 40, 0.05
# Less than this share of the correlation must be left in test, by so many standard errors.
_MAX_SHARE_LEFT, _MIN_Z_SCORE = 0.6, 3
# With fewer values, each has too many rows for an encoding to overfit.
_MIN_VALUES = 13


async def find_target_encodings(search: Search, test: Snapshot) -> list[Leak]:
    features = [f for f in search.scoring_at_least(_MIN_SCORE) if not f.is_text and not f.is_time]
    sample = await labelled_sample(search.dataset, test, search.label.name) if features else None
    if sample is None or len(sample.positions) < _MIN_ROWS:
        return []
    test_label = SampledColumn(search.label.name, sample.table[search.label.name])
    shares_left = {}
    for feature in features:
        in_test = SampledColumn(feature.name, sample.table[feature.name])
        if (share := _share_left(feature, search.label, in_test, test_label)) is not None:
            shares_left[feature] = share
    # If most features stop predicting, the cause is a change in the labels or concept drift.
    if len(shares_left) > max(len(features) / 2, 1):
        return []
    return [
        Leak(
            "target encoding",
            [feature.name],
            f"{quote(feature.name)} explains {percent(search.scores[feature.name])} of the "
            f"variation in {quote(search.label.name)} in {quote(search.snapshot.name)}, but only "
            f"{percent(round(share, 2))} of that effect is left in {quote(test.name)}. "
            "A target encoding fitted on its own rows looks like this: fit it out of fold.",
            1 - share,
        )
        for feature, share in shares_left.items()
        if feature.distinct >= _MIN_VALUES
    ]


def _share_left(
    feature: SampledColumn, label: SampledColumn, in_test: SampledColumn, test_label: SampledColumn
) -> float | None:
    """The fraction of a feature's correlation with the label left in test, if significantly low."""
    # Skip a feature that is mostly outside its training range in test, such as a counter.
    low, high = np.fmin.reduce(feature.numbers), np.fmax.reduce(feature.numbers)
    if ((in_test.numbers >= low) & (in_test.numbers <= high)).mean() < 0.5:
        return None
    targets: list[Floats] = [label.percentiles, test_label.percentiles]
    if label.is_categorical:
        # An encoding is the rate of one class.
        excess = np.bincount(label.codes, feature.percentiles - 0.5) / np.sqrt(label.counts[:-1])
        outcome = label.levels[int(excess.argmax())]
        targets = [to_mask(pc.equal(c.values, outcome)).astype(float) for c in (label, test_label)]
    before = correlation(feature.percentiles, targets[0])
    after = correlation(in_test.percentiles, targets[1]) * np.sign(before)
    standard_error = math.sqrt(1 / label.rows + 1 / test_label.rows)
    if not targets[1].std() or after + _MIN_Z_SCORE * standard_error >= _MAX_SHARE_LEFT * abs(
        before
    ):
        return None
    return max(float(after), 0) / abs(before) if before else None
