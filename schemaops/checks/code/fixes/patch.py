"""Fix the findings of one source file, keeping only the edits that clear their finding."""

from collections.abc import Callable

from schemaops.checks.code.analyzer import Analyzer
from schemaops.checks.code.fixes.rewrite import with_edits
from schemaops.findings import Edit, Finding
from schemaops.git.cache import Inputs


def patched(
    path: str, inputs: Inputs, analyzer: Analyzer, is_wanted: Callable[[Finding], bool]
) -> tuple[bytes, list[Edit], list[Edit]]:
    """Return the new content, the edits that were made, and those that did not work."""
    content = inputs.read(path)
    findings = analyzer.analyze(path, inputs, content)
    made: list[Edit] = []
    failed: dict[str, Edit] = {}
    # One at a time, since a global seed clears later findings too. A seed can also uncover one.
    for _ in range(2 * len(findings) + 1):
        left = (f for f in findings if f.edits and f.fingerprint not in failed and is_wanted(f))
        if not (finding := next(left, None)):
            break
        changed = with_edits(content, finding.edits)
        after = analyzer.analyze(path, inputs, changed)
        if _is_cleared(finding, after) and _unparsed(after) == _unparsed(findings):
            content, findings = changed, after
            made += finding.edits
        else:
            failed[finding.fingerprint] = finding.edits[0]
    remaining = {finding.fingerprint for finding in findings}
    return content, made, [edit for key, edit in failed.items() if key in remaining]


def _is_cleared(finding: Finding, after: list[Finding]) -> bool:
    place = finding.locations[0]
    cell, line = place.cell or 0, place.line or 1
    above = (e for e in finding.edits if e.keys[0] == cell and int(e.keys[1]) <= line)
    moved = line + sum(edit.value.count("\n") for edit in above)
    return not any(
        (f.rule, f.locations[0].cell, f.locations[0].line) == (finding.rule, place.cell, moved)
        and f.severity != "note"
        for f in after
    )


def _unparsed(findings: list[Finding]) -> int:
    return sum(finding.rule == "unparsed-source" for finding in findings)
