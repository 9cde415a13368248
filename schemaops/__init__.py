"""Schemas of ML data as code."""

from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = ["CheckFailedError", "Result", "Schema", "SchemaopsError", "check", "infer", "load"]


if TYPE_CHECKING:
    from schemaops.api import CheckFailedError, Result, Schema, SchemaopsError, check, infer, load
else:

    def __getattr__(name: str) -> object:
        """Load the API, and Arrow with it, only when it is used."""
        if name not in __all__:
            raise AttributeError(f"module 'schemaops' has no attribute {name!r}")
        from schemaops import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return __all__
