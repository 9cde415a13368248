"""`unstable-order`: sets and directory listings, where their order is kept."""

import ast
import re

from msgspec.structs import replace

from schemaops.code.facts import orders
from schemaops.code.facts.draws import DRAWS
from schemaops.code.facts.tables import look_up, words
from schemaops.code.rules.watch import Watch, last_name
from schemaops.code.values import NUMBER, TEXT, Call, Site, Suspect, Value, element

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
# Ids are as often numbers as text, so their order counts only where it decides something.
_IDS = Suspect("unstable-order", "ids", Site(0, (0, 0)), *_WORDS["set"])
_LISTING = Suspect("unstable-order", "listing", Site(0, (0, 0)), *_WORDS["listing"])
_RESHUFFLED = (
    "This is shuffled anew on each pass, so `take` and `skip` mix their rows, even with a seed.",
    "Pass `reshuffle_each_iteration=False`, or split before shuffling.",
)
_WRITES = words("write writerow writerows writelines")
_FRAME_USES = words("""head tail sample slice limit with_row_index with_row_count write_csv
    write_parquet to_pandas sink_parquet sink_csv write_ndjson""")
_NUMBERS = re.compile(r"(^|_)(idxs?|index(es)?|indices|positions|years?|nums|numbers)(_|$)")
_ID_NAME = re.compile(r"(^|_)[iu]?ids?$|[a-z](Id|ID)s?$")
Node = ast.expr | ast.stmt


def as_named(name: str, value: Value) -> Value:
    """Tell what a set holds from its name, where nothing else does."""
    if value.order is None or element(value).kind:
        return value
    if _NUMBERS.search(name):
        return as_set(replace(value, item=NUMBER, items=None))
    return replace(value, order=_IDS) if _ID_NAME.search(name) else value


def as_set(value: Value) -> Value:
    # Numbers hash the same in every process.
    member = element(value)
    stable = all(part.kind == "number" for part in member.items or [member])
    order = _IDS if value.order is _IDS and not member.kind else _SET
    return replace(value, kind="set", order=None if stable else order)


class Ordering:
    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        # The loops under way over something unordered.
        self.loops: list[Suspect] = []
        # The orders of tables and arrays, which count unless they are sorted or summed up.
        self._tables: set[Suspect] = set()
        self._used: set[Suspect] = set()

    def fix(self, value: Value, node: Node) -> Suspect | None:
        """The value's order is fixed here, unless that happened before."""
        order = value.order
        if order is None or order.site.line:
            return order
        return self._watch.suspect(order.rule, order.topic, node, order.message, order.hint)

    def filled(self, collection: Value) -> Suspect | None:
        """Return the order of a collection that is added to here."""
        found = [order for order in (collection.order, *self.loops[collection.depth :]) if order]
        if found and found[0].site.line:
            found[0].others = tuple({*found[0].others, *found[1:]})
        return found[0] if found else None

    def stacked(self, before: Value, table: Value) -> Value:
        """A table grows with each round of a loop, as in `all = concat([all, part])`."""
        if order := self.filled(before):
            self._tables.add(order)
        return replace(table, order=order or table.order, depth=before.depth)

    def keep(self, value: Value, node: Node, decides: bool = False) -> None:
        if order := self.fix(value, node):
            self.convict(order, decides)

    def convict(self, order: Suspect, decides: bool = False) -> None:
        watch = self._watch
        for kept in (order, *order.others):
            elsewhere = kept.site.beyond and watch.frames[-1].path != watch.path
            if (elsewhere or kept.topic == "ids") and not decides:
                continue
            kept.guilty |= watch.data_code or watch.from_entry or decides
            if decides and watch.uses_data_library and kept.topic == "listing":
                kept.severity = "error"

    def settle(self) -> None:
        for order in self._tables:
            self.convict(order)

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

    def _ignored(self, value: Value, by: str) -> None:
        self.looked_at(value)
        if value.order and by in orders.REDUCTIONS:
            self._tables.discard(value.order)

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
        if call.name in ("builtins.set", "builtins.frozenset") or call.name.startswith(
            "builtins.set."
        ):
            self._ignored(call.first, "set")
            members = as_set(replace(result, item=element(call.first)))
            return as_named(call.first.column or "".join(map(last_name, call.node.args)), members)
        if (
            call.name in ("polars:unique", "polars:group_by")
            and call.keywords.get("maintain_order", Value(False)).const is False
        ):
            suspect = self._watch.suspect("unstable-order", "polars", call.node, *_WORDS["polars"])
            return replace(result, order=suspect)
        if call.name == "tfdata:shuffle" and "reshuffle_each_iteration" not in call.keywords:
            suspect = self._watch.suspect("unstable-order", "reshuffled", call.node, *_RESHUFFLED)
            return result.marked(suspect)
        if receiver and call.name == "tfdata:skip":
            for suspect in receiver.suspects("reshuffled"):
                suspect.guilty = True
        if call.name == "collections.defaultdict" and call.first.ref == "builtins.set":
            return replace(result, item=as_set(Value()))
        if self.loops and last == "setdefault" and "len(" in ast.unparse(call.node):
            self.convict(self.loops[-1], decides=True)
        consumes = last in _WRITES or call.name.startswith(("generator:", "digest:update"))
        for order in self.loops[receiver.depth :] if consumes and receiver else ():
            self.convict(order)
        if call.name.startswith(("random.", "numpy.random.")) and _is_seeded_draw(call, result):
            for order in self.loops:
                self.convict(order, decides=True)
        if receiver and (receiver.order or receiver.kind == "set"):
            result = self._method(call, receiver, result)
        for keyword in orders.LOOKUPS.intersection(call.keywords):
            self.looked_at(call.keywords.pop(keyword))
        unordered = next((value for value in call.values if value.order), None)
        if last in orders.INDIFFERENT or last.endswith(("Error", "Exception", "Warning")):
            for value in call.values:
                self._ignored(value, last)
            return replace(result, origin="sorted") if last in orders.SORTS else result
        use = look_up(orders.USES, call.name) or (
            "decides" if call.name.startswith("generator:") else ""
        )
        if unordered is None:
            for value in call.values if not use and last != "append" else ():
                self.escapes(value, call.node)
        elif call.name == "builtins.dict" and unordered.kind == "numbered":
            self.keep(unordered, call.node, decides=True)
        elif call.name == "builtins.next":
            # The usual way to take the only member, or the only file that matches.
            return result
        elif call.name in ("polars:select", "polars:with_columns"):
            return replace(result, order=unordered.order)
        elif use == "passes":
            return replace(
                result, order=unordered.order, item=element(unordered) if last != "map" else None
            )
        elif use == "stacks" and (stacked := self.fix(unordered, call.node)):
            self._tables.add(stacked)
            return replace(result, order=stacked)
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
            return Value(kind="walk", order=_LISTING)
        item = Value(kind="path") if call.receiver else TEXT
        listing = Value(kind="list", item=item, order=_LISTING)
        if call.name in orders.LISTS:
            listing.order = self.fix(listing, call.node)
        return listing

    def _method(self, call: Call, receiver: Value, result: Value) -> Value:
        last = call.last
        if receiver.kind == "set":
            return replace(receiver, items=None) if last in orders.SET_ALGEBRA else result
        by_group = receiver.kind == "polars" and "grouped" in (receiver.fields or {})
        if last in orders.INDIFFERENT and not (last.startswith("drop") or by_group):
            self._ignored(receiver, last)
            return replace(result, origin="sorted")
        if receiver.kind == "polars":
            if last in _FRAME_USES:
                self.keep(receiver, call.node)
        elif last in ("index", "pop") or (last.startswith(("to_", "save")) and last != "to_numpy"):
            self.keep(receiver, call.node)
        elif last == "get":
            return result
        elif receiver.kind == "dict" and last in ("items", "keys"):
            return replace(result, order=receiver.order, kind="dict")
        return replace(result, order=receiver.order)


def _is_seeded_draw(call: Call, result: Value) -> bool:
    """Whether it takes the next numbers of one seeded stream, so that the turn decides which."""
    draw = look_up(DRAWS, call.name)
    return bool(draw and draw.generator) and not result.volatile
