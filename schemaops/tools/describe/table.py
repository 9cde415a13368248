"""Build a table's overview from the summaries of its columns, in one scan."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from schemaops.checks.validation.duplicates import CountRows, RowCounts
from schemaops.core.privacy import Disclosure, disclosure_of, to_cell
from schemaops.core.text import counted, quote
from schemaops.engine.profile.export import CountOddities, Oddities
from schemaops.engine.profile.table import ProfileTable
from schemaops.engine.stats.summary import Histogram, Summary
from schemaops.engine.table import Table
from schemaops.schema.column import SCALAR, Column
from schemaops.tools.describe import Anomaly, ColumnOverview, Overview
from schemaops.tools.describe.categories import odd_text
from schemaops.tools.describe.numbers import bin_values, odd_numbers

_BINS, _COMMON_VALUES = 12, 5
# With more distinct rows, the repeats are estimated from this many.
MAX_HASHES = 2**20


def request_measures(table: Table, names: Collection[str]) -> None:
    """Ask for all that an overview needs, so that the next scan answers it."""
    table.layout()
    table.measure(CountRows(tuple(names), MAX_HASHES))
    for name in names:
        table.summary(name)
        table.measure(CountOddities(name))


async def describe_table(
    name: str, table: Table, columns: Mapping[str, Column], in_git: bool
) -> Overview:
    """Describe those of `columns` that the table has."""
    request_measures(table, columns)
    layout = await table.layout()
    present = layout.columns
    overview = Overview(name=name, rows=layout.rows, anomalies=[], columns=[])
    # A row that lacks a cell moves its later ones to the left, sensitive ones among them.
    shifted = [*present] if "short" in layout.irregularities else []
    while shifted and not (shifted[-1] in columns and columns[shifted[-1]].holds_sensitive):
        shifted.pop()
    if shifted[1:]:
        note = f"Short rows may have moved {quote(shifted[-1])} into the columns before it."
        overview.notes.append(note)
    for key in filter(present.__contains__, columns):
        column, summary = columns[key], await table.summary(key)
        if isinstance(table, ProfileTable):
            stored = table.stored(key)
            oddities, is_hidden = Oddities(stored.wrong_type, stored.infinite), stored.sensitive
        else:
            oddities, is_hidden = await table.measure(CountOddities(key)), key in shifted
        disclosure = disclosure_of(column, in_git)
        disclosure = disclosure._replace(sensitive=disclosure.sensitive or is_hidden)
        overview.columns.append(_column(key, column, summary, oddities, disclosure))
        overview.anomalies += _anomalies(key, column, summary, oddities, disclosure)
        # Keys and codes are not measurements, so a gap between them means nothing.
        if column.role not in ("id", "group") and not column.enum:
            overview.anomalies += odd_numbers(key, summary, disclosure, len(columns))
    if any(column.children for column in columns.values()):
        overview.notes.append("What lists and structs hold is judged only by `init` and `check`.")
    if others := len(present.keys() - columns.keys()):
        overview.notes.append(f"Left out {counted(others, 'column')} that the schema lacks.")
    elif table.has_rows:
        row_counts = await table.measure(CountRows(tuple(columns), MAX_HASHES))
        overview.anomalies[:0] = _repeated_rows(row_counts, layout.rows)
    return overview


def _repeated_rows(seen: RowCounts, rows: int) -> Iterator[Anomaly]:
    sampled = int(seen.counts.sum())
    repeats = round((sampled - len(seen.counts)) * rows / max(sampled, 1))
    if seen.is_beyond_chance(repeats, rows):
        count = f"{'About ' * (sampled < rows)}{counted(repeats, 'row')}"
        message = f"{count} {'repeats' if repeats == 1 else 'repeat'} an earlier row exactly."
        yield Anomaly("repeated-rows", None, repeats, message)


def _column(
    name: str, column: Column, summary: Summary, oddities: Oddities, disclosure: Disclosure
) -> ColumnOverview:
    nulls = summary.nulls - oddities.wrong_type
    shown = ColumnOverview(name=name, type=column.type, nulls=nulls, sensitive=disclosure.sensitive)
    if disclosure.sensitive:
        return shown
    values, counts, error = summary.frequent
    shown.distinct = None if error else len(counts)
    for at in np.argsort(-counts, kind="stable")[:_COMMON_VALUES] if column.type in SCALAR else ():
        value, rows = values[at].as_py(), int(counts[at])
        # A count that the sketch's error rivals says little.
        if rows > max(1, 10 * error) and disclosure.allows(value, rows):
            shown.common.append((to_cell(value), rows))
    ends = summary.minimum, summary.maximum
    if summary.histogram and all(end is not None and disclosure.allows(end, 1) for end in ends):
        shown.minimum, shown.maximum = map(to_cell, ends)
        shown.histogram = _equal_bins(summary.histogram, column.type in ("integer", "date"))
    return shown


def _equal_bins(histogram: Histogram, is_whole: bool) -> list[int]:
    # Halved, so that the range of the largest floats does not overflow.
    values = bin_values(histogram) / 2
    offsets, span = values - values[0], values[-1] - values[0]
    # Each bin gets equally many whole numbers, or the bars would alternate.
    width = np.ceil((span + 0.5) / _BINS * 2) / 2 if is_whole else span / _BINS or 1
    bins = np.minimum(offsets // width, _BINS - 1).astype(np.int64)
    return [int(rows) for rows in np.bincount(bins, histogram.counts)]


def _anomalies(
    name: str, column: Column, summary: Summary, oddities: Oddities, disclosure: Disclosure
) -> Iterator[Anomaly]:
    values, counts, _ = summary.frequent
    for kind, rows, words in (
        ("wrong-type", oddities.wrong_type, f"does not fit the type {column.type}"),
        ("infinite", oddities.infinite, "is infinite"),
    ):
        if rows:
            yield Anomaly(kind, name, rows, f"{quote(name)} {words} in {counted(rows, 'row')}.")
    if summary.rows and not summary.filled and not oddities.wrong_type:
        yield Anomaly("empty", name, summary.rows, f"{quote(name)} is empty.")
    # One value beside nulls is a flag, which does vary.
    elif summary.rows > 1 and len(counts) == 1 and counts[0] == summary.rows:
        is_shown = column.type in SCALAR and disclosure.allows(values[0].as_py(), summary.rows)
        always = f"is always {quote(values[0].as_py())}" if is_shown else "never varies"
        yield Anomaly("constant", name, summary.rows, f"{quote(name)} {always}.")
    elif column.type == "string":
        yield from odd_text(name, summary, disclosure)
