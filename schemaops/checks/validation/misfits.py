"""Say why cells do not fit their type, and what would settle it."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import pyarrow as pa

from schemaops.findings import Edit, Keys
from schemaops.readers.kernels import matches
from schemaops.readers.numbers import EITHER_WAY, Mark, parse_numbers
from schemaops.readers.times import ISO, spellings_of
from schemaops.schema.column import NUMERIC, Column
from schemaops.schema.values import MISSING_MARKERS
from schemaops.stats.tally import Tally
from schemaops.text import listing, quote

_USUAL_HINT = "Correct the cells. If they stand for missing, list them under `missing_values`."
# `decimal_mark` is about delimited text alone.
_STORE = " In JSON or Parquet, store numbers as numbers instead."
# The keys that no longer apply once a column is a string.
_TYPED_KEYS = (
    "minimum",
    "maximum",
    "format",
    "items",
    "columns",
    "stats",
    "standardised",
    "one_hot",
)


class Explanation(NamedTuple):
    # A sentence to append to the message, or nothing.
    cause: str
    hint: str
    edits: list[Edit]


def explain_misfits(
    name: str, column: Column, keys: Keys, misfits: Tally, shown: Collection[object]
) -> Explanation:
    cells = [str(cell) for cell in misfits.values if str(cell).lower() not in MISSING_MARKERS]
    text = pa.array(cells, pa.string())
    found = None
    if cells and column.type in NUMERIC:
        found = _explain_numbers(text, column)
    elif cells and column.type in ("date", "timestamp"):
        found = _explain_dates(text, column)
    return found or Explanation("", _USUAL_HINT, list(_edits(name, column, keys, text, shown)))


def _explain_numbers(text: pa.Array, column: Column) -> Explanation | None:
    if column.type != "integer" and not matches(text, EITHER_WAY).false_count:
        cause = " The file does not show whether that mark groups thousands or starts a fraction."
        return Explanation(cause, f"Set the snapshot's `decimal_mark` to `.` or `,`.{_STORE}", [])
    point, comma = (parse_numbers(text, "number", m).null_count for m in (Mark.POINT, Mark.COMMA))
    if point and not comma:
        hint = (
            "Write all numbers one way. If that is with a comma, set the snapshot's `decimal_mark`."
        )
        return Explanation(" That is a decimal comma.", hint + _STORE, [])
    if column.type == "decimal" and not point:
        cause = " A decimal has at most 20 digits before the point and 18 after it."
        return Explanation(cause, "Round the cells, or change the type to `number`.", [])
    if column.type == "integer" and not matches(text, r"[+-]?\d{39,}").false_count:
        cause = " An integer has at most 38 digits."
        return Explanation(cause, "If these are codes, change the type to `string`.", [])
    return None


def _explain_dates(text: pa.Array, column: Column) -> Explanation | None:
    formats = [f for f in spellings_of(text) if f not in (ISO, "%Y-%m-%d", column.format)]
    if not formats:
        return None
    choice = " or ".join(map(quote, formats))
    if len(formats) > 1 and not column.format:
        return Explanation(
            " The day or the month may come first.", f"Set `format` to {choice}.", []
        )
    return Explanation(
        "", f"Write all dates one way. If it is this way, set `format` to {choice}.", []
    )


def _edits(
    name: str, column: Column, keys: Keys, text: pa.Array, shown: Collection[object]
) -> Iterator[Edit]:
    markers = [cell for cell in shown if str(cell).lower() in MISSING_MARKERS]
    if markers:
        summary, risk = (
            f"Read {listing(markers)} in {quote(name)} as missing",
            "the values may have been lost upstream",
        )
        yield Edit("insert", (*keys, "missing_values"), markers, summary, risk)
        if not column.allows_null:
            yield Edit("set", (*keys, "nullable"), True, summary, risk)
        return
    wider = "any" if column.type in ("string", "list", "struct") else "string"
    if len(text) and column.type in ("integer", "decimal"):
        wider = wider if parse_numbers(text, "number", Mark.POINT).null_count else "number"
    elif len(text) and column.type == "date" and spellings_of(text):
        wider = "timestamp"
    summary, risk = f"Change the type of {quote(name)} to {wider}", "code may count on the old type"
    yield Edit("set", (*keys, "type"), wider, summary, risk)
    stale = {
        "string": _TYPED_KEYS,
        "any": (*_TYPED_KEYS, "enum", "pattern", "min_length", "max_length"),
    }
    for key in stale.get(wider, ()):
        if getattr(column, key) is not None and getattr(column, key) is not False:
            yield Edit("remove", (*keys, key), None, summary, risk)
