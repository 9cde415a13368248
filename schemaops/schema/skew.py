"""Schema sections that bound a column's statistics and its distance from the baseline."""

from typing import Annotated

from schemaops.core.text import quote
from schemaops.schema.bounds import Bounds
from schemaops.schema.section import InvalidError, Section, Share, constrain, doc

Distance = Annotated[float, constrain(ge=0)]


class SkewLimits(Section):
    """How far a column may differ from the baseline. Each key names its measurement in the JSON."""

    max_change: Annotated[
        Share | None,
        doc(
            "The largest change in one value's share (`l-infinity`, as in TFDV), or for numbers in "
            "a cumulative share (`cumulative-gap`, the Kolmogorov-Smirnov statistic)."
        ),
    ] = None
    max_null_change: Annotated[
        Share | None, doc("The largest change in the share of nulls (`null-rate-change`).")
    ] = None
    max_jensen_shannon: Annotated[
        Share | None,
        doc(
            "The largest Jensen-Shannon divergence (`jensen-shannon`), in bits, over the values or "
            "the baseline's deciles."
        ),
    ] = None
    max_psi: Annotated[
        Distance | None,
        doc(
            "The largest population stability index (`psi`), over the same bins. An empty bin "
            "counts as 0.01%."
        ),
    ] = None
    max_wasserstein: Annotated[
        Distance | None,
        doc("The largest Wasserstein distance (`wasserstein`), in baseline standard deviations."),
    ] = None
    max_mismatch: Annotated[
        Share | None, doc("The largest share of joined rows in which it may differ (`mismatch`).")
    ] = None
    ignore: Annotated[bool, doc("It is expected to change, and is not compared.")] = False


class SkewSettings(Section):
    """How snapshots are compared with the baseline."""

    row_ratio: Annotated[
        dict[str, Bounds],
        doc("By snapshot: bounds on its rows divided by the baseline's (`row-ratio`)."),
    ] = {}
    shown: Annotated[
        str | None, doc("The column that is true, or 1, where a scored row was shown.")
    ] = None


class Statistics(Section):
    """Bounds on statistics of a column, which hold in every snapshot. Nulls are left out."""

    mean: Annotated[Bounds | None, doc("Bounds on the mean.")] = None
    deviation: Annotated[Bounds | None, doc("Bounds on the standard deviation.")] = None
    percentiles: Annotated[
        dict[str, Bounds], doc("Bounds by percentile, from 0 to 100. The median is 50.")
    ] = {}
    max_z_score: Annotated[
        Distance | None, doc("No value is more standard deviations than this from the mean.")
    ] = None
    distinct: Annotated[Bounds | None, doc("Bounds on the number of different values.")] = None
    shares: Annotated[dict[str, Bounds], doc("By value: bounds on its share of rows.")] = {}
    most_frequent: Annotated[str | None, doc("The value that most rows hold.")] = None
    most_frequent_word: Annotated[str | None, doc("The commonest word, whatever its case.")] = None

    def __post_init__(self) -> None:
        for key in self.percentiles:
            if not (key.replace(".", "", 1).isdecimal() and float(key) <= 100):
                message = f"{quote(key)} is not a percentile: a number from 0 to 100."
                raise InvalidError(message, "percentiles", key)

    def inapplicable_key(self, numeric: bool, text: bool) -> str | None:
        """Return a key that is set but does not apply to the column's type, or None."""
        keys = [] if numeric else ["mean", "deviation", "percentiles", "max_z_score"]
        keys += [] if text else ["most_frequent_word"]
        return next((key for key in keys if getattr(self, key) not in (None, {})), None)
