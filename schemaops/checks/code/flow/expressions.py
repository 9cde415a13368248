"""Interpret expressions: evaluate each kind of expression to an abstract value."""

import ast

from msgspec.structs import replace

from schemaops.checks.code.candidates import ONE_ROW
from schemaops.checks.code.facts.return_types import SELF_RETURNING
from schemaops.checks.code.flow import names
from schemaops.checks.code.flow.assignments import bind
from schemaops.checks.code.flow.calls import evaluate_call
from schemaops.checks.code.flow.functions import define
from schemaops.checks.code.flow.interpreter import ExpressionHandlers, Interpreter
from schemaops.checks.code.flow.scopes import Scope
from schemaops.checks.code.flow.subscripts import evaluate_subscript
from schemaops.checks.code.rules.leakage.columns import without_own_label
from schemaops.checks.code.rules.leakage.partitions import share_a_source
from schemaops.checks.code.rules.unordered import as_set
from schemaops.checks.code.syntax import Comprehension, Node, assigned_names, last_name
from schemaops.checks.code.values import (
    ANY,
    UNKNOWN,
    Kind,
    Value,
    constant,
    derived_from,
    either,
    element,
    not_constant,
    sequence,
)

_SET_OPERATORS = (ast.Sub, ast.BitAnd, ast.BitOr, ast.BitXor)
_BUCKETING_OPERATORS = (ast.Mod, ast.BitAnd, ast.Div, ast.FloorDiv, ast.RShift)
# An operator's result is of its operand's kind, if that is one of these.
_PRESERVED_KINDS = SELF_RETURNING | {"text", "list", "mask"}


def iterated(flow: Interpreter, node: ast.expr) -> Value:
    """Evaluate a loop's iterable, and tell the rules that it is iterated."""
    source = flow.evaluate(node)
    flow.rules.ordering.on_used(source)
    if source.taints:
        flow.rules.randomness.on_used(source, "loader")
        flow.rules.repeats.on_iterated(source)
        flow.rules.reach.on_iterated(source)
    flow.hand_over(source)
    return source


def operate(
    flow: Interpreter, left: Value, operator: ast.operator, right: Value, node: Node
) -> Value:
    if isinstance(operator, _SET_OPERATORS) and {left.kind, right.kind} & {"set", "keys"}:
        return _set_algebra(left, operator, right)
    rules = flow.rules
    result = derived_from([left, right], _kind_of_result(left, operator, right))
    if isinstance(operator, _BUCKETING_OPERATORS) and left.kind not in ("text", "path"):
        rules.on_bucketed(left)
    if right.taints and isinstance(operator, ast.Sub | ast.Div):
        rules.leakage.leaks.on_adjusted(left, right, bounds_count=isinstance(operator, ast.Div))
    if result.taints and isinstance(operator, ast.Sub):
        result = without_own_label(result)
    if isinstance(operator, ast.Mult) and left.kind == "list" and left.items:
        result = rules.leakage.repeated(node, left.items[0], result)
    if left.ref.startswith("string.") or right.ref.startswith("string."):
        result.trait = "letters"
    if result.kind in ("list", "text"):
        result.rows = left.rows | right.rows
        result.item = left.item or right.item
        first, second = (rules.ordering.materialize(part, node) for part in (left, right))
        if first and second and first is not second:
            first.linked = tuple({*first.linked, second})
        result.order = first or second
    return result


def _set_algebra(left: Value, operator: ast.operator, right: Value) -> Value:
    source = left
    if right.kind == "set":
        # The intersection with a set of numbers holds only numbers.
        narrows_to_numbers = isinstance(operator, ast.BitAnd) and not right.order
        source = right if left.kind != "set" or narrows_to_numbers else left
    return as_set(Value(item=element(source), order=source.order))


def _kind_of_result(left: Value, operator: ast.operator, right: Value) -> Kind:
    match left.kind, right.kind:
        case ("number", "number") | ("statistic", "statistic" | "number"):
            return left.kind
        case "", "number" if isinstance(operator, ast.Mod | ast.FloorDiv):
            return "number" if all(rows[-1] == ONE_ROW for rows in left.rows) else ""
    if left.kind in _PRESERVED_KINDS:
        return left.kind
    return right.kind if right.kind in _PRESERVED_KINDS else ""


def _binary_operation(flow: Interpreter, node: ast.BinOp) -> Value:
    return operate(flow, flow.evaluate(node.left), node.op, flow.evaluate(node.right), node)


def _unary_operation(flow: Interpreter, node: ast.UnaryOp) -> Value:
    operand = flow.evaluate(node.operand)
    if isinstance(node.op, ast.Not):
        flow.rules.ordering.on_used(operand)
        return derived_from([operand]) if operand.truth is None else constant(not operand.truth)
    if isinstance(node.op, ast.USub) and isinstance(operand.const, int | float):
        return constant(-operand.const)
    return derived_from([operand], "mask" if isinstance(node.op, ast.Invert) else operand.kind)


def _and_or(flow: Interpreter, node: ast.BoolOp) -> Value:
    stops_at, found = isinstance(node.op, ast.Or), None
    for part in node.values:
        value = flow.evaluate(part)
        if value.truth is (not stops_at) and part is not node.values[-1]:
            continue
        if stops_at and value.truth is None and part is not node.values[-1]:
            flow.rules.seeding.on_unknown_condition(part, node)
        found = either(found, value) if found else value
        if value.truth is stops_at:
            break
    return found or ANY


def _comparison(flow: Interpreter, node: ast.Compare) -> Value:
    values = [flow.evaluate(part) for part in (node.left, *node.comparators)]
    left, right, operator = values[0], values[1], node.ops[0]
    flow.rules.ordering.on_used(right)
    if isinstance(operator, (ast.Is, ast.IsNot, ast.Eq, ast.NotEq)):
        equal = _are_equal(left, right)
        # A loop's body runs once here, but `best is None` holds only the first time.
        loops = flow.context.frames[-1].loops if left.const is None else ()
        if equal is not None and not any(last_name(node.left) in assigned_names(x) for x in loops):
            return constant(equal == isinstance(operator, (ast.Is, ast.Eq)))
    elif not isinstance(operator, (ast.In, ast.NotIn)):
        flow.rules.on_bucketed(left)
    return flow.rules.leakage.compared(node, values)


def _are_equal(left: Value, right: Value) -> bool | None:
    """Whether two values are equal, or None if unknown, as numbers are: they may be counters."""
    if left.const is not UNKNOWN and right.const is not UNKNOWN and left.kind != "number":
        return bool(left.const == right.const)
    is_never_none = left.kind == "number" or (left.volatile and not left.fallback)
    return False if right.const is None and is_never_none else None


def _conditional(flow: Interpreter, node: ast.IfExp) -> Value:
    test = flow.evaluate(node.test)
    flow.rules.reach.on_choice(test, node)
    if (holds := test.truth) is None:
        flow.rules.seeding.on_unknown_condition(node.test, node)
        return either(flow.evaluate(node.body), flow.evaluate(node.orelse))
    return flow.evaluate(node.body if holds else node.orelse)


def _display(flow: Interpreter, node: ast.Tuple | ast.List | ast.Set) -> Value:
    values = [flow.evaluate(part) for part in node.elts]
    result = sequence(values, "tuple" if isinstance(node, ast.Tuple) else "list")
    for part, value in zip(node.elts, values, strict=True):
        if isinstance(part, ast.Starred):
            result.items, result.item = None, element(value)
            if not isinstance(node, ast.Set):
                result.order = result.order or flow.rules.ordering.materialize(
                    value, node, part.value
                )
    return as_set(result) if isinstance(node, ast.Set) else result


def _dict(flow: Interpreter, node: ast.Dict) -> Value:
    fields: dict[str, Value] = {}
    values, all_keys_known = [], True
    for key, part in zip(node.keys, node.values, strict=True):
        name, value = key and flow.evaluate(key).const, flow.evaluate(part)
        values.append(value)
        if isinstance(name, str):
            fields[name] = value
            flow.rules.on_named(name, value)
            flow.rules.on_stored(value)
        elif key is None and value.fields is not None:
            # `**other`
            fields |= value.fields
        else:
            all_keys_known = False
    whole = sequence(values, "dict")
    item = replace(element(whole), const=UNKNOWN, volatile="") if values else None
    return Value(
        kind="dict", fields=fields if all_keys_known else None, taints=whole.taints, item=item
    )


def _f_string(flow: Interpreter, node: ast.JoinedStr) -> Value:
    parts = [flow.evaluate(p.value) for p in node.values if isinstance(p, ast.FormattedValue)]
    for part in parts:
        # Formatting counts as passing the value on, as into a file name.
        flow.rules.reach.tag(part, "passed")
    order = next((part.order for part in parts if part.kind == "text" and part.order), None)
    file = constant(getattr(node.values[-1], "value", "")).file if node.values else ""
    return replace(derived_from(parts, "text"), rows=frozenset(), order=order, file=file)


def _comprehension(flow: Interpreter, node: Comprehension) -> Value:
    ordering, outer = flow.rules.ordering, flow.scope
    flow.scope = Scope(outer.path, outer)
    order, numbered, sources = None, False, []
    for loop in node.generators:
        sources.append(source := iterated(flow, loop.iter))
        if source.order and not isinstance(node, ast.SetComp):
            order = order or ordering.materialize(source, loop.iter, loop.iter)
            numbered |= source.kind == "numbered"
        if loop is node.generators[0]:
            flow.context.begin_loop(node)
        bind(flow, loop.target, element(source))
        for condition in loop.ifs:
            flow.rules.reach.on_choice(test := flow.evaluate(condition), condition)
            if test.taints:
                # As in `[name for name in X if correlations[name] > 0.5]`.
                sources.append(Value(taints=frozenset(test.taints_of("ranking"))))
    # The last part is the item. `{**part for part in parts}` has no separate value.
    parts = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
    item = [flow.evaluate(part) for part in parts if part][-1]
    sources.append(flow.rules.leakage.copies.as_one_row(item))
    flow.context.end_loop()
    flow.scope = outer
    is_dict = isinstance(node, ast.DictComp)
    result = derived_from(sources, "dict" if is_dict else "list")
    result.item, result.order = not_constant(item), order
    if item.rows and not share_a_source(item.rows, result.rows):
        # The loop only counts, as in `[prices[i : i + 9] for i in range(n)]`.
        result.rows = item.rows
    if isinstance(node, ast.ListComp):
        flow.rules.on_stored(item)
    if order and numbered:
        result = ordering.chosen_by(order, result, is_result=is_dict)
    return as_set(result) if isinstance(node, ast.SetComp) else result


def _walrus(flow: Interpreter, node: ast.NamedExpr) -> Value:
    bind(flow, node.target, value := flow.evaluate(node.value))
    return value


def _yield(flow: Interpreter, node: ast.Yield | ast.YieldFrom) -> Value:
    """Interpret `yield`, treating a generator as if it returned a list."""
    value = flow.evaluate(node.value) if node.value else ANY
    if isinstance(node, ast.Yield):
        loops = flow.rules.ordering.loops
        value = Value(kind="list", item=value, order=loops[-1] if loops else None)
    flow.scope.returned.append(value)
    return ANY


def _any_other(flow: Interpreter, node: ast.expr) -> Value:
    parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
    return derived_from(map(flow.evaluate, parts))


HANDLERS: ExpressionHandlers = {
    **dict.fromkeys(ast.expr.__subclasses__(), _any_other),
    ast.Attribute: lambda flow, node: names.attribute(flow, flow.evaluate(node.value), node.attr),
    ast.Await: lambda flow, node: flow.evaluate(node.value),
    ast.BinOp: _binary_operation,
    ast.BoolOp: _and_or,
    ast.Call: evaluate_call,
    ast.Compare: _comparison,
    ast.Constant: lambda flow, node: constant(node.value),
    ast.Dict: _dict,
    ast.DictComp: _comprehension,
    ast.GeneratorExp: _comprehension,
    ast.IfExp: _conditional,
    ast.JoinedStr: _f_string,
    ast.Lambda: lambda flow, node: Value(code=define(flow, node)),
    ast.List: _display,
    ast.ListComp: _comprehension,
    ast.Name: names.variable,
    ast.NamedExpr: _walrus,
    ast.Set: _display,
    ast.SetComp: _comprehension,
    ast.Starred: lambda flow, node: flow.evaluate(node.value),
    ast.Subscript: evaluate_subscript,
    ast.Tuple: _display,
    ast.UnaryOp: _unary_operation,
    ast.Yield: _yield,
    ast.YieldFrom: _yield,
}
