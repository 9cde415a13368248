"""Parse dates and timestamps, independently of the locale and the system."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from schemaops.data.readers.kernels import Offsets, cast_all, matches, null_unless, text_bytes
from schemaops.schema.values import DATE_DIRECTIVES, MONTHS, format_pattern

TIMESTAMP = pa.timestamp("us")
DAY = 86_400_000_000
# The range of Python's dates, in microseconds since 1970.
EARLIEST, LATEST = -719_162 * DAY, 2_932_897 * DAY - 1

_CLOCK = (
    r"(?:(?:[Tt]|,? +)(?P<H>\d\d?)(?::(?P<M>\d\d)(?::(?P<S>\d\d)(?:[.,](?P<f>\d+))?)?)?"
    rf"(?:[ \x{{202f}}]?(?P<p>{DATE_DIRECTIVES['p']}))?(?: ?(?P<z>{DATE_DIRECTIVES['z']}))?)?"
)
_ISO = rf"(?P<Y>\d{{4}})-(?P<m>\d\d)-(?P<d>\d\d){_CLOCK}"
_USUAL_ISO = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?"
_NUMERIC_DAYS = [
    separator.join(order)
    for separator in "/-."
    for year in ("%Y", "%y")
    for order in (("%d", "%m", year), ("%m", "%d", year))
    if (separator, order[0]) != (".", "%m")
]
DATE_FORMATS = (
    *("%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", *_NUMERIC_DAYS, "%d %b %Y", "%d-%b-%Y", "%d-%b-%y"),
    *("%b %d, %Y", "%b %d %Y", "%d%b%Y", "%a, %d %b %Y", "%a, %b %d, %Y"),
)
# A pre-filter that every format matches, so that most text is not tried against each.
_DATE_LIKE = rf"\d[-/.]\d+[-/.]\d|\d[- ]*(?:{DATE_DIRECTIVES['b']})|(?:{DATE_DIRECTIVES['b']}) +\d"
_PROBE = 64
# `%y` stands for this year and the 99 after it.
_FIRST_SHORT_YEAR = 1969
_Mask = NDArray[np.bool_]
# Stands for ISO 8601 among formats.
ISO = ""


def parse_times(text: pa.Array, type_: str, format_: str | None) -> pa.Array:
    """Parse dates or timestamps, with null for failures. A date may have a time of midnight."""
    moments = _by_pattern(text, _pattern(format_)) if format_ else _iso(text)
    return as_time(moments, type_)


def as_time(moments: pa.Array, type_: str) -> pa.Array:
    """Convert microseconds to dates or timestamps, with null outside the years 1 to 9999."""
    ticks = moments.view(pa.int64())
    low, high = pc.min_max(ticks).as_py().values()
    if low is not None and (low < EARLIEST or high > LATEST):
        ticks = null_unless(
            ticks, pc.and_(pc.greater_equal(ticks, EARLIEST), pc.less_equal(ticks, LATEST))
        )
    if type_ == "timestamp":
        return ticks.view(TIMESTAMP)
    days = pc.divide(ticks, DAY)
    return (
        null_unless(days, pc.equal(pc.multiply(days, DAY), ticks))
        .cast(pa.int32())
        .view(pa.date32())
    )


def matching_formats(text: pa.Array, share: float = 1) -> list[str]:
    """Return the date formats that parse the most of these non-null cells, if at least `share`."""
    first = text[:_PROBE]
    if not pc.match_substring_regex(first, _DATE_LIKE).true_count:
        return []
    fitting = {}
    for format_ in (ISO, *DATE_FORMATS):
        probe = matches(first, _pattern(format_) if format_ else _ISO)
        if format_ == "%d.%m.%y":
            # `1.2.10` is more often a version.
            probe = matches(first, r"\d\d\.\d\d\..*")
        if probe.true_count >= share * len(probe):
            fitting[format_] = len(text) - parse_times(text, "timestamp", format_).null_count
            if format_ == ISO and fitting[ISO] == len(text):
                return [ISO, "%Y-%m-%d"]
    most = max(fitting.values(), default=0)
    return [format_ for format_, cells in fitting.items() if cells == most >= share * len(text)]


@cache
def _pattern(format_: str) -> str:
    """Return the regex for a date format. One without a time accepts an optional time after it."""
    return format_pattern(format_) + ("" if re.search("%[HIMSfpzZsTR]", format_) else _CLOCK)


def _iso(text: pa.Array) -> pa.Array:
    for target in (TIMESTAMP, pa.timestamp("us", "UTC")):
        if (moments := cast_all(text, target)) is not None:
            return moments
    usual = matches(text, _USUAL_ISO)
    moments = cast_all(null_unless(text, usual), TIMESTAMP)
    if moments is None:
        return _by_pattern(text, _ISO)
    others = pc.invert(usual).fill_null(False)
    return pc.replace_with_mask(moments, others, _by_pattern(text.filter(others), _ISO))


def _by_pattern(text: pa.Array, pattern: str) -> pa.Array:
    encoded = text.dictionary_encode()
    # Testing is far quicker than capturing.
    words = null_unless(encoded.dictionary, matches(encoded.dictionary, pattern))
    found = pc.extract_regex(words, f"^(?:{pattern})$")
    texts = {f.name: a.fill_null("") for f, a in zip(found.type, found.flatten(), strict=True)}
    ticks, valid = _Fields(texts, len(words)).microseconds()
    valid &= found.is_valid().to_numpy(zero_copy_only=False)
    return pa.array(ticks, mask=~valid).view(TIMESTAMP).take(encoded.indices)


def _digits(text: pa.Array) -> Offsets:
    numbers: Offsets = pc.ascii_lpad(text, 1, "0").cast(pa.int64()).to_numpy()
    return numbers


class _Fields(NamedTuple):
    """The date and time fields that a regex captured, keyed by strftime directive letter."""

    texts: dict[str, pa.Array]
    size: int

    def number(self, key: str, default: int = 0) -> Offsets:
        return _digits(self.texts[key]) if key in self.texts else np.full(self.size, default)

    def position(self, key: str, beginnings: list[str]) -> Offsets:
        """Return the 1-based index of the prefix that each text starts with, or 0 for none."""
        start = pc.ascii_lower(pc.utf8_slice_codeunits(self.texts[key], 0, len(beginnings[0])))
        index = pc.index_in(start, pa.array(beginnings)).fill_null(-1).cast(pa.int64())
        found: Offsets = index.to_numpy() + 1
        return found

    def days(self) -> tuple[Offsets, _Mask]:
        """Return the days since 1970, and a mask of the valid dates."""
        year, month, day = self.number("Y", 1970), self.number("m", 1), self.number("d", 1)
        if "y" in self.texts:
            year = (self.number("y") - _FIRST_SHORT_YEAR) % 100 + _FIRST_SHORT_YEAR
        if "b" in self.texts:
            month = self.position("b", [name[:3] for name in MONTHS])
        months = (year - 1970) * 12 + month - 1
        start, end = _first_day(months), _first_day(months + 1)
        if "j" in self.texts:
            day, end = self.number("j"), _first_day(months + 12)
        return start + day - 1, (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)

    def seconds(self) -> tuple[Offsets, _Mask]:
        """Return the seconds since midnight, and a mask of the valid times."""
        hour, minute, second = self.number("H"), self.number("M"), self.number("S")
        valid = (hour < 24) & (minute < 60) & (second < 60)
        if "p" in self.texts:
            half = self.position("p", ["a", "p"])
            valid &= (half == 0) | ((hour >= 1) & (hour <= 12))
            hour = np.where(half == 0, hour, hour % 12 + 12 * (half - 1))
        return (hour * 60 + minute) * 60 + second, valid

    def offset(self) -> tuple[Offsets, _Mask]:
        """Return the UTC offsets in seconds, and a mask of the valid ones."""
        zone = self.texts.get("z")
        if zone is None or not len(text_bytes(zone)):
            return np.zeros(self.size, np.int64), np.ones(self.size, np.bool_)
        digits = pc.ascii_rpad(pc.replace_substring_regex(zone, r"\D", ""), 4, "0")
        hours, minutes = np.divmod(_digits(digits), 100)
        west = pc.match_substring(zone, "-").to_numpy(zero_copy_only=False)
        return np.where(west, -60, 60) * (hours * 60 + minutes), (hours < 24) & (minutes < 60)

    def microseconds(self) -> tuple[Offsets, _Mask]:
        """Return the microseconds since 1970 in UTC, and a mask of the valid timestamps."""
        days, valid_day = self.days()
        seconds, valid_time = self.seconds()
        offset, valid_offset = self.offset()
        ticks = days * DAY + (seconds - offset + self.number("s")) * 10**6
        if "f" in self.texts:
            ticks += _digits(pc.ascii_rpad(pc.utf8_slice_codeunits(self.texts["f"], 0, 6), 6, "0"))
        return ticks, valid_day & valid_time & valid_offset


def _first_day(months: Offsets) -> Offsets:
    """Convert months since 1970 to their first days, in days since 1970."""
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
