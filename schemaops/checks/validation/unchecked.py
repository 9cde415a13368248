"""Report what the schema declares but a snapshot cannot answer, so that it does not pass."""

from collections.abc import Collection

from schemaops.checks.context import Dataset, Snapshot
from schemaops.core.text import listing, quote
from schemaops.engine.layout import Layout
from schemaops.findings import Keys

_CHECK_ROWS = "`schemaops check --data` on the rows. `schemaops waive` accepts the gap."


def report_unchecked(
    dataset: Dataset,
    snapshot: Snapshot,
    what: str,
    at: Keys,
    is_error: bool = False,
    *,
    reason: str = "the profile cannot tell",
    hint: str = f"Run {_CHECK_ROWS}",
) -> None:
    dataset.report(
        "unchecked-constraint",
        "error" if is_error else "warning",
        f"{what} was not checked, since {reason}.",
        snapshot=snapshot,
        at=at,
        subject=what,
        hint=hint,
    )


def report_unrecorded(dataset: Dataset, snapshot: Snapshot, what: str, at: Keys) -> None:
    """Report a declaration that the profile cannot answer, but that a new one could."""
    hint = f"Write the profile again with this `--schema`, or run {_CHECK_ROWS}"
    report_unchecked(dataset, snapshot, what, at, is_error=True, hint=hint)


def report_no_values(
    dataset: Dataset, snapshot: Snapshot, what: str, at: Keys, columns: Collection[str]
) -> None:
    """Report a limit on a statistic of no values, unless the snapshot may lack its columns."""
    if not any(dataset.schema.may_lack(snapshot.name, name) for name in columns):
        reason = f"there are no values of {listing(list(columns))}"
        hint = "Find where the values were lost, or declare the column `absent_in` this snapshot."
        report_unchecked(dataset, snapshot, what, at, is_error=True, reason=reason, hint=hint)


def has_columns(
    dataset: Dataset, snapshot: Snapshot, layout: Layout, columns: Collection[str], what: str
) -> bool:
    """Whether the snapshot has the columns. If not, record that `what` was skipped."""
    absent = [column for column in columns if column not in layout.columns]
    # A column that the snapshot is allowed to lack is not worth a message on every run.
    if not all(dataset.schema.may_lack(snapshot.name, column) for column in absent):
        message = f"{what} was not checked: it needs {listing(absent)}."
        dataset.skipped(message, snapshot.name, check="validation")
    return not absent


async def check_profile_gaps(dataset: Dataset, snapshot: Snapshot, only: Collection[str]) -> None:
    """Report the other checks' limits that the rows would be held to, but a profile cannot be."""
    schema, present = dataset.schema, (await snapshot.table.layout()).columns
    summaries = {name: await snapshot.table.summary(name) for name in present}
    filled = {name for name, summary in summaries.items() if summary.filled}

    def report(check: str, what: str, *at: str) -> None:
        # Validation reports them all, or it would take their waivers for unused.
        if check in only or "validation" in only:
            report_unchecked(dataset, snapshot, what, at, is_error=True)

    if model := schema.model:
        has_labels = model.labels or not filled.isdisjoint(schema.with_role("label"))
        for section, declared in (("metrics", model.metrics), ("track", model.track)):
            for name, limits in declared.items():
                is_measurable = name in filled if section == "track" else has_labels
                if limits.is_set and is_measurable and dataset.applies_to(limits, snapshot):
                    report("model", f"The limit on {quote(name)}", "model", section, name)
    for name in dataset.held_out if snapshot.kind == "training" else ():
        report("leakage", f"The contamination of {quote(name)}", "snapshots", name)
    for name, column in schema.columns.items() if len(dataset.snapshots) > 1 else ():
        # The profile of a private column lists no value, and has no bins.
        if (
            column.skew
            and name in filled
            and summaries[name].frequent.error >= summaries[name].filled
        ):
            for key in ("max_change", "max_jensen_shannon", "max_psi", "max_wasserstein"):
                if getattr(column.skew, key) is not None:
                    report("skew", f"The `{key}` of {quote(name)}", "columns", name, "skew", key)
