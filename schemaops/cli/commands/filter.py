"""The `filter` command: write the rows that pass, and those that do not."""

from datetime import date

import click

from schemaops.cli import options
from schemaops.core.plugins import Plugins
from schemaops.core.text import counted, printable
from schemaops.git.repo import Repo
from schemaops.git.trees import Tree
from schemaops.reports import Style, render
from schemaops.run.options import Options

_OUTPUT = click.Path(dir_okay=False, allow_dash=True)


@click.command("filter")
@click.argument("target", metavar="[DATASET:]SNAPSHOT")
@click.option("-o", "--output", required=True, type=_OUTPUT, help="The file of rows that pass.")
@click.option("--rejects", type=_OUTPUT, help="The file of the other rows, with their reasons.")
@options.data
@options.chosen
@options.as_of
@options.force
@options.plugin
def command(
    target: str,
    output: str,
    rejects: str | None,
    data: dict[tuple[str | None, str], str],
    chosen: dict[str, str],
    as_of: date | None,
    force: bool,
    plugins: Plugins,
) -> int:
    """Write the rows of a snapshot that pass, without training's copies of evaluation rows.

    \b
    Example:
      schemaops filter training -o clean.csv --rejects rejects.csv
    """
    from schemaops.run.filter_files import filter_files

    asked = Options(data=data, chosen=chosen, as_of=as_of, plugins=plugins)
    kept, rows, counts, result = filter_files(Tree(Repo()), target, asked, output, rejects, force)
    lines = [f"{count:>9,}  {reason}" for reason, count in counts.items()]
    if has_failed := result.exit_code() == 2:
        lines = ["Nothing was written."]
    else:
        lines.append(f"Kept {kept:,} of {counted(rows, 'row')}, and rejected {rows - kept:,}.")
    # On stderr, since the rows may be on stdout.
    click.echo("\n".join(map(printable, lines)), err=True)
    result.findings = result.failing()
    if result.findings or result.unchecked:
        click.echo("" if has_failed else "\nRemoving rows does not settle these:\n", err=True)
        click.echo(render(result, "text", Style()), nl=False, err=True)
    return result.exit_code() or int(not kept)
