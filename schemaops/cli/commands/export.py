"""The `export` command: convert a schema to another format."""

from importlib import import_module

import click


@click.command("export")
@click.argument("schema", type=click.Path(exists=True, dir_okay=False))
@click.option(
    "--to",
    "target",
    required=True,
    type=click.Choice(["odcs", "jsonschema", "pydantic", "markdown"]),
    help="A data contract, one serving request as JSON Schema or pydantic, or a data dictionary.",
)
def command(schema: str, target: str) -> None:
    """Print a schema in another form, and list what could not be carried over.

    \b
    Example:
      schemaops export schemas/trips.schemaops.yaml --to jsonschema > trip.schema.json
    """
    from schemaops.api.schemas import load
    from schemaops.integrations.interop.losses import Losses

    file, losses = load(schema).standalone, Losses()
    writer = import_module(f"schemaops.integrations.interop.to_{target}")
    click.echo(writer.write(file, losses).encode(), nl=False)
    click.echo(losses.listed(), err=True, nl=False)
