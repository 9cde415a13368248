"""`unseeded-random`: find the calls that draw from a random generator that has no seed."""

import re

from msgspec.structs import replace

from schemaops.checks.code.candidates import Candidate, Category
from schemaops.checks.code.facts import outputs, random_calls, seeds
from schemaops.checks.code.facts.learners import SEARCHES, VALIDATORS
from schemaops.checks.code.facts.random_calls import Condition, RandomCall
from schemaops.checks.code.facts.tables import words
from schemaops.checks.code.rules import non_data
from schemaops.checks.code.rules.context import Context
from schemaops.checks.code.rules.random_lookup import random_call, seed_of
from schemaops.checks.code.rules.reach import Reach
from schemaops.checks.code.rules.seeding import Seeding, mark_seeded
from schemaops.checks.code.syntax import callee_text
from schemaops.checks.code.values import RANDOM_NUMBER, Call, Value
from schemaops.core.text import quote

# Objects that draw when used, not when created, so they can be seeded after creation.
_DEFERRED: tuple[Category, ...] = ("estimator", "splitter", "loader", "faker")
_LOADS_WEIGHTS = words("load_state_dict load_weights set_weights load_checkpoint")
_RELATIVE_TO_NOW = re.compile(r"_this_|^(past|future)_date")


class Randomness:
    def __init__(self, context: Context, seeding: Seeding, reach: Reach) -> None:
        self._context, self._seeding, self._reach = context, seeding, reach
        # Deferred draws that have not been seen in use yet.
        self._unused: set[Candidate] = set()
        # Estimators that draw only with an option that a search may turn on.
        self._searchable: dict[Candidate, tuple[Call, Condition]] = {}
        # The initial weights of layers, and the draws that became an `nn.Parameter`.
        self._weights: list[Candidate] = []
        self._parameters: list[Candidate] = []
        # Unseedable values that are drawn for each row, which are reported if they are stored.
        self._per_row: set[Candidate] = set()
        self._trains = self._loads_weights = False
        # Whether a grid has listed seeds. A search whose grid cannot be traced may be given it.
        self._lists_seeds = False
        self.has_loader_workers = self.has_joblib_workers = False

    def on_call(self, call: Call, result: Value) -> Value:
        self._note_setup(call)
        non_data.dismiss_arguments(call)
        self._note_use(call)
        if seeds.UNSEEDABLE[call.name]:
            return self._unseedable(call, result)
        draw = random_call(call, self._context.libraries)
        if result.kind == "model":
            if call.name.startswith(random_calls.ENSEMBLES) and seed_of(
                call, RandomCall("", "random_state")
            ):
                _seed_members(call)
            if any(".mutual_info_" in value.ref for value in call.values):
                draw = RandomCall("numpy", uncertain=True, category="estimator")
        if draw is None:
            return result
        if not draw.when or draw.when(call):
            return self._draw(call, draw, result)
        if draw.category == "estimator" and not call.incomplete and not seed_of(call, draw):
            candidate = self._add_draw(call, draw)
            self._searchable[candidate] = call, draw.when
            return result.tainted(candidate)
        return result

    def on_decision(self, value: Value) -> None:
        for candidate in value.taints_of("entropy"):
            candidate.confirmed |= self._context.handles_data

    def on_list_named(self, name: str) -> None:
        self._lists_seeds |= name.endswith("random_state")

    def on_stored(self, value: Value) -> None:
        """Report unseedable values, such as UUIDs, that are generated per row and then stored."""
        for candidate in self._per_row & value.taints:
            candidate.confirmed = True

    def on_used(self, value: Value, *categories: Category) -> None:
        """Check the seed of estimators, splitters and loaders, which draw when they are used."""
        for candidate in self._unused & value.taints:
            if candidate.category in categories:
                self._unused.remove(candidate)
                candidate.confirmed = candidate.about not in self._seeding.seeded

    def finish(self) -> None:
        """Decide which unused estimators and initial weights to report, given the final seeds."""
        for candidate in self._unused:
            unseeded = candidate.about not in self._seeding.seeded
            candidate.confirmed = unseeded and candidate.category != "faker"
            if candidate.category == "estimator":
                candidate.severity = "warning"
                # A module may define it for others, but a notebook or a training script does not.
                if self._context.is_executed and (self._trains or self._context.is_notebook):
                    candidate.confirmed &= self._reach.is_passed_on(candidate)
        weights_matter = self._trains and not self._loads_weights
        if self._weights and weights_matter:
            # Report only a model's first layer.
            self._weights[0].confirmed = True
        for candidate in self._parameters:
            candidate.confirmed &= weights_matter
        self._unused, self._weights, self._parameters = set(), [], []
        self._reach.finish()

    def _note_setup(self, call: Call) -> None:
        """Note whether a model is trained, and whether work goes to other processes."""
        if call.last in outputs.TRAINS:
            self._trains = True
        elif call.last in _LOADS_WEIGHTS:
            self._loads_weights = True
        elif call.last == "Parameter":
            self._parameters += call.first.taints_of("draw")
        elif call.last == "DataLoader" and (workers := call.keywords.get("num_workers")):
            self.has_loader_workers |= workers.const != 0
        elif call.name == "joblib.Parallel":
            may_use_threads = "backend" in call.keywords or "prefer" in call.keywords
            self.has_joblib_workers = _has_workers(call) and not may_use_threads

    def _note_use(self, call: Call) -> None:
        """Check the seeding of any estimator, splitter or `Faker` that this call uses."""
        last, receiver = call.last, call.receiver
        if "key" in call.keywords and last in ("sorted", "sort", "sort_values"):
            self.on_decision(call.keywords["key"])
        if receiver and receiver.kind == "faker":
            self._fake(call, receiver)
        elif receiver and receiver.taints:
            if last.startswith(("fit", "partial_fit", "split")):
                self.on_used(receiver, *_DEFERRED)
                self._seeding.fixes.on_drawn_from(receiver, resamples="sample" in last)
            elif last == "set_params" and any(k.endswith("random_state") for k in call.keywords):
                mark_seeded(receiver)
        if last in VALIDATORS or last in SEARCHES:
            estimator = call.given("estimator", 0)
            if estimator and last in SEARCHES:
                self._search_options(estimator, call.values)
            if estimator and _has_workers(call):
                self._fit_in_workers(estimator)
            if last in VALIDATORS:
                for value in call.values:
                    self.on_used(value, *_DEFERRED)
                    self._seeding.fixes.on_drawn_from(value, resamples=False)

    def _fake(self, call: Call, faker: Value) -> None:
        if not call.last.startswith(("seed", "add_provider")):
            self.on_used(faker, "faker")
        if _RELATIVE_TO_NOW.search(call.last):
            message = (
                f"{quote(callee_text(call.node))} counts from today, so no seed makes it repeat."
            )
            hint = "Use `date_between` or `date_time_between` with two fixed dates."
            self._add("", call, message, hint).confirmed = self._context.is_executed

    def _search_options(self, estimator: Value, grids: list[Value]) -> None:
        """Check whether a parameter grid seeds the estimator or turns on a random option."""
        options = [
            (name.rpartition("__")[2], value)
            for given in grids
            for grid in given.items or [given]
            for name, values in (grid.fields or {}).items()
            for value in values.items or ()
        ]
        if any(name == "random_state" for name, _ in options) or (
            self._lists_seeds and not options
        ):
            mark_seeded(estimator)
        for candidate in estimator.taints & self._searchable.keys():
            call, draws = self._searchable[candidate]
            if any(draws(replace(call, keywords=call.keywords | {k: v})) for k, v in options):
                del self._searchable[candidate]
                self._unused.add(candidate)

    def _fit_in_workers(self, estimator: Value) -> None:
        for candidate in estimator.taints_of("estimator"):
            if candidate in self._searchable:
                continue
            if not candidate.fix or candidate.fix.action == "prepend":
                candidate.hint, candidate.fix = "Pass a fixed `random_state`.", None
            if candidate.about in self._seeding.seeded and self._context.is_executed:
                what = candidate.message.partition(", and ")[0]
                candidate.message = f"{what}, in worker processes that no global seed reaches."
                candidate.confirmed = True
                self._unused.discard(candidate)

    def _unseedable(self, call: Call, result: Value) -> Value:
        context = self._context
        message = (
            f"{quote(callee_text(call.node))} cannot be seeded, and its value reaches the data."
        )
        hint = "Use a seeded generator, or derive the value from the row's key (`uuid.uuid5`)."
        candidate = self._add("entropy", call, message, hint)
        makes_data = context.is_executed and (context.is_data_code or bool(self._seeding.seeded))
        if makes_data and context.loops:
            self._per_row.add(candidate)
        chooses = call.last in ("choice", "randbelow", "SystemRandom")
        if chooses and not non_data.is_alphabet(call.first):
            candidate.confirmed = context.uses_data_library or makes_data
        result = result.tainted(candidate)
        non_data.dismiss_by_name(context.function_name, result)
        return result

    def _draw(self, call: Call, draw: RandomCall, result: Value) -> Value:
        context, seed = self._context, seed_of(call, draw)
        self._seeding.fixes.on_random_call(call)
        if seed or (call.incomplete and draw.keyword):
            if seed:
                self._seeding.check(call, seed)
            if draw.category == "estimator":
                _seed_members(call)
            return result
        if draw.generator in self._seeding.seeded and draw.category not in _DEFERRED:
            # Where the callers are unknown, the seed is only assumed.
            return result if context.is_executed else replace(result, volatile=RANDOM_NUMBER)
        if context.is_fallback(call.node, makes_generator=not draw.generator and not call.receiver):
            return result
        candidate = self._add_draw(call, draw)
        if draw.category == "weights":
            if not context.is_optional_path:
                self._weights.append(candidate)
            return result
        result = result.tainted(candidate)
        if draw.category in _DEFERRED and draw.generator:
            self._unused.add(candidate)
            return result
        if context.handles_data or not call.name.startswith("random."):
            candidate.confirmed = not non_data.is_only_shown(call, context.statement)
        if candidate.category in ("scalar", "generator"):
            non_data.dismiss_by_name(context.function_name, result)
            if non_data.is_alphabet(call.first) or "backoff" in context.function_name:
                candidate.dismissed = True
        return replace(result, volatile=RANDOM_NUMBER)

    def _add_draw(self, call: Call, draw: RandomCall) -> Candidate:
        is_standard_library, category = call.name.startswith("random."), draw.category
        if is_standard_library and call.last not in ("shuffle", "sample"):
            category = "scalar"
        elif not draw.generator and call.last.endswith(("Random", "rng", "State")):
            category = "generator"
        candidate = self._add(category, call, *_message_and_hint(call, draw))
        candidate.about = draw.generator
        context = self._context
        seeding_is_known = context.is_executed or not (draw.generator or candidate.site.external)
        seeding_is_known &= not context.is_optional_path
        if (
            seeding_is_known
            and not draw.uncertain
            and (context.is_data_code or not is_standard_library)
        ):
            candidate.severity = "error"
        self._reach.watch_draw(candidate, call)
        # Only a model's first layer is reported.
        if category != "weights" or not self._weights:
            self._seeding.fixes.attach(candidate, call, draw)
        return candidate

    def _add(self, category: Category, call: Call, message: str, hint: str) -> Candidate:
        return self._context.add("unseeded-random", category, call.node, message, hint)


def _message_and_hint(call: Call, draw: RandomCall) -> tuple[str, str]:
    what, hint = quote(callee_text(call.node)), draw.hint
    if draw.generator:
        verb = "may draw" if draw.uncertain and draw.category != "weights" else "draws"
        generator, seeder = seeds.GENERATORS[draw.generator]
        message = f"{what} {verb} random numbers, and {generator} has no seed yet."
        hint = f"Call `{seeder}(0)` before this line runs."
    else:
        message = f"{what} is given no seed, and no global seed reaches it."
        hint = hint or "Pass a seed to the code that this line calls."
    return message, hint


def _seed_members(ensemble: Call) -> None:
    for member in ensemble.values:
        if member.kind == "model":
            mark_seeded(member)


def _has_workers(call: Call) -> bool:
    jobs = call.keywords.get("n_jobs")
    return jobs is not None and isinstance(jobs.const, int) and jobs.const != 1
