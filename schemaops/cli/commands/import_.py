"""The `import` command: convert another tool's schema."""

from importlib import import_module
from pathlib import Path

import click


@click.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@click.option(
    "--from",
    "source",
    required=True,
    type=click.Choice(["tfdv", "pandera", "dbt", "odcs"]),
    help="The tool that the file is for.",
)
@click.option("--table", metavar="NAME", help="Which one, if a dbt or ODCS file has several.")
def command(file: str, source: str, table: str | None) -> None:
    """Print a schema made from another tool's, and list what could not be carried over.

    \b
    Example:
      schemaops import schema.pbtxt --from tfdv > trips.schemaops.yaml
    """
    if table is not None and source not in ("dbt", "odcs"):
        raise click.UsageError(f"`--table` is for dbt and odcs: a {source} file has one table.")
    from schemaops.integrations.interop.references import reference_targets

    reader = import_module(f"schemaops.integrations.interop.from_{source}")
    draft = reader.read(Path(file).read_bytes(), file, *([table] if table is not None else []))
    click.echo(draft.text(reference_targets()).encode(), nl=False)
    click.echo(draft.losses.listed(), err=True, nl=False)
    if "snapshots" not in draft.keys:
        click.echo("Name the data under `snapshots`, then run `schemaops check`.", err=True)
