"""Turn causes into findings."""

from collections.abc import Mapping

from schemaops.checks.skew.causes import Cause
from schemaops.checks.skew.clock import SHIFT_KIND
from schemaops.checks.skew.columns import column_signals
from schemaops.checks.skew.copies import Sizes
from schemaops.checks.skew.limits import distance_of
from schemaops.checks.skew.nature import Nature
from schemaops.checks.skew.pair import Pair
from schemaops.checks.skew.rows import Rows, contrast_of
from schemaops.checks.skew.signals import NOTABLE_Z, Signal
from schemaops.checks.skew.wording import Description, describe, moved
from schemaops.core.text import counted, listing, quote
from schemaops.engine.stats.contrast import Contrast
from schemaops.findings import Finding

# A category that the schema lists and the baseline lacks only warns, up to this share of rows.
_MOST_ANNOUNCED = 0.05
_MOST_ALTERNATIVES = 2
# A side with this many rows for each independent one is said to have many copies.
_MANY_COPIES = 1.5


def report_cause(
    pair: Pair,
    cause: Cause,
    contrasts: Mapping[str, Contrast],
    natures: Mapping[str, Nature],
    rows: Rows | None,
) -> None:
    if cause.swapped_with:
        finding = _report_swap(pair, cause, cause.swapped_with, contrasts[cause.column])
    elif cause.joint and rows:
        report = _report_relation if cause.is_relation else _report_slice
        finding = report(pair, cause, cause.joint, natures[cause.joint.column], rows)
    else:
        finding = _report_column(pair, cause, natures[cause.column], contrasts.get(cause.column))
    if cause.is_relation and cause.consequences:
        finding.message += (
            f" {listing(cause.consequences)} no longer relate to it as before either."
        )
    elif not cause.is_relation and (followers := cause.alternatives + cause.consequences):
        finding.message += f" {listing(followers)} changed with it."
    # After the fingerprint is made, so that it is the same finding when these come and go.
    finding.columns += cause.alternatives[:_MOST_ALTERNATIVES]


def _subject(pair: Pair, name: str) -> str:
    is_label = pair.dataset.schema.columns[name].role == "label"
    return f"The label {quote(name)}" if is_label else quote(name)


def _report_column(pair: Pair, cause: Cause, nature: Nature, contrast: Contrast | None) -> Finding:
    name, signals = cause.column, cause.signals
    description = describe(signals, contrast, pair.disclosure(name))
    is_null = signals[0].kind == "null"
    may_be_summer_time = all(s.kind == SHIFT_KIND and (s.distance or 0) <= 1 for s in signals)
    hint = _hint(pair, name)
    if may_be_summer_time:
        hint = "Check the time zone. In times that are stored as UTC, summer time does this too."
    return pair.report(
        "null-rate-skew" if is_null else "distribution-skew",
        "warning" if may_be_summer_time or _is_announced(pair, cause) else "error",
        f"{_subject(pair, name)} differs from {pair.baseline}: {description.words}.",
        [name],
        size=description.size,
        distance=None if is_null else distance_of(contrast, nature, signals),
        subject=_direction(contrast) if contrast and nature == "number" and not is_null else None,
        shown=description.shown,
        hint=hint,
    )


def _hint(pair: Pair, name: str) -> str:
    if pair.looks_back:
        return "Make sure that the data was meant to change in this way."
    if pair.dataset.schema.columns[name].role in ("prediction", "score"):
        return (
            "The model's output moved. See whether its inputs, its version or its threshold "
            "changed. If that is meant, refresh the baseline or add a waiver."
        )
    return "Find what changed upstream. If the change is meant, retrain on it or add a waiver."


def _direction(contrast: Contrast) -> str | None:
    """Numbers that left their old range upwards and downwards are two faults of one size."""
    if not contrast.histograms:
        return None
    before, after = (histogram.quantiles([0.1, 0.9]) for histogram in contrast.histograms)
    return "higher" if after[0] > before[1] else "lower" if after[1] < before[0] else None


def _is_announced(pair: Pair, cause: Cause) -> bool:
    """Whether the change is only a few rows of a new category that the schema already lists."""
    listed = pair.dataset.schema.columns[cause.column].enum or ()
    return (
        any(s.kind == "unseen" and s.value in listed for s in cause.signals)
        and all(s.kind in ("unseen", "novelty", "mix") for s in cause.signals)
        and max(s.size for s in cause.signals) <= _MOST_ANNOUNCED
    )


def _report_swap(pair: Pair, cause: Cause, other: str, contrast: Contrast) -> Finding:
    return pair.report(
        "distribution-skew",
        "error",
        f"{_subject(pair, cause.column)} and {quote(other)} look swapped: each holds the values "
        f"that the other has in {pair.baseline}.",
        [cause.column, other],
        size=max(signal.size for signal in cause.signals),
        subject=_direction(contrast),
        hint="Check the order of the columns where the file is written.",
    )


def _report_slice(pair: Pair, cause: Cause, signal: Signal, nature: Nature, rows: Rows) -> Finding:
    assert signal.slice
    description, contrast = _within_slice(pair, signal, nature, rows)
    return pair.report(
        "slice-skew",
        "warning" if _is_announced(pair, cause) else "error",
        f"{_subject(pair, cause.column)} differs from {pair.baseline} where {signal.slice}: "
        f"{description.words}.",
        [cause.column],
        slice=signal.slice.labels,
        size=description.size,
        distance=distance_of(contrast, nature, [signal]),
        shown=description.shown,
        hint="Look for a source that fails, or falls back on a default, for this slice alone.",
    )


def _report_relation(
    pair: Pair, cause: Cause, signal: Signal, nature: Nature, rows: Rows
) -> Finding:
    if signal.slice:
        description, _ = _within_slice(pair, signal, nature, rows)
        words = f"in {quote(signal.column)}, where {signal.slice}, {description.words}"
    else:
        description = Description("", signal.size)
        words = (
            f"the rank correlation of {listing(signal.columns)} went from {signal.before:.2f} to "
            f"{signal.after:.2f}"
        )
    return pair.report(
        "relation-skew",
        "error",
        f"{_subject(pair, cause.column)} no longer goes with {quote(cause.alternatives[0])} as in "
        f"{pair.baseline}, though neither changed alone: {words}.",
        [cause.column],
        size=description.size,
        shown=description.shown,
        hint="Look for a join on the wrong key, a stale cache, or rows sorted apart.",
    )


def _within_slice(
    pair: Pair, signal: Signal, nature: Nature, rows: Rows
) -> tuple[Description, Contrast]:
    """Test the slice's rows like a whole column, for words that say what happened there."""
    assert signal.in_slice is not None
    name = signal.column
    contrast = contrast_of(
        rows.values(name).filter(signal.in_slice), rows.is_after[signal.in_slice]
    )
    least_z = min(NOTABLE_Z, signal.z - 1)
    if signals := [s for s in column_signals(name, contrast, nature) if s.z > least_z]:
        signals.sort(key=lambda signal: -signal.z)
        return describe(signals, contrast, pair.disclosure(name)), contrast
    words = f"a range of values {moved(signal.before, signal.after)} of rows"
    return Description(words, signal.size), contrast


def note_too_few_rows(pair: Pair, sizes: tuple[int, int], effective: Sizes, least: float) -> None:
    """`least` is the smallest change in a share that could be seen."""
    seen = (
        f"a share must move by about {least * 100:.0f} percentage points to be seen"
        if least < 0.5
        else "even a change of 50 percentage points in a share could go unseen"
    )
    has_copies = any(n >= _MANY_COPIES * e > 0 for n, e in zip(sizes, effective, strict=True))
    pair.report(
        "too-few-rows",
        "note",
        f"There are too few rows to judge skew: with {counted(sizes[1], 'row')} against "
        f"{sizes[0]:,} in {pair.baseline}{', many of them copies' if has_copies else ''}, {seen}.",
        hint="A few hundred rows on each side show most bugs.",
    )


def note_usual(pair: Pair, names: list[str]) -> None:
    unit = "period to period" if pair.by_time else "group to group"
    baseline = "it" if pair.looks_back else quote(pair.before.name)
    pair.report(
        "usual-variation",
        "note",
        f"{listing(names)} moved against {pair.baseline}, but about as much as {baseline} moves "
        f"from {unit}.",
        names,
    )
