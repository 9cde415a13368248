"""The `install` command: add the pre-commit hook and the GitHub workflow."""

import click

from schemaops.core.text import printable
from schemaops.git.repo import Repo
from schemaops.git.trees import Tree


@click.command("install")
@click.option("--warn-only", is_flag=True, help="Show findings, but block no commit or merge.")
@click.option("--repo", "url", metavar="URL", help="Where schemaops is; by default, as installed.")
@click.option("--rev", "revision", metavar="REV", help="The commit or tag of schemaops to pin.")
def command(warn_only: bool, url: str | None, revision: str | None) -> None:
    """Add the pre-commit hook and write the GitHub workflow. Safe to run again.

    \b
    Example, to try it for a while and then enforce it:
      schemaops install --warn-only
      schemaops install
    """
    from schemaops.integrations.install import install

    for sentence in install(Tree(Repo()), url, revision, warn_only):
        click.echo(printable(sentence))
