"""Check one file, and turn what is found into findings."""

import ast
from collections import Counter

from schemaops.cache import Inputs
from schemaops.code import python, sql
from schemaops.code.facts.seeds import GENERATORS
from schemaops.code.ignores import Ignore, ignores_in
from schemaops.code.sources import Source
from schemaops.code.sql.tokens import TOKEN
from schemaops.code.values import Site, Suspect
from schemaops.findings import Finding, Location
from schemaops.rules import check_of
from schemaops.text import did_you_mean, quote

_RULES = ("unseeded-random", "volatile-seed", "unstable-hash", "unstable-order", "fit-before-split")
_LONGEST_EXCERPT = 200


def review(path: str, inputs: Inputs) -> list[Finding]:
    source = Source(path)
    source.read(inputs.read(path))
    text = "\n".join(source.lines)
    suspects = [s for before, query in source.queries for s in sql.suspects_in(query, before, path)]
    try:
        suspects += python.suspects_in(source.body, text, path, inputs) if source.body else []
    except RecursionError:
        source.faults.append((1, "it is nested too deeply"))
    suspects = _without_others_faults(suspects, inputs)
    ignores = ignores_in(source.lines, _lines_in_strings(source)) if "schemaops:" in text else []
    suspects += [_unparsed(line, reason, source) for line, reason in source.faults]
    waived = {suspect: _reason(suspect, ignores, inputs) for suspect in suspects}
    # What could not be checked proves no comment unused.
    suspects += [_unused(ignore) for ignore in ignores if not ignore.used and not source.faults]
    findings, seen = [], Counter[str]()
    for suspect in _distinct(suspects):
        site = suspect.site
        excerpt = "".join(source.lines[site.line - 1 : site.line]).strip()[:_LONGEST_EXCERPT]
        subject = f"{site.owner}: {' '.join(excerpt.split())}"
        seen[key := f"{suspect.rule} {subject}"] += 1
        beyond = [Location(*site.beyond)] if site.beyond else []
        reason = waived.get(suspect)
        findings.append(
            Finding(
                rule=suspect.rule,
                check=check_of(suspect.rule),
                severity="note" if reason else suspect.severity,
                message=suspect.message
                + "".join(f" It is reached from here, at {quote(place)}." for place in beyond),
                hint=suspect.hint,
                locations=[source.location(site.line), *beyond],
                excerpt=excerpt or None,
                subject=subject if seen[key] == 1 else f"{subject} ({seen[key]})",
                waived=reason,
            )
        )
    return findings


def _without_others_faults(suspects: list[Suspect], inputs: Inputs) -> list[Suspect]:
    """Leave to an imported module what is its fault whoever calls it."""
    # A global generator is always the caller's to seed.
    paths = {s.site.beyond[0] for s in suspects if s.site.beyond and s.about not in GENERATORS}
    theirs = set()
    for path in paths:
        source = Source(path)
        source.read(inputs.read(path))
        found = python.suspects_in(source.body, "\n".join(source.lines), path, inputs)
        theirs |= {(suspect.rule, (path, suspect.site.line)) for suspect in found}
    return [suspect for suspect in suspects if (suspect.rule, suspect.site.beyond) not in theirs]


def _distinct(suspects: list[Suspect]) -> list[Suspect]:
    """Return the gravest of each rule on each line, in the order of the lines."""
    kept: dict[tuple[int, str], Suspect] = {}
    for suspect in sorted(suspects, key=lambda s: (s.site.line, s.rule, s.severity)):
        kept.setdefault((suspect.site.line, suspect.rule), suspect)
    return list(kept.values())


def _reason(suspect: Suspect, ignores: list[Ignore], inputs: Inputs) -> str | None:
    first, last = suspect.site.span
    reason = None
    for ignore in ignores:
        if ignore.rule == suspect.rule and first <= ignore.target <= last:
            ignore.used = True
            if ignore.last_day and ignore.last_day < inputs.today().isoformat():
                suspect.message += f" Its `ignore` comment ran out on {ignore.last_day}."
            else:
                reason = ignore.reason or "Ignored by a comment."
    return reason


def _lines_in_strings(source: Source) -> set[int]:
    in_sql = {
        before + 1 + query.count("\n", 0, token.start() + token[0].index("schemaops:"))
        for before, query in source.queries
        for token in TOKEN.finditer(query)
        if token.lastgroup == "text" and "schemaops:" in token[0]
    }
    return in_sql | {
        line
        for statement in source.body
        for node in ast.walk(statement)
        if isinstance(node, ast.Constant)
        and isinstance(node.value, str)
        and "schemaops:" in node.value
        for line in range(node.lineno, (node.end_lineno or node.lineno) + 1)
    }


def _unparsed(line: int, reason: str, source: Source) -> Suspect:
    message = f"This code does not parse, so it was not checked: {quote(reason)}."
    hint = "Fix the syntax. If it is newer than that Python, run schemaops on a newer one."
    return Suspect("unparsed-source", "", Site(line, source.cell_of(line)), message, hint)


def _unused(ignore: Ignore) -> Suspect:
    rule, hint = ignore.rule, "Remove the comment."
    if rule in (*_RULES, "unparsed-source"):
        message = f"This comment ignores {quote(rule)}, which is not found here."
    else:
        named = f"{quote(rule)}, which is no rule for code" if rule else "no rule"
        message = f"This comment names {named}.{did_you_mean(rule, _RULES)}"
        hint = "Name the rule, as in `schemaops: ignore[unseeded-random]`."
    return Suspect(
        "unused-ignore", "", Site(ignore.line, (ignore.line, ignore.line)), message, hint
    )
