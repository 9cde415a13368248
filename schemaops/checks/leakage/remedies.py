"""The ways out of a leak: take the column from the model, or accept it with a reason."""

from collections.abc import Sequence

from schemaops.findings import Edit
from schemaops.text import quote
from schemaops.yamltext.write import scalar


def waiver(rule: str, names: Sequence[str], reason: str) -> str:
    """Return a line to paste under `waivers:`."""
    entry = {"rule": rule, **({"columns": list(names)} if names else {}), "reason": reason}
    line = f"- {scalar(entry)}"
    return quote(line, len(line))


def ways_out(rule: str, names: Sequence[str]) -> str:
    subject, them = ("it is", "it") if len(names) == 1 else ("they are", "them")
    return (
        f"If {subject} not known when the prediction is made, give {them} `role: metadata` and "
        f"train without {them}. Otherwise add under `waivers`: "
        f"{waiver(rule, names, 'Known at prediction time')}"
    )


def demotions(names: Sequence[str]) -> list[Edit]:
    risk = "the training code must stop using it too"
    return [
        Edit("set", ("columns", name, "role"), "metadata", f"Make {quote(name)} metadata", risk)
        for name in names
    ]
