"""`unstable-hash`: hashes that change between runs, where they decide something."""

import ast
import re

from msgspec.structs import replace

from schemaops.code.facts.draws import SEED_KEYWORDS, look_up
from schemaops.code.facts.kinds import DIGESTS
from schemaops.code.rules.watch import Watch, spelled
from schemaops.code.values import Call, Suspect, Value, blend, element
from schemaops.text import quote

_MEANT_TO_DIFFER = re.compile(
    r"(^|_)(nonce|token|secret|password|csrf|etag|boundary|signature|tmp|temp|scratch|run|request|"
    r"trace|span|job|correlation|experiment|invocation|upload|lock)(_|$)|session_?(id|key)",
    re.IGNORECASE,
)
_SEEDS = re.compile(r"seed|^(default_rng|RandomState|Random|PRNGKey)", re.IGNORECASE)
_STORES = frozenset("write writerow dump dumps DataFrame Series array assign with_columns".split())
_STABLE_HINT = "Use a digest, such as `zlib.crc32(str(key).encode())` or `hashlib.sha256`."


def _is_stable(value: Value) -> bool:
    if value.items:
        return all(map(_is_stable, value.items))
    return value.kind == "number"


def _is_text(value: Value) -> bool:
    return value.kind in ("text", "path") or any(map(_is_text, value.items or ()))


class Hashing:
    def __init__(self, watch: Watch) -> None:
        self._watch = watch

    def call(self, call: Call, result: Value) -> Value:
        if call.name == "builtins.hash":
            return self._builtin(call, result)
        if call.name in ("polars:hash", "polars:hash_rows"):
            message = (
                "The hash of polars changes between its versions, and the rows it picks with it."
            )
            return result.marked(self._suspect("hash", call, message, _STABLE_HINT))
        if call.name == "digest:update" or look_up(DIGESTS, call.name):
            return self._digest(call, result)
        if _SEEDS.search(call.last) or call.last in _STORES:
            for value in call.values:
                self.decides(value)
        for keyword in SEED_KEYWORDS:
            if keyword in call.keywords:
                self.decides(call.keywords[keyword])
        return result

    def decides(self, value: Value) -> None:
        """The value picks a bucket, seeds a generator or is stored."""
        watch = self._watch
        for suspect in value.suspects("hash", "digest"):
            suspect.guilty |= watch.data_code or watch.from_entry

    def bucketed(self, value: Value) -> None:
        for suspect in value.suspects("hash", "digest"):
            suspect.guilty = True
            if suspect.topic == "digest":
                suspect.topic = "hash"
                suspect.severity = "error" if self._watch.data_code else "warning"

    def named(self, name: str, value: Value) -> None:
        if _MEANT_TO_DIFFER.search(name):
            for suspect in value.suspects("digest"):
                suspect.topic, suspect.guilty = "hash", False
                suspect.about = "id"

    def _suspect(self, topic: str, call: Call, message: str, hint: str) -> Suspect:
        return self._watch.suspect("unstable-hash", topic, call.node, message, hint)

    def _builtin(self, call: Call, result: Value) -> Value:
        key, watch = call.first, self._watch
        if any("hash__" in frame.name or "__eq__" in frame.name for frame in watch.frames):
            return result
        if key.volatile:
            return self._digest(call, result)
        if _is_stable(key):
            return result
        known = _is_text(key)
        what = "text" if known else "text, dates and most objects"
        suspect = self._suspect(
            "hash", call, f"`hash()` of {what} differs in every process.", _STABLE_HINT
        )
        suspect.severity = "error" if known and watch.data_code else "warning"
        return result.marked(suspect)

    def _digest(self, call: Call, result: Value) -> Value:
        key = blend(call.values)
        result = replace(result, kind=result.kind or "digest")
        if not key.volatile or key.suspects("hash", "digest"):
            return result
        message = f"The key of {quote(spelled(call.node))} holds a value from {key.volatile}, so the hash differs between runs."
        suspect = self._suspect(
            "digest", call, message, "Hash only the record's own fields and a constant salt."
        )
        suspect.guilty = self._watch.data_code
        for draw in key.suspects("scalar", "draw"):
            # One cause, one finding.
            draw.cleared = True
        self.named(self._watch.function, result := result.marked(suspect))
        return result


def hashed_element(call: Call) -> Value:
    """Return what `hash` is applied to in `column.map(hash)` or `map(hash, keys)`."""
    source = call.receiver or next((value for value in call.args if not value.ref), Value())
    return element(source)


def is_bucketing(operator: ast.operator) -> bool:
    return isinstance(operator, ast.Mod | ast.BitAnd | ast.Div | ast.FloorDiv | ast.RShift)
