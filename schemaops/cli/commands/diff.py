"""The `diff` command: show what changed in the data and the schemas."""

import click

from schemaops.cli import options, output
from schemaops.cli.progress_bar import progress_bar
from schemaops.git.repo import Repo
from schemaops.git.trees import Tree
from schemaops.run.options import EngineName


@click.command("diff")
@click.argument("ref", default="HEAD")
@output.format_option
@output.engine_option
@options.strict
@options.no_cache
def command(ref: str, format_: str, engine: EngineName, strict: bool, no_cache: bool) -> int:
    """Show what changed in the data and the schemas since REF.

    REF is HEAD unless given. A change to the data is judged against the changes before it.

    \b
    Example:
      schemaops diff origin/main
    """
    from schemaops.run.review import base_tree, diff

    tree = Tree(Repo())
    with progress_bar():
        result = diff(tree, base_tree(tree, ref, output.warn), not no_cache, engine)
    return output.show(result, format_, strict)
