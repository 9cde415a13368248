"""Format rows as CSV or JSON Lines, so that the readers give the same values back."""

import json
from collections.abc import Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers.arrow_types import as_text, from_typed_file, is_text, plain
from schemaops.data.readers.cells import UNDECLARED
from schemaops.data.readers.kernels import PADDING
from schemaops.schema.column import Column
from schemaops.schema.snapshot import SnapshotSpec


def csv_lines(
    batch: pa.RecordBatch, declared: Mapping[str, Column], spec: SnapshotSpec, delimiter: str
) -> pa.Array:
    cells = []
    for name, values in zip(batch.schema.names, batch.columns, strict=True):
        text = _text(values, declared.get(name, UNDECLARED))
        # A lone cell would be a blank line if empty, and no header shows what its delimiter is.
        if batch.num_columns == 1 and spec.quote_char:
            cells.append(_quoted(text.fill_null(""), f"{delimiter},;|\t", spec))
        else:
            cells.append(_quoted(text, delimiter, spec).fill_null(""))
    return pc.binary_join_element_wise(pc.binary_join_element_wise(*cells, delimiter), "\n", "")


def _quoted(text: pa.Array, delimiters: str, spec: SnapshotSpec) -> pa.Array:
    quote = spec.quote_char
    special = "".join(rf"\x{ord(sign):02x}" for sign in f"{delimiters}{quote}\r\n")
    if spec.escape:
        escaped = rf"[\\{quote or special}]"
        text = pc.replace_substring_regex(text, escaped, r"\\\0")
    if not quote:
        if not spec.escape and pc.match_substring_regex(text, f"[{special}]").true_count:
            message = (
                "A cell holds the delimiter or a line break, which `quote: none` cannot write."
            )
            raise SchemaopsError(message, spec.path)
        return text
    # Without quotes, a reader drops the spaces around a cell, and takes an empty one for null.
    chosen = pc.match_substring_regex(text, f"[{special}]|^$|^[{PADDING}]|[{PADDING}]$")
    if not chosen.true_count:
        return text
    inner = text if spec.escape else pc.replace_substring(text, quote, 2 * quote)
    return pc.if_else(chosen, pc.binary_join_element_wise(quote, inner, quote, ""), text)


def json_lines(batch: pa.RecordBatch, declared: Mapping[str, Column]) -> pa.Array:
    pieces: list[Any] = []
    for name, values in zip(batch.schema.names, batch.columns, strict=True):
        text = _json_text(values, declared.get(name, UNDECLARED))
        before = "," if pieces else "{"
        pieces += [f"{before}{_to_json(name)}:", text.fill_null("null")]
    return pc.binary_join_element_wise(*pieces, "}\n", "")


def _json_text(values: pa.Array, column: Column) -> pa.Array:
    if pa.types.is_integer(values.type) or pa.types.is_boolean(values.type):
        return values.cast(pa.string())
    if pa.types.is_floating(values.type):
        text = pc.replace_substring(_text(values, column), "nan", "NaN")
        return pc.replace_substring(text, "inf", "Infinity")
    values = _text(values, column) if pa.types.is_temporal(values.type) else plain(values)
    if is_text(values.type):
        text = values.cast(pa.string())
        if not pc.match_substring_regex(text, r'["\\\x00-\x1f]').true_count:
            return pc.binary_join_element_wise('"', text, '"', "")
    return pa.array([_to_json(value, column) for value in values.to_pylist()], pa.string())


def _text(values: pa.Array, column: Column) -> pa.Array:
    values = plain(from_typed_file(values))
    kind = values.type
    is_datetime = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
    if pa.types.is_nested(kind) or pa.types.is_decimal(kind) or (is_datetime and column.format):
        to_text = _to_json if pa.types.is_nested(kind) else _scalar_text
        return pa.array(
            [v if v is None else to_text(v, column) for v in values.to_pylist()], pa.string()
        )
    if pa.types.is_floating(kind):
        # `3` would be inferred as an integer.
        return pc.replace_substring_regex(as_text(values), r"^-?\d+$", r"\0.0")
    if pa.types.is_timestamp(kind):
        # In UTC, since Arrow needs the system's time zone database to write any named zone.
        text = as_text(values.cast(pa.timestamp(kind.unit)))
        # Leave out a fraction of zeros.
        return pc.replace_substring_regex(text, r"(\d)(\.0+)?$", r"\1Z" if kind.tz else r"\1")
    return as_text(values)


def _scalar_text(value: Any, column: Column) -> str:
    if isinstance(value, Decimal):
        digits = f"{value:f}"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    if isinstance(value, date) and column.format:
        return written_as(value, column.format)
    return as_text(pa.array([value]))[0].as_py() if isinstance(value, bytes) else str(value)


def written_as(value: date, format_: str) -> str:
    moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
    moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    # The system would count `%s` from the local time, and may leave a year unpadded.
    format_ = format_.replace("%s", str(int(moment.timestamp()))).replace("%Y", f"{moment.year:04}")
    return moment.strftime(format_)


def _to_json(value: Any, column: Column = UNDECLARED) -> str:
    if isinstance(value, dict):
        fields = column.columns or {}
        pairs = (
            f"{_to_json(str(k))}:{_to_json(v, fields.get(k, UNDECLARED))}" for k, v in value.items()
        )
        return f"{{{','.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{','.join(_to_json(item, column.items or UNDECLARED) for item in value)}]"
    if isinstance(value, Decimal):
        return _scalar_text(value, column)
    if value is not None and not isinstance(value, str | int | float):
        value = _scalar_text(value, column)
    return json.dumps(value, ensure_ascii=False)
