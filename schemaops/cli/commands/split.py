"""The `split` command: divide data into training and test sets."""

from typing import Any

import click

from schemaops.cli import sampling_options
from schemaops.core.text import quote


def _shares(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    shares: dict[str, float] = {}
    for text in ",".join(given).split(",") if given else ():
        name, _, share = text.strip().partition("=")
        if not name or not share or name in shares:
            raise click.BadParameter(f"Write NAME=SHARE, once for each name, not {quote(text)}.")
        shares[name] = sampling_options.share(share)
    return shares


@click.command("split")
@click.option(
    "-o",
    "--output",
    "outputs",
    multiple=True,
    metavar="FOLDER|NAME=FILE",
    help="Where the rows go; `data/{}.parquet` also works. By default the schema's snapshots.",
)
@click.option(
    "--share",
    "shares",
    multiple=True,
    metavar="NAME=SHARE",
    callback=_shares,
    help="By default the schema's shares, or else training=0.8,test=0.2.",
)
@sampling_options.shared_options
def command(outputs: tuple[str, ...], shares: dict[str, float], **options: Any) -> None:
    """Divide SOURCE into training and test sets by a stable hash of its key.

    SOURCE is a file, a folder, a quoted glob, or - for standard input.

    \b
    Example:
      schemaops split trips.csv --key trip_id --salt tips --share training=0.9,test=0.1 -o data
      schemaops split trips.csv --schema schemas/taxi.schemaops.yaml
    """
    from schemaops.tools.sampling import split
    from schemaops.tools.sampling.plan import SamplingOptions, plan_split

    plan, resolved = plan_split(SamplingOptions(**options), shares, outputs)
    sampling_options.print_summary(plan, split(plan, resolved))
