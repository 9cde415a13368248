"""A dataset's log as text with sparklines, as JSON, or as a page with charts."""

from collections.abc import Iterator

import msgspec

from schemaops.core.text import counted, figure, inert, percent, quote, sparkline
from schemaops.findings import Measurement
from schemaops.tools.log import Log, Series, Timeline

MAX_SERIES = 12
MAX_SUBJECT_LENGTH = 60
SHORT_COMMIT = 8


def render(log: Log, format_: str, everything: bool) -> str:
    if format_ == "json":
        return msgspec.json.format(msgspec.json.encode(log)).decode() + "\n"
    if format_ == "html":
        return _page(log, everything)
    blocks = [b for timeline in log.timelines for b in _blocks(log, timeline, everything)]
    return "\n\n".join("\n".join(map(inert, b)) for b in [*blocks, log.notes] if b) + "\n"


def _shown(timeline: Timeline, everything: bool) -> tuple[list[Series], int]:
    """Return the series to plot, and how many other changed series are left out."""
    if everything:
        return timeline.series, 0
    moved = [s for s in timeline.series if s.moved or s.broke_at or s.is_metric or _is_rows(s)]
    first = {series.column: series for series in reversed(moved)}
    telling = [s for s in moved if s.column is None or s.broke_at or first[s.column] is s]
    shown = telling[: MAX_SERIES + sum(series.is_metric for series in telling)]
    return shown, len(moved) - len(shown)


def _is_rows(series: Series) -> bool:
    return series.statistic == "rows" and not series.is_metric


def _number(value: float, series: Series) -> str:
    return percent(value) if series.is_share else figure(value)


def _sparkline(series: Series) -> str:
    """Draw a sparkline, on an axis wide enough that noise in a data statistic looks flat."""
    largest = max(value for value in series.values if value is not None)
    axis = [0, 0.05] if series.is_share else [] if series.is_metric else [0.9 * largest]
    return sparkline(series.values, axis)


def _first_to_last(series: Series) -> str:
    known = [_number(value, series) for value in series.values if value is not None]
    return f"{known[0]} → {known[-1]}" if len(known) > 1 else known[0]


def _rows(timeline: Timeline) -> list[str]:
    rows = next((s.values for s in timeline.series if _is_rows(s)), [None] * len(timeline.commits))
    return ["" if count is None else counted(int(count), "row") for count in rows]


def _span(timeline: Timeline) -> str:
    days = dict.fromkeys([timeline.commits[0].date, timeline.commits[-1].date])
    return f"{counted(len(timeline.commits), 'version')}, {' to '.join(days)}"


def _blocks(log: Log, timeline: Timeline, everything: bool) -> Iterator[list[str]]:
    name = "/".join(filter(None, [log.dataset, timeline.snapshot]))
    yield [f"{name} ({timeline.path}): {_span(timeline)}"]
    shown, more = _shown(timeline, everything)
    table = []
    for series in shown:
        commits = ", ".join(commit[:SHORT_COMMIT] for commit in series.broke_at)
        cells = series.label, _sparkline(series), _first_to_last(series)
        table.append([*cells, commits and f"broke at {commits}"])
    yield aligned(table) + [f"  {more:,} more moved; {quote('--all')} shows all."] * bool(more)
    table = [
        [commit.id[:SHORT_COMMIT], commit.date, rows, commit.subject[:MAX_SUBJECT_LENGTH]]
        for commit, rows in zip(timeline.commits, _rows(timeline), strict=True)
    ]
    lines = []
    for commit, line in reversed([*zip(timeline.commits, aligned(table), strict=True)]):
        lines.append(line)
        for found in commit.breaks:
            lines.append(f"    {'accepted' if found.accepted else 'broke'}: {found.message}")
        lines += [f"    not checked: {message}" for message in commit.unchecked]
    yield lines


def aligned(table: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


def _page(log: Log, everything: bool) -> str:
    from schemaops.reports import html, metrics
    from schemaops.reports.templating import load_template

    def points_of(series: Series) -> metrics.Series:
        scale = 100 if series.is_share else 1
        points = [
            Measurement(name="", dataset=log.dataset, value=scale * value, chunk=position)
            for position, value in enumerate(series.values)
            if value is not None
        ]
        return metrics.Series(points, [])

    page = load_template(
        "log.html",
        **html.FILTERS,
        first_to_last=_first_to_last,
        number=_number,
        points_of=points_of,
        rows=_rows,
        shown=lambda timeline: _shown(timeline, everything),
        span=_span,
    )
    return page.render(log=log, short=SHORT_COMMIT).lstrip() + "\n"
