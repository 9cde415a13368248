"""Turn causes into findings."""

from collections.abc import Mapping

from schemaops.checks.skew.causes import Cause
from schemaops.checks.skew.columns import column_signals
from schemaops.checks.skew.nature import Nature
from schemaops.checks.skew.pair import EARLIER, Pair
from schemaops.checks.skew.rows import Rows
from schemaops.checks.skew.signals import QUIET, Signal
from schemaops.checks.skew.wording import Account, account_of, moved
from schemaops.stats.contrast import Contrast
from schemaops.text import listing, quote

_SAME_CAUSE = {
    "null-value": ("null",),
    "too-many-nulls": ("null",),
    "wrong-type": ("null",),
    "unknown-value": ("unseen", "novelty"),
    "pattern-mismatch": ("unseen", "novelty"),
    "out-of-range": ("unseen", "outlier"),
}
_MOST_ANNOUNCED = 0.05
_HINT = "Find what changed upstream. If the change is meant, retrain on it or add a waiver."


def is_already_told(pair: Pair, name: str, signals: list[Signal], rows: int) -> bool:
    """Whether an error about this column of this snapshot already names the same cause."""
    for finding in pair.dataset.result.findings:
        if finding.severity == "note" or finding.snapshot != pair.after.name:
            continue
        # A look back stands by itself, since `schemaops diff` shows nothing else.
        if pair.looks_back != (finding.check == "skew" and finding.subject == EARLIER):
            continue
        is_about_all = finding.check == "skew" or finding.rule == "not-standardised"
        if is_about_all and name in finding.columns:
            return True
        count = finding.count or finding.size or 0
        is_flag = finding.rule == "not-one-hot" and name in finding.columns
        if is_flag and signals and count >= 0.5 * signals[0].size * rows:
            return True
        kinds = _SAME_CAUSE.get(finding.rule, ()) if finding.columns == [name] else ()
        for signal in (s for s in signals if s.kind in kinds):
            # A stray bad cell does not account for a change in many rows.
            accounts = signal.size >= 0.5 * signals[0].size and count >= 0.5 * signal.rows
            if signal.after > signal.before and accounts:
                return True
    return False


def tell(
    pair: Pair,
    cause: Cause,
    contrasts: Mapping[str, Contrast],
    natures: Mapping[str, Nature],
    rows: Rows | None,
) -> None:
    name, part, hint = cause.column, cause.part, _HINT
    subject = f"{'The label ' * (pair.dataset.schema.columns[name].role == 'label')}{quote(name)}"
    labels, others = None, "changed with it"
    if part and cause.is_relation:
        rule, others = "relation-skew", "no longer relate to it as before either"
        message = (
            f"{subject} no longer goes with {quote(cause.rivals[0])} as in {pair.baseline}, though "
            "neither changed alone"
        )
        if part.slice:
            account = _in_slice(pair, part, natures[part.column], rows)
            message += f": in {quote(part.column)}, where {part.slice}, {account.words}."
        else:
            account = Account("", part.size)
            message += (
                f": the rank correlation of {listing([part.column, *part.others])} went from "
                f"{part.before:.2f} to {part.after:.2f}."
            )
        hint = "Look for a join on the wrong key, a stale cache, or rows sorted apart."
    elif cause.swapped:
        rule, account = "distribution-skew", Account("", max(s.size for s in cause.signals))
        message = (
            f"{subject} and {quote(cause.swapped)} look swapped: each holds the values that the "
            f"other has in {pair.baseline}."
        )
        hint = "Check the order of the columns where the file is written."
    elif part and part.slice:
        rule, labels = "slice-skew", part.slice.labels
        account = _in_slice(pair, part, natures[name], rows)
        message = f"{subject} differs from {pair.baseline} where {part.slice}: {account.words}."
        hint = "Look for a source that fails, or falls back on a default, for this slice alone."
    else:
        rule = "null-rate-skew" if cause.signals[0].kind == "null" else "distribution-skew"
        account = account_of(cause.signals, contrasts.get(name), pair.disclosure(name))
        message = f"{subject} differs from {pair.baseline}: {account.words}."
    if followers := cause.dragged if cause.is_relation else cause.rivals + cause.dragged:
        message += f" {listing(followers)} {others}."
    finding = pair.report(
        rule,
        "warning" if _is_announced(pair, cause) else "error",
        message,
        [name, *filter(None, [cause.swapped])],
        slice=labels,
        size=account.size,
        subject=_direction(contrasts.get(name)) if rule == "distribution-skew" else None,
        shown=account.shown,
        hint=hint,
    )
    # After the fingerprint is made, so that it is the same finding when these come and go.
    finding.columns += cause.rivals[:2]


def _direction(contrast: Contrast | None) -> str | None:
    """Once numbers have left their old range the size is 1, and cannot tell two faults apart."""
    if contrast is None or not contrast.histograms:
        return None
    before, after = (histogram.quantiles([0.1, 0.9]) for histogram in contrast.histograms)
    return "higher" if after[0] > before[1] else "lower" if after[1] < before[0] else None


def _is_announced(pair: Pair, cause: Cause) -> bool:
    """Whether the change is only a few rows of a new category that the schema already lists."""
    listed = pair.dataset.schema.columns[cause.column].enum or ()
    new = [s for s in cause.signals if s.kind == "unseen" and s.value in listed]
    return (
        bool(new)
        and not cause.swapped
        and all(s.kind in ("unseen", "novelty", "mix") for s in cause.signals)
        and max(s.size for s in cause.signals) <= _MOST_ANNOUNCED
    )


def _in_slice(pair: Pair, part: Signal, nature: Nature, rows: Rows | None) -> Account:
    assert rows
    assert part.within is not None
    name = part.column
    contrast = Rows(rows.table.select([name]), rows.is_after).where(part.within).contrast(name)
    signals = [s for s in column_signals(name, contrast, nature) if s.z > min(QUIET, part.z - 1)]
    if not signals:
        return Account(f"a range of values {moved(part.before, part.after)} of rows", part.size)
    signals.sort(key=lambda signal: -signal.z)
    return account_of(signals, contrast, pair.disclosure(name))
