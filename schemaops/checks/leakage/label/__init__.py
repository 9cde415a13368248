"""Find features that give the label away, from the training snapshot and the schema alone.

There are three methods: exact rules (`single_feature`, `formula`, `comparison`), a null or default
value that goes with one outcome (`missingness`), and out-of-fold scores (`predictive_power`).
Text may also quote the label (`quoted_answer`).
"""

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.leakage.label.comparison import find_comparison
from schemaops.checks.leakage.label.formula import find_formula
from schemaops.checks.leakage.label.lags import find_lags
from schemaops.checks.leakage.label.missingness import find_missingness_leaks
from schemaops.checks.leakage.label.order import check_order
from schemaops.checks.leakage.label.predictive_power import find_dominant, find_estimates
from schemaops.checks.leakage.label.quoted_answer import find_quoted_answers
from schemaops.checks.leakage.label.search import Search, labelled_sample
from schemaops.checks.leakage.label.single_feature import find_single_feature_rules
from schemaops.checks.leakage.label.target_encoding import find_target_encodings
from schemaops.core.text import counted, quote
from schemaops.engine.tasks import gather

_MIN_ROWS = 30
# Minimum rows outside the majority class: for any search, and for the predictive power search.
_MIN_SUPPORT, _MIN_SUPPORT_TO_SCORE = 5, 20


async def check_label(dataset: Dataset, training: Snapshot, label: str) -> None:
    search = await _search(dataset, training, label)
    # The only step that reads another snapshot, so it comes last and changes nothing above.
    for test in dataset.of_kind("test"):
        if search and test is not training:
            search.report(await find_target_encodings(search, test))


async def _search(dataset: Dataset, training: Snapshot, label: str) -> Search | None:
    sample = await labelled_sample(dataset, training, label)
    if sample is None:
        return None
    rows = len(sample.positions)
    if rows < _MIN_ROWS:
        _note_too_few(dataset, training, label, f"only {counted(rows, 'labelled row')}")
        return None
    search = Search(dataset, training, label, sample)
    if search.support < _MIN_SUPPORT:
        _note_too_few(dataset, training, label, f"the same label in nearly all of {rows:,} rows")
        return None
    search.report(find_quoted_answers(search, sample))
    await check_order(search)
    await find_lags(search)
    # From the most specific method to the least. Each sees only the features not yet reported.
    missing, exact = await gather(find_missingness_leaks(search), find_single_feature_rules(search))
    search.report([leak for leak in missing if leak.is_certain] + exact)
    search.report(await find_formula(search))
    search.report(await find_comparison(search))
    search.report(missing)
    if search.support >= _MIN_SUPPORT_TO_SCORE:
        search.report(find_estimates(search))
        search.report(find_dominant(search))
    return search


def _note_too_few(dataset: Dataset, snapshot: Snapshot, label: str, found: str) -> None:
    message = f"Leaks of {quote(label)} were not looked for: the search found {found}."
    dataset.report("too-few-labels", "note", message, snapshot=snapshot, columns=[label])
