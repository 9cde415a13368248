"""Interpret `base[key]`: which element, rows or columns it selects."""

import ast
import re

from msgspec.structs import replace

from schemaops.checks.code import syntax
from schemaops.checks.code.facts.return_types import SELF_RETURNING
from schemaops.checks.code.flow.interpreter import Interpreter
from schemaops.checks.code.rules.leakage import Leakage
from schemaops.checks.code.rules.leakage.columns import (
    column_names,
    taints_of_columns,
    without_columns,
)
from schemaops.checks.code.values import ANY, Value, derived_from, element

_PICKS_ROWS = ("mask", "fold", "array")
_ROWS_NAME = re.compile(r"idx|index|indices|mask|rows|^is_|^in_", re.IGNORECASE)


def evaluate_subscript(flow: Interpreter, node: ast.Subscript) -> Value:
    base, key, context = flow.evaluate(node.value), flow.evaluate(node.slice), flow.context
    if base.ref:
        return derived_from([key], "array") if base.ref in ("numpy.c_", "numpy.r_") else ANY
    if base.code:
        flow.hand_over(base)
    if key.taints:
        flow.rules.reach.on_choice(key)
    if base.fields and isinstance(key.const, str) and key.const in base.fields:
        return base.fields[key.const]
    if base.items and isinstance(key.const, int) and abs(key.const) < len(base.items):
        return base.items[key.const]
    is_slice = isinstance(node.slice, ast.Slice)
    by_position = base.kind == "list" or is_slice or key.kind == "number"
    is_preview = base.order and syntax.is_preview(node)
    if is_preview and (context.is_notebook or syntax.only_shows(context.statement)):
        flow.rules.ordering.on_used(base)
    elif base.order and base.kind != "dict" and by_position:
        order = flow.rules.ordering.keep(base, node)
        if order and is_slice and base.kind == "list" and not is_preview:
            base = flow.rules.ordering.chosen_by(order, base)
    if key.order and syntax.is_written_back(node, context.statement):
        flow.rules.ordering.on_used(key)
    elif key.order and key.kind == "list":
        flow.rules.ordering.keep(key, node)
    leakage = flow.rules.leakage
    if base.kind in ("list", "dict") and not is_slice:
        item, draws = element(base), key.taints and key.taints_of("draw", "scalar", "generator")
        if isinstance(key.const, str):
            item = leakage.entry(key.const, item)
        return replace(item, taints=item.taints.union(draws)) if draws else item
    part = derived_from([base], base.kind if is_slice or base.kind in SELF_RETURNING else "")
    part.taints = taints_of_columns(base, key)
    # `df[mask][column]` still counts as a row selection, but `subset[column]` does not.
    part.selected = base.selected and not isinstance(node.value, ast.Name)
    if isinstance(key.const, str):
        part.column = key.const
        if base.role in ("grouped", "window"):
            part.role = base.role
        return leakage.entry(key.const, part)
    if key.items and column_names(key):
        return leakage.leaks.with_columns_picked(part)
    index = node.slice
    if isinstance(index, ast.Tuple) and key.items:
        # In `X[rows, columns]`, the first picks the rows.
        part = without_columns(part, None)
        index, key = index.elts[0], key.items[0]
    if isinstance(index, ast.Slice):
        part.item = base.item
        if loop := _sliding_loop(flow, index):
            part = leakage.copies.window(node, loop, part)
        return leakage.leaks.select(part) if index.lower or index.upper else part
    return _rows_picked(leakage, part, index, key)


def _sliding_loop(flow: Interpreter, index: ast.Slice) -> syntax.Loop | None:
    """Return the loop that moves `[i : i + width]` or `[i - width : i]` by less than its width."""
    at, end = sorted((index.lower, index.upper), key=lambda bound: isinstance(bound, ast.BinOp))
    if not (at and isinstance(end, ast.BinOp) and ast.dump(end.left) == ast.dump(at)):
        return None
    for loop in flow.context.frames[-1].loops:
        match syntax.loop_header(loop):
            case ast.Name(name), ast.Call(ast.Name("range"), bounds) if name == ast.unparse(at):
                sizes = bounds[2] if bounds[2:] else ast.Constant(1), end.right
                # Evaluating a call a second time would repeat its effects.
                step, width = (ANY if "(" in ast.unparse(s) else flow.evaluate(s) for s in sizes)
                if isinstance(step.const, int) and isinstance(width.const, int):
                    return loop if step.const < width.const else None
                return loop if len(set(map(ast.dump, sizes))) == 2 else None
    return None


def _rows_picked(leakage: Leakage, table: Value, index: ast.expr, key: Value) -> Value:
    if key.kind == "number":
        return replace(table, rows=element(table).rows)
    named_for_rows = isinstance(index, ast.Name) and not key.items and _ROWS_NAME.search(index.id)
    if not (key.kind in _PICKS_ROWS or named_for_rows or (key.selected and key.kind != "list")):
        return without_columns(table, None)
    picked = leakage.leaks.select(table)
    if key.kind == "mask":
        picked.trait = "frame"
    return leakage.leaks.filtered(index, table, picked, key) if key.taints else picked
