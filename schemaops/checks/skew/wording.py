"""Say what happened to a column in the data's own terms."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from schemaops.checks.skew.signals import Signal
from schemaops.privacy import Disclosure
from schemaops.stats.arrays import Floats, to_floats
from schemaops.stats.contrast import Contrast
from schemaops.text import closest, percent, quote, spell

_SHARES = np.linspace(0.02, 0.98, 49)


class Account(NamedTuple):
    """A clause such as "`-1` rose from 0% to 4.1% of rows"."""

    words: str
    # The largest change in a share.
    size: float
    # The value that it names, with its rows.
    shown: dict[Any, int] = {}


def number(value: float) -> str:
    """About three significant digits, but never a changed whole part."""
    return spell(float(round(value)) if abs(value) >= 100 else float(f"{value:.3g}"))


def moved(before: float, after: float) -> str:
    return f"{'rose' if after > before else 'fell'} from {percent(before)} to {percent(after)}"


def account_of(
    signals: Sequence[Signal], contrast: Contrast | None, disclosure: Disclosure
) -> Account:
    """`signals` are of one column, strongest first."""
    lead = signals[0]
    by_kind = {signal.kind: signal for signal in reversed(signals)}
    size = max(signal.size for signal in signals)
    if lead.kind == "null":
        return Account(f"nulls {moved(lead.before, lead.after)} of rows", size)
    spike = next((s for s in signals if s.kind in ("value", "unseen") and s.after > s.before), None)
    if contrast and contrast.histograms and by_kind.keys() - {"value", "unseen", "null"}:
        # One value that took many rows moves the quantiles too, though less evenly.
        most_miss = 0.1 if spike and spike.size > 0.6 * contrast.apart else 0.3
        if words := _transformed(contrast, most_miss, disclosure.sensitive):
            return Account(words, size)
        if spike and not disclosure.sensitive and (words := _capped(spike, contrast)):
            return Account(words, size)
    rounding = by_kind.get("rounding")
    # A cut or a falling value is often only the shadow of the value that took the rows.
    if rounding and rounding.after > 0.99 and not (spike and spike.after > 0.9):
        lead = rounding
    elif spike and spike.z >= 0.6 * lead.z and spike.size >= 0.5 * lead.size:
        lead = spike
    elif lead.kind in ("mix", "novelty"):
        lead = next((s for s in signals if s.kind in ("value", "unseen")), lead)
    if lead.kind not in ("value", "unseen", "content:word"):
        return Account(_plainly(lead, contrast, disclosure.sensitive), size)
    shown = {lead.value: lead.rows} if disclosure.allows(lead.value, lead.rows) else {}
    subject = quote(lead.value) if shown else "one value"
    if lead.kind == "content:word":
        subject = f"the word {subject}" if shown else "one word"
    words = f"{subject} {moved(lead.before, lead.after)} of rows"
    if lead.kind == "unseen" and contrast and (gone := _replaced(lead, contrast, disclosure)):
        words += f", and {quote(gone)} is gone"
    return Account(words, size, shown)


def _replaced(new: Signal, contrast: Contrast, disclosure: Disclosure) -> str | None:
    """The category that vanished, of about the new one's share and most like it in spelling."""
    counts, filled = contrast.counts, contrast.before.filled
    alike = (counts.after == 0) & (np.abs(counts.before / filled - new.after) < new.after / 2)
    rows = zip(counts.values.filter(alike).to_pylist(), counts.before[alike].tolist(), strict=True)
    gone = [value for value, n in rows if isinstance(value, str) and disclosure.allows(value, n)]
    return closest(str(new.value), gone, cutoff=0)


def _plainly(signal: Signal, contrast: Contrast | None, sensitive: bool) -> str:
    change = moved(signal.before, signal.after)
    if signal.words:
        return "what its cells hold has changed" if sensitive else signal.words
    if signal.kind == "novelty":
        return (
            f"{percent(signal.after)} of rows hold values that the baseline lacks, where chance "
            f"would give {percent(signal.before)}"
        )
    if signal.kind == "mix":
        return f"many values' shares moved, together by {percent(signal.size)} of rows"
    if sensitive:
        return f"a range of values {change} of rows"
    if signal.kind == "rounding":
        step = "whole numbers" if signal.value == 1 else f"multiples of {number(signal.value)}"
        return f"values look rounded: {step} {change}"
    if signal.kind == "outlier":
        is_above, end = signal.value
        where = "far above the baseline's greatest" if is_above else "below the baseline's least"
        return f"{percent(signal.after)} of values are {where}, {number(float(end))}"
    words = f"values below {number(signal.value)} {change}"
    if signal.before + signal.after > 1:
        words = (
            f"values of {number(signal.value)} or more {moved(1 - signal.before, 1 - signal.after)}"
        )
    medians = [
        number(float(side.quantiles(0.5))) for side in (contrast and contrast.histograms) or ()
    ]
    if len(set(medians)) == 2:
        words += f", and the median went from {medians[0]} to {medians[1]}"
    return words


def _capped(spike: Signal, contrast: Contrast) -> str | None:
    """A pile at the new end of the range, as large as the tail that was beyond it."""
    bins, before, after = contrast.bins, contrast.before, contrast.after
    if not bins or after.minimum == after.maximum:
        return None
    values, cap = to_floats(bins.values), float(spike.value)
    for verb, was, end, beyond in (
        ("capped at", "higher", after.maximum, values > cap),
        ("raised to at least", "lower", after.minimum, values < cap),
    ):
        tail = bins.before[beyond].sum() / before.filled
        if np.isclose(cap, float(end)) and 0.4 * spike.size <= tail <= 2.5 * spike.size:
            return f"values are {verb} {spell(end)}, where {percent(tail)} used to be {was}"
    return None


def _transformed(contrast: Contrast, most_miss: float, sensitive: bool) -> str | None:
    """A factor or an offset that turns the old quantiles into the new."""
    assert contrast.histograms
    old, new = (side.quantiles(_SHARES) for side in contrast.histograms)
    if len(set(old)) < 5 or len(set(new)) < 5:
        return None
    with np.errstate(all="ignore"):
        factor = _ratio(old, new)
        offset = float(np.median(new - old))
        if np.abs(new + old[::-1]).mean() < 0.1 * np.abs(new - old).mean():
            return "values have the opposite sign"
        fits = {
            _times(factor): factor * old if factor > 0 else old,
            f"values are {'shifted' if sensitive else f'about {number(abs(offset))}'} "
            f"{'higher' if offset > 0 else 'lower'}": old + offset,
        }
        misses = {words: float(np.abs(new - fitted).mean()) for words, fitted in fits.items()}
        # Where both fit, a large change is likelier a unit, and a slight one an offset.
        misses[_times(factor)] *= 1.2 if 0.8 < factor < 1.25 else 0.8
        best = min(misses, key=misses.__getitem__)
        return best if misses[best] < most_miss * np.abs(new - old).mean() else None


def _ratio(old: Floats, new: Floats) -> float:
    """Judged by the larger values, whose ratios are the steadiest."""
    large = np.abs(old) >= np.median(np.abs(old[old != 0]))
    return float(np.median(new[large] / old[large]))


def _times(factor: float) -> str:
    ratio = max(factor, 1 / factor) if factor > 0 else 1.0
    digits = 2 if ratio >= 1.2 else 3
    rounded = spell(float(f"{ratio:.{digits}g}"))
    return f"values are about {rounded} times {'larger' if factor > 1 else 'smaller'}"
