"""`unstable-hash`: hashes that change between runs, where they decide something."""

import ast
import re

from msgspec.structs import replace

from schemaops.code.facts import seeds
from schemaops.code.facts.kinds import DIGESTS
from schemaops.code.facts.tables import look_up, words
from schemaops.code.flow.scopes import Instance
from schemaops.code.rules.watch import Watch, spelled
from schemaops.code.values import Call, Suspect, Value, blend
from schemaops.text import quote

_MEANT_TO_DIFFER = re.compile(
    r"(^|_)(nonce|token|secret|password|csrf|etag|boundary|signature|tmp|temp|scratch|run|request|"
    r"trace|span|job|correlation|experiment|invocation|upload|lock)(_|$)|session_?(id|key)",
    re.IGNORECASE,
)
_SEEDS = re.compile(r"seed|^(default_rng|RandomState|Random|PRNGKey)", re.IGNORECASE)
_STORES = words("open write writerow dump dumps DataFrame Series array assign with_columns")
_STABLE_HINT = "Use a digest, such as `zlib.crc32(str(key).encode())` or `hashlib.sha256`."


def _is_stable(value: Value) -> bool:
    if value.items:
        return all(map(_is_stable, value.items))
    if isinstance(instance := value.code, Instance):
        fields = instance.names.values()
        return bool(instance.of.find("__hash__") or (fields and not any(map(_is_text, fields))))
    return value.kind == "number" or (value.kind == "set" and not value.order)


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
            suspect = self._suspect("hash", call, message, _STABLE_HINT)
            suspect.about = "polars"
            return result.marked(suspect)
        if call.name == "digest:update" or look_up(DIGESTS, call.name):
            return self._digest(call, result)
        for value in call.values:
            if value.marks and _SEEDS.search(call.last):
                self.bucketed(value)
            elif value.marks and (call.last in _STORES or call.last.startswith(("to_", "save"))):
                self.decides(value)
        for keyword in seeds.KEYWORDS:
            if keyword in call.keywords:
                self.bucketed(call.keywords[keyword])
        if "key" in call.keywords and call.last.startswith("sort"):
            self.decides(call.keywords["key"])
        return result

    def decides(self, value: Value) -> None:
        """The value is stored, or orders rows."""
        watch = self._watch
        for suspect in value.suspects("hash", "digest"):
            suspect.guilty |= watch.data_code or watch.from_entry

    def bucketed(self, value: Value) -> None:
        """The value picks a bucket or seeds a generator, whatever it has been named."""
        for suspect in value.suspects("hash", "digest", "id"):
            suspect.guilty = True
            if suspect.about != "polars" and self._watch.uses_data_library:
                suspect.severity = "error"
            suspect.topic = "hash"

    def named(self, name: str, value: Value) -> None:
        if _MEANT_TO_DIFFER.search(name.replace("-", "_")):
            for suspect in value.suspects("digest"):
                suspect.topic, suspect.guilty = "id", False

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
        hint = _STABLE_HINT if known else f"{_STABLE_HINT} For an integer, write `hash(int(key))`."
        suspect = self._suspect("hash", call, f"`hash()` of {what} differs in every process.", hint)
        suspect.severity = "error" if known and watch.uses_data_library else "warning"
        return result.marked(suspect)

    def _digest(self, call: Call, result: Value) -> Value:
        key = blend(call.values)
        result = replace(result, kind=result.kind or "digest")
        if not key.volatile or key.suspects("hash", "digest", "id"):
            return result
        what = quote(spelled(call.node))
        message = (
            f"The key of {what} holds a value from {key.volatile}, so it differs between runs."
        )
        suspect = self._suspect(
            "digest", call, message, "Hash only the record's own fields and a constant salt."
        )
        suspect.guilty = self._watch.data_code
        for draw in key.suspects("scalar", "draw", "entropy"):
            # One cause, one finding.
            draw.cleared = True
        self.named(self._watch.function, result := result.marked(suspect))
        return result


def is_bucketing(operator: ast.operator) -> bool:
    return isinstance(operator, ast.Mod | ast.BitAnd | ast.Div | ast.FloorDiv | ast.RShift)
