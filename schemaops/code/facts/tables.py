"""How the tables are written and read.

A name is `package.function`, `package.**.Name` at any depth, `module.*` for all of a module, or
`family:method` for a method of one of the families in `facts.kinds`.
"""

from typing import TypeVar

T = TypeVar("T")


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def rows(prefix: str, names: str, fact: T) -> dict[str, T]:
    return {prefix + name: fact for name in names.split()}


def look_up(table: dict[str, T], name: str) -> T | None:
    if name in table:
        return table[name]
    module, _, last = name.rpartition(".")
    if not module:
        return None
    deep = f"{module.partition('.')[0]}.**.{last}"
    return table[deep] if deep in table else table.get(f"{module}.*")
