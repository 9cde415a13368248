"""One column that settles the label: a recoding, a threshold or a monotone transform."""

import numpy as np

from schemaops.checks.leakage.monotone import threshold, transform
from schemaops.checks.leakage.recodings import partial_recoding, recoding
from schemaops.checks.leakage.rule import ENOUGH, EXACT, FEWEST, PLENTY, Rule
from schemaops.checks.leakage.search import Search, extent
from schemaops.checks.leakage.values import as_numbers
from schemaops.checks.leakage.variables import MOST_CLASSES, Variable
from schemaops.engine.tasks import gather
from schemaops.findings import Severity

# How far the rows of each value, and the steps between values, vary in an even run.
# Months differ in length.
_EVEN_ROWS, _EVEN_STEPS = 1.1, 1.2


async def find_determined(search: Search) -> None:
    rules = {
        name: rule for name, feature in search.features.items() if (rule := _rule(search, feature))
    }
    easy = search.is_easy(rules)
    tallies = await gather(*(search.count(rule.claim) for rule in rules.values()))
    for (name, rule), counts in zip(rules.items(), tallies, strict=True):
        if severity := _severity(rule, (1 - counts.share) / rule.baseline, easy):
            search.report(severity, [name], f"{rule.sentence} in {extent(counts)}.", counts.share)


def _rule(search: Search, feature: Variable) -> Rule | None:
    for shape in (transform, threshold, recoding, partial_recoding):
        if (rule := shape(search, feature)) and rule.support >= FEWEST:
            return rule._replace(warning_only=True) if _is_counter(feature, search.label) else rule
    return None


def _severity(rule: Rule, mistakes: float, easy: bool) -> Severity | None:
    may_be_luck = easy and rule.support < (PLENTY if mistakes else ENOUGH)
    if mistakes > rule.allowed_mistakes or (may_be_luck and not rule.never_honest):
        return None
    if rule.warning_only or mistakes > EXACT:
        return "warning"
    needed = PLENTY if easy or rule.may_be_honest else ENOUGH
    is_borne_out = rule.support >= needed and not (easy and rule.may_be_honest)
    return "error" if rule.never_honest or is_borne_out else "warning"


def _is_counter(feature: Variable, label: Variable) -> bool:
    """Years or subjects' numbers: a trend follows the one, and groups are dealt by the other."""
    if feature.is_text or feature.distinct <= MOST_CLASSES or feature.values.equals(label.values):
        return False
    counts, steps = feature.counts[:-1], np.diff(as_numbers(feature.levels))
    return bool(
        counts.max() <= _EVEN_ROWS * counts.mean() and steps.max() <= _EVEN_STEPS * steps.min()
    )
