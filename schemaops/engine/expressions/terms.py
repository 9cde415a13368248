"""Write references to columns and fields, for generated assertions."""

import keyword


def column_term(name: str) -> str:
    return name if _is_identifier(name) else f"col({name!r})"


def field_term(name: str) -> str:
    return f".{name}" if _is_identifier(name) else f"[{name!r}]"


def _is_identifier(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
