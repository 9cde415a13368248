"""The distances that are measured, and the thresholds that a schema sets on them."""

from typing import Any, NamedTuple

from schemaops.checks.skew.nature import Nature
from schemaops.checks.skew.pair import Pair, raised_limit
from schemaops.checks.skew.signals import FEWEST_ROWS
from schemaops.checks.skew.wording import moved
from schemaops.findings import Edit
from schemaops.privacy import to_cell
from schemaops.stats.contrast import Contrast
from schemaops.text import counted, percent, quote

_LIMITED = {
    "max_null_change": ("null-rate-change", "the share of nulls moved by"),
    "max_change": ("l-infinity", "one value's share moved by"),
    "max_jensen_shannon": ("jensen-shannon", "the Jensen-Shannon divergence is"),
    "max_psi": ("psi", "the population stability index is"),
    "max_wasserstein": ("wasserstein", "the Wasserstein distance is"),
}
# A snapshot that kept no more than this share of its rows has probably lost some.
_SHRUNK = 0.5


class Distances(NamedTuple):
    by_name: dict[str, float]
    # The value behind `l-infinity`, with its rows, if it may be shown.
    culprit: dict[Any, int]


def measure(pair: Pair, name: str, contrast: Contrast, nature: Nature) -> Distances:
    before, after = contrast.before, contrast.after
    found = {"null-rate-change": abs(after.nulls / after.rows - before.nulls / before.rows)}
    culprit = {}
    is_known = contrast.error < min(before.filled, after.filled) or contrast.histograms
    if (
        is_known
        and before.filled
        and after.filled
        and (nature != "opaque" or pair.dataset.schema.columns[name].skew)
    ):
        found["l-infinity"], value, rows = contrast.l_infinity()
        if found["l-infinity"]:
            culprit = pair.dataset.shown(name, {value: rows}, pair.before, pair.after)
        found |= contrast.distances(ordered=nature != "category")
    if not pair.looks_back:
        for key, value in found.items():
            fields: dict[str, Any] = {}
            if key == "l-infinity":
                fields["culprit"] = to_cell(next(iter(culprit), None))
                if slack := max(side.frequent.error / side.filled for side in (before, after)):
                    fields["interval"] = max(value - slack, 0), min(value + slack, 1)
            pair.dataset.measured(key, value, pair.after, [name], **fields)
    return Distances(found, culprit)


def check_limits(
    pair: Pair, name: str, contrast: Contrast, distances: Distances, words: str
) -> bool:
    """Report the column's broken thresholds, and say whether there were any.

    `words` tell what happened to it, if the tests could tell.
    """
    before, after = contrast.before, contrast.after
    if min(before.rows, after.rows) < FEWEST_ROWS:
        return False
    broken: dict[str, list[tuple[str, float, str]]] = {}
    for key, (distance, phrase) in _LIMITED.items():
        limit, seen = getattr(pair.limits(name), key), distances.by_name.get(distance)
        if limit is None or seen is None:
            continue
        if key == "max_change":
            if contrast.error:
                old, new = contrast.least_changes()
                seen = float(abs(new / after.filled - old / before.filled).max(initial=0))
            for value in distances.culprit:
                phrase = f"the share of {quote(value)} moved by"
            if (gap := distances.by_name.get("cumulative-gap", 0)) > seen + 1e-12:
                seen, phrase = gap, "a cumulative share moved by"
        if seen > limit + 1e-12:
            amount = percent(seen) if key.endswith("change") else f"{seen:.3g}"
            if key == "max_null_change":
                phrase = (
                    f"nulls {moved(before.nulls / before.rows, after.nulls / after.rows)}, or by"
                )
            rule = "null-rate-skew" if key == "max_null_change" else "distribution-skew"
            clause = f"{phrase} {amount}, and `{key}` is {limit:g}"
            broken.setdefault(rule, []).append((key, seen, clause))
    for rule, faults in broken.items():
        key, seen, _ = faults[0]
        clauses = [clause for *_, clause in faults]
        is_values = rule == "distribution-skew"
        pair.report(
            rule,
            "error",
            f"{quote(name)} differs from {pair.baseline}: "
            f"{'; '.join([words, *clauses] if words and is_values else clauses)}.",
            [name],
            at=("columns", name, "skew", key),
            size=round(seen, 6),
            shown=distances.culprit if is_values else {},
            hint="Find what changed upstream, or raise the threshold."
            if words
            else "The change is slight, or could be chance. Consider a higher threshold.",
            edits=[
                raised_limit(("columns", name, "skew", key), seen, 1 if seen <= 1 else float("inf"))
                for key, seen, _ in faults
            ],
        )
    return bool(broken)


def check_row_ratio(pair: Pair, before: int, after: int) -> None:
    ratio, settings = after / before, pair.dataset.schema.skew
    counts = f"{quote(pair.after.name)} has {counted(after, 'row')}, and {pair.baseline} {before:,}"
    if pair.looks_back:
        if ratio <= _SHRUNK:
            hint = "Check that the export finished."
            pair.report(
                "row-count-skew", "error", f"{counts}.", size=round(1 - ratio, 6), hint=hint
            )
        return
    pair.dataset.measured("row-ratio", ratio, pair.after)
    bounds = settings.row_ratio.get(pair.after.name) if settings else None
    if bounds and (broken := bounds.broken_by(ratio)):
        key, bound = broken
        keys = "skew", "row_ratio", pair.after.name, key
        limit = float(f"{ratio * (0.9 if key == 'minimum' else 1.1):.2g}")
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
