"""The `init` command: infer schemas from data."""

import os
from collections.abc import Collection
from typing import TYPE_CHECKING

import click

from schemaops.cli import options
from schemaops.cli.progress_bar import progress_bar
from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import beside
from schemaops.core.text import counted, listing, printable, quote
from schemaops.git.repo import Repo
from schemaops.git.trees import Tree

if TYPE_CHECKING:
    from schemaops.run.initialise import Written
    from schemaops.schema.snapshot import Escape, Quote


@click.command("init")
@click.argument("training", type=click.Path(), required=False)
@click.option("--test", type=click.Path(), help="The test set, which has the same columns.")
@click.option(
    "--held-out",
    type=click.Path(),
    multiple=True,
    help="A benchmark, with columns of its own, that training must not contain.",
)
@click.option("--serving", type=click.Path(), help="A snapshot of what production sees.")
@click.option("--label", metavar="COLUMN", help="What the model predicts.")
@click.option("--prediction", metavar="COLUMN", help="The class or number that it predicted.")
@click.option(
    "--score", "scores", metavar="COLUMN", multiple=True, help="Its probability of a class."
)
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
    training: str | None,
    test: str | None,
    held_out: tuple[str, ...],
    serving: str | None,
    label: str | None,
    prediction: str | None,
    scores: tuple[str, ...],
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
) -> int:
    """Find the repository's datasets and infer a schema for each.

    With TRAINING, a file, folder or quoted glob, infer the schema of that alone.

    \b
    Examples:
      schemaops init
      schemaops init data/train.csv --test data/test.csv --label churned --id customer
    """
    from schemaops.run.discover import discover, holds_several_splits
    from schemaops.run.initialise import Written, initialise
    from schemaops.schema.snapshot import SnapshotSpec
    from schemaops.tools.infer.schema import Declared

    single = {"label": label, "prediction": prediction, "group": group, "time": time}
    declared = Declared.of(sensitive, ids, scores, **single)
    tree = Tree(Repo())
    typed = {"training": training, "test": test, "serving": serving}
    paths = {kind: options.inside(tree.repo, path) for kind, path in typed.items() if path}
    spec = SnapshotSpec(
        path="", encoding=encoding, header=not no_header, quote=quote, escape=escape
    ).choosing(chosen)
    benchmarks = [options.inside(tree.repo, path) for path in held_out]
    within = paths.get("training")
    notes: list[str] = []
    errors: list[SchemaopsError] = []
    with progress_bar():
        if within is not None and not holds_several_splits(tree, within):
            path, schema = initialise(tree, paths, spec, declared, name, notes.append, benchmarks)
            written, notes = [Written(path, schema, notes)], []
        elif test or serving:
            raise click.UsageError("With --test or --serving, name the training files alone.")
        else:
            written, notes, errors = discover(tree, within, spec, declared, name, benchmarks)
    for each in written:
        _show(tree.repo, each, sensitive, paths.values())
    for note in notes:
        click.echo(printable(note))
    for error in errors:
        click.echo(f"error: {printable(str(error))}", err=True)
    if written:
        _show_anomalies(written)
        if not any(each.schema.with_role("label") for each in written):
            click.echo("If a model predicts a column, give it `role: label` to check for leaks.")
        them = "it" if len(written) == 1 else "them"
        click.echo(
            f"Review {them}, then run `schemaops check`, and `schemaops install` to check each "
            "commit."
        )
    elif not errors:
        click.echo("Found no new dataset. For a skipped or ignored one, run `schemaops init FILE`.")
    return 2 if errors else 0


def _show_anomalies(written: list["Written"]) -> None:
    """Print what `describe` leads with, for the snapshot that each schema was inferred from."""
    from schemaops.reports.overview import anomaly_lines
    from schemaops.run.describe import readable_overviews
    from schemaops.run.options import Options

    # The earlier tree does not list the new schemas.
    tree = Tree(Repo())
    for path, schema, _ in written:
        with progress_bar():
            found = readable_overviews(tree, [path], Options(cache=False), schema.own_snapshots[:1])
        for line in (line for overview in found for line in anomaly_lines(overview)):
            click.echo(line)


def _show(
    repo: Repo, written: "Written", sensitive: Collection[str], named: Collection[str]
) -> None:
    """Print what was written and guessed. `named` are the paths that the user gave."""
    from schemaops.engine.profile import is_profile

    def shown(path: str) -> str:
        return os.path.relpath(os.path.join(repo.root, path))

    path, schema, notes = written
    click.echo(f"Wrote {printable(shown(path))} with {counted(len(schema.columns), 'column')}.")
    specs = {name: schema.snapshot(name) for name in schema.own_snapshots}
    lines = [
        " ".join([f"{name}:", shown(beside(path, spec.path)), *spec.chosen.values()])
        for name, spec in specs.items()
        if beside(path, spec.path) not in named
    ]
    lines += _without_repeats(notes, schema.columns)
    personal = [n for n, c in schema.columns.items() if c.sensitive and n not in sensitive]
    if personal:
        is_stored = is_profile(next(iter(specs.values())).path)
        cause = "the profile withholds them" if is_stored else "they look personal"
        lines.append(f"Marked as sensitive, since {cause}: {listing(personal, 10)}.")
    for line in lines:
        click.echo(f"  {printable(line)}")


def _without_repeats(notes: list[str], columns: Collection[str]) -> list[str]:
    """Merge the notes that differ only in the column that they start with."""
    names = {quote(name): name for name in columns}
    # Each group holds its first note, and then the columns of the others.
    groups: dict[str, list[str]] = {}
    for note in notes:
        subject, _, rest = note.partition("` ")
        name = names.get(f"{subject}`")
        group = groups.setdefault(rest if name else note, [])
        group.append(name if name and group else note)
    return [
        f"{note} Likewise {listing(others)}." if others else note
        for note, *others in groups.values()
    ]
