"""Measure a snapshot's earlier changes lazily, only as far back as the check needs."""

from collections.abc import Iterator
from datetime import date
from itertools import islice

from schemaops.checks.context import Dataset
from schemaops.checks.history.changes import Change, Step, measure_step
from schemaops.checks.history.usual import floor_of, outliers, size_of
from schemaops.checks.history.versions import Revision, Version, version_limit
from schemaops.core.errors import NotPulledError, SchemaopsError
from schemaops.engine.local import LocalEngine
from schemaops.engine.table import Engine, Table
from schemaops.git.cache import Cache, Inputs


class VersionReader:
    """Reads past versions of a dataset's snapshots, using the current schema."""

    def __init__(self, dataset: Dataset, renamed: tuple[tuple[str, str], ...] = ()) -> None:
        self.dataset, self._renamed = dataset, renamed
        self._steps: dict[tuple[str, str], Step] = {}

    def dataset_at(self, version: Version, engine: Engine) -> Dataset:
        then = Dataset(self.dataset.file, engine, Inputs(version.tree, Cache(None), date.min))
        then.renamed = self._renamed
        return then

    def open(self, version: Version, engine: Engine) -> tuple[Table, bool]:
        """Return the table, and whether git holds it."""
        then = self.dataset_at(version, engine)
        return then.open(version.spec, then.schema.columns, schema_path=".")

    def step(self, revision: Revision) -> Step:
        schema, commit, path = self.dataset.schema, revision.commit, revision.after.spec.path

        def measure(_: Inputs) -> Step:
            engine = LocalEngine()
            tables = [self.open(each, engine)[0] for each in (revision.before, revision.after)]
            return engine.run(measure_step(schema, *tables))

        if (commit, path) not in self._steps:
            # Keying by two digits of the commit hash bounds the size of the cache.
            key = f"history {self.dataset.file.path} {path} {commit[:2]}"
            variant = f"{commit} {schema.columns} {self._renamed}"
            self._steps[commit, path] = self.dataset.inputs.remembered(key, Step, measure, variant)
        return self._steps[commit, path]


class Past:
    """A snapshot's earlier changes, read from git on demand."""

    def __init__(self, reader: VersionReader, earlier: Iterator[Revision], table: Table) -> None:
        self.reader, self.table = reader, table
        # Newest first.
        self.steps: list[tuple[Revision, Step]] = []
        # Why the history is incomplete, if it is.
        self.lack: str | None = None
        self._unread = self._measure(earlier)

    def read_one_more(self) -> bool:
        step = next(self._unread, None)
        self.steps += [step] if step else []
        return step is not None

    def changes_like(self, change: Change) -> list[Change]:
        return [found for _, step in self.steps if (found := step.find(change))]

    def undoable(self) -> list[tuple[Revision, set[str | None]]]:
        """Return the commits that a change might revert, with the columns that jumped in each.

        These are the last commit and each anomalous one, except those that fixed the data, were
        already reverted, or were declared intentional. None stands for the table as a whole.
        """
        series: dict[object, list[tuple[str, Change]]] = {}
        for revision, step in reversed(self.steps):
            for change in step.changes:
                # This one also rises with edits, which the other statistics tell apart.
                if change.statistic == "rows-removed":
                    continue
                series.setdefault(change.key, []).append((revision.commit, change))
        jumped: dict[str, set[str | None]] = {r.commit: set() for r, _ in self.steps[:1]}
        repairs = set()
        for changes in series.values():
            sizes = [abs(change.amount) for _, change in changes]
            jumps = [changes[at] for at in outliers(sizes, floor_of(changes[0][1]), 2)]
            if len(jumps) == 2 and jumps[0][1].amount * jumps[1][1].amount < 0:
                repairs.add(jumps[1][0])
                continue
            for commit, change in jumps:
                if size_of(change) or change.statistic.startswith("rows"):
                    jumped.setdefault(commit, set()).add(change.column)
                elif change.scope == "all" and change.statistic in ("nulls", "repeats"):
                    repairs.add(commit)
        return [
            (revision, jumped[revision.commit])
            for revision, _ in self.steps
            if revision.commit in jumped.keys() - repairs and not revision.was_accepted
        ]

    def _measure(self, earlier: Iterator[Revision]) -> Iterator[tuple[Revision, Step]]:
        limit, cause = version_limit(self.table.source.size if self.table.source else 0), None
        for revision in islice(earlier, limit):
            try:
                step = self.reader.step(revision)
            except SchemaopsError as error:
                # A version that cannot be read tells nothing of what is usual.
                if isinstance(error, NotPulledError):
                    cause = "Some of its earlier versions are not pulled"
                continue
            if not step.is_empty:
                yield revision, step
        count, repo = len(self.steps), self.reader.dataset.inputs.tree.repo
        if not cause and count < limit and repo.is_shallow():
            cause = "This clone is shallow (`git fetch --unshallow` mends that)"
        if cause:
            self.lack = f"{cause}, so the change was judged against {count} earlier ones."
