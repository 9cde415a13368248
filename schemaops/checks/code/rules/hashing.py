"""`unstable-hash`: find hashes that change between runs and are stored or assign buckets."""

import re

from msgspec.structs import replace

from schemaops.checks.code.candidates import Candidate, Category
from schemaops.checks.code.facts import seeds
from schemaops.checks.code.facts.return_types import DIGESTS
from schemaops.checks.code.facts.tables import words
from schemaops.checks.code.flow.scopes import Instance
from schemaops.checks.code.rules.context import Context
from schemaops.checks.code.rules.non_data import dismiss
from schemaops.checks.code.syntax import callee_text
from schemaops.checks.code.values import Call, Value, derived_from
from schemaops.core.text import quote

_CATEGORIES: tuple[Category, ...] = ("hash", "digest", "id", "bucket")
_MEANT_TO_DIFFER = re.compile(
    r"(^|_)(nonce|token|secret|password|csrf|etag|boundary|signature|tmp|temp|scratch|run|request|"
    r"trace|span|job|correlation|experiment|invocation|upload|lock)(_|$)|session_?(id|key)",
    re.IGNORECASE,
)
_TAKES_SEED = re.compile(r"seed|^(default_rng|RandomState|Random|PRNGKey)", re.IGNORECASE)
_STORES = words("open write writerow dump dumps DataFrame Series array assign with_columns")
_USE_A_DIGEST = "Use a digest, such as `zlib.crc32(str(key).encode())` or `hashlib.sha256`."
_POLARS = "The hash of polars changes between its versions, and the rows it picks with it."


class Hashing:
    def __init__(self, context: Context) -> None:
        self._context = context

    def on_call(self, call: Call, result: Value) -> Value:
        if call.name == "builtins.hash":
            return self._builtin_hash(call, result)
        if call.name in ("polars:hash", "polars:hash_rows"):
            candidate = self._add("hash", call, _POLARS, _USE_A_DIGEST)
            candidate.about = "polars"
            return result.tainted(candidate)
        if call.name == "digest:update" or DIGESTS[call.name]:
            return self._digest(call, result)
        for value in call.values:
            if value.taints and value.taints_of(*_CATEGORIES):
                self._on_passed(call, value)
        return result

    def on_kept(self, value: Value) -> None:
        """Report any unstable hash in a value that is stored or used as a sort key."""
        for candidate in value.taints_of("hash", "digest"):
            candidate.confirmed |= self._context.handles_data

    def on_bucketed(self, value: Value) -> None:
        """Report any unstable hash in a value that picks a bucket or seeds a generator."""
        for candidate in value.taints_of(*_CATEGORIES):
            candidate.category, candidate.confirmed = "bucket", True
            if candidate.about != "polars" and self._context.uses_data_library:
                candidate.severity = "error"

    def on_named(self, name: str, value: Value) -> None:
        for candidate in value.taints_of("digest"):
            if _MEANT_TO_DIFFER.search(name.replace("-", "_")):
                candidate.category, candidate.confirmed = "id", False

    def _on_passed(self, call: Call, value: Value) -> None:
        last, keywords = call.last, call.keywords
        is_sort_key = last.startswith("sort") and value is keywords.get("key")
        if _TAKES_SEED.search(last) or value in map(keywords.get, seeds.KEYWORDS):
            self.on_bucketed(value)
        elif last in _STORES or last.startswith(("to_", "save")) or is_sort_key:
            self.on_kept(value)
        elif call.name in ("builtins.set", "builtins.frozenset"):
            # A set of hashes is for looking things up within the process.
            for candidate in value.taints_of("hash"):
                candidate.category, candidate.confirmed = "id", False

    def _builtin_hash(self, call: Call, result: Value) -> Value:
        key, context = call.first, self._context
        if any("hash__" in f.function or "__eq__" in f.function for f in context.frames):
            return result
        if key.volatile:
            return self._digest(call, result)
        if _has_stable_hash(key):
            return result
        what, hint = "text", _USE_A_DIGEST
        if not _holds_text(key):
            what = "text, dates and most objects"
            hint += " For an integer, write `hash(int(key))`."
        candidate = self._add("hash", call, f"`hash()` of {what} differs in every process.", hint)
        if _holds_text(key) and context.uses_data_library:
            candidate.severity = "error"
        return result.tainted(candidate)

    def _digest(self, call: Call, result: Value) -> Value:
        key = derived_from(call.values)
        result = replace(result, kind=result.kind or "digest")
        if not key.volatile or key.taints_of(*_CATEGORIES):
            return result
        message = (
            f"The key of {quote(callee_text(call.node))} holds a value from {key.volatile}, "
            "so it differs between runs."
        )
        hint = "Hash only the record's own fields and a constant salt."
        candidate = self._add("digest", call, message, hint)
        candidate.confirmed = self._context.is_data_code
        # Dismiss the random draws in the key, so that one cause gives one finding.
        dismiss(key, "scalar", "draw", "entropy")
        result = result.tainted(candidate)
        self.on_named(self._context.function_name, result)
        return result

    def _add(self, category: Category, call: Call, message: str, hint: str) -> Candidate:
        return self._context.add("unstable-hash", category, call.node, message, hint)


def _has_stable_hash(value: Value) -> bool:
    if value.items:
        return all(map(_has_stable_hash, value.items))
    if isinstance(instance := value.code, Instance):
        if instance.of.find("__hash__"):
            return True
        return bool(instance.names) and not any(map(_holds_text, instance.names.values()))
    return value.kind == "number" or (value.kind == "set" and not value.order)


def _holds_text(value: Value) -> bool:
    return value.kind in ("text", "path") or any(map(_holds_text, value.items or ()))
