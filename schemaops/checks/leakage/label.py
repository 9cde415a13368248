"""Search a training snapshot for features that give the label away."""

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.leakage.comparison import find_comparison
from schemaops.checks.leakage.determined import find_determined
from schemaops.checks.leakage.estimates import find_estimates, find_named_predictions
from schemaops.checks.leakage.fading import find_fading
from schemaops.checks.leakage.formula import find_formula
from schemaops.checks.leakage.order import check_order
from schemaops.checks.leakage.presence import find_presence
from schemaops.checks.leakage.search import Search, independent_rows
from schemaops.checks.leakage.strength import find_dominant
from schemaops.checks.sample import sample_of
from schemaops.text import counted, quote

FEWEST_ROWS = 30
_FEWEST_TO_SCORE = 20


async def check_label(dataset: Dataset, snapshot: Snapshot, label: str) -> None:
    sample = await sample_of(dataset, snapshot)
    layout = await snapshot.table.layout()
    # Validation tells of an empty snapshot and of a missing column.
    if not layout.rows or label not in layout.columns:
        return
    sample = independent_rows(sample, label)
    rows = len(sample.places)
    search = Search(dataset, snapshot, label, sample) if rows >= FEWEST_ROWS else None
    if search is None or search.support < 5:
        lack = f"only {counted(rows, 'labelled row')}"
        lack = lack if search is None else f"the same label in nearly all of {rows:,} rows"
        message = f"Leaks of {quote(label)} were not looked for: the search found {lack}."
        dataset.report("too-few-labels", "note", message, snapshot=snapshot, columns=[label])
        return
    # From the most specific shape to the least. A feature is told once, by the first that fits.
    await check_order(search)
    await find_presence(search, whole=True)
    await find_determined(search)
    await find_formula(search)
    await find_comparison(search)
    await find_presence(search, whole=False)
    for test in dataset.of_kind("test"):
        if test is not snapshot:
            await find_fading(search, test)
    if search.support >= _FEWEST_TO_SCORE:
        find_estimates(search)
        find_dominant(search)
        find_named_predictions(search)
