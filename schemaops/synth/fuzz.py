"""Drive a function with rows drawn from a schema, and say what it assumed of them."""

import linecache
import os
from collections.abc import Callable
from typing import Any

from schemaops.errors import SchemaopsError
from schemaops.findings import DatasetInfo, Edit, Finding, Fix, Location, Result, Unchecked
from schemaops.privacy import to_cell
from schemaops.reports.wording import inert
from schemaops.rules import check_of
from schemaops.schema.load import SchemaFile, parse_schema
from schemaops.synth.assumptions import assumed
from schemaops.synth.rows import Row, RowSource
from schemaops.synth.shrink import Bench
from schemaops.synth.subject import Failure, Frame, Subject
from schemaops.synth.surroundings import Blueprint, load_blueprint
from schemaops.text import counted, quote
from schemaops.yamltext.edit import apply_edits
from schemaops.yamltext.patch import unified_diff

_ORDINARY_ROWS = 40
_MOST_FAULTS = 20


def fuzz(
    schema: str | os.PathLike[str],
    function: Callable[[Any], object],
    *,
    rows: int = 300,
    seed: int = 0,
    frame: Frame | None = None,
    snapshot: str | None = None,
) -> Result:
    """After each fault the schema is tightened in memory, so that one run finds the next too."""
    blueprint, subject = load_blueprint(os.fspath(schema), snapshot), Subject(function, frame)
    search = _Search(blueprint, subject, rows, seed, snapshot)
    result, file = search.result, blueprint.file
    result.unchecked += [
        Unchecked(message=m, dataset=file.name, cause="skipped") for m in blueprint.unmet
    ]
    try:
        for _ in range(_MOST_FAULTS):
            if not search.find_fault():
                break
        else:
            search.stop(f"The search stopped after {_MOST_FAULTS} faults.")
    except SchemaopsError as error:
        if not result.findings:
            raise
        search.stop(f"The search stopped early. {error.message}")
    result.datasets = [DatasetInfo(name=file.name, path=file.path, rows={"synthetic": search.fed})]
    patch = unified_diff(file.path, file.document.content, search.file.document.content)
    result.patch = patch.decode(errors="replace")
    summaries = (edit.summary for finding in result.findings for edit in finding.edits)
    result.fixes = [Fix(path=file.path, summary=summary) for summary in dict.fromkeys(summaries)]
    return result


def patch_for_reading(result: Result) -> str:
    lines = "".join(f"{inert(line.rstrip(chr(13)))}\n" for line in result.patch.split("\n")[:-1])
    return lines and f"\nWhat the code assumes (`fuzz --patch | git apply` adopts it):\n\n{lines}"


class _Search:
    def __init__(
        self, blueprint: Blueprint, subject: Subject, rows: int, seed: int, snapshot: str | None
    ) -> None:
        self._blueprint, self._subject = blueprint, subject
        self._rows, self._seed, self._snapshot = rows, seed, snapshot
        self.file: SchemaFile = blueprint.file
        self.result, self.fed = Result(), 0
        # Cells that fail and that no constraint was found for. They are kept out of later rounds.
        self._unexplained: list[Row] = []

    def stop(self, message: str) -> None:
        self.result.unchecked.append(
            Unchecked(message=message, dataset=self.file.name, cause="skipped")
        )

    def find_fault(self) -> bool:
        """Report one fault, and say whether it is worth looking for another."""
        source = RowSource(self.file, self._seed, self._blueprint.pools, self._snapshot)
        # Every category gets its row, however few were asked for.
        categories = max(len(d.column.enum or ()) for d in source.domains.values())
        drawn = source.rows(max(self._rows, categories + 1), "varied")
        drawn += source.rows(min(source.edge_count, 2 * self._rows), "one edge")
        varied = self._without_known(drawn)
        ordinary = self._without_known(source.rows(_ORDINARY_ROWS, "ordinary"))
        self.fed = self.fed or len(varied) + len(ordinary)
        bench = Bench(self._subject, source)
        failure = bench.run(ordinary + varied) if ordinary + varied else None
        if failure is None:
            return False
        if not ordinary:
            ordinary, varied = varied[::2], varied[1::2]
        if not bench.settle(ordinary, varied):
            # The varied rows may fail in a way of their own.
            failure = bench.run(ordinary) or failure
            self._report(failure, "on every table that was tried, even of ordinary values")
            return False
        known = {id(row) for row in [*bench.background, bench.donor]}
        suspects = [row for row in ordinary + varied if id(row) not in known]
        guilty = bench.fewest_rows(suspects) if bench.run(suspects) else suspects
        again = bench.run(guilty) if len(guilty) == 1 else None
        if again is None:
            self._report(failure, f"on {counted(len(guilty), 'row')} together, or not every time")
            return False
        (row,) = guilty
        names = bench.fewest_columns(row, again)
        row = bench.with_cells(row, names)
        names = bench.with_twin(row, names)
        edits = assumed(bench, row, names, varied)
        if edits:
            self._tighten(edits)
        else:
            self._unexplained.append({name: row[name] for name in names})
        cells = " and ".join(f"{quote(name)} is {self._spelt(name, row)}" for name in names[:5])
        values = [to_cell(row[name]) for name in names if self._may_show(name)]
        self._report(again, f"when {cells}" if names else "on a repeated row", names, values, edits)
        return bool(names)

    def _without_known(self, rows: list[Row]) -> list[Row]:
        return [row for row in rows if not any(c.items() <= row.items() for c in self._unexplained)]

    def _tighten(self, edits: list[Edit]) -> None:
        """Edits that cannot be made, or that leave no valid schema, are withdrawn."""
        try:
            self.file = parse_schema(apply_edits(self.file.document, edits), self.file.path)
        except SchemaopsError:
            edits.clear()

    def _may_show(self, name: str) -> bool:
        """Foreign keys are the only cells that come from real rows."""
        return name not in self._blueprint.pools and not self.file.schema.columns[name].sensitive

    def _spelt(self, name: str, row: Row) -> str:
        if row[name] is None:
            return "missing"
        return quote(row[name], 60) if self._may_show(name) else "a certain value"

    def _report(
        self,
        failure: Failure,
        when: str,
        names: list[str] | None = None,
        values: list[Any] | None = None,
        edits: list[Edit] | None = None,
    ) -> None:
        file = self._blueprint.file
        hint = "Make the code cope with it, or say in the schema that it cannot happen."
        if edits:
            wish = edits[0].summary[0].lower() + edits[0].summary[1:]
            hint = f"Make the code cope with it or, if real data never has it, {wish}."
        elif not names:
            hint = (
                f"Check that it expects a {self._subject.frame} table with this schema's columns."
            )
        path = failure.path if failure.path and os.path.isfile(failure.path) else None
        finding = Finding(
            rule=failure.rule,
            check=check_of(failure.rule),
            severity="error",
            message=f"{quote(self._subject.name)} {failure.words} {when}.",
            hint=hint,
            dataset=file.name,
            columns=names or [],
            values=values or [],
            locations=[Location(self._blueprint.shown(path), failure.line)] if path else [],
            excerpt=linecache.getline(path, failure.line or 0).strip() if path else None,
            schema=file.location("columns", *(names or [])[:1]),
            subject=" ".join([self._subject.name, *(str(e.keys[-1]) for e in (edits or [])[:1])]),
            edits=edits or [],
        )
        earlier = next(
            (f for f in self.result.findings if f.fingerprint == finding.fingerprint), None
        )
        if earlier:
            earlier.edits += finding.edits
        else:
            self.result.findings.append(finding)
