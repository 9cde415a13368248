"""`unseeded-random`: draws from a generator that no seed has reached."""

import ast
import re

from msgspec.structs import replace

from schemaops.code.facts import draws, seeds
from schemaops.code.facts.draws import Draw
from schemaops.code.facts.learners import SEARCHES, VALIDATORS
from schemaops.code.facts.orders import LOGS
from schemaops.code.facts.tables import look_up, words
from schemaops.code.rules.seeding import Seeding, seeded_later
from schemaops.code.rules.watch import Watch, spelled
from schemaops.code.values import A_DRAW, Call, Suspect, Value, blend
from schemaops.text import quote

_DEFERRED = ("estimator", "splitter", "loader", "faker")
_NOT_DATA = re.compile(
    r"(^|_)(jitter(ed)?|backoff|retry|retries|delay|sleep|wait|pause|timeout|countdown|ttl|nonce|"
    r"port|password|secret|otp|user_agents?|proxy|host|endpoint|"
    r"mirror|server|replica|headers|tmp|temp_?(dir|file|name|path)|"
    r"suffix|idempotency|(api|auth|access|csrf|session)_?(key|token)|"
    r"(req|request|run|trace|span|job|session|correlation|experiment|message|prediction|task)"
    r"_?(id|name))(_|$)",
    re.IGNORECASE,
)
# What is passed to these is a delay, or an input of which only the shape matters.
_DISCARDS = words("sleep wait call_later Timer retry trace export add_graph summary")
_SHOWS = ("print()", "display()", ".show()", ".head()")
_LOADS_WEIGHTS = words("load_state_dict load_weights set_weights load_checkpoint")
_TRAINS = words("fit backward step train train_on_batch apply_gradients")
_RELATIVE_TO_NOW = re.compile(r"_this_|^(past|future)_date")
_FRAME_NAME = re.compile(r"(?<![a-z])(df|frame|data|table)(?![a-z])")
_ARGUMENTS = {"generator": "generator=torch.Generator().manual_seed(0)", "x": "0"}


class Randomness:
    def __init__(self, watch: Watch) -> None:
        self._watch, self.seeding = watch, Seeding(watch)
        # Made, but not yet seen to draw: a seed that comes before the first use is in time.
        self._waiting: list[Suspect] = []
        self._weights: list[Suspect] = []
        self._trains = self._loads_weights = self.loader_workers = self.parallel = False

    def call(self, call: Call, result: Value) -> Value:
        self.seeding.call(call)
        self._note_use(call)
        if look_up(seeds.UNSEEDABLE, call.name):
            return self._unseedable(call, result)
        if call.name.startswith(draws.ENSEMBLES) and _seed_of(call, Draw("", "random_state")):
            _seed_members(call)
        draw = look_up(draws.DRAWS, self._name(call))
        if result.kind == "model" and any(".mutual_info_" in value.ref for value in call.values):
            draw = Draw("numpy", topic="estimator")
        if draw is None or (draw.when and not draw.when(call)):
            return result
        return self._draw(call, draw, result)

    def named(self, name: str, value: Value) -> None:
        """A delay or an id is meant to differ, and never reaches the data."""
        if _NOT_DATA.search(name.replace("-", "_")):
            _clear(value, "scalar", "entropy")

    def only_logged(self, test: Value) -> None:
        _clear(test, "scalar")

    def decides(self, value: Value) -> None:
        for suspect in value.suspects("entropy"):
            suspect.guilty |= self._watch.data_code or self._watch.from_entry

    def stored(self, value: Value) -> None:
        """A fresh id for each row makes other data, where one for the whole run does not."""
        for suspect in value.suspects("entropy"):
            suspect.guilty |= suspect.about == "each row"

    def used(self, value: Value, *topics: str) -> None:
        for suspect in value.suspects(*topics):
            if suspect in self._waiting:
                self._waiting.remove(suspect)
                suspect.guilty = suspect.about not in self.seeding.seeded

    def settle(self) -> None:
        """Judge what was made and never seen in use, now that all seeding is known."""
        for suspect in self._waiting:
            suspect.guilty = suspect.about not in self.seeding.seeded and suspect.topic != "faker"
            if suspect.topic == "estimator":
                suspect.severity = "warning"
        # One report for a model, and none if its first weights are replaced or never matter.
        if self._weights and self._trains and not self._loads_weights:
            self._weights[0].guilty = True
        self._waiting, self._weights = [], []

    def _name(self, call: Call) -> str:
        """Tell what an unknown object is from how it is called and what the file imports."""
        if not call.name.startswith((":", "array:")):
            return call.name
        if call.last != "sample":
            return f"{draws.OWNERS.get(call.last, '')}:{call.last}"
        keywords = call.keywords.keys()
        if "frac" in keywords:
            families = ["pandas", "dask"]
        elif keywords & {"fraction", "withReplacement"}:
            families = ["polars", "pyspark"]
        elif keywords & {"n", "replace", "random_state"} or call.args:
            families = ["pandas", "polars"]
        else:
            return call.name
        family = next((name for name in families if name in self._watch.libraries), "")
        if "frac" in keywords:
            family = family or "pandas"
        elif not keywords and not _is_frame(call):
            family = ""
        return f"{family.removeprefix('py')}:sample"

    def _note_use(self, call: Call) -> None:
        last, receiver = call.last, call.receiver
        self._trains |= last in _TRAINS
        self._loads_weights |= last in _LOADS_WEIGHTS
        if last == "DataLoader" and (workers := call.keywords.get("num_workers")):
            self.loader_workers |= workers.const != 0
        if call.name == "joblib.Parallel":
            self.parallel = _has_workers(call) and not {"backend", "prefer"} & {*call.keywords}
        if last in _DISCARDS:
            for value in call.values:
                _clear(value, "scalar", "generator", "draw", "entropy")
        if last in LOGS and last not in ("print", "log"):
            # What is drawn only to be logged.
            for suspect in blend(call.values).suspects("scalar", "draw", "entropy"):
                suspect.cleared |= (
                    call.node.lineno <= suspect.site.line <= (call.node.end_lineno or 0)
                )
        if last in ("sorted", "sort", "sort_values") and "key" in call.keywords:
            self.decides(call.keywords["key"])
        if receiver and receiver.kind == "faker":
            self._fake(call, receiver)
        elif receiver and receiver.marks:
            if last.startswith(("fit", "partial_fit", "split")):
                self.used(receiver, *_DEFERRED)
            elif last == "set_params" and any(k.endswith("random_state") for k in call.keywords):
                seeded_later(receiver)
        if last in VALIDATORS or last in SEARCHES:
            estimator = call.given("estimator", 0)
            if estimator and _has_workers(call):
                self._in_workers(estimator)
            for value in call.values if last in VALIDATORS else ():
                self.used(value, *_DEFERRED)

    def _fake(self, call: Call, faker: Value) -> None:
        if not call.last.startswith(("seed", "add_provider")):
            self.used(faker, "faker")
        if _RELATIVE_TO_NOW.search(call.last):
            what = quote(spelled(call.node))
            message = f"{what} counts from today, so no seed makes it repeat."
            hint = "Use `date_between` or `date_time_between` with two fixed dates."
            self._report("clock", call, message, hint).guilty = self._watch.from_entry

    def _in_workers(self, estimator: Value) -> None:
        for suspect in estimator.suspects("estimator"):
            if suspect.about in self.seeding.seeded and self._watch.from_entry:
                what = suspect.message.partition(", and ")[0]
                suspect.message = f"{what}, in worker processes that no global seed reaches."
                suspect.hint, suspect.guilty = "Pass `random_state=0`.", True
                self._waiting = [other for other in self._waiting if other is not suspect]

    def _unseedable(self, call: Call, result: Value) -> Value:
        watch = self._watch
        message = f"{quote(spelled(call.node))} cannot be seeded, and its value reaches the data."
        hint = "Use a seeded generator, or derive the value from the row's key (`uuid.uuid5`)."
        suspect = self._report("entropy", call, message, hint)
        makes_data = watch.from_entry and (watch.data_code or bool(self.seeding.seeded))
        suspect.about = "each row" if makes_data and watch.loops else ""
        picks = call.last in ("choice", "randbelow", "SystemRandom") and not _is_letters(call.first)
        suspect.guilty = picks and (watch.uses_data_library or makes_data)
        self.named(watch.function, result := result.marked(suspect))
        return result

    def _draw(self, call: Call, draw: Draw, result: Value) -> Value:
        seed = _seed_of(call, draw)
        if seed or (call.open and draw.keyword):
            if seed:
                self.seeding.check(call, seed)
            if draw.topic == "estimator":
                _seed_members(call)
            return result
        if draw.generator in self.seeding.seeded and draw.topic not in _DEFERRED:
            # Where the callers are out of sight, the seed is only assumed.
            return result if self._watch.from_entry else replace(result, volatile=A_DRAW)
        suspect = self._suspect(call, draw)
        if draw.topic == "weights":
            self._weights.append(suspect)
            return result
        if draw.topic in _DEFERRED and draw.generator:
            self._waiting.append(suspect)
            return result.marked(suspect)
        watch = self._watch
        is_data = watch.data_code or watch.from_entry or not call.name.startswith("random.")
        suspect.guilty = is_data and not _is_shown(call, watch)
        if suspect.topic in ("scalar", "generator"):
            self.named(watch.function, result.marked(suspect))
            suspect.cleared |= _is_letters(call.first) or "backoff" in watch.function
        return replace(result.marked(suspect), volatile=A_DRAW)

    def _suspect(self, call: Call, draw: Draw) -> Suspect:
        what, topic = quote(spelled(call.node)), draw.topic
        argument = _ARGUMENTS.get(draw.keyword, f"{draw.keyword}=0")
        hint = f"Pass `{argument}`." if draw.keyword else draw.hint
        if draw.generator:
            verb = "may draw" if draw.likely and topic != "weights" else "draws"
            name, seeder = seeds.GENERATORS[draw.generator]
            message = f"{what} {verb} random numbers, and {name} has no seed yet."
            if not draw.keyword:
                hint = f"Call `{seeder}` before this line runs."
        else:
            message = f"{what} is given no seed, and no global seed reaches it."
            topic = "generator" if call.last.endswith(("Random", "rng", "State")) else topic
        plain = call.name.startswith("random.")
        if plain and call.last not in ("shuffle", "sample"):
            topic = "scalar"
        suspect = self._report(topic, call, message, hint)
        suspect.about = draw.generator
        watch = self._watch
        in_sight = watch.from_entry or not (draw.generator or suspect.site.beyond)
        if in_sight and not draw.likely and (watch.data_code or not plain):
            suspect.severity = "error"
        return suspect

    def _report(self, topic: str, call: Call, message: str, hint: str) -> Suspect:
        return self._watch.suspect("unseeded-random", topic, call.node, message, hint)


def _clear(value: Value, *topics: str) -> None:
    for suspect in value.suspects(*topics):
        suspect.cleared = True


def _seed_of(call: Call, draw: Draw) -> Value | None:
    given = [call.given(draw.keyword, draw.position)]
    if draw.keyword:
        given += [call.keywords.get(word) for word in ("rng", "seed", "generator")]
    # Spark's `sample` may leave out its first argument.
    if call.name == "spark:sample" and call.args[1:] and not isinstance(call.args[0].const, bool):
        given.append(call.args[1])
    return next((seed for seed in given if seed and seed.const is not None), None)


def _seed_members(ensemble: Call) -> None:
    for member in ensemble.values:
        if member.kind == "model":
            seeded_later(member)


def _is_frame(call: Call) -> bool:
    named = _FRAME_NAME.search(spelled(call.node)) is not None
    return named or (call.receiver is not None and call.receiver.origin == "frame")


def _has_workers(call: Call) -> bool:
    jobs = call.keywords.get("n_jobs")
    return jobs is not None and isinstance(jobs.const, int) and jobs.const != 1


def _is_letters(choices: Value) -> bool:
    """Whether this draws characters, as for a password or a name."""
    letters = isinstance(choices.const, str) and len(choices.const) >= 10
    return letters or choices.ref.startswith("string.") or choices.origin == "letters"


def _is_shown(call: Call, watch: Watch) -> bool:
    """Whether this is a look at a few rows, as in `df.sample(5)` on a line of its own."""
    statement = watch.frames[-1].statement
    if not isinstance(statement, ast.Expr) or call.last.endswith(("shuffle", "_")):
        return False
    shown = statement.value
    if call.last == "sample" and call.receiver and isinstance(shown, ast.Call):
        return shown is call.node or spelled(shown).endswith(_SHOWS)
    return shown is call.node and call.name.startswith(("numpy.", "torch."))
