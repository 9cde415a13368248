"""A length of time as a schema writes it, such as `15 minutes` or `1 business day`."""

import re
from typing import NamedTuple

from schemaops.core.text import counted, quote

_DAY = 86_400
# Business days and months vary in length, so theirs is the mean.
UNIT_SECONDS = {
    "second": 1,
    "minute": 60,
    "hour": 3600,
    "day": _DAY,
    "business day": 7 * _DAY // 5,
    "week": 7 * _DAY,
    "month": 2_629_746,
    "quarter": 3 * 2_629_746,
    "year": 12 * 2_629_746,
}


class Period(NamedTuple):
    number: int
    unit: str

    @classmethod
    def parse(cls, text: str) -> "Period":
        found = re.fullmatch(r"([1-9][0-9]{0,4})? ?([a-z ]+?)s?", " ".join(text.lower().split()))
        if not found or found[2] not in UNIT_SECONDS:
            units = ", ".join(f"{unit}s" for unit in UNIT_SECONDS)
            raise ValueError(f"{quote(text)} should be a whole number of one of: {units}.")
        return cls(int(found[1] or 1), found[2])

    @property
    def seconds(self) -> int:
        return self.number * UNIT_SECONDS[self.unit]

    @property
    def months(self) -> int:
        """The length in months, or 0 for units shorter than a month."""
        return self.number * (UNIT_SECONDS[self.unit] // UNIT_SECONDS["month"])

    def __str__(self) -> str:
        return counted(self.number, self.unit)
