"""Report each cause of skew or drift as a finding."""

from collections.abc import Mapping

import numpy as np

from schemaops.checks.skew.causes import Cause
from schemaops.checks.skew.clock import TIME_SHIFT
from schemaops.checks.skew.column_kinds import ColumnKind
from schemaops.checks.skew.columns import column_shifts
from schemaops.checks.skew.limits import distance_of
from schemaops.checks.skew.pair import Pair
from schemaops.checks.skew.rows import Rows, within
from schemaops.checks.skew.shifts import ShareTest, Shift, detectable_change, strongest_first
from schemaops.checks.skew.wording import Description, describe, moved
from schemaops.core.text import counted, listing, quote
from schemaops.engine.stats.arrays import Mask
from schemaops.engine.stats.contrast import Contrast
from schemaops.engine.stats.ranks import Ranked
from schemaops.findings import Finding, Severity

# A category that the schema lists and the baseline lacks only warns, up to this share of rows.
_MAX_ANNOUNCED = 0.05
_MAX_ALTERNATIVES = 2
# A message mentions duplicates from this ratio of rows to effective sample size.
_MANY_COPIES = 1.5
# If the minimum detectable change in a proportion exceeds this, note that there are too few rows.
_MAX_UNSEEN_CHANGE = 0.25


def report_cause(
    pair: Pair,
    cause: Cause,
    contrasts: Mapping[str, Contrast],
    kinds: Mapping[str, ColumnKind],
    rows: Rows | None,
) -> None:
    if cause.swapped_with:
        finding = _report_swap(pair, cause, cause.swapped_with, contrasts[cause.column])
    elif cause.joint and rows:
        report = _report_relation if cause.is_relation else _report_slice
        finding = report(pair, cause, cause.joint, kinds[cause.joint.column], rows)
    else:
        finding = _report_column(pair, cause, kinds[cause.column], contrasts.get(cause.column))
    if cause.is_relation and cause.consequences:
        finding.message += (
            f" {listing(cause.consequences)} no longer relate to it as before either."
        )
    elif not cause.is_relation and (followers := cause.alternatives + cause.consequences):
        finding.message += f" {listing(followers)} changed with it."
    # Added after the fingerprint is computed, so that these columns do not affect it.
    finding.columns += cause.alternatives[:_MAX_ALTERNATIVES]


def _subject(pair: Pair, name: str) -> str:
    is_label = pair.dataset.schema.columns[name].role == "label"
    return f"The label {quote(name)}" if is_label else quote(name)


def _report_column(
    pair: Pair, cause: Cause, kind: ColumnKind, contrast: Contrast | None
) -> Finding:
    name, shifts = cause.column, cause.shifts
    description = describe(shifts, contrast, pair.disclosure(name))
    is_null = shifts[0].kind == "null" and not shifts[0].path
    may_be_summer_time = all(s.kind == TIME_SHIFT and (s.distance or 0) <= 1 for s in shifts)
    hint = _hint(pair, name)
    if may_be_summer_time:
        hint = "Check the time zone. In times that are stored as UTC, summer time does this too."
    if is_balanced := _is_balanced(pair, name, contrast):
        hint = "Its classes are equally frequent. If that is meant, read its metrics accordingly."
    return pair.report(
        "null-rate-skew" if is_null else "distribution-skew",
        "warning" if may_be_summer_time or is_balanced else _severity(pair, cause),
        f"{_subject(pair, name)} differs from {pair.baseline}: {description.words}.",
        [name],
        size=description.size,
        distance=None if is_null else distance_of(contrast, kind, shifts),
        subject=_direction(contrast) if contrast and kind == "number" and not is_null else None,
        shown=description.shown,
        hint=hint,
    )


def _hint(pair: Pair, name: str) -> str:
    if pair.dataset.schema.columns[name].role in ("prediction", "score"):
        return (
            "The model's output moved. See whether its inputs, its version or its threshold "
            "changed. If that is meant, refresh the baseline or add a waiver."
        )
    return "Find what changed upstream. If the change is meant, retrain on it or add a waiver."


def _direction(contrast: Contrast) -> str | None:
    """Return "higher" or "lower" if the values moved out of their old range, or else None."""
    if not contrast.histograms:
        return None
    before, after = (histogram.quantiles([0.1, 0.9]) for histogram in contrast.histograms)
    return "higher" if after[0] > before[1] else "lower" if after[1] < before[0] else None


def _severity(pair: Pair, cause: Cause) -> Severity:
    is_mild = all(shift.is_mild for shift in (*cause.shifts, cause.joint) if shift)
    return "warning" if is_mild or _is_announced(pair, cause) else "error"


def _is_balanced(pair: Pair, name: str, contrast: Contrast | None) -> bool:
    """Whether a test set's label has nearly equal class counts, which is probably deliberate."""
    if pair.after.kind != "test" or pair.dataset.schema.columns[name].role != "label":
        return False
    if not contrast or contrast.error or contrast.after.nulls:
        return False
    _, old, new = contrast.counts
    return bool(old.all() and np.ptp(new) <= max(1, new.max() / 20))


def _is_announced(pair: Pair, cause: Cause) -> bool:
    """Whether the change is only a few rows of a new category that the schema already lists."""
    listed = pair.dataset.schema.columns[cause.column].enum or ()
    return (
        any(s.kind == "unseen" and s.value in listed for s in cause.shifts)
        and all(s.kind in ("unseen", "zero", "novelty", "mix") for s in cause.shifts)
        and max(s.size for s in cause.shifts) <= _MAX_ANNOUNCED
    )


def _report_swap(pair: Pair, cause: Cause, other: str, contrast: Contrast) -> Finding:
    return pair.report(
        "distribution-skew",
        "error",
        f"{_subject(pair, cause.column)} and {quote(other)} look swapped: each holds the values "
        f"that the other has in {pair.baseline}.",
        [cause.column, other],
        size=max(shift.size for shift in cause.shifts),
        subject=_direction(contrast),
        hint="Check the order of the columns where the file is written.",
    )


def _report_slice(pair: Pair, cause: Cause, shift: Shift, kind: ColumnKind, rows: Rows) -> Finding:
    assert shift.slice
    description, contrast = _within_slice(pair, shift, kind, rows)
    return pair.report(
        "slice-skew",
        _severity(pair, cause),
        f"{_subject(pair, cause.column)} differs from {pair.baseline} where {shift.slice}: "
        f"{description.words}.",
        [cause.column],
        slice=shift.slice.labels,
        size=description.size,
        distance=distance_of(contrast, kind, [shift]),
        shown=description.shown,
        hint="Look for a source that fails, or falls back on a default, for this slice alone.",
    )


def _report_relation(
    pair: Pair, cause: Cause, shift: Shift, kind: ColumnKind, rows: Rows
) -> Finding:
    if shift.slice:
        description, _ = _within_slice(pair, shift, kind, rows)
        words = f"in {quote(shift.column)}, where {shift.slice}, {description.words}"
    else:
        old, new = (_rank_correlation(rows, shift.columns, side) for side in rows.sides)
        description = Description("", round(abs(new - old), 6))
        words = f"the rank correlation of {listing(shift.columns)} went from {old:.2f} to {new:.2f}"
    return pair.report(
        "relation-skew",
        _severity(pair, cause),
        f"{_subject(pair, cause.column)} no longer goes with {quote(cause.alternatives[0])} as in "
        f"{pair.baseline}, though neither changed alone: {words}.",
        [cause.column],
        size=description.size,
        shown=description.shown,
        hint="Look for a join on the wrong key, a stale cache, or rows sorted apart.",
    )


def _rank_correlation(rows: Rows, names: tuple[str, ...], side: Mask) -> float:
    one, other = (Ranked(rows[name].values.filter(side)).ranks(null=0.5) - 0.5 for name in names)
    return float((one * other).sum() / max(np.linalg.norm(one) * np.linalg.norm(other), 1e-12))


def _within_slice(
    pair: Pair, shift: Shift, kind: ColumnKind, rows: Rows
) -> tuple[Description, Contrast]:
    """Describe a shift within a slice, by testing the slice's rows like a whole column."""
    assert shift.in_slice is not None
    name = shift.column
    contrast = rows[name].contrast(within(rows.sides, shift.in_slice))
    if shifts := strongest_first(column_shifts(name, contrast, kind, ShareTest(0.05))):
        return describe(shifts, contrast, pair.disclosure(name)), contrast
    words = f"a range of values {moved(shift.before, shift.after)} of rows"
    return Description(words, shift.size), contrast


def note_too_few_rows(
    pair: Pair, sizes: tuple[int, int], weights: tuple[float, float], columns: int
) -> None:
    effective = sizes[0] * weights[0], sizes[1] * weights[1]
    least = detectable_change(effective, max(columns, 1)) if all(sizes) else 1.0
    pair.dataset.measured("detectable-change", least, pair.after)
    if least <= _MAX_UNSEEN_CHANGE:
        return
    seen = (
        f"a share must move by about {least * 100:.0f} percentage points to be seen"
        if least < 0.5
        else "even a change of 50 percentage points in a share could go unseen"
    )
    has_copies = min(weights) * _MANY_COPIES <= 1
    pair.report(
        "too-few-rows",
        "note",
        f"There are too few rows to judge skew: with {counted(sizes[1], 'row')} against "
        f"{sizes[0]:,} in {pair.baseline}{', many of them copies' if has_copies else ''}, {seen}.",
        hint="A few hundred rows on each side show most bugs.",
    )


def note_usual(pair: Pair, names: list[str]) -> None:
    if not names:
        return
    unit = "period to period" if pair.dataset.schema.time_order else "group to group"
    pair.report(
        "usual-variation",
        "note",
        f"{listing(names)} moved against {pair.baseline}, but about as much as that moves "
        f"from {unit}.",
        names,
    )
