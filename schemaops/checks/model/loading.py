"""Read the few columns of a snapshot that metrics need."""

from typing import NamedTuple

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.model.census import Census, Labelled, TakeCensus, distinct_classes
from schemaops.checks.model.holding import HeldRows, Sampling, hold_rows
from schemaops.checks.model.late_labels import LateLabels
from schemaops.checks.model.roles import Roles
from schemaops.checks.slices import declared_columns
from schemaops.core.errors import UnanswerableError


class Loaded(NamedTuple):
    # The snapshot counts as outside git if its late labels are.
    snapshot: Snapshot
    rows: HeldRows
    sampling: Sampling
    census: Census
    has_late_labels: bool = False


async def load(dataset: Dataset, snapshot: Snapshot, roles: Roles) -> Loaded | None:
    """Return None for a snapshot with nothing of the model's in it."""
    model, table, is_live = roles.model, snapshot.table, snapshot.kind == "serving"
    # A query is sampled whole, whichever of its rows have labels.
    labelled = Labelled(None if roles.query else roles.label)
    if snapshot.kind != "training":
        # Asked now, it shares the first scan. Training data is large and seldom has predictions.
        table.measure(_census(roles, labelled))
    layout = await table.layout()
    if not layout.rows or layout.columns.keys().isdisjoint([*roles.outputs, *model.track]):
        return None
    late = await LateLabels.open(dataset, snapshot, roles) if is_live else None
    if late and labelled.column and late.rows <= model.sample_rows < layout.rows:
        labelled = Labelled(labelled.column, await late.ids())
    census = await table.measure(_census(roles, labelled))
    sampling = Sampling(
        labelled,
        labelled_rate=_rate(census.labelled_rows, model.sample_rows),
        unlabelled_rate=_rate(layout.rows - census.labelled_rows, model.sample_rows),
        group=roles.query,
    )
    columns = [
        *roles.measured_columns,
        *roles.ids,
        model.version_column,
        roles.time if is_live else None,
        *declared_columns(dataset),
    ]
    rows = await hold_rows(table, columns, sampling)
    if not len(rows.table):
        raise UnanswerableError("the sample is empty, so raise `sample_rows`")
    if late is None:
        return Loaded(snapshot, rows, sampling, census)
    rows = rows._replace(table=await late.joined_to(rows.table))
    if roles.classifies:
        classes = census.classes[late.label] + distinct_classes(rows.table[late.label])
        census = census._replace(classes=census.classes | {late.label: classes})
    snapshot = snapshot._replace(in_git=snapshot.in_git and late.in_git)
    return Loaded(snapshot, rows, sampling, census, has_late_labels=True)


def _census(roles: Roles, labelled: Labelled) -> TakeCensus:
    if not roles.classifies:
        return TakeCensus(labelled, (), ())
    class_columns = tuple(filter(None, [roles.label, roles.prediction]))
    return TakeCensus(labelled, class_columns, tuple(roles.scores))


def _rate(rows: int, most: int) -> float:
    return most / max(rows, most)
