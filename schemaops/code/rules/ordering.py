"""`unstable-order`: sets and directory listings, where their order is kept."""

import ast

from msgspec.structs import replace

from schemaops.code.facts import orders
from schemaops.code.facts.draws import look_up
from schemaops.code.rules.watch import Watch
from schemaops.code.values import TEXT, Call, Site, Suspect, Value, element

_SORT = "Wrap it in `sorted(...)`."
_WORDS = {
    "set": ("A set's order is kept here, and for text it differs in every process.", _SORT),
    "listing": ("A directory listing's order is kept here, and it differs between disks.", _SORT),
    "polars": (
        "polars gives these rows in another order on each run, and that order is kept.",
        "Pass `maintain_order=True`, or sort the result.",
    ),
}
# Not yet fixed into an order, so not yet anywhere.
_SET = Suspect("unstable-order", "set", Site(0, (0, 0)), *_WORDS["set"])
_LISTING = Suspect("unstable-order", "listing", Site(0, (0, 0)), *_WORDS["listing"])
_WRITES = frozenset("write writerow writerows writelines".split())
_FRAME_USES = frozenset(
    """head tail sample slice limit with_row_index with_row_count to_list to_numpy write_csv
    write_parquet sink_parquet sink_csv write_ndjson""".split()
)
Node = ast.expr | ast.stmt


def as_set(value: Value) -> Value:
    # Numbers hash the same in every process.
    stable = element(value).kind == "number"
    return replace(value, kind="set", order=None if stable else _SET)


class Ordering:
    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        # The loops under way over something unordered.
        self.loops: list[Suspect] = []
        self._used: set[Suspect] = set()

    def fix(self, value: Value, node: Node) -> Suspect | None:
        """The value's order is fixed here, unless that happened before."""
        order = value.order
        if order is None or order.site.line:
            return order
        return self._watch.suspect(order.rule, order.topic, node, order.message, order.hint)

    def keep(self, value: Value, node: Node, decides: bool = False) -> None:
        if order := self.fix(value, node):
            self.convict(order, decides)

    def convict(self, order: Suspect, decides: bool = False) -> None:
        watch = self._watch
        order.guilty |= watch.data_code or (decides and watch.from_entry)
        if decides and watch.data_code and order.topic == "listing":
            order.severity = "error"

    def escapes(self, value: Value, node: Node) -> None:
        """The value goes out of sight. A set is still a set there."""
        if value.order and value.kind not in ("set", "dict", "polars"):
            self.keep(value, node)
        for part in (*(value.items or ()), *(value.fields or {}).values()):
            if part.order and part.kind not in ("set", "dict", "polars"):
                self.keep(part, node)

    def looked_at(self, value: Value) -> None:
        if value.order:
            self._used.add(value.order)

    def left_over(self, value: Value) -> None:
        """A module's variable that nothing here uses is there for others."""
        order = value.order
        if (
            order
            and order.site.line
            and order not in self._used
            and value.kind in ("list", "tuple")
        ):
            self.convict(order)

    def call(self, call: Call, result: Value) -> Value:
        receiver, last = call.receiver, call.last
        if call.name in orders.LISTINGS or (
            receiver and last in orders.LISTING_METHODS and receiver.kind in ("", "path")
        ):
            return self._listing(call)
        if call.name in ("builtins.set", "builtins.frozenset"):
            self.looked_at(call.first)
            return as_set(replace(result, item=element(call.first)))
        if (
            call.name in ("polars:unique", "polars:group_by")
            and "maintain_order" not in call.keywords
        ):
            suspect = self._watch.suspect("unstable-order", "polars", call.node, *_WORDS["polars"])
            return replace(result, order=suspect)
        consumes = last in _WRITES or call.name.startswith(("generator:", "digest:update"))
        if self.loops and consumes and not (receiver and receiver.origin == "loop"):
            self.convict(self.loops[-1])
        if receiver and (receiver.order or receiver.kind == "set"):
            result = self._method(call, receiver, result)
        unordered = next((value for value in call.values if value.order), None)
        if last in orders.INDIFFERENT or last.endswith(("Error", "Exception", "Warning")):
            for value in call.values:
                self.looked_at(value)
            return result
        use = look_up(orders.USES, call.name) or (
            "decides" if call.name.startswith("generator:") else ""
        )
        if unordered is None:
            for value in call.values if not use and last != "append" else ():
                self.escapes(value, call.node)
        elif use == "passes":
            return replace(
                result, order=unordered.order, item=element(unordered) if last != "map" else None
            )
        elif use == "fixes" or (last == "join" and receiver and receiver.kind == "text"):
            return replace(result, order=self.fix(unordered, call.node))
        elif use == "numbers":
            return replace(result, order=self.fix(unordered, call.node), kind="numbered")
        elif use or last in _WRITES:
            self.keep(unordered, call.node, decides=bool(use))
        elif last not in ("append", "extend", "add"):
            self.escapes(unordered, call.node)
        return result

    def _listing(self, call: Call) -> Value:
        if call.name == "os.walk":
            names = Value(kind="list", item=TEXT, order=_LISTING)
            return Value(kind="walk", item=Value(items=(TEXT, names, names)), order=_LISTING)
        item = Value(kind="path") if call.receiver else TEXT
        return Value(kind="list", item=item, order=_LISTING)

    def _method(self, call: Call, receiver: Value, result: Value) -> Value:
        last = call.last
        if receiver.kind == "set":
            return replace(receiver, items=None) if last in orders.SET_ALGEBRA else result
        if last in orders.SORTS or last in orders.INDIFFERENT - {
            "drop",
            "dropna",
            "drop_duplicates",
        }:
            self.looked_at(receiver)
            return result
        if receiver.kind == "polars":
            if last in _FRAME_USES:
                self.keep(receiver, call.node)
        elif last in ("index", "pop") or (last.startswith(("to_", "save")) and last != "to_numpy"):
            self.keep(receiver, call.node)
        elif last in ("get", "groupby"):
            return result
        return replace(result, order=receiver.order)
