"""`unstable-order`: find code whose output depends on the order of a set or directory listing.

A set or a lazy listing is harmless in itself. `list(...)` or a loop materializes its order, and a
candidate is added on that line. The candidate is confirmed when the order is kept: written,
enumerated, sliced, or passed to code that the analysis cannot read.
"""

import ast

from msgspec.structs import replace

from schemaops.checks.code.candidates import CHANGES_RESULTS, Candidate, Category, Fix
from schemaops.checks.code.facts import orders
from schemaops.checks.code.facts.random_calls import RANDOM_CALLS
from schemaops.checks.code.rules.context import Context
from schemaops.checks.code.rules.reach import Reach
from schemaops.checks.code.rules.unordered import (
    NO_SITE,
    as_set,
    listing_of,
    set_named,
    sorting_fix,
)
from schemaops.checks.code.syntax import Node, last_name, only_shows
from schemaops.checks.code.values import ANY, NUMBER, Call, Value, element, instance_of
from schemaops.core.text import quote

_RULE = "unstable-order"
_POLARS = (
    "polars gives these rows in another order on each run, and that order is kept.",
    "Pass `maintain_order=True`, or sort the result.",
)
_RESHUFFLED = (
    "This is shuffled anew on each pass, so `take` and `skip` mix their rows, even with a seed.",
    "Pass `reshuffle_each_iteration=False`, or split before shuffling.",
)


class Ordering:
    def __init__(self, context: Context, reach: Reach) -> None:
        self._context, self._reach = context, reach
        # The orders of the enclosing loops over unordered collections.
        self.loops: list[Candidate] = []
        # The orders of tables and arrays, which count unless they are sorted or aggregated.
        self._of_tables: set[Candidate] = set()
        self._used: set[Candidate] = set()

    def materialize(
        self, value: Value, node: Node, written: ast.expr | None = None
    ) -> Candidate | None:
        """Return the value's order, which is materialized at this node unless it was before.

        `written` is the value's own expression, which a fix can sort.
        """
        order = value.order
        if order is None or order.site is not NO_SITE:
            return order
        candidate = self._context.add(_RULE, order.category, node, order.message, order.hint)
        if written and not candidate.site.external:
            candidate.fix = sorting_fix(value, written, node)
        return candidate

    def keep(self, value: Value, node: Node) -> Candidate | None:
        if order := self.materialize(value, node):
            self.confirm(order)
        return order

    def confirm(self, order: Candidate) -> None:
        context = self._context
        for kept in (order, *order.linked):
            if kept.category != "id set" and not (kept.site.external and context.in_other_module):
                kept.confirmed |= context.handles_data

    def chosen_by(self, order: Candidate, value: Value, is_result: bool = False) -> Value:
        """Report an order that picks this value. `is_result` if it is a numbering or a split."""
        for kept in (order, *order.linked):
            kept.confirmed = True
            if kept.fix:
                kept.fix.risk = kept.fix.risk or CHANGES_RESULTS
            if self._context.uses_data_library and kept.category == "listing":
                kept.severity, value = "error", value.tainted(kept)
                self._reach.watch(kept, "selects", "result" if is_result else "output")
        return value

    def after_adding_to(self, collection: Value) -> Candidate | None:
        """Return the collection's order, with that of the loops begun since it was made."""
        found = [order for order in (collection.order, *self.loops[collection.depth :]) if order]
        if found and found[0].site is not NO_SITE:
            found[0].linked = tuple({*found[0].linked, *found[1:]})
        return found[0] if found else None

    def after_stacking(self, before: Value, table: Value) -> Value:
        """A table grows with each iteration, as in `whole = concat([whole, part])`."""
        if order := self.after_adding_to(before):
            self._of_tables.add(order)
        return replace(table, order=order or table.order, depth=before.depth)

    def on_used(self, value: Value) -> None:
        if value.order:
            self._used.add(value.order)

    def on_escape(self, value: Value, node: Node) -> None:
        """The value is passed to unknown code. A set is harmless there, since it stays a set."""
        for part in value.with_parts():
            if part.order and part.kind not in ("set", "dict", "polars"):
                self.keep(part, node)

    def on_exported(self, value: Value) -> None:
        """A variable or attribute that this file never uses is meant for other modules."""
        order = value.order if value.kind in ("list", "tuple") else None
        if order and order.site is not NO_SITE and order not in self._used:
            self.confirm(order)

    def finish(self) -> None:
        for order in self._of_tables:
            self.confirm(order)

    def on_call(self, call: Call, result: Value) -> Value:
        if made := self._unordered_result(call, result):
            return made
        receiver = call.receiver
        if self.loops:
            result = self._call_in_loop(call, result)
        if receiver and call.name == "tfdata:skip":
            for candidate in receiver.taints_of("reshuffled"):
                candidate.confirmed = True
        if receiver and (receiver.order or receiver.kind == "set"):
            result = self._method_of_unordered(call, receiver, result)
        if call.last in orders.SORTS:
            result = replace(result, trait="sorted")
        for value in call.values:
            if value.order or value.items or value.fields:
                return self._passed_collections(call, result)
        return result

    def _unordered_result(self, call: Call, result: Value) -> Value | None:
        name, receiver = call.name, call.receiver
        may_be_path = receiver and receiver.kind in ("", "path")
        if name in orders.LISTINGS or (may_be_path and call.last in orders.LISTING_METHODS):
            listing = listing_of(call)
            if name in orders.LISTS:
                listing.order = self.materialize(listing, call.node, call.node)
            return listing
        if name in ("builtins.set", "builtins.frozenset") or name.startswith("builtins.set."):
            self._on_order_ignored(call.first, "set")
            members = as_set(replace(result, item=element(call.first)))
            return set_named(call.first.column or "".join(map(last_name, call.node.args)), members)
        if name in ("polars:unique", "polars:group_by"):
            maintains = call.keywords.get("maintain_order")
            if maintains is None or maintains.const is False:
                order = self._add_for_option("", call, "maintain_order=True", *_POLARS)
                return replace(result, order=order)
        elif name == "tfdata:shuffle" and "reshuffle_each_iteration" not in call.keywords:
            option = "reshuffle_each_iteration=False"
            return result.tainted(self._add_for_option("reshuffled", call, option, *_RESHUFFLED))
        elif name == "collections.defaultdict" and call.first.ref == "builtins.set":
            return replace(result, item=as_set(ANY))
        return None

    def _add_for_option(
        self, category: Category, call: Call, option: str, message: str, hint: str
    ) -> Candidate:
        candidate = self._context.add(_RULE, category, call.node, message, hint)
        if option.partition("=")[0] not in call.keywords and not candidate.site.external:
            candidate.fix = Fix("argument", call.node, option, f"Pass {quote(option)}")
        return candidate

    def _call_in_loop(self, call: Call, result: Value) -> Value:
        """Each iteration of an unordered loop may take the next id, line or random number."""
        if call.last == "setdefault" and "len(" in ast.unparse(call.node):
            self.chosen_by(self.loops[-1], result, is_result=True)
        advances = call.last in orders.WRITES or call.name.startswith(
            ("generator:", "digest:update")
        )
        if advances and call.receiver:
            for order in self.loops[call.receiver.depth :]:
                self.confirm(order)
        draw = (
            RANDOM_CALLS[call.name] if call.name.startswith(("random.", "numpy.random.")) else None
        )
        is_seeded_draw = draw and draw.generator and not result.volatile
        for order in self.loops if is_seeded_draw else ():
            result = self.chosen_by(order, result)
        return result

    def _method_of_unordered(self, call: Call, receiver: Value, result: Value) -> Value:
        last = call.last
        if receiver.kind == "set":
            return replace(receiver, items=None) if last in orders.SET_ALGEBRA else result
        by_group = receiver.kind == "polars" and receiver.role == "grouped"
        if last in orders.ORDER_INSENSITIVE and not (last.startswith("drop") or by_group):
            self._on_order_ignored(receiver, last)
            return replace(result, trait="sorted")
        if receiver.kind == "polars":
            if last in orders.POLARS_USES:
                self.keep(receiver, call.node)
        elif last in ("index", "pop") or (last.startswith(("to_", "save")) and last != "to_numpy"):
            self.keep(receiver, call.node)
        elif last == "get":
            return result
        elif receiver.kind == "dict" and last in ("items", "keys"):
            return replace(result, order=receiver.order, kind="dict")
        return replace(result, order=receiver.order)

    def _passed_collections(self, call: Call, result: Value) -> Value:
        """The arguments are unordered, or may hold something that is."""
        last, values = call.last, list(call.args)
        for keyword, value in call.keywords.items():
            if keyword in orders.LOOKUPS:
                self.on_used(value)
            else:
                values.append(value)
        if last in orders.ORDER_INSENSITIVE or last.endswith(("Error", "Exception", "Warning")):
            for value in values:
                self._on_order_ignored(value, last)
            return result
        if call.name == "builtins.dict" and not call.args:
            # `dict(words=words)` only holds its arguments, as `{"words": words}` does.
            return result
        use = "selects" if call.name.startswith("generator:") else orders.USES[call.name]
        if unordered := next((value for value in values if value.order), None):
            return self._passed_unordered(call, unordered, use, result)
        if not use and last != "append":
            for value in values:
                self.on_escape(value, call.node)
        return result

    def _passed_unordered(
        self, call: Call, unordered: Value, use: orders.Use | None, result: Value
    ) -> Value:
        last, node = call.last, call.node
        if call.name == "builtins.next":
            # The usual way to take the only member, or the only file that matches.
            return result
        if call.name == "builtins.dict" and unordered.kind == "numbered":
            use = "selects"
        elif call.name == "builtins.str" and only_shows(self._context.statement):
            return result
        elif last == "join" and call.receiver and call.receiver.kind == "text":
            use = "materializes"
        elif call.name in ("polars:select", "polars:with_columns"):
            return replace(result, order=unordered.order)
        elif _converts_to_numbers(call, unordered):
            self.on_used(unordered)
            return result
        if use in ("materializes", "stacks", "enumerates", "selects") or last in orders.WRITES:
            unordered = replace(
                unordered, order=self.materialize(unordered, node, call.node_of(unordered))
            )
        match use:
            case "lazy":
                item = None if last == "map" else element(unordered)
                return replace(result, order=unordered.order, item=item)
            case "materializes":
                return replace(result, order=unordered.order)
            case "stacks" if order := unordered.order:
                self._of_tables.add(order)
                return replace(result, order=order)
            case "enumerates":
                return replace(result, order=unordered.order, kind="numbered")
            case "selects" if order := unordered.order:
                is_result = last in ("dict", "train_test_split")
                return self.chosen_by(order, result, is_result)
            case _ if last in orders.WRITES:
                self.keep(unordered, node)
            case _ if last not in ("append", "extend", "add"):
                self.on_escape(unordered, node)
        return result

    def _on_order_ignored(self, value: Value, function: str) -> None:
        self.on_used(value)
        if value.order and function in orders.REDUCTIONS:
            self._of_tables.discard(value.order)


def _converts_to_numbers(call: Call, unordered: Value) -> bool:
    """`torch.tensor(list(members))` works only on numbers, whose order in a set is stable."""
    order, dtype = unordered.order, instance_of(call.keywords.get("dtype", ANY))
    if order is None or not (dtype is NUMBER or call.name == "torch.tensor"):
        return False
    match call.node.args:
        case [ast.Call(func=ast.Name(id="list"), args=[ast.Name() | ast.Attribute()]), *_]:
            # Materialized by this `list` call, so it holds the set's own members.
            return order.site.line >= call.node.lineno
    return unordered.kind == "set"
