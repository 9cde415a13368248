"""Read a value that is written in a schema as its column's type."""

import math
from datetime import UTC, date, datetime
from decimal import Decimal

from schemaops.text import quote, spell

TRUE_WORDS = ("true", "yes", "t", "y", "1", "1.0")
FALSE_WORDS = ("false", "no", "f", "n", "0", "0.0")
# What exports write for a missing cell, in lower case. A column must still list those it has.
MISSING_MARKERS = ("na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "-", ".", "\\n")


def typed_value(value: object, type_: str) -> object:
    """Timestamps come back in UTC without a zone, as the readers give them."""
    text = spell(value)
    try:
        match type_:
            case "integer" if (exact := Decimal(text)).adjusted() < 76 and exact == int(exact):
                return int(exact)
            case "number" if not math.isnan(float(text)):
                return float(text)
            case "decimal" if Decimal(text).is_finite():
                return Decimal(text)
            case "boolean" if text.lower() in TRUE_WORDS + FALSE_WORDS:
                return text.lower() in TRUE_WORDS
            case "date":
                return date.fromisoformat(text)
            case "timestamp":
                moment = datetime.fromisoformat(text)
                return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
            case "string" | "any":
                return text
    except (ValueError, ArithmeticError):
        pass
    raise ValueError(f"{quote(text)} is not a valid {type_}, which is the column's type.")
