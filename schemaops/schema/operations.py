"""Schema sections that limit model staleness, training run metrics and serving latency."""

import re
from typing import Annotated, Literal

from schemaops.core.text import did_you_mean, quote
from schemaops.schema.bounds import Limits
from schemaops.schema.section import InvalidError, Section, constrain, doc

RATES = ("queries_per_second", "peak_queries_per_second")
VERSIONED_PARTS: tuple[Literal["code", "data", "model"], ...] = ("code", "data", "model")


class Age(Section):
    """How long ago training, or a stage of the pipeline, may last have run."""

    max_days: Annotated[float, constrain(ge=0), doc("The maximum days since it last ran.")]
    file: Annotated[
        str | None,
        doc(
            "A JSON or YAML file that says when it ran, or holds only that date. Dates are ISO "
            "8601, or seconds or milliseconds since 1970."
        ),
    ] = None
    key: Annotated[str | None, doc("The key of the date in `file`, such as `run.ended`.")] = None
    ran: Annotated[str | None, doc("The date itself, in place of `file`.")] = None

    def __post_init__(self) -> None:
        if (self.file is None) == (self.ran is None):
            raise InvalidError("Say when it last ran with either `file` or `ran`.")


class Budget(Section):
    """Limits on the numbers that a run wrote to its metrics file."""

    file: Annotated[str, doc("A JSON or YAML metrics file, relative to the schema file.")]
    limits: Annotated[dict[str, Limits], doc("Limits by key. Nested keys are joined with dots.")]
    versions: Annotated[
        dict[str, str],
        doc(
            "The keys under which the run recorded its `code`, `data` and `model` versions. "
            "Default: `code_version` (or `git_commit`, `git_sha`, `commit`), `data_version` (or "
            "`dataset_version`) and `model_version`, or else the commit and file digests."
        ),
    ] = {}

    def __post_init__(self) -> None:
        for part in self.versions:
            if part not in VERSIONED_PARTS:
                message = f"Versions are of code, data or model, not {quote(part)}."
                raise InvalidError(message, "versions", part)


class ServingLog(Section):
    """A table with a row for each request served."""

    path: Annotated[str, doc("A file, folder or glob, relative to the schema file.")]
    latency: Annotated[str | None, doc("The column of latencies. Limits are in its unit.")] = None
    time: Annotated[str | None, doc("The column of timestamps, or of seconds since 1970.")] = None
    limits: Annotated[
        dict[str, Limits],
        doc("Limits on a percentile such as `p99`, and on `[peak_]queries_per_second`."),
    ] = {}

    def __post_init__(self) -> None:
        if self.latency is None and self.time is None:
            raise InvalidError("Name the log's `latency` column, its `time` column or both.")
        for name in self.limits:
            if name not in RATES and not re.fullmatch(r"p(100|[0-9]{1,2}(\.[0-9]+)?)", name):
                advice = did_you_mean(name, RATES) or f" Use `p99` or the like, or `{RATES[0]}`."
                raise InvalidError(f"Unknown limit {quote(name)}.{advice}", "limits", name)
            needed = "time" if name in RATES else "latency"
            if getattr(self, needed) is None:
                raise InvalidError(f"{quote(name)} needs the `{needed}` column.", "limits", name)
