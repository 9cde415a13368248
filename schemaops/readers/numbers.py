"""The grammar of integers, numbers and decimals."""

from collections import Counter
from enum import Enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.readers.kernels import blank, cast_all, keep, matches, text_bytes

# Only blocks that hold an integer beyond 64 bits have this type.
WIDE_INTEGER = pa.decimal128(38, 0)
DECIMAL = pa.decimal128(38, 18)


class Mark(Enum):
    """What a file's numbers have before the fraction."""

    POINT = "."
    COMMA = ","
    # Nothing shows which. `1.234` is taken as a fraction, and `1,234` is in doubt.
    UNSEEN = "unseen"
    # The same in a file with semicolons, where `1.234` is in doubt too.
    DOUBTFUL = "doubtful"


_SPACERS = " '\u2019\u00a0\u202f\u2009"
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_NUMBER = rf"[+-]?(?:(?:\d+\.?\d*|\.\d+){_EXPONENT}|(?i:inf|infinity|nan(?:\(\w*\))?))"
EITHER_WAY = r"[+\-\x{2212}]?[1-9]\d{0,2}[.,]\d{3}"


def _written(point: str, group: str) -> str:
    # The second form is India's lakhs and crores.
    grouped = (
        rf"[1-9]\d{{0,2}}(?:[{group}{_SPACERS}]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    )
    return rf"[+\-\x{{2212}}]?(?:(?:{grouped}|\d+)(?:[{point}]\d*)?|[{point}]\d+){_EXPONENT}"


_WRITTEN = {Mark.POINT: _written(".", ","), Mark.COMMA: _written(",", ".")}


def parse_numbers(text: pa.Array, type_: str, mark: Mark) -> pa.Array:
    """Return null where a cell does not fit."""
    values, content = None, text_bytes(text)
    # Arrow would take `0x1F` for 31.
    if type_ == "integer" and content.max(initial=0) <= ord("9"):
        values = cast_all(text, pa.int64())
    elif type_ == "number" and mark in (Mark.POINT, Mark.UNSEEN):
        values = cast_all(text, pa.float64())
    elif type_ == "number" and not (content == ord(".")).any():
        pointed = pc.replace_substring(text, ",", ".") if mark is Mark.COMMA else text
        values = cast_all(pointed, pa.float64())
    if values is not None:
        return values
    text = _plainly(text, type_, mark)
    if type_ == "number":
        return keep(text, matches(text, _NUMBER)).cast(pa.float64())
    return _integers(text) if type_ == "integer" else _decimals(text)


def _plainly(text: pa.Array, type_: str, mark: Mark) -> pa.Array:
    """Rewrite with a decimal point and no groups."""
    if mark in (Mark.POINT, Mark.UNSEEN):
        used = np.bincount(text_bytes(text), minlength=256)
        if not used[128:].any() and not used[list(b", '")].any():
            return text
    if mark is Mark.DOUBTFUL and type_ == "integer":
        groups = matches(text, EITHER_WAY)
        text = pc.if_else(groups, pc.replace_substring(text, ".", ","), text)
    elif mark in (Mark.UNSEEN, Mark.DOUBTFUL) and type_ != "integer":
        doubted = EITHER_WAY if mark is Mark.DOUBTFUL else EITHER_WAY.replace("[.,]", ",")
        text = blank(text, matches(text, doubted))
    comma = mark is Mark.COMMA
    written = matches(text, _WRITTEN[Mark.COMMA if comma else Mark.POINT])
    plain = pc.replace_substring_regex(text, f"[{'.' if comma else ','}{_SPACERS}]", "")
    plain = pc.replace_substring(pc.replace_substring(plain, "\u2212", "-"), ",", ".")
    return pc.if_else(written, plain, blank(text, pc.match_substring(text, ".")) if comma else text)


def _integers(text: pa.Array) -> pa.Array:
    short = matches(text, r"-?\d{1,18}")
    values = keep(text, short).cast(pa.int64())
    others = pc.invert(short).fill_null(False)
    rest = text.filter(others)
    # R writes 100000 as `1e+05`. With more digits, it is a spreadsheet's rounding of an id.
    rest = keep(rest, matches(rest, r"[+-]?(?:0*\d{1,38}(?:\.0*)?|\d[eE]\+?(?:0?\d|1[0-5]))"))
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

        spelt = [f"{Decimal(cell):f}" for cell in text.filter(scientific).to_pylist()]
        text = pc.replace_with_mask(text, scientific, pa.array(spelt))
    text = keep(text, matches(text, r"[+-]?(?:0*\d{1,20}(?:\.\d{0,18}0*)?|\.\d{1,18}0*)"))
    return pc.replace_substring_regex(text, r"(\.\d{18})0+$", r"\1").cast(DECIMAL)


def float32_as_written(values: pa.Array) -> pa.Array:
    """Widen so that 0.1 stays 0.1. Six digits are what a float32 is sure to keep."""
    narrow = values.to_numpy(zero_copy_only=False)
    with np.errstate(all="ignore"):
        wide = narrow.astype(np.float64)
        places = 5 - np.floor(np.log10(np.abs(narrow)))
        scale = _POWERS.take(places.astype(np.intp), mode="clip")
        rounded = np.rint(wide * scale) / scale
        np.copyto(wide, rounded, where=rounded.astype(np.float32) == narrow)
    return pa.array(wide, from_pandas=True)


_POWERS = np.array([float(10**power) for power in range(23)])


def mark_votes(text: pa.Array) -> Counter[Mark]:
    """Count the cells of a column that only one mark explains, and those that both do."""
    marked = text.filter(pc.match_substring_regex(text, r"\d[.,]\d"))
    point, comma = (matches(marked, _WRITTEN[mark]) for mark in (Mark.POINT, Mark.COMMA))
    if pc.or_(point, comma).true_count < 0.9 * len(marked):
        return Counter()
    both = pc.and_(point, comma)
    return Counter(
        {
            Mark.POINT: point.true_count - both.true_count,
            Mark.COMMA: comma.true_count - both.true_count,
            Mark.DOUBTFUL: pc.match_substring(marked.filter(both), ".").true_count,
        }
    )
