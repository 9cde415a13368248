"""Render the report as a self-contained HTML page, with no scripts or network requests."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from markupsafe import Markup, escape

from schemaops.core.text import inert
from schemaops.findings import Measurement, Result
from schemaops.reports import Style, overview, wording
from schemaops.reports.metrics import Series, extent
from schemaops.reports.page import Page
from schemaops.reports.templating import load_template

# The plot area within the template's 440 by 180 SVG view box.
LEFT, RIGHT, TOP, BOTTOM = 60, 420, 10, 152
MAX_X_TICKS, Y_STEPS = 12, 4


class Chart(NamedTuple):
    """A line chart of measurements, in SVG coordinates."""

    dots: list[tuple[float, float, Measurement]]
    line: str
    band: str
    estimate: str
    # (position, label)
    y_ticks: list[tuple[float, str]]
    x_ticks: list[tuple[float, int]]
    budgets: list[float]


def render(result: Result, style: Style) -> str:
    report = load_template("report.html", **FILTERS)
    page = Page(result, style)
    text = report.render(page=page, result=result, tables=style.overviews, overview=overview)
    return text.lstrip() + "\n"


def _code(value: object) -> Markup:
    return Markup("<code>{}</code>").format(inert(str(value)))


def _text(message: str) -> Markup:
    parts = wording.spans(message)
    return Markup().join(_code(part) if is_code else escape(inert(part)) for is_code, part in parts)


def _chart(series: Series) -> Chart:
    points, estimates = series
    chunks = sorted({m.chunk or 0 for m in points + estimates})
    budgets = [
        at for at in (points[0].minimum, points[0].maximum) if at is not None and math.isfinite(at)
    ]
    ticks = _ticks(budgets + extent(points + estimates))

    def x(chunk: int | None) -> float:
        share = ((chunk or 0) - chunks[0]) / (chunks[-1] - chunks[0] or 1)
        return round(LEFT + share * (RIGHT - LEFT), 1)

    def y(value: float) -> float:
        return round(BOTTOM - (value - ticks[0]) / (ticks[-1] - ticks[0]) * (BOTTOM - TOP), 1)

    lower, upper = (
        [f"{x(m.chunk)},{y(m.interval[end] if m.interval else m.value)}" for m in points]
        for end in (0, 1)
    )
    return Chart(
        dots=[(x(m.chunk), y(m.value), m) for m in points],
        line=" ".join(f"{x(m.chunk)},{y(m.value)}" for m in points),
        band=" ".join(lower + upper[::-1]),
        estimate=" ".join(f"{x(m.chunk)},{y(m.value)}" for m in estimates),
        y_ticks=[(y(tick), f"{tick:g}") for tick in ticks],
        x_ticks=[(x(chunk), chunk) for chunk in chunks[:: math.ceil(len(chunks) / MAX_X_TICKS)]],
        budgets=[y(at) for at in budgets],
    )


def _ticks(values: list[float]) -> list[float]:
    """Return a few round numbers, evenly spaced, that enclose the values."""
    low, high = min(values), max(values)
    # A flat line still gets an axis, a hundredth of its value tall.
    rough = max(high - low, abs(high) / 100) / Y_STEPS or 1
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= rough)
    first = math.floor(low / step)
    last = max(math.ceil(high / step), first + 1)
    return [number * step for number in range(first, last + 1)]


FILTERS: dict[str, Callable[..., Any]] = {"chart": _chart, "code": _code, "text": _text}
