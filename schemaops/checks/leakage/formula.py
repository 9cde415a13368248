"""A label that is a weighted sum, or a product, of a few columns."""

import math
from typing import NamedTuple

import numpy as np

from schemaops.checks.leakage.claims import Computes, terms_of
from schemaops.checks.leakage.search import Search, extent
from schemaops.checks.leakage.values import as_numbers
from schemaops.checks.leakage.variables import Variable, correlation
from schemaops.core.text import listing, quote
from schemaops.engine.stats.arrays import Floats, Integers

_FEW_TERMS, _MOST_TERMS, _SHORTLIST = 5, 8, 14
_FEWEST_ROWS, _MOST_ROWS, _ROWS_A_TERM = 15, 4000, 5
_MOST_MISSING = 0.1
# What a formula leaves over, in deviations of the label: rounding, and a little more.
_EXACT, _NEAR = 0.002, 0.01
# Many related columns come close to anything of their kind, so a long formula must be closer.
_EXACT_IF_LONG = _EXACT / 100
# Rounding to coarse steps leaves more: up to this many steps, but no more deviations than this.
_ROUNDING_STEPS, _MOST_ROUNDING = 0.4, 0.04
# A trend makes every error look small, so a formula must also leave no more than this share of
# what its best column leaves alone.
_OF_BEST_COLUMN = 0.02
# The error of arithmetic on doubles, generously.
_FLOAT_ERROR = 1e-7
# A formula is fitted to this share of the rows, so that some faulty ones do not hide it.
_KEPT, _REFITS = 0.85, 6
_CERTAIN_MISTAKES = 0.05
# A row is on a formula within this many times the formula's error, and near it within this many.
_ON, _BESIDE = 6, 10


class _Fit(NamedTuple):
    terms: list[int]
    weights: Floats
    constant: float
    # The deviation of the residuals.
    error: float

    def gaps(self, x: Floats, y: Floats) -> Floats:
        gaps: Floats = np.abs(y - self.constant - x[:, self.terms] @ self.weights)
        return gaps


class _Formula(NamedTuple):
    claim: Computes
    is_exact: bool


async def find_formula(search: Search) -> None:
    if search.label.is_text or search.label.distinct <= 2:
        return
    for logarithms in (False, True):
        with np.errstate(all="ignore"):
            formula = _formula(search, logarithms)
        if formula and await _confirm(search, formula):
            return


async def _confirm(search: Search, formula: _Formula) -> bool:
    claim, is_exact = formula
    # A smooth series follows from its own past.
    if not is_exact and search.excused.intersection(claim.columns):
        return False
    counts = await search.count(claim)
    # A formula for the commonest label alone is no formula.
    mistakes = (1 - counts.share) * search.label.rows / search.support
    if mistakes > 1 - _KEPT:
        return False
    # In rows out of order, lags are known only by their likeness to the label.
    may_be_lags = all(search.resembles_label(search.features[name]) for name in claim.columns)
    certain = is_exact and mistakes <= _CERTAIN_MISTAKES and not may_be_lags
    # An average that gives the label exactly has taken in the present row.
    search.excused -= {*claim.columns} - search.lags
    message = f"{_sentence(claim)} in {extent(counts)}."
    search.report("error" if certain else "warning", claim.columns, message, counts.share)
    return True


def _formula(search: Search, logarithms: bool) -> _Formula | None:
    label = search.label
    y = terms_of(label.numbers, logarithms)
    # Half of the rows at most, so that the others can refute it.
    rows = np.flatnonzero(~np.isnan(y))[: min(len(y) // 2, _MOST_ROWS)]
    y = y[rows]
    if len(y) < _FEWEST_ROWS or not 0 < (scale := float(y.std())) < np.inf:
        return None
    features, x = _candidates(search, rows, y, logarithms)
    if not features:
        return None
    means, scales = x.mean(axis=0), x.std(axis=0)
    x -= means
    x /= scales
    standard = (y - y.mean()) / scale
    rounding = 0 if logarithms else _ROUNDING_STEPS * _step(label) / scale
    fit = _sparse_fit(x, standard, max(_NEAR, rounding if rounding <= _MOST_ROUNDING else 0))
    if fit is None or len(fit.terms) > min(_MOST_TERMS, len(y) // _ROWS_A_TERM):
        return None
    weights = fit.weights * scale / scales[fit.terms]
    claim = Computes(
        label.name,
        tuple(features[term].name for term in fit.terms),
        weights=tuple(weights.tolist()),
        constant=float(y.mean() + fit.constant * scale - weights @ means[fit.terms]),
        tolerance=max(_ON * fit.error, _BESIDE * _FLOAT_ERROR) * scale,
        logarithms=logarithms,
    )
    closest = max(correlation(x[:, term], standard) ** 2 for term in fit.terms)
    limit = min(
        _EXACT if len(fit.terms) <= _FEW_TERMS else _EXACT_IF_LONG,
        _OF_BEST_COLUMN * math.sqrt(max(1 - closest, 0)),
    )
    return _Formula(claim, fit.error <= limit)


def _step(label: Variable) -> float:
    """The least distance between two labels, which is the unit that they are rounded to."""
    return float(np.nan_to_num(np.diff(as_numbers(label.levels)), nan=np.inf).min())


def _candidates(
    search: Search, rows: Integers, y: Floats, logarithms: bool
) -> tuple[list[Variable], Floats]:
    """The features that may be terms, with their columns. Of too many, the most correlated."""

    def column(feature: Variable) -> Floats:
        return terms_of(feature.numbers[rows], logarithms)

    centred, strengths = y - y.mean(), {}
    for feature in search.features.values():
        if (
            feature.is_text
            or (missing := np.isnan(terms := column(feature))).mean() >= _MOST_MISSING
        ):
            continue
        terms[missing] = 0
        if 0 < (deviation := terms.std()) < np.inf and np.ptp(terms[~missing]):
            strengths[feature] = abs(terms @ centred) / deviation
    # With fewer than two rows for each column, anything could be fitted.
    chosen = set(sorted(strengths, key=lambda feature: -strengths[feature])[: len(y) // 2])
    features = [feature for feature in strengths if feature in chosen]
    x = np.empty((len(y), len(features)), order="F")
    for place, feature in enumerate(features):
        x[:, place] = np.nan_to_num(column(feature))
    return features, x


def _sparse_fit(x: Floats, y: Floats, allowed_error: float) -> _Fit | None:
    """Columns and label are standardised."""
    rows = np.arange(len(y))
    fit = _fit(x, y, _shortlist(x, y), rows)
    for _ in range(_REFITS):
        if fit.error <= _EXACT / 10:
            break
        rows = np.argsort(fit.gaps(x, y), kind="stable")[: int(len(y) * _KEPT)]
        fit = _fit(x, y, fit.terms, rows)
    # The rows that are left may all have one label.
    if fit.error > allowed_error * y[rows].std() or y[rows].std() < _NEAR:
        return None
    fit = _pruned(fit, x, y, rows)
    # Judged on all rows that are near it, since the best-fitting ones flatter it.
    near = fit.gaps(x, y) <= max(_BESIDE * fit.error, _FLOAT_ERROR)
    fit = _fit(x, y, fit.terms, np.flatnonzero(near))
    return fit if fit.error <= allowed_error else None


def _pruned(fit: _Fit, x: Floats, y: Floats, rows: Integers) -> _Fit:
    """Drop terms for as long as that does not double the error."""
    limit = max(2 * fit.error, _FLOAT_ERROR)
    while len(fit.terms) > 1:
        fewer = (_fit(x, y, [t for t in fit.terms if t != gone], rows) for gone in fit.terms)
        # Rounded, so that the choice between equals does not hang on the last bit.
        best = min(fewer, key=lambda candidate: round(candidate.error, 9))
        if best.error > limit:
            break
        fit = best
    return fit


def _shortlist(x: Floats, y: Floats) -> list[int]:
    """All columns are fitted at once: `end - start` shows in neither column alone."""
    gram = x.T @ x
    # A trace of ridge, since columns may be copies of each other.
    gram[np.diag_indices_from(gram)] += 1e-10 * len(y)
    weights = np.linalg.solve(gram, x.T @ y)
    heaviest = np.argsort(-np.abs(weights), kind="stable")[: min(_SHORTLIST, len(y) // 4)]
    return sorted(heaviest.tolist())


def _fit(x: Floats, y: Floats, terms: list[int], rows: Integers) -> _Fit:
    design = np.column_stack([x[:, terms][rows], np.ones(len(rows))])
    solution = np.linalg.lstsq(design, y[rows], rcond=None)[0].astype(np.float64)
    error = float((y[rows] - design @ solution).std())
    return _Fit(terms, solution[:-1], float(solution[-1]), error)


def _sentence(claim: Computes) -> str:
    """Weights are values of a kind, so only a formula without any is written out."""
    label, names = quote(claim.label), listing(claim.columns, _MOST_TERMS)
    is_unweighted = np.allclose(np.abs(claim.weights), 1, atol=0.005)
    if is_unweighted and abs(claim.constant) <= claim.tolerance and max(claim.weights) > 0:
        plus, minus = (" * ", " / ") if claim.logarithms else (" + ", " - ")
        signed = list(zip(map(quote, claim.columns), claim.weights, strict=True))
        added = plus.join(name for name, weight in signed if weight > 0)
        subtracted = [name for name, weight in signed if weight < 0]
        return f"{label} equals {minus.join([added, *subtracted])}"
    kind = "a product of powers" if claim.logarithms else "a linear function"
    return f"{label} is {kind} of {names}"
