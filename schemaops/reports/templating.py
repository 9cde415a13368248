"""Load a report's template, with the filters that Markdown and HTML share."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from schemaops.core.resources import TEMPLATES
from schemaops.core.text import counted, figure, inert, percent, quote
from schemaops.findings import Finding, SchemaChange
from schemaops.reports import data_diff, metrics, wording
from schemaops.reports.repeats import without_repeats


def load_template(name: str, **filters: Callable[..., Any]) -> Template:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=name.endswith(".html"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["data_diff"] = data_diff
    environment.filters |= filters | {
        "by_rule": _by_rule,
        "counted": counted,
        "figure": figure,
        "growth": wording.growth,
        "inert": inert,
        "patch_lines": _patch_lines,
        "percent": percent,
        "location": wording.location,
        "points": _percentage_points,
        "scope": lambda item: wording.scope(item.dataset, item.snapshot),
        "signed": _signed,
        "subject": metrics.subject,
        "without_repeats": without_repeats,
    }
    return environment.get_template(name)


def _by_rule(items: list[Finding] | list[SchemaChange]) -> str:
    counts = Counter(item.rule for item in items).most_common()
    return ", ".join(f"{count:,} {quote(rule)}" for rule, count in counts)


def _signed(change: float) -> str:
    return f"{'+' if change > 0 else ''}{figure(change)}" if change else ""


def _percentage_points(change: float) -> str:
    return f"{change * 100:+.0f}" if abs(change) >= 0.01 else ""


def _patch_lines(patch: str) -> list[str]:
    return [inert(line.removesuffix("\r")) for line in patch.split("\n")[:-1]]
