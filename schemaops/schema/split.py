"""The schema's `split` section: how rows are divided between training and test."""

from collections.abc import Mapping
from typing import Annotated, Literal

from schemaops.schema.section import InvalidError, Section, Share, doc


class Split(Section):
    """How rows are divided between snapshots."""

    by: Annotated[Literal["hash", "time"], doc("With `time`, test follows training.")]
    key: Annotated[list[str], doc("The columns that are hashed, in this order.")] = []
    salt: Annotated[str | None, doc("Text that makes this split independent of others.")] = None
    shares: Annotated[dict[str, Share], doc("The share of keys in each snapshot; 1 in all.")] = {}

    def __post_init__(self) -> None:
        if self.by == "time":
            if self.salt is not None:
                raise InvalidError("`salt` applies only to a split by `hash`.", "salt")
        elif not self.key:
            message = "A split by `hash` needs a `key`: the columns that are hashed."
            raise InvalidError(message, "by")
        if self.shares and (problem := shares_error(self.shares)):
            raise InvalidError(problem, "shares")


def shares_error(shares: Mapping[str, float]) -> str | None:
    total = sum(shares.values())
    return None if abs(total - 1) < 1e-6 else f"The shares should add up to 1, not {total:.6g}."
