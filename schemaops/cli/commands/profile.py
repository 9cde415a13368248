"""The `profile` command: store a snapshot's summary statistics."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from schemaops.cli import options
from schemaops.cli.process import allow_pandas
from schemaops.core import text
from schemaops.core.text import counted, listing, printable
from schemaops.engine.profile import PROFILE_SUFFIX, is_profile
from schemaops.git.atomic import write_file
from schemaops.git.overwrite import guarding
from schemaops.git.repo import Repo
from schemaops.git.trees import Tree

if TYPE_CHECKING:
    from schemaops.schema.snapshot import SnapshotSpec


@click.command("profile")
@click.argument("files", nargs=-1, required=True, type=click.Path())
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False),
    metavar=f"F{PROFILE_SUFFIX}",
    help="Where to write.",
)
@click.option(
    "--schema",
    type=click.Path(exists=True, dir_okay=False),
    help="Read cells as this schema says; by default, as the repository's schema that fits.",
)
@click.option("--sensitive", metavar="COLUMN", multiple=True, help="Store none of its values.")
@options.reading
@click.option(
    "--engine",
    type=click.Choice(["local", "spark"]),
    default="local",
    help="Where to scan.",
)
@options.force
def command(
    files: tuple[str, ...],
    output: str,
    schema: str | None,
    sensitive: tuple[str, ...],
    spec: "SnapshotSpec",
    engine: str,
    force: bool,
) -> None:
    """Store statistics that stand in for a snapshot too large or too private to commit.

    FILES are files, folders, quoted globs, URLs or - for a pipe. Given profiles, it merges them.
    A schema fits if it shares over half of its columns with the data. Integers that seldom repeat
    are taken for private ids if they all have one length, of 9 digits or more.

    \b
    Example:
      schemaops profile s3://logs/2027-01/ -o data/january.profile.json
      schemaops profile data/january.profile.json data/february.profile.json -o all.profile.json
    """
    if not is_profile(output) or "://" in output:
        raise click.UsageError(f"`--output` must be a local file named NAME{PROFILE_SUFFIX}.")
    if engine == "spark":
        allow_pandas()
    from schemaops.data.readers.files import files_anywhere
    from schemaops.run.judge import start_engine
    from schemaops.run.profiling import make_profile, schemas_in
    from schemaops.tools.sampling.workspace import Workspace

    named = Workspace(["."]).schema(schema, [output, *files])
    schemas = [named] if named else []
    # Production data is often profiled where there is no repository.
    if any((folder / ".git").exists() for folder in (Path.cwd(), *Path.cwd().parents)):
        schemas += schemas_in(Tree(Repo()))
    found = {
        file.local: file
        for typed in map(os.path.expanduser, files)
        for file in files_anywhere(typed, spec.chosen)
        # An earlier run's output in the same folder would count each row twice.
        if file.path == typed or os.path.realpath(file.local) != os.path.realpath(output)
    }
    if not found:
        raise click.UsageError("There is nothing to profile but the output itself.")
    # A profile that is merged into itself is updated, not lost.
    is_update = os.path.realpath(output) in map(os.path.realpath, found)
    with guarding([output], ["profile", *files], force or is_update):
        profile, used = make_profile(
            start_engine(engine), list(found.values()), spec, schemas, named, sensitive
        )
        write_file(output, profile.encode())
    size = f"{counted(profile.rows, 'row')} and {counted(len(profile.columns), 'column')}"
    read = f", read as {text.quote(used.path)} says" if used else ""
    click.echo(f"Wrote {printable(output)}: {size}{read}.")
    if withheld := [name for name, column in profile.columns.items() if column.sensitive]:
        click.echo(f"It holds no values of {listing(withheld, 10)}, only how many are missing.")
