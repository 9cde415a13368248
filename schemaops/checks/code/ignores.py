"""Read `schemaops: ignore[RULE]` comments, and match them to findings."""

import ast
import re
from collections import defaultdict

from msgspec import Struct

from schemaops.checks.code.candidates import Candidate, Site
from schemaops.checks.code.sources import Source
from schemaops.checks.code.sql.tokens import LEXEME
from schemaops.core.rules import checks_by_rule, has_trait
from schemaops.core.text import did_you_mean, quote

_MARKER = "schemaops:"
_COMMENT = re.compile(r"(?:#|--|/\*)\s*schemaops:\s*ignore\b(?:\[([^\]]*)\])?(.*)")
_UNTIL = re.compile(r"until (\d{4}-\d\d-\d\d)\b")


class Ignore(Struct):
    rule: str
    line: int
    reason: str
    used: bool = False

    @property
    def last_day(self) -> str | None:
        return (found := _UNTIL.match(self.reason)) and found[1]


class Ignores:
    """The `schemaops: ignore[RULE]` comments of one file."""

    def __init__(self, source: Source) -> None:
        # A comment applies to its own line or, if it stands alone, to the next line of code.
        self._by_target: defaultdict[int, list[Ignore]] = defaultdict(list)
        lines = source.lines
        marked = [number for number, line in enumerate(lines, 1) if _MARKER in line]
        in_strings = _marked_lines_in_strings(source) if marked else set()
        for number in marked:
            if number not in in_strings and (comment := _COMMENT.search(lines[number - 1])):
                reason = comment[2].removesuffix("*/").removesuffix("#}").strip(" \t:-#")
                self._by_target[_next_code_line(lines, number)] += [
                    Ignore(rule.strip(), number, reason) for rule in (comment[1] or "").split(",")
                ]

    def matching(self, fault: Candidate) -> list[Ignore]:
        """Return the comments that apply to the fault, and mark them as used."""
        first, last = fault.site.span
        lines = range(first, last + 1) if self._by_target else ()
        near = [ignore for line in lines for ignore in self._by_target.get(line, ())]
        matching = [ignore for ignore in near if ignore.rule == fault.rule]
        for ignore in matching:
            ignore.used = True
        return matching

    def unused(self) -> list[Candidate]:
        return [_unused(i) for ignores in self._by_target.values() for i in ignores if not i.used]


def _next_code_line(lines: list[str], number: int) -> int:
    while number < len(lines):
        text = lines[number - 1].strip()
        if text and not text.startswith(("#", "--", "/*", "{#")):
            break
        number += 1
    return number


def _marked_lines_in_strings(source: Source) -> set[int]:
    lines = set()
    for lines_before, query in source.queries:
        for token in LEXEME.finditer(query):
            if token.lastgroup == "text" and _MARKER in token[0]:
                position = token.start() + token[0].index(_MARKER)
                lines.add(lines_before + 1 + query.count("\n", 0, position))
    for node in ast.walk(ast.Module(source.body, [])):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and _MARKER in node.value:
            lines.update(range(node.lineno, (node.end_lineno or node.lineno) + 1))
    return lines


def _unused(ignore: Ignore) -> Candidate:
    rule = ignore.rule
    known = [name for name in checks_by_rule() if has_trait(name, "in-code")]
    if rule in known:
        message = f"This comment ignores {quote(rule)}, which is not found here."
        hint = "Remove the comment."
    else:
        named = f"{quote(rule)}, which is no rule for code" if rule else "no rule"
        message = f"This comment names {named}.{did_you_mean(rule, known)}"
        hint = "Name the rule, as in `schemaops: ignore[unseeded-random]`."
    return Candidate("unused-ignore", "", Site.of_line(ignore.line), message, hint)
