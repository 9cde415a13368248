"""The rules for Python. The interpreter passes them each library call, and each use of a value.

A rule that sees a possible fault adds a `Candidate`, and attaches it to the call's result: as a
taint, or as the value's order. Whatever is computed from that value carries it along, until
something confirms it (the hash picks a bucket) or dismisses it (the draw is passed to `sleep`).
"""

from msgspec.structs import replace

from schemaops.checks.code.rules import non_data
from schemaops.checks.code.rules.context import Context
from schemaops.checks.code.rules.hashing import Hashing
from schemaops.checks.code.rules.leakage import Leakage
from schemaops.checks.code.rules.ordering import Ordering
from schemaops.checks.code.rules.randomness import Randomness
from schemaops.checks.code.rules.reach import Reach
from schemaops.checks.code.rules.repeats import Repeats
from schemaops.checks.code.rules.seeding import Seeding
from schemaops.checks.code.values import Call, Value


class Rules:
    """All the rules, and the events that concern more than one of them."""

    def __init__(self, context: Context) -> None:
        self.seeding = Seeding(context)
        self.reach = Reach(context)
        self.randomness = Randomness(context, self.seeding, self.reach)
        self.repeats = Repeats(context)
        self.hashing = Hashing(context)
        self.ordering = Ordering(context)
        self.leakage = Leakage(context)

    def on_call(self, call: Call, result: Value) -> Value:
        """Return the result of a library's call, with what the rules have attached to it."""
        result = self.hashing.on_call(call, result)
        self.seeding.on_call(call)
        result = self.randomness.on_call(call, result)
        result = self.leakage.on_call(call, result)
        result = self.repeats.on_call(call, result)
        result = self.ordering.on_call(call, result)
        result = self.reach.on_call(call, result)
        for keyword, value in call.keywords.items():
            self.on_named(keyword, value)
        return replace(result, depth=len(self.ordering.loops)) if self.ordering.loops else result

    def on_named(self, name: str, value: Value) -> None:
        """The value gets a name: that of a variable, a key, an argument or its function."""
        if value.taints:
            non_data.dismiss_by_name(name, value)
            self.reach.on_named(name, value)
            self.hashing.on_named(name, value)

    def on_stored(self, value: Value) -> None:
        """The value is put into a collection or a table."""
        if value.taints:
            self.hashing.on_kept(value)
            self.randomness.on_stored(value)

    def on_bucketed(self, value: Value) -> None:
        """The value is divided up or compared with a threshold, as in `x % 10` or `x < 0.2`."""
        if value.taints:
            self.hashing.on_bucketed(value)
            self.randomness.on_decision(value)
