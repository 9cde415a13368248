"""Learn from a text file's first rows how it writes numbers and dates."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace

import pyarrow as pa

from schemaops.readers.cells import without_markers
from schemaops.readers.numbers import Mark, mark_votes
from schemaops.readers.times import ISO, spellings_of
from schemaops.schema.column import NUMERIC, Column
from schemaops.schema.snapshot import SnapshotSpec

_GLANCED_BYTES = 16 * 1024
# So many cells tell whether a column is in ISO 8601.
ISO_PROBE = 5
# A spelling of dates is a column's own if this share of its cells have it.
_USUAL_SHARE = 0.6
# Between commas, one decimal point outweighs so many decimal commas.
_POINT_WEIGHT = 1000


def find_mark(
    head: bytes,
    delimiter: str,
    spec: SnapshotSpec,
    declared: Mapping[str, Column],
    columns: Callable[[], Mapping[str, pa.Array]],
) -> Mark:
    """`columns` parses the first rows as text, which most files are spared."""
    stated = Mark(spec.decimal_mark) if spec.decimal_mark else None
    if mark := _mark_at_a_glance(head, delimiter, stated):
        return mark
    votes: Counter[Mark] = Counter()
    for name, text in columns().items():
        column = declared.get(name)
        if declared and not (column and column.type in NUMERIC):
            continue
        own = mark_votes(text)
        # A few fractions among integers are faults, not evidence.
        if not column or column.type != "integer" or 2 * own.total() > len(text):
            votes += own
    return _elected(votes, delimiter, stated)


def _mark_at_a_glance(head: bytes, delimiter: str, stated: Mark | None) -> Mark | None:
    """Return the mark if no number can have a comma, so that there is nothing to count."""
    glance = b"\n" + head[:_GLANCED_BYTES]
    # Where commas separate cells, a number has one only within quotes.
    commas = re.search(rb'"[-+\d. ]*\d,\d', glance) if delimiter == "," else b"," in head
    if commas or stated is Mark.COMMA:
        return None
    edge = f'[{re.escape(delimiter)}\r\n" ]'
    # Three digits after a point could be a group of thousands.
    if stated or re.search(rf"{edge}-?\d+\.(\d\d?|\d{{4,}}){edge}".encode(), glance):
        return Mark.POINT
    return None if delimiter == ";" else Mark.UNSEEN


def _elected(votes: Counter[Mark], delimiter: str, stated: Mark | None) -> Mark:
    points = votes[Mark.POINT]
    if delimiter == "," and (points or not stated):
        # Here decimal commas are rare, and cells such as `1,2` are more often lists.
        points = _POINT_WEIGHT * points + votes[Mark.DOUBTFUL]
    if votes[Mark.COMMA] > points:
        return Mark.COMMA
    if votes[Mark.POINT]:
        return Mark.POINT
    return stated or (Mark.DOUBTFUL if delimiter == ";" and votes[Mark.DOUBTFUL] else Mark.UNSEEN)


def unformatted(declared: Mapping[str, Column]) -> list[str]:
    return [n for n, c in declared.items() if c.type in ("date", "timestamp") and not c.format]


def starts_as_iso(cells: list[str]) -> bool:
    return bool(cells) and all(cell[4:5] == cell[7:8] == "-" for cell in cells[:ISO_PROBE])


def with_formats(
    declared: Mapping[str, Column], columns: Mapping[str, pa.Array]
) -> Mapping[str, Column]:
    """Give a `format` to each column whose dates are mostly in one spelling other than ISO."""
    found = {}
    for name, text in columns.items():
        spellings = spellings_of(
            without_markers(text, declared[name]).drop_null(), share=_USUAL_SHARE
        )
        if len(spellings) == 1 and spellings != [ISO]:
            found[name] = replace(declared[name], format=spellings[0])
    return {**declared, **found} if found else declared
