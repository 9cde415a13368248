"""The top level of a schema file, which describes one dataset."""

from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from schemaops.core.text import did_you_mean, no_such, quote
from schemaops.findings import Keys
from schemaops.schema.column import NUMERIC, Column, Role
from schemaops.schema.model import Model
from schemaops.schema.section import Count, InvalidError, Section, doc
from schemaops.schema.skew import SkewSettings
from schemaops.schema.slices import SliceSpec, cuts_by_column, slice_error
from schemaops.schema.snapshot import KINDS, Kind, SnapshotSpec
from schemaops.schema.split import Split
from schemaops.schema.waivers import Waiver

FORMAT_VERSION = 1


class Schema(Section):
    """One dataset: its snapshots, its columns and what is expected of them."""

    schemaops: Annotated[Literal[1], doc("The version of this file format.")]
    extends: Annotated[
        list[str], doc("Files of shared `columns` and `column_patterns`. A later one wins.")
    ] = []
    description: Annotated[str | None, doc("What the dataset is.")] = None
    owner: Annotated[str | None, doc("Who answers for it; shown in reports.")] = None
    version: Annotated[Count, doc("Raise it to accept a breaking change.")] = 1
    snapshots: Annotated[dict[str, str | SnapshotSpec], doc("The data to check, by name.")] = {}
    columns: Annotated[dict[str, Column], doc("The columns, by name.")]
    column_patterns: Annotated[
        dict[str, Column],
        doc(
            "One definition for all the columns that match, as in `flag_*`. Finding them takes a "
            "pass over the snapshots, so `synth`, `export` and `diff` then need the data too."
        ),
    ] = {}
    ordered_by: Annotated[
        list[str], doc("The columns that put the rows in time order, such as a year and a week.")
    ] = []
    unique: Annotated[
        list[list[str]], doc("Lists of columns, such as `[day, store]`, that no two rows share.")
    ] = []
    assertions: Annotated[
        dict[str, str],
        doc(
            "Expressions that hold in every row, or of a snapshot's totals. Each may have 20,000 "
            "characters and 200 levels of nesting."
        ),
    ] = {}
    one_hot: Annotated[
        dict[str, list[str]], doc("Named groups of columns of which exactly one is 1 in each row.")
    ] = {}
    slices: Annotated[
        list[SliceSpec],
        doc("Columns, ranges such as `age: [18, 65]`, or crosses, to judge part by part."),
    ] = []
    skew: Annotated[SkewSettings | None, doc("How snapshots are compared with the baseline.")] = (
        None
    )
    split: Annotated[Split | None, doc("How rows are divided between snapshots.")] = None
    model: Annotated[Model | None, doc("What is expected of the model.")] = None
    waivers: Annotated[list[Waiver], doc("Findings that were reviewed and accepted.")] = []

    def __post_init__(self) -> None:
        for name in self.snapshots:
            if not self.snapshot(name).kind and name not in KINDS:
                message = (
                    f"The snapshot {quote(name)} needs a `path` and a `kind`: training, test, "
                    f"serving or held_out.{did_you_mean(name, KINDS)}"
                )
                raise InvalidError(message, "snapshots", name)
        for noun, word, keys in list(self._mentions()):
            if noun == "column" and word not in self.columns and (found := self.from_pattern(word)):
                self.columns[word] = found
            known = self.columns if noun == "column" else [*self.snapshots, *KINDS]
            if word not in known:
                raise InvalidError(no_such(noun, word, known), *keys)
        if [] in self.unique:
            raise InvalidError("A key needs at least one column.", "unique", self.unique.index([]))
        numeric = [name for name, column in self.columns.items() if column.type in NUMERIC]
        for number, spec in enumerate(self.slices):
            if problem := slice_error(spec, numeric):
                raise InvalidError(problem, "slices", number)

    def _mentions(self) -> Iterator[tuple[str, str, Keys]]:
        for section in ("columns", "column_patterns"):
            for name, column in getattr(self, section).items():
                for snapshot in column.absent_in:
                    yield "snapshot", snapshot, (section, name, "absent_in")
                if column.known_at and column.known_at != "outcome":
                    yield "column", column.known_at, (section, name, "known_at")
        for number, spec in enumerate(self.slices):
            for name in cuts_by_column(spec):
                yield "column", name, ("slices", number)
        for number, key in enumerate(self.unique):
            for name in key:
                yield "column", name, ("unique", number)
        for group, names in self.one_hot.items():
            for name in names:
                yield "column", name, ("one_hot", group)
        for name in self.ordered_by:
            yield "column", name, ("ordered_by",)
        if self.skew and self.skew.shown:
            yield "column", self.skew.shown, ("skew", "shown")
        for name in self.split.key if self.split else []:
            yield "column", name, ("split", "key")

    def from_pattern(self, name: str) -> Column | None:
        """Return the definition of the first pattern that matches the name."""
        patterns = self.column_patterns.items()
        return next((replace(c) for pattern, c in patterns if fnmatchcase(name, pattern)), None)

    def snapshot(self, name: str) -> SnapshotSpec:
        spec = self.snapshots[name]
        return SnapshotSpec(path=spec) if isinstance(spec, str) else spec

    def kind_of(self, name: str) -> Kind:
        declared = self.snapshot(name).kind if name in self.snapshots else None
        return declared or next(kind for kind in KINDS if kind == name)

    @property
    def own_snapshots(self) -> list[str]:
        """The names of the snapshots that use this schema's columns: all but held-out ones."""
        return [name for name in self.snapshots if self.kind_of(name) != "held_out"]

    def counterpart(self, name: str, kind: Kind) -> str:
        """The snapshot that foreign keys use: of this name, else of this kind, else the first."""
        return min(self.own_snapshots, key=lambda own: (own != name, self.kind_of(own) != kind))

    def columns_of(self, snapshot: str) -> dict[str, Column]:
        return {} if self.kind_of(snapshot) == "held_out" else self.columns

    def with_role(self, *roles: Role) -> list[str]:
        """Return the names of the non-deprecated columns that have one of the roles."""
        return [n for n, c in self.columns.items() if c.role in roles and not c.deprecated]

    @property
    def time_order(self) -> list[str]:
        """The columns by which to sort the rows in time."""
        return self.ordered_by or self.with_role("time")[:1]

    def keys(self) -> list[list[str]]:
        """Return the unique keys, each as a list of columns."""
        unique = [[name] for name, c in self.columns.items() if c.unique and not c.deprecated]
        ids = self.with_role("id")
        if ids and not any([name] in unique for name in ids):
            # The same entity may be scored again later, so the time belongs to the key.
            unique.append([*ids, *self.with_role("time")])
        for key in self.unique:
            if {*key} not in map(set, unique) and not any(self.columns[n].deprecated for n in key):
                unique.append([*dict.fromkeys(key)])
        return unique

    def required_in_request(self) -> list[str]:
        """Return the columns that every serving request must hold."""
        served = [name for name in self.snapshots if self.kind_of(name) == "serving"] or ["serving"]
        inputs = (name for name, column in self.columns.items() if column.is_input)
        return [name for name in inputs if not any(self.may_lack(each, name) for each in served)]

    def may_lack(self, snapshot: str, name: str | Column) -> bool:
        column = self.columns[name] if isinstance(name, str) else name
        kind = self.kind_of(snapshot)
        return (
            column.deprecated
            or not {snapshot, kind}.isdisjoint(column.absent_in)
            or column.excused_by_role(kind)
        )
