"""The `report` command: print the changes, findings and patch as one page."""

import sys
from datetime import date
from typing import Literal

import click

from schemaops.cli import options, output
from schemaops.cli.progress_bar import progress_bar
from schemaops.core.plugins import Plugins
from schemaops.git.repo import Repo
from schemaops.git.trees import Tree
from schemaops.reports import Style, render
from schemaops.run.options import Options


@click.command("report")
@options.only
@options.data
@click.option("--base", metavar="REF", help="Set what changed since REF apart from the rest.")
@output.show_old_option
@options.as_of
@click.option(
    "--format",
    "format_",
    type=click.Choice(["markdown", "html", "json"]),
    default="markdown",
    show_default=True,
)
@output.engine_option
@options.strict
@options.no_cache
@options.plugin
def command(
    only: tuple[str, ...],
    data: dict[tuple[str | None, str], str],
    base: str | None,
    show_old: bool,
    as_of: date | None,
    format_: str,
    engine: Literal["local", "spark"],
    strict: bool,
    no_cache: bool,
    plugins: Plugins,
) -> int:
    """Print the changes, the checks and the patch as one page.

    \b
    Example:
      schemaops report --base origin/main --format html > report.html
    """
    from schemaops.run.review import base_tree, report

    tree = Tree(Repo())
    earlier = None if base is None else base_tree(tree, base, output.warn)
    asked = Options(
        only=only,
        data=data,
        base=earlier,
        as_of=as_of,
        cache=not no_cache,
        engine=engine,
        plugins=plugins,
    )
    with progress_bar():
        result = report(tree, asked)
        if format_ == "html":
            from schemaops.run.describe import readable_overviews

            overviews = readable_overviews(tree, [info.path for info in result.datasets], asked)
            style = Style(strict, show_old=show_old, overviews=overviews)
    if format_ == "html":
        sys.stdout.write(render(result, format_, style))
        return result.exit_code(strict)
    return output.show(result, format_, strict, show_old=show_old)
