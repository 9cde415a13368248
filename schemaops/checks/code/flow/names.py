"""Find what the variables, attributes and imports in the user's Python code refer to.

A name from a library becomes a `Value.ref`. So does a name from a module of the repository that
is not followed, with a leading dot so that it matches no library's.
"""

import ast
import builtins
import sys

from msgspec.structs import replace

from schemaops.checks.code.facts.return_types import (
    ALIASES,
    DATA_LIBRARIES,
    NUMBERS,
    SELF_RETURNING,
)
from schemaops.checks.code.flow.budget import ABOUT_SEEDS, MAX_MODULES
from schemaops.checks.code.flow.functions import invoke
from schemaops.checks.code.flow.interpreter import Interpreter
from schemaops.checks.code.flow.scopes import (
    Arguments,
    Class,
    Function,
    Instance,
    LazyDefinition,
    LazyImport,
    Module,
    Partial,
    Scope,
    Super,
)
from schemaops.checks.code.rules.context import Frame
from schemaops.checks.code.values import ANY, NUMBER, Value, constant, derived_from

_BUILTINS = {name: Value(ref=f"builtins.{name}") for name in dir(builtins)}
# Many repositories have a `datasets` module of their own.
_NEVER_LOCAL = (DATA_LIBRARIES | sys.stdlib_module_names) - {"datasets"}


def variable(flow: Interpreter, node: ast.Name) -> Value:
    name = node.id
    if scope := flow.scope.holder(name):
        value = scope.names[name]
        return _resolved(flow, value) if value.code else value
    if name in _BUILTINS:
        return _BUILTINS[name]
    for module in reversed(flow.scope.module.star_imports):
        if module.ref:
            return Value(ref=f"{module.ref}.{name}")
        if found := _member(flow, module, name):
            return found
    # It is defined elsewhere, as after a notebook's `%run`, and may be a table.
    unknown = Value(rows=flow.context.new_rows())
    flow.scope.module.assign(name, unknown)
    return unknown


def attribute(flow: Interpreter, base: Value, name: str) -> Value:
    if base.ref:
        ref = f"{base.ref}.{name}"
        return Value(ref=ALIASES.get(ref, ref))
    if base.code:
        return _member(flow, base, name) or ANY
    if base.fields and name in base.fields:
        return base.fields[name]
    if name == "columns" and (rankings := base.taints_of("ranking")):
        return Value(taints=frozenset(rankings))
    if name in ("shape", "size", "columns", "dtype"):
        return ANY
    if name in ("iloc", "loc"):
        return base
    if name == "values":
        return replace(base, kind="array")
    # As in `df.age`.
    result = derived_from(
        [base], base.kind if base.kind in SELF_RETURNING or base.kind == "faker" else ""
    )
    result.column = name
    if name == "best_estimator_":
        result.kind = "model"
    if name in NUMBERS:
        result.item = NUMBER
    if base.role in ("grouped", "window"):
        result.role = base.role
    return flow.rules.leakage.member(name, result)


def run_import(flow: Interpreter, node: ast.Import) -> None:
    for alias in node.names:
        module, package = _module(flow, alias.name), alias.name.partition(".")[0]
        if not alias.asname and package != alias.name:
            # `import a.b` binds `a`.
            module = Value(ref=package) if module.code else _module(flow, package)
        flow.scope.assign(alias.asname or package, module)


def run_import_from(flow: Interpreter, node: ast.ImportFrom) -> None:
    name = node.module or ""
    module = _module(flow, name, node.level)
    for alias in node.names:
        if alias.name == "*":
            flow.scope.module.star_imports.append(module)
            continue
        if module.code:
            value = Value(code=LazyImport(module.code, alias.name))
        else:
            # A folder without `__init__.py` is a package too.
            value = _module(flow, f"{name}.{alias.name}".lstrip("."), node.level)
        flow.scope.assign(alias.asname or alias.name, value)


def _module(flow: Interpreter, name: str, level: int = 0) -> Value:
    """Resolve an import to a local module or a library. `level` counts its leading dots."""
    package, modules = name.partition(".")[0], flow.modules
    may_be_local = level or package not in _NEVER_LOCAL
    if modules and may_be_local and (module := modules.find(name, level, flow.scope.path)):
        if module.scope is None and modules.seeds_on_import(module):
            _load(flow, module)
        return Value(code=module)
    name = "." * level + name
    for alias, usual in ALIASES.items():
        if name.startswith(alias) and f"{name}.".startswith(f"{alias}."):
            name = usual + name.removeprefix(alias)
    return Value(ref=name)


def _load(flow: Interpreter, module: Module) -> Scope:
    if module.scope is None:
        flow.module_scopes[module.path] = module.scope = Scope(module.path)
        if len(flow.module_scopes) > MAX_MODULES:
            flow.rules.seeding.assume_all_seeded()
        elif flow.modules and module.path != flow.context.path:
            parsed = flow.modules.parsed(module)
            module.scope.names = parsed.definitions | {"__name__": constant(module.path)}
            _run_on_import(flow, parsed.statements, module.scope)
    return module.scope


def _run_on_import(flow: Interpreter, body: list[ast.stmt], scope: Scope) -> None:
    context, outer = flow.context, flow.scope
    flow.scope = scope
    context.imports += 1
    context.frames.append(Frame(scope.path))
    flow.run(body)
    context.frames.pop()
    context.imports -= 1
    flow.scope = outer


def _resolved(flow: Interpreter, value: Value) -> Value:
    code = value.code
    if isinstance(code, LazyDefinition):
        scope = flow.module_scopes[code.path]
        # A class may name itself, as its own base or in its body.
        scope.assign(code.node.name, ANY)
        _run_on_import(flow, [code.node], scope)
        return scope.names[code.node.name]
    if isinstance(code, LazyImport):
        return _module_member(flow, code.module, code.name) or Value(ref=f".{code.name}")
    return value


def _member(flow: Interpreter, value: Value, name: str) -> Value | None:
    """Return an attribute of a module, class or instance that the repository defines."""
    code = value.code
    if isinstance(code, Module):
        return _module_member(flow, code, name)
    if isinstance(code, Class):
        return _bound(flow, code.find(name), None, code)
    if isinstance(code, Super):
        return _bound(flow, code.of.find(name, inherited=True), code.receiver, code.of)
    if isinstance(code, Instance):
        found = code.names.get(name) or _bound(flow, code.of.find(name), value, code.of)
        if not found:
            unknown = Value(rows=flow.context.new_rows())
            found = code.names[name] = flow.rules.leakage.partitions.named(name, unknown)
        return found
    return None


def _module_member(flow: Interpreter, module: Module, name: str) -> Value | None:
    if not (module.scope or flow.context.is_executed or ABOUT_SEEDS.search(module.path + name)):
        # In code that may never run, load another module only if it may provide a seed.
        return Value(ref=f".{name}")
    scope, lookup = _load(flow, module), (module.path, name)
    if lookup in flow.lookups_in_progress:
        return _submodule(flow, module, name)
    flow.lookups_in_progress.add(lookup)
    if found := scope.names.get(name):
        scope.assign(name, found := _resolved(flow, found))
    if not found or found.ref.startswith("."):
        starred = (_member(flow, star, name) for star in scope.star_imports)
        found = _submodule(flow, module, name) or next(filter(None, starred), found)
    flow.lookups_in_progress.remove(lookup)
    return found


def _submodule(flow: Interpreter, package: Module, name: str) -> Value | None:
    module = flow.modules and flow.modules.within(package, name)
    return Value(code=module) if module else None


def _bound(
    flow: Interpreter, found: Value | None, instance: Value | None, of: Class
) -> Value | None:
    """Bind a class attribute as Python does for methods, class methods and properties."""
    if not found or not isinstance(found.code, Function):
        return found
    decorators = found.code.decorators
    receiver = Value(code=of) if "classmethod" in decorators else instance
    if not receiver or "staticmethod" in decorators:
        return found
    if instance and decorators & {"property", "cached_property"}:
        return invoke(flow, found.code, Arguments([instance]))
    return Value(code=Partial(found, Arguments([receiver])))
