"""The Python API. It never exits, prints or changes global state."""

from schemaops.api.checking import check
from schemaops.api.result import CheckFailedError, Result
from schemaops.api.schemas import Schema, infer, load
from schemaops.core.errors import SchemaopsError

__all__ = ["CheckFailedError", "Result", "Schema", "SchemaopsError", "check", "infer", "load"]
