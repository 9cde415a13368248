"""The report as one page that needs no script and makes no request."""

from typing import NamedTuple

from markupsafe import Markup, escape

from schemaops.findings import Measurement, Result
from schemaops.reports import Style, wording
from schemaops.reports.page import Page, template

# The plot's edges within the template's 440 by 180 view box.
LEFT, RIGHT, TOP, BOTTOM = 52, 428, 10, 152
MOST_TICKS = 12


class Chart(NamedTuple):
    """A line through measurements, in SVG coordinates."""

    dots: list[tuple[float, float, Measurement]]
    line: str
    band: str
    # (position, label)
    y_ticks: list[tuple[float, str]]
    x_ticks: list[tuple[float, str]]
    budgets: list[float]


def render(result: Result, style: Style) -> str:
    report = template("report.html", True, chart=_chart, code=_code, text=_text)
    return report.render(page=Page(result, style), result=result) + "\n"


def _code(value: object) -> Markup:
    return Markup("<code>{}</code>").format(wording.inert(str(value)))


def _text(message: str) -> Markup:
    parts = wording.spans(message)
    return Markup().join(
        _code(part) if is_code else escape(wording.inert(part)) for is_code, part in parts
    )


def _chart(points: list[Measurement]) -> Chart:
    intervals = [point.interval or (point.value, point.value) for point in points]
    budgets = [at for at in (points[0].minimum, points[0].maximum) if at is not None]
    values = [*budgets, *(p.value for p in points), *(end for pair in intervals for end in pair)]
    low, high = min(values), max(values)
    if low == high:
        low, high = low - (abs(low) or 1), high + (abs(high) or 1)
    xs = [
        round(LEFT + 8 + i * (RIGHT - LEFT - 16) / (len(points) - 1), 1) for i in range(len(points))
    ]

    def y(value: float) -> float:
        return round(BOTTOM - (value - low) / (high - low) * (BOTTOM - TOP), 1)

    edges = [
        [f"{x},{y(pair[end])}" for x, pair in zip(xs, intervals, strict=True)] for end in (0, 1)
    ]
    dots = [(x, y(point.value), point) for x, point in zip(xs, points, strict=True)]
    ticks = (low, 0 if min(-low, high) > (high - low) / 8 else (low + high) / 2, high)
    return Chart(
        dots=dots,
        line=" ".join(f"{x},{height}" for x, height, _ in dots),
        band=" ".join(edges[0] + edges[1][::-1]),
        y_ticks=[(y(tick), wording.figure(tick)) for tick in ticks],
        x_ticks=[(x, str(point.chunk)) for x, _, point in dots[:: -(-len(dots) // MOST_TICKS)]],
        budgets=[y(at) for at in budgets],
    )
