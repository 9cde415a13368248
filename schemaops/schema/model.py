"""What is expected of the model that is trained on a dataset."""

from typing import Annotated, Literal

from schemaops.schema.section import Section, doc


class Model(Section, kw_only=True):
    """What is expected of the model."""

    task: Annotated[
        Literal["binary", "multiclass", "regression", "ranking"] | None, doc("What is predicted.")
    ] = None

    def paths(self) -> list[str]:
        """The files, folders and globs that the model's checks read, as written."""
        return []
