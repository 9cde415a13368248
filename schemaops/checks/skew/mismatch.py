"""Where two arrays of the same rows differ, and the pattern in it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.skew.wording import number
from schemaops.stats.arrays import Floats, Mask, comparable, to_floats, to_mask

# A few roundings to float32, whose own step is 1.2e-7.
_RELATIVE_TOLERANCE = 1e-6
# Of the column's typical size: what is left when float32 numbers cancel.
_ABSOLUTE_TOLERANCE = 1e-7
# The share of the differing rows that a pattern must fit.
_FITS = 0.9


def differences(before: pa.Array, after: pa.Array) -> Mask:
    """Return where the cells differ. Null equals null, and floats have a tolerance."""
    one_null: Mask = to_mask(before.is_null()) != to_mask(after.is_null())
    if pa.types.is_floating(before.type):
        return one_null | ~_close(to_floats(before), to_floats(after))
    if all(hasattr(side, "value_lengths") for side in (before, after)):
        lengths = [to_floats(side.value_lengths()) for side in (before, after)]
        alike = lengths[0] == lengths[1]
        old, new = (side.filter(alike) for side in (before, after))
        unequal: Mask = one_null | (np.abs(lengths[0] - lengths[1]) > 0)
        items = differences(old.flatten(), new.flatten())
        unequal[np.flatnonzero(alike)[pc.list_parent_indices(old).to_numpy()[items]]] = True
        return unequal
    before, after = comparable(before), comparable(after)
    if before.type != after.type:
        before, after = before.cast(pa.string()), after.cast(pa.string())
    return (
        one_null
        if pa.types.is_null(before.type)
        else one_null | to_mask(pc.not_equal(before, after))
    )


def _close(before: Floats, after: Floats) -> Mask:
    finite = np.abs(before[np.isfinite(before)])
    typical = float(np.median(finite[:1000])) if len(finite) else 0.0
    return np.isclose(after, before, _RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE * typical, True)


def pattern(before: pa.Array, after: pa.Array, sensitive: bool) -> str | None:
    if after.null_count >= _FITS * len(after):
        return "it is null here"
    if before.null_count >= _FITS * len(before):
        return "it is null there"
    if pa.types.is_string(after.type) and pa.types.is_string(before.type):
        for words, plain in (
            ("letter case", pc.utf8_lower),
            ("spaces at the ends", pc.utf8_trim_whitespace),
        ):
            if to_mask(pc.equal(plain(before), plain(after))).mean() >= _FITS:
                return f"only in {words}"
        cells = zip(before[:1000].to_pylist(), after[:1000].to_pylist(), strict=True)
        if np.mean([bool(old and new and old.startswith(new)) for old, new in cells]) >= _FITS:
            return "it is cut short here"
    if pa.types.is_nested(after.type) or len(after) < 3:
        return None
    if len(after.unique()) == 1 < len(before.unique()):
        return "it is always the same value here"
    if pa.types.is_temporal(after.type):
        hours = (to_floats(after) - to_floats(before)) / (
            1 / 24 if after.type == pa.date32() else 3.6e9
        )
        shift = float(np.nanmedian(hours))
        if (hours == shift).mean() >= _FITS:
            return f"it is {number(abs(shift))} h {'later' if shift > 0 else 'earlier'} here"
    elif any(
        is_(after.type) for is_ in (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal)
    ):
        with np.errstate(all="ignore"):
            return _numeric_pattern(to_floats(before), to_floats(after), sensitive)
    return None


def _numeric_pattern(old: Floats, new: Floats, sensitive: bool) -> str | None:
    def fits(expected: Floats, slack: float = 0) -> bool:
        return bool(np.isclose(new, expected, 1e-6, slack).mean() >= _FITS)

    for digits in range(-3, 7):
        unit = 10.0**-digits
        to = "whole numbers" if not digits else f"multiples of {number(unit)}"
        if np.isclose(new / unit, np.round(new / unit), 0, 1e-3).all():
            if fits(np.trunc(old / unit + 1e-9) * unit):
                return f"it is cut down to {to} here"
            if fits(old, unit / 2 * 1.001) and np.abs(new).max() >= unit:
                return f"it is rounded to {to} here"
    known = np.isfinite(new - old)
    if not known.any():
        return None
    offset = float(np.median((new - old)[known]))
    if fits(old + offset, 0.01 * abs(offset)):
        amount = "a constant" if sensitive else number(abs(offset))
        return f"it is {amount} {'higher' if offset > 0 else 'lower'} here"
    factor = float(np.median(np.nan_to_num(new / old)[known]))
    if fits(old * factor, 0.02 * float(np.median(np.abs(new - old)[known]))):
        return f"it is multiplied by {factor:.4g} here"
    return None
