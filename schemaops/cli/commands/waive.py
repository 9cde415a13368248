"""The `waive` command: record current findings as waivers."""

from datetime import date, datetime

import click

from schemaops.cli import options, output
from schemaops.core.errors import SchemaopsError
from schemaops.core.plugins import Plugins
from schemaops.core.text import counted, printable
from schemaops.git.repo import Repo
from schemaops.git.trees import Tree


@click.command("waive")
@click.argument("paths", nargs=-1, type=click.Path())
@options.only
@options.data
@click.option("--base", metavar="REF", help="Compare with REF, for limits on a change.")
@click.option("--reason", default="Known, and not yet fixed.", show_default=True)
@click.option("--until", type=click.DateTime(["%Y-%m-%d"]), metavar="DATE", help="Their last day.")
@options.plugin
def command(
    paths: tuple[str, ...],
    only: tuple[str, ...],
    data: dict[tuple[str | None, str], str],
    base: str | None,
    reason: str,
    until: datetime | None,
    plugins: Plugins,
) -> None:
    """Record today's errors and warnings as waivers, so that only new or worse ones block.

    Schemas get a waiver with the finding's present size, and code an ignore comment.

    \b
    Example:
      schemaops waive --reason "To fix after the launch" --until 2030-06-30
    """
    from schemaops.run import run
    from schemaops.run.adopt import waive_all
    from schemaops.run.options import Options
    from schemaops.run.review import base_tree

    if not reason.strip():
        raise click.UsageError("A waiver needs a reason.")
    if until and until.date() < date.today():
        raise click.UsageError("`--until` is in the past, so the waivers would cover nothing.")
    tree = Tree(Repo())
    earlier = None if base is None else base_tree(tree, base, output.warn)
    asked = Options(
        paths=options.existing(tree.repo, paths),
        only=only,
        hash_rows=True,
        data=data,
        base=earlier,
        plugins=plugins,
    )
    result = run(tree, asked)
    if result.exit_code() == 2:
        raise SchemaopsError(
            "Not everything could be checked. `schemaops check` says what and why."
        )
    waived = waive_all(tree, result, reason=reason, until=until and until.date())
    for path, count in waived.items():
        click.echo(f"{printable(path)}: waived {counted(count, 'finding')}")
    click.echo("Review them before you commit." if waived else "There is nothing to waive.")
