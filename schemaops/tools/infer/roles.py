"""Guess which columns are the id, the label and the model's outputs."""

from collections.abc import Collection, Iterable, Mapping

from schemaops.core.text import closest
from schemaops.engine.table import Table
from schemaops.engine.tasks import gather
from schemaops.schema.column import NUMERIC, Column, Role
from schemaops.tools.infer import names as hints


async def guess_roles(
    baseline: Mapping[str, Column],
    added: Mapping[str, Column],
    tables: Mapping[str, Table],
    declared: Mapping[str, Role],
    dataset: str,
) -> dict[str, Role]:
    """Guess the roles that were not declared. `added` are the columns that the baseline lacks."""
    lacking = {n: _lacking(baseline, (await t.layout()).columns) for n, t in tables.items()}
    withheld = [c for c in baseline if any(c in own for own in lacking.values())]
    found = {} if "id" in declared.values() else await _guess_id(baseline, tables.values(), dataset)
    found |= dict.fromkeys(await _row_numbers(baseline, tables.values()), "metadata")
    label = next((name for name, role in declared.items() if role == "label"), None)
    if not label and (label := _guess_label([*baseline], withheld)):
        found[label] = "label"
    if label in baseline and {"prediction", "score"}.isdisjoint(declared.values()):
        found |= _guess_outputs({**baseline, **added}, str(label), baseline)
    # What is withheld with the label is no feature. A test set that has it has lost a feature.
    in_test = lacking.get("test", [])
    for name in [*(in_test if not label or label in in_test else ()), *added]:
        found.setdefault(name, "metadata")
    return {name: role for name, role in found.items() if name not in declared}


def label_withheld(
    training: Collection[str], test: Collection[str], declared: Mapping[str, Role]
) -> dict[str, Role]:
    """Where no label is declared, take it to be the only column that the test set lacks."""
    lacking = [name for name in _lacking(training, test) if name not in declared]
    is_label = "label" not in declared.values() and [_guess_label([*training], lacking)] == lacking
    return {lacking[0]: "label"} if is_label else {}


def has_renamed(baseline: Collection[str], present: Collection[str]) -> bool:
    """Whether a baseline column is absent from `present`, which has a similar name instead."""
    new = [name for name in present if name not in baseline and not hints.output_role(name)]
    return any(closest(name, new, 0.8) for name in baseline if name not in present)


def _lacking(baseline: Collection[str], present: Collection[str]) -> list[str]:
    return [] if has_renamed(baseline, present) else [n for n in baseline if n not in present]


def _guess_label(names: list[str], withheld: list[str]) -> str | None:
    """Guess the label. `withheld` are the columns that a test or serving snapshot lacks."""
    # Beside its partner, each of these is a coordinate or the end of an edge.
    partners, folded = {"y": "x", "target": "source"}, [name.lower() for name in names]
    named = [
        name
        for name in filter(hints.is_label_name, names)
        if partners.get(name.lower()) not in folded
        and (name == names[-1] or not hints.is_vague_label_name(name))
    ]
    found = [name for name in withheld if hints.is_label_name(name)] or named or withheld
    return found[0] if len(found) == 1 else None


def _guess_outputs(
    columns: Mapping[str, Column], label: str, in_training: Collection[str]
) -> dict[str, Role]:
    """Guess prediction and score columns by name. One in training needs an unambiguous name."""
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


async def _guess_id(
    columns: Mapping[str, Column], tables: Iterable[Table], dataset: str
) -> dict[str, Role]:
    """Guess the id: the first column with a name such as `user_id`, if its values are unique."""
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


async def _row_numbers(columns: Mapping[str, Column], tables: Collection[Table]) -> list[str]:
    """Return the columns such as `index` that number the rows afresh in several snapshots."""
    if len(tables) < 2:
        return []
    names = [n for n, c in columns.items() if c.type == "integer" and hints.is_counter_name(n)]

    async def numbers_rows(name: str, table: Table) -> bool:
        if name not in (await table.layout()).columns:
            return False
        summary = await table.summary(name)
        ends, rows = (summary.minimum, summary.maximum), summary.rows
        return ends in ((0, rows - 1), (1, rows)) and not (await table.repeats([name])).rows

    asked = (gather(*(numbers_rows(name, table) for table in tables)) for name in names)
    return [name for name, each in zip(names, await gather(*asked), strict=True) if sum(each) > 1]
