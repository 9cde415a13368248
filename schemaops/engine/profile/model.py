"""The profile file format. Every release reads all earlier versions, so no key changes meaning.

docs/scale.md describes each key.
"""

import json
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from schemaops.core.errors import SchemaopsError
from schemaops.engine.profile.shape import StoredType

VERSION = 1
Count = Annotated[int, Meta(ge=0, le=2**53)]
# Dates, timestamps, decimals and infinities are written as text.
Value = bool | int | float | str


class ColumnProfile(StoredType, kw_only=True):
    missing: Count = 0
    wrong_type: Count = 0
    infinite: Count = 0
    # Statistics of the finite numbers and times counted in `bins` or, without bins, `values`.
    minimum: Value | None = None
    maximum: Value | None = None
    mean: float | None = None
    deviation: Annotated[float, Meta(ge=0)] | None = None
    # The most by which any value's row count is underestimated, listed or not.
    values_error: Count = 0
    # Whether the listed counts are exact, so that the error applies only to unlisted values.
    listed_exactly: bool = False
    values: list[tuple[Value, Count]] = []
    # A bin holds the 64-bit floats that are equal but for this many last bits.
    bins_dropped_bits: Annotated[int, Meta(ge=0, le=63)] = 0
    bins: list[tuple[float, Count]] = []

    @property
    def has_values(self) -> bool:
        return bool(self.values) or self.minimum is not None

    def filled(self, rows: int) -> int:
        return rows - self.missing - self.wrong_type


class Profile(Struct, kw_only=True, forbid_unknown_fields=True):
    schemaops_profile: int = VERSION
    rows: Count
    columns: dict[str, ColumnProfile]

    def stored(self, name: str) -> ColumnProfile:
        """Return a column's profile. An absent column counts as all missing, as in a scan."""
        return self.columns.get(name) or ColumnProfile(type="any", missing=self.rows)

    def encode(self) -> bytes:
        return f"{_laid_out(msgspec.to_builtins(self), '')}\n".encode()


class _Versioned(Struct):
    schemaops_profile: Annotated[int, Meta(ge=1)]


def decode(content: bytes, path: str) -> Profile:
    advice = "Write it again with `schemaops profile`."
    try:
        text = content.decode("utf-8-sig")
        version = msgspec.json.decode(text, type=_Versioned).schemaops_profile
        if version > VERSION:
            raise SchemaopsError(f"This profile has version {version}. Upgrade schemaops.", path)
        profile = msgspec.json.decode(text, type=Profile)
    except (msgspec.MsgspecError, UnicodeError) as error:
        is_json = isinstance(error, msgspec.ValidationError)
        cause = "its keys differ" if is_json else "it is not JSON"
        raise SchemaopsError(f"This is not a profile: {cause}. {advice}", path) from None
    if not all(_adds_up(column, profile.rows) for column in profile.columns.values()):
        raise SchemaopsError(f"The counts in this profile do not add up. {advice}", path)
    return profile


def _adds_up(column: ColumnProfile, rows: int) -> bool:
    listed = sum(count for _, count in column.values)
    binned = column.infinite + sum(count for _, count in column.bins)
    filled = column.filled(rows)
    return binned <= filled and (listed <= filled if column.values_error else listed == filled)


def _laid_out(value: Any, indent: str) -> str:
    """Format as JSON with one key, value or bin per line, so that diffs are readable."""
    inner = indent + " "
    if isinstance(value, dict) and value:
        lines = [f"{_laid_out(key, inner)}: {_laid_out(v, inner)}" for key, v in value.items()]
    elif isinstance(value, list) and value and isinstance(value[0], tuple):
        lines = [_laid_out(pair, inner) for pair in value]
    else:
        # Escapes keep control and direction characters from acting on a reviewer's screen.
        text = json.dumps(value, ensure_ascii=False)
        return text if text.isprintable() else json.dumps(value)
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return f"{opening}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{closing}"
