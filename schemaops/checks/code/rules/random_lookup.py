"""Match a call to its row in the table of random calls, and find the seed that it is given."""

import re

from schemaops.checks.code.facts.random_calls import METHOD_OWNERS, RANDOM_CALLS, RandomCall
from schemaops.checks.code.syntax import callee_text
from schemaops.checks.code.values import Call, Value

_FRAME_NAME = re.compile(r"(?<![a-z])(df|frame|data|table)(?![a-z])")


def random_call(call: Call, imported: frozenset[str]) -> RandomCall | None:
    """Look the call up in the table of random calls, guessing the library of unknown objects."""
    if not call.receiver or not call.name.startswith((":", "array:")):
        return RANDOM_CALLS[call.name]
    if call.last == "sample":
        return RANDOM_CALLS[f"{_sampled_kind(call, imported)}:sample"]
    return RANDOM_CALLS[f"{METHOD_OWNERS.get(call.last, '')}:{call.last}"]


def _sampled_kind(call: Call, imported: frozenset[str]) -> str:
    """Guess which library a `.sample()` call belongs to, from its arguments and the imports."""
    keywords = call.keywords.keys()
    if "frac" in keywords:
        return "dask" if "dask" in imported and "pandas" not in imported else "pandas"
    if keywords & {"fraction", "withReplacement"}:
        libraries = {"polars": "polars", "pyspark": "spark"}
    elif keywords & {"n", "replace", "random_state"} or call.args:
        libraries = {"pandas": "pandas", "polars": "polars"}
    else:
        return ""
    is_frame = call.receiver and call.receiver.trait == "frame"
    if not (keywords or is_frame or _FRAME_NAME.search(callee_text(call.node))):
        return ""
    return next((kind for library, kind in libraries.items() if library in imported), "")


def seed_of(call: Call, draw: RandomCall) -> Value | None:
    given = [call.given(draw.keyword, draw.position)]
    if draw.keyword:
        given += [call.keywords.get(word) for word in ("rng", "seed", "generator")]
    # Spark's `sample` may leave out its first argument.
    if call.name == "spark:sample" and call.args[1:] and not isinstance(call.args[0].const, bool):
        given.append(call.args[1])
    return next((seed for seed in given if seed and seed.const is not None), None)
