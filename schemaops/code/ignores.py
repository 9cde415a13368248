"""`schemaops: ignore[RULE]` comments."""

import re

from msgspec import Struct

_UNTIL = re.compile(r"until (\d{4}-\d\d-\d\d)\b")
_COMMENT = re.compile(r"(?:#|--|/\*)\s*schemaops:\s*ignore\b(?:\[([^\]]*)\])?(.*)")


class Ignore(Struct):
    rule: str
    line: int
    # The line that it speaks of: its own, or for a comment alone on its line, the next with code.
    target: int
    reason: str
    used: bool = False

    @property
    def last_day(self) -> str | None:
        return (found := _UNTIL.match(self.reason)) and found[1]


def ignores_in(lines: list[str], in_strings: set[int]) -> list[Ignore]:
    found = []
    for number, line in enumerate(lines, 1):
        if (
            "schemaops:" not in line
            or number in in_strings
            or not (comment := _COMMENT.search(line))
        ):
            continue
        target = number
        while target < len(lines) and (lines[target - 1].strip() or "#").startswith(
            ("#", "--", "/*", "{#")
        ):
            target += 1
        reason = comment[2].removesuffix("*/").removesuffix("#}").strip(" \t:-#")
        found += [
            Ignore(rule.strip(), number, target, reason) for rule in (comment[1] or "").split(",")
        ]
    return found
