"""Write a data dictionary. It has room for every key, so nothing is lost."""

from collections.abc import Iterator
from typing import Any

from schemaops.core.text import percent
from schemaops.integrations.interop.losses import Losses
from schemaops.reports.markdown import code_span, fenced, plain_text
from schemaops.schema.load import SchemaFile
from schemaops.schema.section import to_plain
from schemaops.schema.yamltext.write import block_lines, scalar

_HEADINGS = ("Column", "Type", "Role", "May be missing", "Values", "Description")
_PHRASES = {
    "minimum": "at least",
    "maximum": "at most",
    "min_length": "length at least",
    "max_length": "length at most",
    "enum": "one of",
    "pattern": "matches",
    "format": "written as",
    "missing_values": "missing is written",
    "references": "occurs in",
    "absent_in": "may be absent in",
}


def write(file: SchemaFile, losses: Losses) -> str:
    keys = to_plain(file.schema)
    del keys["schemaops"]
    blocks = [f"# {_prose(file.name)}"]
    if "description" in keys:
        # After a fixed prefix, so that its first characters cannot open a list or a heading.
        blocks.append(f"**About:** {_prose(keys.pop('description'))}")
    if "owner" in keys:
        blocks.append(f"**Owner:** {_prose(keys.pop('owner'))}")
    blocks.append(f"**Version:** {keys.pop('version', 1)}")
    rows = [_HEADINGS, ("---",) * len(_HEADINGS)]
    rows += [row for name, column in keys.pop("columns").items() for row in _rows(name, column)]
    blocks += ["## Columns", "\n".join(f"| {' | '.join(row)} |" for row in rows)]
    for key, section in keys.items():
        title = key.replace("_", " ").capitalize()
        blocks += [f"## {title}", fenced(list(block_lines(section)), "yaml")]
    return "\n\n".join(blocks) + "\n"


def _prose(text: str) -> str:
    return plain_text(" ".join(text.split()))


def _rows(name: str, keys: dict[str, Any], role: str = "feature") -> Iterator[tuple[str, ...]]:
    items, fields = keys.pop("items", None), keys.pop("columns", {})
    missing = "yes" if keys.pop("nullable", False) else "no"
    if "max_null_share" in keys:
        missing = f"up to {percent(keys.pop('max_null_share'))}"
    kind, role, description = keys.pop("type"), keys.pop("role", role), keys.pop("description", "")
    facts = "; ".join(_fact(key, value) for key, value in keys.items())
    yield code_span(name), kind, role, missing, facts, _prose(description)
    if items:
        yield from _rows(f"{name}[]", items, "")
    for field, inner in fields.items():
        yield from _rows(f"{name}.{field}", inner, "")


def _fact(key: str, value: Any) -> str:
    phrase = _PHRASES.get(key, key.replace("_", " "))
    if value is True:
        return phrase
    values = value if isinstance(value, list) else [value]
    return f"{phrase} " + ", ".join(
        code_span(scalar(v) if isinstance(v, dict) else v) for v in values
    )
