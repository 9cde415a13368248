"""The `init` command: infer a schema from data."""

import os
from typing import TYPE_CHECKING

import click

from schemaops.cli import options
from schemaops.cli.progress_bar import progress_bar
from schemaops.core.text import counted, listing, printable
from schemaops.git.repo import Repo
from schemaops.git.trees import Tree

if TYPE_CHECKING:
    from schemaops.schema.snapshot import Escape, Quote


@click.command("init")
@click.argument("training", type=click.Path())
@click.option("--test", type=click.Path(), help="The test set, which has the same columns.")
@click.option(
    "--held-out",
    type=click.Path(),
    multiple=True,
    help="A benchmark, with columns of its own, that training must not contain.",
)
@click.option("--serving", type=click.Path(), help="A snapshot of what production sees.")
@click.option("--label", metavar="COLUMN", help="What the model predicts.")
@click.option("--id", "ids", metavar="COLUMN", multiple=True, help="Identifies a row.")
@click.option("--group", metavar="COLUMN", help="An entity that must stay on one side of a split.")
@click.option("--time", metavar="COLUMN", help="When the prediction is made.")
@click.option("--sensitive", metavar="COLUMN", multiple=True, help="Never show its values.")
@click.option("--name", help="The dataset's name; by default the file's stem.")
@click.option("--encoding", default="utf-8", help="The encoding of text files.")
@options.quote_character
@options.escape_character
@options.chosen
@click.option("--no-header", is_flag=True, help="The first row is data.")
def command(
    training: str,
    test: str | None,
    held_out: tuple[str, ...],
    serving: str | None,
    label: str | None,
    ids: tuple[str, ...],
    group: str | None,
    time: str | None,
    sensitive: tuple[str, ...],
    name: str | None,
    encoding: str,
    quote: "Quote | None",
    escape: "Escape | None",
    no_header: bool,
    chosen: dict[str, str],
) -> None:
    """Infer a schema from the TRAINING snapshot: a file, folder or quoted glob.

    \b
    Example:
      schemaops init data/train.csv --test data/test.csv --label churned --id customer
    """
    from schemaops.engine.profile import is_profile
    from schemaops.run.initialise import initialise
    from schemaops.schema.snapshot import SnapshotSpec
    from schemaops.tools.infer.schema import Declared

    declared = Declared.of(sensitive, ids, label=label, group=group, time=time)
    tree = Tree(Repo())
    typed = {"training": training, "test": test, "serving": serving}
    paths = {kind: options.inside(tree.repo, path) for kind, path in typed.items() if path}
    spec = SnapshotSpec(
        path=paths["training"], encoding=encoding, header=not no_header, quote=quote, escape=escape
    ).choosing(chosen)
    benchmarks = [options.inside(tree.repo, path) for path in held_out]
    notes: list[str] = []
    with progress_bar():
        path, schema = initialise(tree, paths, spec, declared, name, notes.append, benchmarks)
    shown = os.path.relpath(os.path.join(tree.repo.root, path))
    click.echo(f"Wrote {printable(shown)} with {counted(len(schema.columns), 'column')}.")
    for note in notes:
        click.echo(printable(note))
    personal = [n for n, c in schema.columns.items() if c.sensitive and n not in sensitive]
    if personal:
        cause = "the profile withholds them" if is_profile(training) else "they look personal"
        click.echo(f"Marked as sensitive, since {cause}: {listing(personal, 10)}.")
    click.echo(
        "Review it, then run `schemaops check`, and `schemaops install` to check each commit."
    )
