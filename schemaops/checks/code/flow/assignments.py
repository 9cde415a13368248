"""Track what the user's Python code assigns to variables, attributes and subscripts."""

import ast

from msgspec.structs import replace

from schemaops.checks.code import syntax
from schemaops.checks.code.facts.return_types import SELF_RETURNING
from schemaops.checks.code.flow.interpreter import Interpreter
from schemaops.checks.code.flow.scopes import Class, Instance, Module
from schemaops.checks.code.rules.leakage.columns import with_columns_written, without_columns
from schemaops.checks.code.rules.seeding import mark_seeded
from schemaops.checks.code.rules.unordered import set_named
from schemaops.checks.code.values import ANY, UNKNOWN, Value, derived_from, element, not_constant


def bind(flow: Interpreter, target: ast.expr, value: Value) -> None:
    """Interpret the assignment `target = value`."""
    if isinstance(target, ast.Name):
        scope = flow.scope
        if target.id in scope.outer_names and scope.parent:
            scope = scope.parent.holder(target.id) or scope.module
        scope.assign(target.id, _named(flow, target.id, value))
    elif isinstance(target, ast.Attribute):
        value = _named(flow, target.attr, value)
        if target.attr == "random_state" and value.const is not None:
            mark_seeded(flow.evaluate(target.value))
        update(flow, target, value)
    elif isinstance(target, ast.Subscript):
        _store_entry(flow, target, value)
    elif isinstance(target, ast.Starred):
        bind(flow, target.value, derived_from([value], "list"))
    elif isinstance(target, ast.Tuple | ast.List):
        items = value.items
        if items is None or len(items) != len(target.elts):
            items = tuple(_unpacked(flow, value) for _ in target.elts)
        for part, item in zip(target.elts, items, strict=True):
            bind(flow, part, item)


def _unpacked(flow: Interpreter, values: Value) -> Value:
    item = not_constant(element(values))
    # In `train, test = [read_csv(path) for path in paths]`, each file has rows of its own.
    return replace(item, rows=flow.context.new_rows()) if item.trait == "loaded" else item


def update(flow: Interpreter, target: ast.expr, value: Value) -> None:
    """Record that `target` has changed in place, and so has the object that contains it."""
    if isinstance(target, ast.Name):
        scope = flow.scope.holder(target.id) or flow.scope
        before = scope.names.get(target.id, ANY)
        scope.assign(target.id, value)
        if flow.scope.function and (before.rows or before.kind == "list") and before is not value:
            flow.changed_in_place[before] = value
        return
    # Evaluating a call a second time would repeat its effects.
    if not isinstance(target, ast.Attribute | ast.Subscript) or isinstance(target.value, ast.Call):
        return
    holder = flow.evaluate(target.value)
    name = target.attr if isinstance(target, ast.Attribute) else None
    if holder.code:
        if name and isinstance(holder.code, Instance):
            holder.code.names[name] = value
        elif name and isinstance(holder.code, Class | Module) and holder.code.scope:
            holder.code.scope.assign(name, value)
    elif name in ("loc", "iloc"):
        update(flow, target.value, value)
    elif not holder.ref:
        changed = replace(holder, taints=holder.taints | value.taints)
        key = syntax.subject_name(target)
        if name or key in (holder.fields or ()):
            changed.fields = (holder.fields or {}) | {key: value}
        update(flow, target.value, changed)


def delete(flow: Interpreter, node: ast.Delete) -> None:
    """Interpret `del table[column]`."""
    for target in node.targets:
        if isinstance(target, ast.Subscript) and isinstance(target.value, ast.Name):
            table, key = flow.evaluate(target.value), flow.evaluate(target.slice)
            update(flow, target.value, without_columns(table, key))


def _named(flow: Interpreter, name: str, value: Value) -> Value:
    """Tell the rules that a value was assigned to `name`, and add what that name implies."""
    rules = flow.rules
    rules.on_named(name, value)
    if value.kind == "set":
        value = set_named(name, value)
    value = rules.leakage.named(name, value)
    if rules.ordering.loops and (value.items == () or value.fields == {} or value.const == ""):
        # An empty collection that is made inside a loop does not take on that loop's order.
        value = replace(value, depth=len(rules.ordering.loops))
    return value


def _store_entry(flow: Interpreter, target: ast.Subscript, value: Value) -> None:
    rules = flow.rules
    holder, key = flow.evaluate(target.value), flow.evaluate(target.slice)
    if holder.ref or holder.code:
        return
    if isinstance(key.const, str) and holder.kind not in SELF_RETURNING:
        rules.on_named(key.const, value)
    rules.on_stored(value)
    if holder.kind in ("pandas", "polars") or isinstance(key.const, str):
        rules.reach.on_choice(value)
    if syntax.last_name(target.value) == "loc" or key.kind in ("mask", "array"):
        rules.leakage.leaks.on_adjusted(holder, value)
    if holder.kind == "dict":
        item = holder.item or (derived_from([value], value.kind) if value.rows else None)
        changed = replace(holder, taints=holder.taints | value.taints, item=item)
    else:
        changed = replace(holder, taints=with_columns_written(holder, key, value), items=None)
        if value.taints:
            changed.taints = changed.taints.union(value.taints_of("draw", "scalar", "estimator"))
        if holder.kind == "pandas":
            changed.rows = holder.rows or value.rows
    if holder.kind == "dict" and holder.fields is not None:
        changed.fields = holder.fields | {key.const: value} if isinstance(key.const, str) else None
    if rules.ordering.loops:
        _store_in_unordered_loop(flow, target, changed, key)
    update(flow, target.value, changed)


def _store_in_unordered_loop(
    flow: Interpreter, target: ast.Subscript, holder: Value, key: Value
) -> None:
    ordering, statement = flow.rules.ordering, flow.context.statement
    if isinstance(statement, ast.Assign) and syntax.assigns_ids(
        statement.value, target, flow.loop_counters
    ):
        ordering.chosen_by(ordering.loops[-1], holder, is_result=True)
    if holder.kind == "dict" and len(ordering.loops) > holder.depth and key.const is UNKNOWN:
        holder.order = ordering.after_adding_to(holder)
