"""Check how long ago training, or another stage of the pipeline, last ran."""

import re
from datetime import UTC, date, datetime

from schemaops.checks.context import Dataset
from schemaops.checks.model.files import Entry, read_run_file
from schemaops.core.text import counted, quote, spell
from schemaops.findings import Measurement
from schemaops.schema.operations import Age


async def check_age(dataset: Dataset, stage: str, age: Age) -> None:
    entry = _entry(dataset, stage, age)
    ran = _date(entry)
    days = (dataset.inputs.today() - ran).days
    # A day's grace, for a stage that ran in a later time zone.
    if days < -1:
        message = f"{quote(stage)} is dated {ran}, after today, so it has no age."
        # Only `--as-of` can put a true date in the future.
        if (ran - date.today()).days > 1:
            raise entry.error(message)
        dataset.skipped(message, check="model")
        return
    dataset.result.measurements.append(
        Measurement(
            name=f"age.{stage}",
            dataset=dataset.name,
            value=float(max(days, 0)),
            maximum=age.max_days,
            breaks_limit=days > age.max_days,
            broken_limits=["maximum"] if days > age.max_days else [],
        )
    )
    if days > age.max_days:
        dataset.report(
            "stale-model",
            "error",
            f"{quote(stage)} last ran on {ran}, {counted(days, 'day')} ago; `max_days` is "
            f"{spell(age.max_days)}.",
            hint="Run it again, and find out why it did not run by itself.",
            at=("model", "age", stage, "max_days"),
            locations=[entry.location] if age.file else [],
            size=float(days),
            subject=stage,
        )


def _entry(dataset: Dataset, stage: str, age: Age) -> Entry:
    if age.file is None:
        return Entry(age.ran or "", dataset.file.location("model", "age", stage, "ran"))
    record = read_run_file(dataset, age.file, ("model", "age", stage, "file"))
    if age.key is None and len(record.entries) != 1:
        message = f"Say with `key` where the date stands in {quote(age.file)}."
        raise dataset.file.error(message, "model", "age", stage)
    return record.entry(next(iter(record.entries)) if age.key is None else age.key)


def _date(entry: Entry) -> date:
    """Return the day in UTC. A number counts seconds or milliseconds since 1970."""
    text = entry.text.strip()
    try:
        if epoch := re.fullmatch(r"([0-9]{9,10})(?:[0-9]{3})?(?:\.[0-9]*)?", text):
            return datetime.fromtimestamp(int(epoch[1]), UTC).date()
        moment = datetime.fromisoformat(text)
        return (moment.astimezone(UTC) if moment.tzinfo else moment).date()
    except (ValueError, OverflowError):
        raise entry.error(
            f"{quote(text)} is not a date. Write it as `2026-03-01`, `2026-03-01T09:30:00Z` or "
            "seconds since 1970."
        ) from None
