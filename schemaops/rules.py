"""The rules. A rule exists by having a manual page: `manual/CHECK/RULE.md`."""

import os
from collections.abc import Collection
from functools import cache

from schemaops.errors import SchemaopsError
from schemaops.text import did_you_mean, quote

CHECKS = ("validation", "skew", "leakage", "determinism", "model")
_MANUAL = os.path.join(os.path.dirname(__file__), "manual")


def checks_named(names: Collection[str]) -> tuple[str, ...]:
    """Return the named checks in their usual order, refusing an unknown name."""
    for name in names:
        if name not in CHECKS:
            advice = did_you_mean(name, CHECKS) or f" Choose from {', '.join(CHECKS)}."
            raise SchemaopsError(f"There is no check {quote(name)}.{advice}")
    return tuple(check for check in CHECKS if check in names)


@cache
def checks_by_rule() -> dict[str, str]:
    return {
        page.removesuffix(".md"): check
        for check in sorted(os.listdir(_MANUAL))
        if "." not in check
        for page in sorted(os.listdir(os.path.join(_MANUAL, check)))
    }


def check_of(rule: str) -> str:
    return checks_by_rule()[rule]


def manual_page(rule: str) -> str:
    """Return Markdown whose first paragraph is a one-sentence summary."""
    with open(os.path.join(_MANUAL, check_of(rule), f"{rule}.md"), encoding="utf-8") as page:
        return page.read()


def summary(rule: str) -> str:
    return " ".join(manual_page(rule).partition("\n\n")[0].split())
