"""Write rules.md and keys.md from the code: python docs/generate.py"""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from schemaops.core.rules import CHECKS, checks_by_rule, manual_page, summary
from schemaops.schema.dataset import Schema

NOTICE = "<!-- Written by docs/generate.py from {}. -->\n"
WORDS = {"string": "text", "boolean": "true or false", "integer": "whole number"}


def rules_page() -> str:
    checks = checks_by_rule()
    rules = sorted(
        checks, key=lambda rule: ([*CHECKS, checks[rule]].index(checks[rule]), checks[rule])
    )
    lines = [
        NOTICE.format("schemaops/manual"),
        "# Rules\n",
        "| Rule | Check | Fault |",
        "|---|---|---|",
    ]
    lines += [f"| [{rule}](#{rule}) | {checks[rule]} | {summary(rule)} |" for rule in rules]
    lines += [f"\n## {rule}\n\n{manual_page(rule).rstrip()}" for rule in rules]
    return "\n".join(lines) + "\n"


def takes(shape: dict[str, Any]) -> str:
    if "$ref" in shape:
        name = shape["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in shape:
        return " or ".join(takes(s) for s in shape["anyOf"] if s.get("type") != "null")
    if "enum" in shape or "const" in shape:
        return ", ".join(f"`{choice}`" for choice in shape.get("enum") or [shape["const"]])
    if shape.get("type") == "array":
        return f"list of {takes(shape.get('items') or {})}"
    if shape.get("type") == "object":
        return f"{takes(shape.get('additionalProperties') or {})} by name"
    kind = shape.get("format") or shape.get("type", "value")
    return WORDS.get(kind, kind)


def keys_page() -> str:
    lines = [NOTICE.format("schemaops/schema"), "# Keys of the schema file"]
    root = TypeAdapter(Schema).json_schema()
    for name, section in ({"Schema": root} | root["$defs"]).items():
        lines += [f"\n## {name}\n\n{section['description']}\n"]
        lines += ["| Key | Takes | Default | Meaning |", "|---|---|---|---|"]
        for key, shape in section["properties"].items():
            default = shape.get("default")
            shown = "" if default in (None, [], {}) else f"`{str(default).lower()}`"
            shown = "required" if key in section.get("required", ()) else shown
            lines.append(f"| `{key}` | {takes(shape)} | {shown} | {shape['description']} |")
    return "\n".join(lines) + "\n"


PAGES = {"rules.md": rules_page, "keys.md": keys_page}

if __name__ == "__main__":
    for page, write in PAGES.items():
        (Path(__file__).parent / page).write_text(write(), encoding="utf-8", newline="\n")
