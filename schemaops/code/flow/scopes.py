"""The things that the repository's own code defines, and where their names are found."""

import ast
from collections.abc import Iterator

from schemaops.code.values import Value

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Scope:
    def __init__(self, path: str, parent: "Scope | None" = None) -> None:
        self.path, self.parent = path, parent
        self.names: dict[str, Value] = {}
        # Names declared `global` or `nonlocal`.
        self.outer: set[str] = set()
        # What `from ... import *` named.
        self.stars: list[Value] = []
        self.returned: list[Value] = []
        self.function: Function | None = None

    def holder(self, name: str) -> "Scope | None":
        scope: Scope | None = self
        while scope and name not in scope.names:
            scope = scope.parent
        return scope

    @property
    def top(self) -> "Scope":
        return self.parent.top if self.parent else self


class Module:
    """A module of the repository. It is followed only once something is asked of it."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.scope: Scope | None = None


class Imported:
    """A name imported from a module that has not been followed yet."""

    def __init__(self, module: Module, name: str) -> None:
        self.module, self.name = module, name


class Unused:
    """A function or class of another module, which is defined only once it is needed."""

    def __init__(self, node: ast.FunctionDef | ast.ClassDef, path: str) -> None:
        self.node, self.path = node, path


class Class:
    def __init__(self, name: str, bases: list[Value], scope: Scope) -> None:
        self.name, self.bases, self.scope = name, bases, scope

    def lineage(self) -> Iterator["Class"]:
        yield self
        for base in self.bases:
            if isinstance(base.code, Class):
                yield from base.code.lineage()

    def find(self, name: str, inherited: bool = False) -> Value | None:
        for owner in self.lineage():
            if name in owner.scope.names and not (inherited and owner is self):
                return owner.scope.names[name]
        return None


class Instance:
    def __init__(self, of: Class) -> None:
        self.of = of
        self.names: dict[str, Value] = {}


class Function:
    def __init__(self, node: Definition, scope: Scope, name: str, owner: Class | None) -> None:
        self.node, self.scope, self.name, self.owner = node, scope, name, owner
        self.decorators: set[str] = set()
        self.defaults: dict[str, Value] = {}


class Method:
    def __init__(self, function: Function, receiver: Value) -> None:
        self.function, self.receiver = function, receiver


class Super:
    def __init__(self, of: Class, receiver: Value) -> None:
        self.of, self.receiver = of, receiver


class Partial:
    def __init__(self, callee: Value, args: list[Value], keywords: dict[str, Value]) -> None:
        self.callee, self.args, self.keywords = callee, args, keywords
