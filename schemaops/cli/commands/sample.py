"""The `sample` command: draw a reproducible sample of rows."""

from typing import Any

import click

from schemaops.cli import sampling_options


@click.command("sample")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, allow_dash=True),
    help="A .csv, .tsv, .jsonl, .parquet or .arrow file, or - for CSV on standard output.",
)
@click.option(
    "--share", type=sampling_options.share, help="Keep this share of the keys, such as 1%."
)
@click.option("--rows", type=click.IntRange(min=1), help="Keep this many rows, in whole keys.")
@sampling_options.shared_options
def command(output: str, share: float | None, rows: int | None, **options: Any) -> None:
    """Draw a snapshot from SOURCE by a stable hash of its key.

    SOURCE is a file, a folder, a quoted glob, a URL, or - for standard input.

    \b
    Example:
      schemaops sample export.parquet --key trip_id --salt tips --share 1% -o data/train.csv
    """
    if (share is None) == (rows is None):
        raise click.UsageError("Give either --share or --rows.")
    from schemaops.tools.sampling import sample_rows, sample_share
    from schemaops.tools.sampling.plan import SamplingOptions, plan_sample

    plan = plan_sample(SamplingOptions(**options), output)
    sampling_options.print_summary(
        plan, sample_rows(plan, rows) if rows else sample_share(plan, share or 0)
    )
