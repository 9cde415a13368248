"""Features that have the form of a prediction, however strong the other features are."""

import numpy as np

from schemaops.checks.leakage.search import MOST_SUSPECTS, RESEMBLES, Search
from schemaops.checks.leakage.variables import Variable, correlation, unfitted_skill
from schemaops.core.text import listing, percent, quote
from schemaops.engine.stats.arrays import Floats

# Rank correlations with the label: of a noisy copy, and of the rows' places in a trend.
_NEARLY_THE_LABEL, _TRENDING = 0.998, 0.99
# The R² from which a form is suspect.
_PREDICTS = 0.3
# A partial copy equals the label in this share of rows, also among labels rarer than this.
_COPIED, _UNCOMMON = 0.5, 0.1
# Probabilities sum to 1 within this, but for this share of rows.
_SUM_ERROR, _STRAY_SUMS = 0.02, 0.05
# An estimate has more values than this, and this share of the best feature's score.
_FEWEST_VALUES, _NEARLY_THE_BEST = 10, 0.9
# A probability keeps this share of its score with nothing fitted, which a scaled measure does not.
_CALIBRATED = 0.85


def find_estimates(search: Search) -> None:
    if search.has_classes:
        _find_probabilities(search)
    else:
        _find_noisy_copies(search)
        _find_partial_copies(search)
    _find_on_scale(search)


def _find_noisy_copies(search: Search) -> None:
    # All that grows with time keeps step with a label that does.
    if search.trend >= _TRENDING:
        return
    for feature in search.explaining(_PREDICTS):
        if feature.is_text:
            continue
        filled = feature.filled
        agreement = abs(correlation(feature.ranks[filled], search.label.ranks[filled]))
        if agreement >= _NEARLY_THE_LABEL:
            message = (
                f"{quote(feature.name)} is nearly {quote(search.label.name)} itself: their rank "
                f"correlation is {min(agreement, 0.9999):.4f}."
            )
            search.report("warning", [feature.name], message, agreement)


def _find_partial_copies(search: Search) -> None:
    label = search.label
    # Two amounts that are both mostly 0 agree without meaning it.
    uncommon = label.counts[label.codes] <= _UNCOMMON * label.rows
    if uncommon.mean() < _UNCOMMON:
        return
    for name, feature in list(search.features.items()):
        if feature.is_text:
            continue
        same = feature.numbers == label.numbers
        if (share := float(same.mean())) >= _COPIED and same[uncommon].mean() >= _COPIED:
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

    def lifts(share: Variable) -> Floats:
        numbers = np.nan_to_num(share.numbers)
        by_class: Floats = np.bincount(label.codes, numbers) / label.counts[:-1] - numbers.mean()
        return by_class

    # For each class, the column that is highest in its rows, against the column's own mean.
    chosen = np.argmax([lifts(share) for share in shares], axis=0)
    if len(set(chosen)) < label.distinct:
        return
    table = np.nan_to_num(np.column_stack([shares[place].numbers for place in chosen]))
    if (abs(table.sum(axis=1) - 1) > _SUM_ERROR).mean() > _STRAY_SUMS:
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
        feature.name: skill
        for feature in search.explaining(max(_NEARLY_THE_BEST * best, _PREDICTS))
        if feature.name not in search.excused and (skill := _skill_as_estimate(search, feature))
    }
    if len(found) > MOST_SUSPECTS:
        return
    kind = "as a probability" if search.has_classes else "in the label's own units"
    for name, skill in found.items():
        message = (
            f"{quote(name)} looks like an estimate of {quote(label.name)}: taken as it stands, "
            f"{kind}, it explains {percent(skill)} of the variation."
        )
        search.report("warning", [name], message, skill)


def _skill_as_estimate(search: Search, feature: Variable) -> float | None:
    """The R² with nothing fitted, if that is enough for an estimate."""
    label = search.label
    if feature.is_text or feature.is_time or feature.distinct <= _FEWEST_VALUES:
        return None
    if not search.has_classes:
        skill, needed = unfitted_skill(feature.numbers, label.numbers), RESEMBLES
    elif _is_probability(feature):
        outcomes = label.codes.astype(np.float64)
        skill = max(unfitted_skill(feature.numbers, truths) for truths in (outcomes, 1 - outcomes))
        needed = max(_CALIBRATED * search.scores[feature.name], _PREDICTS)
    else:
        return None
    return skill if skill >= needed else None
