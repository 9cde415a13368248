"""How the tables are written and read.

A name is `package.function`, `package.**.Name` at any depth, `module.*` for all of a module, or
`family:method` for a method of one of the families in `facts.kinds`.
"""

from functools import cache
from typing import TypeVar

T = TypeVar("T")


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def rows(prefix: str, names: str, fact: T) -> dict[str, T]:
    return {prefix + name: fact for name in names.split()}


def look_up(table: dict[str, T], name: str) -> T | None:
    for key in _keys(name):
        if key in table:
            return table[key]
    return None


@cache
def _keys(name: str) -> tuple[str, ...]:
    module, _, last = name.rpartition(".")
    return (name, f"{module.partition('.')[0]}.**.{last}", f"{module}.*") if module else (name,)
