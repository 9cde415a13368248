"""The `describe` command: show what a file or dataset holds, and what looks wrong in it."""

import os
import sys
from contextlib import suppress

import click

from schemaops.cli import options
from schemaops.cli.progress_bar import progress_bar
from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import SCHEMA_SUFFIX, dataset_name
from schemaops.core.settings import load_settings
from schemaops.findings import to_json
from schemaops.git.repo import Repo
from schemaops.git.trees import Tree
from schemaops.schema.snapshot import SnapshotSpec


@click.command("describe")
@click.argument("target", metavar="PATH|DATASET[:SNAPSHOT]", type=click.Path())
@click.option("--all", "everything", is_flag=True, help="Show every column of a wide table.")
@click.option(
    "--format", "format_", type=click.Choice(["text", "json"]), default="text", show_default=True
)
@click.option("--sensitive", metavar="COLUMN", multiple=True, help="Show none of its values.")
@options.reading
def command(
    target: str, everything: bool, format_: str, sensitive: tuple[str, ...], spec: SnapshotSpec
) -> None:
    """Show what looks wrong in a table, then each column's type, nulls, range and common values.

    PATH is a file, folder, quoted glob, URL or - for a pipe, and needs no schema.

    \b
    Example:
      schemaops describe data/train.csv
      schemaops describe churn:test --format json
    """
    from schemaops.reports.overview import render
    from schemaops.run.describe import describe_dataset, describe_files

    with progress_bar():
        if dataset := _dataset(target):
            if sensitive or spec != SnapshotSpec(path=""):
                raise click.UsageError("A dataset is read as its schema says. Give a PATH.")
            overviews = describe_dataset(*dataset)
        else:
            overviews = [describe_files(os.path.expanduser(target), spec, sensitive)]
    if format_ == "json":
        sys.stdout.write(to_json({"format": 1, "tables": overviews}))
    else:
        sys.stdout.write("\n".join(render(overview, everything) for overview in overviews))


def _dataset(target: str) -> tuple[Tree, str, str] | None:
    """Return the schema's path and any snapshot's name, if the target names a dataset."""
    from schemaops.run.selection import find_schemas

    if target.endswith(SCHEMA_SUFFIX):
        target = dataset_name(target)
    elif os.path.lexists(target):
        return None
    name, _, snapshot = target.partition(":")
    with suppress(SchemaopsError):
        tree = Tree(Repo())
        for path in find_schemas(tree, load_settings(tree)):
            if dataset_name(path) == name:
                return tree, path, snapshot
    return None
