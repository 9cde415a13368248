"""The profile file format. Every release reads all earlier versions, so no key changes meaning.

The comments on the fields are written for users: docs/profile-format.md is generated from them.
"""

import json
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from schemaops.core.errors import SchemaopsError
from schemaops.engine.profile.shape import StoredType

VERSION = 1
# Starts the label of a count that holds for a whole snapshot, and cannot be merged.
WHOLE = "whole "
Count = Annotated[int, Meta(ge=0, le=2**53)]
Value = bool | int | float | str


class ColumnProfile(StoredType, kw_only=True):
    """A column's statistics. One that is private, binary or nearly empty has only its counts."""

    # The number of missing cells.
    missing: Count = 0
    # The number of cells that could not be read as its type.
    wrong_type: Count = 0
    # The number of infinite cells.
    infinite: Count = 0
    # This and the next three describe the finite numbers or times that `bins` counts or, without
    # bins, `values`. A column with under 10 filled cells has no such statistics and no values.
    minimum: Value | None = None
    maximum: Value | None = None
    # To 12 digits. Here, in `deviation` and in `bins`, dates count days since 1970, and timestamps
    # microseconds.
    mean: float | None = None
    # The standard deviation, to 12 digits.
    deviation: Annotated[float, Meta(ge=0)] | None = None
    # The most by which any value's row count is underestimated, listed or not; 0 means that
    # `values` is complete. It is the count of the commonest unlisted value plus, beyond 4,096
    # distinct values, 1/4,097 of the rows (a Misra-Gries sketch). Merging adds these up, and a
    # value that is too rare to list in each part stays unlisted.
    values_error: Count = 0
    # Whether the listed counts are exact, so that the error applies only to unlisted values.
    listed_exactly: bool = False
    # Pairs of a value and its rows, ascending. Of text, the 256 commonest values among those that
    # at least 10 rows share. Of numbers and times, every value if there are at most 256 and they
    # average 10 rows each, or else each that holds at least 1% of the rows and at least 10. Dates,
    # timestamps (in UTC), decimals and infinities are written as text.
    values: list[tuple[Value, Count]] = []
    # A bin holds the 64-bit floats that differ only in this many last bits, so the bins of any two
    # profiles line up. Up to 52 bits are dropped, until there are at most 256 bins and at most one
    # for every 10 rows. Merging keeps the coarsest bins.
    bins_dropped_bits: Annotated[int, Meta(ge=0, le=63)] = 0
    # Pairs of a bin's edge nearer zero and its exact rows, ascending, if `values` is incomplete.
    bins: list[tuple[float, Count]] = []

    @property
    def has_values(self) -> bool:
        return bool(self.values) or self.minimum is not None

    def filled(self, rows: int) -> int:
        return rows - self.missing - self.wrong_type


class Profile(Struct, kw_only=True, forbid_unknown_fields=True):
    """The statistics of a snapshot. No file name, date or host is stored."""

    # The version of this format: 1.
    schemaops_profile: int = VERSION
    rows: Count
    # In a merge, a column that one part lacks counts as missing in that part's rows.
    columns: dict[str, ColumnProfile]
    # The rows that break each constraint, key and assertion of the schema that it was taken with,
    # by the rule and a hash of the declaration. Merging adds up those that every part has, and
    # drops those that start with `whole`.
    faults: dict[str, Count] = {}

    def stored(self, name: str) -> ColumnProfile:
        """Return a column's profile. An absent column counts as all missing, as in a scan."""
        return self.columns.get(name) or ColumnProfile(type="any", missing=self.rows)

    def encode(self) -> bytes:
        keys = msgspec.to_builtins(self)
        if not self.faults:
            del keys["faults"]
        return f"{_laid_out(keys, '')}\n".encode()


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
