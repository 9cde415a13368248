"""Generate lists that satisfy an `order` constraint, by random walks over its transitions."""

import numpy as np
import pyarrow as pa

from schemaops.checks.validation.constraints.order import allowed_transitions
from schemaops.engine.stats.arrays import Integers
from schemaops.schema.order import ItemOrder
from schemaops.tools.synth.arrays import Random


def random_walks(
    random: Random, order: ItemOrder, values: list[str], wanted: Integers, possible: range
) -> tuple[pa.Array, Integers]:
    """Return the lists' concatenated values, and their lengths: `wanted`, as `order` allows."""
    allowed = allowed_transitions(order, values)[:, : len(values)]
    # `can_end[n]` marks the values that can reach an allowed last item in n more steps.
    can_end = [np.array([order.allows(value, None) for value in values])]
    for _ in range(min(possible.stop, wanted.max(initial=0) + len(values) + 1)):
        can_end.append(allowed[: len(values)] @ can_end[-1])
    fitting = [n for n in possible[: len(can_end)] if n <= len(can_end)]
    # With no length that fits, the caller finds that every list is invalid.
    options = np.array([n for n in fitting if not n or allowed[-1] @ can_end[n - 1]] or [1])
    lengths = options[options.searchsorted(wanted).clip(max=len(options) - 1)]
    starts, ends = lengths.cumsum() - lengths, np.array(can_end)
    codes, previous = np.zeros(lengths.sum(), np.int64), np.full(len(lengths), -1)
    for index in range(lengths.max(initial=0)):
        rows = np.flatnonzero(lengths > index)
        choices = allowed[previous[rows]] & ends[lengths[rows] - index - 1]
        previous[rows] = (choices + random.random_sample(choices.shape)).argmax(axis=1)
        codes[starts[rows] + index] = previous[rows]
    return pa.array(values, pa.string()).take(codes), lengths
