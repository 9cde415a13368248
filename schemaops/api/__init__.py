"""The Python API. It never exits, prints or changes global state."""

from schemaops.api.checking import check, filter
from schemaops.api.result import CheckFailedError, Filtered, Result
from schemaops.api.schemas import Schema, infer, load
from schemaops.core.errors import SchemaopsError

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
]
