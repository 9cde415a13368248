"""The Result: plain data that every check writes and every format is rendered from.

The comments on the fields are written for users, since docs/result.md is generated from them.
"""

import hashlib
import math
import sys
from typing import Any, Literal

import msgspec
from msgspec import Struct

from schemaops.core.errors import NotPulledError, SchemaopsError

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
Symptom = Literal["missing", "changed"]
Direction = Literal["low", "high"]
# A value as JSON holds it. Dates, timestamps and decimals are text.
Cell = bool | int | float | str | None
# The key path of an item in a schema file, such as ("columns", "fare", "minimum").
Keys = tuple[str | int, ...]
MAX_EXAMPLES = 20
# The `baseline` of a distribution that compares a snapshot with its own version at the base.
EARLIER = "earlier"
# A distribution has moved if this share of its rows changed bins.
_MIN_MOVED_SHARE = 0.05
# A share of rows has grown only if by this factor, which allows for sampling noise.
SHARE_GROWTH = 1.25


class Location(Struct, frozen=True, omit_defaults=True):
    """A place in a file. Keys that do not apply are left out."""

    path: str
    # In a text file, as an editor counts.
    line: int | None = None
    # From 1, in Parquet and Arrow files. In a workbook, the sheet's own row number.
    row: int | None = None
    # In a notebook, from 1.
    cell: int | None = None
    # In a workbook.
    sheet: str | None = None
    # In a workbook, in letters.
    column: str | None = None

    def __str__(self) -> str:
        if self.sheet:
            place = f"!{self.column}{self.row}" if self.column else f":row {self.row}"
            return f"{self.path}:{self.sheet}{place}"
        cell = f":cell {self.cell}" if self.cell else ""
        within = f":{self.line}" if self.line else f":row {self.row}" if self.row else ""
        return f"{self.path}{cell}{within}"


class Edit(Struct, frozen=True):
    """A change to the dataset's schema, or to a source file, that would clear a finding."""

    # `insert` puts each item of `value` in its sorted place in the list at `keys`. `rename` gives
    # the last of `keys` the name in `value`. `replace` puts the text `value` into code.
    action: Literal["set", "remove", "insert", "rename", "replace"]
    # The path of a key in the schema. For `replace`: the notebook's cell (or 0), the line from 1,
    # and the columns at which the replaced text starts and ends, from 0.
    keys: Keys
    value: Any = None
    summary: str = ""
    # Why the edit may hide a bug. An edit with a risk is proposed only with `--all`.
    risk: str | None = None


class Finding(Struct, kw_only=True):
    """One fault, or a note."""

    rule: str
    check: str
    # Violations within tolerance and waived findings are notes.
    severity: Severity
    # What was expected and what was seen. Users' text stands in CommonMark code spans.
    message: str
    # What to do next.
    hint: str | None = None
    dataset: str | None = None
    snapshot: str | None = None
    columns: list[str] = []
    # The rows that it is about, such as `{"country": "DE"}`.
    slice: dict[str, Cell] | None = None
    # The exact number of rows at fault, or null where rows are not the unit. For a key, it counts
    # the repeats after the first; for an `unusual-change`, the new or edited rows that it is about.
    count: int | None = None
    # `count` as a share of the snapshot's rows. It has worsened if it grew by over 25%.
    share: float | None = None
    # How bad it is where rows are not the unit. It has worsened if it grew by over 5%.
    size: float | None = None
    # How far off the values are. It goes on growing once every row is at fault, and has worsened if
    # it grew by over 25%.
    distance: float | None = None
    # Which bound it breaks, where `size` is the distance past a minimum or a maximum.
    direction: Direction | None = None
    # The first 20 values at fault that may be shown. Past 1,000 distinct values, they are taken
    # from the least 1,000.
    values: list[Cell] = []
    # The number of rows that hold each of `values`.
    value_counts: list[int] = []
    # Whether `values` leaves out any value at fault, for privacy or length.
    more_values: bool = False
    # The first 20 places at fault.
    locations: list[Location] = []
    # For a row that is a copy, where its original is: one for each of `locations`.
    counterparts: list[Location] = []
    # Where a waiver needs them, a short hash of each faulty row or, past 50, one hash of them all.
    rows: str | None = None
    # The line of the schema that it breaks.
    schema: Location | None = None
    # The offending line of code.
    excerpt: str | None = None
    # Tells apart findings that agree in rule, dataset, snapshot, columns and slice.
    subject: str | None = None
    # What happened to a column's values. Findings are grouped by it for display.
    symptom: Symptom | None = None
    # The baseline, where it changed since the base and `snapshot` did not.
    changed_baseline: str | None = None
    # The `fingerprint` of the finding that explains this one.
    caused_by: str | None = None
    # The `fingerprint` of the same finding in another snapshot.
    repeat_of: str | None = None
    # The changes that would clear it.
    edits: list[Edit] = []
    # The reason given by the waiver that made this a note.
    waived: str | None = None
    # Whether a waiver covered this until its date passed.
    waiver_expired: bool = False
    # How it compares with the base, if the run has one.
    status: Literal["new", "worsened", "old", "fixed"] | None = None
    # Its `size`, or else its `count`, at the base.
    before: float | None = None
    # Stays the same while lines move and counts change.
    fingerprint: str = ""

    def __post_init__(self) -> None:
        # Convert numpy scalars, which cannot be encoded as JSON.
        self.size = None if self.size is None else float(self.size)
        if self.distance is not None:
            # JSON has no infinity.
            self.distance = min(float(self.distance), sys.float_info.max)
        self.count = None if self.count is None else int(self.count)
        if not self.fingerprint:
            # No line numbers or counts, so that it survives edits elsewhere in the file.
            owner = self.dataset or (self.locations[0].path if self.locations else None)
            identity = [self.rule, owner, self.snapshot, self.columns, self.slice, self.subject]
            self.fingerprint = hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]

    @property
    def extent(self) -> float | None:
        return self.count if self.size is None else self.size


class Measurement(Struct, kw_only=True):
    """A figure, whether or not it is a fault."""

    name: str
    dataset: str
    snapshot: str | None = None
    columns: list[str] = []
    slice: dict[str, Cell] | None = None
    value: float
    # What it comes from: the value whose share changed most, or a file, layer or snapshot.
    culprit: Cell = None
    # The number of the chunk of a serving log that it is about.
    chunk: int | None = None
    # The range in which the true value is taken to lie.
    interval: tuple[float, float] | None = None
    # The least value that the schema allows.
    minimum: float | None = None
    # The greatest value that the schema allows.
    maximum: float | None = None
    # The fall since the base that the schema allows, as written: `0.01` or `5%`.
    max_decrease: str | None = None
    # The rise since the base that the schema allows, as written.
    max_increase: str | None = None
    breaks_limit: bool = False
    # The keys of the limits that it breaks.
    broken_limits: list[str] = []
    # A less used metric that the schema does not list. Only the JSON shows it.
    secondary: bool = False
    # Its value at the base.
    before: float | None = None

    @property
    def is_finite(self) -> bool:
        """Whether the value and its interval are finite, as charts and JSON require."""
        return all(map(math.isfinite, [self.value, *(self.interval or ())]))


class Distribution(Struct, kw_only=True):
    """A column's histogram, as shares of rows, in the baseline and in a snapshot."""

    dataset: str
    snapshot: str
    # A snapshot's name, or `earlier` for this snapshot's version at the base.
    baseline: str
    column: str
    # The label of each bin.
    bins: list[str]
    # The baseline's shares.
    before: list[float]
    # The snapshot's shares.
    after: list[float]

    @property
    def moved_share(self) -> float:
        return sum(abs(now - was) for was, now in zip(self.before, self.after, strict=False)) / 2

    @property
    def has_moved(self) -> bool:
        return self.moved_share >= _MIN_MOVED_SHARE

    @property
    def has_other_bins(self) -> bool:
        return [*map(bool, self.before)] != [*map(bool, self.after)]


class CellChange(Struct, kw_only=True):
    """A cell whose value changed."""

    location: Location
    # The row's values in the diff's `key`, if they may be shown.
    key: list[Cell] = []
    before: Cell
    after: Cell


class ColumnDiff(Struct, kw_only=True):
    """How one column differs from its version at the base."""

    name: str
    # How many rows changed in it. This needs a `key`, and is also the measurement `rows-changed`.
    changed: int | None = None
    # The first of those rows.
    location: Location | None = None
    examples: list[CellChange] = []


class DataDiff(Struct, kw_only=True):
    """How a snapshot differs from its version at the base."""

    dataset: str
    snapshot: str
    # Null if the base lacks the snapshot.
    rows_before: int | None = None
    # Null if the snapshot was dropped.
    rows_after: int | None = None
    # This and the next two count rows, and are also the measurements `rows-added`, `rows-removed`
    # and `rows-changed`. They are null for a profile, which has no rows to match.
    added: int | None = None
    removed: int | None = None
    changed: int | None = None
    # The columns that identify a row. Without any, an edited row is one removed and one added.
    key: list[str] = []
    # The columns whose values changed, most changed rows first.
    columns: list[ColumnDiff] = []
    columns_added: list[str] = []
    columns_removed: list[str] = []
    time_column: str | None = None
    # The first and last value of `time_column` at the base.
    dates_before: tuple[Cell, Cell] | None = None
    # The first and last value of `time_column` now.
    dates_after: tuple[Cell, Cell] | None = None


class Version(Struct, kw_only=True):
    """The version of a training run's code, data or model."""

    dataset: str
    part: Literal["code", "data", "model"]
    value: str
    # Its value at the base.
    before: str | None = None


class SchemaChange(Struct, kw_only=True):
    """One difference in meaning between two versions of a schema, or of the settings."""

    dataset: str | None
    # The path of the key that changed.
    keys: Keys
    rule: str
    affects: Literal["producers", "consumers", "checks"] | None
    message: str
    # As written at the base, or null if the key was absent.
    old: str | None = None
    # As written now, or null if the key is absent.
    new: str | None = None
    location: Location


class Fix(Struct, kw_only=True):
    """A proposed edit, as reports list it. One with a risk is left out of the patch."""

    path: str
    summary: str
    risk: str | None = None


class Unchecked(Struct, kw_only=True, frozen=True):
    """Something that was not checked, and why."""

    message: str
    dataset: str | None = None
    snapshot: str | None = None
    location: Location | None = None
    # Set when only this check left something out.
    check: str | None = None
    # `failed` and `not-pulled` give exit code 2; `skipped` is only reported.
    cause: Literal["failed", "not-pulled", "skipped"] = "failed"

    @classmethod
    def of(cls, error: SchemaopsError, dataset: str | None = None) -> "Unchecked":
        return cls(
            message=error.message,
            dataset=dataset,
            location=Location(error.path, error.line) if error.path else None,
            cause="not-pulled" if isinstance(error, NotPulledError) else "failed",
        )


class DatasetInfo(Struct, kw_only=True):
    """A dataset that was checked."""

    name: str
    # The path of its schema.
    path: str
    owner: str | None = None
    # Rows by snapshot, for those that were read.
    rows: dict[str, int] = {}
    # By snapshot, the columns that it should have and lacks.
    absent: dict[str, list[str]] = {}


class Result(Struct, kw_only=True):
    """All that a run found."""

    # The version of this format: 1.
    result_version: int = 1
    # Within a dataset, errors come first, and the likeliest cause first among them.
    findings: list[Finding] = []
    measurements: list[Measurement] = []
    # The histograms that reports draw.
    distributions: list[Distribution] = []
    versions: list[Version] = []
    unchecked: list[Unchecked] = []
    datasets: list[DatasetInfo] = []
    # The number of source files that were checked.
    source_files: int = 0
    # The commit that this run was compared with. `changes` and `diffs` need one.
    base: str | None = None
    changes: list[SchemaChange] = []
    diffs: list[DataDiff] = []
    # From `report`, for `git apply`. It holds those of `fixes` that have no risk.
    patch: str = ""
    fixes: list[Fix] = []

    def extend(self, other: "Result") -> None:
        self.findings += other.findings
        self.measurements += other.measurements
        self.distributions += other.distributions
        self.versions += other.versions
        self.unchecked += other.unchecked
        self.datasets += other.datasets
        self.source_files += other.source_files
        self.changes += other.changes
        self.diffs += other.diffs

    def failing(self, strict: bool = False) -> list[Finding]:
        blocking = SEVERITIES[: 2 if strict else 1]
        return [
            finding
            for finding in self.findings
            if finding.severity in blocking and finding.status not in ("old", "fixed")
        ]

    def exit_code(self, strict: bool = False) -> int:
        if any(item.cause != "skipped" for item in self.unchecked):
            return 2
        return 1 if self.failing(strict) else 0

    def to_json(self) -> str:
        return to_json(self)


def to_json(value: object) -> str:
    text = msgspec.json.format(msgspec.json.encode(value), indent=2).decode()
    # Escape `##`, so that a CI runner cannot read a value as a `##[command]`.
    return text.replace("##", "#\\u0023") + "\n"
