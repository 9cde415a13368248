"""Write YAML that diffs well: one value per line, with strings quoted where they are ambiguous."""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import date
from decimal import Decimal

from schemaops.core.text import spell

# Text that some YAML version reads as a boolean, null, number, time or date.
_RETYPED = re.compile(
    r"(?i)y|n|yes|no|on|off|true|false|null|~|=|<<|[-+]?\.(?:inf|nan)"
    r"|[-+]?(?:0[xob][\da-f_]+|[\d_.:,]+(?:e[-+]?\d+)?)|\d{4}-\d\d?-\d\d?(?:[t ].*)?"
)
_SYNTAX = re.compile(r"""^[-?:,\[\]{}#&*!|>'"%@` ]|: | #|[: ]$|^\.\.\.""")


def scalar(value: object, flow: bool = False, style: str = "") -> str:
    """Write a value on one line. `style` is the quote mark that its neighbours use, if any."""
    if isinstance(value, Mapping):
        pairs = (f"{scalar(k, True, style)}: {scalar(v, True, style)}" for k, v in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(scalar(item, True, style) for item in value)}]"
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float | Decimal):
        # YAML 1.1 reads `1e-05` as text, so no exponents.
        return format(Decimal(spell(value)), "f")
    if not isinstance(value, str):
        return spell(value)
    if style == '"' or not value.isprintable():
        return "".join(c if c.isprintable() else _escaped(c) for c in _double_quoted(value))
    special = _RETYPED.fullmatch(value) or _SYNTAX.search(value)
    if style == "'" or not value or special or (flow and re.search(r"[,:?\[\]{}]", value)):
        return "'" + value.replace("'", "''") + "'"
    return value


def _double_quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _escaped(character: str) -> str:
    code = ord(character)
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def is_block(value: object) -> bool:
    return isinstance(value, Mapping | list | tuple) and bool(value)


def block_lines(value: object, step: int = 2) -> Iterator[str]:
    indent = " " * step
    if isinstance(value, Mapping) and value:
        for key, child in value.items():
            if is_block(child):
                yield f"{scalar(key)}:"
                yield from (indent + line for line in block_lines(child, step))
            else:
                yield f"{scalar(key)}: {scalar(child)}"
    elif isinstance(value, list | tuple) and value:
        for item in value:
            lines = [scalar(item)] if isinstance(item, list | tuple) else block_lines(item, step)
            for number, line in enumerate(lines):
                yield ("  " if number else "- ") + line
    else:
        yield scalar(value)


def dump(document: Mapping[str, object]) -> str:
    """Write a document with a blank line around each top-level section."""
    text, after_section = "", False
    for key, value in document.items():
        if text and (after_section or is_block(value)):
            text += "\n"
        text += "".join(f"{line}\n" for line in block_lines({key: value}))
        after_section = is_block(value)
    return text
