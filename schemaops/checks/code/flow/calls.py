"""Interpret calls: of the repository's code, of libraries, and of callbacks passed to them."""

import ast

from msgspec.structs import replace

from schemaops.checks.code.facts.learners import LEARNING_FUNCTIONS, OPTIMIZERS
from schemaops.checks.code.facts.tables import words
from schemaops.checks.code.flow import library
from schemaops.checks.code.flow.assignments import update
from schemaops.checks.code.flow.functions import construct, forget_constants, invoke, invoke_method
from schemaops.checks.code.flow.interpreter import Interpreter
from schemaops.checks.code.flow.names import attribute
from schemaops.checks.code.flow.scopes import Arguments, Class, Function, Instance, Partial, Super
from schemaops.checks.code.rules.unordered import as_set
from schemaops.checks.code.syntax import last_name
from schemaops.checks.code.values import (
    ANY,
    UNKNOWN,
    Call,
    Value,
    derived_from,
    element,
    not_constant,
)

_GROWS = words("append extend insert add update appendleft")
# Builtins that only inspect an object, and so never run its data-loading methods.
_INSPECTS = frozenset(f"builtins.{name}" for name in words("print len isinstance type str repr"))
# These call a function on each element.
_MAPS = words("map apply applymap map_elements filter sorted sort sort_values min max imap")
# These call a function on the whole table.
_PIPES = words("pipe assign transform")
# Calls that run a callback immediately. Any other call is assumed to store it for later.
_CALLS_BACK = _MAPS | _PIPES | OPTIMIZERS | words("agg run spawn Fire submit starmap delayed")


def evaluate_call(flow: Interpreter, node: ast.Call) -> Value:
    func, receiver = node.func, None
    if isinstance(func, ast.Attribute):
        base = flow.evaluate(func.value)
        callee = attribute(flow, base, func.attr) if base.ref or base.code else ANY
        if not (callee.ref or callee.code):
            receiver = base
    else:
        callee = flow.evaluate(func)
    arguments = _arguments(flow, node)
    flow.context.frames[-1].call = node
    result = _apply(flow, node, callee, receiver, arguments)
    if callee.code:
        leakage, given = flow.rules.leakage, [*arguments.positional, *arguments.keywords.values()]
        leakage.reuse.on_passed(node, arguments.positional)
        result = leakage.scores.computed(last_name(func), given, result)
        result = leakage.copies.named(last_name(func), result)
        # What the callee changed in place is changed for the caller too.
        changed = flow.changed_in_place
        for argument, value in zip(node.args, arguments.positional, strict=False):
            flow.rules.reach.tag(value, "passed")
            if value in changed and isinstance(argument, ast.Name):
                while value in changed:
                    value = changed.pop(value)
                update(flow, argument, value)
    return result


def _arguments(flow: Interpreter, node: ast.Call) -> Arguments:
    arguments = Arguments()
    for argument in node.args:
        value = flow.evaluate(argument)
        if not isinstance(argument, ast.Starred):
            arguments.positional.append(value)
        elif value.items is not None:
            arguments.positional += value.items
        else:
            arguments.incomplete = True
            flow.rules.reach.on_iterated(value)
    for keyword in node.keywords:
        value = flow.evaluate(keyword.value)
        if keyword.arg:
            arguments.keywords[keyword.arg] = value
        else:
            arguments.keywords |= value.fields or {}
            arguments.incomplete |= value.fields is None or value.kind != "dict"
            if searches := value.taints_of("search"):
                # As in `Model(**search.best_params_)`.
                arguments.keywords["**"] = Value(taints=frozenset(searches))
    return arguments


def _apply(
    flow: Interpreter, node: ast.Call, callee: Value, receiver: Value | None, arguments: Arguments
) -> Value:
    """Return the result of calling `callee`. `receiver` is the object of a library method call."""
    if callee.code and (result := _apply_own(flow, node, callee, arguments)):
        return result
    last = callee.ref.rpartition(".")[2] or last_name(node.func)
    name = callee.ref or f"{receiver.kind if receiver else '?'}:{last}"
    args, keywords = arguments.positional, arguments.keywords
    values = [*args, *keywords.values()] if keywords else args
    first = values[0] if values else ANY
    call = Call(node, name, last, receiver, args, keywords, arguments.incomplete, values, first)
    return _language_feature(flow, call) or _apply_library(flow, call)


def _apply_own(
    flow: Interpreter, node: ast.Call, callee: Value, arguments: Arguments
) -> Value | None:
    code = callee.code
    if isinstance(code, Function):
        incomplete = arguments.incomplete or code.is_command
        return invoke(flow, code, replace(arguments, incomplete=incomplete))
    if isinstance(code, Partial):
        positional = code.arguments.positional + arguments.positional
        keywords = code.arguments.keywords | arguments.keywords
        together = Arguments(positional, keywords, arguments.incomplete)
        return _apply(flow, node, code.callee, None, together)
    if isinstance(code, Class):
        return construct(flow, code, arguments)
    if isinstance(code, Instance):
        # torch calls `forward`, and Keras calls `call`.
        for name in ("__call__", "forward", "call"):
            if method := code.of.method(name):
                return invoke_method(flow, method, callee, arguments)
    return None


def _language_feature(flow: Interpreter, call: Call) -> Value | None:
    """Interpret `partial`, `super`, `setattr` and similar calls. Return None for any other."""
    match call.name:
        case "functools.partial" if call.args:
            return Value(code=Partial(call.first, Arguments(call.args[1:], call.keywords)))
        case "numpy.vectorize" if call.args:
            return call.first
        case "builtins.super":
            function, variables = flow.scope.function, flow.scope.names.values()
            if function and function.owner and variables:
                return Value(code=Super(function.owner, receiver=next(iter(variables))))
        case "builtins.setattr" if isinstance(instance := call.first.code, Instance):
            forget_constants(instance)
        case "dataclasses.field":
            if factory := call.keywords.get("default_factory"):
                return _apply(flow, call.node, factory, None, Arguments())
            return call.keywords.get("default", ANY)
    return None


def _apply_library(flow: Interpreter, call: Call) -> Value:
    for value in call.values:
        if (value.code or value.items or value.fields) and call.name not in _INSPECTS:
            flow.hand_over(value)
    returned = _run_callbacks(flow, call) if any(map(_is_function, call.values)) else []
    result = library.result_of(call, flow.context)
    for value in returned:
        result = replace(result, taints=result.taints | value.taints)
        if call.last in ("map", "apply"):
            result.item = replace(value, const=UNKNOWN, rows=frozenset())
            flow.rules.leakage.leaks.on_adjusted(result, value)
    result = flow.rules.on_call(call, result)
    func, receiver = call.node.func, call.receiver
    changed = receiver and _receiver_after(flow, call, receiver, result)
    if changed and isinstance(func, ast.Attribute):
        update(flow, func.value, changed)
    if call.node.args and (changed := _argument_after(flow, call, result)):
        update(flow, call.node.args[0], changed)
    return result


def _argument_after(flow: Interpreter, call: Call, result: Value) -> Value | None:
    """Return the first argument's new value if the call shuffles it or consumes it as a JAX key."""
    if call.last == "shuffle" and call.name.startswith(("random.", "numpy.", "generator:")):
        return replace(call.first, taints=call.first.taints | result.taints)
    return flow.rules.repeats.use_key(call) if call.name.startswith("jax.random.") else None


def _is_function(value: Value) -> bool:
    if value.ref:
        return value.ref == "builtins.hash" or LEARNING_FUNCTIONS[value.ref] is not None
    return isinstance(value.code, Function | Partial)


def _run_callbacks(flow: Interpreter, call: Call) -> list[Value]:
    """Call the functions among the arguments if the library would, and return their results."""
    returned = []
    for keyword, value in [*enumerate(call.args), *call.keywords.items()]:
        if not _is_function(value):
            continue
        if call.last in _CALLS_BACK or keyword == "worker_init_fn":
            returned.append(result := _call_back(flow, call, value))
            if keyword == "key":
                # The rules ask what the rows are sorted by.
                call.keywords["key"] = result
                call.values = [*call.args, *call.keywords.values()]
            else:
                flow.rules.on_stored(result)
        elif isinstance(value.code, Function):
            flow.callbacks.setdefault(value.code, flow.context.saved_frames())
    return returned


def _call_back(flow: Interpreter, call: Call, function: Value) -> Value:
    context, seeding = flow.context, flow.rules.seeding
    data = call.receiver or next((value for value in call.args if value is not function), ANY)
    by_column = call.last == "apply" and not data.column and "axis" not in call.keywords
    arguments, loops, seeded = Arguments(incomplete=not function.ref), context.loops, seeding.seeded
    if by_column or call.last in _PIPES:
        arguments.positional = [data]
    elif call.last in _MAPS:
        arguments.positional = [not_constant(element(call.args[-1] if call.args[1:] else data))]
        context.loops += 1
    in_worker = call.name == "joblib.delayed" and flow.rules.randomness.has_joblib_workers
    if in_worker and context.is_executed:
        seeding.seeded, context.in_worker = set(), True
    result = _apply(flow, call.node, function, None, arguments)
    context.loops = loops
    if in_worker:
        seeding.seeded, context.in_worker = seeded, False
    return result


def _receiver_after(flow: Interpreter, call: Call, receiver: Value, result: Value) -> Value | None:
    """Return the object's new value if the method call mutates it, or else None."""
    in_place = call.is_true("inplace")
    if call.last == "sort" or (in_place and call.last.startswith("sort_")):
        flow.rules.ordering.on_used(receiver)
        return replace(receiver, order=None, trait="sorted")
    if in_place:
        return replace(receiver, taints=result.taints)
    if call.last in _GROWS and call.values and not receiver.code:
        return _grown(flow, call, receiver)
    return None


def _grown(flow: Interpreter, call: Call, collection: Value) -> Value:
    added, adds_many = call.values[-1], call.last in ("extend", "update")
    copies = flow.rules.leakage.copies
    parts = [collection, added if adds_many else copies.as_one_row(added)]
    grown = copies.joined(call.node, parts, derived_from(parts, collection.kind))
    grown.item = not_constant(element(added) if adds_many else added)
    grown.depth, grown.order = collection.depth, collection.order
    if collection.kind == "set":
        return as_set(grown)
    if collection.kind == "dict":
        grown.volatile = ""
    elif call.last not in ("add", "update"):
        ordering = flow.rules.ordering
        flow.rules.on_stored(added)
        grown.order = ordering.after_adding_to(collection)
        if adds_many or added.kind not in ("set", "dict"):
            grown.order = grown.order or ordering.materialize(added, call.node, call.node_of(added))
    return grown
