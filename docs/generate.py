"""Write the reference pages from the code: python docs/generate.py"""

import inspect
import re
from pathlib import Path
from typing import Any

import msgspec
import yaml
from pydantic import TypeAdapter

from schemaops.core.rules import CHECKS, checks_by_rule, manual_page, summary
from schemaops.engine.profile.model import Profile
from schemaops.findings import Result
from schemaops.schema.dataset import Schema

DOCS = Path(__file__).parent
NOTICE = "<!-- Written by docs/generate.py from {}. -->\n"
WORDS = {"string": "text", "boolean": "true or false", "integer": "whole number"}


def rules_page() -> str:
    checks = checks_by_rule()
    rules = sorted(
        checks, key=lambda rule: ([*CHECKS, checks[rule]].index(checks[rule]), checks[rule])
    )
    lines = [
        NOTICE.format("schemaops/core/manual"),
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
        kinds = [takes(s) for s in shape["anyOf"] if s.get("type") != "null"]
        return "value" if {*WORDS.values()} <= {*kinds} else " or ".join(kinds)
    if "enum" in shape or "const" in shape:
        return ", ".join(f"`{choice}`" for choice in shape.get("enum") or [shape["const"]])
    if "prefixItems" in shape:
        return "pair"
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


def field_comments(struct: type) -> dict[str, str]:
    """Return the comment above each field of a class and its bases, joined into one line."""
    own = [base for base in struct.__mro__ if base.__module__.startswith("schemaops")]
    source = "".join(map(inspect.getsource, own))
    found = re.findall(r"((?:^    # .*\n)+)    (\w+): ", source, re.MULTILINE)
    return {field: comment.replace("\n    #", "").strip("# \n") for comment, field in found}


def struct_sections(root: type) -> list[str]:
    """Describe the JSON of a Struct, and of the Structs that it holds, which its module names."""
    structs = vars(inspect.getmodule(root))
    lines = []
    sections = msgspec.json.schema(root)["$defs"]
    for name, section in sections.items():
        comments = field_comments(structs[name])
        lines += [f"\n## {name}\n\n{section['description']}\n"]
        base = structs[name].__base__.__name__
        inherited = sections[base]["properties"] if base in sections else {}
        if inherited:
            lines += [f"It also has the keys of [{base}](#{base.lower()}).\n"]
        lines += ["| Key | Holds | Meaning |", "|---|---|---|"]
        for key, shape in section["properties"].items():
            if key not in inherited:
                lines.append(f"| `{key}` | {takes(shape)} | {comments.get(key, '')} |")
    return lines


def result_page() -> str:
    introduction = """# The result

`--format json` prints one object, and every other format is rendered from it. The same inputs give
the same bytes, whatever the thread count, hash seed, locale or time zone. A key that does not apply
is null or empty. See also the [rules](rules.md), [which values may be shown](schema.md#privacy) and
what each [status](pull-requests.md#new-worsened-old-and-fixed) means."""
    lines = [NOTICE.format("schemaops/findings.py"), introduction, *struct_sections(Result)]
    return "\n".join(lines) + "\n"


def profile_page() -> str:
    introduction = """# The profile file

A [profile](scale.md#profiles) is JSON, and the same data gives the same bytes. Keys at their
default (zero, false or empty) are left out. Every release reads all earlier versions of the format,
and refuses a later one."""
    lines = [NOTICE.format("schemaops/engine/profile"), introduction, *struct_sections(Profile)]
    return "\n".join(lines) + "\n"


def action_page() -> str:
    action = yaml.safe_load((DOCS.parent / "action.yml").read_text("utf-8"))
    lines = [NOTICE.format("action.yml"), "# Inputs and outputs of the Action\n"]
    lines += ["[Pull requests](pull-requests.md#the-github-action) says what the Action does.\n"]
    lines += ["| Input | Default | Meaning |", "|---|---|---|"]
    for name, given in action["inputs"].items():
        default = given["default"] and f"`{given['default']}`"
        lines.append(f"| `{name}` | {default} | {given['description']} |")
    lines += ["\n| Output | Meaning |", "|---|---|"]
    lines += [f"| `{name}` | {given['description']} |" for name, given in action["outputs"].items()]
    return "\n".join(lines) + "\n"


PAGES = {
    "rules.md": rules_page,
    "keys.md": keys_page,
    "result.md": result_page,
    "profile-format.md": profile_page,
    "action.md": action_page,
}

if __name__ == "__main__":
    for page, write in PAGES.items():
        (DOCS / page).write_text(write(), encoding="utf-8", newline="\n")
