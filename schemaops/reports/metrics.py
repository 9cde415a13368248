"""Sort a Result's measurements into what a report draws: tables, lines and matrices."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from schemaops.findings import Measurement
from schemaops.reports.wording import figure
from schemaops.text import spell

# These name the label among their columns, but are about the whole model.
OF_THE_MODEL = re.compile(
    r"(?:estimated\.|concept-impact\.)?(?:accuracy|precision|recall|false_positive_rate|f1|roc_auc"
    r"|pr_auc|log_loss|mae|rmse|r2|ndcg|map|mrr|mean\..*|prediction-bias|calibration-error)"
    r"(?:_macro|_weighted)?"
)
MOST_CLASSES = 12


class Series(NamedTuple):
    points: list[Measurement]
    # The same metric as estimated without labels, where both are known.
    estimates: list[Measurement]


class Grid(NamedTuple):
    dataset: str
    # What the rows are.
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
        measurements = [m for m in measurements if m.is_finite]
        overall = [m for m in measurements if m.chunk is None]
        self.budgets = [m for m in overall if budget(m)]
        others = [m for m in overall if is_of_the_model(m) and m.name != "confusion"]
        whole = [m for m in others if not m.slice and not budget(m)]
        self.grids = [
            *_grids("Metric", whole, subject, lambda m: m.snapshot or "value"),
            *_grids("Slice", [m for m in others if m.slice], _slice_in_snapshot, lambda m: m.name),
        ]
        self.series = _series(m for m in measurements if m.chunk is not None)
        self.confusions = _confusions([m for m in overall if m.name == "confusion"])

    def __bool__(self) -> bool:
        return bool(self.budgets or self.grids or self.series or self.confusions)


def is_of_the_model(measured: Measurement) -> bool:
    """What is measured on no snapshot comes from a run's files or a service's log."""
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
    """Return what an axis must cover, so that noise does not look like a trend."""
    values = [value for m in points for value in (m.value, *(m.interval or ()))]
    # An impact is read against none at all.
    return values + [0.0] * points[0].name.startswith("concept-impact.")


def budget(measured: Measurement) -> str:
    limits = (("≥", measured.minimum), ("≤", measured.maximum))
    return ", ".join(f"{sign} {figure(at)}" for sign, at in limits if at is not None)


def is_within_budget(measured: Measurement) -> bool:
    low, high, value = measured.minimum, measured.maximum, measured.value
    return (low is None or value >= low) and (high is None or value <= high)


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
    return sorted((line for line in lines if len(line.points) > 1), key=_interest)


def _interest(series: Series) -> tuple[bool, bool]:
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
        if len(classes) <= MOST_CLASSES:
            rows = [[table.get((actual, said), 0) for said in classes] for actual in classes]
            found.append(Confusion(dataset, snapshot, classes, rows))
    return found
