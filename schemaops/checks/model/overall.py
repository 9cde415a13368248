"""Each metric over a whole snapshot: exact wherever it can be, and else with its sampling error."""

import math
from typing import NamedTuple

from schemaops.checks.model.encoding import Encoding
from schemaops.checks.model.loading import Loaded
from schemaops.checks.model.metrics import Metric
from schemaops.checks.model.outcomes import Outcomes, filled
from schemaops.checks.model.scored import critical_z
from schemaops.checks.model.totals import AddUp, Totals
from schemaops.engine.stats.estimate import Estimate


class Overall(NamedTuple):
    estimates: dict[Metric, Estimate]
    # For the metrics that rest on a sample: how far that may have moved them.
    margins: dict[Metric, float]
    totals: Totals


async def measure_overall(
    loaded: Loaded, outcomes: Outcomes, encoding: Encoding, metrics: list[Metric]
) -> Overall:
    """`outcomes` are those of the rows that are held."""
    of_all_rows = None if loaded.sampling.holds_all else await _add_up(loaded, outcomes, encoding)
    # Late labels are joined only to the rows that are held, so a scan does not see them.
    of_all_labels = None if loaded.has_late_labels else of_all_rows
    overall = Overall({}, {}, of_all_labels or Totals.of(outcomes, encoding.roles.classifies))
    for metric in metrics:
        totals = of_all_rows if metric.is_tracked else of_all_labels
        exact, estimate = totals.value(metric) if totals else None, metric.of(outcomes)
        share = _share_held(loaded, outcomes, metric)
        if exact is not None and math.isfinite(exact):
            _, error, support = estimate or Estimate(exact, math.inf, 0)
            overall.estimates[metric] = Estimate(exact, error * math.sqrt(share), support / share)
        elif estimate:
            overall.estimates[metric] = estimate
            if share < 1:
                interval = estimate.interval(metric.is_share, critical_z(1))
                reach = max(abs(end - estimate.value) for end in interval)
                overall.margins[metric] = reach * math.sqrt(1 - share)
    return overall


async def _add_up(loaded: Loaded, outcomes: Outcomes, encoding: Encoding) -> Totals:
    table = loaded.snapshot.table
    present = (await table.layout()).columns
    columns = tuple(name for name in encoding.roles.measured_columns if name in present)
    labels = outcomes.label[filled(outcomes.label)]
    centre = float(labels.mean()) if len(labels) else 0.0
    return await table.measure(AddUp(columns, encoding, outcomes.scores_are_probabilities, centre))


def _share_held(loaded: Loaded, outcomes: Outcomes, metric: Metric) -> float:
    """Of the rows that the metric is about."""
    stands_for = loaded.rows.stands_for
    if not metric.is_tracked:
        stands_for = stands_for[filled(outcomes.label)]
    return float(1 / stands_for.mean()) if len(stands_for) else 1.0
