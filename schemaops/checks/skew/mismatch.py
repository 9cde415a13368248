"""Find the cells that differ between two aligned arrays, and describe how they differ."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.skew.rows import is_number
from schemaops.checks.skew.wording import number
from schemaops.data.readers.arrow_types import is_list
from schemaops.engine.stats.arrays import Floats, Mask, comparable, to_floats, to_mask
from schemaops.engine.stats.contrast import displacement
from schemaops.engine.stats.vectors import numbers_in

# Allows for a few roundings to float32, whose machine epsilon is 1.2e-7.
_RELATIVE_TOLERANCE = 1e-6
# Relative to the column's median magnitude. Allows for cancellation error in float32.
_ABSOLUTE_TOLERANCE = 1e-7
# The share of the differing rows that a pattern must fit.
_FITS = 0.9
_MIN_FOR_PATTERN = 3
# The sample size for a median, or for comparing cells one by one in Python.
_MAX_LOOKED_AT = 1000
_MAX_TEXT = 200


def differences(before: pa.Array, after: pa.Array) -> Mask:
    """Return where the cells differ. Null equals null, and floats have a tolerance."""
    one_null: Mask = to_mask(before.is_null()) != to_mask(after.is_null())
    if pa.types.is_floating(before.type):
        return one_null | ~_close(to_floats(before), to_floats(after))
    if is_list(before.type) and is_list(after.type):
        return one_null | _list_differences(before, after)
    before, after = comparable(before), comparable(after)
    if before.type != after.type:
        before, after = before.cast(pa.string()), after.cast(pa.string())
    if pa.types.is_null(before.type):
        return one_null
    return one_null | to_mask(pc.not_equal(before, after))


def _list_differences(before: pa.Array, after: pa.Array) -> Mask:
    growth = to_floats(after.value_lengths()) - to_floats(before.value_lengths())
    # A null list's length is NaN, so it is in neither mask.
    alike, unequal = growth == 0, np.abs(growth) > 0
    old, new = before.filter(alike), after.filter(alike)
    items = differences(old.flatten(), new.flatten())
    unequal[np.flatnonzero(alike)[pc.list_parent_indices(old).to_numpy()[items]]] = True
    return unequal


def _close(before: Floats, after: Floats) -> Mask:
    finite = np.abs(before[np.isfinite(before)][:_MAX_LOOKED_AT])
    typical = float(np.median(finite)) if len(finite) else 0.0
    slack = _ABSOLUTE_TOLERANCE * typical
    return np.isclose(after, before, _RELATIVE_TOLERANCE, slack, equal_nan=True)


def distance_between(before: pa.Array, after: pa.Array, column: pa.Array) -> float | None:
    """Measure how far apart the mismatched values are, or return None if their type has no scale.

    `column` is the whole baseline column, which sets the scale for numbers.
    """
    both = pc.and_(before.is_valid(), after.is_valid())
    before, after = before.filter(both), after.filter(both)
    if is_list(before.type) and is_list(after.type):
        alike = pc.equal(before.value_lengths(), after.value_lengths())
        sides = before.filter(alike), after.filter(alike), column
        before, after, column = (numbers_in(side.flatten()) for side in sides)
    if pa.types.is_string(before.type) and pa.types.is_string(after.type) and len(before):
        return _text_distance(before, after)
    if not all(is_number(a.type) or pa.types.is_temporal(a.type) for a in (before, after)):
        return None
    old, new, baseline = to_floats(before), to_floats(after), to_floats(column)
    known = np.isfinite(old) & np.isfinite(new)
    if not known.any():
        return None
    return displacement(old[known], new[known], baseline[np.isfinite(baseline)])


def _text_distance(before: pa.Array, after: pa.Array) -> float:
    """The mean fraction of characters that differ between paired strings, ignoring case."""
    from difflib import SequenceMatcher

    starts = (pc.utf8_slice_codeunits(s[:_MAX_LOOKED_AT], 0, _MAX_TEXT) for s in (before, after))
    old, new = (pc.utf8_lower(side).to_pylist() for side in starts)
    alike = [SequenceMatcher(None, a, b).quick_ratio() for a, b in zip(old, new, strict=True)]
    return round(1 - float(np.mean(alike)), 3)


def pattern(before: pa.Array, after: pa.Array, sensitive: bool) -> str | None:
    """Describe the pattern in the mismatches, such as rounding or a constant offset, if any."""
    if after.null_count >= _FITS * len(after):
        return "it is null here"
    if before.null_count >= _FITS * len(before):
        return "it is null there"
    is_text = pa.types.is_string(after.type) and pa.types.is_string(before.type)
    if is_text and (words := _text_pattern(before, after)):
        return words
    if pa.types.is_nested(after.type) or len(after) < _MIN_FOR_PATTERN:
        return None
    if len(after.unique()) == 1 < len(before.unique()):
        return "it is always the same value here"
    if pa.types.is_temporal(after.type):
        return _time_pattern(before, after)
    if is_number(after.type):
        with np.errstate(all="ignore"):
            return _numeric_pattern(to_floats(before), to_floats(after), sensitive)
    return None


def _text_pattern(before: pa.Array, after: pa.Array) -> str | None:
    for words, plain in (
        ("letter case", pc.utf8_lower),
        ("spaces at the ends", pc.utf8_trim_whitespace),
    ):
        if to_mask(pc.equal(plain(before), plain(after))).mean() >= _FITS:
            return f"only in {words}"
    cells = zip(*(side[:_MAX_LOOKED_AT].to_pylist() for side in (before, after)), strict=True)
    is_cut = [bool(old and new and old.startswith(new)) for old, new in cells]
    return "it is cut short here" if np.mean(is_cut) >= _FITS else None


def _time_pattern(before: pa.Array, after: pa.Array) -> str | None:
    units_per_hour = 1 / 24 if after.type == pa.date32() else 3600e6
    hours = (to_floats(after) - to_floats(before)) / units_per_hour
    known = hours[~np.isnan(hours)]
    if not len(known) or (hours == (shift := float(np.median(known)))).mean() < _FITS:
        return None
    return f"it is {number(abs(shift))} h {'later' if shift > 0 else 'earlier'} here"


def _numeric_pattern(old: Floats, new: Floats, sensitive: bool) -> str | None:
    def fits(expected: Floats, slack: float = 0) -> bool:
        return bool(np.isclose(new, expected, _RELATIVE_TOLERANCE, slack).mean() >= _FITS)

    for digits in range(-3, 7):
        unit = 10.0**-digits
        to = "whole numbers" if not digits else f"multiples of {number(unit)}"
        # Zero is a multiple of every unit, so a column of zeros shows none.
        if (
            np.abs(new).max() >= unit
            and np.isclose(new / unit, np.round(new / unit), 0, 1e-3).all()
        ):
            if fits(np.trunc(old / unit + 1e-9) * unit):
                return f"it is cut down to {to} here"
            if fits(old, unit / 2 * 1.001):
                return f"it is rounded to {to} here"
    known = np.isfinite(new - old)
    if not known.any():
        return None
    # The tolerance allows for rounding after the offset or factor was applied.
    offset = float(np.median((new - old)[known]))
    if fits(old + offset, 0.01 * abs(offset)):
        amount = "a constant" if sensitive else number(abs(offset))
        return f"it is {amount} {'higher' if offset > 0 else 'lower'} here"
    factor = float(np.median(np.nan_to_num(new / old)[known]))
    if fits(old * factor, 0.02 * float(np.median(np.abs(new - old)[known]))):
        return f"it is multiplied by {factor:.4g} here"
    return None
