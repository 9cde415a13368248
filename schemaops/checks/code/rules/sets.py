"""Decide whether a set's iteration order differs between processes, from its element type."""

import re

from msgspec.structs import replace

from schemaops.checks.code.candidates import Candidate, Site
from schemaops.checks.code.values import NUMBER, Value, element

# The site of an order that is not materialized yet: a set as such is no fault.
NO_SITE = Site.of_line(0)
SORT_HINT = "Wrap it in `sorted(...)`."
_MESSAGE = "A set's order is kept here, and for text it differs in every process."
_SET = Candidate("unstable-order", "set", NO_SITE, _MESSAGE, SORT_HINT)
_ID_SET = replace(_SET, category="id set")
_NUMBERS_NAME = re.compile(r"(^|_)(idxs?|index(es)?|indices|positions|years?|nums|numbers)(_|$)")
_IDS_NAME = re.compile(r"(^|_)[iu]?ids?$|[a-z](Id|ID)s?$")


def as_set(value: Value) -> Value:
    member = element(value)
    # Numbers and truth values hash the same in every process.
    if all(part.kind in ("number", "mask") for part in member.items or [member]):
        return replace(value, kind="set", order=None)
    of_ids = value.order is _ID_SET and not member.kind
    return replace(value, kind="set", order=_ID_SET if of_ids else _SET)


def set_named(name: str, value: Value) -> Value:
    """Guess a set's element type from its name, if the type is unknown."""
    if value.order is None or element(value).kind:
        return value
    if _NUMBERS_NAME.search(name):
        return as_set(replace(value, item=NUMBER, items=None))
    return replace(value, order=_ID_SET) if _IDS_NAME.search(name) else value
