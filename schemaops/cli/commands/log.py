"""The `log` command: show a dataset's statistics and metrics across commits."""

import sys
from datetime import date

import click

from schemaops.cli import options
from schemaops.cli.progress_bar import progress_bar
from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import dataset_name
from schemaops.core.settings import load_settings
from schemaops.core.text import listing, no_such
from schemaops.git.cache import Cache, Inputs
from schemaops.git.repo import Repo
from schemaops.git.trees import Tree


@click.command("log")
@click.argument("target", metavar="[DATASET[:SNAPSHOT]]", default="")
@click.option(
    "-n",
    "--max-count",
    type=click.IntRange(min=1),
    default=20,
    show_default=True,
    help="How many versions of each snapshot to show.",
)
@click.option("--all", "everything", is_flag=True, help="Show steady statistics too.")
@click.option(
    "--format",
    "format_",
    type=click.Choice(["text", "json", "html"]),
    default="text",
    show_default=True,
)
@options.no_cache
def command(target: str, max_count: int, everything: bool, format_: str, no_cache: bool) -> None:
    """Show a dataset's rows, statistics and metrics across commits, and where each broke.

    DATASET may be left out if there is only one. The HTML page needs no script or network, and the
    JSON has every series, oldest commit first. The data may be older than its schema.

    \b
    Example:
      schemaops log churn -n 50
      schemaops log churn:test --format html > log.html
    """
    from schemaops.reports.log import render
    from schemaops.run.selection import find_schemas
    from schemaops.schema.load import load_schema
    from schemaops.tools.log.timelines import dataset_log

    tree = Tree(Repo())
    name, _, snapshot = target.partition(":")
    path = _schema_path(name, find_schemas(tree, load_settings(tree)))
    cache = Cache(None if no_cache else tree.repo.git_dir)
    file = load_schema(tree, path, cache)
    if snapshot and snapshot not in file.schema.own_snapshots:
        raise SchemaopsError(no_such("snapshot", snapshot, file.schema.own_snapshots))
    with progress_bar():
        log = dataset_log(file, Inputs(tree, cache, date.today()), snapshot or None, max_count)
    sys.stdout.write(render(log, format_, everything))


def _schema_path(name: str, schemas: list[str]) -> str:
    paths = {dataset_name(path): path for path in reversed(schemas)}
    if not paths:
        raise SchemaopsError("There is no schema here. `schemaops init` writes one.")
    if not name and len(paths) > 1:
        raise SchemaopsError(f"Name one of the datasets: {listing(sorted(paths))}.")
    if name and name not in paths:
        raise SchemaopsError(no_such("dataset", name, paths))
    return paths[name] if name else schemas[0]
