"""Read a request's values as schemaops reads cells. Each exported model starts with this code."""

import datetime as dt
import decimal
import json
import math
import re
import typing

import pydantic

_BOOLEANS = dict.fromkeys(("true", "yes", "t", "y", "1", "1.0"), True)
_BOOLEANS |= dict.fromkeys(("false", "no", "f", "n", "0", "0.0"), False)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def _as_json(value: typing.Any) -> typing.Any:
    """Replace NaN and infinity, which a server could not write in its error response.

    It could not write a lone surrogate either, so the error for one does not hold the input.
    """
    if isinstance(value, str) and _SURROGATE.search(value):
        error: typing.Any = {"type": "string_unicode", "input": None}
        raise pydantic.ValidationError.from_exception_data("request", [error])
    if isinstance(value, dict):
        return {_as_json(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else json.dumps(value)
    return value


class _Row(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        extra="forbid", hide_input_in_errors=True, protected_namespaces=(), serialize_by_alias=True
    )

    @pydantic.model_validator(mode="before")
    @classmethod
    def _writable(cls, value: typing.Any) -> typing.Any:
        return _as_json(value)


def _cell(
    kind: str, missing: tuple[object, ...] = ("",), written: str | None = None, strict: bool = False
) -> pydantic.BeforeValidator:
    """Convert a value to the column's type, or to None if it is one of `missing`."""

    def read(value: typing.Any) -> typing.Any:
        if value is None or (kind in ("list", "struct", "any") and not isinstance(value, str)):
            return value
        if isinstance(value, bytes) and kind == "binary":
            return value or None
        if isinstance(value, list | dict) or (strict and not isinstance(value, str)):
            raise ValueError(f"it should be a valid {kind}")
        text = json.dumps(value) if isinstance(value, bool) else str(value)
        if kind not in ("string", "binary", "list", "struct", "any"):
            text = text.strip(" \t\u00a0\ufeff")
        if text in missing or (kind == "number" and text.lower() == "nan"):
            return None
        try:
            value = _parse(text, kind, written)
        except (ValueError, KeyError, ArithmeticError):
            raise ValueError(f"it should be a valid {kind} {written or ''}".strip()) from None
        return None if value in missing else value

    return pydantic.BeforeValidator(read)


def _parse(text: str, kind: str, written: str | None) -> typing.Any:
    if kind in ("integer", "number", "decimal"):
        exact = decimal.Decimal(text if _NUMBER.fullmatch(text) else "not a number")
        if kind == "integer" and exact != int(exact):
            raise ValueError
        return {"integer": int, "number": float, "decimal": decimal.Decimal}[kind](exact)
    if kind in ("date", "timestamp"):
        moment = _moment(text, written)
        moment = moment.astimezone(dt.UTC).replace(tzinfo=None) if moment.tzinfo else moment
        if kind == "date" and moment.time() != dt.time():
            raise ValueError
        return moment.date() if kind == "date" else moment
    return _BOOLEANS[text.lower()] if kind == "boolean" else text


def _moment(text: str, written: str | None) -> dt.datetime:
    if written == "%s":
        return dt.datetime(1970, 1, 1) + dt.timedelta(seconds=int(text))
    if written:
        return dt.datetime.strptime(text, written)
    if not re.match(r"\d{4}-\d\d-\d\d([Tt ]|$)", text):
        raise ValueError
    return dt.datetime.fromisoformat(text)
