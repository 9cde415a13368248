"""Guess which columns are the id, the label and the model's outputs."""

from collections.abc import Collection, Mapping

from schemaops.engine.table import Table
from schemaops.schema.column import NUMERIC, Column, Role
from schemaops.tools.infer import names as hints


def guess_label(names: list[str], withheld: list[str], by_name: bool) -> str | None:
    """Guess the label. `withheld` are the columns that a test or serving snapshot lacks."""
    named = [
        name
        for name in names
        if hints.is_label_name(name)
        and (name in withheld or name == names[-1] or not hints.is_vague_label_name(name))
    ]
    # These are a coordinate and the end of an edge.
    folded = [name.lower() for name in names]
    pairs = {"y": "x", "target": "source"}
    named = [n for n in named if n in withheld or pairs.get(n.lower()) not in folded]
    found = [name for name in named if name in withheld] or named or withheld
    return found[0] if len(found) == 1 and (by_name or found == withheld) else None


def guess_outputs(
    columns: Mapping[str, Column], label: str, in_training: Collection[str]
) -> dict[str, Role]:
    """Guess the model's prediction and scores. In training, a column needs a plainer name."""
    roles = {
        name: hints.output_role(name)
        for name in columns
        if name != label and (name not in in_training or hints.is_only_output_name(name, label))
    }
    predictions = [name for name, role in roles.items() if role == "prediction"]
    predictions = predictions if len(predictions) == 1 else []
    scores = [
        name
        for name, role in roles.items()
        if role == "score"
        and columns[name].type in NUMERIC
        # Alone, a `score` in training is more often a rating.
        and (predictions or name not in in_training or name.lower() != "score")
    ]
    if len(scores) > 1 and columns[label].type == "number":
        scores = []
    return {**dict.fromkeys(predictions, "prediction"), **dict.fromkeys(scores, "score")}


async def guess_id(
    columns: Mapping[str, Column], tables: list[Table], dataset: str
) -> dict[str, Role]:
    """Guess the column that identifies a row: the first named so, if it never repeats."""
    keys = [name for name, column in columns.items() if column.type in ("integer", "string")]
    first = next(iter(columns))
    named = [n for n in keys if hints.is_id_name(n) or (n == first and hints.is_key_of(n, dataset))]
    named.sort(key=lambda name: name.lower() != "id")
    if not named:
        return {}
    name, smallest = named[0], []
    for table in tables:
        if name not in (await table.layout()).columns:
            return {}
        summary = await table.summary(name)
        if summary.nulls or (await table.repeats([name])).rows:
            return {}
        smallest.append(summary.minimum)
    # Row numbers that start again in each file are no feature, but identify nothing.
    starts_again = sum(start in (0, 1) for start in smallest) > 1
    return {name: "metadata" if starts_again else "id"}
