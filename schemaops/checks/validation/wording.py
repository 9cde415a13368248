"""Phrases that validation's messages share."""

from collections.abc import Mapping
from typing import Any

from schemaops.stats.tally import Tally
from schemaops.text import counted, listing, percent


def rows_of(tally: Tally, total: int) -> str:
    """Return "3 rows (0.06%)"."""
    return f"{counted(tally.rows, 'row')} ({percent(tally.rows / max(total, 1))})"


def holding(tally: Tally, total: int, shown: Mapping[Any, int], otherwise: str) -> str:
    """Return "3 rows (0.06%) hold `a` and `b`", or say `otherwise` when no value may be shown."""
    verb = "holds" if tally.rows == 1 else "hold"
    if not shown:
        return f"{rows_of(tally, total)} {verb} {otherwise}"
    hidden = len(tally.values) > len(shown) or not tally.complete
    return f"{rows_of(tally, total)} {verb} {listing(list(shown), 3)}{', among others' * hidden}"
