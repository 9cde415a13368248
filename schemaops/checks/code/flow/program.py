"""Interpret one file: its top level, then what frameworks call, then its uncalled functions."""

import ast

from schemaops.checks.code.candidates import Candidate
from schemaops.checks.code.flow import expressions, statements
from schemaops.checks.code.flow.functions import construct, forget_constants, invoke
from schemaops.checks.code.flow.interpreter import Interpreter
from schemaops.checks.code.flow.scopes import Arguments, Class, Function
from schemaops.checks.code.modules import Modules
from schemaops.checks.code.rules.context import Context, Frame
from schemaops.checks.code.syntax import assigned_names, is_main_block
from schemaops.checks.code.values import Value, constant
from schemaops.core.text import quote

# The methods that frameworks such as torch and Lightning call on a user's object.
_FRAMEWORK_METHODS = (
    *("__call__", "__getitem__", "__iter__"),
    *("forward", "setup", "train_dataloader", "training_step"),
)


def follow(body: list[ast.stmt], context: Context, modules: Modules | None) -> list[Candidate]:
    """Interpret a file and return its confirmed findings. Imports need `modules` to be followed."""
    flow = Interpreter(context, modules, expressions.HANDLERS, statements.HANDLERS)
    rules = flow.rules
    context.body, context.frames[0].scope = body, flow.scope
    flow.scope.assign("__name__", constant("__main__"))
    for statement in body:
        # One at a time, since a notebook goes on after a cell that raises.
        flow.run([statement])
    _follow_frameworks(flow)
    rules.randomness.finish()
    rules.repeats.finish()
    rules.ordering.finish()
    context.is_executed = False
    _follow_uncalled(flow)
    # What is assigned under `if __name__ ...` cannot be imported.
    private = assigned_names(ast.Module(list(filter(is_main_block, body)), []))
    for name, value in flow.scope.names.items():
        # A notebook lists a folder to look at it or to count its files.
        is_glance = context.is_notebook and value.order and value.order.category == "listing"
        if name not in private and not is_glance:
            rules.ordering.on_exported(value)
    rules.ordering.finish()
    rules.leakage.finish()
    for fit in context.candidates:
        if fit.saved_as and not fit.confirmed:
            script = modules.script_that_splits(fit.saved_as, context.path) if modules else None
            fit.message += f" {quote(script)} splits them, as {quote(fit.saved_as)}."
            # Without the modules, this is a first pass that only says whether to look closer.
            fit.confirmed = bool(script or not modules)
    return [found for found in context.candidates if found.confirmed and not found.dismissed]


def _follow_frameworks(flow: Interpreter) -> None:
    """Interpret the commands, callbacks and methods that a library calls when the file runs."""
    rules, visits, context = flow.rules, flow.budget.visits, flow.context
    top = context.frames
    for function in list(flow.functions.values()):
        if function.is_command and not visits[function.node]:
            invoke(flow, function, Arguments(incomplete=True))
    if rules.randomness.has_loader_workers and "torch" in rules.seeding.seeded:
        # A `DataLoader`'s workers seed `random` and numpy from torch's seed.
        rules.seeding.seeded |= {"random", "numpy"}
    for function, frames in list(flow.callbacks.items()):
        if not visits[function.node]:
            context.frames = frames
            rules.on_stored(invoke(flow, function, Arguments(incomplete=True)))
    for instance, frames in list(flow.instances.items()):
        context.frames = frames
        for method in map(instance.code.of.method, _FRAMEWORK_METHODS):
            if method and not visits[method.node]:
                # These run once per row or batch, so treat the call as being in a loop.
                context.loops += 1
                invoke(flow, method, Arguments([instance], incomplete=True))
                context.loops -= 1
    context.frames = top


def _follow_uncalled(flow: Interpreter) -> None:
    """Interpret the functions that nothing calls, with unknown arguments and all seeds set."""
    visits, tried = flow.budget.visits, set[ast.AST]()
    instances: dict[Class, Value] = {}
    # Following a function defines those nested in it, so there may be several rounds.
    while waiting := [f for n, f in flow.functions.items() if not visits[n] and n not in tried]:
        # Public ones first, so that a helper is judged by what it is really given.
        for function in sorted(waiting, key=_is_private):
            tried.add(function.node)
            flow.rules.seeding.assume_all_seeded()
            # This may follow the function itself, as `__init__` or from there.
            receiver = _receiver_for(flow, function, instances)
            if not visits[function.node]:
                result = invoke(flow, function, Arguments(receiver, incomplete=True))
                _return_to_unknown_caller(flow, function, result)
            flow.rules.randomness.finish()
    for instance in instances.values():
        for value in instance.code.names.values():
            flow.rules.ordering.on_exported(value)


def _is_private(function: Function) -> bool:
    return function.name.rpartition(".")[2].startswith("_")


def _receiver_for(
    flow: Interpreter, function: Function, instances: dict[Class, Value]
) -> list[Value]:
    """Return a method's implicit first argument as a list: `[self]`, `[cls]` or `[]`."""
    owner = function.owner
    if not owner or "staticmethod" in function.decorators:
        return []
    if owner not in instances:
        instances[owner] = construct(flow, owner, Arguments(incomplete=True))
        # Any method may have changed them since.
        forget_constants(instances[owner].code)
    return [Value(code=owner) if "classmethod" in function.decorators else instances[owner]]


def _return_to_unknown_caller(flow: Interpreter, function: Function, result: Value) -> None:
    flow.rules.reach.on_unknown_use(function.name, result)
    # A cache's key is needed only within the process.
    if "cache" not in function.name.lower():
        flow.rules.hashing.on_kept(result)
    if any(part.order for part in result.with_parts()):
        returns = [node for node in ast.walk(function.node) if isinstance(node, ast.Return)]
        flow.context.frames.append(Frame(flow.context.path, function.name))
        flow.rules.ordering.on_escape(result, returns[-1] if returns else function.node)
        flow.context.frames.pop()
