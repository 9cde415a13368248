"""Offer the patch as review suggestions, where its lines are in the pull request's diff."""

import hashlib
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from schemaops.integrations.github.client import Client
from schemaops.reports.markdown import fenced

MAX_SUGGESTIONS = 30
_HUNK = re.compile(r"^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@.*\n((?:[-+ \\].*(?:\n|\Z))*)", re.M)


class Suggestion(NamedTuple):
    first: int
    last: int
    lines: list[str]


def suggest(client: Client, repository: str, number: int, head: str, patch: str) -> None:
    pull = f"/repos/{repository}/pulls/{number}"
    patches = {}
    for section in re.split(r"^diff --git .*\n", patch, flags=re.M):
        if path := re.search(r"^\+\+\+ b/(.*?)\t?$", section, re.M):
            patches[path[1]] = section
    comments = [
        _comment(file["filename"], suggestion)
        for file in (client.pages(f"{pull}/files") if patches else ())
        for suggestion in _suggestions(patches.get(file["filename"], ""), file.get("patch") or "")
    ]
    if comments:
        # An outdated comment has no line, and its suggestion can no longer be applied.
        live = (c for c in client.pages(f"{pull}/comments") if c.get("line"))
        posted = {(c.get("body") or "").partition("\n")[0].strip() for c in live}
        comments = [c for c in comments if c["body"].partition("\n")[0] not in posted]
    if comments:
        review = {
            "commit_id": head,
            "event": "COMMENT",
            "body": "These edits clear findings. Change a schema only if the data is right.",
            "comments": comments[:MAX_SUGGESTIONS],
        }
        client.call("POST", f"{pull}/reviews", review)


def _suggestions(patch: str, pull_diff: str) -> Iterator[Suggestion]:
    """Yield the patch's edits as suggestions, for lines that are in the pull request's diff.

    One suggestion outside the hunks of `pull_diff` would make GitHub refuse the whole review.
    """
    visible = [_numbered(int(start), body, "-") for _, start, body in _HUNK.findall(pull_diff)]
    for start, _, body in _HUNK.findall(patch):
        if "\r" in body:
            # GitHub may drop a carriage return from a suggestion.
            continue
        checked = _numbered(int(start), body, "+")
        # The test merge was checked, and its lines may be numbered differently from the head's.
        agreeing = [
            hunk
            for hunk in visible
            if all(hunk[number] == checked[number] for number in hunk.keys() & checked.keys())
        ]
        for choices in _replacements(int(start), body, checked):
            fitting = (s for s in choices for hunk in agreeing if {s.first, s.last} <= hunk.keys())
            if suggestion := next(fitting, None):
                yield suggestion


def _lines(body: str) -> list[str]:
    """Split a hunk into lines, without git's "No newline at end of file" marker."""
    return [line for line in body.split("\n") if line and line[0] != "\\"]


def _numbered(start: int, body: str, other_side: str) -> dict[int, str]:
    """Return one side of a hunk, by line number."""
    return dict(enumerate((line[1:] for line in _lines(body) if line[0] != other_side), start))


def _replacements(number: int, body: str, old: dict[int, str]) -> Iterator[list[Suggestion]]:
    """Yield the ways to write each edit: added lines can attach to the line above or below."""
    for is_context, group in groupby(_lines(body), lambda line: line[0] == " "):
        lines = list(group)
        added = [line[1:] for line in lines if line[0] == "+"]
        old_lines = len(lines) - len(added)
        if not is_context and old_lines:
            yield [Suggestion(number, number + old_lines - 1, added)]
        elif not is_context:
            choices = []
            if number - 1 in old:
                choices.append(Suggestion(number - 1, number - 1, [old[number - 1], *added]))
            if number in old:
                choices.append(Suggestion(number, number, [*added, old[number]]))
            yield choices
        number += old_lines


def _comment(path: str, suggestion: Suggestion) -> dict[str, Any]:
    first, last, lines = suggestion
    key = hashlib.sha256(ascii([path, lines]).encode()).hexdigest()[:12]
    body = f"<!-- schemaops {key} -->\n{fenced(lines, 'suggestion')}"
    span = {"start_line": first, "start_side": "RIGHT"} if first < last else {}
    return {"path": path, "line": last, "side": "RIGHT", "body": body, **span}
