"""Number a task's classes, and find the score column of each."""

import re
from collections.abc import Sequence

from schemaops.checks.model.census import MOST_CLASSES, Census
from schemaops.checks.model.encoding import Encoding, class_name
from schemaops.checks.model.roles import Roles
from schemaops.core.text import quote, spell
from schemaops.schema.column import ColumnType
from schemaops.schema.load import SchemaFile
from schemaops.schema.values import FALSE_WORDS, TRUE_WORDS, typed_value

# Each class as the data has it, by its `class_name`.
_Classes = dict[str, object]


def encoding_of(file: SchemaFile, roles: Roles, censuses: Sequence[Census]) -> Encoding:
    if roles.classifies and roles.label:
        numbering = _Numbering(file, roles, roles.label)
        seen = numbering.classes_in(censuses)
        is_binary = roles.model.task == "binary"
        return numbering.binary(seen) if is_binary else numbering.multiclass(seen)
    if len(roles.scores) > 1 and (roles.query or not roles.prediction):
        message = f"A {roles.model.task} task takes one column with `role: score`."
        raise file.error(message, "columns", roles.scores[1])
    return Encoding(roles, "string", {}, [], roles.scores)


class _Numbering:
    def __init__(self, file: SchemaFile, roles: Roles, label: str) -> None:
        self._file, self._roles, self._model, self._label = file, roles, roles.model, label
        types = (file.schema.columns[name].type for name in (label, roles.prediction) if name)
        self._type: ColumnType = next((type_ for type_ in types if type_ != "string"), "string")

    def classes_in(self, censuses: Sequence[Census]) -> _Classes:
        label, prediction = self._label, self._roles.prediction
        actual = self._column_classes(label, censuses)
        predicted = self._column_classes(prediction, censuses) if prediction else {}
        share_none = actual and predicted and actual.keys().isdisjoint(predicted)
        if len(actual | predicted) > 2 and (self._model.task == "binary" or share_none):
            message = f"{quote(label)} and the predictions must write the classes in the same way."
            raise self._file.error(message, "columns", prediction or label)
        return predicted | actual

    def binary(self, seen: _Classes) -> Encoding:
        positive = self._positive(seen)
        negative_value = next((value for name, value in seen.items() if name != positive), None)
        codes = {name: int(name == positive) for name in seen}
        scores = self._roles.scores
        if len(scores) > 1 or self._model.scores:
            scores = self._score_columns({positive: seen.get(positive)})
        classes = [negative_value, seen.get(positive)]
        return Encoding(self._roles, self._type, codes, classes, scores)

    def multiclass(self, seen: _Classes) -> Encoding:
        for text in self._model.scores:
            value = self._parsed(text, "scores", text)
            seen.setdefault(class_name(value, self._type), value)
        # Of classes whose scores tie, the least is predicted, as in scikit-learn.
        are_numbers = all(isinstance(value, int | float) for value in seen.values())
        seen = {name: seen[name] for name in sorted(seen, key=float if are_numbers else str)}
        codes = {name: code for code, name in enumerate(seen)}
        # One column can only be the confidence in the prediction, which no metric uses.
        scores = self._score_columns(seen) if len(self._roles.scores) > 1 else []
        # Classes that are scored, but that no row has, can still be predicted.
        unseen = [name for name in self._roles.scores if name not in scores] if scores else []
        classes = [*seen.values(), *(None for _ in unseen)]
        return Encoding(self._roles, self._type, codes, classes, scores + unseen)

    def _column_classes(self, column: str, censuses: Sequence[Census]) -> _Classes:
        """Values outside a column's enum are validation's to report, and count as missing."""
        values = self._file.schema.columns[column].enum or [
            value for census in censuses for value in census.classes[column]
        ]
        classes: _Classes = {class_name(value, self._type): value for value in values}
        if len(classes) > (2 if self._model.task == "binary" else MOST_CLASSES):
            message = (
                f"{quote(column)} has too many values to be the classes of a {self._model.task} "
                "task. Correct the `task`, list the classes under `enum` or, if these are "
                "probabilities, give the column `role: score`."
            )
            raise self._file.error(message, "columns", column)
        return classes

    def _positive(self, seen: _Classes) -> str:
        written, label = self._model.positive, quote(self._label)
        if written is not None:
            positive = class_name(self._parsed(written, "positive"), self._type)
            if len(seen) == 2 and positive not in seen:
                message = f"{quote(written)} is not a class of {label}."
                raise self._file.error(message, "model", "positive")
            return positive
        if all(name.lower() in (*TRUE_WORDS, *FALSE_WORDS, "-1") for name in seen):
            return next((name for name in seen if name.lower() in TRUE_WORDS), "1")
        message = f"Say which class of {label} is the positive one: add `positive`."
        raise self._file.error(message, "model", "task")

    def _parsed(self, text: str, *keys: str) -> object:
        """Read a class as the schema writes it, at these keys under `model`."""
        try:
            return typed_value(text, self._file.schema.columns[self._label].type)
        except ValueError as error:
            raise self._file.error(str(error), "model", *keys) from None

    def _score_columns(self, classes: _Classes) -> list[str]:
        given = {
            class_name(self._parsed(text, "scores", text), self._type): column
            for text, column in self._model.scores.items()
        }
        columns = []
        for name, value in classes.items():
            if given:
                found = [given[name]] if name in given else []
            else:
                found = [c for c in self._roles.scores if _ends_in(c, name, spell(value))]
            if len(found) != 1:
                message = "Give the score column of each class under `scores`, as `CLASS: COLUMN`."
                raise self._file.error(message, "model", "scores")
            columns += found
        return columns


def _ends_in(column: str, *spellings: str) -> bool:
    """Whether the last word is one of these: `p_cat` ends in `cat`, and `p1` in `1`, not `p11`."""
    word_start = r"(?:^|[\W_]|(?<=\D)(?=\d))"
    words = "|".join(map(re.escape, spellings))
    return bool(re.search(f"{word_start}(?:{words})$", column, re.IGNORECASE))
