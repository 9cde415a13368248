"""Limits on a number: a minimum, a maximum, and the largest change from the base ref."""

import math
from typing import Annotated

from schemaops.core.text import quote
from schemaops.schema.section import InvalidError, Section, doc


class Bounds(Section):
    """Fixed limits on one number."""

    minimum: Annotated[float | None, doc("The smallest value allowed.")] = None
    maximum: Annotated[float | None, doc("The largest value allowed.")] = None

    def __post_init__(self) -> None:
        for key in ("minimum", "maximum"):
            if math.isnan(getattr(self, key) or 0):
                raise InvalidError(f"`{key}` must be a number.", key)
        if self.minimum is not None and self.maximum is not None and self.minimum > self.maximum:
            raise InvalidError("`minimum` is above `maximum`, so no value can pass.", "minimum")


class Limits(Bounds):
    """Limits on one number, and on its change from the base."""

    max_decrease: Annotated[
        str | None, doc("How far it may fall below its value at the base: `0.01`, or `5%` of it.")
    ] = None
    max_increase: Annotated[
        str | None, doc("How far it may rise above its value at the base: `0.01`, or `5%` of it.")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for key in ("max_decrease", "max_increase"):
            if (written := getattr(self, key)) is not None and not _is_change(written):
                message = f"`{key}` takes a size such as `0.01` or `5%`, not {quote(written)}."
                raise InvalidError(message, key)

    @property
    def needs_base(self) -> bool:
        return self.max_decrease is not None or self.max_increase is not None

    @property
    def is_set(self) -> bool:
        return self.needs_base or self.minimum is not None or self.maximum is not None


def allowed_change(written: str, before: float) -> float:
    """Return the change that `0.01` or `5%` allows from this value."""
    size = float(written.removesuffix("%"))
    return size * abs(before) / 100 if written.endswith("%") else size


def _is_change(written: str) -> bool:
    try:
        return allowed_change(written, 1) >= 0
    except ValueError:
        return False
