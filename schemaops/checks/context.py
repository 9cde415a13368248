"""The `Dataset` and `Snapshot` objects through which checks read data and report findings."""

import filecmp
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

from schemaops.core.errors import SchemaopsError, UnanswerableError
from schemaops.core.paths import beside
from schemaops.core.plugins import Loaded
from schemaops.core.privacy import Disclosure, disclosure_of, to_cell
from schemaops.core.rules import check_of
from schemaops.data.readers.files import (
    files_anywhere,
    files_in_repository,
    with_shown_paths,
)
from schemaops.data.readers.formats import refuse_unused_keys
from schemaops.data.readers.reader import DataFile
from schemaops.data.readers.source import Source
from schemaops.engine.checkpoints import Checkpoints
from schemaops.engine.profile import is_profile
from schemaops.engine.stats.arrays import Integers
from schemaops.engine.stats.tally import Tally
from schemaops.engine.table import Engine, Table
from schemaops.engine.tasks import gather
from schemaops.findings import (
    MAX_EXAMPLES,
    Finding,
    Keys,
    Measurement,
    Result,
    Severity,
    Unchecked,
)
from schemaops.git.cache import Inputs, StateStore
from schemaops.git.trees import RefTree
from schemaops.schema.column import Column
from schemaops.schema.load import SchemaFile
from schemaops.schema.model import MetricLimits
from schemaops.schema.snapshot import Kind, SnapshotSpec

Tasks = Iterator[Awaitable[None]]


class Snapshot(NamedTuple):
    name: str
    kind: Kind
    table: Table
    in_git: bool

    def differs_from(self, earlier: "Snapshot") -> bool:
        """Whether the two snapshots differ in their files, or in the table selected from them."""
        old, new = earlier.table.source, self.table.source
        if not old or not new or len(old.files) != len(new.files):
            return True
        return old.spec.chosen != new.spec.chosen or not all(
            not now.store
            and was.partition == now.partition
            and (was.local == now.local or filecmp.cmp(was.local, now.local, shallow=False))
            for was, now in zip(old.files, new.files, strict=True)
        )


def _sensitive(columns: Mapping[str, Column]) -> set[str]:
    return {name for name, column in columns.items() if column.holds_sensitive}


class Dataset:
    def __init__(self, file: SchemaFile, engine: Engine, inputs: Inputs | None) -> None:
        """`inputs` is None for data that is passed in directly, without a repository."""
        self.file, self.schema, self.name = file, file.schema, file.name
        self.engine, self._inputs = engine, inputs
        # Patterns count too, since they are matched only after the data has been opened.
        self._sensitive = _sensitive(self.schema.columns) | _sensitive(self.schema.column_patterns)
        if inputs and inputs.cache.enabled:
            # An old commit's schema may not yet mark a column as sensitive.
            engine.states = StateStore(inputs.cache, not isinstance(inputs.tree, RefTree))
            marked = self._sensitive - {*file.matched}
            if not engine.states.note_sensitive(inputs.tree, file.path, marked):
                inputs.forget()
        # The snapshots that could be opened.
        self.snapshots: dict[str, Snapshot] = {}
        # Benchmarks have columns of their own, so only the search for copies looks at them.
        self.held_out: dict[str, Snapshot] = {}
        self.open_earlier: Callable[[Dataset], Dataset | None] = lambda _: None
        # The snapshots with a file that git reports as edited since `--base`.
        self.edited: list[Snapshot] = []
        engine.lists_rows |= any(waiver.rows for waiver in self.schema.waivers)
        # By fingerprint, the findings that list every faulty row, with those rows' positions.
        self.faulty_rows: dict[str, tuple[Snapshot, Finding, Integers]] = {}
        # Set on `earlier`: its own schema, and the columns since renamed, as (former, present).
        self.base_file: SchemaFile | None = None
        self.renamed: tuple[tuple[str, str], ...] = ()
        # The current date to use when there is no repository.
        self.as_of = date.today()
        self.plugins = Loaded()
        self.result = Result()
        # The files of each typed path, since a pipe can be read only once.
        self._typed_files: dict[str, list[DataFile]] = {}

    def today(self) -> date:
        return self._inputs.today() if self._inputs else self.as_of

    @property
    def inputs(self) -> Inputs:
        if self._inputs is None:
            raise UnanswerableError("there is no repository to look in")
        return self._inputs

    @cached_property
    def earlier(self) -> "Dataset | None":
        """The same dataset's snapshots as of `--base`, read with today's columns."""
        return self.open_earlier(self)

    async def earlier_after_scan(self) -> "Dataset | None":
        """Return `earlier` after the scan of the edited snapshots, during which git unpacks it."""
        # The check that reads a damaged file reports it.
        with suppress(SchemaopsError):
            await gather(*(snapshot.table.layout() for snapshot in self.edited))
        return self.earlier

    @property
    def baseline(self) -> Snapshot | None:
        """The training snapshot or, where the schema has none, the test snapshot."""
        has_training = "training" in map(
            self.schema.kind_of, [*self.schema.snapshots, *self.snapshots]
        )
        return next(iter(self.of_kind("training" if has_training else "test")), None)

    def add(self, snapshot: Snapshot) -> None:
        (self.held_out if snapshot.kind == "held_out" else self.snapshots)[snapshot.name] = snapshot

    def add_existing(self, names: Iterable[str]) -> None:
        """Open these snapshots at the schema's paths, leaving out those that cannot be opened."""
        for name in filter(self.schema.snapshots.__contains__, names):
            with suppress(SchemaopsError):
                table, in_git = self.open(self.schema.snapshot(name), self.schema.columns)
                self.add(Snapshot(name, self.schema.kind_of(name), table, in_git))

    def of_kind(self, kind: Kind) -> list[Snapshot]:
        found = [snapshot for snapshot in self.snapshots.values() if snapshot.kind == kind]
        return sorted(found, key=lambda snapshot: snapshot.name != kind)

    def applies_to(self, limits: MetricLimits, snapshot: Snapshot) -> bool:
        """Whether a metric's limits hold in the snapshot."""
        kinds = set(map(self.schema.kind_of, [*self.schema.own_snapshots, *self.snapshots]))
        where = limits.snapshots or (kinds if kinds == {"training"} else {"test", "serving"})
        return snapshot.name in where or snapshot.kind in where

    def has_changed(self, snapshot: Snapshot) -> bool:
        """Whether the snapshot's files changed since `--base`. True if there is no base."""
        earlier = self.earlier.snapshots.get(snapshot.name) if self.earlier else None
        return not earlier or snapshot.differs_from(earlier)

    def open(
        self,
        spec: SnapshotSpec,
        declared: Mapping[str, Column],
        *,
        schema_path: str | None = None,
        typed: str | None = None,
        chosen: Mapping[str, str] = {},
    ) -> tuple[Table, bool]:
        """Open the files of `spec`, or of the path `typed`. Also return whether all are in git."""
        if typed is None:
            files = files_in_repository(
                self.inputs, beside(schema_path or self.file.path, spec.path)
            )
            refuse_unused_keys(spec.chosen, files[0])
            paths: list[str | None] = [file.path for file in files]
        else:
            if typed not in self._typed_files:
                self._typed_files[typed] = files_anywhere(typed, chosen)
            files, paths = self._typed_files[typed], [None]
            spec = spec.choosing(chosen or spec.chosen)
            if self._inputs:
                self._inputs.forget()
                repo = self._inputs.tree.repo
                paths = [None if file.store else repo.relative(file.local) for file in files]
                files = [f._replace(path=p or f.path) for f, p in zip(files, paths, strict=True)]
        in_git = all(path and self.inputs.in_git(path) for path in paths)
        files = with_shown_paths(files, declared, in_git)
        if any(is_profile(file.path) for file in files):
            from schemaops.engine.profile.table import open_profile

            return self.engine.adopt(open_profile(files, declared)), in_git
        files = [file._replace(renamed=self.renamed) for file in files]
        table = self.engine.open(source := Source(files, spec, declared))
        # A query's rows may depend on more than its file.
        if self.engine.states and typed is None and not spec.query:
            checkpoints = Checkpoints(
                self.engine.states,
                source,
                self.inputs.tree,
                list(filter(None, paths)),
                has_sensitive=bool(_sensitive(declared) or self._sensitive),
            )
            table.checkpoints = checkpoints if checkpoints.is_worthwhile() else None
        return table, in_git

    def disclosure(self, column: str, *snapshots: Snapshot) -> Disclosure:
        """Return the privacy rules for displaying this column's values from these snapshots."""
        declared = self.schema.columns.get(column) or Column(type="any")
        return disclosure_of(declared, all(snapshot.in_git for snapshot in snapshots))

    def expected_columns(self, snapshot: Snapshot, present: Collection[str]) -> dict[str, Column]:
        """Return the declared columns, except optional ones that the snapshot lacks."""
        return {
            name: column
            for name, column in self.schema.columns.items()
            if name in present or not self.schema.may_lack(snapshot.name, name)
        }

    def shown(self, column: str, counts: Mapping[Any, int], *snapshots: Snapshot) -> dict[Any, int]:
        """Filter value counts down to the values that are safe to display."""
        disclosure = self.disclosure(column, *snapshots)
        return {value: rows for value, rows in counts.items() if disclosure.allows(value, rows)}

    def report(
        self,
        rule: str,
        severity: Severity,
        message: str,
        *,
        snapshot: Snapshot | None = None,
        columns: Sequence[str] = (),
        at: Keys | None = None,
        tally: Tally | None = None,
        positions: Integers | None = None,
        shown: Mapping[Any, int] | None = None,
        **fields: Any,
    ) -> Finding:
        """Add a finding to the result, and return it.

        `at` is the schema key to point to, by default the first column's. `tally`, or else
        `positions`, holds the rows at fault, and `shown` the values that `Dataset.shown` allows.
        """
        if tally is not None and snapshot:
            fields = {
                "count": tally.rows,
                "locations": snapshot.table.locate(tally.positions),
            } | fields
        if len(columns) == 1 and snapshot and snapshot.table.source and fields.get("locations"):
            fields["locations"] = snapshot.table.source.with_cells(fields["locations"], columns[0])
        examples = list((shown or {}).items())[:MAX_EXAMPLES]
        if tally is not None and (len(examples) < len(tally.values) or not tally.complete):
            fields["more_values"] = True
        if at is None:
            at = (
                ("columns", columns[0])
                if columns
                else ("snapshots", snapshot.name if snapshot else "")
            )
        finding = Finding(
            rule=rule,
            check=check_of(rule),
            severity=severity,
            message=message,
            dataset=self.name,
            snapshot=snapshot.name if snapshot else None,
            columns=list(columns),
            values=[to_cell(value) for value, _ in examples],
            value_counts=[rows for _, rows in examples],
            schema=self.file.location(*at),
            **fields,
        )
        self.result.findings.append(finding)
        if snapshot and self.engine.lists_rows:
            positions = tally.unpacked() if tally else positions
            if positions is not None and 0 < len(positions) == finding.count:
                self.faulty_rows[finding.fingerprint] = snapshot, finding, positions
        return finding

    def measured(
        self,
        name: str,
        value: float,
        snapshot: Snapshot,
        columns: Sequence[str] = (),
        **fields: Any,
    ) -> None:
        self.result.measurements.append(
            Measurement(
                name=name,
                dataset=self.name,
                snapshot=snapshot.name,
                columns=list(columns),
                value=float(value),
                **fields,
            )
        )

    def skipped(self, message: str, snapshot: str | None = None, check: str | None = None) -> None:
        """Record that a check was skipped, for a reason other than an error in the files."""
        self._unchecked(
            Unchecked(
                message=message, dataset=self.name, snapshot=snapshot, check=check, cause="skipped"
            )
        )

    def failed(self, error: SchemaopsError) -> None:
        self._unchecked(Unchecked.of(error, self.name))
        if self._inputs:
            self._inputs.forget()

    def _unchecked(self, item: Unchecked) -> None:
        if item not in self.result.unchecked:
            self.result.unchecked.append(item)
