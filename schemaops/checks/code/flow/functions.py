"""Interpret the definitions and calls of the repository's own functions and classes."""

import ast
from functools import reduce

from msgspec.structs import replace

from schemaops.checks.code.facts import return_types
from schemaops.checks.code.facts.seeds import DEFAULT_SEEDERS
from schemaops.checks.code.flow.interpreter import Interpreter
from schemaops.checks.code.flow.scopes import (
    Arguments,
    Class,
    Function,
    FunctionNode,
    Instance,
    Scope,
)
from schemaops.checks.code.rules.context import Frame
from schemaops.checks.code.rules.unordered import as_set
from schemaops.checks.code.syntax import called_names, last_name
from schemaops.checks.code.values import ANY, UNKNOWN, Value, derived_from, either, not_constant


def define(flow: Interpreter, node: FunctionNode) -> Function:
    scope, name, owner = flow.scope, flow.context.frames[-1].function, None
    if flow.class_being_defined and flow.class_being_defined.scope is scope:
        # A method does not see its class's names.
        scope, owner = scope.parent or scope, flow.class_being_defined
    if not isinstance(node, ast.Lambda):
        name = ".".join(filter(None, [name, owner.name if owner else "", node.name]))
    spec = node.args
    positional = spec.posonlyargs + spec.args
    written = [
        *zip(reversed(positional), reversed(spec.defaults), strict=False),
        *zip(spec.kwonlyargs, spec.kw_defaults, strict=True),
    ]
    defaults = {parameter.arg: flow.evaluate(default) for parameter, default in written if default}
    for default in defaults.values():
        # The caller may pass a seeded generator instead.
        for candidate in default.taints and default.taints_of("generator"):
            candidate.lower_to_warning()
    function = Function(node, scope, name, owner, defaults)
    if scope.path == flow.context.path:
        flow.functions[node] = function
    return function


def define_function(flow: Interpreter, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
    function = define(flow, node)
    value = Value(code=function)
    for decorator in reversed(node.decorator_list):
        callee = decorator.func if isinstance(decorator, ast.Call) else decorator
        function.decorators.add(last_name(callee))
        # Decorators that do not seed are taken to leave a function as it is.
        if isinstance(callee, ast.Name) and _sets_a_seed(flow.evaluate(callee)):
            wrapper = flow.evaluate(decorator)
            if _sets_a_seed(wrapper):
                value = invoke(flow, wrapper.code, Arguments([value]))
    if "setter" not in function.decorators:
        flow.scope.assign(node.name, value)


def define_class(flow: Interpreter, node: ast.ClassDef) -> None:
    outer, outer_class = flow.scope, flow.class_being_defined
    # A base that a call picks may be any of several, each with its own methods.
    bases = [flow.evaluate(base) for base in node.bases if not isinstance(base, ast.Call)]
    made = Class(node.name, bases, Scope(outer.path, outer))
    flow.scope, flow.class_being_defined = made.scope, made
    flow.run(node.body)
    flow.scope, flow.class_being_defined = outer, outer_class
    outer.assign(node.name, Value(code=made))


def invoke(flow: Interpreter, function: Function, arguments: Arguments) -> Value:
    node, context = function.node, flow.context
    if node in flow.calls_in_progress or not flow.budget.allows(function):
        # The call is not followed, so assume that it may do anything with its arguments.
        for value in arguments.positional:
            flow.rules.reach.on_unknown_use(function.name, value)
        last = flow.last_returned.get(node, ANY)
        return Value(kind=last.kind, code=last.code, rows=context.new_rows())
    outer, scope = flow.scope, Scope(function.scope.path, function.scope, function)
    flow.scope = scope
    _bind_parameters(flow, function, arguments)
    frame = Frame(scope.path, function.name, scope)
    if "seed" in function.name and not arguments.incomplete:
        given = [*arguments.positional, *arguments.keywords.values()]
        frame.passes_seed_on = any(value.volatile for value in given)
    if isinstance(node, ast.Lambda) and scope.path == outer.path:
        frame.statement = context.statement
    flow.calls_in_progress.add(node)
    context.frames.append(frame)
    if isinstance(node, ast.Lambda):
        scope.returned.append(flow.evaluate(node.body))
    else:
        flow.run(node.body)
    result = reduce(either, scope.returned) if scope.returned else ANY
    flow.rules.on_named(context.function_name, result)
    context.frames.pop()
    flow.calls_in_progress.remove(node)
    flow.scope, flow.last_returned[node] = outer, result
    return result


def invoke_method(
    flow: Interpreter, method: Function, receiver: Value, arguments: Arguments
) -> Value:
    return invoke(flow, method, replace(arguments, positional=[receiver, *arguments.positional]))


def construct(flow: Interpreter, of: Class, arguments: Arguments) -> Value:
    instance = Instance(of)
    value = Value(code=instance)
    for owner in of.ancestry():
        for base in owner.bases:
            # A subclass of a `Trainer` seeds as its base does.
            flow.rules.seeding.seeded.update(DEFAULT_SEEDERS[base.ref] or ())
    if initialiser := of.method("__init__"):
        invoke_method(flow, initialiser, value, arguments)
        if of.method("__getitem__"):
            # A dataset holds the rows that it is given.
            data = derived_from([*arguments.positional, *arguments.keywords.values()])
            value.rows = data.rows or flow.context.new_rows()
            value.taints = frozenset(data.taints_of("applied", "seen"))
        return value
    # A dataclass, or the like.
    fields = [
        name
        for owner in reversed([*of.ancestry()])
        for name, default in owner.scope.names.items()
        if not default.code
    ]
    if arguments.incomplete:
        instance.names = {name: _unknown_like(of.find(name) or ANY) for name in fields}
    instance.names |= dict(zip(fields, arguments.positional, strict=False)) | arguments.keywords
    if post_init := of.method("__post_init__"):
        invoke(flow, post_init, Arguments([value]))
    return value


def forget_constants(instance: Instance) -> None:
    for name, known in [*instance.of.scope.names.items(), *instance.names.items()]:
        if known.const is not UNKNOWN:
            instance.names[name] = not_constant(known)


def annotated(flow: Interpreter, value: Value, annotation: ast.expr | None) -> Value:
    """Return a copy of the value with its kind set from the type annotation."""
    if isinstance(annotation, ast.Subscript):
        outer = annotated(flow, value, annotation.value)
        if outer.kind in ("set", "list"):
            outer.item = annotated(flow, ANY, annotation.slice)
        return as_set(outer) if outer.kind == "set" else outer
    name = flow.evaluate(annotation).ref if isinstance(annotation, ast.Name | ast.Attribute) else ""
    kind = return_types.ANNOTATIONS.get(name) or return_types.RETURNS[name] or ""
    return as_set(value) if kind == "set" else replace(value, kind=kind)


def _bind_parameters(flow: Interpreter, function: Function, arguments: Arguments) -> None:
    spec, names, incomplete = function.node.args, flow.scope.names, arguments.incomplete
    positional = spec.posonlyargs + spec.args
    by_position = dict(zip(positional, arguments.positional, strict=False))
    keywords = dict(arguments.keywords)
    for parameter in positional + spec.kwonlyargs:
        value = by_position.get(parameter) or keywords.pop(parameter.arg, None)
        if value is None:
            default = function.defaults.get(parameter.arg)
            value = default if default and not incomplete else _unknown_like(default or ANY)
        is_unknown = not (value.kind or value.code or value.ref) and value.const is UNKNOWN
        if is_unknown and (parameter.annotation or not value.rows):
            value = annotated(flow, value, parameter.annotation)
            value.rows = value.rows or flow.context.new_rows()
            value = flow.rules.leakage.partitions.named(parameter.arg, value)
        names[parameter.arg] = value
    if spec.vararg:
        rest = tuple(arguments.positional[len(positional) :])
        names[spec.vararg.arg] = Value(items=None if incomplete else rest)
    if spec.kwarg:
        names[spec.kwarg.arg] = Value(kind="dict", fields=None if incomplete else keywords)


def _unknown_like(default: Value) -> Value:
    """Return an unknown value of the same type as a parameter's default."""
    if default.const is None:
        return ANY
    return replace(default, const=UNKNOWN, items=None, fields=None, fallback=True)


def _sets_a_seed(value: Value) -> bool:
    if not isinstance(value.code, Function):
        return False
    return any("seed" in name for name in called_names(value.code.node))
