"""Parse integers, floats and decimals, with thousands separators and either decimal mark."""

from collections import Counter
from enum import Enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.data.readers.kernels import cast_all, matches, null_unless, null_where, text_bytes

# Only blocks that hold an integer beyond 64 bits have this type.
WIDE_INTEGER = pa.decimal128(38, 0)
DECIMAL = pa.decimal128(38, 18)


class DecimalMark(Enum):
    """A file's decimal separator."""

    POINT = "."
    COMMA = ","
    # Nothing shows which. `1.234` is taken as a fraction, and `1,234` is ambiguous.
    UNKNOWN = "unknown"
    # The same in a file with semicolons, where `1.234` is ambiguous too.
    AMBIGUOUS = "ambiguous"


_GROUP_SEPARATORS = " '\u2019\u00a0\u202f\u2009"
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_NUMBER = rf"[+-]?(?:(?:\d+\.?\d*|\.\d+){_EXPONENT}|(?i:inf|infinity|nan(?:\(\w*\))?))"
AMBIGUOUS_NUMBER = r"[+\-\x{2212}]?[1-9]\d{0,2}[.,]\d{3}"


def _number_pattern(point: str, group: str) -> str:
    # The second form is India's lakhs and crores.
    thousands = rf"[1-9]\d{{0,2}}(?:[{group}{_GROUP_SEPARATORS}]\d{{3}})+"
    grouped = rf"{thousands}|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    return rf"[+\-\x{{2212}}]?(?:(?:{grouped}|\d+)(?:[{point}]\d*)?|[{point}]\d+){_EXPONENT}"


_PATTERNS = {
    DecimalMark.POINT: _number_pattern(".", ","),
    DecimalMark.COMMA: _number_pattern(",", "."),
}


def parse_numbers(text: pa.Array, type_: str, mark: DecimalMark) -> pa.Array:
    """Parse text as integers, floats or decimals, with null for cells that do not parse."""
    values, content = None, text_bytes(text)
    # Arrow would take `0x1F` for 31.
    if type_ == "integer" and content.max(initial=0) <= ord("9"):
        values = cast_all(text, pa.int64())
    elif type_ == "number" and mark in (DecimalMark.POINT, DecimalMark.UNKNOWN):
        values = cast_all(text, pa.float64())
    elif type_ == "number" and not (content == ord(".")).any():
        pointed = pc.replace_substring(text, ",", ".") if mark is DecimalMark.COMMA else text
        values = cast_all(pointed, pa.float64())
    if values is not None:
        return values
    text = _normalised(text, type_, mark)
    if type_ == "number":
        return null_unless(text, matches(text, _NUMBER)).cast(pa.float64())
    return _integers(text) if type_ == "integer" else _decimals(text)


def _normalised(text: pa.Array, type_: str, mark: DecimalMark) -> pa.Array:
    """Rewrite numbers with a decimal point and no thousands separators."""
    if mark in (DecimalMark.POINT, DecimalMark.UNKNOWN):
        used = np.bincount(text_bytes(text), minlength=256)
        if not used[128:].any() and not used[list(b", '")].any():
            return text
    if mark is DecimalMark.AMBIGUOUS and type_ == "integer":
        groups = matches(text, AMBIGUOUS_NUMBER)
        text = pc.if_else(groups, pc.replace_substring(text, ".", ","), text)
    elif mark in (DecimalMark.UNKNOWN, DecimalMark.AMBIGUOUS) and type_ != "integer":
        ambiguous = (
            AMBIGUOUS_NUMBER
            if mark is DecimalMark.AMBIGUOUS
            else AMBIGUOUS_NUMBER.replace("[.,]", ",")
        )
        text = null_where(text, matches(text, ambiguous))
    comma = mark is DecimalMark.COMMA
    written = matches(text, _PATTERNS[DecimalMark.COMMA if comma else DecimalMark.POINT])
    plain = pc.replace_substring_regex(text, f"[{'.' if comma else ','}{_GROUP_SEPARATORS}]", "")
    plain = pc.replace_substring(pc.replace_substring(plain, "\u2212", "-"), ",", ".")
    return pc.if_else(
        written, plain, null_where(text, pc.match_substring(text, ".")) if comma else text
    )


def _integers(text: pa.Array) -> pa.Array:
    short = matches(text, r"-?\d{1,18}")
    values = null_unless(text, short).cast(pa.int64())
    others = pc.invert(short).fill_null(False)
    rest = text.filter(others)
    # R writes 100000 as `1e+05`. With more digits, it is a spreadsheet's rounding of an id.
    rest = null_unless(
        rest, matches(rest, r"[+-]?(?:0*\d{1,38}(?:\.0*)?|\d[eE]\+?(?:0?\d|1[0-5]))")
    )
    if rest.null_count == len(rest):
        return values
    wide = pc.replace_substring_regex(rest, r"\.0*$", "").cast(WIDE_INTEGER)
    narrow = narrowed(wide)
    return pc.replace_with_mask(values.cast(narrow.type), others, narrow)


def narrowed(wide: pa.Array) -> pa.Array:
    low, high = pc.min_max(wide).as_py().values()
    return wide.cast(pa.int64()) if low is None or -(2**63) <= low <= high < 2**63 else wide


def _decimals(text: pa.Array) -> pa.Array:
    scientific = matches(text, r"[+-]?(?:\d+\.?\d*|\.\d+)[eE][+-]?\d{1,2}").fill_null(False)
    if scientific.true_count:
        from decimal import Decimal

        expanded = [f"{Decimal(cell):f}" for cell in text.filter(scientific).to_pylist()]
        text = pc.replace_with_mask(text, scientific, pa.array(expanded))
    text = null_unless(text, matches(text, r"[+-]?(?:0*\d{1,20}(?:\.\d{0,18}0*)?|\.\d{1,18}0*)"))
    return pc.replace_substring_regex(text, r"(\.\d{18})0+$", r"\1").cast(DECIMAL)


def float32_as_written(values: pa.Array) -> pa.Array:
    """Convert float32 to float64 by rounding to 6 digits where lossless, so that 0.1 stays 0.1."""
    narrow = values.to_numpy(zero_copy_only=False)
    with np.errstate(all="ignore"):
        wide = narrow.astype(np.float64)
        places = 5 - np.floor(np.log10(np.abs(narrow)))
        scale = _POWERS.take(places.astype(np.intp), mode="clip")
        rounded = np.rint(wide * scale) / scale
        np.copyto(wide, rounded, where=rounded.astype(np.float32) == narrow)
    return pa.array(wide, from_pandas=True)


_POWERS = np.array([float(10**power) for power in range(23)])


def count_marks(text: pa.Array) -> Counter[DecimalMark]:
    """Count the cells that parse only with a decimal point, only with a comma, or with either."""
    marked = text.filter(pc.match_substring_regex(text, r"\d[.,]\d"))
    point, comma = (
        matches(marked, _PATTERNS[mark]) for mark in (DecimalMark.POINT, DecimalMark.COMMA)
    )
    if pc.or_(point, comma).true_count < 0.9 * len(marked):
        return Counter()
    both = pc.and_(point, comma)
    return Counter(
        {
            DecimalMark.POINT: point.true_count - both.true_count,
            DecimalMark.COMMA: comma.true_count - both.true_count,
            DecimalMark.AMBIGUOUS: pc.match_substring(marked.filter(both), ".").true_count,
        }
    )
