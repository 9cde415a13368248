"""Measure one version: its rows, the statistics that the history check follows, and metrics."""

import math
from collections.abc import Iterator

from msgspec import Struct

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.history.estimates import Values, summarise


class Figure(Struct, array_like=True):
    statistic: str
    column: str | None
    value: float
    is_metric: bool = False


async def measure_figures(dataset: Dataset, snapshot: Snapshot) -> list[Figure]:
    table, columns = snapshot.table, dataset.schema.columns
    layout = await table.layout()
    names = [name for name in columns if name in layout.columns and not columns[name].deprecated]
    figures = [Figure("rows", None, layout.rows)]
    if not layout.rows or not names:
        return figures
    summaries = await summarise(dataset.schema, table, names, table.has_rows)
    if table.has_rows:
        repeats = await table.repeats(names, nulls=True)
        figures.append(Figure("repeats", None, repeats.rows / layout.rows))
    for name, values in summaries.items():
        figures.append(Figure("nulls", name, values.summary.nulls / values.summary.rows))
        disclosure = dataset.disclosure(name, snapshot)
        if disclosure.sensitive:
            continue
        for statistic, value in _statistics(values):
            # A quantile is one row's value.
            if math.isfinite(value) and disclosure.allows(value, 1):
                figures.append(Figure(statistic, name, value))
    return figures


def _statistics(values: Values) -> Iterator[tuple[str, float]]:
    shares = {
        "mode": values.mode_share(),
        "zeros": values.share_where(lambda x: x == 0),
        "negatives": values.share_where(lambda x: x < 0),
    }
    yield from ((name, share.value) for name, share in shares.items() if share)
    # Only numbers have a share of zeros.
    if shares["zeros"] and values.numbers.histogram:
        median, decile = values.numbers.histogram.quantiles([0.5, 0.9]).tolist()
        yield from [("median", median), ("upper-decile", decile)]
    lengths = values.lengths.summary if values.lengths else None
    if lengths and lengths.filled and lengths.histogram:
        yield "length", float(lengths.histogram.quantiles(0.5))
