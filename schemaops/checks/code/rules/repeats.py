"""`unseeded-random`: find seeds that never advance, so that the same numbers are drawn again."""

import ast

from msgspec.structs import replace

from schemaops.checks.code.candidates import Candidate
from schemaops.checks.code.facts.tables import words
from schemaops.checks.code.rules.context import Context
from schemaops.checks.code.syntax import assigned_names, callee_text
from schemaops.checks.code.values import Call, Value
from schemaops.core.text import quote

# The functions of `jax.random` that draw no numbers from their key.
_KEY_FUNCTIONS = words("PRNGKey key split fold_in clone key_data key_dtype key_impl wrap_key_data")
_SAMPLER = (
    "`DistributedSampler` shuffles in the same order each epoch, as `set_epoch` is never called.",
    "Call `sampler.set_epoch(epoch)` at the start of each epoch.",
)


class Repeats:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._samplers: list[Candidate] = []
        self._sets_epoch = False

    def on_call(self, call: Call, result: Value) -> Value:
        if call.last == "set_epoch":
            self._sets_epoch = True
        elif call.last == "DistributedSampler" and call.name.startswith("torch."):
            shuffle = call.given("shuffle", 3)
            if not call.incomplete and (shuffle is None or shuffle.const is True):
                sampler = self._context.add("unseeded-random", "sampler", call.node, *_SAMPLER)
                self._samplers.append(sampler)
                return result.tainted(sampler)
        return result

    def on_iterated(self, loader: Value) -> None:
        for sampler in loader.taints_of("sampler"):
            # A single pass needs no other order.
            sampler.confirmed |= self._context.is_executed and self._context.loops > 0

    def use_key(self, call: Call) -> Value | None:
        """Report a reused JAX key, and return the key marked as used if the call draws from it."""
        if call.last in _KEY_FUNCTIONS or not isinstance(key := call.node.args[0], ast.Name):
            return None
        context = self._context
        loops = context.frames[-1].loops
        if call.first.trait == "used key" or (loops and key.id not in assigned_names(loops[-1])):
            message = (
                f"{quote(callee_text(call.node))} draws from a key that was already used, "
                "so its numbers are not independent of the earlier ones."
            )
            hint = "Take a new key for each draw, as in `key, subkey = jax.random.split(key)`."
            context.add("unseeded-random", "", call.node, message, hint).confirmed = True
        return replace(call.first, trait="used key")

    def finish(self) -> None:
        for sampler in self._samplers:
            sampler.dismissed = self._sets_epoch
