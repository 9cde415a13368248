"""A label that is a weighted sum, or a product, of a few columns."""

from typing import NamedTuple

import numpy as np

from schemaops.checks.leakage.claims import Computes, terms_of
from schemaops.checks.leakage.search import Search, extent
from schemaops.findings import Severity
from schemaops.stats.arrays import Floats, Integers
from schemaops.text import listing, quote

_FEW_TERMS, _MOST_TERMS, _SHORTLIST = 5, 8, 14
_FITTED_ROWS = 4000
# What a formula leaves over, in deviations of the label: rounding, and a little more.
_EXACT, _NEAR = 0.002, 0.01
# A formula is fitted to this share of the rows, so that some faulty ones do not hide it.
_KEPT = 0.85


class _Fit(NamedTuple):
    terms: list[int]
    weights: Floats
    constant: float
    residuals: Floats

    @property
    def error(self) -> float:
        return float(self.residuals.std())


async def find_formula(search: Search) -> None:
    if search.label.is_text or search.label.distinct <= 2:
        return
    for logarithms in (False, True):
        with np.errstate(all="ignore"):
            found = _claim(search, logarithms)
        if found:
            claim, exact = found
            counts = await search.count(claim)
            # A formula for the commonest label alone is no formula.
            mistakes = (1 - counts.share) * search.label.rows / search.support
            if mistakes <= 1 - _KEPT:
                message = f"{_sentence(claim)} in {extent(counts)}."
                severity: Severity = "error" if exact and mistakes <= 0.05 else "warning"
                search.report(severity, claim.columns, message, counts.share)
                return


def _claim(search: Search, logarithms: bool) -> tuple[Computes, bool] | None:
    y = terms_of(search.label.numbers, logarithms)
    # Half of the rows at most, so that the others can refute it.
    rows = np.flatnonzero(~np.isnan(y))[: min(len(y) // 2, _FITTED_ROWS)]
    y = y[rows]
    if len(y) < 15 or not 0 < y.std() < np.inf:
        return None
    columns = {}
    for name, feature in search.features.items():
        if not feature.is_text:
            terms = terms_of(feature.numbers[rows], logarithms)
            if np.isnan(terms).mean() < 0.1 and 0 < np.nanstd(terms) < np.inf:
                columns[name] = np.nan_to_num(terms)
    if not columns:
        return None
    x = np.column_stack(list(columns.values()))
    means, scales = x.mean(axis=0), x.std(axis=0)
    fit = _sparse_fit((x - means) / scales, (y - y.mean()) / y.std())
    if fit is None or not 1 <= len(fit.terms) <= min(_MOST_TERMS, len(y) // 5):
        return None
    weights = fit.weights * y.std() / scales[fit.terms]
    constant = y.mean() + fit.constant * y.std() - (weights * means[fit.terms]).sum()
    names = tuple(list(columns)[term] for term in fit.terms)
    tolerance = max(6 * fit.error, 1e-6) * float(y.std())
    claim = Computes(
        search.label.name, names, tuple(weights.tolist()), float(constant), tolerance, logarithms
    )
    # Many related columns come close to anything of their kind.
    return claim, fit.error <= (_EXACT if len(names) <= _FEW_TERMS else _EXACT / 100)


def _sparse_fit(x: Floats, y: Floats) -> _Fit | None:
    """Columns and label are standardised."""
    terms = _shortlist(x, y)
    rows = np.arange(len(y))
    fit = _fit(x, y, terms, rows)
    for _ in range(6):
        if fit.error <= _EXACT / 10:
            break
        gaps = np.abs(y - fit.constant - x[:, terms] @ fit.weights)
        rows = np.argsort(gaps, kind="stable")[: int(len(y) * _KEPT)]
        fit = _fit(x, y, terms, rows)
    if fit.error > _NEAR * y[rows].std() or y[rows].std() < 0.01:
        return None
    limit = max(2 * fit.error, 1e-7)
    while len(fit.terms) > 1:
        fewer = (_fit(x, y, [t for t in fit.terms if t != gone], rows) for gone in fit.terms)
        # Rounded, so that the choice between equals does not hang on the last bit.
        best = min(fewer, key=lambda candidate: round(candidate.error, 9))
        if best.error > limit:
            break
        fit = best
    # Judged on all rows that are near it, since the best-fitting ones flatter it.
    gaps = y - fit.constant - x[:, fit.terms] @ fit.weights
    fit = _fit(x, y, fit.terms, np.flatnonzero(np.abs(gaps) <= max(10 * fit.error, 1e-7)))
    return fit if fit.error <= _NEAR else None


def _shortlist(x: Floats, y: Floats) -> list[int]:
    """All columns are fitted at once: `end - start` shows in neither column alone."""
    related = x.T @ y
    pool = np.argsort(-np.abs(related), kind="stable")[: len(y) // 2]
    gram = x[:, pool].T @ x[:, pool]
    weights = np.linalg.solve(gram + 1e-10 * len(y) * np.eye(len(pool)), related[pool])
    heaviest = np.argsort(-np.abs(weights), kind="stable")[: min(_SHORTLIST, len(y) // 4)]
    return sorted(pool[heaviest].tolist())


def _fit(x: Floats, y: Floats, terms: list[int], rows: Integers) -> _Fit:
    design = np.column_stack([x[:, terms][rows], np.ones(len(rows))])
    solution = np.linalg.lstsq(design, y[rows], rcond=None)[0].astype(np.float64)
    return _Fit(terms, solution[:-1], float(solution[-1]), y[rows] - design @ solution)


def _sentence(claim: Computes) -> str:
    """Weights are values of a kind, so only a formula without any is written out."""
    label, names = quote(claim.label), listing(claim.columns, _MOST_TERMS)
    plain = all(abs(abs(weight) - 1) < 0.005 for weight in claim.weights)
    if plain and abs(claim.constant) <= claim.tolerance and max(claim.weights) > 0:
        up, down = (" * ", " / ") if claim.logarithms else (" + ", " - ")
        signed = list(zip(map(quote, claim.columns), claim.weights, strict=True))
        added = up.join(name for name, weight in signed if weight > 0)
        return f"{label} equals {down.join([added, *(n for n, w in signed if w < 0)])}"
    kind = "a product of powers" if claim.logarithms else "a linear function"
    return f"{label} is {kind} of {names}"
