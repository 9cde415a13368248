"""The `synth` command: generate rows that satisfy a schema."""

import click

from schemaops.cli import options
from schemaops.core.text import counted, printable


@click.command("synth")
@click.argument("schema", type=click.Path())
@click.option("--rows", type=click.IntRange(min=1), default=100, show_default=True)
@click.option("--seed", type=int, default=0, show_default=True)
@click.option(
    "--snapshot", metavar="NAME", help="Draw rows with its columns and its side of the split."
)
@click.option(
    "-o",
    "--output",
    default="-",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="A .csv, .tsv, .jsonl, .parquet or .arrow file; by default CSV on standard output.",
)
@options.force
def command(
    schema: str, rows: int, seed: int, snapshot: str | None, output: str, force: bool
) -> None:
    """Draw rows that satisfy SCHEMA, favouring the edges of what it allows.

    About a third of the cells are edge cases: bounds and their neighbours, zero, 1 and -1, nulls,
    every category, the shortest and longest text, empty lists, quotes, line breaks and leap days.
    Unbounded numbers reach a million either way, and dates run from 1970 to 2037. Deeply nested
    lists are kept short, and a value that must hold over a million numbers is an error. CSV and TSV
    leave out text that a spreadsheet would run as a formula, such as `=1+1`.

    Replacing one of the schema's snapshots needs --force.

    \b
    Example:
      schemaops synth schemas/taxi.schemaops.yaml --rows 500 --seed 1 -o tests/taxi.parquet
    """
    from schemaops.tools.synth.write import synthesise

    for message in synthesise(schema, output, rows, seed, snapshot, force):
        click.echo(f"warning: {printable(message)}", err=True)
    if output != "-":
        click.echo(f"Wrote {counted(rows, 'row')} to {printable(output)}.", err=True)
