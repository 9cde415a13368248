"""Which changes are in a column's nature: ids and times do not skew by being new."""

import re
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.schema.column import NUMERIC, Column
from schemaops.stats.contrast import Contrast

Nature = Literal[
    "number",
    "category",
    # Text or keys with many values, of which new ones are expected.
    "open",
    # Moves on with time: only values that cannot be real count.
    "advancing",
    # Only its nulls are compared.
    "opaque",
]

_CALENDAR_WORDS = {
    "year", "yr", "quarter", "qtr", "season", "semester", "month", "mnth", "mth", "week", "wk",
    "woy", "weekofyear", "doy", "dayofyear", "yday", "dom", "dayofmonth", "mday", "day", "date",
    "weekday", "dow", "dayofweek", "wday", "weekend", "holiday", "period", "yyyymm", "yyyymmdd",
}  # fmt: skip
# With one of these, the column is an amount: `hours_per_week`, `sales_last_month`.
_AMOUNT_WORDS = {
    "per", "last", "prev", "previous", "past", "next", "since", "avg", "mean", "total", "sum",
    "count", "num", "n", "rate", "amount", "sales", "spend", "price", "revenue", "nights",
}  # fmt: skip
_ID_WORDS = {"id", "idx", "index", "key", "uid", "udi", "serial", "instant", "row", "seq", "no"}
_KEY_WORDS = {
    "id", "key", "uid", "uuid", "guid", "hash", "token", "session", "user", "customer", "account",
    "order", "request", "batch", "date", "time", "timestamp",
}  # fmt: skip
_ENTITY_WORDS = {
    "user", "customer", "client", "member", "account", "visitor", "patient", "person", "subject",
    "student", "player", "household", "session", "order", "request", "transaction",
}  # fmt: skip
_MANY_VALUES = 50
_YEAR = 365.25 * 86_400


def words_of(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))


def is_calendar_name(name: str) -> bool:
    words = words_of(name)
    return not words.isdisjoint(_CALENDAR_WORDS) and words.isdisjoint(_AMOUNT_WORDS)


def is_entity_key(name: str) -> bool:
    """Such as `user_id`: new ones keep coming, and rows that share one are alike."""
    words = words_of(name) - {"id", "uid", "uuid", "key"}
    return len(words) == 1 and words != words_of(name) and words <= _ENTITY_WORDS


def is_release_name(name: str) -> bool:
    return not words_of(name).isdisjoint({"version", "release", "build"})


def comes_in_stretches(in_order: pa.Table, name: str) -> bool:
    """Whether each value holds for a long while and then gives way, like a season or a release."""
    values = in_order.column(name).combine_chunks().drop_null()
    distinct = len(values.unique())
    changes = pc.not_equal(values[1:], values[:-1]).true_count if distinct > 1 else 0
    # A rare flag also changes seldom, but goes back at once.
    lasting = sum(count >= 20 for count in pc.value_counts(values).field("counts").to_pylist())
    return lasting > 1 and changes <= min(4 * distinct, len(values) / 20)


def nature_of(name: str, column: Column, contrast: Contrast, by_time: bool) -> Nature:
    before = contrast.before
    if column.role in ("id", "group") or not before.filled or not contrast.after.filled:
        return "opaque"
    if column.role == "time" or column.type in ("date", "timestamp"):
        return "advancing"
    if by_time and is_calendar_name(name) and column.role != "label":
        return "advancing"
    listed = before.frequent.counts
    if column.type in NUMERIC:
        if _counts_on(name, contrast):
            return "advancing"
        many = len(listed) >= _MANY_VALUES or before.frequent.error > 0
        return "open" if many and is_entity_key(name) else "number"
    if column.enum is not None or column.type == "boolean":
        return "category"
    unlisted = before.filled - int(listed.sum())
    is_key = is_entity_key(name) or not words_of(name).isdisjoint(_KEY_WORDS)
    many = (
        len(listed) >= max(_MANY_VALUES, 0 if is_key else before.filled / 8)
        or unlisted > before.filled / 5
    )
    return "open" if many else "category"


def _counts_on(name: str, contrast: Contrast) -> bool:
    """Whether the numbers are serials, or seconds since 1970, that go on from the baseline's."""
    if not contrast.histograms:
        return False
    before, after = contrast.before, contrast.after
    low, high = float(before.minimum), float(before.maximum)
    usual, middle = contrast.histograms[0].quantiles(0.6), contrast.histograms[1].quantiles(0.5)
    for unit in (1, 1e3, 1e6, 1e9):
        if low / unit > 25 * _YEAR and high / unit < 80 * _YEAR:
            return bool(usual < middle < high + 10 * _YEAR * unit)
    distinct = int(before.frequent.counts.max(initial=1)) == 1 and before.filled >= 30
    # A profile lists no rare numbers, so its sketch alone does not show that all differ.
    distinct &= before.frequent.error <= 1 + before.filled / 2048
    distinct &= high - low + 1 >= 0.9 * before.filled
    whole = all(np.isclose(end % 1, 0) for end in (low, high, float(after.maximum)))
    dense = high - low < 1.1 * before.filled
    return distinct and whole and (dense or not words_of(name).isdisjoint(_ID_WORDS))
