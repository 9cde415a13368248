"""Fit a stacked ensemble of a linear model and boosted trees, with out-of-fold predictions.

This is the only file that imports scikit-learn.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from schemaops.engine.stats.arrays import Floats, Integers
from schemaops.engine.stats.hashing import shuffled

FOLDS = 2
# A class with fewer rows cannot be learnt, only counted.
MIN_CLASS_ROWS = 10
_TREES = {
    "max_iter": 40,
    "learning_rate": 0.15,
    "max_leaf_nodes": 12,
    "max_bins": 63,
    "l2_regularization": 5.0,
    "early_stopping": False,
    "random_state": 0,
}


@contextmanager
def single_threaded() -> Iterator[None]:
    """Limit fitting to one thread, since floating-point sums depend on the thread count."""
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield


def fit_predict(
    inputs: Floats, target: Floats, others: Floats, is_binary: bool
) -> tuple[Floats, Floats]:
    """Fit the ensemble, and return predictions for `inputs` (out of fold) and for `others`."""
    if not _is_learnable(target, is_binary):
        return np.full(len(inputs), target.mean()), np.full(len(others), target.mean())
    folds = _stratified_folds(target)
    # The last axis is the model: linear, then trees.
    held_out, on_others = np.zeros((len(inputs), 2)), np.zeros((FOLDS, len(others), 2))
    for fold in range(FOLDS):
        held = folds == fold
        for number, model in enumerate(_models(is_binary)):
            model.fit(inputs[~held], target[~held])
            predict = model.decision_function if is_binary else model.predict
            both = predict(np.concatenate([inputs[held], others]))
            held_out[held, number], on_others[fold, :, number] = np.split(both, [held.sum()])
    blend = LogisticRegression() if is_binary else LinearRegression(positive=True)
    blend.fit(held_out, target)

    def blended(outputs: Floats) -> Floats:
        if not len(outputs):
            return np.zeros(0)
        found: Floats = blend.predict_proba(outputs)[:, 1] if is_binary else blend.predict(outputs)
        return found

    return blended(held_out), np.mean([blended(outputs) for outputs in on_others], axis=0)


def _is_learnable(target: Floats, is_binary: bool) -> bool:
    if is_binary:
        return bool(min(target.sum(), (1 - target).sum()) >= MIN_CLASS_ROWS)
    return bool(target.std())


def _stratified_folds(target: Floats) -> Integers:
    """Assign each row to a fold, stratified by target, with seeded random tie-breaking."""
    order = shuffled(len(target))
    folds = np.empty(len(target), np.int64)
    folds[order[np.argsort(target[order], kind="stable")]] = np.arange(len(target)) % FOLDS
    return folds


def _models(is_binary: bool) -> tuple[Any, Any]:
    if is_binary:
        # The same as `C=0.3`, which newer scikit-learn deprecates for a name that older lacks.
        linear = LogisticRegression(class_weight={0: 0.3, 1: 0.3})
        return linear, HistGradientBoostingClassifier(**_TREES)
    return Ridge(alpha=3.0), HistGradientBoostingRegressor(**_TREES)
