"""List the differences between two versions of a schema section, recursively."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from schemaops.findings import Keys
from schemaops.schema.section import Section, as_dict

# Lists whose order matters, as it does to a key's hash. Others are compared as sets.
_ORDERED_LISTS = (("split", "key"), ("ordered_by",))


class Difference(NamedTuple):
    keys: Keys
    # None where the key is absent.
    old: Any
    new: Any
    # `old` and `new` hold only the items that a list lost and gained.
    of_items: bool = False


def differences(old: Any, new: Any, keys: Keys = ()) -> Iterator[Difference]:
    if old == new:
        return
    was, now = _entries(old, new), _entries(new, old)
    if was is not None and now is not None:
        found = [
            difference
            for key in was | now
            for difference in differences(was.get(key), now.get(key), (*keys, key))
        ]
        yield from found
        if not found and (old is None or new is None):
            # An empty section can switch a check on.
            yield Difference(keys, old, new)
    elif isinstance(old, list) and isinstance(new, list) and keys not in _ORDERED_LISTS:
        yield from _item_differences(old, new, keys)
    else:
        yield Difference(keys, old, new)


def _item_differences(old: list[Any], new: list[Any], keys: Keys) -> Iterator[Difference]:
    lost, gained = missing_from(new, old), missing_from(old, new)
    for item in [item for item in gained if isinstance(item, Section)]:
        if before := next((was for was in lost if _identity(was) == _identity(item)), None):
            lost.remove(before)
            gained.remove(item)
            yield from differences(before, item, (*keys, new.index(item)))
    if lost:
        yield Difference(keys, lost, [], of_items=True)
    if gained:
        yield Difference(keys, [], gained, of_items=True)


def _identity(item: Any) -> list[Any]:
    """Return what identifies a list item across versions: its type and required string values."""
    keys = as_dict(item) if isinstance(item, Section) else {}
    required = (value for key, value in keys.items() if key not in item.DEFAULTS)
    return [type(item), *(value for value in required if isinstance(value, str))]


def missing_from(items: list[Any], wanted: list[Any]) -> list[Any]:
    """Return those of `wanted` that `items` lacks."""
    known = set(map(_meaning, items))
    return [item for item in wanted if _meaning(item) not in known]


def _meaning(value: Any) -> Any:
    """Return a hashable form of the value that ignores the order of keys and items."""
    if isinstance(value, Section):
        value = as_dict(value)
    if isinstance(value, dict):
        return frozenset((key, _meaning(item)) for key, item in value.items())
    if isinstance(value, list):
        # A slice by one column can be written with or without brackets.
        return _meaning(value[0]) if len(value) == 1 else frozenset(map(_meaning, value))
    return value


def _entries(value: Any, other: Any) -> dict[str, Any] | None:
    """Return a section or mapping as a dict, or else None.

    An absent section takes the defaults of `other`, if every key has a default.
    """
    if isinstance(value, Section):
        return as_dict(value)
    if value is None and isinstance(other, Section):
        return other.DEFAULTS if len(other.DEFAULTS) == len(as_dict(other)) else None
    return value if isinstance(value, dict) else None
