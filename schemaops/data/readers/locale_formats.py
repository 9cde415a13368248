"""Detect a text file's decimal mark and date formats from its first rows."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace

import pyarrow as pa

from schemaops.data.readers.arrow_types import without_markers
from schemaops.data.readers.numbers import DecimalMark, count_marks
from schemaops.data.readers.times import ISO, matching_formats
from schemaops.schema.column import NUMERIC, Column
from schemaops.schema.snapshot import SnapshotSpec

_PROBED_BYTES = 16 * 1024
# This many cells show whether a column is in ISO 8601.
ISO_PROBE = 5
# A column is given a date format if this share of its cells match it.
_USUAL_SHARE = 0.6
# Between commas, one decimal point outweighs this many decimal commas.
_POINT_WEIGHT = 1000


def find_mark(
    head: bytes,
    delimiter: str,
    spec: SnapshotSpec,
    declared: Mapping[str, Column],
    columns: Callable[[], Mapping[str, pa.Array]],
) -> DecimalMark:
    """Detect the decimal mark. `columns` parses the first rows, and is called only if needed."""
    stated = DecimalMark(spec.decimal_mark) if spec.decimal_mark else None
    if mark := _obvious_mark(head, delimiter, stated):
        return mark
    votes: Counter[DecimalMark] = Counter()
    for name, text in columns().items():
        column = declared.get(name)
        if declared and not (column and column.type in NUMERIC):
            continue
        own = count_marks(text)
        # A few fractions among integers are faults, not evidence.
        if not column or column.type != "integer" or 2 * own.total() > len(text):
            votes += own
    return _majority_mark(votes, delimiter, stated)


def _obvious_mark(head: bytes, delimiter: str, stated: DecimalMark | None) -> DecimalMark | None:
    """Return the decimal mark if a quick look shows no number with a comma, or else None."""
    probe = b"\n" + head[:_PROBED_BYTES]
    # Where commas separate cells, a number has one only within quotes.
    commas = re.search(rb'"[-+\d. \x80-\xff]*\d,\d', probe) if delimiter == "," else b"," in head
    if commas or stated is DecimalMark.COMMA:
        return None
    edge = f'[{re.escape(delimiter)}\r\n" ]'
    # Three digits after a point could be a group of thousands.
    if stated or re.search(rf"{edge}-?\d+\.(\d\d?|\d{{4,}}){edge}".encode(), probe):
        return DecimalMark.POINT
    return None if delimiter == ";" else DecimalMark.UNKNOWN


def _majority_mark(
    votes: Counter[DecimalMark], delimiter: str, stated: DecimalMark | None
) -> DecimalMark:
    points = votes[DecimalMark.POINT]
    if delimiter == "," and (points or not stated):
        # Here decimal commas are rare, and cells such as `1,2` are more often lists.
        points = _POINT_WEIGHT * points + votes[DecimalMark.AMBIGUOUS]
    if votes[DecimalMark.COMMA] > points:
        return DecimalMark.COMMA
    if votes[DecimalMark.POINT]:
        return DecimalMark.POINT
    return stated or (
        DecimalMark.AMBIGUOUS
        if delimiter == ";" and votes[DecimalMark.AMBIGUOUS]
        else DecimalMark.UNKNOWN
    )


def unformatted(declared: Mapping[str, Column]) -> list[str]:
    return [n for n, c in declared.items() if c.type in ("date", "timestamp") and not c.format]


def starts_as_iso(cells: list[str]) -> bool:
    return bool(cells) and all(cell[4:5] == cell[7:8] == "-" for cell in cells[:ISO_PROBE])


def with_formats(
    declared: Mapping[str, Column], columns: Mapping[str, pa.Array]
) -> Mapping[str, Column]:
    """Give a `format` to each column whose dates are mostly in one format other than ISO."""
    found = {}
    for name, text in columns.items():
        formats = matching_formats(
            without_markers(text, declared[name]).drop_null(), share=_USUAL_SHARE
        )
        if len(formats) == 1 and formats != [ISO]:
            found[name] = replace(declared[name], format=formats[0])
    return {**declared, **found} if found else declared
