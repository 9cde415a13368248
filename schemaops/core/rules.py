"""The registry of rules, each defined by its manual page, `manual/CHECK/RULE.md`.

A page may end with a line such as `<!-- traits: in-code -->`, which other code asks about. A
plugin's rule is known by its prefix, so that schemas can name it whether or not it is loaded.
"""

import os
from collections.abc import Collection
from functools import cache
from typing import Literal

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import did_you_mean, quote

CHECKS = ("validation", "skew", "leakage", "determinism", "model")
PLUGIN_PREFIX = "plugin-"
_plugin_pages: dict[str, str] = {}
_MANUAL = os.path.join(os.path.dirname(__file__), "manual")
Trait = Literal[
    # It is found in source code, so a comment can ignore it.
    "in-code",
    # It is about a waiver, so it cannot be waived itself.
    "about-waivers",
    # It counts cells that have no usable value.
    "missing-values",
    # It counts rows, but the fault lies in the column or the table, so `filter` keeps them.
    "not-per-row",
    # It says that there were too few rows to judge.
    "small-sample",
    # Removing the feature from the model fixes it.
    "leaky-feature",
    # It may go away once the schema declares that the column is expected to change.
    "expected-change",
    # A change to a schema that needs a new `version`.
    "breaking",
    # A schema change that loosens a check, so that data which failed may now pass.
    "relaxing",
    # A change to a schema that a report lists first.
    "serious",
]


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


def is_rule(name: str) -> bool:
    return name in checks_by_rule() or name.startswith(PLUGIN_PREFIX)


def check_of(rule: str) -> str:
    return "validation" if rule.startswith(PLUGIN_PREFIX) else checks_by_rule()[rule]


def register_page(rule: str, docstring: str) -> None:
    from inspect import cleandoc

    _plugin_pages[rule] = f"{cleandoc(docstring).strip()}\n"


def has_page(rule: str) -> bool:
    return rule in checks_by_rule() or rule in _plugin_pages


@cache
def _read(rule: str) -> tuple[str, list[str]]:
    with open(os.path.join(_MANUAL, check_of(rule), f"{rule}.md"), encoding="utf-8") as page:
        text, _, traits = page.read().partition("\n<!-- traits:")
    return text, traits.partition("-->")[0].split()


def manual_page(rule: str) -> str:
    """Return the rule's documentation as Markdown. Its first paragraph is the summary."""
    return _plugin_pages.get(rule) or _read(rule)[0]


def traits_of(rule: str) -> list[str]:
    """Return a rule's traits, or none for an unknown rule, as from another version's result."""
    return _read(rule)[1] if rule in checks_by_rule() else []


def has_trait(rule: str, trait: Trait) -> bool:
    return trait in traits_of(rule)


def summary(rule: str) -> str:
    return " ".join(manual_page(rule).partition("\n\n")[0].split())
