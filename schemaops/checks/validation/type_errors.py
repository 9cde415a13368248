"""Explain why values do not parse as their column's type, and propose schema edits."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from schemaops.checks.validation.wording import LOST_UPSTREAM
from schemaops.core.text import listing, quote
from schemaops.data.readers.kernels import matches
from schemaops.data.readers.numbers import AMBIGUOUS_NUMBER, DecimalMark, parse_numbers
from schemaops.data.readers.times import ISO, matching_formats
from schemaops.engine.stats.tally import Tally
from schemaops.findings import Edit, Keys
from schemaops.schema.column import NUMERIC, Column
from schemaops.schema.values import MISSING_MARKERS

_USUAL_HINT = "Correct the cells. If they stand for missing, list them under `missing_values`."
# `decimal_mark` is about delimited text alone.
_TYPED_FILE_HINT = " In JSON or Parquet, store numbers as numbers instead."
# The keys that no longer apply once a column is a string.
_TYPED_KEYS = (
    "minimum", "maximum", "format", "items", "columns", "stats", "standardised", "one_hot",
    "order",
)  # fmt: skip
_STALE_KEYS = {
    "string": _TYPED_KEYS,
    "any": (*_TYPED_KEYS, "enum", "pattern", "min_length", "max_length", "not_blank"),
}


class Explanation(NamedTuple):
    # A sentence to append to the message, or nothing.
    cause: str
    hint: str
    edits: Sequence[Edit] = ()


def explain_type_errors(
    name: str, column: Column, keys: Keys, type_errors: Tally, shown: Collection[object]
) -> Explanation:
    if column.strict:
        summary = f"Read any value of {quote(name)} as text"
        edit = Edit("remove", (*keys, "strict"), None, summary, "loaders may not convert it")
        return Explanation("", "Write the values as strings, in quotes.", [edit])
    cells = [str(cell) for cell in type_errors.values if str(cell).lower() not in MISSING_MARKERS]
    text = pa.array(cells, pa.string())
    found = None
    if cells and column.type in NUMERIC:
        found = _explain_numbers(text, column)
    elif cells and column.type in ("date", "timestamp"):
        found = _explain_dates(text, column)
    if found:
        return found
    if markers := [cell for cell in shown if str(cell).lower() in MISSING_MARKERS]:
        return Explanation("", _USUAL_HINT, list(_marker_edits(name, column, keys, markers)))
    return Explanation("", _USUAL_HINT, list(_type_edits(name, column, keys, text)))


def _explain_numbers(text: pa.Array, column: Column) -> Explanation | None:
    if column.type != "integer" and not matches(text, AMBIGUOUS_NUMBER).false_count:
        cause = " The file does not show whether that mark groups thousands or starts a fraction."
        return Explanation(
            cause, f"Set the snapshot's `decimal_mark` to `.` or `,`.{_TYPED_FILE_HINT}"
        )
    fit_with_point, fit_with_comma = (
        _are_numbers(text, m) for m in (DecimalMark.POINT, DecimalMark.COMMA)
    )
    if fit_with_comma and not fit_with_point:
        hint = (
            "Write all numbers one way. If that is with a comma, set the snapshot's `decimal_mark`."
        )
        return Explanation(" That is a decimal comma.", hint + _TYPED_FILE_HINT)
    if column.type == "decimal" and fit_with_point:
        cause = " A decimal has at most 20 digits before the point and 18 after it."
        return Explanation(cause, "Round the cells, or change the type to `number`.")
    if column.type == "integer" and not matches(text, r"[+-]?\d{39,}").false_count:
        cause = " An integer has at most 38 digits."
        return Explanation(cause, "If these are codes, change the type to `string`.")
    return None


def _explain_dates(text: pa.Array, column: Column) -> Explanation | None:
    formats = [f for f in matching_formats(text) if f not in (ISO, "%Y-%m-%d", column.format)]
    if not formats:
        return None
    choice = " or ".join(map(quote, formats))
    if len(formats) > 1 and not column.format:
        return Explanation(" The day or the month may come first.", f"Set `format` to {choice}.")
    return Explanation("", f"Write all dates one way. If it is this way, set `format` to {choice}.")


def _are_numbers(text: pa.Array, mark: DecimalMark) -> bool:
    return not parse_numbers(text, "number", mark).null_count


def _marker_edits(name: str, column: Column, keys: Keys, markers: list[object]) -> Iterator[Edit]:
    summary = f"Read {listing(markers)} in {quote(name)} as missing"
    yield Edit("insert", (*keys, "missing_values"), markers, summary, LOST_UPSTREAM)
    if not column.allows_null:
        yield Edit("set", (*keys, "nullable"), True, summary, LOST_UPSTREAM)


def _type_edits(name: str, column: Column, keys: Keys, text: pa.Array) -> Iterator[Edit]:
    wider = _wider_type(column, text)
    summary, risk = f"Change the type of {quote(name)} to {wider}", "code may count on the old type"
    yield Edit("set", (*keys, "type"), wider, summary, risk)
    for key in _STALE_KEYS.get(wider, ()):
        # A bound of 0 is set too.
        if getattr(column, key) is not None and getattr(column, key) is not False:
            yield Edit("remove", (*keys, key), None, summary, risk)


def _wider_type(column: Column, text: pa.Array) -> str:
    if (
        len(text)
        and column.type in ("integer", "decimal")
        and _are_numbers(text, DecimalMark.POINT)
    ):
        return "number"
    if len(text) and column.type == "date" and matching_formats(text):
        return "timestamp"
    return "any" if column.type in ("string", "list", "struct") else "string"
