"""Guess what a column or file is from its name. Only schema inference uses these heuristics."""

import re
from functools import cache

from schemaops.core.text import snake_case, words_of

_ID_WORDS = {"id", "key", "uid", "uuid", "guid"}
_COUNTER_WORDS = {"index", "idx", "row", "serial", "seq", "no", "number"}
_ENTITY_WORDS = {
    "user", "customer", "client", "member", "account", "visitor", "patient", "person", "subject",
    "student", "player", "household", "session", "order", "request", "transaction", "batch",
    "hash", "token",
}  # fmt: skip
_RELEASE_WORDS = {"version", "release", "build"}
_CALENDAR_WORDS = {
    "year", "quarter", "season", "semester", "month", "week", "weekofyear", "day", "dayofyear",
    "dayofmonth", "dayofweek", "weekday", "weekend", "holiday", "date", "period", "yr", "qtr",
    "mth", "wk", "dow", "doy",
}  # fmt: skip
# The only other words allowed in a calendar field's name, which rules out `day_charge`.
_CALENDAR_FILLERS = {"of", "is", "the", "number", "name", "iso", "fiscal", "sin", "cos"}
_LABEL_WORDS = {"label", "labels", "target", "truth", "gold", "actual", "outcome", "class", "y"}
_PREDICTION_WORDS = {"prediction", "predictions", "predicted", "pred", "preds", "yhat", "hat"}
_SCORE_WORDS = {"score", "probability", "proba", "prob", "probs"}
_ROLE_FILLERS = {"true", "ground", "model", "is"}
# Words that name fields, and are seldom values.
_FIELD_WORDS = _ID_WORDS | _COUNTER_WORDS | _CALENDAR_WORDS | _ENTITY_WORDS | _LABEL_WORDS | {
    "name", "text", "title", "type", "code", "word", "value", "time", "category", "description",
    "comment", "note", "notes", "content", "message", "error", "reason", "source", "input",
    "output", "question", "answer", "prompt", "system", "tool", "tools", "call", "calls",
    "function", "weight", "path", "file", "url", "image", "address", "city", "country",
}  # fmt: skip
# By the snapshot's name, in the order that a schema lists them.
SPLIT_WORDS = {
    "training": ("train", "training", "trainset"),
    "validation": ("val", "valid", "validation", "dev", "valset", "devset"),
    "test": ("test", "testing", "testset", "eval", "evaluation", "holdout"),
    "serving": ("serving", "production", "prod", "inference", "live"),
}
_SPLITS = {word: split for split, words in SPLIT_WORDS.items() for word in words}
_GENERIC_FILE_WORDS = {
    "data", "dataset", "datasets", "set", "input", "inputs", "split", "splits", "part",
}  # fmt: skip
_RESULT_WORDS = {"submission", "submissions"}
_OTHER_NAMES = {
    "tests", "__tests__", "fixtures", "testdata", "node_modules", "site-packages", "vendor",
    "third_party", "mlruns", "wandb", "lightning_logs", "dvclive", "catboost_info",
    "mlflow.db", "optuna.db",
}  # fmt: skip


def is_id_name(name: str) -> bool:
    return not words_of(name).isdisjoint(_ID_WORDS)


def is_counter_name(name: str) -> bool:
    return not words_of(name).isdisjoint(_ID_WORDS | _COUNTER_WORDS)


def is_entity_name(name: str) -> bool:
    """Whether the name is an entity's, like `user` or `session_hash` but not `order_status`."""
    words = words_of(name)
    return bool(words) and words <= _ENTITY_WORDS


def is_release_name(name: str) -> bool:
    return not words_of(name).isdisjoint(_RELEASE_WORDS)


def is_calendar_name(name: str) -> bool:
    words = words_of(name) - _CALENDAR_FILLERS
    return bool(words) and words <= _CALENDAR_WORDS


def is_field_name(name: str) -> bool:
    """Whether the name is made of words that fields are often called by."""
    return bool(words_of(name)) and words_of(name) <= _FIELD_WORDS


def has_field_word(name: str) -> bool:
    return not words_of(name).isdisjoint(_FIELD_WORDS)


def is_label_name(name: str) -> bool:
    words = words_of(name) - _ROLE_FILLERS
    return bool(words) and words <= _LABEL_WORDS


def is_vague_label_name(name: str) -> bool:
    """Whether the name may as well be a feature's, such as a ticket's class or a coordinate."""
    return snake_case(name) in ("class", "y", "outcome")


def output_role(name: str) -> str | None:
    """Return `score` or `prediction` if a word of the name suggests that a model wrote it."""
    words = words_of(name)
    return "score" if words & _SCORE_WORDS else "prediction" if words & _PREDICTION_WORDS else None


def is_only_output_name(name: str, label: str) -> bool:
    """Whether the name speaks only of a model's output: `y_pred`, but not `credit_score`."""
    words = words_of(name) - words_of(label) - _ROLE_FILLERS - _LABEL_WORDS
    return words <= _PREDICTION_WORDS | _SCORE_WORDS


def path_words(path: str) -> list[str]:
    """Return the words of a path in order, in which `test2` has two."""
    return re.sub(rf"(?<![a-z])({'|'.join(_SPLITS)})(?=\d)", r"\1_", snake_case(path)).split("_")


# Pairing compares every file with every dataset, so these three are cached.
@cache
def split_of(path: str) -> str | None:
    """Return the snapshot that a path's last telling word names, such as `test` for `eval.csv`."""
    return next((_SPLITS[word] for word in reversed(path_words(path)) if word in _SPLITS), None)


@cache
def subject_words(path: str) -> tuple[str, ...]:
    """Return the words that say what a file is about: `sales` for `data/sales_train`."""
    words = filter(None, path_words(path))
    return tuple(word for word in words if word not in _SPLITS and word not in _GENERIC_FILE_WORDS)


def is_split_folder(name: str) -> bool:
    """Whether a folder is named for a split and nothing else, as `test` and `split=train` are."""
    return bool(split_of(name)) and not subject_words(name)


def is_not_dataset(path: str) -> bool:
    """Whether the path is that of a test's fixture, a library, a run's log or a submission."""
    is_other = not _OTHER_NAMES.isdisjoint(path.lower().split("/"))
    return is_other or not _RESULT_WORDS.isdisjoint(path_words(path))


@cache
def is_key_of(column: str, table: str) -> bool:
    """Whether a column is named after a table, as `store` and `store_id` are after `stores`."""
    ours, theirs = (
        {re.sub("(ies|es|s|e|y)$", "", word) for word in words}
        for words in (words_of(column) - _ID_WORDS, subject_words(table))
    )
    return bool(ours) and ours <= theirs
