"""Describe a column's distribution shift in words, with its values and proportions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from schemaops.checks.skew.columns import OUTLIER_KINDS, VALUE_KINDS
from schemaops.checks.skew.shifts import Shift
from schemaops.core.privacy import Disclosure
from schemaops.core.text import closest, percent, quote, significant, spell, times_larger
from schemaops.engine.stats.arrays import Floats, to_floats
from schemaops.engine.stats.contrast import Contrast

_ONE_VALUE, _ONE_WORD = (*VALUE_KINDS, "item", "unseen item"), ("word", "unseen word")
_SHARES = np.linspace(0.02, 0.98, 49)
# A factor or an offset is fitted to at least this many different quantiles.
_MIN_QUANTILES = 5
# The fraction of the change in quantiles that a fitted factor or offset may leave unexplained.
_MAX_MISS, _MAX_MISS_BESIDE_SPIKE, _MAX_MIRROR_MISS = 0.3, 0.1, 0.1
# A spike in one value is the main change if it accounts for this fraction of it.
_MAIN_PART = 0.6
# After clipping, the rows at the cap match the former tail's within this factor.
_CAP_SLACK = 2.5


class Description(NamedTuple):
    """A shift in words, such as "`-1` rose from 0% to 4.1% of rows"."""

    words: str
    # The largest change in a share.
    size: float
    # The value that the words mention, with its row count.
    shown: dict[Any, int] = {}


def number(value: float) -> str:
    """Format a number to three significant digits, keeping all digits before the point."""
    return spell(float(round(value)) if abs(value) >= 100 else significant(value, 3))


def moved(before: float, after: float) -> str:
    return f"{'rose' if after > before else 'fell'} from {percent(before)} to {percent(after)}"


def describe(
    shifts: Sequence[Shift], contrast: Contrast | None, disclosure: Disclosure
) -> Description:
    """Describe one column's shifts, given strongest first, in a clause for a message."""
    size = max(shift.size for shift in shifts)
    if path := shifts[0].path:
        inside = [replace(shift, path="") for shift in shifts if shift.path == path]
        clause, _, shown = describe(inside, None, disclosure)
        return Description(f"in {quote(shifts[0].column + path)}, {clause}", size, shown)
    if shifts[0].kind == "null":
        return Description(f"nulls {moved(shifts[0].before, shifts[0].after)} of rows", size)
    spike = next((s for s in shifts if s.kind in _ONE_VALUE and s.rose), None)
    is_spread_out = any(s.kind not in (*_ONE_VALUE, "null") and not s.words for s in shifts)
    if contrast and contrast.histograms and is_spread_out:
        # One value that took many rows moves the quantiles too, though less evenly.
        may_be_spike = spike and spike.size > _MAIN_PART * contrast.separation
        max_miss = _MAX_MISS_BESIDE_SPIKE if may_be_spike else _MAX_MISS
        if words := _transformed(contrast, max_miss, disclosure.sensitive):
            return Description(words, size)
        if spike and not disclosure.sensitive and (words := _capped(spike, contrast)):
            return Description(words, size)
    lead = _plainest(shifts, spike)
    if lead.kind not in (*_ONE_VALUE, *_ONE_WORD):
        return Description(_in_shares(lead, contrast, disclosure.sensitive), size)
    shown = {lead.value: lead.rows} if disclosure.allows(lead.value, lead.rows) else {}
    subject = quote(lead.value) if shown else "one value"
    if lead.kind in _ONE_WORD:
        subject = f"the word {subject}" if shown else "one word"
    words = f"{subject} {moved(lead.before, lead.after)} of rows"
    if lead.kind == "unseen" and contrast and (gone := _replaced(lead, contrast, disclosure)):
        words += f", and {quote(gone)} is gone"
    return Description(words, size, shown)


def _plainest(shifts: Sequence[Shift], spike: Shift | None) -> Shift:
    """Choose the shift that is easiest to act on, since the strongest may be a side effect."""
    lead = shifts[0]
    # Shorter vectors, and zeros among them, change their norm and their position too.
    if direct := next((s for s in shifts if s.kind.startswith(("length", "all-zero"))), None):
        return direct
    rounding = next((s for s in shifts if s.kind == "rounding"), None)
    # One round number that took nearly all rows is no rounding.
    if rounding and rounding.after > 0.99 and not (spike and spike.after > 0.9):
        return rounding
    if spike and spike.z >= _MAIN_PART * lead.z and spike.size >= lead.size / 2:
        return spike
    if lead.kind in ("mix", "novelty"):
        return next((s for s in shifts if s.kind in VALUE_KINDS), lead)
    return lead


def _replaced(new: Shift, contrast: Contrast, disclosure: Disclosure) -> str | None:
    """Guess the vanished category that a new one replaced, by frequency and spelling."""
    counts, filled = contrast.counts, contrast.before.filled
    alike = (counts.after == 0) & (np.abs(counts.before / filled - new.after) < new.after / 2)
    rows = zip(counts.values.filter(alike).to_pylist(), counts.before[alike].tolist(), strict=True)
    gone = [value for value, n in rows if isinstance(value, str) and disclosure.allows(value, n)]
    return closest(str(new.value), gone, cutoff=0)


def _in_shares(shift: Shift, contrast: Contrast | None, sensitive: bool) -> str:
    change = moved(shift.before, shift.after)
    if shift.words:
        return "what its cells hold has changed" if sensitive else shift.words
    if shift.kind == "novelty":
        return (
            f"{percent(shift.after)} of rows hold values that the baseline lacks, where chance "
            f"would give {percent(shift.before)}"
        )
    if shift.kind == "mix":
        return f"many values' shares moved, together by {percent(shift.size)} of rows"
    if sensitive:
        return f"a range of values {change} of rows"
    if shift.kind == "rounding":
        step = "whole numbers" if shift.value == 1 else f"multiples of {number(shift.value)}"
        return f"values look rounded: {step} {change}"
    if shift.kind in OUTLIER_KINDS:
        is_above, end = shift.kind == "far above", shift.value
        where = "far above the baseline's greatest" if is_above else "below the baseline's least"
        return f"{percent(shift.after)} of values are {where}, {number(float(end))}"
    if contrast and not contrast.error and len(contrast.counts.values) == 2:
        return f"{quote(number(shift.value))} {moved(1 - shift.before, 1 - shift.after)} of rows"
    if shift.before + shift.after > 1:
        above = moved(1 - shift.before, 1 - shift.after)
        words = f"values of {number(shift.value)} or more {above}"
    else:
        words = f"values below {number(shift.value)} {change}"
    medians = [
        number(float(side.quantiles(0.5))) for side in (contrast and contrast.histograms) or ()
    ]
    if len(set(medians)) == 2:
        words += f", and the median went from {medians[0]} to {medians[1]}"
    return words


def _capped(spike: Shift, contrast: Contrast) -> str | None:
    """Describe the shift as clipping, if a spike at the new minimum or maximum replaced a tail."""
    bins, before, after = contrast.bins, contrast.before, contrast.after
    if not bins or after.minimum == after.maximum:
        return None
    values, cap = to_floats(bins.values), float(spike.value)
    for verb, was, end, beyond in (
        ("capped at", "higher", after.maximum, values > cap),
        ("raised to at least", "lower", after.minimum, values < cap),
    ):
        tail = bins.before[beyond].sum() / before.filled
        if np.isclose(cap, float(end)) and 1 / _CAP_SLACK <= tail / spike.size <= _CAP_SLACK:
            return f"values are {verb} {spell(end)}, where {percent(tail)} used to be {was}"
    return None


def _transformed(contrast: Contrast, max_miss: float, sensitive: bool) -> str | None:
    """Describe the shift as a sign flip, scale factor or offset, if one fits the quantiles."""
    assert contrast.histograms
    old, new = (side.quantiles(_SHARES) for side in contrast.histograms)
    if min(len(set(old)), len(set(new))) < _MIN_QUANTILES:
        return None
    with np.errstate(all="ignore"):
        change = np.abs(new - old).mean()
        if np.abs(new + old[::-1]).mean() < _MAX_MIRROR_MISS * change:
            return "values have the opposite sign"
        factor, offset = _ratio(old, new), float(np.median(new - old))
        factor_miss = np.abs(new - factor * old).mean() if factor > 0 else change
        offset_miss = np.abs(new - old - offset).mean()
        # If both fit, prefer a factor for a large change and an offset for a small one.
        factor_miss *= 1.2 if 0.8 < factor < 1.25 else 0.8
        if not min(factor_miss, offset_miss) < max_miss * change:
            return None
    if factor_miss <= offset_miss:
        return f"values are {times_larger(factor)}"
    amount = "shifted" if sensitive else f"about {number(abs(offset))}"
    return f"values are {amount} {'higher' if offset > 0 else 'lower'}"


def _ratio(old: Floats, new: Floats) -> float:
    """Estimate the scale factor as the median ratio of the larger quantiles, which are stabler."""
    large = np.abs(old) >= np.median(np.abs(old[old != 0]))
    return float(np.median(new[large] / old[large]))
