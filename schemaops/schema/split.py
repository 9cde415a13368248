"""How a dataset's rows were divided between training and test."""

from typing import Annotated, Literal

from schemaops.schema.section import Section, Share, doc


class Split(Section, kw_only=True):
    """How rows are divided between snapshots."""

    by: Annotated[Literal["hash", "time"], doc("With `time`, test follows training.")]
    key: Annotated[list[str], doc("The columns that are hashed.")] = []
    salt: Annotated[str | None, doc("Text that makes this split independent of others.")] = None
    shares: Annotated[dict[str, Share], doc("The share of rows in each snapshot.")] = {}
