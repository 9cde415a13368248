"""Interpret statements. A loop's body runs once, and both sides of an unknown branch run."""

import ast
from functools import reduce

from msgspec.structs import replace

from schemaops.checks.code import syntax
from schemaops.checks.code.flow import functions, names
from schemaops.checks.code.flow.assignments import bind, delete
from schemaops.checks.code.flow.expressions import iterated, operate
from schemaops.checks.code.flow.interpreter import Interpreter, StatementHandlers
from schemaops.checks.code.rules.leakage.partitions import purpose_in
from schemaops.checks.code.rules.non_data import dismiss
from schemaops.checks.code.values import (
    ANY,
    NONE,
    TEXT,
    UNKNOWN,
    Value,
    either,
    element,
    not_constant,
)

_MAX_UNROLLED = 6


def _assign(flow: Interpreter, node: ast.Assign) -> None:
    value, ordering = flow.evaluate(node.value), flow.rules.ordering
    if ordering.loops and syntax.appends_to_itself(node):
        value = ordering.after_stacking(flow.evaluate(node.targets[0]), value)
    for target in node.targets:
        bind(flow, target, value)


def _annotated_assign(flow: Interpreter, node: ast.AnnAssign) -> None:
    value = flow.evaluate(node.value) if node.value else ANY
    if value.const is UNKNOWN and not value.code and value.kind in ("", "set"):
        typed = functions.annotated(flow, value, node.annotation)
        value = typed if typed.kind else value
    bind(flow, node.target, value)


def _augmented_assign(flow: Interpreter, node: ast.AugAssign) -> None:
    before = flow.evaluate(node.target)
    value = operate(flow, before, node.op, flow.evaluate(node.value), node)
    if value.kind in ("list", "text"):
        value.order = flow.rules.ordering.after_adding_to(before) or value.order
        value.depth = before.depth
    bind(flow, node.target, value)


def _return(flow: Interpreter, node: ast.Return) -> bool:
    flow.scope.returned.append(flow.evaluate(node.value) if node.value else NONE)
    return False


def _raise(flow: Interpreter, node: ast.Raise) -> bool:
    if node.exc:
        flow.evaluate(node.exc)
    return False


def _if(flow: Interpreter, node: ast.If) -> bool:
    branches, rest = [], list[ast.stmt]([node])
    # A loop and not recursion, since there may be hundreds of `elif`s.
    while len(rest) == 1 and isinstance(clause := rest[0], ast.If):
        holds = _test(flow, clause)
        if holds is None:
            branches.append(clause.body)
        rest = clause.body if holds else clause.orelse
        if holds:
            break
    return _merge_branches(flow, [*branches, rest]) if branches else flow.run(rest)


def _test(flow: Interpreter, clause: ast.If) -> bool | None:
    flow.context.frames[-1].statement = clause
    test = flow.evaluate(clause.test)
    flow.rules.ordering.on_used(test)
    if test.truth is None:
        flow.rules.seeding.on_unknown_condition(clause.test, clause)
    if test.taints:
        flow.rules.reach.on_choice(test, clause)
        if not clause.orelse and all(map(syntax.only_logs, clause.body)):
            # As in `if random() < 0.01: log(...)`.
            dismiss(test, "scalar")
    return test.truth


def _match(flow: Interpreter, node: ast.Match) -> bool:
    flow.evaluate(node.subject)
    return _merge_branches(flow, [*(case.body for case in node.cases), []])


def _merge_branches(flow: Interpreter, branches: list[list[ast.stmt]]) -> bool:
    """Run each branch from the same state, and merge the variables of those that fall through."""
    scope, seeding = flow.scope, flow.rules.seeding
    seeded_before, seeded_after, outcomes = seeding.seeded, set[str](), []
    flow.context.frames[-1].branches += 1
    for branch in branches:
        seeding.seeded = set(seeded_before)
        falls_through, assigned = _run_branch(flow, branch)
        # A seed set on any branch is trusted, as in `if seed is not None`.
        seeded_after |= seeding.seeded
        if falls_through:
            outcomes.append(assigned)
    flow.context.frames[-1].branches -= 1
    seeding.seeded = seeded_after
    for name in {name: None for assigned in outcomes for name in assigned}:
        values = [assigned.get(name) or scope.names.get(name) for assigned in outcomes]
        scope.assign(name, reduce(either, filter(None, values)))
    return bool(outcomes)


def _run_branch(flow: Interpreter, body: list[ast.stmt]) -> tuple[bool, dict[str, Value]]:
    """Interpret a branch and undo it; return whether it falls through, and what it assigned."""
    if not body:
        return True, {}
    flow.scope.begin_branch()
    return flow.run(body), flow.scope.undo_branch()


def _for(flow: Interpreter, node: syntax.ForLoop) -> None:
    ordering, source = flow.rules.ordering, iterated(flow, node.iter)
    items = () if source.order else source.items or ()
    sides = [purpose_in(item.const) if isinstance(item.const, str) else None for item in items]
    if sides == ["training", "test"] or (items and items[0].ref):
        # Unroll a loop over `("train", "test")`, or over functions such as `random.seed`.
        for item in items[:_MAX_UNROLLED]:
            bind(flow, node.target, item)
            _run_loop(flow, node)
        return
    order, item = ordering.materialize(source, node.iter, node.iter), not_constant(element(source))
    if source.kind == "walk":
        order = None if syntax.sorts_folders(node) else order
        entries = Value(kind="list", item=TEXT, order=order)
        item = Value(items=(TEXT, entries, entries))
    numbered, outer_counters = source.kind == "numbered", flow.loop_counters
    if order and numbered and flow.context.is_data_code and syntax.uses_position(node):
        position, *others = item.items or (item,)
        item = replace(item, items=(ordering.chosen_by(order, position), *others))
    bind(flow, node.target, item)
    if not order:
        _run_loop(flow, node)
        return
    ordering.loops.append(order)
    flow.loop_counters = syntax.counters_of(node, numbered)
    _run_loop(flow, node)
    flow.loop_counters = outer_counters
    ordering.loops.pop()


def _while(flow: Interpreter, node: ast.While) -> None:
    flow.evaluate(node.test)
    _run_loop(flow, node)


def _run_loop(flow: Interpreter, node: syntax.ForLoop | ast.While) -> None:
    flow.context.begin_loop(node)
    _, assigned = _run_branch(flow, node.body)
    flow.context.end_loop()
    for name, value in assigned.items():
        # The body may run many times or never, so a constant that it changes is one no longer.
        before = flow.scope.names.get(name, ANY)
        changes_constant = before.const is not UNKNOWN and before is not value
        flow.scope.assign(name, not_constant(value) if changes_constant else value)
    flow.run(node.orelse)


def _with(flow: Interpreter, node: ast.With | ast.AsyncWith) -> bool:
    for item in node.items:
        value = flow.evaluate(item.context_expr)
        if item.optional_vars:
            bind(flow, item.optional_vars, value)
    return flow.run(node.body)


def _try(flow: Interpreter, node: ast.Try | ast.TryStar) -> bool:
    """Interpret `try`. A handler's assignments are kept only if the body always raises."""
    falls_through = flow.run([*node.body, *node.orelse])
    for handler in node.handlers:
        recovers, assigned = _run_branch(flow, handler.body)
        if recovers and not falls_through:
            falls_through = True
            for name, value in assigned.items():
                flow.scope.assign(name, value)
    return flow.run(node.finalbody) and falls_through


HANDLERS: StatementHandlers = {
    ast.AnnAssign: _annotated_assign,
    ast.Assert: lambda flow, node: flow.rules.ordering.on_used(flow.evaluate(node.test)),
    ast.Assign: _assign,
    ast.AsyncFor: _for,
    ast.AsyncFunctionDef: functions.define_function,
    ast.AsyncWith: _with,
    ast.AugAssign: _augmented_assign,
    ast.ClassDef: functions.define_class,
    ast.Delete: delete,
    ast.Expr: lambda flow, node: flow.rules.ordering.on_used(flow.evaluate(node.value)),
    ast.For: _for,
    ast.FunctionDef: functions.define_function,
    ast.Global: lambda flow, node: flow.scope.outer_names.update(node.names),
    ast.If: _if,
    ast.Import: names.run_import,
    ast.ImportFrom: names.run_import_from,
    ast.Match: _match,
    ast.Nonlocal: lambda flow, node: flow.scope.outer_names.update(node.names),
    ast.Raise: _raise,
    ast.Return: _return,
    ast.Try: _try,
    ast.TryStar: _try,
    ast.While: _while,
    ast.With: _with,
}
