"""Values of a schema in the forms that JSON has."""

import math
from decimal import Decimal
from typing import Any

from schemaops.privacy import to_cell


def portable(value: Any) -> Any:
    """Return a bound or an allowed value as JSON holds it."""
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return to_cell(value)


def take_bounds(keys: dict[str, Any]) -> dict[str, Any]:
    """An infinite bound excludes nothing, and JSON cannot write it."""
    bounds = {key: keys.pop(key) for key in ("minimum", "maximum") if key in keys}
    return {
        key: portable(value)
        for key, value in bounds.items()
        if not isinstance(value, float) or math.isfinite(value)
    }
