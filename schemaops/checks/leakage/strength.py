"""Features that predict far too well beside the others."""

import math

import numpy as np

from schemaops.checks.leakage.search import MOST_SUSPECTS, Search
from schemaops.checks.leakage.target import are_twins, has_classes
from schemaops.checks.leakage.variables import Variable, correlation
from schemaops.text import listing, percent, quote

_TOO_STRONG, _TIMES_THE_NEXT = 0.5, 3
# Beside a strong honest feature, what is left unexplained tells more than what is explained.
_VERY_STRONG, _TIMES_CLOSER = 0.8, 4


def find_dominant(search: Search) -> None:
    """Look for a gulf after the first few features, so that two leaks cannot hide each other."""
    scores = search.scores
    rivals = sorted(search.features.values(), key=lambda feature: -scores[feature.name])
    suspects: list[Variable] = []
    while rivals and (score := scores[(leader := rivals[0]).name]) >= _TOO_STRONG:
        suspects += [f for f in rivals if scores[f.name] > score / 4 and are_twins(leader, f)]
        rivals = [feature for feature in rivals if feature not in suspects]
        named = sum(are_twins(leader, feature) for feature in search.named)
        if len(rivals) < 2 or len(suspects) + named > MOST_SUSPECTS:
            return
        if not _could_be_an_estimate(search, leader):
            return
        if _stands_out(search, leader, scores[rivals[0].name]):
            _report(search, [suspect.name for suspect in suspects], rivals[0].name)
            return


def _stands_out(search: Search, feature: Variable, runner_up: float) -> bool:
    label, score = search.label, search.scores[feature.name]
    # Luck favours the best of many features, and more so on few rows.
    luck = 0.4 / math.sqrt(search.support)
    if score - luck / 2 >= _TOO_STRONG and score - luck >= _TIMES_THE_NEXT * runner_up:
        return True
    # One honest category or measurement often all but settles which kind of thing a row is.
    is_of_a_kind = (
        feature.distinct == label.distinct
        if has_classes(feature)
        else not search.has_classes or label.distinct == 2
    )
    is_closer = _TIMES_CLOSER * (1 - score + luck / 2) <= 1 - runner_up
    return is_of_a_kind and score >= _VERY_STRONG and is_closer


def _report(search: Search, names: list[str], rival: str) -> None:
    best, *others = names
    alike = f" Much the same holds for {listing(others)}." if others else ""
    search.report(
        "warning",
        names,
        f"{quote(best)} alone {search.strength(best)}, and the next best feature, {quote(rival)}, "
        f"{percent(round(search.scores[rival], 3))}. Another model's output, or something "
        f"measured after the outcome, looks like this.{alike}",
        search.scores[best],
    )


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
