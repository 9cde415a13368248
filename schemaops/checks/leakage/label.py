"""Search a training snapshot for features that give the label away."""

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.leakage.comparison import find_comparison
from schemaops.checks.leakage.determined import find_determined
from schemaops.checks.leakage.estimates import find_estimates
from schemaops.checks.leakage.fading import find_fading
from schemaops.checks.leakage.formula import find_formula
from schemaops.checks.leakage.lags import excuse_lags
from schemaops.checks.leakage.marks import marks_of
from schemaops.checks.leakage.order import check_order
from schemaops.checks.leakage.presence import find_other_marks, find_whole_marks
from schemaops.checks.leakage.search import Search, independent_rows
from schemaops.checks.leakage.strength import find_dominant
from schemaops.checks.sample import sample_of
from schemaops.core.text import counted, quote

_FEWEST_ROWS = 30
# Rows without the commonest label: for any search, and for those that go by scores alone.
_LEAST_SUPPORT, _SUPPORT_TO_SCORE = 5, 20


async def check_label(dataset: Dataset, snapshot: Snapshot, label: str) -> None:
    sample = await sample_of(dataset, snapshot)
    layout = await snapshot.table.layout()
    # Validation tells of an empty snapshot and of a missing column.
    if not layout.rows or label not in layout.columns:
        return
    sample = independent_rows(sample, label)
    rows = len(sample.places)
    if rows < _FEWEST_ROWS:
        _note_too_few(dataset, snapshot, label, f"only {counted(rows, 'labelled row')}")
        return
    search = Search(dataset, snapshot, label, sample)
    if search.support < _LEAST_SUPPORT:
        _note_too_few(dataset, snapshot, label, f"the same label in nearly all of {rows:,} rows")
        return
    await check_order(search)
    await excuse_lags(search)
    # From the most specific shape to the least. A feature is told once, by the first that fits.
    marks = marks_of(search)
    await find_whole_marks(search, marks)
    await find_determined(search)
    await find_formula(search)
    await find_comparison(search)
    await find_other_marks(search, marks)
    for test in dataset.of_kind("test"):
        if test is not snapshot:
            await find_fading(search, test)
    if search.support >= _SUPPORT_TO_SCORE:
        find_estimates(search)
        find_dominant(search)


def _note_too_few(dataset: Dataset, snapshot: Snapshot, label: str, found: str) -> None:
    message = f"Leaks of {quote(label)} were not looked for: the search found {found}."
    dataset.report("too-few-labels", "note", message, snapshot=snapshot, columns=[label])
