"""Encode labels, predictions and scores as numbers that mean the same in every snapshot."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.model.metrics.definitions import Outcomes
from schemaops.checks.model.predictions.roles import Roles
from schemaops.core.text import quote, spell
from schemaops.data.readers.block import Block
from schemaops.engine.measures import ColumnMeasure
from schemaops.engine.stats.arrays import Floats, group_codes, to_floats
from schemaops.schema.column import ColumnType
from schemaops.schema.load import SchemaFile
from schemaops.schema.values import FALSE_WORDS, TRUE_WORDS, typed_value

MAX_CLASSES = 100_000
DEFAULT_THRESHOLD = 0.5

# Each class as the data has it, by its canonical name.
_Classes = dict[str, object]


def distinct_classes(values: pa.Array | pa.ChunkedArray) -> list[object]:
    return list(pc.unique(values).drop_null()[: MAX_CLASSES + 1].to_pylist())


class DistinctClasses(ColumnMeasure[list[object]], frozen=True):
    def scan(self, block: Block) -> list[object]:
        return distinct_classes(block.column(self.column))

    def merge(self, left: list[object], right: list[object]) -> list[object]:
        return list(dict.fromkeys(left + right))[: MAX_CLASSES + 1]


class Encoder:
    """Encodes labels and predictions as numbers. Classes count from 0; a positive class is 1."""

    def __init__(
        self, file: SchemaFile, roles: Roles, seen: Sequence[Mapping[str, list[object]]]
    ) -> None:
        """Number the classes in `seen`, each snapshot's distinct labels and predictions."""
        self.roles, self._model = roles, roles.model
        types = (file.schema.columns[name].type for name in roles.class_columns)
        self._type: ColumnType = next((type_ for type_ in types if type_ != "string"), "string")
        self._codes: dict[str, int] = {}
        # The value of each class, by its number.
        self.classes: list[object] = []
        # The positive class's score column, or one for each class.
        self._score_columns = roles.scores
        if roles.classifies:
            number = self._number_binary if roles.model.task == "binary" else self._number_classes
            number(file, self._classes_in(file, seen))

    def encode(self, table: pa.Table, are_probabilities: bool | None = None) -> Outcomes:
        """Convert a table to `Outcomes`. By default, scores all in [0, 1] are probabilities."""
        roles = self.roles
        read = self._class_codes if roles.classifies else _numbers
        label, prediction = read(table, roles.label), read(table, roles.prediction)
        score, weight = self._scores(table), _numbers(table, roles.weight)
        if are_probabilities is None:
            outside = score is None or (np.isfinite(score) & ((score < 0) | (score > 1))).any()
            are_probabilities = roles.classifies and not outside
        if prediction is None and score is not None:
            prediction = self._predict(score, are_probabilities)
        weight = np.ones(len(table)) if weight is None else np.where(weight < 0, np.nan, weight)
        query = None
        if roles.query in table.column_names:
            query = group_codes(table.select([roles.query]))
            score = prediction if score is None else score
            weight[table[roles.query].is_null().to_numpy()] = np.nan
        elif not roles.classifies:
            score = None
        label = np.full(len(table), np.nan) if label is None else label
        tracked = {
            n: values for n in self._model.track if (values := _numbers(table, n)) is not None
        }
        return Outcomes(
            weight, label, prediction, score, query, tracked, are_probabilities, self._model.top_k
        )

    def _scores(self, table: pa.Table) -> Floats | None:
        if not self._score_columns or not set(self._score_columns) <= set(table.column_names):
            return None
        columns = [to_floats(table[name].combine_chunks()) for name in self._score_columns]
        return np.column_stack(columns) if self._model.task == "multiclass" else columns[0]

    def _predict(self, score: Floats, are_probabilities: bool) -> Floats | None:
        model = self._model
        if model.task == "multiclass":
            return np.where(np.isnan(score).any(1), np.nan, score.argmax(1))
        if model.task != "binary":
            return score
        if model.threshold is None and not are_probabilities:
            return None
        threshold = DEFAULT_THRESHOLD if model.threshold is None else model.threshold
        return np.where(np.isnan(score), np.nan, score > threshold)

    def _class_codes(self, table: pa.Table, column: str | None) -> Floats | None:
        if column not in table.column_names:
            return None
        encoded = table[column].combine_chunks().dictionary_encode()
        codes = [self._codes.get(self._name(v), np.nan) for v in encoded.dictionary.to_pylist()]
        found: Floats = np.array([*codes, np.nan])[encoded.indices.fill_null(-1).to_numpy()]
        return found

    def _name(self, value: object) -> str:
        """Return a class's canonical name, so that `1`, `1.0` and `true` match across types."""
        if isinstance(value, str):
            with suppress(ValueError):
                value = typed_value(value, self._type)
        return spell(float(value) if isinstance(value, bool | Decimal) else value)

    def _classes_in(self, file: SchemaFile, seen: Sequence[Mapping[str, list[object]]]) -> _Classes:
        """Collect the classes of the label and prediction columns: their `enum`, or values seen."""
        task, columns = self._model.task, self.roles.class_columns
        found: _Classes = {}
        for column in columns:
            values = file.schema.columns[column].enum or [v for own in seen for v in own[column]]
            classes = {self._name(value): value for value in values}
            if len(classes) > (2 if task == "binary" else MAX_CLASSES):
                message = (
                    f"{quote(column)} has too many values to be the classes of a {task} task. "
                    "Correct the `task`, list the classes under `enum` or, if these are "
                    "probabilities, give the column `role: score`."
                )
                raise file.error(message, "columns", column)
            are_disjoint = found and classes and found.keys().isdisjoint(classes)
            found = classes | found
            if len(found) > 2 and (task == "binary" or are_disjoint):
                label = quote(columns[0])
                message = f"{label} and the predictions must write the classes in the same way."
                raise file.error(message, "columns", column)
        return found

    def _number_binary(self, file: SchemaFile, classes: _Classes) -> None:
        written, label = self._model.positive, quote(self.roles.label)
        if written is not None:
            positive = self._name(self._parse(file, written, "positive"))
            if len(classes) == 2 and positive not in classes:
                message = f"{quote(written)} is not a class of {label}."
                raise file.error(message, "model", "positive")
        elif all(name.lower() in (*TRUE_WORDS, *FALSE_WORDS, "-1") for name in classes):
            positive = next((name for name in classes if name.lower() in TRUE_WORDS), "1")
        else:
            message = f"Say which class of {label} is the positive one: add `positive`."
            raise file.error(message, "model", "task")
        self._codes = {name: int(name == positive) for name in classes}
        negative = next((value for name, value in classes.items() if name != positive), None)
        self.classes = [negative, classes.get(positive)]
        if len(self.roles.scores) > 1 or self._model.scores:
            self._score_columns = [self._score_column(file, positive, classes.get(positive))]

    def _number_classes(self, file: SchemaFile, classes: _Classes) -> None:
        declared = (self._parse(file, text, "scores", text) for text in self._model.scores)
        classes = {self._name(value): value for value in declared} | classes
        # Of classes whose scores tie, the least is predicted, as in scikit-learn.
        are_numbers = all(isinstance(value, int | float) for value in classes.values())
        names = sorted(classes, key=float if are_numbers else str)
        self._codes = {name: code for code, name in enumerate(names)}
        self.classes, self._score_columns = [classes[name] for name in names], []
        # One column can only be the confidence in the prediction, which no metric uses.
        if len(self.roles.scores) > 1:
            columns = [self._score_column(file, name, classes[name]) for name in names]
            # Classes that are scored, but that no row has, can still be predicted.
            self._score_columns = columns + [c for c in self.roles.scores if c not in columns]
            self.classes += [None] * (len(self._score_columns) - len(columns))

    def _score_column(self, file: SchemaFile, name: str, value: object) -> str:
        """Find a class's score column, from `scores` or by its suffix (`p_cat` for `cat`)."""
        if declared := self._model.scores:
            found = [column for text, column in declared.items() if self._name(text) == name]
        else:
            ending = rf"(^|[\W_]|(?<=\D)(?=\d))({re.escape(name)}|{re.escape(spell(value))})$"
            found = [column for column in self.roles.scores if re.search(ending, column, re.I)]
        if len(found) != 1:
            message = "Give the score column of each class under `scores`, as `CLASS: COLUMN`."
            raise file.error(message, "model", "scores")
        return found[0]

    def _parse(self, file: SchemaFile, text: str, *keys: str) -> object:
        """Parse a class from the schema as the label's type. `keys` locate any error."""
        try:
            return typed_value(text, file.schema.columns[self.roles.class_columns[0]].type)
        except ValueError as error:
            raise file.error(str(error), "model", *keys) from None


def _numbers(table: pa.Table, column: str | None) -> Floats | None:
    return to_floats(table[column].combine_chunks()) if column in table.column_names else None
