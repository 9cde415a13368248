"""Features that have the form of a prediction, however strong the other features are."""

import re

import numpy as np

from schemaops.checks.leakage.search import MOST_SUSPECTS, Search
from schemaops.checks.leakage.target import MOST_CLASSES
from schemaops.checks.leakage.variables import Variable, correlation
from schemaops.text import listing, percent, quote

_NEARLY_THE_LABEL = 0.998
# The R² from which a name or a form is suspect.
_PREDICTS = 0.3
# The R² that a quantity's estimate has as it stands, with nothing fitted.
_AS_IT_STANDS = 0.8
_MODEL_OUTPUT = re.compile(
    r"(?i)(?:^|[\W_])(?:pred(?:icted|iction)?s?|proba(?:bility)?|y_?hat|oof)(?:$|[\W_])"
)


def find_estimates(search: Search) -> None:
    if search.has_classes:
        _find_probabilities(search)
    else:
        _find_noisy_copies(search)
        _find_partial_copies(search)
    _find_on_scale(search)


def find_named_predictions(search: Search) -> None:
    for name in list(search.features):
        if _MODEL_OUTPUT.search(name) and (score := search.scores[name]) >= _PREDICTS:
            message = f"{quote(name)} is named like a model's output, and {search.strength(name)}."
            search.report("warning", [name], message, score)


def _find_noisy_copies(search: Search) -> None:
    for name, feature in list(search.features.items()):
        if not feature.is_text and search.scores[name] > _PREDICTS:
            filled = feature.filled
            agreement = abs(correlation(feature.ranks[filled], search.label.ranks[filled]))
            if agreement >= _NEARLY_THE_LABEL:
                message = (
                    f"{quote(name)} is nearly {quote(search.label.name)} itself: their rank "
                    f"correlation is {min(agreement, 0.9999):.4f}."
                )
                search.report("warning", [name], message, agreement)


def _find_partial_copies(search: Search) -> None:
    label = search.label
    # Two amounts that are both mostly 0 agree without meaning it.
    rows = label.counts[label.codes] <= label.rows / 10
    for name, feature in list(search.features.items()):
        if not feature.is_text and rows.sum() >= label.rows / 10:
            same = feature.numbers == label.numbers
            if min(share := float(same.mean()), same[rows].mean()) >= 0.5:
                message = f"{quote(name)} equals {quote(label.name)} in {percent(share)} of rows."
                search.report("warning", [name], message, share)


def _is_probability(feature: Variable) -> bool:
    if feature.is_text or feature.is_time or feature.distinct <= 2:
        return False
    return not ((feature.numbers < 0) | (feature.numbers > 1)).any()


def _find_probabilities(search: Search) -> None:
    """One column for each class, which together sum to 1."""
    label = search.label
    shares = [f for f in search.features.values() if _is_probability(f)]
    if len(shares) < label.distinct:
        return
    table = np.nan_to_num(np.column_stack([share.numbers for share in shares]))
    sums = np.stack([np.bincount(label.codes, column) for column in table.T], axis=1)
    chosen = (sums / label.counts[:-1, None] - table.mean(axis=0)).argmax(axis=1)
    table = table[:, chosen]
    if len(set(chosen)) < label.distinct or (abs(table.sum(axis=1) - 1) > 0.02).mean() > 0.05:
        return
    right = float((table.argmax(axis=1) == label.codes).mean())
    if (1 - right) * label.rows <= (1 - _PREDICTS) * search.support:
        names = [shares[place].name for place in sorted(chosen)]
        message = (
            f"{listing(names)} look like a model's probabilities for {quote(label.name)}: they sum "
            f"to 1, and the greatest names the label in {percent(right)} of rows."
        )
        search.report("warning", names, message, right)


def _find_on_scale(search: Search) -> None:
    """The best feature is an estimate if it needs no fitting: it is in the label's own units."""
    label, scores = search.label, search.scores
    if not search.features or label.is_time or (search.has_classes and label.distinct > 2):
        return
    best = max(scores[name] for name in search.features)
    found = {
        name: skill
        for name, feature in search.features.items()
        if scores[name] >= max(0.9 * best, _PREDICTS)
        and not (feature.is_text or feature.is_time)
        and feature.distinct > MOST_CLASSES / 2
        and (skill := _skill_unfitted(search, feature)) >= _needed(search, name)
    }
    kind = "as a probability" if search.has_classes else "in the label's own units"
    for name, skill in found.items() if len(found) <= MOST_SUSPECTS else ():
        message = (
            f"{quote(name)} looks like an estimate of {quote(label.name)}: taken as it stands, "
            f"{kind}, it explains {percent(skill)} of the variation."
        )
        search.report("warning", [name], message, skill)


def _needed(search: Search, name: str) -> float:
    """A probability must be about as good unfitted as fitted, which a scaled measure is not."""
    return max(0.85 * search.scores[name], _PREDICTS) if search.has_classes else _AS_IT_STANDS


def _skill_unfitted(search: Search, feature: Variable) -> float:
    label = search.label
    if search.has_classes and not _is_probability(feature):
        return 0.0
    truths = [label.codes, 1 - label.codes] if search.has_classes else [label.numbers]
    usable = ~np.isnan(feature.numbers + truths[0])
    if usable.mean() < 0.5:
        return 0.0
    with np.errstate(all="ignore"):
        error = min(((truth - feature.numbers)[usable] ** 2).mean() for truth in truths)
        return float(1 - error / truths[0][usable].var())
