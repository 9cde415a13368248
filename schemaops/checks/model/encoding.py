"""Turn labels, predictions and scores into numbers that mean the same in every snapshot."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.model.metrics import Outcomes
from schemaops.checks.model.roles import Roles
from schemaops.schema.load import SchemaFile
from schemaops.schema.values import FALSE_WORDS, TRUE_WORDS, typed_value
from schemaops.stats.arrays import Floats, group_codes, to_floats, to_mask
from schemaops.text import quote, spell

MOST_CLASSES = 100_000


class Encoding:
    def __init__(self, file: SchemaFile, roles: Roles, tables: Sequence[pa.Table]) -> None:
        self._file, self._roles, self._scores = file, roles, roles.scores
        # Each class as the data has it, in the order of their numbers. Binary: the positive last.
        self.classes: list[object] = []
        self._codes: dict[str, int] = {}
        types = (file.schema.columns[name].type for name in (roles.label, roles.prediction) if name)
        self._class_type = next((type_ for type_ in types if type_ != "string"), "string")
        if roles.classifies and roles.label:
            seen = self._classes_in(tables, roles.label)
            if roles.model.task == "binary":
                self._number_two(seen, roles.label)
            else:
                self._number_many(seen, roles.label)
        elif len(self._scores) > 1 and not (roles.prediction and roles.query is None):
            message = f"A {roles.model.task} task takes one column with `role: score`."
            raise file.error(message, "columns", self._scores[1])

    def outcomes(self, table: pa.Table) -> Outcomes:
        roles, model = self._roles, self._roles.model

        def numbers(name: str | None) -> Floats | None:
            present = name in table.column_names
            return to_floats(table[name].combine_chunks()) if present else None

        def answers(name: str | None) -> Floats | None:
            present = name in table.column_names
            return self._encoded(table[name]) if present and roles.classifies else numbers(name)

        label, prediction, weight = (
            answers(roles.label),
            answers(roles.prediction),
            numbers(roles.weight),
        )
        columns = [values for name in self._scores if (values := numbers(name)) is not None]
        score = None
        if columns and len(columns) == len(self._scores):
            score = np.column_stack(columns) if model.task == "multiclass" else columns[0]
        are_chances = score is not None and not ((score < 0) | (score > 1)).any()
        if prediction is None and score is not None:
            prediction = self._decided(score, are_chances)
        weight = np.ones(len(table)) if weight is None else np.where(weight < 0, np.nan, weight)
        query = None
        if roles.query in table.column_names:
            query, score = (
                group_codes(table.select([roles.query])),
                prediction if score is None else score,
            )
            weight[to_mask(table[roles.query].combine_chunks().is_null())] = np.nan
        elif not roles.classifies:
            score = None
        return Outcomes(
            weight,
            np.full(len(table), np.nan) if label is None else label,
            prediction,
            score,
            query,
            {name: values for name in model.track if (values := numbers(name)) is not None},
            are_chances and roles.classifies,
            model.top_k,
        )

    def _class_of(self, value: object) -> str:
        """`1`, `1.0`, `true` and `yes` are one class where label and prediction differ in type."""
        if isinstance(value, str):
            with suppress(ValueError):
                value = typed_value(value, self._class_type)
        return spell(float(value) if isinstance(value, bool | Decimal) else value)

    def _decided(self, score: Floats, are_chances: bool) -> Floats | None:
        model = self._roles.model
        if model.task == "multiclass":
            return np.where(np.isnan(score).any(1), np.nan, score.argmax(1))
        if model.task != "binary":
            return score
        if model.threshold is None and not are_chances:
            return None
        threshold = 0.5 if model.threshold is None else model.threshold
        return np.where(np.isnan(score), np.nan, score > threshold)

    def _encoded(self, values: pa.ChunkedArray) -> Floats:
        encoded = values.combine_chunks().dictionary_encode("encode")
        codes = [
            np.nan if value is None else self._codes.get(self._class_of(value), np.nan)
            for value in encoded.dictionary.to_pylist()
        ]
        found: Floats = np.array(codes, float)[encoded.indices.to_numpy()]
        return found

    def _classes_in(self, tables: Sequence[pa.Table], label: str) -> dict[str, object]:
        """Values outside a column's enum are validation's to report, and count as missing."""
        found: dict[str, dict[str, object]] = {}
        for name in filter(None, [label, self._roles.prediction]):
            values = self._file.schema.columns[name].enum or [
                value
                for table in tables
                if name in table.column_names
                for value in pc.unique(table[name]).drop_null()[: MOST_CLASSES + 1].to_pylist()
            ]
            found[name] = {self._class_of(value): value for value in values}
            if len(found[name]) > (2 if self._roles.model.task == "binary" else MOST_CLASSES):
                message = (
                    f"{quote(name)} has too many values to be the classes of a "
                    f"{self._roles.model.task} task. Correct the `task`, list the classes under "
                    "`enum` or, if these are probabilities, give the column `role: score`."
                )
                raise self._file.error(message, "columns", name)
        actual, predicted = found[label], found.get(self._roles.prediction or "", {})
        is_binary = self._roles.model.task == "binary"
        if len(actual | predicted) > 2 and (
            is_binary or (actual and predicted and actual.keys().isdisjoint(predicted))
        ):
            message = f"{quote(label)} and the predictions must write the classes in the same way."
            raise self._file.error(message, "columns", self._roles.prediction or label)
        return predicted | actual

    def _written(self, text: str, label: str, *keys: str) -> object:
        try:
            return typed_value(text, self._file.schema.columns[label].type)
        except ValueError as error:
            raise self._file.error(str(error), "model", *keys) from None

    def _number_two(self, seen: dict[str, object], label: str) -> None:
        model = self._roles.model
        if model.positive is not None:
            positive = self._class_of(self._written(model.positive, label, "positive"))
            if len(seen) == 2 and positive not in seen:
                message = f"{quote(model.positive)} is not a class of {quote(label)}."
                raise self._file.error(message, "model", "positive")
        elif all(name.lower() in (*TRUE_WORDS, *FALSE_WORDS, "-1") for name in seen):
            positive = next((name for name in seen if name.lower() in TRUE_WORDS), "1")
        else:
            message = f"Say which class of {quote(label)} is the positive one: add `positive`."
            raise self._file.error(message, "model", "task")
        self._codes = {name: int(name == positive) for name in seen}
        negative = next((value for name, value in seen.items() if name != positive), None)
        self.classes = [negative, seen.get(positive)]
        if len(self._scores) > 1 or model.scores:
            self._scores = self._score_columns({positive: self.classes[1]}, label)

    def _number_many(self, seen: dict[str, object], label: str) -> None:
        for text in self._roles.model.scores:
            value = self._written(text, label, "scores", text)
            seen.setdefault(self._class_of(value), value)
        # Of classes whose scores tie, the least is predicted, as in scikit-learn.
        are_numbers = all(isinstance(value, int | float) for value in seen.values())
        seen = {name: seen[name] for name in sorted(seen, key=float if are_numbers else str)}
        self._codes = {name: code for code, name in enumerate(seen)}
        self.classes = list(seen.values())
        # One column can only be the confidence in the prediction, which no metric uses.
        self._scores = self._score_columns(seen, label) if len(self._scores) > 1 else []
        if self._scores and len(self._scores) < len(self._roles.scores):
            # Classes that are scored, but that no row has, can still be predicted.
            others = [name for name in self._roles.scores if name not in self._scores]
            self._scores += others
            self.classes += [None] * len(others)

    def _score_columns(self, classes: dict[str, object], label: str) -> list[str]:
        given = {
            self._class_of(self._written(text, label, "scores", text)): column
            for text, column in self._roles.model.scores.items()
        }
        columns = []
        for name, value in classes.items():
            ending = re.compile(
                rf"(?:^|[\W_]|(?<=\D)(?=\d))(?:{re.escape(name)}|{re.escape(spell(value))})$", re.I
            )
            found = [given.get(name)] if given else list(filter(ending.search, self._scores))
            if len(found) != 1 or not found[0]:
                message = "Give the score column of each class under `scores`, as `CLASS: COLUMN`."
                raise self._file.error(message, "model", "scores")
            columns.append(found[0])
        return columns
