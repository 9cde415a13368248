"""Run statements: each once, and both sides of a branch whose test is not known."""

import ast

from msgspec.structs import replace

from schemaops.code.facts.kinds import FAMILIES
from schemaops.code.flow import shapes
from schemaops.code.flow.calls import Calls
from schemaops.code.flow.expressions import truth
from schemaops.code.flow.scopes import Class, Instance, Module, Scope
from schemaops.code.rules.ordering import as_named
from schemaops.code.rules.seeding import seeded_later
from schemaops.code.rules.watch import Watch, last_name
from schemaops.code.values import ANY, NONE, TEXT, UNKNOWN, Value, blend, either, element


class Statements(Calls):
    def __init__(self, watch: Watch) -> None:
        super().__init__(watch)
        self._counters: set[str] = set()

    def run(self, body: list[ast.stmt]) -> bool:
        """Return whether control can reach the end."""
        frame = self.watch.frames[-1]
        for node in body:
            frame.statement = node
            if self.visitor(node, self._other)(node) is False:
                return False
        return True

    def _other(self, node: ast.stmt) -> None:
        pass

    def _expr(self, node: ast.Expr) -> None:
        self.ordering.looked_at(self.value(node.value))

    def _assert(self, node: ast.Assert) -> None:
        self.ordering.looked_at(self.value(node.test))

    def _assign(self, node: ast.Assign) -> None:
        value = self.value(node.value)
        if self.ordering.loops and shapes.appends_to_itself(node):
            value = self.ordering.stacked(self.value(node.targets[0]), value)
        for target in node.targets:
            self.bind(target, value)

    def _annassign(self, node: ast.AnnAssign) -> None:
        value = self.value(node.value) if node.value else ANY
        if value.const is UNKNOWN and not value.code and (not value.kind or value.kind == "set"):
            typed = self.annotated(value, node.annotation)
            value = typed if typed.kind else value
        self.bind(node.target, value)

    def _augassign(self, node: ast.AugAssign) -> None:
        before = self.value(node.target)
        value = self.combine(before, node.op, self.value(node.value), node)
        if value.kind in ("list", "text"):
            value.order, value.depth = self.ordering.filled(before) or value.order, before.depth
        self.bind(node.target, value)

    def bind(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            fits = value.items is not None and len(value.items) == len(target.elts)
            for position, part in enumerate(target.elts):
                self.bind(
                    part,
                    value.items[position]
                    if fits and value.items
                    else replace(element(value), const=UNKNOWN),
                )
        elif isinstance(target, ast.Starred):
            self.bind(target.value, blend([value], "list"))
        elif isinstance(target, ast.Subscript):
            self._store(target, value)
        elif isinstance(target, ast.Name | ast.Attribute):
            name = target.id if isinstance(target, ast.Name) else target.attr
            if value.marks:
                self.library.named(name, value)
            if value.kind == "set":
                value = as_named(name, value)
            if value.rows:
                self.fitting.named(name, value)
            if self.ordering.loops and (
                value.items == () or value.fields == {} or value.const == ""
            ):
                value = replace(value, depth=len(self.ordering.loops))
            if isinstance(target, ast.Name):
                scope = self.scope
                if name in scope.outer and scope.parent:
                    scope = scope.parent.holder(name) or scope.top
                scope.names[name] = value
            else:
                if name == "random_state" and value.const is not None:
                    seeded_later(self.value(target.value))
                self.update(target, value)

    def _store(self, target: ast.Subscript, value: Value) -> None:
        holder, key = self.value(target.value), self.value(target.slice)
        if holder.ref or holder.code:
            return
        if isinstance(key.const, str) and value.marks and holder.kind not in FAMILIES:
            self.library.named(key.const, value)
        self.library.stored(value)
        if last_name(target.value) == "loc":
            self.fitting.fill(value, holder)
        self.fitting.written(holder, key, value)
        statement, loops = self.watch.frames[-1].statement, self.ordering.loops
        if (
            loops
            and isinstance(statement, ast.Assign)
            and self._is_next_number(statement.value, target)
        ):
            self.ordering.convict(loops[-1], decides=True)
        # Other marks were judged as they were stored, and say nothing of the other columns.
        kept = value.marks if holder.kind == "dict" else value.suspects("applied")
        changed = replace(holder, marks=holder.marks.union(kept), items=None)
        if loops[holder.depth :] and key.const is UNKNOWN:
            if holder.kind == "dict":
                changed.order = self.ordering.filled(holder)
            elif holder.kind == "pandas" and isinstance(target.slice, ast.JoinedStr):
                # New columns, in the order of the loop.
                self.ordering.convict(loops[-1])
        if holder.kind == "dict" and holder.fields is not None:
            changed.fields = (
                holder.fields | {key.const: value} if isinstance(key.const, str) else None
            )
        self.update(target.value, changed)

    def _is_next_number(self, value: ast.expr, target: ast.Subscript) -> bool:
        """Whether this hands out ids, as `ids[word] = len(ids)` does."""
        size = f"len({ast.unparse(target.value)})"
        return size in ast.unparse(value) or any(
            isinstance(n, ast.Name) and n.id in self._counters for n in ast.walk(value)
        )

    def update(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            names = (self.scope.holder(target.id) or self.scope).names
            before, names[target.id] = names.get(target.id, ANY), value
            if (
                self.scope.function
                and (before.rows or before.kind == "list")
                and before is not value
            ):
                self.changed[before] = value
        elif isinstance(target, ast.Attribute | ast.Subscript) and not isinstance(
            target.value, ast.Call
        ):
            holder = self.value(target.value)
            code = holder.code
            if isinstance(target, ast.Attribute) and code:
                home = code.scope if isinstance(code, Class | Module) else code
                if isinstance(home, Scope | Instance):
                    home.names[target.attr] = value
            elif isinstance(target, ast.Attribute) and target.attr in ("loc", "iloc"):
                self.update(target.value, value)
            elif not holder.ref and not code:
                changed = replace(holder, marks=holder.marks | value.marks)
                if isinstance(target, ast.Attribute):
                    changed.fields = (holder.fields or {}) | {target.attr: value}
                self.update(target.value, changed)

    def _global(self, node: ast.Global | ast.Nonlocal) -> None:
        self.scope.outer.update(node.names)

    _nonlocal = _global

    def _return(self, node: ast.Return) -> bool:
        self.scope.returned.append(self.value(node.value) if node.value else NONE)
        return False

    def _raise(self, node: ast.Raise) -> bool:
        if node.exc:
            self.value(node.exc)
        return False

    def _if(self, node: ast.If) -> bool:
        test = self.value(node.test)
        self.ordering.looked_at(test)
        holds = truth(test)
        if holds is not None:
            return self.run(node.body if holds else node.orelse)
        if test.marks and not node.orelse and all(map(shapes.only_logs, node.body)):
            self.randomness.only_logged(test)
        return self._either([node.body, node.orelse])

    def _either(self, branches: list[list[ast.stmt]]) -> bool:
        """A seed set on any branch is trusted, as in `if seed is not None`."""
        scope, before = self.scope, self.scope.names
        seeded, after = self.seeding.seeded, set[str]()
        merged: dict[str, Value] | None = None
        for branch in branches:
            scope.names, self.seeding.seeded = dict(before), set(seeded)
            goes_on = self.run(branch)
            after |= self.seeding.seeded
            if goes_on and merged is None:
                merged = scope.names
            elif goes_on and merged is not None:
                for name, value in scope.names.items():
                    if (known := merged.get(name)) is not value:
                        merged[name] = either(known, value) if known else value
        scope.names, self.seeding.seeded = before if merged is None else merged, after
        return merged is not None

    def _match(self, node: ast.Match) -> bool:
        self.value(node.subject)
        return self._either([*(case.body for case in node.cases), []])

    def _for(self, node: ast.For | ast.AsyncFor) -> None:
        source = self.iterated(node.iter)
        # Each function in `for seed in (random.seed, np.random.seed)` does something else.
        for function in source.items[1:6] if source.items and source.items[0].ref else ():
            self.bind(node.target, function)
            self._loop(node)
        order = self.ordering.fix(source, node.iter)
        item = replace(element(source), const=UNKNOWN)
        if source.kind == "walk":
            order = None if shapes.sorts_folders(node) else order
            names = Value(kind="list", item=TEXT, order=order)
            item = Value(items=(TEXT, names, names))
        self.bind(node.target, item)
        counters = self._counters
        if order:
            self.ordering.loops.append(order)
            self._counters = shapes.counters_of(node, source.kind == "numbered")
            if source.kind == "numbered" and self.watch.data_code and shapes.uses_position(node):
                self.ordering.convict(order, decides=True)
        self._loop(node)
        if order:
            self.ordering.loops.pop()
            self._counters = counters

    _asyncfor = _for

    def _while(self, node: ast.While) -> None:
        self.value(node.test)
        self._loop(node)

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        # The body may run many times or never, so what it assigns is no longer a constant.
        before = {n: v for n, v in self.scope.names.items() if v.const is not UNKNOWN}
        self.watch.loops += 1
        self.run(node.body)
        self.watch.loops -= 1
        names = self.scope.names
        for name, value in before.items():
            if names.get(name, value) is not value:
                names[name] = replace(names[name], const=UNKNOWN)
        self.run(node.orelse)

    def _with(self, node: ast.With | ast.AsyncWith) -> bool:
        for item in node.items:
            value = self.value(item.context_expr)
            if item.optional_vars:
                self.bind(item.optional_vars, value)
        return self.run(node.body)

    _asyncwith = _with

    def _try(self, node: ast.Try | ast.TryStar) -> bool:
        goes_on = self.run([*node.body, *node.orelse])
        names = self.scope.names
        for handler in node.handlers:
            self.scope.names = dict(names)
            if self.run(handler.body) and not goes_on:
                names, goes_on = self.scope.names, True
        self.scope.names = names
        return self.run(node.finalbody) and goes_on

    _trystar = _try
