"""The public hash behind `sample` and `split`. It is frozen: a change would move users' rows.

docs/split-hash.md defines it, and repeats it in SQL.
"""

import hashlib
import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import partial
from itertools import accumulate
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.data.readers.arrow_types import as_text, plain
from schemaops.data.readers.kernels import trimmed
from schemaops.engine.stats.arrays import Floats, Integers

try:
    # CPython's own MD5 takes a third of the time that OpenSSL's does on short keys.
    from _md5 import md5  # type: ignore[import-not-found]
except ImportError:
    md5 = partial(hashlib.md5, usedforsecurity=False)

Purpose = Literal["sample", "split"]
_SEPARATOR = "\x1f"
# 13 hexadecimal digits, which a double holds exactly.
_BITS = 52
_MOMENT = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?"
_ZONE = r"(Z|[+-]\d\d(:?\d\d)?)"
# The sign tells it from a hexadecimal id, such as `1e5`.
_SCIENTIFIC = r"^-?\d(\.\d+)?[eE][+-]\d{1,3}$"
# Matches values that tools write in several ways. Most keys do not, and skip normalising.
_VARIABLE = rf"^-?\d+\.\d*0$|^(?i:true|false)$|^\d{{4}}-\d\d-\d\d[T ]\d|{_SCIENTIFIC}"


def positions(texts: Sequence[pa.Array], salt: str, purpose: Purpose) -> Floats:
    """Hash each row's key text to a uniform fraction in [0, 1)."""
    joined = pc.binary_join_element_wise(purpose, salt, *texts, _SEPARATOR)
    messages = joined.cast(pa.binary()).to_pylist()
    digests = b"".join([md5(message).digest() for message in messages])
    leading = np.frombuffer(digests, ">u8")[::2] >> np.uint64(64 - _BITS)
    fractions: Floats = leading / 2.0**_BITS
    return fractions


def part_numbers(keys: Sequence[pa.Array], salt: str, shares: Mapping[str, float]) -> Integers:
    return parts_at(positions([key_text(key) for key in keys], salt, "split"), shares)


def parts_at(fractions: Floats, shares: Mapping[str, float]) -> Integers:
    """Assign each fraction to a split, as an index into the sorted split names."""
    # Summed as they were written: 0.1 + 0.2 must be the 0.3 that a query would say.
    ends = accumulate(Decimal(repr(shares[name])) for name in sorted(shares))
    borders = np.array([float(end) for end in ends][:-1])
    return borders.searchsorted(fractions, side="right")


def key_text(cells: pa.Array) -> pa.Array:
    """Convert keys to canonical text that is the same for any file format or schema."""
    cells = plain(cells)
    if pa.types.is_dictionary(cells.type):
        return key_text(cells.dictionary).take(cells.indices).fill_null("")
    if pa.types.is_integer(cells.type):
        return cells.cast(pa.string()).fill_null("")
    if pa.types.is_floating(cells.type):
        # By way of text, so that a float32 0.1 stays 0.1.
        if cells.type != pa.float64():
            cells = cells.cast(pa.string()).cast(pa.float64())
        return pa.array([_float_text(number) for number in cells.to_pylist()], pa.string())
    if pa.types.is_decimal(cells.type):
        cells = pa.array([None if n is None else f"{n:f}" for n in cells.to_pylist()], pa.string())
    elif pa.types.is_timestamp(cells.type):
        cells = cells.cast(pa.timestamp(cells.type.unit))
    text = trimmed(as_text(cells)).fill_null("")
    return _uniform(text) if pc.match_substring_regex(text, _VARIABLE).true_count else text


def _float_text(number: float | None) -> str:
    if number is None or math.isnan(number):
        return ""
    text = repr(number + 0.0).removesuffix(".0")
    return f"{Decimal(text):f}" if "e" in text else text


def _uniform(text: pa.Array) -> pa.Array:
    lower = pc.ascii_lower(text)
    text = pc.if_else(pc.is_in(lower, pa.array(["true", "false"])), lower, text)
    if (found := pc.match_substring_regex(text, _SCIENTIFIC)).true_count:
        in_full = [f"{Decimal(number):f}" for number in text.filter(found).to_pylist()]
        text = pc.replace_with_mask(text, found, pa.array(in_full, text.type))
    text = pc.replace_substring_regex(text, r"^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$", r"\1\2")
    for zone, type_ in ((_ZONE, pa.timestamp("us", "UTC")), ("", pa.timestamp("us"))):
        found = pc.match_substring_regex(text, f"^{_MOMENT}{zone}$")
        if found.true_count:
            text = pc.replace_with_mask(text, found, _in_utc(text.filter(found), type_))
    return text


def _in_utc(text: pa.Array, type_: pa.DataType) -> pa.Array:
    try:
        moments = pc.replace_substring_regex(text, r"(\.\d{6})\d+", r"\1").cast(type_)
    except pa.ArrowInvalid:
        # Text that only looks like a moment stays as it is.
        if len(text) == 1:
            return text
        half = len(text) // 2
        return pa.concat_arrays([_in_utc(text[:half], type_), _in_utc(text[half:], type_)])
    written = moments.cast(pa.timestamp("us")).cast(pa.string())
    return pc.replace_substring_regex(written, r"( 00:00:00\.0+|\.?0*)$", "")
