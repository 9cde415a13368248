"""Limits on a column's statistics, and on how far they may move."""

from typing import Annotated

from schemaops.schema.section import Section, Share, doc


class SkewLimits(Section, kw_only=True):
    """How far a column may differ from the baseline."""

    max_change: Annotated[Share | None, doc("The largest change in one value's share.")] = None


class StatBounds(Section, kw_only=True):
    """Bounds on one statistic."""

    minimum: Annotated[float | None, doc("The smallest value allowed.")] = None
    maximum: Annotated[float | None, doc("The largest value allowed.")] = None
