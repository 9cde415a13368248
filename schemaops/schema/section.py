"""What the parts of the model share."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from schemaops.findings import Keys

Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0)]
# A value of a column. The loader leaves it as text, and the column reads it by its own type.
Value = Any


class Section(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A mapping in the schema file. `__post_init__` refuses what cannot hold."""


class InvalidError(ValueError):
    """A fault in a section, at the given keys below it."""

    def __init__(self, message: str, *keys: str | int) -> None:
        super().__init__(message)
        self.keys: Keys = keys


def doc(description: str) -> Meta:
    """A key's manual: the reference and editors' hover text are generated from it."""
    return Meta(description=description)
