"""What the rules share: where the flow stands, and the suspects so far."""

import ast
from itertools import count

from schemaops.code.facts.kinds import DATA_LIBRARIES
from schemaops.code.values import Rows, Site, Suspect
from schemaops.findings import Severity


class Frame:
    """A module or function under way."""

    def __init__(self, path: str, name: str, statement: ast.stmt | None = None) -> None:
        self.path, self.name, self.statement = path, name, statement
        # Whether it is a seeding helper that was handed a volatile value.
        self.passes_seed_on = False
        # The call that it is waiting for.
        self.call: ast.expr | None = None


def line_of(node: ast.expr | ast.stmt) -> int:
    # In a chain of methods over several lines, the line of this method.
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return node.func.end_lineno or node.lineno
    return node.lineno


class Watch:
    def __init__(self, path: str, data_code: bool, libraries: set[str]) -> None:
        self.path, self.data_code, self.libraries = path, data_code, libraries
        self.uses_data_library = not DATA_LIBRARIES.isdisjoint(libraries)
        self.frames: list[Frame] = []
        self.suspects: list[Suspect] = []
        # False in a function that nothing here calls: its callers are out of sight.
        self.from_entry = True
        self.importing = self.loops = 0
        self._numbers = count()

    def new_rows(self) -> frozenset[Rows]:
        return frozenset([(next(self._numbers),)])

    def narrowed(self, rows: frozenset[Rows]) -> frozenset[Rows]:
        step = next(self._numbers)
        return frozenset([(*path, step) for path in rows])

    def site(self, node: ast.expr | ast.stmt) -> Site:
        frame, beyond = self.frames[-1], None
        if frame.path != self.path:
            beyond = (frame.path, line_of(node))
            frame = next((f for f in reversed(self.frames) if f.path == self.path), frame)
            node = frame.call or frame.statement or node
        statement = frame.statement or node
        first, last = statement.lineno, statement.end_lineno or statement.lineno
        if body := getattr(frame.statement, "body", None):
            # The header alone, so that a comment in the body does not speak for it.
            last = max(first, body[0].lineno - 1)
        line = line_of(node)
        return Site(line, (min(first, line), max(last, line)), frame.name, beyond)

    def seeding_site(self, node: ast.expr) -> Site:
        """Return where the seed was chosen: at the call of a helper that only passes it on."""
        frames = self.frames
        while self.frames[-1].passes_seed_on and (caller := self.frames[-2].call):
            self.frames, node = self.frames[:-1], caller
        site, self.frames = self.site(node), frames
        return site

    def suspect(
        self,
        rule: str,
        topic: str,
        node: ast.expr | ast.stmt,
        message: str,
        hint: str,
        severity: Severity = "warning",
    ) -> Suspect:
        suspect = Suspect(rule, topic, self.site(node), message, hint, severity)
        # What a module does as it is imported is reported when that module is checked.
        if not self.importing:
            self.suspects.append(suspect)
        return suspect

    @property
    def function(self) -> str:
        return self.frames[-1].name.rpartition(".")[2]


def last_name(callee: ast.expr) -> str:
    return callee.attr if isinstance(callee, ast.Attribute) else getattr(callee, "id", "")


def spelled(node: ast.Call) -> str:
    """Return the callee as it is written, without what a method is called on if that is long."""
    parts, callee = [], node.func
    while isinstance(callee, ast.Attribute):
        parts.append(callee.attr)
        callee = callee.value
    return ".".join([callee.id if isinstance(callee, ast.Name) else "", *reversed(parts)]) + "()"
