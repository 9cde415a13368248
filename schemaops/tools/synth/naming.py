"""Write column names and assertion names for generated assertions."""

import keyword
from collections.abc import Container


def column_term(name: str) -> str:
    """Return how an assertion refers to a column: its bare name if possible, or `col('name')`."""
    is_plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return name if is_plain else f"col({name!r})"


def unused_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_too"
    return name
