"""The one place that decides whether a value from the data may be shown or stored."""

import math
import re
from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple

from schemaops.findings import Cell
from schemaops.text import spell

# Text that this many rows share no longer points at one person.
COMMON_ROWS = 10


class Disclosure(NamedTuple):
    """What is known of one column of one snapshot that bears on showing its values."""

    sensitive: bool
    # A string column without an enum: names, addresses and notes live in those.
    free_text: bool
    in_git: bool

    def allows(self, value: object, rows: int) -> bool:
        """Whether `value`, which `rows` rows share, may appear in output, patch or cache."""
        if self.sensitive or isinstance(value, bytes | list | dict):
            return False
        if isinstance(value, str) and (self.free_text or not self.in_git):
            return rows >= COMMON_ROWS
        return True

    def amount(self, excess: float) -> float:
        """How far a bound is passed. Of a sensitive column, only the next power of ten is told."""
        if self.sensitive and 0 < excess < 1e308:
            return float(10 ** math.ceil(math.log10(excess)))
        return float(f"{excess:.6g}")


def to_cell(value: object) -> Cell:
    """Return the value in the form that a Result holds."""
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Decimal) and value.as_tuple().exponent == 0:
        return int(value)
    return value.isoformat() if isinstance(value, date | datetime) else spell(value)


_PERSONAL_NAME = (
    r"(?:^|_)(?:e_?mail|ssn|social_security|passport|iban|password|passwd|secret|api_key|dob"
    r"|birth_?date|date_of_birth|birthday|surname|user_?name|national_id|tax_id|credit_card"
    r"|(?:phone|mobile|telephone|card|account|licen[cs]e)_(?:number|no|num)"
    r"|(?:first|last|full|given|family|middle|maiden|customer|patient|client|employee|person"
    r"|contact|passenger|student|driver)_?name"
    r"|(?:ip|mac|home|street|billing|shipping|postal|e_?mail)_addr(?:ess)?)$"
)
# These also name flags, categories and counts, so they count only where values seldom repeat.
_MAYBE_PERSONAL_NAME = r"^(?:name|address|street|ip|phone|mobile|telephone|tel)$|_(?:phone|ip)$"
_PERSONAL_VALUE = (
    r"[^@\s]+@[^@\s]+\.\w{2,}|\d{3}-\d{2}-\d{4}|(?:\d{1,3}\.){3}\d{1,3}|(?:\d{4}[ -]){3}\d{4}"
    r"|\+\d[\d ()-]{8,16}|\(?\d{3}\)?[ -]\d{3}-\d{4}|[A-Z]{2}\d{2}(?: ?[A-Z0-9]){12,30}"
)


def looks_personal(name: str, examples: list[object], varied: bool) -> bool:
    """Judge by a column's name, and by the form of some of its values."""
    words = re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).lower().strip("_")
    if re.search(_PERSONAL_NAME, words) or (varied and re.search(_MAYBE_PERSONAL_NAME, words)):
        return True
    texts = [value for value in examples if isinstance(value, str)]
    personal = sum(len(t) < 200 and bool(re.fullmatch(_PERSONAL_VALUE, t)) for t in texts)
    return personal > len(texts) / 4
