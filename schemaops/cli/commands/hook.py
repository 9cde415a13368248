import os

import click

from schemaops.cli import options, output
from schemaops.cli.progress_bar import progress_bar
from schemaops.repo.git import Repo
from schemaops.repo.trees import IndexTree, Tree
from schemaops.runner import run
from schemaops.runner.options import Options


# pre-commit puts no `--` before the file names, and one may start with a dash.
@click.command(
    "hook", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]}
)
@click.argument("files", nargs=-1, type=click.UNPROCESSED)
@options.only
@options.strict
@click.option("--warn-only", is_flag=True, help="Show findings, but never block the commit.")
@click.option("--staged", is_flag=True, help="Judge what is staged, not the work tree.")
def command(
    files: tuple[str, ...], only: tuple[str, ...], strict: bool, warn_only: bool, staged: bool
) -> int:
    """Check what a commit touches. This is what the git hooks run.

    \b
    Example:
      schemaops hook --staged
    """
    for name in files:
        if name.startswith("-") and not os.path.lexists(name):
            raise click.NoSuchOption(name)
    repo = Repo()
    # pre-commit passes no deleted files, and only those that the manifest's pattern knows.
    old, new = os.environ.get("PRE_COMMIT_FROM_REF"), os.environ.get("PRE_COMMIT_TO_REF")
    touched = repo.changed(old, new) if old and new else repo.staged()
    paths = [*touched, *(options.inside(repo, name) for name in files)]
    tree = IndexTree(repo) if staged else Tree(repo)
    with progress_bar():
        result = run(tree, Options(paths=paths, only=only, hook=True))
    output.show(result, strict=strict, quiet=True)
    # A teammate need not pull the data to commit, but CI must have it.
    committing = "GIT_INDEX_FILE" in os.environ
    if committing or os.environ.get("CI", "").lower() in ("", "0", "false"):
        result.unchecked = [item for item in result.unchecked if item.cause != "not-pulled"]
    code = result.exit_code(strict)
    if code and warn_only:
        print("Not blocking the commit, since the hook has `--warn-only`.")
    return 0 if warn_only else code
