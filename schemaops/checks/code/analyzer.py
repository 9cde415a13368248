"""Analyze one source file, apply its `ignore` comments, and return its findings."""

from collections import Counter

from schemaops.checks.code import python
from schemaops.checks.code.candidates import Candidate, Site
from schemaops.checks.code.facts.seeds import GENERATORS
from schemaops.checks.code.fixes.edits import edits_of
from schemaops.checks.code.ignores import Ignores
from schemaops.checks.code.modules import Modules
from schemaops.checks.code.sources import Source
from schemaops.checks.code.sql import rules as sql
from schemaops.core.errors import SchemaopsError
from schemaops.core.rules import check_of
from schemaops.core.text import quote
from schemaops.findings import SEVERITIES, Edit, Finding, Location
from schemaops.git.cache import Inputs

_MAX_EXCERPT_LENGTH = 200


class Analyzer:
    """Analyzes source files. Reuse one per run, so that each imported module is analyzed once."""

    def __init__(self) -> None:
        # By a module's path: the rule and line of each of its faults, and what they depend on.
        self._analyzed: dict[str, tuple[set[tuple[str, int]], Modules]] = {}

    def analyze(self, path: str, inputs: Inputs, content: bytes | None = None) -> list[Finding]:
        """Return a file's findings. If `content` is given, analyze it instead of the saved file."""
        source = Source(path, inputs.read(path) if content is None else content)
        faults = [
            fault
            for lines_before, query in source.queries
            for fault in sql.faults_in(query, lines_before, path)
        ]
        faults += self._without_module_faults(
            _python_faults(source, Modules(inputs, path)), path, inputs
        )
        faults += [_unparsed(line, reason, source) for line, reason in source.errors]
        ignores = Ignores(source)
        expired: set[Candidate] = set()
        waived = {fault: _reason_to_ignore(fault, ignores, inputs, expired) for fault in faults}
        # A comment may refer to code that did not parse, so it is not reported as unused.
        if not source.errors:
            faults += ignores.unused()
        subjects = Counter[str]()
        findings = []
        for alike in _by_line_and_rule(faults):
            fault = alike[0]
            findings.append(_finding(fault, source, waived.get(fault), fault in expired, subjects))
            if findings[-1].severity != "note":
                findings[-1].edits = _edits(alike, source)
        return findings

    def _without_module_faults(
        self, faults: list[Candidate], path: str, inputs: Inputs
    ) -> list[Candidate]:
        """Drop the faults that are already reported in the imported module that holds them."""
        own, by_module = [], dict[str, set[tuple[str, int]]]()
        for fault in faults:
            # A global generator is always the caller's to seed.
            if fault.site.external and fault.about not in GENERATORS:
                module, line = fault.site.external
                if module not in by_module:
                    by_module[module] = self._faults_of_module(module, inputs)
                if (fault.rule, line) in by_module[module]:
                    continue
            own.append(fault)
        return own

    def _faults_of_module(self, path: str, inputs: Inputs) -> set[tuple[str, int]]:
        modules = Modules(inputs, path)
        # Looking at the same files again also tells the cache that this script depends on them.
        if path not in self._analyzed or not modules.is_unchanged_since(self._analyzed[path][1]):
            faults = _python_faults(Source(path, modules.source(path)), modules)
            self._analyzed[path] = {(fault.rule, fault.site.line) for fault in faults}, modules
        return self._analyzed[path][0]


def _python_faults(source: Source, modules: Modules) -> list[Candidate]:
    if not source.body:
        return []
    try:
        return python.faults_in(source.body, source.lines, source.path, modules)
    except RecursionError:
        source.errors.append((1, "it is nested too deeply"))
    except SchemaopsError:
        raise
    except Exception as error:
        # A newer Python may parse syntax that the analysis has never seen.
        source.errors.append((1, f"the analysis failed on its syntax, with {error!r}"))
    return []


def _unparsed(line: int, reason: str, source: Source) -> Candidate:
    message = f"This code could not be read, so it was not checked: {quote(reason)}."
    hint = "Fix the syntax. If it is newer than that Python, run schemaops on a newer one."
    return Candidate("unparsed-source", "", Site(line, source.cell_of(line)), message, hint)


def _reason_to_ignore(
    fault: Candidate, ignores: Ignores, inputs: Inputs, expired: set[Candidate]
) -> str | None:
    reason = None
    for ignore in ignores.matching(fault):
        if ignore.last_day and ignore.last_day < inputs.today().isoformat():
            fault.message += f" Its `ignore` comment ran out on {ignore.last_day}."
            expired.add(fault)
        else:
            reason = ignore.reason or "Ignored by a comment."
    return reason


def _by_line_and_rule(faults: list[Candidate]) -> list[list[Candidate]]:
    """Group faults by line and rule, one group per finding, with the most severe fault first."""
    groups: dict[tuple[int, str, object], list[Candidate]] = {}
    for fault in sorted(faults, key=lambda f: (f.site.line, f.rule, SEVERITIES.index(f.severity))):
        # One seed fixes all the draws that a call reaches, but each leak needs a fix of its own.
        leak = fault.site.external if fault.held_out_at else None
        groups.setdefault((fault.site.line, fault.rule, leak), []).append(fault)
    return list(groups.values())


def _edits(alike: list[Candidate], source: Source) -> list[Edit]:
    """Return the edits that fix all the faults of one finding, or [] if any has no fix."""
    by_target: dict[tuple[object, str], list[Edit]] = {}
    for fault in alike:
        if fault.severity == "note":
            continue
        if not fault.fix or not (edits := edits_of(fault.fix, source)):
            return []
        # A function that is called twice has the same fault twice.
        by_target.setdefault((fault.fix.serves_until or fault.fix.node, fault.about), edits)
    return [edit for edits in by_target.values() for edit in edits]


def _finding(
    fault: Candidate, source: Source, waived: str | None, expired: bool, subjects: Counter[str]
) -> Finding:
    """Convert a candidate to a finding. `subjects` counts identical lines, to number them."""
    site, message = fault.site, fault.message
    excerpt = "".join(source.lines[site.line - 1 : site.line]).strip()[:_MAX_EXCERPT_LENGTH]
    subject = f"{site.function}: {' '.join(excerpt.split())}"
    subjects[key := f"{fault.rule} {subject}"] += 1
    locations = [source.location(site.line)]
    if site.external:
        locations.append(Location(*site.external))
        message += f" It is reached from here, at {quote(locations[-1])}."
    if fault.held_out_at:
        locations.append(source.location(fault.held_out_at.line))
        cell = f" of cell {locations[-1].cell}" if locations[-1].cell else ""
        message += f" The rows are held out on line {locations[-1].line}{cell}."
    return Finding(
        rule=fault.rule,
        check=check_of(fault.rule),
        severity="note" if waived else "error" if expired else fault.severity,
        message=message,
        hint=fault.hint,
        locations=locations,
        excerpt=excerpt or None,
        subject=subject if subjects[key] == 1 else f"{subject} ({subjects[key]})",
        waived=waived,
        waiver_expired=expired,
    )
