"""Phrases that validation's messages share."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any
from unicodedata import normalize

from schemaops.core.text import counted, listing, percent, quote
from schemaops.engine.stats.tally import Tally

# The risk of any edit that lets cells be missing.
LOST_UPSTREAM = "the values may have been lost upstream"


def rows_of(tally: Tally, total: int) -> str:
    """Format a row count with its percentage, as in "3 rows (0.06%)"."""
    return f"{counted(tally.rows, 'row')} ({percent(tally.rows / max(total, 1))})"


def describe_rows(tally: Tally, total: int, shown: Mapping[Any, int], otherwise: str) -> str:
    """Return "3 rows (0.06%) hold `a` and `b`", or say `otherwise` when no value may be shown."""
    verb = "holds" if tally.rows == 1 else "hold"
    if not shown:
        return f"{rows_of(tally, total)} {verb} {otherwise}"
    if tally.complete and len(tally.values) == len(shown):
        return f"{rows_of(tally, total)} {verb} {listing(list(shown), 3)}"
    # The number of other values is unknown or private.
    return f"{rows_of(tally, total)} {verb} values such as {listing(list(shown)[:3])}"


def far_outliers(name: str, sign: int, rows: int, ends: Sequence[object]) -> str:
    """Describe outliers. `ends` are the farthest and the last usual value, if they may be shown."""
    side = "above" if sign > 0 else "below"
    values = ": it reaches {}, while the rest end near {}".format(*map(quote, ends)) if ends else ""
    return f"{quote(name)} is far {side} its other values in {counted(rows, 'row')}{values}."


def first_item(tally: Tally | None) -> str:
    """Return a sentence that names the first item at fault, if it is in a list."""
    if not tally or not tally.first_item:
        return ""
    return f" {'It' if tally.rows == 1 else 'The first'} is at {quote(tally.first_item)}."


def other_accents(shown: Collection[object], allowed: Collection[object] | None) -> str:
    """Return a note if values differ from allowed ones only in Unicode normalisation."""
    accented = {v for v in shown if isinstance(v, str) and not v.isascii()}
    if not accented or not allowed:
        return ""
    known = {normalize("NFC", v) for v in allowed if isinstance(v, str) and v not in accented}
    if known.isdisjoint(normalize("NFC", value) for value in accented):
        return ""
    return " The accents are stored in another Unicode form (NFC against NFD) than the schema's."
