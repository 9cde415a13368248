"""Features that predict far too well beside the others."""

import math

import numpy as np

from schemaops.checks.leakage.search import MOST_SUSPECTS, Search
from schemaops.checks.leakage.target import are_twins
from schemaops.checks.leakage.variables import Variable, correlation
from schemaops.core.text import listing, percent, quote

_TOO_STRONG, _TIMES_THE_NEXT = 0.5, 3
# Beside a strong honest feature, what is left unexplained tells more than what is explained.
_VERY_STRONG, _TIMES_CLOSER = 0.8, 4
# Luck favours the best of many features, by this much over the root of the rows of evidence.
_LUCK = 0.4
# A twin of the best feature is judged with it from this share of its score.
_TWIN_SHARE = 0.25
# What bands of a quantity need to pass for its estimate.
_BANDS_SCORE, _FEWEST_BANDS = 0.9, 5
# From this share of nulls, the rows without a value may be what predicts.
_MANY_NULLS = 0.1
# A feature rises with the label if a line gets this share of its score, or by its AUC.
_LINEAR_SHARE, _RISING_AUC = 0.7, 0.85


def find_dominant(search: Search) -> None:
    """Look for a gulf after the first few features, so that two leaks cannot hide each other."""
    scores = search.scores
    rivals = sorted(search.features.values(), key=lambda feature: -scores[feature.name])
    suspects: list[Variable] = []
    while rivals and (score := scores[(leader := rivals[0]).name]) >= _TOO_STRONG:
        twins = {
            rival: None
            for rival in rivals
            if scores[rival.name] > _TWIN_SHARE * score and are_twins(leader, rival)
        }
        suspects += twins
        rivals = [rival for rival in rivals if rival not in twins]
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
    luck = _LUCK / math.sqrt(search.support)
    if score - luck / 2 >= _TOO_STRONG and score - luck >= _TIMES_THE_NEXT * runner_up:
        return True
    # One honest category or measurement often all but settles which kind of thing a row is.
    is_of_a_kind = (
        feature.distinct == label.distinct
        if feature.has_classes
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
    if not search.has_classes and feature.has_classes:
        return score >= _BANDS_SCORE and feature.distinct >= _FEWEST_BANDS
    if feature.is_text or (search.has_classes and (label.distinct > 2 or feature.has_classes)):
        return True
    if feature.nulls > _MANY_NULLS * feature.rows:
        return True
    if correlation(feature.bins().astype(np.float64), label.ranks) ** 2 >= _LINEAR_SHARE * score:
        return True
    # A correlation understates what a feature says of a rare class.
    return search.has_classes and _auc(feature, label) >= _RISING_AUC


def _auc(feature: Variable, label: Variable) -> float:
    """For a label of two classes, whichever way round."""
    means = np.bincount(label.codes, feature.ranks) / label.counts[:-1]
    return 0.5 + abs(float(means[1] - means[0]))
