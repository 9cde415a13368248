"""The interpreter's state while it analyzes one file. Every handler is given it as `flow`."""

import ast
from collections.abc import Callable, Mapping
from typing import Any

from schemaops.checks.code.flow.budget import Budget
from schemaops.checks.code.flow.scopes import Class, Function, Instance, Scope
from schemaops.checks.code.modules import Modules
from schemaops.checks.code.rules import Rules
from schemaops.checks.code.rules.context import Context, Frame
from schemaops.checks.code.values import Value

# By the type of the node. A statement's handler returns False if control cannot get past it.
ExpressionHandlers = Mapping[type, Callable[["Interpreter", Any], Value]]
StatementHandlers = Mapping[type, Callable[["Interpreter", Any], bool | None]]


class Interpreter:
    def __init__(
        self,
        context: Context,
        modules: Modules | None,
        expressions: ExpressionHandlers,
        statements: StatementHandlers,
    ) -> None:
        self.context, self.modules = context, modules
        self._expressions, self._statements = expressions, statements
        self.rules = Rules(context)
        self.budget = Budget(context, self.rules.seeding)

        # The current position.
        self.scope = Scope(context.path)
        self.class_being_defined: Class | None = None
        self.calls_in_progress: set[ast.AST] = set()
        # The variables that count the iterations of the innermost unordered loop.
        self.loop_counters: set[str] = set()

        # What may be called by unknown code: the analyzed file's functions, and the functions
        # and instances that were passed to a library.
        self.functions: dict[ast.AST, Function] = {}
        # Each has the call stack that passed it, to which its findings are attributed.
        self.callbacks: dict[Function, list[Frame]] = {}
        self.instances: dict[Value, list[Frame]] = {}

        self.module_scopes: dict[str, Scope] = {}
        # The module attributes being looked up, to stop at circular imports.
        self.lookups_in_progress: set[tuple[str, str]] = set()
        # What each function last returned, for the calls of it that are not followed.
        self.last_returned: dict[ast.AST, Value] = {}
        # The new value of each table or list that a function changed in place.
        self.changed_in_place: dict[Value, Value] = {}

    def hand_over(self, value: Value) -> None:
        """Record that a library, loop or subscript may call the special methods of this object."""
        for part in value.with_parts() if value.items or value.fields else (value,):
            is_new = isinstance(part.code, Instance) and part not in self.instances
            if is_new and self.context.is_executed:
                self.instances[part] = self.context.saved_frames()

    def evaluate(self, node: ast.expr) -> Value:
        return self._expressions[type(node)](self, node)

    def run(self, body: list[ast.stmt]) -> bool:
        """Interpret the statements, and return whether control can reach their end."""
        frame = self.context.frames[-1]
        for node in body:
            frame.statement = node
            handler = self._statements.get(type(node))
            if handler and handler(self, node) is False:
                return False
        return True
