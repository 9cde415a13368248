"""`unseeded-random` and `volatile-seed`: which seed reaches which generator, and in what order."""

import ast
import re

from msgspec.structs import replace

from schemaops.code.facts import draws
from schemaops.code.facts.draws import GENERATORS, Draw, look_up
from schemaops.code.facts.learners import COMPOSITES, SEARCHES, VALIDATORS
from schemaops.code.rules.watch import Watch, spelled
from schemaops.code.values import Call, Suspect, Value
from schemaops.text import quote

_DEFERRED = ("estimator", "splitter", "loader")
_SEEDS = re.compile(r"seed|determinis|reproducib", re.IGNORECASE)
_WAITS = re.compile(r"sleep$|^(wait|call_later|Timer|retry)$")
_NOT_DATA = re.compile(
    r"(^|_)(jitter(ed)?|backoff|retry|retries|delay|sleep|wait|timeout|countdown|ttl|nonce|port|"
    r"password|otp|user_agent|proxy|tmp|temp_?(dir|file|name|path)|suffix|"
    r"(request|run|trace|span|job|session|correlation|experiment)_?(id|name))(_|$)",
    re.IGNORECASE,
)
_SEEDING_METHODS = frozenset("seed manual_seed seed_instance setSeed".split())
_LOADS_WEIGHTS = frozenset("load_state_dict load_weights set_weights load_checkpoint".split())
_TRAINS = frozenset("fit backward step train_on_batch save state_dict apply_gradients".split())
_USES = ("fit", "partial_fit", "split")


class Randomness:
    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self.seeded: set[str] = set()
        # Made, but not yet seen to draw: a seed that comes before the first use is in time.
        self._waiting: list[Suspect] = []
        self._weights: list[Suspect] = []
        self._trains = self._loads_weights = False
        self.loader_workers = False

    def call(self, call: Call, result: Value) -> Value:
        self._note_use(call)
        if self._seeding(call):
            return result
        for keyword in draws.SEED_KEYWORDS:
            if keyword in call.keywords:
                self._check_seed(call, call.keywords[keyword])
        name = self._name(call)
        draw = look_up(draws.DRAWS, name)
        if draw is None and name.startswith("faker:"):
            draw = draws.DRAWS["faker:*"]
        if draw is None or (draw.when and not draw.when(call)):
            return result
        return self._draw(call, draw, result)

    def named(self, name: str, value: Value) -> None:
        """A delay or an id is meant to differ, and never reaches the data."""
        if _NOT_DATA.search(name):
            for suspect in value.suspects("scalar", "generator"):
                suspect.cleared = True
        if name == "random_state":
            self._seeded_later(value)

    def only_logged(self, test: Value) -> None:
        for suspect in test.suspects("scalar"):
            suspect.cleared = True

    def used(self, value: Value, *topics: str) -> None:
        for suspect in value.suspects(*topics):
            if suspect in self._waiting:
                self._waiting.remove(suspect)
                suspect.guilty = suspect.about not in self.seeded

    def settle(self) -> None:
        """Judge what was made and never seen in use, now that all seeding is known."""
        for suspect in self._waiting:
            suspect.guilty = suspect.about not in self.seeded
        # One report for a model, and none if its first weights are replaced or never matter.
        if self._weights and self._trains and not self._loads_weights:
            self._weights[0].guilty = True
        self._waiting, self._weights = [], []

    def _name(self, call: Call) -> str:
        """Tell what an unknown object is from how it is called and what the file imports."""
        if call.name not in (":sample", ":randomSplit", ":sampleBy", ":rvs", "array:sample"):
            return call.name
        if call.last != "sample":
            return ("scipy" if call.last == "rvs" else "spark") + call.name
        libraries, keywords = self._watch.libraries, call.keywords.keys()
        if "frac" in keywords:
            return (
                "dask:sample"
                if "dask" in libraries and "pandas" not in libraries
                else "pandas:sample"
            )
        if keywords & {"fraction", "withReplacement"}:
            return "polars:sample" if "polars" in libraries else "spark:sample"
        if keywords & {"n", "replace", "random_state"}:
            return (
                "polars:sample"
                if "polars" in libraries and "pandas" not in libraries
                else "pandas:sample"
            )
        return call.name

    def _seeding(self, call: Call) -> bool:
        generators = look_up(draws.SEEDERS, call.name)
        by_default = look_up(draws.DEFAULT_SEEDERS, call.name)
        seed = call.first if call.values else None
        if by_default:
            self.seeded.update(by_default)
        elif call.name == "torch.seed":
            self._unseed(call, ("torch",))
        elif generators is not None:
            if (seed is None and not call.open) or (seed and seed.const is None):
                self._unseed(call, generators)
            else:
                self.seeded.update(generators)
        elif call.last in _SEEDING_METHODS and call.receiver:
            if seed and seed.const is not None:
                self._seeded_later(call.receiver)
                if call.receiver.kind == "faker":
                    self.seeded.add("faker")
        elif _SEEDS.search(call.last) and not call.last.startswith(
            ("get", "initial", "Seed", "use_")
        ):
            # Defined out of sight, and named for seeding.
            if not call.name.startswith(("torch.", "numpy.", "tensorflow.", "keras.")):
                self.seeded.update(GENERATORS)
        else:
            return False
        if seed:
            self._check_seed(call, seed)
        return True

    def _unseed(self, call: Call, generators: tuple[str, ...]) -> None:
        self.seeded.difference_update(generators)

    def _seeded_later(self, value: Value) -> None:
        for suspect in value.suspects("generator", *_DEFERRED):
            suspect.cleared = True

    def _check_seed(self, call: Call, seed: Value) -> None:
        if seed.volatile and seed.kind != "generator" and not seed.suspects("hash", "digest"):
            if seed.volatile == "an unseeded generator":
                return
            verb = "may come" if seed.fallback else "comes"
            suspect = self._watch.suspect(
                "volatile-seed",
                "seed",
                call.node,
                f"The seed of {quote(spelled(call.node))} {verb} from {seed.volatile}, "
                "so no run can be repeated.",
                "Use a constant, or a value from the configuration.",
                "error" if self._is_data(call) and not seed.fallback else "warning",
            )
            suspect.guilty = self._is_data(call)

    def _is_data(self, call: Call) -> bool:
        watch = self._watch
        return watch.data_code or watch.from_entry or not call.name.startswith("random.")

    def _note_use(self, call: Call) -> None:
        last = call.last
        self._trains |= last in _TRAINS
        self._loads_weights |= last in _LOADS_WEIGHTS
        if last == "DataLoader" and (workers := call.keywords.get("num_workers")):
            self.loader_workers |= workers.const != 0
        if _WAITS.search(last):
            for value in call.values:
                for suspect in value.suspects("scalar", "generator", "draw"):
                    suspect.cleared = True
        if call.receiver and call.receiver.marks:
            if last.startswith(_USES):
                self.used(call.receiver, *_DEFERRED)
            elif last == "set_params" and any(k.endswith("random_state") for k in call.keywords):
                self._seeded_later(call.receiver)
        if last in VALIDATORS or last in SEARCHES:
            jobs = call.keywords.get("n_jobs")
            if jobs and isinstance(jobs.const, int) and jobs.const != 1:
                self._in_workers(call.given("estimator", 0))
            for value in call.values if last in VALIDATORS else ():
                self.used(value, *_DEFERRED)

    def _in_workers(self, estimator: Value | None) -> None:
        for suspect in estimator.suspects("estimator") if estimator else ():
            if suspect in self._waiting:
                self._waiting.remove(suspect)
                suspect.guilty = True
                suspect.message = suspect.message.partition(", and ")[0] + (
                    ", and is fitted in worker processes, which no global seed reaches."
                )
                suspect.hint = "Pass `random_state=0`."

    def _draw(self, call: Call, draw: Draw, result: Value) -> Value:
        seeds = [call.given(draw.keyword, draw.position)]
        if draw.keyword:
            seeds += [call.keywords.get(word) for word in ("rng", "seed", "generator")]
        if (
            call.name == "spark:sample"
            and len(call.args) == 2
            and not isinstance(call.args[0].const, bool)
        ):
            seeds.append(call.args[1])
        seed = next((seed for seed in seeds if seed and seed.const is not None), None)
        if seed or (call.open and draw.keyword):
            if seed and not any(seed is call.keywords.get(k) for k in draws.SEED_KEYWORDS):
                self._check_seed(call, seed)
            if draw.topic == "estimator" and call.last not in COMPOSITES:
                # An ensemble seeds its members.
                for value in call.values:
                    for suspect in value.suspects("estimator") if value.kind == "model" else ():
                        suspect.cleared = True
            return result
        if draw.generator in self.seeded and draw.topic not in _DEFERRED:
            return result
        suspect = self._suspect(call, draw)
        if draw.topic == "weights":
            self._weights.append(suspect)
            return result
        if draw.topic in _DEFERRED and draw.generator:
            self._waiting.append(suspect)
            return result.marked(suspect)
        suspect.guilty = self._is_data(call) and not _is_shown(call, self._watch)
        if suspect.topic in ("scalar", "generator"):
            self.named(self._watch.function, result.marked(suspect))
            suspect.cleared |= call.first.ref.startswith("string.") or call.first.kind == "text"
        return replace(result.marked(suspect), volatile="an unseeded generator")

    def _suspect(self, call: Call, draw: Draw) -> Suspect:
        what, topic = quote(spelled(call.node)), draw.topic
        argument = {"generator": "generator=torch.Generator().manual_seed(0)", "x": "0"}.get(
            draw.keyword, f"{draw.keyword}=0"
        )
        if draw.generator:
            draws_ = "may draw" if draw.likely and topic != "weights" else "draws"
            message = f"{what} {draws_} random numbers, and the {draw.generator} generator has no seed yet."
            seeding = f"`{GENERATORS[draw.generator]}` before this line runs."
            hint = f"Pass `{argument}`, or call {seeding}" if draw.keyword else f"Call {seeding}"
            if draw.generator == "polars" or call.name.startswith("spark"):
                hint = f"Pass `{argument}`."
        else:
            message = f"{what} is given no seed, and no global seed reaches it."
            hint = f"Pass `{argument}`." if draw.keyword else "Use `from_seed(0)`."
            topic = "generator" if draw.position == 0 and not call.receiver else topic
        plain = call.name.startswith("random.")
        arranges = call.last in ("shuffle", "sample")
        if plain and draw.generator and not arranges:
            topic = "scalar"
        certain = not draw.likely and (self._watch.data_code or not plain)
        if call.last == "PCA":
            certain = (
                "svd_solver" in call.keywords and call.keywords["svd_solver"].const == "randomized"
            )
        severity = "error" if certain else "warning"
        suspect = self._watch.suspect("unseeded-random", topic, call.node, message, hint)
        suspect.severity, suspect.about = (
            "error" if severity == "error" else "warning",
            draw.generator,
        )
        return suspect


def _is_shown(call: Call, watch: Watch) -> bool:
    """Whether this is a look at a few rows, as in `df.sample(5)` on a line of its own."""
    statement = watch.frames[-1].statement
    if call.last != "sample" or not call.receiver or not isinstance(statement, ast.Expr):
        return False
    shown = statement.value
    if isinstance(shown, ast.Call) and spelled(shown).endswith(
        ("print()", "display()", ".show()", ".head()")
    ):
        return True
    return shown is call.node
