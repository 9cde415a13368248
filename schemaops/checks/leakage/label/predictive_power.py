"""Detect features that predict the label suspiciously well, such as another model's output."""

import numpy as np

from schemaops.checks.leakage.label.columns import (
    MAX_CLASSES,
    SampledColumn,
    correlation,
    unfitted_r2,
)
from schemaops.checks.leakage.label.search import MAX_SUSPECTS, MIN_ESTIMATE_R2, Leak, Search
from schemaops.core.text import listing, percent, quote

# The minimum score of a dominant feature. A legitimate one often explains half in regression.
_MIN_SCORE, _MIN_SCORE_OF_QUANTITY = 0.5, 0.7
# Its lead over the next best feature: as a ratio of scores or, for one that has the form of an
# estimate, as a ratio of their odds, R² / (1 - R²), which also tells two high scores apart.
_MIN_SCORE_RATIO, _MIN_ODDS_RATIO = 3, 6
# A feature looks like a prediction if a linear fit keeps this fraction of its score.
_MIN_LINEAR_SHARE = 0.7
_MIN_AUC = 0.85
# A probability's Brier skill score, and the share of the best score that an estimate must reach.
_MIN_PROBABILITY_SKILL, _MIN_SHARE_OF_BEST = 0.3, 0.85
# A partial copy equals the label in this share of rows, also among labels rarer than this.
_MIN_COPIED_SHARE, _MAX_RARE_LABEL_SHARE = 0.5, 0.1


def find_dominant(search: Search) -> list[Leak]:
    """Find the one or few features that predict the label far better than all the others."""
    scores = search.scores
    ranking = sorted(search.features, key=lambda name: -scores[name])
    is_estimate = bool(ranking) and _has_form_of_estimate(search, search.features[ranking[0]])
    # In regression, an hour or a category often legitimately dominates, as a tariff does a price.
    if not is_estimate and not search.label.is_categorical:
        return []
    min_score = _MIN_SCORE if search.label.is_categorical else _MIN_SCORE_OF_QUANTITY
    reported = sum(s >= _MIN_SCORE for name, s in scores.items() if name not in search.features)
    # At least two other features must be left to compare with.
    for count in range(1, min(MAX_SUSPECTS - reported, len(ranking) - 2) + 1):
        (best, *others), rival = ranking[:count], ranking[count]
        score, next_best = scores[ranking[count - 1]], scores[rival]
        if is_estimate:
            leads = score * (1 - next_best) >= _MIN_ODDS_RATIO * next_best * (1 - score)
        else:
            leads = score >= _MIN_SCORE_RATIO * next_best
        if leads and score >= min_score:
            message = (
                f"{quote(best)} alone explains {percent(scores[best])} of the variation in "
                f"{quote(search.label.name)} on held-out rows, and the next best feature, "
                f"{quote(rival)}, {percent(round(next_best, 3))}. Another model's output, or "
                "something measured after the outcome, looks like this."
            )
            message += f" Much the same holds for {listing(others)}." if others else ""
            return [Leak("predictive power", [best, *others], message, scores[best])]
    return []


def _has_form_of_estimate(search: Search, feature: SampledColumn) -> bool:
    """Whether a feature looks like a prediction: it has as many classes, or tracks the label."""
    label = search.label
    if feature.is_categorical:
        return label.is_categorical and feature.distinct == label.distinct
    if label.is_categorical and label.distinct == 2:
        # A correlation would understate what a feature says of a rare class.
        means = np.bincount(label.codes, feature.percentiles) / label.counts[:-1]
        return bool(0.5 + abs(means[1] - means[0]) >= _MIN_AUC)
    linear = correlation(feature.percentiles, label.percentiles) ** 2
    return not label.is_text and linear >= _MIN_LINEAR_SHARE * search.scores[feature.name]


def find_estimates(search: Search) -> list[Leak]:
    """Find features that predict the label directly, without fitting, as a model's output does."""
    label = search.label
    features = [
        feature
        for feature in search.features.values()
        if not feature.is_categorical and not feature.is_time
    ]
    if label.is_categorical:
        leaks, form = [], "as a probability"
        skills = {feature.name: _skill_as_probability(search, feature) for feature in features}
    else:
        leaks, form = _find_partial_copies(label, features), "in the label's own units"
        min_score = _MIN_SHARE_OF_BEST * max(
            map(search.scores.__getitem__, search.features), default=0
        )
        strong = [feature for feature in features if search.scores[feature.name] >= min_score]
        skills = {f.name: unfitted_r2(f.numbers, label.numbers) for f in strong}
        skills = {name: r2 for name, r2 in skills.items() if r2 >= MIN_ESTIMATE_R2}
    names = [name for name, skill in skills.items() if skill and name not in search.like_lags]
    if 0 < len(names) <= max(MAX_SUSPECTS, label.distinct if label.is_categorical else 0):
        best = max(names, key=skills.__getitem__)
        message = (
            f"{quote(best)} looks like an estimate of {quote(label.name)}: taken as it stands, "
            f"{form}, it explains {percent(skills[best])} of the variation."
        )
        others = [name for name in names if name != best]
        message += f" Much the same holds for {listing(others)}." if others else ""
        leaks.append(Leak("estimate", names, message, skills[best]))
    return leaks


def _skill_as_probability(search: Search, feature: SampledColumn) -> float:
    """A feature's Brier skill score as a class probability, or 0 if it is not calibrated."""
    label, numbers = search.label, feature.numbers
    if label.distinct > MAX_CLASSES or ((numbers < 0) | (numbers > 1)).any():
        return 0
    outcome = (np.bincount(label.codes, feature.percentiles) / label.counts[:-1]).argmax()
    skill = unfitted_r2(numbers, (label.codes == outcome).astype(np.float64))
    # A measurement that is scaled from 0 to 1 does far better once it is fitted.
    needed = max(_MIN_PROBABILITY_SKILL, _MIN_SHARE_OF_BEST * search.scores[feature.name])
    return skill if skill >= needed else 0


def _find_partial_copies(label: SampledColumn, features: list[SampledColumn]) -> list[Leak]:
    # Two amounts that are both mostly 0 agree by chance.
    rare = label.counts[label.codes] <= _MAX_RARE_LABEL_SHARE * label.rows
    leaks = []
    for feature in features if rare.mean() >= _MAX_RARE_LABEL_SHARE else []:
        same = feature.numbers == label.numbers
        if min(share := float(same.mean()), same[rare].mean()) >= _MIN_COPIED_SHARE:
            message = (
                f"{quote(feature.name)} equals {quote(label.name)} in {percent(share)} of rows."
            )
            leaks.append(Leak("estimate", [feature.name], message, share))
    return leaks
