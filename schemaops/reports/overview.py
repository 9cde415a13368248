"""A table's overview as text with small histograms, and the phrases that its HTML shares."""

from collections.abc import Iterator

from schemaops.core.text import counted, figure, inert, listing, percent, quote, sparkline
from schemaops.findings import Cell
from schemaops.reports.log import aligned
from schemaops.tools.describe import ColumnOverview, Overview

MAX_COLUMNS, MAX_OF_A_KIND = 50, 3
_MAX_NAME_LENGTH, _MAX_VALUE_LENGTH, _MAX_VALUES = 32, 20, 3
_HEADINGS = ["column", "type", "nulls", "distinct", "histogram", "values"]


def render(overview: Overview, everything: bool) -> str:
    lines = [f"{overview.name}: {size(overview)}", *overview.notes, ""]
    lines += [*(anomaly_lines(overview, everything) or ["Nothing looks wrong."]), ""]
    shown = overview.columns if everything else first_columns(overview)
    lines += aligned([_HEADINGS, *(_cells(column, overview.rows) for column in shown)])
    if more := len(overview.columns) - len(shown):
        lines.append(f"  {counted(more, 'more column')}; `--all` shows all.")
    return "".join(f"{inert(line)}\n" for line in lines)


def size(overview: Overview) -> str:
    return f"{counted(overview.rows, 'row')}, {counted(len(overview.columns), 'column')}"


def anomaly_lines(overview: Overview, everything: bool = False) -> list[str]:
    lines = [f"  {inert(message)}" for message in messages(overview, everything)]
    return [inert(f"Worth a look in {overview.name}:"), *lines] if lines else []


def messages(overview: Overview, everything: bool = False) -> Iterator[str]:
    """Yield a few anomalies of each kind, and name the columns of the others."""
    for kind in dict.fromkeys(anomaly.kind for anomaly in overview.anomalies):
        alike = [anomaly for anomaly in overview.anomalies if anomaly.kind == kind]
        count = len(alike) if everything or len(alike) == MAX_OF_A_KIND + 1 else MAX_OF_A_KIND
        yield from (anomaly.message for anomaly in alike[:count])
        if others := [*dict.fromkeys(anomaly.column for anomaly in alike[count:])]:
            yield f"Likewise {listing(others)}."


def first_columns(overview: Overview) -> list[ColumnOverview]:
    """Return the columns that there is room for. In a wide table, the odd ones come first."""
    if len(overview.columns) <= MAX_COLUMNS:
        return overview.columns
    odd = {anomaly.column for anomaly in overview.anomalies}
    return sorted(overview.columns, key=lambda column: column.name not in odd)[:MAX_COLUMNS]


def distinct(column: ColumnOverview) -> str:
    if column.distinct is None:
        return "" if column.sensitive else "many"
    return f"{column.distinct:,}"


def values(column: ColumnOverview, rows: int) -> str:
    """Format a column's range and common values. With a range, list only unusually common ones."""
    if column.sensitive:
        return "hidden: sensitive"
    common = [
        f"{quote(value, _MAX_VALUE_LENGTH)} {percent(count / rows)}"
        for value, count in column.common[:_MAX_VALUES]
        if column.minimum is None or count >= rows / 10
    ]
    ends = [_end(end) for end in (column.minimum, column.maximum) if end is not None]
    span = "" if common and column.distinct == 1 else " to ".join(ends)
    return "; ".join(filter(None, [span, ", ".join(common)]))


def _end(value: Cell) -> str:
    if isinstance(value, float):
        return figure(value, 4) if abs(value) < 1e15 else f"{value:.4g}"
    return str(value).replace("T", " ")


def _cells(column: ColumnOverview, rows: int) -> list[str]:
    name = column.name
    return [
        inert(name if len(name) <= _MAX_NAME_LENGTH else f"{name[: _MAX_NAME_LENGTH - 1]}…"),
        column.type,
        percent(column.nulls / rows) if column.nulls else "",
        distinct(column),
        sparkline([count or None for count in column.histogram], [0]),
        values(column, rows),
    ]
