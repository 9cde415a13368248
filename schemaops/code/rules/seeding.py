"""Which global generators have a seed at this point, and `volatile-seed`."""

import re

from schemaops.code.facts import seeds
from schemaops.code.facts.tables import look_up
from schemaops.code.rules.watch import Watch, spelled
from schemaops.code.values import A_DRAW, Call, Value
from schemaops.text import quote

_METHODS = ("seed", "manual_seed", "seed_instance", "setSeed", "set_state", "setstate")
_NAMED_FOR_SEEDING = re.compile(
    r"(?!get|make_|derive|new_|use_).*(seed|determinis|reproducib|set_?random|fix_?random)"
)


class Seeding:
    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self.seeded: set[str] = set()

    def call(self, call: Call) -> None:
        options = call.keywords
        if call.name.startswith(seeds.BOOSTERS):
            options = options | (call.first.fields or {})
        for keyword in seeds.KEYWORDS if options else ():
            if keyword in options:
                self.check(call, options[keyword])
        seed = call.first if call.values else None
        generators = look_up(seeds.SEEDERS, call.name)
        if by_default := look_up(seeds.DEFAULT_SEEDERS, call.name):
            self.seeded.update(by_default)
        elif call.name == "torch.seed":
            self.seeded.add("torch")
            seed = Value(volatile="system entropy")
        elif generators is not None:
            if seed.const is None if seed else not call.open:
                self.seeded.difference_update(generators)
            else:
                self.seeded.update(generators)
                # `tf.keras` may be Keras 2, which TensorFlow's seed reaches.
                if "tensorflow" in generators and "keras" not in self._watch.libraries:
                    self.seeded.add("keras")
        elif call.last in _METHODS and call.receiver:
            if seed and seed.const is not None:
                seeded_later(call.receiver)
        elif _NAMED_FOR_SEEDING.match(call.last) and not call.name.startswith(seeds.COMPLETE):
            # Its code is out of sight, so its name is trusted.
            self.seeded.update(seeds.GENERATORS)
        elif call.name not in seeds.KEYS:
            return
        if seed:
            self.check(call, seed)

    def check(self, call: Call, seed: Value) -> None:
        # A hash or a draw that makes a seed is reported where it stands.
        if seed.volatile in ("", A_DRAW) or seed.suspects("hash", "digest"):
            return
        watch, verb = self._watch, "may come" if seed.fallback else "comes"
        for source in seed.suspects("entropy"):
            source.cleared = True
        suspect = watch.suspect(
            "volatile-seed",
            "seed",
            call.node,
            f"The seed of {quote(spelled(call.node))} {verb} from {seed.volatile}, "
            "so no run can be repeated.",
            "Use a constant, or a value from the configuration.",
        )
        suspect.guilty, suspect.site = True, watch.seeding_site(call.node)
        if watch.uses_data_library and not seed.fallback:
            suspect.severity = "error"


def seeded_later(value: Value) -> None:
    for suspect in value.suspects("scalar", "generator", "estimator", "splitter", "faker"):
        suspect.cleared = True
