"""Follow one file from its top, through its imports, and then through what nothing called."""

import ast
import sys

from schemaops.code.facts.kinds import ALIASES, DATA_LIBRARIES
from schemaops.code.facts.seeds import GENERATORS
from schemaops.code.facts.tables import words
from schemaops.code.flow.definitions import Definitions
from schemaops.code.flow.functions import ABOUT_SEEDS, forget_constants, is_command
from schemaops.code.flow.modules import Modules
from schemaops.code.flow.scopes import (
    Class,
    Function,
    Imported,
    Instance,
    Method,
    Module,
    Scope,
    Super,
    Unused,
)
from schemaops.code.rules.watch import Frame, Watch
from schemaops.code.values import ANY, Suspect, Value, constant

_MOST_MODULES = 20
# What a framework calls on an object that it is handed.
_CALLED_BACK = words("__getitem__ __iter__ __call__ forward setup training_step train_dataloader")


class Program(Definitions):
    def __init__(self, watch: Watch, modules: Modules | None) -> None:
        super().__init__(watch)
        self._modules = modules
        self._loaded: dict[str, Scope] = {}

    def follow(self, body: list[ast.stmt]) -> list[Suspect]:
        watch = self.watch
        watch.frames.append(Frame(watch.path, ""))
        self.scope.names["__name__"] = constant("__main__")
        for statement in body:
            self.run([statement])
        self._follow_frameworks()
        self.randomness.settle()
        self.ordering.settle()
        watch.from_entry = False
        self._follow_uncalled()
        for value in self.scope.names.values():
            self.ordering.left_over(value)
        self.ordering.settle()
        self.fitting.settle()
        return [suspect for suspect in watch.suspects if suspect.guilty and not suspect.cleared]

    def _follow_frameworks(self) -> None:
        for function in list(self.functions.values()):
            if is_command(function) and not self.visits[function.node]:
                self.invoke(function, [], {}, True)
        seeded = self.seeding.seeded
        if self.randomness.loader_workers and "torch" in seeded:
            # A loader's workers seed these from torch.
            seeded |= {"random", "numpy"}
        for value in list(self.registered):
            code = value.code
            if isinstance(code, Function) and not self.visits[code.node]:
                self.library.stored(self.invoke(code, [], {}, True))
        for value in list(self.instances):
            for name in sorted(_CALLED_BACK):
                method = value.code.of.find(name)
                if (
                    method
                    and isinstance(method.code, Function)
                    and not self.visits[method.code.node]
                ):
                    self.invoke(method.code, [value], {}, True)

    def _follow_uncalled(self) -> None:
        """Their callers may have seeded any global generator, and may pass anything."""
        receivers: dict[Class, Value] = {}
        done: set[ast.AST] = set()
        while waiting := [
            f for node, f in self.functions.items() if not self.visits[node] and node not in done
        ]:
            # Callers first, so that a helper is judged by what it is really given.
            for function in sorted(
                waiting, key=lambda f: f.name.rpartition(".")[2].startswith("_")
            ):
                done.add(function.node)
                self.seeding.seeded = set(GENERATORS)
                owner, args = function.owner, []
                if owner and "staticmethod" not in function.decorators:
                    if owner not in receivers:
                        receivers[owner] = self._any_instance(owner)
                    args = [
                        Value(code=owner)
                        if "classmethod" in function.decorators
                        else receivers[owner]
                    ]
                if not self.visits[function.node]:
                    result = self.invoke(function, args, {}, True)
                    if "cache" not in function.name.lower():
                        self.hashing.decides(result)
                    self._escapes(result, function)
                self.randomness.settle()
        for receiver in receivers.values():
            for value in receiver.code.names.values():
                self.ordering.left_over(value)

    def _escapes(self, result: Value, function: Function) -> None:
        returns = (
            [n for n in ast.walk(function.node) if isinstance(n, ast.Return)]
            if result.order or result.items or result.fields
            else []
        )
        self.watch.frames.append(Frame(self.watch.path, function.name))
        self.ordering.escapes(result, returns[-1] if returns else function.node)
        self.watch.frames.pop()

    def _any_instance(self, of: Class) -> Value:
        value = self.construct(of, [], {}, True)
        # Any method may have changed them since.
        forget_constants(value.code)
        return value

    def _import(self, node: ast.Import) -> None:
        for alias in node.names:
            module, top = self._module(alias.name, 0), alias.name.partition(".")[0]
            if alias.asname or top == alias.name:
                self.scope.names[alias.asname or top] = module
            else:
                self.scope.names[top] = Value(ref=top) if module.code else self._module(top, 0)

    def _importfrom(self, node: ast.ImportFrom) -> None:
        name = node.module or ""
        module = self._module(name, node.level)
        for alias in node.names:
            if alias.name == "*":
                self.scope.top.stars.append(module)
                continue
            if module.code:
                value = Value(code=Imported(module.code, alias.name))
            else:
                # A folder without `__init__.py` is a package too.
                value = self._module(f"{name}.{alias.name}".lstrip("."), node.level)
            self.scope.names[alias.asname or alias.name] = value

    def _module(self, name: str, level: int) -> Value:
        top, modules = name.partition(".")[0], self._modules
        known = not level and (top in DATA_LIBRARIES or top in sys.stdlib_module_names)
        if (
            modules
            and (not known or top == "datasets")
            and (module := modules.find(name, level, self.scope.path))
        ):
            if module.scope is None and modules.seeds_on_import(module):
                self._load(module)
            return Value(code=module)
        name = "." * level + name
        for alias, usual in ALIASES.items():
            if f"{name}.".startswith(f"{alias}."):
                name = usual + name.removeprefix(alias)
        return Value(ref=name)

    def _load(self, module: Module) -> Scope:
        if module.scope is None:
            self._loaded[module.path] = module.scope = Scope(module.path)
            if len(self._loaded) > _MOST_MODULES:
                self.lose_sight()
            elif self._modules and module.path != self.watch.path:
                definitions, others = self._modules.outline(module)
                module.scope.names = definitions | {"__name__": constant(module.path)}
                self._run_on_import(others, module.scope)
        return module.scope

    def _run_on_import(self, body: list[ast.stmt], scope: Scope) -> None:
        watch, outer, self.scope = self.watch, self.scope, scope
        watch.importing += 1
        watch.frames.append(Frame(scope.path, ""))
        self.run(body)
        watch.frames.pop()
        watch.importing -= 1
        self.scope = outer

    def resolved(self, value: Value) -> Value:
        if isinstance(value.code, Unused):
            node, scope = value.code.node, self._loaded[value.code.path]
            # A class may name itself, as its own base or in its body.
            scope.names[node.name] = ANY
            self._run_on_import([node], scope)
            return scope.names[node.name]
        if isinstance(value.code, Imported):
            name = value.code.name
            return self.member(Value(code=value.code.module), name) or Value(ref=f".{name}")
        if value.ref in ALIASES:
            return Value(ref=ALIASES[value.ref])
        return value

    def member(self, value: Value, name: str) -> Value | None:
        code = value.code
        if isinstance(code, Module):
            return self._module_member(code, name)
        if isinstance(code, Instance) and name in code.names:
            return code.names[name]
        if isinstance(code, Class):
            return self._bound(code.find(name), None, value)
        if isinstance(code, Super):
            return self._bound(
                code.of.find(name, inherited=True), code.receiver, Value(code=code.of)
            )
        if isinstance(code, Instance):
            found = self._bound(code.of.find(name), value, Value(code=code.of))
            return found or code.names.setdefault(name, Value(rows=self.watch.new_rows()))
        return None

    def _module_member(self, module: Module, name: str) -> Value | None:
        if not (module.scope or self.watch.from_entry or ABOUT_SEEDS.search(module.path + name)):
            return Value(ref=f".{name}")
        scope = self._load(module)
        # Taken out meanwhile, so that modules which import from each other cannot loop.
        if found := scope.names.pop(name, None):
            scope.names[name] = found = self.resolved(found)
            if not found.ref.startswith("."):
                return found
        if self._modules and (inner := self._modules.within(module, name)):
            return Value(code=inner)
        stars, scope.stars = scope.stars, []
        starred = next(filter(None, (self.member(star, name) for star in stars)), None)
        scope.stars = stars
        return starred or found

    def _bound(self, found: Value | None, instance: Value | None, of: Value) -> Value | None:
        function = found and found.code
        if not isinstance(function, Function) or "staticmethod" in function.decorators:
            return found
        if "classmethod" in function.decorators:
            return Value(code=Method(function, of))
        if instance and function.decorators & {"property", "cached_property"}:
            return self.invoke(function, [instance], {}, False) or ANY
        return Value(code=Method(function, instance)) if instance else found
