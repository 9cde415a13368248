"""Metrics of regressors, defined as scikit-learn defines them."""

import math

import numpy as np

from schemaops.engine.stats.arrays import Floats
from schemaops.engine.stats.estimate import Linearised


def mae(actual: Floats, predicted: Floats, weights: Floats) -> Linearised:
    return Linearised.mean(np.abs(actual - predicted), weights)


def rmse(actual: Floats, predicted: Floats, weights: Floats) -> Linearised:
    squared = Linearised.mean(np.square(actual - predicted), weights)
    root = math.sqrt(squared.value)
    return Linearised(root, squared.influence / (2 * root or 1), squared.support)


def r2(actual: Floats, predicted: Floats, weights: Floats) -> Linearised | None:
    if len(actual) < 2:
        return None
    squared = Linearised.mean(np.square(actual - predicted), weights)
    spread = Linearised.mean(np.square(actual - np.average(actual, weights=weights)), weights)
    if not spread.value:
        return Linearised(float(not squared.value), np.zeros(len(actual)), 0)
    unexplained = squared.value / spread.value
    influence = (unexplained * spread.influence - squared.influence) / spread.value
    return Linearised(1 - unexplained, influence, squared.support)
