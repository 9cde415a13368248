"""Call a function with rows generated from a schema, and report the values that break it."""

import linecache
import os
from collections.abc import Callable, Sequence
from typing import Any

from schemaops.core.errors import SchemaopsError
from schemaops.core.privacy import to_cell
from schemaops.core.rules import check_of
from schemaops.core.text import counted, inert, quote
from schemaops.findings import DatasetInfo, Edit, Finding, Fix, Location, Result, Unchecked
from schemaops.git.atomic import write_file
from schemaops.schema.editing import placed, with_edits
from schemaops.schema.load import SchemaFile
from schemaops.schema.yamltext.patch import unified_diff
from schemaops.tools.synth.assumptions import infer_constraint
from schemaops.tools.synth.function import Failure, Frame, FunctionUnderTest
from schemaops.tools.synth.references import LoadedSchema, load_with_references
from schemaops.tools.synth.rows import Row, RowSource
from schemaops.tools.synth.shrink import Shrinker, minimised

_ORDINARY_ROWS = 40
_MAX_FAULTS = 20
_MAX_CELLS_SHOWN = 5


def fuzz(
    schema: str | os.PathLike[str],
    function: Callable[[Any], object],
    *,
    rows: int = 300,
    seed: int = 0,
    frame: Frame | None = None,
    snapshot: str | None = None,
    write: bool = False,
) -> Result:
    """Call `function` on generated rows, and report the values that make it fail.

    After each failure the schema is tightened in memory, so one run can find several.
    """
    loaded, subject = (
        load_with_references(os.fspath(schema), snapshot),
        FunctionUnderTest(function, frame),
    )
    search = _Search(loaded, subject, rows, seed, snapshot)
    result, file = search.result, loaded.file
    for message in loaded.unmet:
        search.skip(message)
    try:
        for _ in range(_MAX_FAULTS):
            if not search.find_fault():
                break
        else:
            search.skip(f"The search stopped after {_MAX_FAULTS} faults.")
    except SchemaopsError as error:
        if not result.findings:
            raise
        search.skip(f"The search stopped early. {error.message}")
    drawn = {"synthetic": search.rows_drawn}
    result.datasets = [DatasetInfo(name=file.name, path=file.path, rows=drawn)]
    root = loaded.repo.root if loaded.repo else ""
    for path, after in search.file.contents.items():
        patch = unified_diff(path, file.contents[path], after)
        result.patch = (result.patch or "") + patch.decode(errors="replace")
        if write and patch:
            write_file(os.path.join(root, path), after)
    edits = (edit for finding in result.findings for edit in finding.edits)
    fixes = dict.fromkeys((path, edit.summary) for edit in edits for path, _ in placed(file, edit))
    result.fixes = [Fix(path=path, summary=summary) for path, summary in fixes]
    return result


def patch_for_reading(result: Result, written: bool = False) -> str:
    """The patch under a heading, safe to print on a terminal."""
    if not result.patch:
        return ""
    lines = [inert(line.rstrip("\r")) for line in result.patch.split("\n")]
    advice = "now in the schema" if written else "`fuzz --write` adopts it"
    heading = f"What the code assumes ({advice}):"
    return "\n".join(["", heading, "", *lines])


class _Search:
    def __init__(
        self,
        loaded: LoadedSchema,
        subject: FunctionUnderTest,
        rows: int,
        seed: int,
        snapshot: str | None,
    ) -> None:
        self._loaded, self._function = loaded, subject
        self._rows, self._seed, self._snapshot = rows, seed, snapshot
        self.file: SchemaFile = loaded.file
        self.result, self.rows_drawn = Result(), 0
        # Cells that fail and that no constraint was found for. They are kept out of later rounds.
        self._unexplained: list[Row] = []

    def skip(self, message: str) -> None:
        self.result.unchecked.append(
            Unchecked(message=message, dataset=self.file.name, cause="skipped")
        )

    def find_fault(self) -> bool:
        """Report one fault, and say whether it is worth looking for another."""
        source = RowSource(self.file, self._seed, self._loaded.pools, self._snapshot)
        ordinary, varied = self._draw(source)
        shrinker = Shrinker(self._function, source)
        failure = shrinker.run(ordinary + varied) if ordinary + varied else None
        if failure is None:
            return False
        if not ordinary:
            ordinary, varied = varied[::2], varied[1::2]
        if not shrinker.find_background(ordinary, varied):
            # The varied rows may fail in a way of their own.
            failure = shrinker.run(ordinary) or failure
            self._report(failure, "on every table that was tried, even of ordinary values")
            return False
        passing = {id(row) for row in [*shrinker.background, shrinker.base_row]}
        rows = [row for row in ordinary + varied if id(row) not in passing]
        rows = minimised(rows, shrinker.run) if shrinker.run(rows) else rows
        alone = shrinker.run(rows) if len(rows) == 1 else None
        if alone is None:
            self._report(failure, f"on {counted(len(rows), 'row')} together, or not every time")
            return False
        return self._explain(shrinker, rows[0], alone, varied)

    def _draw(self, source: RowSource) -> tuple[list[Row], list[Row]]:
        """Return ordinary rows, and rows with edge cases."""
        # Every category gets its row, however few were asked for.
        categories = max(len(domain.column.enum or ()) for domain in source.domains.values())
        varied = source.rows(max(self._rows, categories + 1), "varied")
        varied += source.rows(min(source.edge_count, 2 * self._rows), "one edge")
        ordinary = source.rows(_ORDINARY_ROWS, "ordinary")
        self.rows_drawn = self.rows_drawn or len(ordinary) + len(varied)
        return self._without_known(ordinary), self._without_known(varied)

    def _explain(self, shrinker: Shrinker, row: Row, failure: Failure, varied: list[Row]) -> bool:
        """Report the cells that make the row fail, and return whether any were found."""
        names = shrinker.minimal_columns(row, failure)
        if not names:
            self._report(failure, "on a repeated row")
            return False
        row = shrinker.with_cells(row, names)
        names = shrinker.with_equal_column(row, names)
        edits = infer_constraint(shrinker, row, names, varied)
        if not (edits and self._tighten(edits)):
            edits = []
            self._unexplained.append({name: row[name] for name in names})
        cells = [
            f"{quote(name)} is {self._describe_cell(name, row)}"
            for name in names[:_MAX_CELLS_SHOWN]
        ]
        self._report(failure, f"when {' and '.join(cells)}", {n: row[n] for n in names}, edits)
        return True

    def _without_known(self, rows: list[Row]) -> list[Row]:
        return [row for row in rows if not any(c.items() <= row.items() for c in self._unexplained)]

    def _tighten(self, edits: list[Edit]) -> bool:
        """Apply the edits to the in-memory schema. Return False if they fail or make it invalid."""
        try:
            self.file = with_edits(self.file, edits)
        except SchemaopsError:
            return False
        return True

    def _may_show(self, name: str) -> bool:
        """Whether a column's values may be shown: not if sensitive or copied from real rows."""
        return name not in self._loaded.pools and not self.file.schema.columns[name].sensitive

    def _describe_cell(self, name: str, row: Row) -> str:
        if row[name] is None:
            return "missing"
        return quote(row[name], 60) if self._may_show(name) else "a certain value"

    def _report(
        self, failure: Failure, when: str, cells: Row | None = None, edits: Sequence[Edit] = ()
    ) -> None:
        file, cells = self._loaded.file, cells or {}
        names = list(cells)
        hint = "Make the code cope with it, or say in the schema that it cannot happen."
        if edits:
            change = edits[0].summary[0].lower() + edits[0].summary[1:]
            hint = f"Make the code cope with it or, if real data never has it, {change}."
        elif not names:
            hint = (
                f"Check that it expects a {self._function.frame} table with this schema's columns."
            )
        path = failure.path if failure.path and os.path.isfile(failure.path) else None
        finding = Finding(
            rule=failure.rule,
            check=check_of(failure.rule),
            severity="error",
            message=f"{quote(self._function.name)} {failure.words} {when}.",
            hint=hint,
            dataset=file.name,
            columns=names,
            values=[to_cell(value) for name, value in cells.items() if self._may_show(name)],
            locations=[Location(self._loaded.shown(path), failure.line)] if path else [],
            excerpt=linecache.getline(path, failure.line or 0).strip() if path else None,
            schema=file.location("columns", *names[:1]),
            subject=" ".join([self._function.name, *(str(e.keys[-1]) for e in edits[:1])]),
            edits=list(edits),
        )
        earlier = next(
            (f for f in self.result.findings if f.fingerprint == finding.fingerprint), None
        )
        if earlier:
            earlier.edits += finding.edits
        else:
            self.result.findings.append(finding)
