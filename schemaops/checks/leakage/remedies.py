"""The hint and the schema edits that remove a leaking feature from the model."""

from collections.abc import Sequence

from schemaops.core.text import quote
from schemaops.findings import Edit


def demotion_hint(names: Sequence[str]) -> str:
    subject, them = ("it is", "it") if len(names) == 1 else ("they are", "them")
    return (
        f"If {subject} not known when the prediction is made, give {them} `role: metadata` and "
        f"train without {them}. Otherwise, waive this."
    )


def demotions(names: Sequence[str]) -> list[Edit]:
    risk = "the training code must stop using it too"
    return [
        Edit("set", ("columns", name, "role"), "metadata", f"Make {quote(name)} metadata", risk)
        for name in names
    ]
