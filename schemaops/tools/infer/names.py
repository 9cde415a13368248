"""Guess a column's kind from its name. Only schema inference uses these heuristics."""

from schemaops.core.text import words_of

_ID_WORDS = {"id", "key", "uid", "uuid", "guid"}
_COUNTER_WORDS = {"index", "idx", "row", "serial", "seq", "no", "number"}
_ENTITY_WORDS = {
    "user", "customer", "client", "member", "account", "visitor", "patient", "person", "subject",
    "student", "player", "household", "session", "order", "request", "transaction", "batch",
    "hash", "token",
}  # fmt: skip
_RELEASE_WORDS = {"version", "release", "build"}
_CALENDAR_WORDS = {
    "year", "quarter", "season", "semester", "month", "week", "weekofyear", "day", "dayofyear",
    "dayofmonth", "dayofweek", "weekday", "weekend", "holiday", "date", "period", "yr", "qtr",
    "mth", "wk", "dow", "doy",
}  # fmt: skip
# The only other words allowed in a calendar field's name, which rules out `day_charge`.
_CALENDAR_FILLERS = {"of", "is", "the", "number", "name", "iso", "fiscal", "sin", "cos"}


def is_id_name(name: str) -> bool:
    return not words_of(name).isdisjoint(_ID_WORDS)


def is_counter_name(name: str) -> bool:
    return not words_of(name).isdisjoint(_ID_WORDS | _COUNTER_WORDS)


def is_entity_name(name: str) -> bool:
    """Whether the name is an entity's, like `user` or `session_hash` but not `order_status`."""
    words = words_of(name)
    return bool(words) and words <= _ENTITY_WORDS


def is_release_name(name: str) -> bool:
    return not words_of(name).isdisjoint(_RELEASE_WORDS)


def is_calendar_name(name: str) -> bool:
    words = words_of(name) - _CALENDAR_FILLERS
    return bool(words) and words <= _CALENDAR_WORDS
