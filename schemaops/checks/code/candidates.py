"""Candidate findings, which the rules confirm or dismiss once they see how a value is used."""

import ast
from typing import Literal

from msgspec import Struct

from schemaops.findings import Severity

# Which rows a value holds: an id for the call that loaded them, then one for each selection since.
# One set of rows is a subset of another if its lineage starts with the other's.
Lineage = tuple[int, ...]
# The selection of a single row.
ONE_ROW = -1

# A candidate's category decides what can confirm or dismiss it. It may change along the way.
Category = Literal[
    "",
    # unseeded-random
    "draw",  # Random numbers, drawn at once.
    "scalar",  # One number from the standard library, which may only be a delay or an id.
    "generator",  # A generator object that was made without a seed.
    "entropy",  # A value that cannot be seeded, such as a UUID.
    "weights",  # A layer's initial weights, which matter only if it is trained.
    "estimator",  # This and the next three draw when they are used, not when they are made.
    "splitter",
    "loader",
    "faker",
    "sampler",  # A `DistributedSampler`, which needs `set_epoch`.
    # unstable-hash
    "hash",  # A hash function that differs between runs.
    "digest",  # A stable hash function of a key that differs between runs.
    "id",  # Either of those, where it is allowed to differ: a token, or a key for lookups.
    "bucket",  # Any of those, once it has picked a bucket or seeded a generator.
    # unstable-order
    "set",
    "id set",  # A set named for ids, which are as often numbers as text.
    "listing",
    "reshuffled",  # A `tf.data` set that is shuffled anew on each pass.
    # fit-before-split
    "fitted",  # A step that has learned from rows, but has not changed any yet.
    "statistic",  # Likewise, an aggregate such as a mean.
    "group mean",
    "ranking",  # Likewise, scores for feature selection.
    "applied",  # Any of those, once it has changed data.
    "search",  # A search for hyperparameters.
    # test-set-reuse
    "score",  # Never reported itself: it tells which rows a score is of.
    "stopper",  # Likewise: a callback or a model that stops early, or keeps its best epoch.
    "trained",  # A model's last fit.
    "seen",  # Its predictions for test rows that it was fitted on.
    # lookahead
    "future",  # Values from later rows.
    "windows",  # Overlapping slices of a series.
]


class Site(Struct, frozen=True):
    """The position of a candidate in the analyzed file."""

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


CHANGES_RESULTS = "the results will differ from those of earlier runs"


class Fix(Struct):
    """An automatic code change that resolves a candidate finding."""

    # The text becomes the call's last argument, a function around the node, a statement before
    # it, text after it, or its replacement.
    action: Literal["argument", "wrap", "prepend", "append", "replace"]
    node: ast.expr | ast.stmt
    text: str
    summary: str
    # How it may change results. Without a risk, `propose` makes it by default.
    risk: str | None = CHANGES_RESULTS
    needs_import: str = ""
    # The last statement of the function or module, if one such fix serves all of it.
    serves_until: ast.stmt | None = None


class Candidate(Struct, eq=False):
    """A possible finding. It is reported if it ends up confirmed and not dismissed."""

    rule: str
    category: Category
    site: Site
    message: str
    hint: str
    severity: Severity = "warning"
    confirmed: bool = False
    dismissed: bool = False
    fix: Fix | None = None
    # The global generator that a draw uses, or the statistic or the column that a fit is of.
    about: str = ""
    # The rows that a fit learned from.
    rows: frozenset[Lineage] = frozenset()
    # Where the rows that leak are held out.
    held_out_at: Site | None = None
    # The file to which those rows are saved, if they are not split here.
    saved_as: str = ""
    # The columns that a fit has changed, or none if that is not known.
    columns: frozenset[object] = frozenset()
    # Other unstable orders that are confirmed together with this one, or what a leak came from.
    linked: "tuple[Candidate, ...]" = ()

    def lower_to_warning(self) -> None:
        if self.severity == "error":
            self.severity = "warning"
