"""Possible faults, which the rules confirm or dismiss as they see what becomes of a value."""

from typing import Literal

from msgspec import Struct

from schemaops.findings import Severity

# Which rows a value holds: a number for where they were loaded, then one for each selection that
# narrowed them. So rows are a part of other rows if their lineage starts with the other's.
Lineage = tuple[int, ...]
# The selection of a single row.
ONE_ROW = -1

# What a candidate is about, which decides what can confirm or dismiss it. Some change topic.
Topic = Literal[
    "",
    # unseeded-random
    "draw",  # Random numbers, drawn at once.
    "scalar",  # One number from the standard library, which may only be a delay or an id.
    "generator",  # A generator object that was made without a seed.
    "entropy",  # A value that cannot be seeded, such as a UUID.
    "weights",  # A layer's first weights, which matter only if it is trained.
    "estimator",  # This and the next three draw when they are used, not when they are made.
    "splitter",
    "loader",
    "faker",
    # unstable-hash
    "hash",  # A hash function that differs between runs.
    "digest",  # A stable hash function of a key that differs between runs.
    "id",  # Either of those, where it may differ: in a token, or in a set for lookups.
    "bucket",  # Any of those, once it has picked a bucket or seeded a generator.
    # unstable-order
    "set",
    "id set",  # A set named for ids, which are as often numbers as text.
    "listing",
    "reshuffled",  # A `tf.data` set that is shuffled anew on each pass.
    # fit-before-split
    "fitted",  # A step that has learned from rows, but has not changed any yet.
    "statistic",  # Likewise, a mean or a similar figure.
    "group mean",
    "ranking",  # Likewise, scores by which columns may be chosen.
    "applied",  # Any of those, once it has changed data.
]


class Site(Struct, frozen=True):
    """A place in the checked file."""

    line: int
    # The first and last lines on which an `ignore` comment counts.
    span: tuple[int, int]
    # The dotted name of the function that it lies in.
    function: str = ""
    # The path and line of the fault itself, if this line only calls into another module.
    external: tuple[str, int] | None = None

    @classmethod
    def of_line(cls, line: int) -> "Site":
        return cls(line, (line, line))


class Candidate(Struct, eq=False):
    """A possible fault. It is reported if it ends up confirmed and not dismissed."""

    rule: str
    topic: Topic
    site: Site
    message: str
    hint: str
    severity: Severity = "warning"
    confirmed: bool = False
    dismissed: bool = False
    # The global generator that a draw uses, or the statistic or the column that a fit is of.
    about: str = ""
    # The rows that a fit learned from.
    rows: frozenset[Lineage] = frozenset()
    # The columns that a fit has changed, or none if that is not known.
    columns: frozenset[object] = frozenset()
    # Other unstable orders that are kept if this one is.
    linked: "tuple[Candidate, ...]" = ()
