"""The `github` command: run the steps of the GitHub Action."""

from pathlib import Path

import click

from schemaops.cli import options
from schemaops.core.plugins import Plugins
from schemaops.git.repo import Repo
from schemaops.git.trees import Tree

_FOLDER = click.argument("folder", type=click.Path(file_okay=False, path_type=Path))


@click.group("github", hidden=True)
def command() -> None:
    """The steps of the GitHub Action. The token is read from SCHEMAOPS_TOKEN.

    \b
    Example:
      schemaops github review "$RUNNER_TEMP/report"
      schemaops github comment "$RUNNER_TEMP/report"
    """


@command.command()
def extras() -> None:
    """Print the extras that the schemas need.

    \b
    Example:
      schemaops github extras
    """
    from schemaops.integrations.extras import needed_extras

    print(",".join(needed_extras(Tree(Repo()))))


@command.command()
@_FOLDER
@click.option("--base", metavar="REF", default="", help="By default, what the event says.")
@options.only
@click.option("--strict", type=bool, default=False, help="Whether warnings fail too.")
@click.option("--name", default="", help="Tells this run's comment from others of the job.")
@options.plugin
def review(
    folder: Path, base: str, only: tuple[str, ...], strict: bool, name: str, plugins: Plugins
) -> None:
    """Write the reports to FOLDER, with the job summary, annotations and outputs.

    \b
    Example:
      schemaops github review "$RUNNER_TEMP/report"
    """
    from schemaops.integrations.github import steps

    steps.review(folder, base, only, strict, name, plugins)


@command.command()
@_FOLDER
@click.option("--artifact-url", default="", help="Where FOLDER was uploaded.")
@click.option("--suggest", type=bool, default=True, help="Whether to post review suggestions.")
def comment(folder: Path, artifact_url: str, suggest: bool) -> None:
    """Post the report in FOLDER to its pull request.

    \b
    Example:
      schemaops github comment "$RUNNER_TEMP/report"
    """
    from schemaops.integrations.github import steps

    steps.comment(folder, artifact_url, suggest)
