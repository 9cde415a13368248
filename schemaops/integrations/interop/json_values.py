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
    """Whether JSON can hold the value exactly: false for a decimal too precise for a float."""
    return not isinstance(value, Decimal) or Decimal(str(portable(value))) == value


def portable(value: Any) -> Any:
    """Convert a bound or an enum value to a JSON scalar."""
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return to_cell(value)


def rounded(share: float) -> float:
    """Round off floating-point error, so that `1 - 0.9` is written as 0.1."""
    return round(share, 9)


def take_bounds(keys: dict[str, Any]) -> dict[str, Any]:
    """Pop and return the bounds that JSON can hold. Infinite ones are dropped."""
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
