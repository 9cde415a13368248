"""The rules. A rule exists by having a manual page: `manual/CHECK/RULE.md`."""

import os
from functools import cache

CHECKS = ("validation", "skew", "leakage", "determinism", "model")
_MANUAL = os.path.join(os.path.dirname(__file__), "manual")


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
