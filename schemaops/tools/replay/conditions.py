"""The conditions that differ between runs, and the environment variables that set them."""

import os
import sys
from collections.abc import Collection
from typing import NamedTuple


class Condition(NamedTuple):
    noun: str
    # The environment variable that sets it, and its value in the first and the second run.
    variable: str
    usual: str
    changed: str
    hint: str


# Two seeds order a set of two strings alike half of the time. These two were searched for: under
# the hash function of Python 3.11 and later, they reverse the pairs that pipelines use most, such
# as {"train", "test"} and {"yes", "no"}. The tests list them.
_HASH_SEEDS = ("230182", "341544")
# Both values are set, since a container may pin either.
CONDITIONS = {
    "hash-seed": Condition(
        "the hash seed",
        "PYTHONHASHSEED",
        *_HASH_SEEDS,
        "Sort sets before using their order, and hash text with `hashlib`, not `hash()`.",
    ),
    # 26 hours apart, so the local date always differs.
    "time-zone": Condition(
        "the time zone", "TZ", "GMT+12", "GMT-14", "Name the zone wherever times are converted."
    ),
    # Another year, month, day of the week, hour, minute and second.
    "clock": Condition(
        "the clock",
        "SCHEMAOPS_REPLAY_CLOCK",
        "0",
        str(398 * 86_400 + 3 * 3_600 + 17 * 60 + 11),
        "Pass the date in as a parameter, and keep times of runs out of the output.",
    ),
    "listing": Condition(
        "the order of directory listings",
        "SCHEMAOPS_REPLAY_LISTING",
        "sorted",
        "reversed",
        "Put `sorted(...)` around `glob`, `listdir` and `iterdir`.",
    ),
}
_INJECTED = os.path.join(os.path.dirname(__file__), "injected")


def environment(
    base: dict[str, str], varied: Collection[str], steady_clock: bool
) -> dict[str, str]:
    """Return a run's environment variables. `steady_clock` makes times the same in every run."""
    chosen = {
        condition.variable: condition.changed if name in varied else condition.usual
        for name, condition in CONDITIONS.items()
    }
    if steady_clock:
        chosen[CONDITIONS["clock"].variable] = "steady"
    path = os.pathsep.join(filter(None, [_INJECTED, base.get("PYTHONPATH")]))
    return base | chosen | {"PYTHONPATH": path}


def outside_own_environment() -> dict[str, str]:
    """Return the environment without the hook's virtualenv, which lacks the user's packages."""
    own = os.path.realpath(sys.prefix)
    folders = os.environ.get("PATH", "").split(os.pathsep)
    kept = [f for f in folders if os.path.realpath(os.path.dirname(f)) != own]
    inherited = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    return inherited | {"PATH": os.pathsep.join(kept)}
