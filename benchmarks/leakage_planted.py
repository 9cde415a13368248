"""Make leaking columns for a label, for leakage_accuracy.py.

Noise is the share of rows that get another row's label. For a continuous leak it is the deviation
of the added error, in deviations of the label; scores of classes get a multiple of that.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

NOISE_LEVELS = (0.0, 0.03, 0.1, 0.3)
MAX_CLASSES = 26


class Leak(NamedTuple):
    kind: str
    noise: float
    columns: dict[str, np.ndarray]
    in_test: np.ndarray


def planted_leaks(label: pd.Series) -> Iterator[Leak]:
    rng, rows = np.random.default_rng(0), len(label)
    has_classes = label.nunique() <= MAX_CLASSES
    # The commonest class is 0.
    codes = label.map({value: code for code, value in enumerate(label.value_counts().index)})
    y = (codes if has_classes else label.astype(float)).to_numpy()
    for noise in NOISE_LEVELS:
        noisy = np.where(rng.random(rows) < noise, rng.permutation(y), y)
        leaks = (class_leaks if has_classes else quantity_leaks)(y, noisy, noise, rng)
        for kind, columns in leaks.items():
            named = {f"planted{number}": column for number, column in enumerate(columns)}
            yield Leak(kind, noise, named, np.zeros(rows, bool))
        encoding, in_test = target_encoding(noisy == 1 if has_classes else noisy, rng)
        yield Leak("target encoding", noise, {"planted": encoding}, in_test)


def class_leaks(y: np.ndarray, noisy: np.ndarray, noise: float, rng: np.random.Generator) -> dict:
    rows, event = len(y), noisy == 1
    amount, draw = rng.lognormal(3, 1, rows).round(2), rng.random(rows)
    words = np.char.add("c", noisy.astype(str))
    score = (y == 1) + rng.normal(0, 0.15 + noise, rows)
    log_odds = (score - 0.5) / (0.15 + noise) ** 2 + np.log((y == 1).sum() / (y != 1).sum())
    return {
        "recoding": [words],
        "finer category": [np.char.add(words, rng.choice(list("abc"), rows))],
        "status, often pending": [np.where(draw < 0.5, "pending", words)],
        "threshold": [(noisy + 0.99 * draw).round(3)],
        "comparison of two columns": [amount + np.where(event, 1, -1) * (draw + 0.01), amount],
        "filled for one class": [np.where(event, amount, np.nan)],
        "filled for part of a class": [np.where(event & (draw < 0.4), amount, np.nan)],
        "zero but for one class": [event * (draw < 0.8) * amount],
        "OR of flags": [(event & (draw * 3 // 1 == part)).astype(int) for part in range(3)],
        "score": [score.round(3)],
        "probability": [(1 / (1 + np.exp(-log_odds))).round(4)],
    }


def quantity_leaks(
    y: np.ndarray, noisy: np.ndarray, noise: float, rng: np.random.Generator
) -> dict:
    rows = len(y)
    estimate = y + rng.normal(0, noise * y.std(), rows)
    part, factor = rng.normal(0, 2 * y.std(), rows), rng.lognormal(0, 1, rows)
    return {
        "estimate": [estimate],
        "rescaled estimate": [estimate * 0.07 + 3],
        "monotone transform": [np.arcsinh(estimate / y.std())],
        "bands": [np.digitize(estimate, np.quantile(y, [0.2, 0.4, 0.6, 0.8]))],
        "partial copy": [np.where(rng.random(rows) < 0.8, noisy, rng.permutation(y))],
        "sum of two columns": [noisy - part, part],
        "product of two columns": [noisy / factor, factor],
    }


def target_encoding(y: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Encode a random category of about five rows a value, fitted on the training rows."""
    category, in_test = rng.integers(0, len(y) // 7, len(y)), rng.random(len(y)) < 0.3
    means = pd.Series(y[~in_test]).groupby(category[~in_test]).mean()
    return means.reindex(category, fill_value=y.mean()).to_numpy(float), in_test
