"""Read the numbers in text that has currency or percent signs, such as `$1,200` or `12,5 %`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.data.readers.kernels import from_numpy, matches, null_unless
from schemaops.data.readers.numbers import DecimalMark, parse_numbers

_SPACES = r" \x{a0}\x{202f}"
_NUMBER = rf"[+\-\x{{2212}}]?[\d.,'{_SPACES}]*\d[kKMB]?"
_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|kr\.?|zł)"
MONEY = rf"[(+-]?(?:{_CURRENCY}{_NUMBER}|{_NUMBER}[{_SPACES}]?{_CURRENCY})\)?"
PERCENTAGE = rf"{_NUMBER}[{_SPACES}]?%"
_PARTS = rf"(?P<digits>[.,]?\d(?:[\d.,'{_SPACES}]*\d)?)(?P<suffix>[kKMB]\b)?"
_FACTORS = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9}
# If none of this many evenly spaced cells is an amount, too few are to matter.
_PROBE = 32


def amounts_in(texts: pa.Array) -> pa.Array:
    """Return each cell's amount of money or percentage, or null if it is neither."""
    pattern, present = f"{MONEY}|{PERCENTAGE}", texts.drop_null()
    probe = present.take(from_numpy(np.arange(0, len(present), len(present) // _PROBE + 1)))
    if not matches(probe.cast(pa.string()), pattern).true_count:
        return pa.nulls(len(texts), pa.float64())
    texts = texts.cast(pa.string())
    texts = null_unless(texts, matches(texts, pattern))
    digits, suffixes = pc.extract_regex(texts, _PARTS).flatten()
    marks = DecimalMark.POINT, DecimalMark.COMMA
    sizes = pc.coalesce(*(parse_numbers(digits, "number", mark) for mark in marks))
    factors = pa.array(_FACTORS.values()).take(pc.index_in(suffixes, pa.array(_FACTORS.keys())))
    # Accountants put a negative amount in parentheses.
    signs = pc.if_else(pc.match_substring_regex(texts, r"[(\-\x{2212}]"), -1.0, 1.0)
    return pc.multiply(pc.multiply(sizes, factors), signs)
