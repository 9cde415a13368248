"""Metrics by version of the model, and whether a canary is worse than the current one."""

import numpy as np

from schemaops.checks.model.metrics import estimates
from schemaops.checks.model.scored import Scored, critical_z
from schemaops.checks.model.slicing import MOST_SLICES, shortfall
from schemaops.checks.slices import HIDDEN
from schemaops.findings import Cell
from schemaops.privacy import to_cell
from schemaops.stats.arrays import Integers
from schemaops.text import figure, quote

# A version that served nothing in this last share of the rows has been retired.
RECENT = 0.1
# A version with this many times the rows of every other is the current one.
DOMINANCE = 1.5


def check_versions(scored: Scored, column: str, order: Integers) -> None:
    roles = scored.roles
    if column not in scored.rows.table.column_names:
        if scored.snapshot.kind == "serving":
            scored.skipped(f"Versions were not compared: {quote(column)} is absent.")
        return
    encoded = scored.rows.table[column].combine_chunks().take(order).dictionary_encode()
    codes, values = encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist()
    counts = np.bincount(codes[codes >= 0])
    shown = scored.dataset.shown(
        column, dict(zip(values, counts.tolist(), strict=True)), scored.snapshot
    )
    # Each version's positions in time, the most used first.
    served = {
        int(code): np.flatnonzero(codes == code)
        for code in np.argsort(-counts, kind="stable")[:MOST_SLICES]
    }

    def name(code: int) -> Cell:
        return to_cell(values[code]) if values[code] in shown else HIDDEN

    for code in sorted(served):
        found = estimates(roles.detailed, scored.outcomes.take(order[served[code]]))
        scored.measure_part(found, len(served[code]), slice={column: name(code)})
    z = critical_z((len(served) - 1) * len(roles.watched))
    is_timed = roles.time in scored.rows.table.column_names
    for code, own in served.items():
        rivals = [other for other in served if other != code]
        pair = _comparable(own, [served[other] for other in rivals], len(order), is_timed)
        if pair is None:
            continue
        rival, ours, theirs = pair
        canary, current = (
            estimates(roles.watched, scored.outcomes.take(order[side])) for side in (ours, theirs)
        )
        for metric in canary:
            size = shortfall(metric, canary[metric], current.get(metric), z)
            if size and size >= roles.model.min_decline:
                scored.report(
                    "worse-version",
                    "warning",
                    f"{quote(metric.name)} is {figure(canary[metric].value)} for version "
                    f"{quote(name(code))} and {figure(current[metric].value)} for "
                    f"{quote(name(rivals[rival]))}.",
                    metric,
                    hint="Check that both versions got the same kind of traffic before rolling on.",
                    slice={column: name(code)},
                    size=size,
                )


def _comparable(
    own: Integers, rivals: list[Integers], rows: int, is_timed: bool
) -> tuple[int, Integers, Integers] | None:
    """Return the version to compare with, and the rows of both; None if this one is no canary."""
    if not rivals:
        return None
    # Files may be sorted by version, so only a time column can show that a minority was retired.
    if not is_timed and len(own) <= DOMINANCE * len(rivals[0]):
        return 0, own, rivals[0]
    if own[-1] < (1 - RECENT) * rows - 1:
        return None
    beside = [rival[rival > own[0]] for rival in rivals]
    busiest = int(np.argmax([len(rival) for rival in beside]))
    if not len(theirs := beside[busiest]):
        predecessor = int(np.argmax([rival[-1] for rival in rivals]))
        return predecessor, own, rivals[predecessor]
    start = rivals[busiest][0]
    if abs(own[0] - start) > RECENT * rows:
        is_canary = own[0] > start
    else:
        is_canary = len(own) <= DOMINANCE * len(theirs)
    # Over the same period, so that a bad week is not blamed on a version.
    return (busiest, own[own >= start], theirs) if is_canary else None
