"""The rules for Python. The interpreter passes them each library call, and each use of a value.

A rule that sees a possible fault adds a `Candidate`, and attaches it to the call's result: as a
taint, or as the value's order. Whatever is computed from that value carries it along, until
something confirms it (the hash picks a bucket) or dismisses it (the draw is passed to `sleep`).
"""

import re
from functools import cache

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

# A third of all calls are of these, which no rule needs to see unless they are given a candidate.
_INERT = re.compile(
    r"builtins\.(len|print|isinstance|range|int|float|bool|str|open|\w+attr|type|\w*Error)$"
    r"|os\.path\.|text:|parser:|list:append|(numpy|torch)\.(zeros|ones|full|empty|arange)$"
)


class Rules:
    """Holds every Python rule, and forwards the interpreter's events to them."""

    def __init__(self, context: Context) -> None:
        self._is_data_code = context.is_data_code
        self.leakage = Leakage(context)
        self.reach = Reach(context, self.leakage.partitions)
        self.seeding = Seeding(context, self.reach)
        self.randomness = Randomness(context, self.seeding, self.reach)
        self.repeats = Repeats(context)
        self.hashing = Hashing(context)
        self.ordering = Ordering(context, self.reach)

    def on_call(self, call: Call, result: Value) -> Value:
        """Run the rules on a library call, and return its result with their candidates attached."""
        if _is_inert(call.name) and not (self.ordering.loops or _has_candidates(call)):
            return result
        result = self.hashing.on_call(call, result)
        self.seeding.on_call(call)
        result = self.randomness.on_call(call, result)
        if self._is_data_code:
            result = self.leakage.on_call(call, result)
        result = self.repeats.on_call(call, result)
        result = self.ordering.on_call(call, result)
        result = self.reach.on_call(call, result)
        for keyword, value in call.keywords.items():
            self.on_named(keyword, value)
        return replace(result, depth=len(self.ordering.loops)) if self.ordering.loops else result

    def on_named(self, name: str, value: Value) -> None:
        """Tell the rules that a value got a variable, key, argument or function name."""
        if value.items:
            self.randomness.on_list_named(name)
        if value.taints:
            self.leakage.scores.stored[name] = value.taints_of("score")
            non_data.dismiss_by_name(name, value)
            self.reach.on_named(name, value)
            self.hashing.on_named(name, value)

    def on_stored(self, value: Value) -> None:
        """Tell the rules that a value was stored in a collection or a table."""
        if value.taints:
            self.hashing.on_kept(value)
            self.randomness.on_stored(value)

    def on_bucketed(self, value: Value) -> None:
        """Tell the rules that a value was bucketed or thresholded, as in `x % 10` or `x < 0.2`."""
        if value.taints:
            self.hashing.on_bucketed(value)
            self.randomness.on_decision(value)


@cache
def _is_inert(name: str) -> bool:
    return _INERT.match(name) is not None


def _has_candidates(call: Call) -> bool:
    for value in [call.receiver, *call.values] if call.receiver else call.values:
        if value.taints or value.order or value.items or value.fields:
            return True
    return False
