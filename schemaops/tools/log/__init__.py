"""Result types for `schemaops log`, which shows a dataset's statistics across commits."""

from msgspec import Struct

from schemaops.core.text import quote

_LABELS = {
    "repeats": "repeated rows",
    "mode": "most common value",
    "upper-decile": "upper decile",
    "length": "median length",
}
SHARES = ("repeats", "nulls", "zeros", "negatives", "mode")


class Break(Struct, kw_only=True):
    """An unusual change, or a metric that went past its limit."""

    rule: str
    message: str
    statistic: str
    columns: list[str] = []
    # The commit raised the schema's `version`, so the hook would have let it pass.
    accepted: bool = False


class Commit(Struct, kw_only=True):
    id: str
    date: str
    subject: str
    breaks: list[Break] = []
    # What could not be measured or judged, and why.
    unchecked: list[str] = []


class Series(Struct, kw_only=True):
    statistic: str
    column: str | None
    is_metric: bool
    # One for each commit; None where it is undefined or private.
    values: list[float | None]
    moved: bool
    broke_at: list[str]

    @property
    def is_share(self) -> bool:
        return not self.is_metric and self.statistic in SHARES

    @property
    def label(self) -> str:
        if self.is_metric:
            return quote(self.statistic)
        name = _LABELS.get(self.statistic, self.statistic)
        return name if self.column is None else f"{quote(self.column)} {name}"


class Timeline(Struct, kw_only=True):
    """The commits that changed one snapshot, or one metrics file, oldest first."""

    snapshot: str | None
    path: str
    commits: list[Commit]
    series: list[Series]


class Log(Struct, kw_only=True):
    format: int = 1
    dataset: str
    timelines: list[Timeline]
    notes: list[str]
