import click

from schemaops.cli import options, output
from schemaops.cli.progress_bar import progress_bar
from schemaops.git.repo import Repo
from schemaops.git.trees import Tree


@click.command("diff")
@click.argument("ref", default="HEAD")
@output.format_option
@options.strict
@options.no_cache
def command(ref: str, format_: str, strict: bool, no_cache: bool) -> int:
    """Say what the schema changes since REF mean, and whom they break.

    REF is HEAD unless given. A snapshot that changed is compared with its earlier version.

    \b
    Example:
      schemaops diff origin/main
    """
    from schemaops.run.review import base_tree, diff

    tree = Tree(Repo())
    with progress_bar():
        result = diff(tree, base_tree(tree, ref, output.warn), cache=not no_cache)
    return output.show(result, format_, strict)
