"""Follow calls into the repository's own functions and classes."""

import ast
import re
from abc import abstractmethod
from collections import Counter
from functools import reduce

from msgspec.structs import replace

from schemaops.code.facts import kinds
from schemaops.code.facts.seeds import GENERATORS
from schemaops.code.facts.tables import look_up, rows, words
from schemaops.code.flow.expressions import Expressions
from schemaops.code.flow.scopes import Class, Function, Instance, Scope
from schemaops.code.rules.ordering import as_set
from schemaops.code.rules.watch import Frame, Watch
from schemaops.code.values import ANY, NONE, UNKNOWN, Value, either

# These keep the time linear in the size of the code.
_MOST_VISITS, _DEEPEST = 6, 12
_MOST_VISITS_BEYOND, _MOST_LINES_BEYOND = 2, 1500
# All that is asked of other modules where nothing is known to run.
ABOUT_SEEDS = re.compile(r"seed|random|rng|conf|cfg|settings", re.IGNORECASE)
_COMMANDS = words("command group main callback")
_ANNOTATIONS = {
    "builtins.str": "text",
    "builtins.bytes": "text",
    "datetime.date": "text",
    "typing.Set": "set",
    "typing.FrozenSet": "set",
    **rows("typing.", "List Sequence Iterable Collection", "list"),
    **rows("collections.abc.", "Sequence Iterable Collection", "list"),
}


class Functions(Expressions):
    def __init__(self, watch: Watch) -> None:
        super().__init__(watch)
        self.visits: Counter[ast.AST] = Counter()
        self.instances: list[Value] = []
        self._lines_beyond = 0
        self._under_way: list[ast.AST] = []
        self._last_returned: dict[ast.AST, Value] = {}

    @abstractmethod
    def run(self, body: list[ast.stmt]) -> bool: ...

    def construct(
        self, of: Class, args: list[Value], keywords: dict[str, Value], open_: bool
    ) -> Value:
        instance = Instance(of)
        value = Value(code=instance)
        if self.watch.from_entry:
            self.instances.append(value)
        initialiser = of.find("__init__")
        if initialiser and isinstance(initialiser.code, Function):
            self.invoke(initialiser.code, [value, *args], keywords, open_)
            return value
        # A dataclass, or the like.
        fields = [
            n
            for owner in reversed([*of.lineage()])
            for n, v in owner.scope.names.items()
            if not v.code
        ]
        if open_:
            instance.names = {name: _loosened(of.find(name) or ANY) for name in fields}
        instance.names |= dict(zip(fields, args, strict=False)) | keywords
        if (after := of.find("__post_init__")) and isinstance(after.code, Function):
            self.invoke(after.code, [value], {}, False)
        return value

    def invoke(
        self, function: Function, args: list[Value], keywords: dict[str, Value], open_: bool
    ) -> Value:
        """With `open_`, a parameter that is not given is unknown, whatever its default."""
        node, watch = function.node, self.watch
        if not self._may_enter(function):
            last = self._last_returned.get(node, ANY)
            return Value(kind=last.kind, code=last.code, rows=watch.new_rows())
        self.visits[node] += 1
        outer, scope = self.scope, Scope(function.scope.path, function.scope)
        self.scope, scope.function = scope, function
        self._bind_parameters(function, args, dict(keywords), open_)
        self._under_way.append(node)
        watch.frames.append(Frame(scope.path, function.name, None))
        if "seed" in function.name and not open_:
            given = [*args, *keywords.values()]
            watch.frames[-1].passes_seed_on = any(value.volatile for value in given)
        if isinstance(node, ast.Lambda):
            watch.frames[-1].statement = (
                watch.frames[-2].statement if scope.path == outer.path else None
            )
            scope.returned.append(self.value(node.body))
        else:
            self.run(node.body)
        result = reduce(either, scope.returned) if scope.returned else ANY
        if result.marks:
            self.library.named(watch.function, result)
        watch.frames.pop()
        self._under_way.pop()
        self.scope = outer
        self._last_returned[node] = result
        return result

    def _may_enter(self, function: Function) -> bool:
        node, watch = function.node, self.watch
        if node in self._under_way or self.visits[node] >= _MOST_VISITS:
            return False
        beyond = function.scope.path != watch.path and not ABOUT_SEEDS.search(function.name)
        if beyond and self.visits[node] >= _MOST_VISITS_BEYOND:
            return False
        if beyond and (watch.importing or not watch.from_entry):
            return False
        if len(watch.frames) > _DEEPEST or (beyond and self._lines_beyond > _MOST_LINES_BEYOND):
            if not self.visits[node]:
                self.lose_sight()
            return False
        self._lines_beyond += beyond * ((node.end_lineno or node.lineno) - node.lineno + 1)
        return True

    def lose_sight(self) -> None:
        """Code that is not followed may seed anything."""
        self.seeding.seeded.update(GENERATORS)

    def _bind_parameters(
        self, function: Function, args: list[Value], keywords: dict[str, Value], open_: bool
    ) -> None:
        spec, names = function.node.args, self.scope.names
        positional = [*spec.posonlyargs, *spec.args]
        for position, parameter in enumerate([*positional, *spec.kwonlyargs]):
            name = parameter.arg
            given = (
                args[position]
                if position < min(len(args), len(positional))
                else keywords.pop(name, None)
            )
            default = function.defaults.get(name)
            if given is None:
                given = _loosened(default or ANY) if open_ or not default else default
            unknown = not (given.kind or given.code or given.ref) and given.const is UNKNOWN
            if unknown and (parameter.annotation or not given.rows):
                given = self.annotated(given, parameter.annotation)
                given.rows = given.rows or self.watch.new_rows()
            names[name] = given
        if spec.vararg:
            names[spec.vararg.arg] = Value(items=None if open_ else tuple(args[len(positional) :]))
        if spec.kwarg:
            names[spec.kwarg.arg] = Value(kind="dict", fields=None if open_ else keywords)

    def annotated(self, value: Value, annotation: ast.expr | None) -> Value:
        if isinstance(annotation, ast.Subscript):
            outer = self.annotated(value, annotation.value)
            if outer.kind in ("set", "list"):
                outer.item = self.annotated(ANY, annotation.slice)
            return as_set(outer) if outer.kind == "set" else outer
        name = (
            self.value(annotation).ref if isinstance(annotation, ast.Name | ast.Attribute) else ""
        )
        kind = _ANNOTATIONS.get(name) or look_up(kinds.RETURNS, name) or ""
        return as_set(value) if kind == "set" else replace(value, kind=kind)


def is_command(function: Function) -> bool:
    """Whether a command-line library calls it, with arguments that the user chooses."""
    return not _COMMANDS.isdisjoint(function.decorators)


def forget_constants(instance: Instance) -> None:
    for name, known in [*instance.of.scope.names.items(), *instance.names.items()]:
        if known.const is not UNKNOWN:
            instance.names[name] = replace(known, const=UNKNOWN)


def _loosened(default: Value) -> Value:
    """A default stands for what a caller out of sight would pass, but only in its kind."""
    if default is NONE or default.const is None:
        return ANY
    return replace(default, const=UNKNOWN, items=None, fields=None, fallback=True)
