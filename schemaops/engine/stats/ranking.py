"""Ranking metrics (NDCG, MAP and MRR) per query. With tied scores, row order does not matter."""

import numpy as np

from schemaops.engine.stats.arrays import Floats, Integers
from schemaops.engine.stats.estimate import Linearised


class Ranking:
    """Computes ranking metrics on rows sorted by query and score. A run is a group of tied rows."""

    def __init__(
        self, queries: Integers, relevance: Floats, scores: Floats, weights: Floats, top: int | None
    ) -> None:
        order = np.lexsort((-scores, queries))
        queries, scores, self._gain = queries[order], scores[order], relevance[order].clip(0)
        opens_query = np.append(True, queries[1:] != queries[:-1])
        opens_run = opens_query | np.append(True, scores[1:] != scores[:-1])
        self._query, self._run = opens_query.cumsum() - 1, opens_run.cumsum() - 1
        self._query_start = np.flatnonzero(opens_query)[self._query]
        self._run_start = np.flatnonzero(opens_run)[self._run]
        self._run_end = self._run_start + np.bincount(self._run)[self._run]
        self._place = np.arange(len(order)) - self._query_start + 1
        self._counted = self._place <= (top or len(order))
        self._relevant = (self._gain > 0).astype(float)
        self._weights = self._by_query(weights[order]) / np.bincount(self._query)

    def ndcg(self) -> Linearised:
        discount = self._counted / np.log2(self._place + 1)
        ideal = self._gain[np.lexsort((-self._gain, self._query))]
        return self._mean(self._tied(self._gain) * discount, self._by_query(ideal * discount))

    def map(self) -> Linearised:
        """Mean average precision. Tied rows share one threshold, as in scikit-learn."""
        last = self._run_end - 1
        precision = self._so_far(self._relevant)[last] / self._place[last]
        reachable = np.minimum(self._by_query(self._relevant), self._by_query(self._counted * 1.0))
        return self._mean(self._tied(self._relevant) * precision * self._counted, reachable)

    def mrr(self) -> Linearised:
        """Mean reciprocal rank of the first relevant row, in expectation over the order of ties."""
        left_in_run = self._run_end - np.arange(len(self._run))
        # The chance that a place holds a relevant row, given that no earlier place did.
        chance = np.minimum(np.bincount(self._run, self._relevant)[self._run] / left_in_run, 1)
        # Multiply the chances of a miss as logarithms. A certain hit has none, so it is set apart.
        certain = (chance == 1).astype(float)
        log_miss = np.log1p(certain - chance)
        reached = np.exp(self._so_far(log_miss) - log_miss)
        reached *= self._so_far(certain) == certain
        credit = reached * chance * self._counted / self._place
        return self._mean(credit, np.ones(len(self._weights)))

    def _by_query(self, values: Floats) -> Floats:
        return np.bincount(self._query, values).astype(float, copy=False)

    def _tied(self, values: Floats) -> Floats:
        """Average the values over each group of rows whose scores tie within a query."""
        means: Floats = (np.bincount(self._run, values) / np.bincount(self._run))[self._run]
        return means

    def _so_far(self, values: Floats) -> Floats:
        """Return running sums that start again with each query."""
        sums = values.cumsum()
        own: Floats = sums - (sums - values)[self._query_start]
        return own

    def _mean(self, credit: Floats, best: Floats) -> Linearised:
        """Return the weighted mean over queries of `credit / best`. No relevant rows scores 0."""
        return Linearised.mean(self._by_query(credit) / np.where(best > 0, best, 1), self._weights)
