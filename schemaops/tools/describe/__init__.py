"""Result types for `schemaops describe`, which gives an overview of one table."""

from msgspec import Struct

from schemaops.findings import Cell


class Anomaly(Struct):
    """Something that looks wrong. Unlike a finding, it breaks no schema and fails no run."""

    kind: str
    column: str | None
    rows: int
    message: str


class ColumnOverview(Struct, kw_only=True):
    name: str
    type: str
    nulls: int
    sensitive: bool
    # The rest is left out where it is unknown or private.
    distinct: int | None = None
    minimum: Cell = None
    maximum: Cell = None
    # The most common values, each with its rows.
    common: list[tuple[Cell, int]] = []
    # Rows in bins of equal width, from the minimum to the maximum.
    histogram: list[int] = []


class Overview(Struct, kw_only=True):
    name: str
    rows: int
    anomalies: list[Anomaly]
    columns: list[ColumnOverview]
    notes: list[str] = []
