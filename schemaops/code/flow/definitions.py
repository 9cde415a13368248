"""Define functions and classes."""

import ast

from schemaops.code.flow.scopes import Class, Definition, Function, Scope
from schemaops.code.flow.statements import Statements
from schemaops.code.rules.watch import Watch, last_name
from schemaops.code.values import Value


class Definitions(Statements):
    def __init__(self, watch: Watch) -> None:
        super().__init__(watch)
        # The checked file's functions, in the order of their definition.
        self.functions: dict[ast.AST, Function] = {}
        self._class: Class | None = None

    def define(self, node: Definition) -> Function:
        outer = self.watch.frames[-1].name
        owner = self._class if self._class and self._class.scope is self.scope else None
        name = (
            outer
            if isinstance(node, ast.Lambda)
            else ".".join(filter(None, [outer, owner.name if owner else "", node.name]))
        )
        # A method does not see its class's names.
        function = Function(
            node, self.scope.parent or self.scope if owner else self.scope, name, owner
        )
        spec = node.args
        pairs = [
            *zip(reversed([*spec.posonlyargs, *spec.args]), reversed(spec.defaults), strict=False),
            *zip(spec.kwonlyargs, spec.kw_defaults, strict=True),
        ]
        function.defaults = {p.arg: self.value(default) for p, default in pairs if default}
        if self.scope.path == self.watch.path:
            self.functions[node] = function
        return function

    def _functiondef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        function = self.define(node)
        value = Value(code=function)
        for decorator in reversed(node.decorator_list):
            callee = decorator.func if isinstance(decorator, ast.Call) else decorator
            function.decorators.add(last_name(callee))
            if isinstance(callee, ast.Name) and _seeds(self.value(callee)):
                wrapper = self.value(decorator)
                value = self.invoke(wrapper.code, [value], {}, False) if _seeds(wrapper) else value
        if "setter" not in function.decorators:
            self.scope.names[node.name] = value

    _asyncfunctiondef = _functiondef

    def _classdef(self, node: ast.ClassDef) -> None:
        outer, outer_class = self.scope, self._class
        made = Class(node.name, [self.value(base) for base in node.bases], Scope(outer.path, outer))
        self.scope, self._class = made.scope, made
        self.run(node.body)
        self.scope, self._class = outer, outer_class
        outer.names[node.name] = Value(code=made)


def _seeds(decorator: Value) -> bool:
    """Other decorators are taken to leave a function as it is."""
    if not isinstance(decorator.code, Function):
        return False
    calls = (node.func for node in ast.walk(decorator.code.node) if isinstance(node, ast.Call))
    return any("seed" in last_name(callee) for callee in calls)
