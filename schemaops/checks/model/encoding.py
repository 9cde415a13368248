"""Turn labels, predictions and scores into numbers that mean the same in every snapshot."""

from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa

from schemaops.checks.model.outcomes import Outcomes
from schemaops.checks.model.roles import Roles
from schemaops.core.text import spell
from schemaops.engine.stats.arrays import Floats, group_codes, to_floats, to_mask
from schemaops.schema.column import ColumnType
from schemaops.schema.values import typed_value

DEFAULT_THRESHOLD = 0.5


def class_name(value: object, class_type: ColumnType) -> str:
    """`1`, `1.0`, `true` and `yes` are one class where label and prediction differ in type."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = typed_value(value, class_type)
    return spell(float(value) if isinstance(value, bool | Decimal) else value)


# Hashed by identity, so that a measure can hold one.
@dataclass(frozen=True, eq=False)
class Encoding:
    roles: Roles
    class_type: ColumnType
    # The number of each class, by its `class_name`.
    codes: dict[str, int]
    # Each class as the data has it, in the order of their numbers. Binary: the positive last.
    classes: list[object]
    # The positive class's score column, or one for each class.
    score_columns: list[str]

    def outcomes(self, table: pa.Table, scores_are_probabilities: bool) -> Outcomes:
        roles = self.roles
        read_answers = self._class_codes if roles.classifies else _numbers
        label, prediction = (read_answers(table, name) for name in (roles.label, roles.prediction))
        score, weight = self._scores(table), _numbers(table, roles.weight)
        are_probabilities = scores_are_probabilities and roles.classifies and score is not None
        if prediction is None and score is not None:
            prediction = self._predicted_from(score, are_probabilities)
        weight = np.ones(len(table)) if weight is None else np.where(weight < 0, np.nan, weight)
        query = None
        if roles.query in table.column_names:
            query = group_codes(table.select([roles.query]))
            score = prediction if score is None else score
            weight[to_mask(table[roles.query].combine_chunks().is_null())] = np.nan
        elif not roles.classifies:
            score = None
        tracked = {name: _numbers(table, name) for name in roles.model.track}
        return Outcomes(
            weight,
            np.full(len(table), np.nan) if label is None else label,
            prediction,
            score,
            query,
            {name: values for name, values in tracked.items() if values is not None},
            are_probabilities,
            roles.model.top_k,
        )

    def _scores(self, table: pa.Table) -> Floats | None:
        if not self.score_columns or not set(self.score_columns) <= set(table.column_names):
            return None
        columns = [to_floats(table[name].combine_chunks()) for name in self.score_columns]
        return np.column_stack(columns) if self.roles.model.task == "multiclass" else columns[0]

    def _predicted_from(self, score: Floats, are_probabilities: bool) -> Floats | None:
        model = self.roles.model
        if model.task == "multiclass":
            return np.where(np.isnan(score).any(1), np.nan, score.argmax(1))
        if model.task != "binary":
            return score
        if model.threshold is None and not are_probabilities:
            return None
        threshold = DEFAULT_THRESHOLD if model.threshold is None else model.threshold
        return np.where(np.isnan(score), np.nan, score > threshold)

    def _class_codes(self, table: pa.Table, name: str | None) -> Floats | None:
        if name not in table.column_names:
            return None
        encoded = table[name].combine_chunks().dictionary_encode("encode")
        codes = [
            np.nan if value is None else self.codes.get(class_name(value, self.class_type), np.nan)
            for value in encoded.dictionary.to_pylist()
        ]
        found: Floats = np.array(codes, float)[encoded.indices.to_numpy()]
        return found


def _numbers(table: pa.Table, name: str | None) -> Floats | None:
    return to_floats(table[name].combine_chunks()) if name in table.column_names else None
