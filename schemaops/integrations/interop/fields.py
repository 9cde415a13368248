"""Read a mapping in another tool's file, and track which keys the import has not used."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Self

import yaml

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import did_you_mean, listing, quote
from schemaops.findings import Keys
from schemaops.schema.yamltext.document import Document
from schemaops.schema.yamltext.nodes import MAX_DEPTH

MakeError = Callable[[str, Keys], SchemaopsError]
_SAFE_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Fields:
    def __init__(self, mapping: object, make_error: MakeError, keys: Keys = ()) -> None:
        self._make_error, self._keys = make_error, keys
        if not isinstance(mapping, dict):
            raise self.error("Expected keys with values here.")
        if len(keys) > MAX_DEPTH:
            raise self.error(f"Nesting is over the limit of {MAX_DEPTH} levels.")
        self._left = {str(key): value for key, value in mapping.items()}

    def __contains__(self, key: str) -> bool:
        return self._left.get(key) is not None

    def names(self) -> list[str]:
        """Return the keys that have not been read yet."""
        return list(self._left)

    def unused(self) -> list[str]:
        """Return the unread keys, except those whose value is empty or false."""
        silent: tuple[object, ...] = (None, [], {}, "")
        return [k for k, v in self._left.items() if v is not False and v not in silent]

    def error(self, message: str, *keys: str | int) -> SchemaopsError:
        return self._make_error(message, (*self._keys, *keys))

    def take(self, key: str, default: Any = None) -> Any:
        value = self._left.pop(key, None)
        return default if value is None else value

    def has_jinja(self) -> bool:
        return re.search(r"\{[{%]", str(list(self._left.values()))) is not None

    def take_rest(self) -> dict[str, Any]:
        rest, self._left = self._left, {}
        return rest

    def drop(self, *keys: str) -> None:
        """Discard keys that say nothing about the data, such as a format's version."""
        for key in keys:
            self.take(key)

    def text(self, key: str) -> str | None:
        """Pop a scalar as a string. A list or mapping stays, to be reported as unused."""
        value = None if isinstance(self._left.get(key), list | dict) else self.take(key)
        return None if value is None else str(value)

    def name(self) -> str:
        if not (name := self.text("name")):
            raise self.error("This needs a `name`.")
        return name

    def number(self, key: str) -> float | None:
        value = self.take(key)
        try:
            return value if value is None or isinstance(value, int) else _parse_number(value)
        except (TypeError, ValueError):
            raise self.error(f"{quote(key)} takes a number.", key) from None

    def values(self, key: str) -> list[Any]:
        """Pop a value as a list. A single value becomes a list of one."""
        value = self.take(key, [])
        return value if isinstance(value, list) else [value]

    def within(self, mapping: object, *keys: str | int) -> Self:
        return type(self)(mapping, self._make_error, (*self._keys, *keys))

    def section(self, key: str) -> Self:
        return self.within(self.take(key, {}), key)

    def sections(self, key: str) -> list[Self]:
        return [self.within(item, key, number) for number, item in enumerate(self.values(key))]


def _parse_number(value: Any) -> float:
    """Parse a number, as an int if it is whole. YAML 1.1 reads `1e3` and `"5"` as text."""
    return int(number) if (number := float(value)).is_integer() else number


def read_yaml(content: bytes, path: str) -> Fields:
    """Parse another tool's YAML as that tool does: as YAML 1.1, where the last duplicate wins."""
    document = Document(content, path, aliases=True, duplicate_keys=True)

    def make_error(message: str, keys: Keys) -> SchemaopsError:
        return SchemaopsError(message, path, document.line_of(keys))

    try:
        return Fields(yaml.load(document.text, _SAFE_LOADER), make_error)
    except yaml.MarkedYAMLError as error:
        index = error.problem_mark.index if error.problem_mark else 0
        raise document.error(f"This is not plain YAML: {error.problem}.", index) from None
    except ValueError as error:
        raise SchemaopsError(f"This is not valid YAML: {error}.", path) from None


def choose(root: Fields, tables: Sequence[tuple[str, Fields]], wanted: str | None) -> Fields:
    """Return the table named `wanted`, or the only table if none is named."""
    names = [name for name, _ in tables]
    if not names:
        raise root.error("The file describes no table.")
    if wanted is None and len(names) > 1:
        raise root.error(f"The file describes {listing(names, 20)}. Choose one with `--table`.")
    if wanted is not None and wanted not in names:
        advice = did_you_mean(wanted, names) or f" It has {listing(names, 20)}."
        raise root.error(f"The file has no table {quote(wanted)}.{advice}")
    if wanted is not None and names.count(wanted) > 1:
        raise root.error(f"The file describes {quote(wanted)} more than once.")
    return tables[names.index(wanted) if wanted else 0][1]
