"""Recognize random values that never reach the data, such as retry delays and request ids."""

import ast
import re

from schemaops.checks.code.candidates import Category
from schemaops.checks.code.facts.orders import LOGS
from schemaops.checks.code.facts.tables import words
from schemaops.checks.code.syntax import callee_text
from schemaops.checks.code.values import Call, Value, derived_from

_NOT_DATA = re.compile(
    r"(^|_)(jitter(ed)?|backoff|retry|retries|delay|sleep|wait|pause|timeout|countdown|ttl|nonce|"
    r"port|password|secret|otp|user_agents?|proxy|host|endpoint|"
    r"mirror|server|replica|headers|tmp|temp_?(dir|file|name|path)|(package|module)_name|"
    r"suffix|idempotency|(api|auth|access|csrf|session)_?(key|token)|"
    r"(req|request|run|trace|span|job|session|correlation|experiment|message|prediction|task)"
    r"_?(id|name))(_|$)",
    re.IGNORECASE,
)
# What is passed to these is a delay, or an input of which only the shape matters.
_DISCARDS = words("sleep wait call_later Timer retry trace export add_graph summary")
# What `print` and `log` are given may be a script's result.
_LOGGER_METHODS = LOGS - {"print", "log"}
_SHOWS = ("print()", "display()", ".show()", ".head()")
_MIN_ALPHABET_LENGTH = 10


def dismiss(value: Value, *categories: Category) -> None:
    for candidate in value.taints_of(*categories):
        candidate.dismissed = True


def dismiss_by_name(name: str, value: Value) -> None:
    """Dismiss a random value whose name marks it as a delay, an id or a secret."""
    if value.taints_of("scalar", "entropy") and _NOT_DATA.search(name.replace("-", "_")):
        dismiss(value, "scalar", "entropy")


def dismiss_arguments(call: Call) -> None:
    """Dismiss random values that are only passed to `sleep`, model tracing or a logger."""
    if call.last in _DISCARDS:
        for value in call.values:
            dismiss(value, "scalar", "generator", "draw", "entropy")
    elif call.last in ("get", "pop", "getattr"):
        # A default, as in `options.get("rng", default_rng())`, leaves the choice to the caller.
        for value in call.args[1:]:
            dismiss(value, "generator")
    elif call.last in _LOGGER_METHODS:
        first, last = call.node.lineno, call.node.end_lineno or call.node.lineno
        for candidate in derived_from(call.values).taints_of("scalar", "draw", "entropy"):
            candidate.dismissed |= first <= candidate.site.line <= last


def is_alphabet(choices: Value) -> bool:
    """Whether these choices are a character set, as used to generate a password or a name."""
    if isinstance(choices.const, str) and len(choices.const) >= _MIN_ALPHABET_LENGTH:
        return True
    return choices.ref.startswith("string.") or choices.trait == "letters"


def is_only_shown(call: Call, statement: ast.stmt | None) -> bool:
    """Whether this is a preview of a few rows, as in `df.sample(5)` on a line of its own."""
    if not isinstance(statement, ast.Expr) or call.last.endswith(("shuffle", "_")):
        return False
    shown = statement.value
    if call.last == "sample" and call.receiver and isinstance(shown, ast.Call):
        return shown is call.node or callee_text(shown).endswith(_SHOWS)
    return shown is call.node and call.name.startswith(("numpy.", "torch."))
