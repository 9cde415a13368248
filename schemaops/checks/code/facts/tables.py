"""Lookup tables of library behaviour, keyed by function name or by a pattern.

| Key                | Matches                                              |
|--------------------|------------------------------------------------------|
| `package.function` | That function or class, however it was imported      |
| `package.**.Name`  | `Name` at any depth in the package                   |
| `module.*`         | All of the module's functions that have no other key |
| `kind:method`      | The method of a value of that `values.Kind`          |
"""

from typing import Generic, TypeVar

T = TypeVar("T")


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def entries(prefix: str, names: str, fact: T) -> dict[str, T]:
    """Map `prefix + name` to `fact` for each of the space-separated names."""
    return {prefix + name: fact for name in names.split()}


class Table(dict[str, T | None], Generic[T]):
    """A lookup by function name that returns the most specific pattern's value, or None.

    Every call in the checked code is looked up in most tables, so each answer is kept.
    """

    def __init__(self, facts: dict[str, T | None]) -> None:
        self._facts = facts

    def __missing__(self, name: str) -> T | None:
        module, _, last = name.rpartition(".")
        package = module.partition(".")[0]
        keys = (name, f"{package}.**.{last}", f"{module}.*")
        self[name] = next((self._facts[key] for key in keys if key in self._facts), None)
        return self[name]
