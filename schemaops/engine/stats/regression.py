"""Metrics of regressors, defined as scikit-learn defines them."""

import math

import numpy as np

from schemaops.engine.stats.arrays import Floats
from schemaops.engine.stats.estimate import Derived


def mae(actual: Floats, predicted: Floats, weights: Floats) -> Derived:
    return Derived.mean(np.abs(actual - predicted), weights)


def rmse(actual: Floats, predicted: Floats, weights: Floats) -> Derived:
    squared = Derived.mean(np.square(actual - predicted), weights)
    root = math.sqrt(squared.value)
    return Derived(root, squared.influence / (2 * root or 1), squared.support)


def r2(actual: Floats, predicted: Floats, weights: Floats) -> Derived | None:
    if len(actual) < 2:
        return None
    squared = Derived.mean(np.square(actual - predicted), weights)
    spread = Derived.mean(np.square(actual - np.average(actual, weights=weights)), weights)
    if not spread.value:
        return Derived(float(not squared.value), np.zeros(len(actual)), 0)
    unexplained = squared.value / spread.value
    influence = (unexplained * spread.influence - squared.influence) / spread.value
    return Derived(1 - unexplained, influence, squared.support)
