"""Track which global generators are seeded, and report `volatile-seed` for seeds that vary."""

import ast
import re
import sys
from functools import cache

from schemaops.checks.code.candidates import Fix
from schemaops.checks.code.facts import seeds
from schemaops.checks.code.facts.tables import words
from schemaops.checks.code.fixes.seeds import SEED_NAME, SeedFixes
from schemaops.checks.code.rules.context import Condition, Context
from schemaops.checks.code.rules.reach import Reach
from schemaops.checks.code.syntax import Node, callee_text, last_name, subject_name
from schemaops.checks.code.values import RANDOM_NUMBER, Call, Value
from schemaops.core.text import quote, snake_case

_SEEDING_METHODS = words("seed manual_seed seed_instance setSeed set_state setstate")
# The parts of a name that says it sets a seed, as `set_global_seed` and `seed_everything` do.
_SETS = r"(?:(?:re)?set|setup|fix|init(?:iali[sz]e)?|apply|config(?:ure)?|enable|ensure|force|lock)"
_SCOPE = (
    r"(?:_?(?:all|every(?:thing|where)|global(?:ly)?|full|same|manual|random|rngs?|generators?"
    r"|workers?|libs|libraries|env|python|numpy|np|(?:py)?torch|cuda|tf|tensorflow|mode|state"
    r"|training|run|for|it))*"
)
_SEED = r"(?:(?:re)?seed(?:s|ed|ing)?|determinis(?:m|tic)|reproducib(?:le|ility))"
_NAMED_FOR_SEEDING = re.compile(
    rf"(?:\w+_and_)?(?:(?:{_SETS}(?:_\w+)?|make(?!\w*seed))?{_SCOPE}_?{_SEED}"
    rf"|{_SETS}{_SCOPE}_?random(?:ness)?){_SCOPE}(?:_and_\w+)?"
)


class Seeding:
    def __init__(self, context: Context, reach: Reach) -> None:
        self._context, self._reach = context, reach
        # Keys of `seeds.GENERATORS`.
        self.seeded: set[str] = set()
        self.fixes = SeedFixes(context)

    def on_call(self, call: Call) -> None:
        options = call.keywords
        if call.first.fields and call.name.startswith(seeds.BOOSTERS):
            options = options | call.first.fields
        for keyword in seeds.KEYWORDS if options else ():
            if keyword in options:
                self.check(call, options[keyword])
        seed = call.first if call.values else None
        if by_default := seeds.DEFAULT_SEEDERS[call.name]:
            self.seeded.update(by_default)
        elif call.name == "torch.seed":
            self.seeded.add("torch")
            # Code that keeps the seed it drew, as when it is given none, can log and reuse it.
            is_kept = not isinstance(self._context.statement, ast.Expr)
            seed = Value(volatile="system entropy", fallback=is_kept)
        elif (generators := seeds.SEEDERS[call.name]) is not None:
            self._set_global_seed(call, generators, seed)
        elif call.last in _SEEDING_METHODS and call.receiver:
            if seed and seed.const is not None:
                mark_seeded(call.receiver)
        elif _is_named_for_seeding(call.last) and not call.name.startswith(seeds.FULLY_LISTED):
            # Its code cannot be read, so its name is trusted.
            self.assume_all_seeded()
        elif call.name not in seeds.KEY_MAKERS:
            return
        if seed:
            self.check(call, seed)

    def on_unknown_condition(self, test: ast.expr, branch: Node) -> None:
        end = branch.end_lineno or branch.lineno
        if isinstance(branch, ast.If):
            if SEED_NAME.search(subject_name(test)):
                self._check_zero(branch)
            if isinstance(branch.body[-1], ast.Return):
                end = sys.maxsize
        self._context.frames[-1].conditions.append(Condition(test, branch, end))

    def _check_zero(self, branch: ast.If) -> None:
        """Report `if seed: set_seed(seed)`, which skips seeding when the seed is 0."""
        name = subject_name(branch.test)
        calls = [
            statement.value
            for statement in branch.body
            if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
        ]
        seeders = (call for call in calls if "seed" in last_name(call.func))
        given = (a for call in seeders for a in (*call.args, *(k.value for k in call.keywords)))
        if name in map(subject_name, given):
            message = "This test skips the seeding when the seed is 0, not only when it is `None`."
            wanted = quote(f"{ast.unparse(branch.test)} is not None")
            hint = f"Write {wanted}, and set a default seed."
            found = self._context.add("unseeded-random", "", branch.test, message, hint)
            found.confirmed = True
            found.fix = Fix("append", branch.test, " is not None", "Accept a seed of 0")

    def assume_all_seeded(self) -> None:
        self.seeded.update(seeds.GENERATORS)

    def check(self, call: Call, seed: Value) -> None:
        """Report a seed that varies between runs, such as one from the clock."""
        self.fixes.on_seed(call, seed)
        # A hash or a draw that makes a seed is reported on its own line.
        for draw in seed.taints_of("draw", "scalar"):
            draw.confirmed |= draw.site.external is not None and not self._context.is_optional_path
        if seed.volatile in ("", RANDOM_NUMBER) or seed.taints_of("hash", "digest", "bucket"):
            return
        for source in seed.taints_of("entropy"):
            source.dismissed = True
        context = self._context
        is_fallback = seed.fallback or context.is_fallback(call.node)
        verb = "may come" if is_fallback else "comes"
        message = (
            f"The seed of {quote(callee_text(call.node))} {verb} from {seed.volatile}, "
            "so no run can be repeated."
        )
        hint = "Use a constant, or a value from the configuration."
        candidate = context.add("volatile-seed", "", call.node, message, hint)
        candidate.confirmed, candidate.site = True, context.seeding_site(call.node)
        if context.uses_data_library and not is_fallback:
            candidate.severity = "error"
            self._reach.watch(candidate, "indirect")

    def _set_global_seed(self, call: Call, generators: tuple[str, ...], seed: Value | None) -> None:
        # `seed()` and `seed(None)` undo an earlier seed.
        undoes = seed.const is None if seed else not call.incomplete
        if undoes:
            self.seeded.difference_update(generators)
            return
        self.seeded.update(generators)
        # `tf.keras` may be Keras 2, which TensorFlow's seed reaches.
        if "tensorflow" in generators and "keras" not in self._context.libraries:
            self.seeded.add("keras")


def mark_seeded(value: Value) -> None:
    """Dismiss the candidates of an object that is given its seed after it was created."""
    for candidate in value.taints_of("scalar", "generator", "estimator", "splitter", "faker"):
        candidate.dismissed = True


@cache
def _is_named_for_seeding(name: str) -> bool:
    return _NAMED_FOR_SEEDING.fullmatch(snake_case(name)) is not None
