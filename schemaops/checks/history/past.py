"""A snapshot's earlier changes, measured only as far back as a verdict needs."""

from collections.abc import Iterator
from datetime import date
from itertools import islice

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.history.changes import Change, Step, measure_step
from schemaops.checks.history.usual import floor_of, outliers, size_of
from schemaops.checks.history.versions import Revision, Version, revisions, version_limit
from schemaops.core.errors import NotPulledError, SchemaopsError
from schemaops.engine.local import LocalEngine
from schemaops.engine.table import Table
from schemaops.git.cache import Cache, Inputs


class Past:
    def __init__(self, dataset: Dataset, base: Dataset, snapshot: Snapshot, last: Version) -> None:
        self._dataset, self._base = dataset, base
        # Newest first.
        self.steps: list[tuple[Revision, Step]] = []
        self.is_not_pulled = False
        size = snapshot.table.source.size if snapshot.table.source else 0
        self.limit = version_limit(size)
        assert base.base_file
        found = revisions(last, base.base_file.path, snapshot.name, dataset.inputs.cache)
        self._unread = self._measure(islice(found, self.limit))

    def read_one_more(self) -> bool:
        step = next(self._unread, None)
        self.steps += [step] if step else []
        return step is not None

    def changes_like(self, change: Change) -> list[Change]:
        return [found for _, step in self.steps if (found := step.find(change))]

    def undoable(self) -> list[tuple[Revision, set[str | None]]]:
        """Return the commits that a change may undo, with the columns that jumped in each.

        They are the last commit and each unusual one, but for those that mended the data, were
        undone already, or were declared as meant. None stands for the table as a whole.
        """
        series: dict[object, list[tuple[str, Change]]] = {}
        for revision, step in reversed(self.steps):
            for change in step.changes:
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

    def open(self, version: Version, engine: LocalEngine | None = None) -> Table:
        inputs = Inputs(version.tree, Cache(None), date.min)
        then = Dataset(self._dataset.file, engine or self._dataset.engine, inputs)
        then.renamed = self._base.renamed
        return then.open(version.spec, then.schema.columns, schema_path=".")[0]

    def _measure(self, found: Iterator[Revision]) -> Iterator[tuple[Revision, Step]]:
        for revision in found:
            try:
                step = self._cached(revision)
            except SchemaopsError as error:
                # A version that cannot be read tells nothing of what is usual.
                self.is_not_pulled |= isinstance(error, NotPulledError)
                continue
            if not step.is_empty:
                yield revision, step

    def _cached(self, revision: Revision) -> Step:
        def measure(_: Inputs) -> Step:
            engine = LocalEngine()
            tables = self.open(revision.before, engine), self.open(revision.after, engine)
            return engine.run(measure_step(self._dataset.schema, *tables))

        # Keyed by two digits of the commit, the entries take each other's place in the end.
        key = f"history {self._dataset.file.path} {revision.after.spec.path} {revision.commit[:2]}"
        variant = f"{revision.commit} {self._dataset.schema.columns} {self._base.renamed}"
        return self._dataset.inputs.remembered(key, Step, measure, variant)
