"""Detect a label that is a weighted sum of features, or a product of their powers."""

from typing import NamedTuple

import numpy as np

from schemaops.checks.leakage.label.columns import correlation
from schemaops.checks.leakage.label.rule import Rule
from schemaops.checks.leakage.label.search import Leak, Search
from schemaops.core.text import listing, quote
from schemaops.data.readers.block import Block
from schemaops.engine.stats.arrays import Floats, Integers, Mask, as_numbers

_MAX_TERMS, _MAX_SHORTLIST, _MAX_CANDIDATES = 8, 14, 1000
_MAX_ROWS, _MIN_ROWS_PER_TERM = 4000, 5
# Residuals in standard deviations of the label: of an exact formula, and of a loose one.
_MAX_EXACT_RESIDUAL, _MAX_RESIDUAL = 0.002, 0.01
# A coarsely rounded label may have a residual up to this.
_MAX_ROUNDING_RESIDUAL = 0.04
# Least trimmed squares ignores this share of the rows, so that faulty ones do not hide a formula.
_MAX_MISTAKES, _REFITS = 0.15, 6
_MAX_MISTAKES_IF_EXACT = 0.05
# A row fits a formula within this many residual standard deviations, or floating-point error.
_TOLERANCE, _FLOAT_ERROR = 6, 1e-6


def _as_terms(numbers: Floats, is_product: bool) -> Floats:
    """Prepare values for a linear fit: logarithms for a product, or nulls as 0 for a sum."""
    if is_product:
        return np.log(np.where(numbers > 0, numbers, np.nan))
    return np.where(np.isnan(numbers), 0, numbers)


class Formula(Rule, frozen=True):
    weights: tuple[float, ...]
    intercept: float
    tolerance: float
    is_product: bool

    def evaluate(self, block: Block) -> tuple[Mask, Mask]:
        y, *x = (_as_terms(as_numbers(block.column(n)), self.is_product) for n in self.reads())
        residuals = y - self.intercept - np.array(self.weights) @ np.array(x)
        return ~np.isnan(residuals), np.abs(residuals) <= self.tolerance

    def describe(self) -> str:
        """Describe the formula in words, leaving out any weights, since they may reveal data."""
        is_unweighted = np.allclose(np.abs(self.weights), 1, atol=0.005)
        if not is_unweighted or abs(self.intercept) > self.tolerance or max(self.weights) < 0:
            kind = "a product of powers" if self.is_product else "a linear function"
            return f"{quote(self.label)} is {kind} of {listing(self.features, _MAX_TERMS)}"
        plus, minus = (" * ", " / ") if self.is_product else (" + ", " - ")
        terms = list(zip(map(quote, self.features), self.weights, strict=True))
        added = plus.join(name for name, weight in terms if weight > 0)
        subtracted = [name for name, weight in terms if weight < 0]
        return f"{quote(self.label)} equals {minus.join([added, *subtracted])}"


async def find_formula(search: Search) -> list[Leak]:
    if search.label.is_text or search.label.distinct <= 2:
        return []
    for is_product in (False, True):
        with np.errstate(all="ignore"):
            fitted = _fit_formula(search, is_product)
        if not fitted:
            continue
        formula, is_exact = fitted
        # A smooth series is nearly a linear function of its own lags, which is no leak.
        if not is_exact and search.like_lags.intersection(formula.features):
            continue
        counts = await search.verify(formula)
        mistakes = (1 - counts.share) * search.label.rows / search.support
        if mistakes > _MAX_MISTAKES:
            continue
        # A moving average that gives the label exactly includes the present row.
        search.like_lags -= set(formula.features) - search.lags
        # In shuffled rows, lags can be recognised only by their likeness to the label.
        may_be_lags = all(search.resembles_label(search.features[n]) for n in formula.features)
        is_certain = is_exact and mistakes <= _MAX_MISTAKES_IF_EXACT and not may_be_lags
        message = f"{formula.describe()} in {counts.describe()}."
        return [Leak("formula", formula.features, message, counts.share, is_certain)]
    return []


def _fit_formula(search: Search, is_product: bool) -> tuple[Formula, bool] | None:
    """Fit the label as a sparse formula of features. Return it and whether it is exact, or None."""
    label = search.label
    y = _as_terms(label.numbers, is_product)
    # Fit on at most half of the rows, so that the rest can validate the formula.
    rows = np.flatnonzero(~np.isnan(y))[: min(len(y) // 2, _MAX_ROWS)]
    y = y[rows]
    if len(y) < 3 * _MIN_ROWS_PER_TERM or not 0 < (scale := float(y.std())) < np.inf:
        return None
    candidates = _candidates(search, rows, y, is_product)
    if not candidates:
        return None
    names, x = list(candidates), np.array(list(candidates.values())).T
    means, scales = x.mean(axis=0), x.std(axis=0)
    x, standardised = (x - means) / scales, (y - y.mean()) / scale
    # Rounding leaves a residual of under 0.4 of its step.
    rounding = 0 if is_product else np.nanmin(np.diff(as_numbers(label.levels))) / scale * 0.4
    max_residual = max(_MAX_RESIDUAL, rounding if rounding <= _MAX_ROUNDING_RESIDUAL else 0)
    fit = _sparse_fit(x, standardised, max_residual)
    if fit is None or len(fit.terms) > min(_MAX_TERMS, len(y) // _MIN_ROWS_PER_TERM):
        return None
    weights = fit.weights * scale / scales[fit.terms]
    formula = Formula(
        label.name,
        tuple(names[term] for term in fit.terms),
        weights=tuple(weights.tolist()),
        intercept=float(y.mean() + fit.intercept * scale - weights @ means[fit.terms]),
        tolerance=fit.tolerance * scale,
        is_product=is_product,
    )
    return formula, fit.residual <= _MAX_EXACT_RESIDUAL


def _candidates(search: Search, rows: Integers, y: Floats, is_product: bool) -> dict[str, Floats]:
    """Return the numeric features to fit, keeping those most correlated with the label."""
    found = {}
    for name, feature in search.features.items():
        if not feature.is_text:
            terms = _as_terms(feature.numbers[rows], is_product)
            missing = np.isnan(terms)
            if missing.mean() < _MAX_MISTAKES and 0 < terms[~missing].std() < np.inf:
                found[name] = np.where(missing, 0, terms)
    strongest = sorted(found, key=lambda name: -abs(correlation(found[name], y)))
    # With fewer than two rows for each feature, anything could be fitted.
    chosen = set(strongest[: min(len(y) // 2, _MAX_CANDIDATES)])
    return {name: terms for name, terms in found.items() if name in chosen}


class _Fit(NamedTuple):
    terms: list[int]
    weights: Floats
    intercept: float
    # The standard deviation of the residuals.
    residual: float

    @property
    def tolerance(self) -> float:
        return max(_TOLERANCE * self.residual, _FLOAT_ERROR)

    def errors(self, x: Floats, y: Floats) -> Floats:
        errors: Floats = np.abs(y - self.intercept - x[:, self.terms] @ self.weights)
        return errors


def _least_squares(x: Floats, y: Floats, terms: list[int], rows: Integers) -> _Fit:
    design = np.column_stack([x[:, terms][rows], np.ones(len(rows))])
    solution = np.linalg.lstsq(design, y[rows], rcond=None)[0].astype(np.float64)
    residual = float((y[rows] - design @ solution).std())
    return _Fit(terms, solution[:-1], float(solution[-1]), residual)


def _sparse_fit(x: Floats, y: Floats, max_residual: float) -> _Fit | None:
    """Fit standardised data by least trimmed squares, then drop terms by backward elimination."""
    # All features are fitted at once, since `end - start` shows in neither alone. The small ridge
    # penalty is for features that are copies of each other.
    weights = np.linalg.solve(x.T @ x + 1e-10 * len(y) * np.eye(x.shape[1]), x.T @ y)
    shortlist = np.argsort(-np.abs(weights), kind="stable")[: min(_MAX_SHORTLIST, len(y) // 4)]
    rows = np.arange(len(y))
    fit = _least_squares(x, y, sorted(shortlist.tolist()), rows)
    for _ in range(_REFITS):
        if fit.residual > _MAX_EXACT_RESIDUAL / 10:
            rows = np.argsort(fit.errors(x, y), kind="stable")[: int(len(y) * (1 - _MAX_MISTAKES))]
            fit = _least_squares(x, y, fit.terms, rows)
    # The rows that are left may all have one label.
    if fit.residual > max_residual * y[rows].std() or y[rows].std() < _MAX_RESIDUAL:
        return None
    limit = max(2 * fit.residual, _FLOAT_ERROR)
    while len(fit.terms) > 1:
        subsets = ([term for term in fit.terms if term != dropped] for dropped in fit.terms)
        fits = (_least_squares(x, y, terms, rows) for terms in subsets)
        # Rounded, so that the choice between equal fits does not depend on the last bit.
        best = min(fits, key=lambda candidate: round(candidate.residual, 9))
        if best.residual > limit:
            break
        fit = best
    # Trimming understates the residual, so refit on all the rows near the fit.
    fit = _least_squares(x, y, fit.terms, np.flatnonzero(fit.errors(x, y) <= 2 * fit.tolerance))
    return fit if fit.residual <= max_residual else None
