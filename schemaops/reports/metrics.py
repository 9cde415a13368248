"""Sort a Result's measurements into what a report draws: tables, lines and matrices."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from schemaops.core.text import distinct_figure, exact_figure, spell
from schemaops.findings import Measurement
from schemaops.reports.wording import scope

# Model metrics. They list the label as their column, but describe the whole model.
OF_THE_MODEL = re.compile(
    r"(?:estimated\.|concept-impact\.)?(?:accuracy|precision|recall|false_positive_rate|f1|roc_auc"
    r"|pr_auc|log_loss|mae|rmse|r2|ndcg|map|mrr|mean\..*|prediction-bias|calibration-error"
    r"|sampled-rows)"
    r"(?:_macro|_weighted)?"
)
MAX_CLASSES = 12
_RELATIONS = {
    "minimum": "≥",
    "maximum": "≤",
    "max_decrease": "≥ base -",
    "max_increase": "≤ base +",
}


class Series(NamedTuple):
    points: list[Measurement]
    # The same metric as estimated without labels, where both are known.
    estimates: list[Measurement]


class LimitRow(NamedTuple):
    """A row of the table of limits and budgets, with its numbers formatted as in findings."""

    measured: Measurement
    where: str
    now: str
    base: str
    limits: str


class Grid(NamedTuple):
    dataset: str
    # The header of the first column.
    heading: str
    columns: list[str]
    rows: dict[str, list[Measurement | None]]


class Confusion(NamedTuple):
    dataset: str
    snapshot: str | None
    classes: list[str]
    # By actual class, then by predicted class.
    rows: list[list[float]]


class Metrics:
    def __init__(self, measurements: list[Measurement]) -> None:
        measurements = [m for m in measurements if m.is_finite and not m.secondary]
        overall = [m for m in measurements if m.chunk is None]
        self.limits = [_limit_row(m) for m in overall if _limits_of(m) or m.snapshot is None]
        unlimited = [m for m in overall if m.snapshot is not None and not _limits_of(m)]
        of_the_model = [m for m in unlimited if is_of_the_model(m)]
        whole = [m for m in of_the_model if not m.slice]
        sliced = [m for m in of_the_model if m.slice]
        self.grids = [
            *_grids("Metric", whole, subject, lambda m: m.snapshot or ""),
            *_grids("Slice", sliced, _slice_in_snapshot, lambda m: m.name),
        ]
        self.series = _series(m for m in measurements if m.chunk is not None)
        self.confusions = _confusions([m for m in unlimited if m.name == "confusion"])

    def __bool__(self) -> bool:
        return bool(self.limits or self.grids or self.series or self.confusions)


def is_of_the_model(measured: Measurement) -> bool:
    """Whether a measurement describes the model, its training or serving, and not the data."""
    return measured.snapshot is None or bool(OF_THE_MODEL.fullmatch(measured.name))


def subject(measured: Measurement) -> str:
    columns = [] if OF_THE_MODEL.fullmatch(measured.name) else measured.columns
    about = ", ".join([*columns, *_slice(measured)])
    return f"{measured.name} ({about})" if about else measured.name


def _slice(measured: Measurement) -> list[str]:
    return [f"{name}={spell(value)}" for name, value in (measured.slice or {}).items()]


def _slice_in_snapshot(measured: Measurement) -> str:
    return ": ".join(filter(None, [measured.snapshot, ", ".join(_slice(measured))]))


def extent(points: list[Measurement]) -> list[float]:
    """Return the values that the y-axis must span, including confidence intervals."""
    values = [value for m in points for value in (m.value, *(m.interval or ()))]
    # Include zero, the reference point for an impact.
    return [*values, 0.0] if points[0].name.startswith("concept-impact.") else values


def _limits_of(measured: Measurement) -> str:
    """Return its limits in words, such as "missed: ≥ base - 5%; met: ≥ 0.8", or nothing."""
    by_outcome: dict[str, list[str]] = {"missed": [], "met": [], "not checked": []}
    for key, relation in _RELATIONS.items():
        if (limit := getattr(measured, key)) is None:
            continue
        is_fixed = not isinstance(limit, str)
        if measured.breaks_limit and key in (measured.broken_limits or _RELATIONS):
            outcome = "missed"
        else:
            outcome = "met" if is_fixed or measured.before is not None else "not checked"
        by_outcome[outcome].append(f"{relation} {exact_figure(limit) if is_fixed else limit}")
    return "; ".join(f"{name}: {', '.join(texts)}" for name, texts in by_outcome.items() if texts)


def _limit_row(measured: Measurement) -> LimitRow:
    value, before = measured.value, measured.before
    where = scope(measured.dataset, measured.snapshot)
    return LimitRow(
        measured,
        where=f"{where}: {spell(measured.culprit)}" if measured.culprit else where,
        now=distinct_figure(value, measured.minimum, measured.maximum, before),
        base="" if before is None else distinct_figure(before, value),
        limits=_limits_of(measured),
    )


def _grids(
    heading: str,
    measurements: list[Measurement],
    row: Callable[[Measurement], str],
    column: Callable[[Measurement], str],
) -> Iterator[Grid]:
    for dataset in dict.fromkeys(m.dataset for m in measurements):
        cells = {(row(m), column(m)): m for m in measurements if m.dataset == dataset}
        columns = list(dict.fromkeys(name for _, name in cells))
        labels = dict.fromkeys(label for label, _ in cells)
        rows = {label: [cells.get((label, name)) for name in columns] for label in labels}
        yield Grid(dataset, heading, columns, rows)


def _series(measurements: Iterable[Measurement]) -> list[Series]:
    found: dict[tuple[str, str | None, str], Series] = {}
    for m in sorted(measurements, key=lambda m: m.chunk or 0):
        name = subject(m).removeprefix("estimated.")
        series = found.setdefault((m.dataset, m.snapshot, name), Series([], []))
        (series.estimates if m.name.startswith("estimated.") else series.points).append(m)
    lines = [s if len(s.points) > 1 else Series(s.estimates, []) for s in found.values()]
    return sorted((line for line in lines if len(line.points) > 1), key=_display_order)


def _display_order(series: Series) -> tuple[bool, bool]:
    name = series.points[0].name
    return not OF_THE_MODEL.fullmatch(name), not name.startswith("concept-impact.")


def _confusions(cells: list[Measurement]) -> list[Confusion]:
    tables: dict[tuple[str, str | None], dict[tuple[str, ...], float]] = {}
    for cell in cells:
        key = tuple(spell((cell.slice or {}).get(side)) for side in ("actual", "predicted"))
        tables.setdefault((cell.dataset, cell.snapshot), {})[key] = cell.value
    found = []
    for (dataset, snapshot), table in tables.items():
        classes = sorted({name for key in table for name in key})
        if len(classes) <= MAX_CLASSES:
            rows = [[table.get((actual, other), 0) for other in classes] for actual in classes]
            found.append(Confusion(dataset, snapshot, classes, rows))
    return found
