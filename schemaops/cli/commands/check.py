"""The `check` command: check the data and the code."""

from datetime import date
from typing import Literal

import click

from schemaops.cli import options, output
from schemaops.cli.progress_bar import progress_bar
from schemaops.core.plugins import Plugins
from schemaops.git.repo import Repo
from schemaops.git.trees import Tree
from schemaops.run import run
from schemaops.run.options import Options


@click.command("check")
@click.argument("paths", nargs=-1, type=click.Path())
@options.only
@options.data
@options.chosen
@click.option("--base", metavar="REF", help="Fail only on what is new or worse since REF.")
@output.show_old_option
@options.as_of
@output.format_option
@output.quiet_option
@output.engine_option
@options.strict
@options.no_cache
@options.plugin
def command(
    paths: tuple[str, ...],
    only: tuple[str, ...],
    data: dict[tuple[str | None, str], str],
    chosen: dict[str, str],
    base: str | None,
    show_old: bool,
    as_of: date | None,
    format_: str,
    quiet: bool,
    engine: Literal["local", "spark"],
    strict: bool,
    no_cache: bool,
    plugins: Plugins,
) -> int:
    """Check the repository, or the datasets and code that PATHS belong to.

    \b
    Example:
      schemaops check --only validation,skew --data serving=~/today.parquet
    """
    if chosen and not data:
        raise click.UsageError(f"--{next(iter(chosen))} goes with --data.")
    tree = Tree(Repo())
    asked = Options(
        paths=options.existing(tree.repo, paths),
        only=only,
        data=data,
        chosen=chosen,
        as_of=as_of,
        cache=not no_cache,
        engine=engine,
        plugins=plugins,
    )
    with progress_bar():
        if base is None:
            result = run(tree, asked)
        else:
            from schemaops.run.review import base_tree, review

            asked.base = base_tree(tree, base, output.warn)
            result = review(tree, asked)
    return output.show(result, format_, strict, quiet, show_old)
