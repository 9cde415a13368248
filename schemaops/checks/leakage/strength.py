"""Features that predict too well: beside the others, or in training beside the test rows."""

import math
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.context import Snapshot
from schemaops.checks.leakage.search import Search, independent_rows
from schemaops.checks.leakage.target import Classes, Quantity, Totals, are_twins, has_classes
from schemaops.checks.leakage.variables import Variable, correlation, flat, numbers_of
from schemaops.checks.sample import sample_of
from schemaops.stats.arrays import Floats
from schemaops.text import listing, percent, quote

_TOO_STRONG, _TIMES_THE_NEXT = 0.5, 3
# A copy with a little noise is suspect whatever the other features do.
_NEARLY_THE_LABEL = 0.998
_PREDICTS = 0.3
_FEWEST_ROWS = 20
# More columns than this that say the same are measures of one real trait, such as size.
_MOST_TWINS = 3
_MODEL_OUTPUT = re.compile(
    r"(?i)(?:^|[\W_])(?:pred(?:icted|iction)?s?|proba|y_?hat|oof)(?:$|[\W_])"
)


def find_too_strong(search: Search) -> None:
    if search.support < _FEWEST_ROWS:
        return
    _find_noisy_copies(search)
    _find_dominant(search)
    _find_named_predictions(search)


def _find_named_predictions(search: Search) -> None:
    """Such a name needs no comparison, which several outputs of one model would defeat."""
    for name in list(search.features):
        if _MODEL_OUTPUT.search(name) and (score := search.scores[name]) >= _PREDICTS:
            message = (
                f"{quote(name)} is named like a model's output, and explains {percent(score)} of "
                f"the variation in {quote(search.label.name)} on held-out rows."
            )
            search.report("warning", [name], message, score)


def _find_dominant(search: Search) -> None:
    ranked = sorted(search.features.values(), key=lambda feature: -search.scores[feature.name])
    if not ranked or (score := search.scores[ranked[0].name]) < _TOO_STRONG:
        return
    best = ranked[0]
    twins = [f for f in ranked if search.scores[f.name] > score / 4 and are_twins(best, f)]
    rivals = [feature for feature in ranked if feature not in twins]
    if len(rivals) < 2 or len(twins) > _MOST_TWINS or not _could_be_an_estimate(search, best):
        return
    # Luck favours the best of many features, and more so on few rows.
    luck = 0.4 / math.sqrt(search.support)
    runner_up = search.scores[rivals[0].name]
    if score - luck / 2 < _TOO_STRONG or score - luck < _TIMES_THE_NEXT * runner_up:
        return
    names = [twin.name for twin in twins]
    alike = f" Much the same is in {listing(names[1:])}." if names[1:] else ""
    search.report(
        "warning",
        names,
        f"{quote(best.name)} alone explains {percent(score)} of the variation in "
        f"{quote(search.label.name)} on held-out rows, and the next best feature, "
        f"{quote(rivals[0].name)}, {percent(round(runner_up, 3))}. Another model's output, or "
        f"something measured after the outcome, looks like this.{alike}",
        score,
    )


def _find_noisy_copies(search: Search) -> None:
    for name, feature in list(search.features.items()):
        if not search.has_classes and not feature.is_text and search.scores[name] > _TOO_STRONG:
            filled = feature.filled
            agreement = abs(correlation(feature.ranks[filled], search.label.ranks[filled]))
            if agreement >= _NEARLY_THE_LABEL:
                message = (
                    f"{quote(name)} is nearly {quote(search.label.name)} itself: their rank "
                    f"correlation is {min(agreement, 0.9999):.4f}."
                )
                search.report("warning", [name], message, agreement)


def _could_be_an_estimate(search: Search, feature: Variable) -> bool:
    """An estimate rises with the label and is as fine as it. An hour or a category is neither."""
    label, score = search.label, search.scores[feature.name]
    if not search.has_classes and has_classes(feature):
        return score >= 0.9 and feature.distinct >= 5
    if feature.is_text or (search.has_classes and (label.distinct > 2 or has_classes(feature))):
        return True
    # The rows without a value may be what predicts.
    if feature.counts[-1] > feature.rows / 10:
        return True
    return correlation(feature.bins.astype(np.float64), label.ranks) ** 2 >= 0.7 * score or (
        search.has_classes and _separates(feature, label)
    )


def _separates(feature: Variable, label: Variable) -> bool:
    """Whether the AUC is far from a half, which a correlation understates for a rare class."""
    means = np.bincount(label.codes, feature.ranks) / label.counts[:-1]
    return bool(abs(means[1] - means[0]) >= 0.35)


async def find_fading(search: Search, test: Snapshot) -> None:
    """A target encoding fitted on its own rows predicts them, and no others."""
    label = search.label
    strong = [
        feature
        for name, feature in search.features.items()
        if search.scores[name] >= max(0.05, 10 / search.support)
    ]
    suspects = [f for f in strong if not f.is_text and not f.is_time and f.distinct > 2]
    if not suspects:
        return
    table = independent_rows(await sample_of(search.dataset, test), label.name).table
    outcomes = flat(table[label.name].combine_chunks())
    if len(outcomes) < 2 * _FEWEST_ROWS:
        return
    before, after = _targets(search, outcomes)
    faded = []
    for feature in suspects:
        numbers = numbers_of(table[feature.name].combine_chunks())
        levels = numbers_of(feature.levels)
        codes = np.minimum(levels.searchsorted(numbers), feature.distinct - 1)
        bins = feature.bin_of_level[np.where(np.isnan(numbers), feature.distinct, codes)]
        size = int(feature.bin_of_level[-1]) + 1
        kept, doubt = _kept(before.totals(feature.bins, size), after.totals(bins, size))
        # Beyond the range of training, as a clock or a counter is, nothing was learnt.
        within = ((numbers >= levels[0]) & (numbers <= levels[-1])).mean() >= 0.5
        if within and kept + 3 * doubt < 0.6:
            faded.append((feature.name, max(kept, 0.0)))
    # When most features fade, the labels or the world have changed.
    if len(faded) > max(len(strong) / 2, _MOST_TWINS):
        return
    for name, kept in faded:
        search.report(
            "warning",
            [name],
            f"{quote(name)} explains {percent(search.scores[name])} of the variation in "
            f"{quote(label.name)} in {quote(search.snapshot.name)}, but only "
            f"{percent(round(kept, 2))} of that effect is left in {quote(test.name)}. A target "
            "encoding fitted on its own rows looks like this: fit it out of fold.",
            1 - kept,
        )


def _targets(search: Search, outcomes: pa.Array) -> tuple[Quantity | Classes, Quantity | Classes]:
    """The label in training and in test, on one scale."""
    label = search.label
    if search.has_classes:
        count = min(label.distinct, 50) + 1
        codes = pc.index_in(outcomes, label.levels).fill_null(label.distinct).to_numpy()
        ours, theirs = (np.minimum(c, count - 1).astype(np.int64) for c in (label.codes, codes))
        return Classes(ours, count), Classes(theirs, count)
    return search.target, Quantity(Variable(label.name, outcomes).ranks)


def _kept(training: Totals, test: Totals) -> tuple[float, float]:
    """The slope of test labels on training's predictions, 1 if they hold, and its error."""
    predicted: Floats = training.predictions()
    predicted = predicted - (test.rows[:, None] * predicted).sum(axis=0) / test.rows.sum()
    sizes = (predicted**2).sum(axis=1)
    spread = float((test.rows * sizes).sum())
    if spread < 1e-12:
        return 1.0, math.inf
    doubt = math.sqrt(float((test.squares * sizes).sum())) / spread
    return float((predicted * test.sums).sum()) / spread, doubt
