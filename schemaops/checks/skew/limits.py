"""Measure distances between distributions, and apply the schema's thresholds to them."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from schemaops.checks.limits import limits_of
from schemaops.checks.skew.column_kinds import ColumnKind
from schemaops.checks.skew.pair import Pair
from schemaops.checks.skew.shifts import MIN_ROWS, NOTABLE_Z, Shift
from schemaops.checks.skew.wording import describe, moved
from schemaops.core.privacy import to_cell
from schemaops.core.text import counted, percent, quote, significant
from schemaops.engine.stats.contrast import Contrast
from schemaops.engine.stats.tails import share_scores
from schemaops.findings import Edit

# For each threshold's key: the measurement that it limits, and its wording in a message.
_LIMITS = {
    "max_null_change": ("null-rate-change", "nulls {}, or by"),
    "max_change": ("l-infinity", "one value's share moved by"),
    "max_jensen_shannon": ("jensen-shannon", "the Jensen-Shannon divergence is"),
    "max_psi": ("psi", "the population stability index is"),
    "max_wasserstein": ("wasserstein", "the Wasserstein distance is"),
}
_ROUNDING_ERROR = 1e-12
# A suggested threshold exceeds the observed value by this fraction.
_MARGIN = 0.1


class Distances(NamedTuple):
    by_name: dict[str, float]
    # The value whose frequency changed most, with its row count, if it is safe to display.
    culprit: dict[Any, int]


def measure(pair: Pair, name: str, contrast: Contrast, kind: ColumnKind) -> Distances:
    before, after = contrast.before, contrast.after
    found = {"null-rate-change": abs(after.nulls / after.rows - before.nulls / before.rows)}
    culprit = {}
    is_known = all(contrast.sizes) and (contrast.error < min(contrast.sizes) or contrast.histograms)
    if is_known and (kind != "opaque" or pair.dataset.schema.columns[name].skew):
        found["l-infinity"], value, rows = contrast.l_infinity()
        if found["l-infinity"]:
            culprit = pair.dataset.shown(name, {value: rows}, pair.before, pair.after)
        found |= contrast.distances()
    for key, value in () if pair.is_version_comparison else found.items():
        fields: dict[str, Any] = {}
        if key == "l-infinity":
            fields["culprit"] = to_cell(next(iter(culprit), None))
            if slack := max(side.frequent.error / side.filled for side in (before, after)):
                fields["interval"] = max(value - slack, 0), min(value + slack, 1)
        pair.dataset.measured(key, value, pair.after, [name], **fields)
    return Distances(found, culprit)


def distance_of(contrast: Contrast | None, kind: ColumnKind, shifts: Sequence[Shift]) -> float:
    """Return a finding's `distance`: how far the distribution moved, even once `size` saturates."""
    if contrast and kind == "category" and all(contrast.sizes):
        (old, new), (size_before, size_after) = contrast.least_changes(), contrast.sizes
        rose = share_scores(new, size_after, old, size_before) > NOTABLE_Z
        gained = float(new[rose].sum() / size_after - old[rose].sum() / size_before)
        return round(max([gained, *(shift.size for shift in shifts)]), 6)
    moves = [shift.distance for shift in shifts]
    if contrast and kind == "number":
        moves.append(contrast.displacement())
    # Distances below 1 are noisy, and `size` still measures those changes.
    return max([1.0, *filter(None, moves)])


def without_limited(pair: Pair, name: str, shifts: list[Shift]) -> list[Shift]:
    """Drop the shifts that a declared threshold covers, since it replaces the default tests."""
    limits = pair.limits(name)
    return [
        shift
        for shift in shifts
        if (limits.max_null_change if shift.kind == "null" else limits.max_change) is None
    ]


class _Breach(NamedTuple):
    key: str
    seen: float
    clause: str


def check_limits(
    pair: Pair,
    name: str,
    contrast: Contrast,
    kind: ColumnKind,
    distances: Distances,
    shifts: Sequence[Shift],
) -> bool:
    """Report the column's exceeded thresholds, and return whether there were any."""
    if min(contrast.before.rows, contrast.after.rows) < MIN_ROWS:
        if any(getattr(pair.limits(name), key) is not None for key in _LIMITS):
            pair.skipped(f"The thresholds of {quote(name)} need {MIN_ROWS} rows on each side.")
        return False
    by_rule: dict[str, list[_Breach]] = {}
    for breach in _breaches(pair, name, contrast, distances):
        rule = "null-rate-skew" if breach.key == "max_null_change" else "distribution-skew"
        by_rule.setdefault(rule, []).append(breach)
    for rule, breaches in by_rule.items():
        clauses, of_values = [breach.clause for breach in breaches], rule == "distribution-skew"
        if shifts and of_values:
            clauses.insert(0, describe(shifts, contrast, pair.disclosure(name)).words)
        pair.report(
            rule,
            "error",
            f"{quote(name)} differs from {pair.baseline}: {'; '.join(clauses)}.",
            [name],
            at=("columns", name, "skew", breaches[0].key),
            size=round(breaches[0].seen, 6),
            distance=distance_of(contrast, kind, shifts) if of_values else None,
            shown=distances.culprit if of_values else {},
            hint="Find what changed upstream, or raise the threshold."
            if shifts
            else "The change is slight, or could be chance. Consider a higher threshold.",
            edits=[raised_limit(name, breach.key, breach.seen) for breach in breaches],
        )
    return bool(by_rule)


def _breaches(pair: Pair, name: str, contrast: Contrast, distances: Distances) -> Iterator[_Breach]:
    for key, (measurement, phrase) in _LIMITS.items():
        limit, seen = getattr(pair.limits(name), key), distances.by_name.get(measurement)
        if limit is not None and seen is None:
            pair.skipped(f"`{key}` of {quote(name)} was not checked: its values cannot be counted.")
        if limit is None or seen is None:
            continue
        if key == "max_null_change":
            shares = (side.nulls / side.rows for side in (contrast.before, contrast.after))
            phrase = phrase.format(moved(*shares))
        elif key == "max_change":
            # Use the lower bound, so that a sketch's error cannot exceed the threshold.
            old, new = contrast.least_changes()
            seen = float(abs(new / contrast.sizes[1] - old / contrast.sizes[0]).max(initial=0))
            for value in distances.culprit:
                phrase = f"the share of {quote(value)} moved by"
            if (gap := distances.by_name.get("cumulative-gap", 0)) > seen + _ROUNDING_ERROR:
                seen, phrase = gap, "a cumulative share moved by"
        if seen > limit + _ROUNDING_ERROR:
            amount = percent(seen) if key.endswith("change") else f"{seen:.3g}"
            yield _Breach(key, seen, f"{phrase} {amount}, and `{key}` is {limit:g}")


def raised_limit(name: str, key: str, seen: float) -> Edit:
    """Return a schema edit that raises a column's threshold just above the observed value."""
    # A value that may be a proportion is capped at 1.
    limit = min(significant(seen * (1 + _MARGIN), 2), 1 if seen <= 1 else math.inf)
    summary = f"Raise {quote(key)} of {quote(name)} to {limit:g}"
    keys = "columns", name, "skew", key
    return Edit("set", keys, limit, summary, "a raised threshold may hide a bug")


def check_row_ratio(pair: Pair, before: int, after: int) -> None:
    ratio, settings = after / before, pair.dataset.schema.skew
    counts = f"{quote(pair.after.name)} has {counted(after, 'row')}, and {pair.baseline} {before:,}"
    pair.dataset.measured("row-ratio", ratio, pair.after)
    bounds = settings.row_ratio.get(pair.after.name) if settings else None
    limits = limits_of(bounds) if bounds else []
    for key, bound, _ in (limit for limit in limits if limit.is_broken_by(ratio)):
        keys = "skew", "row_ratio", pair.after.name, key
        limit = significant(ratio * (1 - _MARGIN if key == "minimum" else 1 + _MARGIN), 2)
        summary = f"Move the {key} row ratio of {quote(pair.after.name)} to {limit:g}"
        pair.report(
            "row-count-skew",
            "error",
            f"{counts}: a ratio of {ratio:.3g}, where the {key} is {bound:g}.",
            at=keys,
            size=round(abs(ratio - bound), 6),
            hint="Check that the export finished and ran once, or move the bound.",
            edits=[Edit("set", keys, limit, summary, "rows may have been lost or repeated")],
        )
