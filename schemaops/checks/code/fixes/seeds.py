"""Choose the seed for an unseeded call, and whether to pass it or to seed a global generator."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator

from schemaops.checks.code import syntax
from schemaops.checks.code.candidates import CHANGES_RESULTS, Candidate, Fix
from schemaops.checks.code.facts.random_calls import RandomCall
from schemaops.checks.code.facts.seeds import GENERATORS
from schemaops.checks.code.flow.scopes import Class, Instance, Scope
from schemaops.checks.code.rules.context import Context, Frame
from schemaops.checks.code.syntax import Loop, assigned_names, callee_text, last_name, loop_header
from schemaops.checks.code.values import UNKNOWN, Call, Value
from schemaops.core.text import quote

SEED_NAME = re.compile(r"((random|global|base|manual|rng)_?)?seed|random_?state", re.IGNORECASE)
_SETTINGS_NAME = re.compile(r"^self$|arg|opt|c(on)?f|param|setting|flags", re.IGNORECASE)
# The multiplier that gives each iteration of nested loops a distinct seed.
_STRIDE = 1000
# Any earlier call may build a model in a way that cannot be followed, so these are seeded early.
_DRAW_WEIGHTS = ("torch", "keras")


class SeedFixes:
    def __init__(self, context: Context) -> None:
        self._context = context
        # The calls of each function so far. With one seed, two of them would draw the same numbers.
        self._calls: defaultdict[str, dict[ast.Call, int]] = defaultdict(dict)
        # Seeds that the file has passed to other calls, such as `cfg.seed`.
        self._passed: dict[str, None] = {}
        # The loops and function that built an object, and a fix that lets its draws differ.
        self._built: dict[Candidate, tuple[list[Loop], str, Fix | None]] = {}

    def on_random_call(self, call: Call) -> None:
        calls = self._calls[call.name]
        calls.setdefault(call.node, len(calls))

    def on_seed(self, call: Call, seed: Value) -> None:
        context = self._context
        # A seed that is guarded by a condition may be `None`, so it is not reused.
        if context.is_fallback(call.node) or not _is_usable(seed) or context.in_other_module:
            return
        for node in (*call.node.args, *(keyword.value for keyword in call.node.keywords)):
            match node:
                case (
                    ast.Attribute(value=ast.Name(), attr=name)
                    | ast.Subscript(value=ast.Name(), slice=ast.Constant(value=str(name)))
                ) if SEED_NAME.fullmatch(name):
                    self._passed[ast.unparse(node)] = None

    def attach(self, candidate: Candidate, call: Call, draw: RandomCall) -> None:
        """Attach a seeding fix and a matching hint to the candidate finding."""
        # torch's own argument takes a generator object, so its global seed is the smaller edit.
        takes_seed = draw.keyword not in ("", "generator") and not candidate.site.external
        if takes_seed and (seed := self._seed_for(call, draw)):
            argument = seed if draw.keyword == "x" else f"{draw.keyword}={seed}"
            candidate.hint = f"Pass {quote(argument)}."
            if fix := self._pass_seed(call, draw, seed, argument):
                candidate.fix = fix
                if draw.category in ("estimator", "splitter") and draw.generator:
                    context, advancing = self._context, self._seed_globally(draw.generator)
                    self._built[candidate] = context.open_loops, context.function_name, advancing
                return
            candidate.hint = f"Its seed is `None` here. Give it a value, as in {quote(argument)}."
        elif takes_seed:
            candidate.hint = "Pass a seed that is fixed, but differs in each iteration."
        if self._context.in_worker:
            candidate.hint = "Give each job a seed, since worker processes inherit none."
        elif draw.generator and (fix := self._seed_globally(draw.generator)):
            candidate.fix = fix
            when = "once, before the loop" if self._context.loops else "before this line runs"
            candidate.hint = f"Call {quote(fix.text)} {when}."

    def on_drawn_from(self, drawer: Value, resamples: bool) -> None:
        """Withdraw an integer seed from an object that is reused, as each use would repeat it."""
        context = self._context
        for candidate in drawer.taints & self._built.keys():
            loops, function, advancing = self._built[candidate]
            new = [loop for loop in context.open_loops if loop not in loops]
            # A shared sampler may be called once for each bag by code that is not seen.
            is_shared = resamples and (new or function != context.function_name)
            if is_shared or any(map(_repeats, new)):
                candidate.fix = advancing if context.is_executed else None
                candidate.hint = "Pass `random_state=np.random.RandomState(0)`, so uses differ."

    def _seed_for(self, call: Call, draw: RandomCall) -> str | None:
        """Return a seed expression for the call, or None if it cannot vary by loop iteration."""
        context, frame = self._context, self._context.frames[-1]
        is_model_or_split = draw.category != "draw" or "split" in call.last.lower()
        counters = [counter for loop in frame.loops if (counter := _counter(loop))]
        loops = (loop for loop in context.open_loops if not _counter(loop))
        varied = [loop for loop in loops if is_model_or_split and _varies(loop, call, draw)]
        if len(counters) + len(varied) < context.loops:
            return None
        terms = [
            f"{_STRIDE**power} * {counter}" if power else counter
            for power, counter in reversed(list(enumerate(reversed(counters))))
        ]
        if not is_model_or_split and (earlier := self._calls[call.name][call.node]):
            terms.append(str(earlier * _STRIDE ** len(counters)))
        base = next(self._seeds_in(frame, only_integers=bool(terms)), None)
        if base and base not in counters:
            terms.insert(0, base)
        return " + ".join(terms) or "0"

    def _pass_seed(self, call: Call, draw: RandomCall, seed: str, argument: str) -> Fix | None:
        node, risk = call.node, CHANGES_RESULTS
        summary = f"Pass {quote(argument)} to {quote(callee_text(node))}"
        function = self._context.function_name
        if draw.category == "draw" and function not in ("", "main"):
            risk += f", and each call of {quote(function)} will draw the same numbers"
        given = [keyword.value for keyword in node.keywords if keyword.arg == draw.keyword]
        given += [] if draw.position is None else node.args[draw.position : draw.position + 1]
        match given:
            case [ast.Constant(value=None) as none]:
                return Fix("replace", none, seed, summary, risk)
            case [] if draw.keyword not in call.keywords:
                return Fix("argument", node, argument, summary, risk)
        return None

    def _seed_globally(self, generator: str) -> Fix | None:
        """Return a fix that seeds the global generator in the entry point, outside any loop."""
        context = self._context
        frame, *called = context.saved_frames()
        body = context.body
        if called and not frame.loops and (entry := self._as_entry_point(called[0])):
            frame, body = called[0], entry
        earlier, statements = _split_at(body, frame.statement)
        if not statements or not frame.scope:
            return None
        later = ast.Module(statements, [])
        seeds = (s for s in self._seeds_in(frame) if _holder(s) not in assigned_names(later))
        spelling = _spell(GENERATORS[generator].seeder, frame.scope, context.libraries)
        if not spelling:
            return None
        seed, first = next(seeds, "0"), statements[0]
        if generator in _DRAW_WEIGHTS:
            first = _first_call(earlier, _holder(seed), _holder(spelling[0])) or first
        call = f"{spelling[0]}({seed})"
        fix = Fix("prepend", first, call, f"Call {quote(call)} first")
        fix.needs_import, fix.serves_until = spelling[1], body[-1]
        return fix

    def _as_entry_point(self, frame: Frame) -> list[ast.stmt] | None:
        """Return the function's body if it is `main`, a CLI command or has a seed; else None."""
        function = frame.scope and frame.scope.function
        if not function or function.owner or isinstance(function.node, ast.Lambda):
            return None
        names = frame.scope.names if frame.scope else {}
        has_seed = any(_holder(seed) in names for seed in self._seeds_in(frame))
        is_entry = has_seed or function.is_command or "main" in function.name
        return function.node.body if is_entry else None

    def _seeds_in(self, frame: Frame, only_integers: bool = True) -> Iterator[str]:
        """Yield the seed variables in scope, nearest first; by default, only sure integers."""
        for scope, name, value in _variables(frame.scope):
            # A module's other variables may be set only when it is run as a script.
            if not (scope.parent or self._context.is_executed or name.isupper()):
                continue
            is_required = "seed" in name.lower() and not (
                scope.function and name in scope.function.defaults
            )
            for text, seed in _seeds_named(name, value):
                if seed.kind == "number" or not only_integers or (text == name and is_required):
                    yield text
            yield from (seed for seed in self._passed if _holder(seed) == name)


def _variables(scope: Scope | None) -> Iterator[tuple[Scope, str, Value]]:
    """Yield the variables that the scope sees, the nearest first."""
    hidden: set[str] = set()
    while scope:
        yield from ((scope, n, value) for n, value in scope.names.items() if n not in hidden)
        hidden.update(scope.names)
        scope = scope.parent


def _seeds_named(name: str, value: Value) -> Iterator[tuple[str, Value]]:
    """Yield the variable if it is a seed, or else its attributes or entries that are."""
    if SEED_NAME.fullmatch(name) and _is_usable(value):
        yield name, value
    if not _SETTINGS_NAME.search(name) or value.kind == "parser":
        return
    code, members = value.code, value.fields or {}
    if isinstance(code, Instance):
        members = code.of.scope.names | code.names
    elif isinstance(code, Class):
        members = code.scope.names
    for key, member in members.items():
        if SEED_NAME.fullmatch(key) and _is_usable(member):
            yield f'{name}["{key}"]' if value.kind == "dict" else f"{name}.{key}", member


def _holder(seed: str) -> str:
    return re.split(r"\W", seed)[0]


def _is_usable(seed: Value) -> bool:
    is_integer = seed.const is UNKNOWN or type(seed.const) is int
    return (
        is_integer and seed.kind in ("", "number") and not (seed.volatile or seed.code or seed.ref)
    )


def _repeats(loop: Loop) -> bool:
    """Whether this is a `while` or `range` loop, as opposed to a loop over data or options."""
    header = loop_header(loop)
    return not header or last_name(getattr(header[1], "func", header[1])) in ("range", "trange")


def _varies(loop: Loop, call: Call, draw: RandomCall) -> bool:
    """Whether the call's data or options change in each iteration, so one seed can be reused."""
    header = loop_header(loop)
    if not header or _repeats(loop):
        return False
    used = {name.id for name in ast.walk(call.node) if isinstance(name, ast.Name)}
    return draw.category == "estimator" or not used.isdisjoint(assigned_names(header[0]))


def _counter(loop: Loop) -> str | None:
    """Return the loop's variable, if it is an integer that can serve as a seed."""
    match loop_header(loop):
        case (
            ast.Tuple(elts=[ast.Name(id=name), *_]),
            ast.Call(func=ast.Name(id="enumerate")) as source,
        ):
            pass
        case ast.Name(id=name), source if _repeats(loop) or SEED_NAME.fullmatch(name):
            pass
        case ast.Name(id=name), ast.List(elts=parts) | ast.Tuple(elts=parts) as source if all(
            isinstance(part, ast.Constant) and type(part.value) is int for part in parts
        ):
            pass
        case _:
            return None
    may_be_negative = any(isinstance(part, ast.USub) for part in ast.walk(source))
    return None if name == "_" or may_be_negative else name


def _split_at(
    body: list[ast.stmt], inner: ast.stmt | None
) -> tuple[list[ast.stmt], list[ast.stmt]]:
    """Split the body before the statement that contains `inner`, entering `if __name__ ...`."""
    for index, statement in enumerate(body):
        if inner and inner.lineno <= (statement.end_lineno or statement.lineno):
            if isinstance(statement, ast.If) and syntax.is_main_block(statement):
                return _split_at(statement.body, inner)
            return body[:index], body[index:]
    return [], []


def _first_call(body: list[ast.stmt], seed: str, library: str) -> ast.stmt | None:
    """Return the first statement with a call, after every import and whatever may set the seed."""
    first = None
    for statement in reversed(body):
        nodes = list(ast.walk(statement))
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            if any(isinstance(node, ast.Global) and seed in node.names for node in nodes):
                return None
        elif library in assigned_names(statement) or any(_prepares(node, seed) for node in nodes):
            break
        elif any(isinstance(node, ast.Call) for node in nodes):
            first = statement
    return first


def _prepares(node: ast.AST, name: str) -> bool:
    """Whether the node imports or may change the variable, as `cfg.update(given)` does."""
    if isinstance(node, ast.Expr) or isinstance(getattr(node, "ctx", None), ast.Store):
        return any(isinstance(part, ast.Name) and part.id == name for part in ast.walk(node))
    return isinstance(node, ast.Import | ast.ImportFrom)


def _spell(function: str, scope: Scope, libraries: frozenset[str]) -> tuple[str, str] | None:
    """Return a library function's name under the file's import aliases, and any import to add."""
    visible = {name: value for _, name, value in _variables(scope)}
    is_tf_keras = "tensorflow" in libraries and "keras" not in libraries
    is_imported = any(value.ref == "keras" for value in visible.values())
    if function.startswith("keras.") and is_tf_keras and not is_imported:
        function = f"tensorflow.{function}"
    for name, value in visible.items():
        if value.ref and f"{function}.".startswith(f"{value.ref}."):
            return name + function.removeprefix(value.ref), ""
    package, _, rest = function.partition(".")
    alias = {"numpy": "np", "tensorflow": "tf", "polars": "pl"}.get(package, package)
    if alias in visible:
        return None
    return f"{alias}.{rest}", f"import {package}" + f" as {alias}" * (alias != package)
