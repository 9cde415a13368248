"""Convert a bound or an allowed value in a schema to its column's type, and parse date formats."""

import math
import re
from datetime import UTC, date, datetime
from decimal import Decimal

from schemaops.core.text import quote, spell

TRUE_WORDS = ("true", "yes", "t", "y", "1", "1.0")
FALSE_WORDS = ("false", "no", "f", "n", "0", "0.0")
# Common markers for missing values, in lower case. A column must still declare those it uses.
MISSING_MARKERS = ("na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "-", ".", "\\n")
MONTHS = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip
DATE_DIRECTIVES = {
    **dict.fromkeys("mdHMS", r"\d\d?"),
    "Y": r"\d{4}",
    "y": r"\d\d",
    "j": r"\d{1,3}",
    "f": r"\d+",
    "s": r"-?\d{1,11}",
    "b": f"(?i:sept|{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in MONTHS)})",
    "a": "(?i:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)",
    "p": "[AaPp][Mm]",
    "z": r"[Zz]|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?",
}
_SYNONYMS = {"B": "b", "A": "a", "I": "H", "Z": "z", "e": "d"}
_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M"}


def format_pattern(format_: str) -> str:
    """Turn a `strftime` format into an RE2 expression with a named group for each directive."""
    format_ = re.sub("%.", lambda match: _SHORTHANDS.get(match[0], match[0]), format_)
    pieces, seen = re.findall("%-?.?|[^%]", format_, re.DOTALL), set()
    # With nothing between them, only a fixed width separates fields.
    packed = re.search("%[YymdHMS]%[YymdHMS]", format_)
    pattern = ""
    for piece in pieces:
        key = _SYNONYMS.get(piece[-1], piece[-1])
        if piece == "%%" or piece[0] != "%":
            pattern += " +" if piece == " " else rf"\x{{{ord(piece[-1]):x}}}"
        elif key in DATE_DIRECTIVES and key not in seen:
            seen.add(key)
            field = r"\d\d" if packed and key in "mdHMS" else DATE_DIRECTIVES[key]
            pattern += f"(?P<{key}>{field})"
        else:
            raise ValueError(f"{quote(piece)} is unknown in a `format`, or is there twice.")
    if not seen:
        raise ValueError("A `format` is made of directives, as in `%d/%m/%Y`.")
    return pattern


def typed_value(value: object, type_: str) -> object:
    """Convert a value to a column type. Timestamps become naive UTC, as in the readers."""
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
