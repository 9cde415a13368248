"""Schemas of ML data as code."""

from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = [
    "CheckFailedError",
    "Filtered",
    "Result",
    "Schema",
    "SchemaopsError",
    "check",
    "filter",
    "infer",
    "load",
    "rule",
]


if TYPE_CHECKING:
    from schemaops.api import (
        CheckFailedError,
        Filtered,
        Result,
        Schema,
        SchemaopsError,
        check,
        filter,
        infer,
        load,
    )
    from schemaops.core.plugins import rule
else:

    def __getattr__(name: str) -> object:
        """Load the API, and Arrow with it, only when it is used."""
        if name not in __all__:
            raise AttributeError(f"module 'schemaops' has no attribute {name!r}")
        if name == "rule":
            from schemaops.core.plugins import rule

            return rule
        from schemaops import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return __all__
