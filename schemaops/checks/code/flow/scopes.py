"""Variable scopes, and the modules, classes and functions that the repository defines."""

import ast
from collections.abc import Iterator

from msgspec import Struct

from schemaops.checks.code.values import Value

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Scope:
    """The variables of a module, a class, a comprehension, or one call of a function."""

    def __init__(
        self, path: str, parent: "Scope | None" = None, function: "Function | None" = None
    ) -> None:
        self.path, self.parent, self.function = path, parent, function
        self.names: dict[str, Value] = {}
        # Names declared `global` or `nonlocal`.
        self.outer_names: set[str] = set()
        # The modules of `from ... import *`.
        self.star_imports: list[Value] = []
        self.returned: list[Value] = []
        # For each open branch, the earlier values of the variables that it has assigned.
        self._branches: list[dict[str, Value | None]] = []

    @property
    def module(self) -> "Scope":
        return self.parent.module if self.parent else self

    def holder(self, name: str) -> "Scope | None":
        scope: Scope | None = self
        while scope and name not in scope.names:
            scope = scope.parent
        return scope

    def assign(self, name: str, value: Value) -> None:
        if self._branches:
            self._branches[-1].setdefault(name, self.names.get(name))
        self.names[name] = value

    def begin_branch(self) -> None:
        self._branches.append({})

    def undo_branch(self) -> dict[str, Value]:
        """Put the variables back as they were before the branch, and return what it assigned."""
        assigned = {}
        for name, before in self._branches.pop().items():
            assigned[name] = self.names[name]
            if before:
                self.names[name] = before
            else:
                del self.names[name]
        return assigned


class Module(Struct, eq=False):
    path: str
    # None until the module is first used.
    scope: Scope | None = None


class LazyImport(Struct, eq=False):
    """A name imported from a local module, resolved only when it is first used."""

    module: Module
    name: str


class LazyDefinition(Struct, eq=False):
    """A function or class in an imported module, interpreted only when it is first used."""

    node: ast.FunctionDef | ast.ClassDef
    path: str


class Class(Struct, eq=False):
    name: str
    bases: list[Value]
    scope: Scope

    def ancestry(self) -> Iterator["Class"]:
        """Yield the class, and then those of its bases that the repository defines."""
        yield self
        for base in self.bases:
            if isinstance(base.code, Class):
                yield from base.code.ancestry()

    def find(self, name: str, inherited: bool = False) -> Value | None:
        for owner in self.ancestry():
            if name in owner.scope.names and not (inherited and owner is self):
                return owner.scope.names[name]
        return None

    def method(self, name: str) -> "Function | None":
        found = self.find(name)
        return found.code if found and isinstance(found.code, Function) else None


class Instance(Struct, eq=False):
    of: Class
    names: dict[str, Value] = {}


class Function(Struct, eq=False):
    node: FunctionNode
    # Where it was defined.
    scope: Scope
    # Dotted, as in `Trainer.fit`. A lambda has the name of the function around it.
    name: str
    owner: Class | None
    defaults: dict[str, Value]
    decorators: set[str] = set()

    @property
    def is_command(self) -> bool:
        """Whether it is decorated as a command-line command, so that its arguments are unknown."""
        return not self.decorators.isdisjoint(("command", "group", "main", "callback"))


class Arguments(Struct):
    positional: list[Value] = []
    keywords: dict[str, Value] = {}
    # Whether more may be passed than is known: by `*` or `**`, or by an unknown caller.
    incomplete: bool = False


class Partial(Struct, eq=False):
    """A callable with some arguments given already: a bound method, or a `functools.partial`."""

    callee: Value
    arguments: Arguments


class Super(Struct, eq=False):
    of: Class
    receiver: Value
