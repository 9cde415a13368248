"""Convert a column's values and constraints to their JSON forms, for exports.

Each `take_` function removes from a column's keys those that it can write, so the rest is the loss.
"""

import math
from decimal import Decimal
from typing import Any

from schemaops.core.privacy import to_cell
from schemaops.integrations.interop.patterns import anchored

# JSON Schema's names, which the Open Data Contract Standard has taken over.
LENGTHS = {
    "string": {"min_length": "minLength", "max_length": "maxLength"},
    "list": {"min_length": "minItems", "max_length": "maxItems"},
}


def is_portable(value: Any) -> bool:
    """False for a decimal with more digits than a float keeps."""
    return not isinstance(value, Decimal) or Decimal(str(portable(value))) == value


def portable(value: Any) -> Any:
    """Return a bound or an allowed value as JSON holds it."""
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return to_cell(value)


def rounded(share: float) -> float:
    """Without the noise of floating point, so that `1 - 0.9` is written as 0.1."""
    return round(share, 9)


def take_bounds(keys: dict[str, Any]) -> dict[str, Any]:
    """Take those that JSON can hold. An infinite one is dropped, since it excludes nothing."""
    given = [key for key in ("minimum", "maximum") if key in keys and is_portable(keys[key])]
    bounds = {key: keys.pop(key) for key in given}
    return {
        key: portable(value)
        for key, value in bounds.items()
        if not isinstance(value, float) or math.isfinite(value)
    }


def take_enum(keys: dict[str, Any]) -> list[Any] | None:
    if "enum" not in keys or not all(map(is_portable, keys["enum"])):
        return None
    return [portable(value) for value in keys.pop("enum")]


def take_lengths_and_pattern(keys: dict[str, Any], kind: str) -> dict[str, Any]:
    names = LENGTHS.get(kind, {})
    written = {theirs: keys.pop(ours) for ours, theirs in names.items() if ours in keys}
    if "pattern" in keys and (pattern := anchored(keys["pattern"])):
        written["pattern"] = pattern
        del keys["pattern"]
    return written
