"""Evaluate expressions to what is known of them."""

import ast
import builtins
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from schemaops.code.facts.kinds import FAMILIES, NUMBERS
from schemaops.code.flow.library import Library
from schemaops.code.flow.scopes import Function, Scope
from schemaops.code.rules.hashing import is_bucketing
from schemaops.code.rules.ordering import as_set
from schemaops.code.rules.watch import Watch
from schemaops.code.values import (
    ANY,
    NUMBER,
    ONE_ROW,
    UNKNOWN,
    Value,
    blend,
    constant,
    either,
    element,
    sequence,
)

_BUILTINS = {name: Value(ref=f"builtins.{name}") for name in dir(builtins)}
_SET_OPERATORS = (ast.Sub, ast.BitAnd, ast.BitOr, ast.BitXor)
_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


def truth(value: Value) -> bool | None:
    return None if value.const is UNKNOWN else bool(value.const)


class Expressions(ABC):
    def __init__(self, watch: Watch) -> None:
        self.watch, self.library = watch, Library(watch)
        self.ordering, self.fitting = self.library.ordering, self.library.fitting
        self.hashing, self.randomness = self.library.hashing, self.library.randomness
        self.seeding = self.randomness.seeding
        self.scope = Scope(watch.path)
        self._visitors: dict[type, Callable[[Any], Any]] = {}

    @abstractmethod
    def bind(self, target: ast.expr, value: Value) -> None: ...

    @abstractmethod
    def member(self, value: Value, name: str) -> Value | None:
        """Return an attribute of something that the repository defines."""

    @abstractmethod
    def resolved(self, value: Value) -> Value: ...

    @abstractmethod
    def define(self, node: ast.Lambda) -> Function: ...

    def visitor(self, node: ast.AST, default: Callable[[Any], Any]) -> Callable[[Any], Any]:
        kind = type(node)
        if kind not in self._visitors:
            self._visitors[kind] = getattr(self, f"_{kind.__name__.lower()}", default)
        return self._visitors[kind]

    def value(self, node: ast.expr) -> Value:
        found: Value = (self._visitors.get(type(node)) or self.visitor(node, self._parts))(node)
        return found

    def _parts(self, node: ast.expr) -> Value:
        return blend([self.value(c) for c in ast.iter_child_nodes(node) if isinstance(c, ast.expr)])

    def _constant(self, node: ast.Constant) -> Value:
        return constant(node.value)

    def _name(self, node: ast.Name) -> Value:
        if scope := self.scope.holder(node.id):
            value = scope.names[node.id]
            return self.resolved(value) if value.code else value
        if node.id in _BUILTINS:
            return _BUILTINS[node.id]
        for module in reversed(self.scope.top.stars):
            if module.ref:
                return Value(ref=f"{module.ref}.{node.id}")
            if found := self.member(module, node.id):
                return found
        self.scope.top.names[node.id] = found = Value(rows=self.watch.new_rows())
        return found

    def _attribute(self, node: ast.Attribute) -> Value:
        return self.attribute(self.value(node.value), node.attr)

    def attribute(self, base: Value, name: str) -> Value:
        if base.ref:
            return self.resolved(Value(ref=f"{base.ref}.{name}"))
        if base.code:
            return self.member(base, name) or ANY
        if base.fields and name in base.fields:
            return base.fields[name]
        if name in ("shape", "size", "columns", "dtype"):
            return ANY
        if name in ("iloc", "loc", "values"):
            return replace(base, kind="array") if name == "values" else base
        result = blend([base], base.kind if base.kind in (*FAMILIES, "faker") else "")
        result.column = name
        if name in NUMBERS:
            result.item = NUMBER
        if base.kind != "dict" and base.fields and base.fields.keys() & {"grouped", "window"}:
            result.fields = base.fields
        return result

    def _subscript(self, node: ast.Subscript) -> Value:
        base, key = self.value(node.value), self.value(node.slice)
        if base.ref:
            return ANY
        if base.fields and isinstance(key.const, str) and key.const in base.fields:
            return base.fields[key.const]
        if base.items and isinstance(key.const, int) and abs(key.const) < len(base.items):
            return base.items[key.const]
        return self.library.subscript(node, base, key)

    def _tuple(self, node: ast.Tuple | ast.List | ast.Set) -> Value:
        result = sequence([self.value(part) for part in node.elts], type(node).__name__.lower())
        for part, value in zip(node.elts, result.items or (), strict=True):
            if isinstance(part, ast.Starred):
                result.items, result.item = None, element(value)
                if not isinstance(node, ast.Set):
                    result.order = result.order or self.ordering.fix(value, node)
        return result

    _list = _tuple

    def _set(self, node: ast.Set) -> Value:
        return as_set(self._tuple(node))

    def _starred(self, node: ast.Starred | ast.Await) -> Value:
        return self.value(node.value)

    _await = _starred

    def _dict(self, node: ast.Dict) -> Value:
        fields: dict[str, Value] = {}
        values, known = [], True
        for key, part in zip(node.keys, node.values, strict=True):
            name, value = key and self.value(key).const, self.value(part)
            values.append(value)
            if isinstance(name, str):
                fields[name] = value
                if value.marks:
                    self.library.named(name, value)
                    self.library.stored(value)
            else:
                known &= key is None and value.fields is not None
                fields |= (value.fields or {}) if key is None else {}
        whole = sequence(values, "dict")
        item = replace(element(whole), const=UNKNOWN, volatile="") if values else None
        return Value(kind="dict", fields=fields if known else None, marks=whole.marks, item=item)

    def _joinedstr(self, node: ast.JoinedStr) -> Value:
        parts = [self.value(p.value) for p in node.values if isinstance(p, ast.FormattedValue)]
        order = next((part.order for part in parts if part.kind == "text" and part.order), None)
        return replace(blend(parts, "text"), rows=frozenset(), order=order)

    def _binop(self, node: ast.BinOp) -> Value:
        return self.combine(self.value(node.left), node.op, self.value(node.right), node)

    def combine(
        self, left: Value, operator: ast.operator, right: Value, node: ast.expr | ast.stmt
    ) -> Value:
        kinds = (left.kind, right.kind)
        if isinstance(operator, _SET_OPERATORS) and ("set" in kinds or "keys" in kinds):
            source = left if left.kind == "set" or right.kind != "set" else right
            if isinstance(operator, ast.BitAnd) and right.kind == "set" and not right.order:
                source = right
            return as_set(Value(item=element(source), order=source.order))
        kind = next((k for k in kinds if k in FAMILIES or k in ("text", "list", "mask")), "")
        if kinds in (("number", "number"), ("statistic", "statistic"), ("statistic", "number")):
            kind = left.kind
        elif kinds == ("", "number") and isinstance(operator, ast.Mod | ast.FloorDiv):
            kind = "number" if all(rows[-1] == ONE_ROW for rows in left.rows) else ""
        result = blend([left, right], kind)
        if result.marks:
            if is_bucketing(operator) and left.kind not in ("text", "path"):
                self.library.bucketed(left)
            if isinstance(operator, ast.Sub | ast.Div):
                self.fitting.apply(right, left, shifts=isinstance(operator, ast.Sub))
        if left.ref.startswith("string.") or right.ref.startswith("string."):
            result.origin = "letters"
        if kind in ("list", "text"):
            result.rows = left.rows | right.rows
            result.item = left.item or right.item
            result.order = self.ordering.fix(left, node) or self.ordering.fix(right, node)
        return result

    def _unaryop(self, node: ast.UnaryOp) -> Value:
        operand = self.value(node.operand)
        if isinstance(node.op, ast.Not):
            self.ordering.looked_at(operand)
            return blend([operand]) if operand.const is UNKNOWN else constant(not operand.const)
        if isinstance(node.op, ast.USub) and isinstance(operand.const, int | float):
            return constant(-operand.const)
        return blend([operand], "mask" if isinstance(node.op, ast.Invert) else operand.kind)

    def _boolop(self, node: ast.BoolOp) -> Value:
        stops_at, found = isinstance(node.op, ast.Or), None
        for part in node.values:
            value = self.value(part)
            if truth(value) is (not stops_at) and part is not node.values[-1]:
                continue
            found = either(found, value) if found else value
            if truth(value) is stops_at:
                break
        return found or ANY

    def _compare(self, node: ast.Compare) -> Value:
        values = [self.value(part) for part in (node.left, *node.comparators)]
        left, right, operator = values[0], values[1], node.ops[0]
        self.ordering.looked_at(right)
        if isinstance(operator, ast.Is | ast.IsNot | ast.Eq | ast.NotEq):
            if left.const is not UNKNOWN and right.const is not UNKNOWN and left.kind != "number":
                return constant(
                    (left.const == right.const) == isinstance(operator, ast.Is | ast.Eq)
                )
            if right.const is None and (
                left.kind == "number" or (left.volatile and not left.fallback)
            ):
                return constant(isinstance(operator, ast.IsNot | ast.NotEq))
        elif not isinstance(operator, ast.In | ast.NotIn):
            self.library.bucketed(left)
        # What a comparison is made of, such as a statistic, does not change the rows it picks.
        marks = frozenset(m for m in blend(values).marks if m.rule != "fit-before-split")
        return Value(kind="mask", marks=marks)

    def _ifexp(self, node: ast.IfExp) -> Value:
        holds = truth(self.value(node.test))
        if holds is None:
            return either(self.value(node.body), self.value(node.orelse))
        return self.value(node.body if holds else node.orelse)

    def _namedexpr(self, node: ast.NamedExpr) -> Value:
        self.bind(node.target, value := self.value(node.value))
        return value

    def _lambda(self, node: ast.Lambda) -> Value:
        return Value(code=self.define(node))

    def _yield(self, node: ast.Yield | ast.YieldFrom) -> Value:
        value = self.value(node.value) if node.value else ANY
        loops = self.ordering.loops
        if isinstance(node, ast.Yield):
            value = Value(kind="list", item=value, order=loops[-1] if loops else None)
        self.scope.returned.append(value)
        return ANY

    _yieldfrom = _yield

    def _listcomp(self, node: _Comprehension) -> Value:
        outer, self.scope = self.scope, Scope(self.scope.path, self.scope)
        order, numbered, sources = None, False, []
        self.watch.loops += 1
        for loop in node.generators:
            source = self.iterated(loop.iter)
            sources.append(source)
            if source.order and not isinstance(node, ast.SetComp):
                order = order or self.ordering.fix(source, loop.iter)
                numbered |= source.kind == "numbered"
            self.bind(loop.target, element(source))
            for condition in loop.ifs:
                self.value(condition)
        if isinstance(node, ast.DictComp):
            self.value(node.key)
        item = self.value(node.value if isinstance(node, ast.DictComp) else node.elt)
        self.scope = outer
        self.watch.loops -= 1
        result = blend([*sources, item], "dict" if isinstance(node, ast.DictComp) else "list")
        result.item, result.order = replace(item, const=UNKNOWN), order
        if isinstance(node, ast.ListComp):
            self.library.stored(item)
        if order and numbered:
            self.ordering.convict(order, decides=True)
        return as_set(result) if isinstance(node, ast.SetComp) else result

    _setcomp = _generatorexp = _dictcomp = _listcomp

    def iterated(self, node: ast.expr) -> Value:
        source = self.value(node)
        self.ordering.looked_at(source)
        if source.marks:
            self.randomness.used(source, "loader")
        return source
