"""The state that the rules share: the kind of file, the call stack, and the candidates so far."""

import ast
import re
from itertools import count, takewhile

from msgspec import Struct
from msgspec.structs import replace

from schemaops.checks.code.candidates import Candidate, Category, Lineage, Site
from schemaops.checks.code.facts.return_types import DATA_LIBRARIES
from schemaops.checks.code.flow.scopes import Scope
from schemaops.checks.code.syntax import Loop, Node, assigned_names, line_of, subject_name

_ABOUT_SEED = re.compile(r"seed|rng|rand(om)?_?(state|gen)|generator|determinis", re.IGNORECASE)


class Condition(Struct):
    """The test of an `if` statement, a conditional expression or an `or`."""

    test: ast.expr
    branch: Node
    # The last line that depends on it.
    last_line: int

    def tests_seed(self) -> bool:
        parts = (part for part in ast.walk(self.test) if isinstance(part, ast.expr))
        return any(_ABOUT_SEED.search(subject_name(part)) for part in parts)

    def tests_presence(self) -> bool:
        """Whether the condition supplies a default for a missing value, as `x or default` does."""
        name = subject_name(getattr(self.test, "left", getattr(self.test, "operand", self.test)))
        if isinstance(self.branch, ast.IfExp):
            return name in (subject_name(self.branch.body), subject_name(self.branch.orelse))
        return isinstance(self.branch, ast.BoolOp) or name in assigned_names(self.branch)


class Frame(Struct):
    """A frame of the call stack: a module or function that is being interpreted."""

    path: str
    # The function's dotted name, or "" for a module.
    function: str = ""
    scope: Scope | None = None
    statement: ast.stmt | None = None
    # The call that it is making.
    call: ast.Call | None = None
    # Whether this is a seeding helper that was passed a value that varies between runs.
    passes_seed_on: bool = False
    # The loops around the statement, and how many branches of unknown conditions.
    loops: list[Loop] = []
    branches: int = 0
    # The conditions of unknown outcome so far.
    conditions: list[Condition] = []


class Context:
    def __init__(self, path: str, is_data_code: bool, libraries: frozenset[str]) -> None:
        # The checked file, whether it handles data, and the packages that it imports.
        self.path, self.is_data_code, self.libraries = path, is_data_code, libraries
        self.uses_data_library = not DATA_LIBRARIES.isdisjoint(libraries)
        self.is_notebook = path.endswith(".ipynb")
        self.body: list[ast.stmt] = []
        self.frames = [Frame(path)]
        self.candidates: list[Candidate] = []
        # True in what runs when the file is run. False in a function that nothing here calls,
        # whose callers are unknown.
        self.is_executed = True
        # How deeply imports and loops are nested at this point.
        self.imports = self.loops = 0
        # Whether this runs in a worker process, which inherits no global seed.
        self.in_worker = False
        self._numbers = count()

    @property
    def function_name(self) -> str:
        return self.frames[-1].function.rpartition(".")[2]

    @property
    def in_other_module(self) -> bool:
        return self.frames[-1].path != self.path

    @property
    def statement(self) -> ast.stmt | None:
        return self.frames[-1].statement

    @property
    def open_loops(self) -> list[Loop]:
        """The loops around the statement, and around each call that led to it."""
        return [loop for frame in self.frames for loop in frame.loops]

    @property
    def handles_data(self) -> bool:
        """Whether this is data code or a script, where storing an unstable value is reported."""
        return self.is_data_code or self.is_executed

    @property
    def is_optional_path(self) -> bool:
        """Whether the current code is inside a conditional branch of an imported module."""
        return any(frame.branches for frame in self.frames if frame.path != self.path)

    def is_fallback(self, node: Node, makes_generator: bool = False) -> bool:
        """Whether this runs only if the caller gave no seed, as in `rng or default_rng()`."""
        return any(
            condition.tests_seed() or (makes_generator and condition.tests_presence())
            for condition in self.frames[-1].conditions
            if node.lineno <= condition.last_line
        )

    def tests_around(self, node: Node) -> list[ast.expr]:
        """Return the tests of unknown outcome that must hold for this node to run."""
        return [
            condition.test
            for condition in self.frames[-1].conditions
            if isinstance(branch := condition.branch, ast.If)
            and branch.lineno <= node.lineno <= (branch.body[-1].end_lineno or 0)
        ]

    def saved_frames(self) -> list[Frame]:
        """Return a copy of the analyzed file's part of the call stack."""
        own = takewhile(lambda frame: frame.path == self.path, self.frames)
        # A module is read when one of its names is first used, which need not be in a call.
        return [replace(f, loops=list(f.loops), call=None if self.imports else f.call) for f in own]

    def begin_loop(self, loop: Loop) -> None:
        self.loops += 1
        self.frames[-1].loops.append(loop)

    def end_loop(self) -> None:
        self.loops -= 1
        self.frames[-1].loops.pop()

    def new_rows(self) -> frozenset[Lineage]:
        return frozenset([(next(self._numbers),)])

    def part_of(self, rows: frozenset[Lineage]) -> frozenset[Lineage]:
        selection = next(self._numbers)
        return frozenset([(*lineage, selection) for lineage in rows])

    def add(self, rule: str, category: Category, node: Node, message: str, hint: str) -> Candidate:
        candidate = Candidate(rule, category, self._site(node, self.frames), message, hint)
        # An imported module reports its own faults, but cannot know that its rows are split here.
        if not self.imports or rule == "fit-before-split":
            self.candidates.append(candidate)
        return candidate

    def here(self) -> Site:
        """Return the source position of the statement being interpreted."""
        return self._site(self.statement, self.frames) if self.statement else Site.of_line(1)

    def seeding_site(self, node: ast.Call) -> Site:
        """Return the position where a seed was chosen, skipping helpers that only forward it."""
        frames = self.frames
        while frames[-1].passes_seed_on and (call := frames[-2].call):
            frames, node = frames[:-1], call
        return self._site(node, frames)

    def _site(self, node: Node, frames: list[Frame]) -> Site:
        frame, external = frames[-1], None
        if frame.path != self.path:
            external = (frame.path, line_of(node))
            frame = next(outer for outer in reversed(frames) if outer.path == self.path)
            node = (None if self.imports else frame.call) or frame.statement or node
        statement = frame.statement or node
        first, last = statement.lineno, statement.end_lineno or statement.lineno
        if body := getattr(frame.statement, "body", None):
            # The header alone, so that a comment in the body does not apply to it.
            last = max(first, body[0].lineno - 1)
        line = line_of(node)
        return Site(line, (min(first, line), max(last, line)), frame.function, external)
