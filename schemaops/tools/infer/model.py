"""Infer the model's task from its label and outputs, so that `check` can measure it."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from schemaops.core.text import quote, spell
from schemaops.engine.stats.arrays import to_floats
from schemaops.engine.stats.summary import Summary
from schemaops.engine.table import Table
from schemaops.schema.column import NUMERIC, SCALAR, Column
from schemaops.schema.dataset import Schema
from schemaops.schema.model import Model
from schemaops.schema.values import FALSE_WORDS, TRUE_WORDS
from schemaops.tools.infer.narrowest import Tell

_SAMPLED_ROWS = 2000


async def infer_model(schema: Schema, tables: Sequence[Table], tell: Tell) -> None:
    """Write `model` if the schema has a model's outputs. The first table has the label."""
    labels, outputs = schema.with_role("label"), schema.with_role("prediction", "score")
    if not outputs:
        return
    if len(labels) != 1 or schema.columns[labels[0]].type not in SCALAR:
        tell("Metrics need a label with one value in each row. Name it with `--label`.")
        return
    name, label = labels[0], schema.columns[labels[0]]
    summary = await tables[0].summary(name)
    values = summary.frequent.values.to_pylist()
    is_binary = label.type == "boolean" or (len(values) <= 2 and not summary.frequent.error)
    for output in schema.with_role("prediction"):
        column = schema.columns[output]
        fractions = column.type == "number" and label.type != "number"
        if fractions and (is_binary or label.type not in NUMERIC):
            column.role = "score"
            tell(f"{quote(output)} holds fractions, not classes, so it has `role: score`.")
        else:
            # A model may go on to predict any class, and a regressor any number.
            column.enum = label.enum if column.type == label.type else None
            column.minimum, column.maximum, column.tolerance = None, None, 0
    model = schema.model = Model(task="binary")
    is_signed = all(spell(value).lower() in (*TRUE_WORDS, *FALSE_WORDS, "-1") for value in values)
    if not is_binary:
        model.task = "multiclass" if _has_classes(schema, label, summary) else "regression"
    elif not is_signed and label.enum:
        model.positive = spell(await _positive_class(schema, name, summary, tables))
    elif not is_signed:
        # The classes are private, so the schema cannot name the positive one.
        model.task = "multiclass"
    positive = f", with {quote(model.positive)} as the positive class" if model.positive else ""
    tell(f"Took the task to be {model.task}{positive}. `schemaops report` shows the metrics.")


def _has_classes(schema: Schema, label: Column, summary: Summary) -> bool:
    if label.type not in NUMERIC or len(schema.with_role("score")) > 1:
        return True
    # A regressor predicts fractions, even of a count. Classes are numbered from 0 or 1.
    types = [schema.columns[name].type for name in schema.with_role("prediction")]
    is_numbering = summary.minimum in (0, 1) and summary.maximum <= len(summary.frequent.counts)
    return types == [label.type] == ["integer"] and (bool(label.enum) or is_numbering)


async def _positive_class(
    schema: Schema, label: str, summary: Summary, tables: Sequence[Table]
) -> object:
    """Return the class that the score is higher for or, failing that, the rarer class."""
    counts, scores = summary.frequent.as_dict(), schema.with_role("score")
    for table in tables if len(scores) == 1 and schema.columns[scores[0]].type in NUMERIC else ():
        if table.has_rows and {label, *scores} <= {*(await table.layout()).columns}:
            rows = (await table.sample([label, *scores], _SAMPLED_ROWS)).table.drop_null()
            by_class = {c: rows.filter(pc.equal(rows[label], c))[scores[0]] for c in counts}
            if all(map(len, by_class.values())):
                return max(counts, key=lambda c: np.mean(to_floats(by_class[c].combine_chunks())))
    return min(counts, key=lambda value: (counts[value], value))
