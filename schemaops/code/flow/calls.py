"""Make calls: of the repository's code, of libraries, and of functions handed to libraries."""

import ast
from abc import abstractmethod

from msgspec.structs import replace

from schemaops.code.facts.tables import words
from schemaops.code.flow.functions import Functions, forget_constants, is_command
from schemaops.code.flow.scopes import Class, Function, Instance, Method, Partial, Super
from schemaops.code.rules.ordering import as_set
from schemaops.code.rules.watch import Watch, last_name
from schemaops.code.values import ANY, UNKNOWN, Call, Value, blend, element

_GROWS = words("append extend insert add update appendleft")
_MAPS = words("map apply applymap map_elements filter sorted sort sort_values min max imap")
# These call a function before they return.
_RUNS = _MAPS | words("""pipe assign transform agg run optimize spawn Fire submit starmap delayed
    minimize""")


class Calls(Functions):
    def __init__(self, watch: Watch) -> None:
        super().__init__(watch)
        # Functions that were handed to a library, to be called at some later time.
        self.registered: list[Value] = []
        self.changed: dict[Value, Value] = {}

    @abstractmethod
    def update(self, target: ast.expr, value: Value) -> None: ...

    def _call(self, node: ast.Call) -> Value:
        func, receiver = node.func, None
        if isinstance(func, ast.Attribute):
            base = self.value(func.value)
            callee = self.attribute(base, func.attr) if base.ref or base.code else ANY
            receiver = None if callee.ref or callee.code else base
        else:
            callee = self.value(func)
        call = Call(node, "", last_name(func), receiver, [], {})
        self._gather(call)
        self.watch.frames[-1].call = node
        result = self.apply(callee, call)
        for argument, value in zip(node.args, call.args, strict=False) if callee.code else ():
            # What the callee changed in place is changed for the caller too.
            if value in self.changed and isinstance(argument, ast.Name):
                while value in self.changed:
                    value = self.changed.pop(value)
                self.update(argument, value)
        return result

    def _gather(self, call: Call) -> None:
        for argument in call.node.args:
            value = self.value(argument)
            if not isinstance(argument, ast.Starred):
                call.args.append(value)
            elif value.items is not None:
                call.args += value.items
            else:
                call.open = True
        for keyword in call.node.keywords:
            value = self.value(keyword.value)
            if keyword.arg:
                call.keywords[keyword.arg] = value
            else:
                call.keywords |= value.fields or {}
                call.open |= value.fields is None or value.kind != "dict"

    def apply(self, callee: Value, call: Call) -> Value:
        code = callee.code
        if isinstance(code, Function):
            return self.invoke(code, call.args, call.keywords, call.open or is_command(code))
        if isinstance(code, Method):
            return self.invoke(code.function, [code.receiver, *call.args], call.keywords, call.open)
        if isinstance(code, Class):
            return self.construct(code, call.args, call.keywords, call.open)
        if isinstance(code, Partial):
            keywords = code.keywords | call.keywords
            return self.apply(
                code.callee, replace(call, args=code.args + call.args, keywords=keywords)
            )
        if isinstance(code, Instance):
            method = code.of.find("__call__") or code.of.find("forward") or code.of.find("call")
            if method and isinstance(method.code, Function):
                return self.invoke(method.code, [callee, *call.args], call.keywords, call.open)
        if callee.ref:
            call.name, call.last = callee.ref, callee.ref.rpartition(".")[2]
        else:
            call.name = f"{call.receiver.kind if call.receiver else '?'}:{call.last}"
        return self._special(call) or self._library(call)

    def _special(self, call: Call) -> Value | None:
        match call.name:
            case "functools.partial" if call.args:
                return Value(code=Partial(call.args[0], call.args[1:], call.keywords))
            case "numpy.vectorize" if call.args:
                return call.first
            case "builtins.super":
                function = self.scope.function
                if function and function.owner and self.scope.names:
                    return Value(code=Super(function.owner, next(iter(self.scope.names.values()))))
            case "builtins.setattr" if isinstance(instance := call.first.code, Instance):
                forget_constants(instance)
            case "dataclasses.field":
                factory = call.keywords.get("default_factory")
                if factory:
                    return self.apply(factory, replace(call, keywords={}))
                return call.keywords.get("default", ANY)
        return None

    def _library(self, call: Call) -> Value:
        returned = []
        for keyword, value in [*enumerate(call.args), *call.keywords.items()]:
            if value.ref == "builtins.hash" or isinstance(value.code, Function | Method | Partial):
                if call.last not in _RUNS and keyword != "worker_init_fn":
                    self.registered.append(value)
                    continue
                returned.append(self._call_back(value, call))
                if keyword == "key":
                    call.keywords["key"] = returned[-1]
                else:
                    self.library.stored(returned[-1])
        if call.last == "pipe" and returned:
            return returned[0]
        result = self.library.call(call, returned)
        if call.receiver and isinstance(call.node.func, ast.Attribute):
            self._change(call, call.receiver, call.node.func.value, result)
        return result

    def _call_back(self, function: Value, call: Call) -> Value:
        data = call.receiver or next((v for v in call.args if v is not function), ANY)
        by_column = call.last == "apply" and not data.column and "axis" not in call.keywords
        args = [data] if by_column or call.last in ("pipe", "assign", "transform") else []
        each = not args and call.last in _MAPS
        if each:
            args = [replace(element(call.args[-1] if call.args[1:] else data), const=UNKNOWN)]
        seeded = self.seeding.seeded
        in_worker = call.name == "joblib.delayed" and self.randomness.parallel
        if in_worker and self.watch.from_entry:
            self.seeding.seeded = set()
        self.watch.loops += each
        result = self.apply(function, Call(call.node, "", "", None, args, {}, not function.ref))
        self.watch.loops -= each
        if in_worker:
            self.seeding.seeded = seeded
        return result

    def _change(self, call: Call, receiver: Value, target: ast.expr, result: Value) -> None:
        """Account for a method that changes what it is called on."""
        in_place = "inplace" in call.keywords and call.keywords["inplace"].const is True
        if call.last == "sort" or (in_place and call.last.startswith("sort_")):
            self.ordering.looked_at(receiver)
            self.update(target, replace(receiver, order=None, origin="sorted"))
        elif in_place:
            self.update(target, replace(receiver, marks=result.marks))
        elif call.last in _GROWS and call.values and not receiver.code:
            added = call.values[-1]
            many = call.last in ("extend", "update")
            grown = blend([receiver, added], receiver.kind)
            grown.item = replace(element(added) if many else added, const=UNKNOWN)
            grown.depth, grown.order = receiver.depth, receiver.order
            if receiver.kind == "set":
                grown = as_set(grown)
            elif receiver.kind == "dict":
                grown.volatile = ""
                if receiver.fields is not None and not call.args:
                    grown.fields = receiver.fields | call.keywords
            elif call.last not in ("add", "update"):
                self.library.stored(added)
                grown.order = self.ordering.filled(receiver)
                if many or added.kind not in ("set", "dict"):
                    grown.order = grown.order or self.ordering.fix(added, call.node)
            self.update(target, grown)
